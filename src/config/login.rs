//! Reads the user name, password and certificate keys, which cameras and the broker have in common.

use std::fmt;
use std::path::{Path, PathBuf};

use native_tls::Certificate;

use super::address::Address;
use super::credentials::{Login, Secret};
use super::document::read_text;
use super::error::Error;
use super::table::Table;

pub(super) const KEYS: [&str; 4] = ["username", "password", "password_file", "ca_file"];
const MAX_PASSWORD_BYTES: usize = 16_384;

/// Combines the table's login keys with the login that was in its URL.
pub(super) fn read(table: &Table, in_url: Option<Login>) -> Result<Option<Login>, Error> {
    let (url_username, url_password) = in_url.map(|l| (l.username, l.password)).unzip();
    let password = read_password(table, url_password)?;
    let username = match (url_username, table.text("username")?) {
        (Some(in_url), Some(in_key)) if in_url != in_key => {
            return Err(table.error("username", "`url` gives another user name; keep only one"));
        }
        (in_url, key) => in_url.or(key.map(str::to_owned)),
    };
    match (username, password) {
        (None, Some(_)) => Err(table.error("username", "missing; a password needs one")),
        (username, password) => {
            Ok(username.map(|username| Login { username, password: password.unwrap_or_default() }))
        }
    }
}

pub(super) fn read_password(
    table: &Table,
    in_url: Option<Secret>,
) -> Result<Option<Secret>, Error> {
    let passwords = [
        ("url", in_url.filter(|password| !password.expose().is_empty())),
        ("password", table.text("password")?.map(Secret::new)),
        ("password_file", read_password_file(table)?),
    ];
    let mut given = passwords.into_iter().filter_map(|(key, password)| Some((key, password?)));
    let password = given.next();
    if let (Some((first, _)), Some((second, _))) = (&password, given.next()) {
        return Err(table.error(second, format!("`{first}` gives a password too; keep only one")));
    }
    Ok(password.map(|(_, password)| password))
}

/// Finds the copy that systemd's `LoadCredential=` makes of a file that only root may read. systemd
/// names the copy of `secrets/mqtt` `secrets_mqtt`.
fn credential(table: &Table, path: &Path) -> Option<PathBuf> {
    let folder = PathBuf::from(std::env::var_os("CREDENTIALS_DIRECTORY")?);
    let [path, base] = [path, &table.resolve(".")].map(std::path::absolute);
    let name = path.ok()?.strip_prefix(base.ok()?).ok()?.to_str()?.replace('/', "_");
    Some(folder.join(name)).filter(|path| path.is_file())
}

fn read_password_file(table: &Table) -> Result<Option<Secret>, Error> {
    let Some(path) = table.path("password_file")? else { return Ok(None) };
    let path = credential(table, &path).unwrap_or(path);
    let wrong = |cause: &dyn fmt::Display| {
        let fix = "name a readable UTF-8 file that holds only the password, on one line";
        table.error("password_file", format!("{cause}; {fix}"))
    };
    let text = read_text(&path).map_err(|error| wrong(&error))?;
    let password = text.trim_matches(['\r', '\n']);
    if password.is_empty() {
        return Err(wrong(&"the file is empty"));
    }
    if password.len() > MAX_PASSWORD_BYTES || password.contains(['\r', '\n', '\0']) {
        return Err(wrong(&"the file holds more than a password"));
    }
    Ok(Some(Secret::new(password)))
}

/// Reads `ca_file`, and returns its path and the certificates in the file.
pub(super) fn read_ca_file(
    table: &Table,
    address: &Address,
) -> Result<Option<(PathBuf, Vec<Certificate>)>, Error> {
    let Some(path) = table.path("ca_file")? else { return Ok(None) };
    let wrong = |cause: &dyn fmt::Display| table.error("ca_file", cause);
    if !address.is_tls() {
        let scheme = address.scheme();
        return Err(wrong(&format!(
            "{scheme}:// is not encrypted; use {scheme}s:// or remove this"
        )));
    }
    let fix = "name a PEM file with a BEGIN CERTIFICATE line";
    let text = read_text(&path).map_err(|error| wrong(&format!("{error}; {fix}")))?;
    match Certificate::stack_from_pem(text.as_bytes()) {
        Ok(certificates) if !certificates.is_empty() => Ok(Some((path, certificates))),
        _ => Err(wrong(&format!("holds no valid certificate; {fix}"))),
    }
}
