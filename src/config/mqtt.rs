//! The `[mqtt]` table: the broker's address, login and certificates.

use native_tls::TlsConnector;

use super::address::Address;
use super::credentials::Login;
use super::error::Error;
use super::login;
use super::table::Table;

#[derive(Clone, Debug)]
pub struct Mqtt {
    pub address: Address,
    pub login: Option<Login>,
    pub tls: Option<TlsConnector>,
    pub client_id: Option<String>,
    pub home_assistant: bool,
    /// The certificates that `tls` trusts, as DER. A reload compares these to notice a change,
    /// because a `TlsConnector` can't be compared.
    trusted: Vec<Vec<u8>>,
}

impl PartialEq for Mqtt {
    fn eq(&self, other: &Self) -> bool {
        (&self.address, &self.login, &self.client_id, self.home_assistant, &self.trusted)
            == (
                &other.address,
                &other.login,
                &other.client_id,
                other.home_assistant,
                &other.trusted,
            )
    }
}

impl Mqtt {
    pub(super) fn read(table: Table) -> Result<Self, Error> {
        table.allow(&[&["url", "client_id", "home_assistant"][..], &login::KEYS].concat())?;
        let form = "write it as \"mqtt://host:1883\", or \"mqtts://host:8883\" for TLS";
        let wrong = |cause: &str| table.error("url", format!("{cause}; {form}"));
        let url = table.text("url")?.ok_or_else(|| wrong("missing"))?.trim();
        if !["mqtt://", "mqtts://"].iter().any(|scheme| url.to_lowercase().starts_with(scheme)) {
            return Err(wrong("not an MQTT address"));
        }
        let (address, in_url) = Address::parse(url).map_err(|e| table.error("url", e))?;
        if address.expose().path().len() > 1 || address.expose().query().is_some() {
            return Err(wrong("takes no path or query"));
        }

        let mut tls = TlsConnector::builder();
        let trusted =
            login::read_ca_file(&table, &address)?.map(|(_, trusted)| trusted).unwrap_or_default();
        for certificate in &trusted {
            tls.add_root_certificate(certificate.clone()).disable_built_in_roots(true);
        }
        let tls = address.is_tls().then(|| tls.build()).transpose();
        Ok(Self {
            tls: tls.map_err(|error| table.error("url", format!("cannot set up TLS: {error}")))?,
            login: login::read(&table, in_url)?,
            client_id: table.name("client_id")?.map(str::to_owned),
            home_assistant: table.flag("home_assistant")?.unwrap_or(true),
            trusted: trusted.iter().flat_map(native_tls::Certificate::to_der).collect(),
            address,
        })
    }

    /// The broker's host and port. An IPv6 address comes without the URL's brackets, because TLS
    /// compares the host with the address in the certificate.
    pub fn host_and_port(&self) -> (&str, u16) {
        let url = self.address.expose();
        let default_port = if self.address.is_tls() { 8883 } else { 1883 };
        (
            url.host_str().unwrap_or_default().trim_matches(['[', ']']),
            url.port().unwrap_or(default_port),
        )
    }
}
