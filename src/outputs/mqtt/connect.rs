//! Opens a connection to the broker, with MQTT 5 or else MQTT 3.1.1.
//!
//! rumqttc has a separate client for each version. Each connection gets a new client, because one
//! that reconnects by itself silently drops its queued messages. Each also gets its own task,
//! because polling rumqttc's event loop is not safe to cancel.

use std::io::ErrorKind;
use std::time::Duration;

use rumqttc::{NetworkOptions, TlsConfiguration, Transport};
use tokio::sync::mpsc;
use tokio::time::sleep;
use uuid::Uuid;

use super::connection::{Client, Connection, ConnectionEvent};
use super::error::Error;
use super::message::Message;
use crate::config;

/// With rumqttc's default of 60 s, a dead connection would go unnoticed for two minutes.
const KEEP_ALIVE: Duration = Duration::from_secs(10);
/// The largest incoming packet under MQTT 5, where the broker withholds any that is larger.
const MAX_PACKET_BYTES_V5: u32 = 2 * crate::domain::command::MAX_BYTES as u32;
/// The largest incoming packet under MQTT 3.1.1: the protocol's own maximum. A packet over the
/// client's limit ends the connection, and a retained one would end every later connection too.
const MAX_PACKET_BYTES_V3: usize = 1 << 28;
const QUEUE_LENGTH: usize = 16;
/// How many more MQTT 5 handshakes must break before MQTT 3.1.1 is used.
const V5_RETRIES: u32 = 3;
const V5_RETRY_WAIT: Duration = Duration::from_millis(200);

/// Connects with MQTT 5 unless the broker lacks it. Under MQTT 3.1.1 a broker acknowledges even a
/// message that its ACL drops, so falling back by mistake could lose an alarm with no fault.
///
/// One failed handshake proves nothing. Some old brokers just close the connection, and rumqttc
/// reports the 3.1.1 refusal that others send as a closed connection too, so both look like a
/// network fault or a restart. The broker therefore counts as old only if it keeps breaking off
/// MQTT 5 handshakes while it holds a 3.1.1 connection open.
pub(super) async fn connect(
    settings: &config::Mqtt,
    client_id: &str,
    will: &Message,
) -> Result<Connection, Error> {
    let fallback = match connect_v5(settings, client_id, will).await {
        Err(Error::Broken(_)) => connect_v3(settings, client_id, will).await?,
        outcome => return outcome,
    };
    for _ in 0..V5_RETRIES {
        sleep(V5_RETRY_WAIT).await;
        match connect_v5(settings, client_id, will).await {
            Err(Error::Broken(_)) => {}
            outcome => {
                fallback.close().await;
                return outcome;
            }
        }
    }
    // If the broker restarted during the retries, this connection is dead and fails at first use.
    Ok(fallback)
}

/// A random client id, because a broker disconnects a client when another connects with the same
/// id. Every broker must accept ids of up to 23 characters.
pub(super) fn unique_client_id() -> String {
    format!("firewatchd{:.13}", Uuid::new_v4().simple().to_string())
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

async fn connect_v5(
    settings: &config::Mqtt,
    client_id: &str,
    will: &Message,
) -> Result<Connection, Error> {
    use rumqttc::v5::mqttbytes::QoS;
    use rumqttc::v5::mqttbytes::v5::{ConnectReturnCode as Code, LastWill, Packet, PubAckReason};
    use rumqttc::v5::{AsyncClient, ConnectionError as Failure, Event, MqttOptions};

    let (host, port) = settings.host_and_port();
    let mut options = MqttOptions::new(client_id, host, port);
    options
        .set_keep_alive(KEEP_ALIVE)
        .set_transport(transport(settings))
        .set_max_packet_size(Some(MAX_PACKET_BYTES_V5))
        .set_network_options(network());
    if let Some(login) = &settings.login {
        options.set_credentials(&login.username, login.password.expose());
    }
    let Message { topic, payload, retain } = will.clone();
    options.set_last_will(LastWill::new(topic, payload, QoS::AtLeastOnce, retain, None));
    let (client, mut event_loop) = AsyncClient::new(options, QUEUE_LENGTH);
    start(Client::V5(client), |events| async move {
        let mut failure = None;
        loop {
            // A broker may refuse a message and hang up at once. rumqttc then reports the error ahead
            // of the packets that it has read, which would lose the reason for the refusal.
            let polled = match failure.take() {
                Some(error) => Err(error),
                None => event_loop.poll().await,
            };
            let polled = polled.or_else(|error| match event_loop.state.events.pop_front() {
                Some(unread) => {
                    failure = Some(error);
                    Ok(unread)
                }
                None => Err(error),
            });
            let event = match polled {
                Ok(Event::Incoming(Packet::ConnAck(_))) => ConnectionEvent::Connected,
                Ok(Event::Incoming(Packet::Publish(message))) => {
                    ConnectionEvent::Received(Message {
                        topic: String::from_utf8_lossy(&message.topic).into(),
                        payload: message.payload.into(),
                        retain: message.retain,
                    })
                }
                Ok(Event::Incoming(Packet::PubAck(ack))) => {
                    ConnectionEvent::Acknowledged(match ack.reason {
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
            let _ = events.send(event).await;
        }
    })
    .await
}

async fn connect_v3(
    settings: &config::Mqtt,
    client_id: &str,
    will: &Message,
) -> Result<Connection, Error> {
    use rumqttc::{AsyncClient, ConnectReturnCode as Code, ConnectionError as Failure};
    use rumqttc::{Event, LastWill, MqttOptions, Packet, QoS};

    let (host, port) = settings.host_and_port();
    let mut options = MqttOptions::new(client_id, host, port);
    options.set_keep_alive(KEEP_ALIVE).set_transport(transport(settings));
    options.set_max_packet_size(MAX_PACKET_BYTES_V3, MAX_PACKET_BYTES_V3);
    if let Some(login) = &settings.login {
        options.set_credentials(&login.username, login.password.expose());
    }
    let Message { topic, payload, retain } = will.clone();
    options.set_last_will(LastWill::new(topic, payload, QoS::AtLeastOnce, retain));
    let (client, mut event_loop) = AsyncClient::new(options, QUEUE_LENGTH);
    event_loop.set_network_options(network());
    start(Client::V3(client), |events| async move {
        loop {
            let event = match event_loop.poll().await {
                Ok(Event::Incoming(Packet::ConnAck(_))) => ConnectionEvent::Connected,
                Ok(Event::Incoming(Packet::Publish(message))) => {
                    ConnectionEvent::Received(Message {
                        topic: message.topic,
                        payload: message.payload.into(),
                        retain: message.retain,
                    })
                }
                Ok(Event::Incoming(Packet::PubAck(_))) => ConnectionEvent::Acknowledged(None),
                Ok(_) => continue,
                Err(Failure::ConnectionRefused(
                    Code::BadUserNamePassword | Code::NotAuthorized,
                )) => {
                    return Error::Login;
                }
                Err(other) => return Error::Broken(other.to_string()),
            };
            let _ = events.send(event).await;
        }
    })
    .await
}

/// Spawns `poll`, which forwards the connection's events until the connection fails, and waits for
/// the broker to accept the login.
async fn start<F: Future<Output = Error> + Send + 'static>(
    client: Client,
    poll: impl FnOnce(mpsc::Sender<ConnectionEvent>) -> F,
) -> Result<Connection, Error> {
    let (sender, events) = mpsc::channel(QUEUE_LENGTH);
    let polling = poll(sender.clone());
    let poller = tokio::spawn(async move {
        let _ = sender.send(ConnectionEvent::Closed(polling.await)).await;
    });
    Connection::open(client, events, poller).await
}
