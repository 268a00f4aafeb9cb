//! Opens a connection with either of rumqttc's two clients.
//!
//! Each connection gets a fresh client, since one that redials drops queued messages in silence,
//! and a task of its own, since polling can't be cancelled.

use std::io::ErrorKind;
use std::time::Duration;

use rumqttc::{NetworkOptions, TlsConfiguration, Transport};
use tokio::sync::mpsc;

use super::link::{Client, Link, Notice};
use super::{Error, Message};
use crate::config;

/// The default would hide a dead link for two minutes.
const KEEP_ALIVE: Duration = Duration::from_secs(10);
/// A packet over the client's limit ends the connection, and a retained one would do so for ever.
/// MQTT 5 has the broker hold such packets back. Under 3.1.1, any that can exist must be read.
const LARGEST_COMMAND: u32 = 2 * crate::domain::command::MAX_BYTES as u32;
const LARGEST_PACKET: usize = 1 << 28;
const QUEUE: usize = 16;

/// MQTT 5 if the broker speaks it: only there does a broker say when it refuses a message.
pub(super) async fn dial(
    settings: &config::Mqtt,
    client_id: &str,
    will: &Message,
) -> Result<Link, Error> {
    match v5(settings, client_id, will).await {
        Err(Error::Broken(_)) => v3(settings, client_id, will).await,
        outcome => outcome,
    }
}

fn transport(settings: &config::Mqtt) -> Transport {
    let tls = settings.tls.clone().map(TlsConfiguration::NativeConnector);
    tls.map_or(Transport::Tcp, Transport::Tls)
}

fn network() -> NetworkOptions {
    let mut network = NetworkOptions::new();
    network.set_tcp_nodelay(true);
    network
}

fn io_error(error: &std::io::Error) -> Error {
    match error.kind() {
        ErrorKind::ConnectionReset | ErrorKind::ConnectionAborted | ErrorKind::BrokenPipe => {
            Error::Broken(error.to_string())
        }
        _ => Error::Unreachable(error.to_string()),
    }
}

async fn v5(settings: &config::Mqtt, client_id: &str, will: &Message) -> Result<Link, Error> {
    use rumqttc::v5::mqttbytes::QoS;
    use rumqttc::v5::mqttbytes::v5::{ConnectReturnCode as Code, LastWill, Packet, PubAckReason};
    use rumqttc::v5::{AsyncClient, ConnectionError as Failure, Event, MqttOptions};

    let (host, port) = settings.host_and_port();
    let mut options = MqttOptions::new(client_id, host, port);
    options
        .set_keep_alive(KEEP_ALIVE)
        .set_transport(transport(settings))
        .set_max_packet_size(Some(LARGEST_COMMAND))
        .set_network_options(network());
    if let Some(login) = &settings.login {
        options.set_credentials(&login.username, login.password.expose());
    }
    let Message { topic, payload, retain } = will.clone();
    options.set_last_will(LastWill::new(topic, payload, QoS::AtLeastOnce, retain, None));
    let (client, mut connection) = AsyncClient::new(options, QUEUE);
    start(Client::V5(client), |notices| async move {
        loop {
            let notice = match connection.poll().await {
                Ok(Event::Incoming(Packet::ConnAck(_))) => Notice::Connected,
                Ok(Event::Incoming(Packet::Publish(message))) => Notice::Received(Message {
                    topic: String::from_utf8_lossy(&message.topic).into(),
                    payload: message.payload.into(),
                    retain: message.retain,
                }),
                Ok(Event::Incoming(Packet::PubAck(ack))) => {
                    Notice::Acknowledged(match ack.reason {
                        PubAckReason::Success | PubAckReason::NoMatchingSubscribers => None,
                        reason => Some(format!("{reason:?}")),
                    })
                }
                Ok(_) => continue,
                Err(Failure::ConnectionRefused(
                    Code::BadUserNamePassword | Code::NotAuthorized,
                )) => {
                    return Error::Login;
                }
                Err(Failure::ConnectionRefused(code))
                    if code != Code::UnsupportedProtocolVersion =>
                {
                    return Error::Declined(format!("{code:?}"));
                }
                Err(Failure::Io(error)) => return io_error(&error),
                Err(Failure::Timeout(_)) => return Error::Unreachable("no answer".into()),
                Err(Failure::Tls(error)) => return Error::Tls(error.to_string()),
                Err(other) => return Error::Broken(other.to_string()),
            };
            let _ = notices.send(notice).await;
        }
    })
    .await
}

async fn v3(settings: &config::Mqtt, client_id: &str, will: &Message) -> Result<Link, Error> {
    use rumqttc::{AsyncClient, ConnectReturnCode as Code, ConnectionError as Failure};
    use rumqttc::{Event, LastWill, MqttOptions, Packet, QoS};

    let (host, port) = settings.host_and_port();
    let mut options = MqttOptions::new(client_id, host, port);
    options.set_keep_alive(KEEP_ALIVE).set_transport(transport(settings));
    options.set_max_packet_size(LARGEST_PACKET, LARGEST_PACKET);
    if let Some(login) = &settings.login {
        options.set_credentials(&login.username, login.password.expose());
    }
    let Message { topic, payload, retain } = will.clone();
    options.set_last_will(LastWill::new(topic, payload, QoS::AtLeastOnce, retain));
    let (client, mut connection) = AsyncClient::new(options, QUEUE);
    connection.set_network_options(network());
    start(Client::V3(client), |notices| async move {
        loop {
            let notice = match connection.poll().await {
                Ok(Event::Incoming(Packet::ConnAck(_))) => Notice::Connected,
                Ok(Event::Incoming(Packet::Publish(message))) => Notice::Received(Message {
                    topic: message.topic,
                    payload: message.payload.into(),
                    retain: message.retain,
                }),
                Ok(Event::Incoming(Packet::PubAck(_))) => Notice::Acknowledged(None),
                Ok(_) => continue,
                Err(Failure::ConnectionRefused(
                    Code::BadUserNamePassword | Code::NotAuthorized,
                )) => {
                    return Error::Login;
                }
                Err(other) => return Error::Broken(other.to_string()),
            };
            let _ = notices.send(notice).await;
        }
    })
    .await
}

/// Runs `poll`, which passes notices on until the connection fails.
async fn start<F: Future<Output = Error> + Send + 'static>(
    client: Client,
    poll: impl FnOnce(mpsc::Sender<Notice>) -> F,
) -> Result<Link, Error> {
    let (sender, notices) = mpsc::channel(QUEUE);
    let polling = poll(sender.clone());
    let poller = tokio::spawn(async move {
        let _ = sender.send(Notice::Closed(polling.await)).await;
    });
    Link::open(client, notices, poller).await
}
