//! The `[console]` table: where the web console listens, and who may use it.

use std::net::{Ipv4Addr, SocketAddr};

use super::credentials::Secret;
use super::error::Error;
use super::login;
use super::table::Table;

const DEFAULT_PORT: u16 = 8780;

#[derive(Clone, Debug, PartialEq)]
pub struct Console {
    /// `None` turns the console off.
    pub listen: Option<SocketAddr>,
    pub password: Option<Secret>,
    /// Host names under which the console may be reached, besides the computer's own name and
    /// addresses.
    pub hosts: Vec<String>,
}

impl Default for Console {
    fn default() -> Self {
        let listen = Some((Ipv4Addr::LOCALHOST, DEFAULT_PORT).into());
        Self { listen, password: None, hosts: Vec::new() }
    }
}

impl Console {
    pub(super) fn read(table: Table) -> Result<Self, Error> {
        table.allow(&["listen", "password", "password_file", "hosts"])?;
        let listen = match table.text("listen")?.map(|text| text.trim().to_lowercase()).as_deref() {
            None => Self::default().listen,
            Some("off") => None,
            Some(text) => Some(text.replace("localhost", "127.0.0.1").parse().map_err(|_| {
                table.error(
                    "listen",
                    "must be an address and a port, as in \"127.0.0.1:8780\", or \"off\"",
                )
            })?),
        };
        let password =
            login::read_password(&table, None)?.filter(|secret| !secret.expose().is_empty());
        if password.is_none()
            && listen.is_some_and(|address: SocketAddr| !address.ip().is_loopback())
        {
            let fix = "others could reach this address, so set `password` or `password_file` too";
            return Err(table.error("listen", fix));
        }
        let must = "a list of host names without a scheme or port, as in [\"nvr.example.org\"]";
        let hosts = table.texts("hosts", must)?.unwrap_or_default();
        if hosts.iter().any(|host| host.contains([':', '/', '*'])) {
            return Err(table.error("hosts", format!("must be {must}")));
        }
        Ok(Self {
            listen,
            password,
            hosts: hosts.iter().map(|host| host.trim().to_lowercase()).collect(),
        })
    }
}
