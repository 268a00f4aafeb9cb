//! `[console]` and `[evidence]`.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use super::table::Table;
use super::{Error, Secret, login};

const USUAL_PORT: u16 = 8780;
const DAY: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Debug, PartialEq)]
pub struct Console {
    /// None turns it off.
    pub listen: Option<SocketAddr>,
    pub password: Option<Secret>,
    /// Names by which it may be reached, besides its addresses and the host name.
    pub hosts: Vec<String>,
}

impl Default for Console {
    fn default() -> Self {
        let listen = Some((Ipv4Addr::LOCALHOST, USUAL_PORT).into());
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
            let cure = "others could reach this address, so set `password` or `password_file` too";
            return Err(table.error("listen", cure));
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

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Evidence {
    pub keep_for: Duration,
    /// Zero stores none.
    pub max_bytes: u64,
}

impl Default for Evidence {
    fn default() -> Self {
        Self { keep_for: 30 * DAY, max_bytes: 2_000_000_000 }
    }
}

impl Evidence {
    pub(super) fn read(table: Table) -> Result<Self, Error> {
        table.allow(&["keep_days", "max_megabytes"])?;
        let days = |days: f64| (days > 0.0 && days <= 3650.0).then(|| DAY.mul_f64(days));
        let bytes = |size: f64| (0.0..=1e7).contains(&size).then_some((size * 1e6) as u64);
        let keep_for = table.number("keep_days", "a number above 0, up to 3650", days)?;
        let max_bytes = table.number("max_megabytes", "a number from 0 to 10000000", bytes)?;
        Ok(Self {
            keep_for: keep_for.unwrap_or(Self::default().keep_for),
            max_bytes: max_bytes.unwrap_or(Self::default().max_bytes),
        })
    }
}
