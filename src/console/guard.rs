//! Access control for the console: rejects requests made by other websites' pages, and requests
//! without the password.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Instant;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use url::{Host, Url};

use super::login_limit::LoginLimit;
use crate::config::{self, Secret};

/// Added to every response, so that browsers run only our own scripts, and neither cache the
/// console nor let another website embed it.
const SECURITY_HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

type Access = Result<(), (StatusCode, &'static str)>;

pub(super) struct Guard {
    /// The host names that a request's `Host` header may give.
    names: Vec<String>,
    /// The names in `console.hosts`, under which a reverse proxy may serve the console.
    proxy_names: Vec<String>,
    is_loopback: bool,
    password: Option<Secret>,
    login_limit: Mutex<LoginLimit>,
}

impl Guard {
    pub fn new(settings: &config::Console) -> Self {
        let own = config::host_name().to_lowercase();
        Self {
            names: [&["localhost".into(), format!("{own}.local"), own], &settings.hosts[..]]
                .concat(),
            proxy_names: settings.hosts.clone(),
            is_loopback: settings.listen.is_some_and(|address| address.ip().is_loopback()),
            password: settings.password.clone(),
            login_limit: Mutex::default(),
        }
    }

    /// Whether `url` names this console. Unknown host names are rejected, because another website
    /// can point its own name at this computer (DNS rebinding). It can't do so with an IP address.
    fn is_own_host(&self, url: &Url) -> bool {
        let is_named =
            url.host_str().is_some_and(|host| self.names.iter().any(|name| name == host));
        is_named
            || match url.host() {
                Some(Host::Ipv4(address)) => address.is_loopback() || !self.is_loopback,
                Some(Host::Ipv6(address)) => address.is_loopback() || !self.is_loopback,
                _ => false,
            }
    }

    fn check_host_and_origin(&self, headers: &HeaderMap) -> Access {
        let text =
            |name| headers.get(name).map(|value: &HeaderValue| value.to_str().unwrap_or_default());
        let host = text(header::HOST).unwrap_or_default();
        if !Url::parse(&format!("http://{host}")).is_ok_and(|url| self.is_own_host(&url)) {
            return Err((StatusCode::FORBIDDEN, "unknown Host; add this name to console.hosts"));
        }
        let is_ours = |origin: &str| {
            let is_proxied = |url: Url| {
                self.proxy_names
                    .iter()
                    .any(|name| Some(&**name) == url.host_str() && url.port().is_none())
            };
            origin.split_once("://").is_some_and(|(_, rest)| rest.eq_ignore_ascii_case(host))
                || Url::parse(origin).is_ok_and(is_proxied)
        };
        let is_own = text(header::ORIGIN).is_none_or(is_ours);
        is_own.then_some(()).ok_or((StatusCode::FORBIDDEN, "foreign Origin"))
    }

    /// Checks the password of HTTP Basic authentication. Any user name is accepted.
    fn check_password(&self, headers: &HeaderMap, client: IpAddr, now: Instant) -> Access {
        let Some(password) = &self.password else { return Ok(()) };
        let wrong = (StatusCode::UNAUTHORIZED, "the console needs its password");
        let authorization =
            headers.get(header::AUTHORIZATION).ok_or(wrong)?.to_str().unwrap_or_default();
        let mut login_limit = self.login_limit.lock();
        if login_limit.is_blocked(client, now) {
            return Err((
                StatusCode::TOO_MANY_REQUESTS,
                "too many wrong passwords; wait 10 seconds",
            ));
        }
        let login = authorization
            .split_once(' ')
            .and_then(|(_, encoded)| BASE64_STANDARD.decode(encoded).ok())
            .unwrap_or_default();
        let offered = login.splitn(2, |byte| *byte == b':').nth(1).unwrap_or_default();
        // Hashes are compared, so that the time taken reveals nothing about the password.
        if Sha256::digest(offered) == Sha256::digest(password.expose()) {
            return Ok(());
        }
        login_limit.count_failure(client, now);
        Err(wrong)
    }
}

pub(super) async fn check(
    State(guard): State<Arc<Guard>>,
    ConnectInfo(client): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    let headers = request.headers();
    let access = guard
        .check_host_and_origin(headers)
        .and_then(|()| guard.check_password(headers, client.ip(), Instant::now()));
    let mut response = match access {
        Ok(()) => next.run(request).await,
        Err(denial @ (StatusCode::UNAUTHORIZED, _)) => {
            ([(header::WWW_AUTHENTICATE, "Basic realm=\"firewatchd\", charset=\"UTF-8\"")], denial)
                .into_response()
        }
        Err(denial) => denial.into_response(),
    };
    let headers = SECURITY_HEADERS
        .map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
    response.headers_mut().extend(headers);
    response
}
