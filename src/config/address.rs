//! Network URLs, with the user name and password taken out.

use std::fmt;

use percent_encoding::percent_decode_str;
use url::{Position, Url};

use super::credentials::{Login, Secret};

const AMBIGUOUS: &str = "cannot tell where the password ends or what it is; move the user name \
    and password to the keys `username` and `password` (an @ in the path is written %40)";

/// A URL without its login. Printing an address shows only the scheme, host and port, because some
/// cameras take a password in the path or the query.
#[derive(Clone, PartialEq)]
pub struct Address(Url);

impl Address {
    pub(super) fn parse(text: &str) -> Result<(Self, Option<Login>), String> {
        let (scheme, rest) = text.split_once("://").ok_or("must start with a scheme and ://")?;
        let host_end = rest.find(['/', '?', '#']).unwrap_or(rest.len());
        let at_sign = rest[..host_end].rfind('@');
        // In user:pa/ss@host, a URL parser would take the user for the host.
        if let Some(late) = rest[host_end..].rfind('@')
            && rest[..host_end + late].contains(':')
        {
            return Err(AMBIGUOUS.into());
        }
        let login = at_sign.map(|at| read_login(&rest[..at])).transpose()?;
        let rest = &rest[at_sign.map_or(0, |at| at + 1)..];
        let url = Url::parse(&format!("{scheme}://{rest}"))
            .map_err(|error| format!("{error}; write it as scheme://host:port/path"))?;
        if url.host_str().is_none_or(str::is_empty) || !url.authority().chars().all(is_host_char) {
            return Err("has no valid host; write it as scheme://host:port/path".into());
        }
        Ok((Self(url), login))
    }

    /// The whole URL. Never log it: the path or the query may hold a password.
    pub fn expose(&self) -> &Url {
        &self.0
    }

    pub fn scheme(&self) -> &str {
        self.0.scheme()
    }

    pub fn is_tls(&self) -> bool {
        self.scheme().ends_with('s')
    }
}

fn is_host_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-._:[]".contains(c)
}

fn read_login(text: &str) -> Result<Login, String> {
    let (username, password) = text.split_once(':').unwrap_or((text, ""));
    Ok(Login { username: unescape(username)?, password: Secret::new(unescape(password)?) })
}

/// Decodes percent escapes. Text that mixes escapes with bare % signs is rejected, because there is
/// no telling whether it was meant to be decoded.
fn unescape(text: &str) -> Result<String, String> {
    let decoded = percent_decode_str(text).decode_utf8().map_err(|_| AMBIGUOUS)?;
    let escapes = (text.len() - decoded.len()) / 2;
    if (escapes != 0 && escapes != text.matches('%').count()) || decoded.contains('\0') {
        return Err(AMBIGUOUS.into());
    }
    Ok(decoded.into())
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0[..Position::AfterPort])
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
