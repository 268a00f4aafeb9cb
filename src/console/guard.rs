//! Who may use the console: no other site's pages, and nobody without the password.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{ConnectInfo, Request, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use url::{Host, Url};

use crate::config::{self, Secret};
use crate::outputs::allowance::Allowance;

const FREE_GUESSES: u32 = 5;
const GUESS_INTERVAL: Duration = Duration::from_secs(10);
/// Further addresses share one allowance.
const MAX_GUESSERS: usize = 256;
const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

type Verdict = Result<(), (StatusCode, &'static str)>;

pub(super) struct Guard {
    names: Vec<String>,
    /// Those that a proxy in front serves it under.
    proxied: Vec<String>,
    is_loopback: bool,
    password: Option<Secret>,
    guessers: Mutex<HashMap<Option<IpAddr>, Allowance>>,
}

impl Guard {
    pub fn new(settings: &config::Console) -> Self {
        let own = config::host_name().to_lowercase();
        Self {
            names: [&["localhost".into(), format!("{own}.local"), own], &settings.hosts[..]]
                .concat(),
            proxied: settings.hosts.clone(),
            is_loopback: settings.listen.is_some_and(|address| address.ip().is_loopback()),
            password: settings.password.clone(),
            guessers: Mutex::default(),
        }
    }

    /// Another site can point a name of its own at us, but not an address.
    fn knows(&self, url: &Url) -> bool {
        let is_named =
            url.host_str().is_some_and(|host| self.names.iter().any(|name| name == host));
        is_named
            || match url.host() {
                Some(Host::Ipv4(address)) => address.is_loopback() || !self.is_loopback,
                Some(Host::Ipv6(address)) => address.is_loopback() || !self.is_loopback,
                _ => false,
            }
    }

    fn check_site(&self, headers: &HeaderMap) -> Verdict {
        let text =
            |name| headers.get(name).map(|value: &HeaderValue| value.to_str().unwrap_or_default());
        let host = text(header::HOST).unwrap_or_default();
        if !Url::parse(&format!("http://{host}")).is_ok_and(|url| self.knows(&url)) {
            return Err((StatusCode::FORBIDDEN, "unknown Host; add this name to console.hosts"));
        }
        let is_ours = |origin: &str| {
            let is_proxied = |url: Url| {
                self.proxied
                    .iter()
                    .any(|name| Some(&**name) == url.host_str() && url.port().is_none())
            };
            origin.split_once("://").is_some_and(|(_, rest)| rest.eq_ignore_ascii_case(host))
                || Url::parse(origin).is_ok_and(is_proxied)
        };
        let is_own = text(header::ORIGIN).is_none_or(is_ours);
        is_own.then_some(()).ok_or((StatusCode::FORBIDDEN, "foreign Origin"))
    }

    /// HTTP Basic, with any user name.
    fn check_password(&self, headers: &HeaderMap, client: IpAddr, now: Instant) -> Verdict {
        let Some(password) = &self.password else { return Ok(()) };
        let wrong = (StatusCode::UNAUTHORIZED, "the console needs its password");
        let offer = headers.get(header::AUTHORIZATION).ok_or(wrong)?.to_str().unwrap_or_default();
        let mut guessers = self.guessers.lock();
        guessers.retain(|_, allowance| !allowance.is_whole(now));
        let client = Some(match client.to_canonical() {
            // One machine has a whole /64.
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64).into(),
            address => address,
        });
        let has_room = guessers.len() < MAX_GUESSERS || guessers.contains_key(&client);
        let allowance = guessers.entry(client.filter(|_| has_room)).or_insert(Allowance::new(
            FREE_GUESSES,
            GUESS_INTERVAL,
            now,
        ));
        if allowance.is_spent(now) {
            return Err((
                StatusCode::TOO_MANY_REQUESTS,
                "too many wrong passwords; wait 10 seconds",
            ));
        }
        let login = offer
            .split_once(' ')
            .and_then(|(_, coded)| BASE64_STANDARD.decode(coded).ok())
            .unwrap_or_default();
        let offered = login.splitn(2, |byte| *byte == b':').nth(1).unwrap_or_default();
        // Hashed, so that the time taken says nothing of the password.
        if Sha256::digest(offered) == Sha256::digest(password.expose()) {
            return Ok(());
        }
        allowance.take(now);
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
    let verdict = guard
        .check_site(headers)
        .and_then(|()| guard.check_password(headers, client.ip(), Instant::now()));
    let mut response = match verdict {
        Ok(()) => next.run(request).await,
        Err(refusal @ (StatusCode::UNAUTHORIZED, _)) => {
            ([(header::WWW_AUTHENTICATE, "Basic realm=\"firewatchd\", charset=\"UTF-8\"")], refusal)
                .into_response()
        }
        Err(refusal) => refusal.into_response(),
    };
    let headers = HEADERS
        .map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
    response.headers_mut().extend(headers);
    response
}
