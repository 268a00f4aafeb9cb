//! The `[[cameras]]` tables: each camera's id, video source and rules.

use std::collections::HashSet;
use std::fmt;
use std::path::PathBuf;

use image::metadata::Orientation;
use percent_encoding::percent_decode_str;

use super::address::Address;
use super::credentials::Login;
use super::error::Error;
use super::shard::stable_hash;
use super::table::Table;
use super::{login, rules, zone};
use crate::rules::Policy;

const SCHEMES: &str = "start with rtsp://, rtsps://, http://, https:// or file://, or be a path";

#[derive(Clone, Debug, PartialEq)]
pub struct Camera {
    pub id: String,
    pub input: Input,
    /// Overrides the stream's own rotation tag.
    pub rotate: Option<Orientation>,
    pub policy: Policy,
    /// How many of `policy.zones` come from the config file. Zones drawn in the console follow
    /// those.
    pub configured_zones: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    Rtsp(Remote, Transport),
    Http(Remote),
    File { path: PathBuf, looped: bool },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Remote {
    pub address: Address,
    pub login: Option<Login>,
    pub ca_file: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    Tcp,
    Udp,
}

impl Camera {
    /// A checksum of the address and the rotation, for telling after a restart that they have been
    /// changed. An address may hold a password, so the checksum is too short to help in guessing it.
    pub fn source_checksum(&self) -> u16 {
        let place = match self.input.remote() {
            Some(remote) => remote.address.expose().to_string(),
            None => self.input.to_string(),
        };
        stable_hash(&format!("{place} {:?}", self.rotate.map(Orientation::to_exif))) as u16
    }
}

impl Input {
    pub fn remote(&self) -> Option<&Remote> {
        match self {
            Self::Rtsp(remote, _) | Self::Http(remote) => Some(remote),
            Self::File { .. } => None,
        }
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rtsp(remote, _) | Self::Http(remote) => remote.address.fmt(f),
            Self::File { path, .. } => path.display().fmt(f),
        }
    }
}

pub(super) fn read_all(root: &Table, inherited: &Policy) -> Result<Vec<Camera>, Error> {
    let mut ids = HashSet::new();
    let read = |mut table: Table| {
        let id = table.name("id")?.map(str::to_owned);
        if let Some(id) = &id {
            table.prefix = format!("camera \"{id}\": {}", table.prefix);
        }
        let own = ["id", "url", "transport", "loop", "rotate", "zones"];
        table.allow(&[&own[..], &rules::KEYS, &rules::CAMERA_KEYS, &login::KEYS].concat())?;
        let id =
            id.ok_or_else(|| table.error("id", "missing; name the camera, as in id = \"dock\""))?;
        if !ids.insert(id.clone()) {
            return Err(table.error("id", "another camera has the same id; give each its own"));
        }
        let mut policy = rules::read_policy(&table, inherited)?;
        policy.zones = zone::read_all(&table, policy.rules)?;
        Ok(Camera {
            id,
            input: read_input(&table)?,
            rotate: table.number("rotate", "0, 90, 180 or 270 (degrees clockwise)", rotation)?,
            configured_zones: policy.zones.len(),
            policy,
        })
    };
    root.tables("cameras", "cameras")?.into_iter().map(read).collect()
}

fn rotation(degrees: f64) -> Option<Orientation> {
    match degrees {
        0.0 => Some(Orientation::NoTransforms),
        90.0 => Some(Orientation::Rotate90),
        180.0 => Some(Orientation::Rotate180),
        270.0 | -90.0 => Some(Orientation::Rotate270),
        _ => None,
    }
}

fn read_input(table: &Table) -> Result<Input, Error> {
    let url = table.text("url")?.map(str::trim).filter(|url| !url.is_empty());
    let url = url.ok_or_else(|| table.error("url", format!("missing; it must {SCHEMES}")))?;
    let scheme = url.split_once("://").map(|(scheme, _)| scheme.to_lowercase());
    let transport =
        table.choice("transport", &[("tcp", Transport::Tcp), ("udp", Transport::Udp)])?;
    let looped = table.flag("loop")?.unwrap_or(false);
    let input = match scheme.as_deref() {
        Some("rtsp" | "rtsps") => {
            Input::Rtsp(read_remote(table, url)?, transport.unwrap_or(Transport::Tcp))
        }
        Some("http" | "https") => Input::Http(read_remote(table, url)?),
        Some("file") => {
            // The URL is not given to a URL parser, which would cut a file name at # or ?.
            let path = percent_decode_str(&url["file://".len()..]).decode_utf8_lossy();
            Input::File { path: table.resolve(path.trim_start_matches("localhost")), looped }
        }
        None if table.resolve(url).exists() || !is_mistyped_url(table, url) => {
            Input::File { path: table.resolve(url), looped }
        }
        _ => return Err(table.error("url", format!("must {SCHEMES}"))),
    };
    let unused = match input {
        Input::Http(_) if transport == Some(Transport::Udp) => Some("transport"),
        Input::File { .. } => login::KEYS.into_iter().chain(["transport"]).find(|k| table.has(k)),
        _ => looped.then_some("loop"),
    };
    match unused {
        Some(key) => Err(table.error(key, "does not apply to this kind of url; remove it")),
        None => Ok(input),
    }
}

/// Whether `text` looks like a URL that has lost its `://`. Such text must not be taken for a path,
/// because paths are logged and the URL may hold a password.
fn is_mistyped_url(table: &Table, text: &str) -> bool {
    let first = text.split('/').next().unwrap_or_default();
    let schemes = ["rtsp", "rtsps", "http", "https"];
    let scheme = schemes.iter().any(|s| s.eq_ignore_ascii_case(first.trim_end_matches(';')));
    let host = first.contains('.') && first != text && !table.resolve(first).exists();
    let address = first.parse::<std::net::Ipv4Addr>().is_ok() || first.contains([':', '@']);
    scheme || host || address || text.contains(['?', '=', '&'])
}

fn read_remote(table: &Table, url: &str) -> Result<Remote, Error> {
    let (address, in_url) = Address::parse(url).map_err(|problem| table.error("url", problem))?;
    Ok(Remote {
        login: login::read(table, in_url)?,
        ca_file: login::read_ca_file(table, &address)?.map(|(path, _)| path),
        address,
    })
}
