//! Creates the GStreamer element that reads from an RTSP camera, an HTTP camera or a file. Users'
//! text goes only into element properties, so GStreamer never parses it as a pipeline description.

use std::path::Path;
use std::sync::{Arc, Once};

use gst::prelude::*;
use gst::{Element, ElementFactory};
use parking_lot::Mutex;

use super::error::Error;
use super::stream_info::StreamInfo;
use crate::config::{Input, Remote, Transport};

/// The source element's name, by which its error messages are told from those of other elements.
pub(super) const SOURCE_NAME: &str = "source";
/// How long the RTSP source waits for UDP packets that arrive out of order, in milliseconds.
const JITTER_MS: u32 = 200;

pub(super) fn build(input: &Input, info: &Arc<Mutex<StreamInfo>>) -> Result<Element, Error> {
    match input {
        Input::Rtsp(remote, transport) => rtsp_source(remote, *transport, info),
        Input::Http(remote) => {
            let source = remote_source("souphttpsrc", remote)?;
            source.set_properties(&[("is-live", &true), ("do-timestamp", &true), ("retries", &0)]);
            Ok(source)
        }
        Input::File { path, .. } => file_source(path),
    }
}

/// Initialises GLib's network types on one thread, before any camera connects. GLib otherwise
/// initialises each type on first use, and deadlocks if one thread registers a type that has
/// interfaces while another initialises a class that mentions that type. Every camera would then
/// hang.
fn set_up_network_types() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let types = [
            gio::InetSocketAddress::static_type(),
            gio::NetworkAddress::static_type(),
            gio::ProxyAddress::static_type(),
            gio::ProxyAddressEnumerator::static_type(),
            gio::Socket::static_type(),
            gio::SocketClient::static_type(),
            gio::Task::<bool>::static_type(),
            gio::TcpConnection::static_type(),
            gio::TlsCertificate::static_type(),
            gio::TlsConnection::static_type(),
        ];
        for kind in types {
            gst::glib::Class::<gst::glib::Object>::from_type(kind);
        }
        // The resolvers and the TLS backend each load modules that register more types.
        let _ = (gio::Resolver::default(), gio::ProxyResolver::default());
        let tls = gio::TlsBackend::default();
        gio::prelude::TlsBackendExt::client_connection_type(&tls);
        gio::prelude::TlsBackendExt::file_database_type(&tls);
    });
}

fn file_source(path: &Path) -> Result<Element, Error> {
    let file = std::fs::metadata(path).map_err(Error::Unreadable)?;
    if !file.is_file() {
        return Err(Error::Unreadable(std::io::Error::other("not a regular file")));
    }
    if file.len() == 0 {
        return Err(Error::Empty);
    }
    std::fs::File::open(path).map_err(Error::Unreadable)?;
    // The path is given as a URI, because the `location` property can't hold a name that is not
    // UTF-8.
    let absolute = std::path::absolute(path).map_err(Error::Unreadable)?;
    let source = gst::glib::filename_to_uri(absolute, None)
        .and_then(|uri| Element::make_from_uri(gst::URIType::Src, &uri, Some(SOURCE_NAME)));
    source.map_err(|error| Error::Setup(error.to_string()))
}

fn remote_source(factory: &str, remote: &Remote) -> Result<Element, Error> {
    set_up_network_types();
    let location = remote.address.expose().as_str();
    let source =
        ElementFactory::make(factory).name(SOURCE_NAME).property("location", location).build()?;
    if let Some(login) = &remote.login {
        source.set_property("user-id", &login.username);
        source.set_property("user-pw", login.password.expose());
    }
    if let Some(path) = &remote.ca_file {
        let path = std::path::absolute(path).map_err(Error::Unreadable)?;
        let trusted = gio::TlsFileDatabase::new(path).map_err(|e| Error::Setup(e.to_string()))?;
        source.set_property("tls-database", trusted);
    }
    Ok(source)
}

fn rtsp_source(
    remote: &Remote,
    transport: Transport,
    info: &Arc<Mutex<StreamInfo>>,
) -> Result<Element, Error> {
    let source = remote_source("rtspsrc", remote)?;
    source.set_property("latency", JITTER_MS);
    source.set_property_from_str(
        "protocols",
        match transport {
            Transport::Tcp => "tcp",
            Transport::Udp => "udp",
        },
    );
    // Ask the camera for its first video track only, and for no audio or metadata.
    let (chosen, info) = (Mutex::new(None), info.clone());
    source.connect("select-stream", false, move |values| {
        let track = values.get(1).and_then(|value| value.get::<u32>().ok());
        let caps = values.get(2).and_then(|value| value.get::<gst::Caps>().ok());
        let is_video = caps.is_some_and(|caps| {
            caps.structure(0).is_some_and(|format| format.get("media") == Ok("video"))
        });
        let mut chosen = chosen.lock();
        *chosen = chosen.or(track.filter(|_| is_video));
        info.lock().describes_no_video = chosen.is_none();
        Some((*chosen == track).to_value())
    });
    Ok(source)
}
