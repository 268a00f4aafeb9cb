//! Delivers events and state to the broker, through any outage, and takes commands from it.

mod client;
mod dial;
mod discovery;
mod link;
mod listener;
mod outbox;
mod publisher;

use std::time::Duration;

use tokio::time::timeout;
use uuid::Uuid;

pub use self::client::MqttClient;
use self::link::Link;
pub use self::publisher::Publisher;
use crate::config;

const ROUND_TRIP: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}; check mqtt.url, and that the broker is running")]
    Unreachable(String),
    #[error("{0}; check mqtt.ca_file, and that the url's host is the one in the certificate")]
    Tls(String),
    #[error("the broker refused the login; check mqtt.username and mqtt.password")]
    Login,
    #[error("the broker declined to connect ({0}); it must allow QoS 1 and retained messages")]
    Declined(String),
    #[error("the connection broke ({0}); see the broker's log, and check mqtt:// against mqtts://")]
    Broken(String),
    #[error("the broker refused {topic} ({reason}); allow that topic in the broker's ACL")]
    Refused { topic: String, reason: String },
}

#[derive(Clone, Debug, PartialEq)]
struct Message {
    topic: String,
    payload: Vec<u8>,
    retain: bool,
}

fn topic(node: &str, rest: &str) -> String {
    format!("firewatchd/{node}/{rest}")
}

/// Two clients with one id would knock each other off. 23 characters suit every broker.
fn unique_client_id() -> String {
    format!("firewatchd{:.13}", Uuid::new_v4().simple().to_string())
}

/// Sends a message through the broker and back, leaving a running daemon undisturbed.
pub async fn check(settings: &config::Mqtt, node: &str) -> Result<(), Error> {
    let payload = Uuid::new_v4().to_string().into_bytes();
    let probe = Message { topic: topic(node, "check"), payload, retain: false };
    // Retained like the daemon's, which some brokers refuse. Being empty, it leaves nothing behind.
    let will = Message { payload: Vec::new(), retain: true, ..probe.clone() };
    let mut link = dial::dial(settings, &unique_client_id(), &will).await?;
    link.subscribe(&probe.topic)?;
    link.publish(&probe).await?;
    let echo = async |link: &mut Link| {
        while link.receive().await?.payload != probe.payload {}
        Ok(())
    };
    let outcome = timeout(ROUND_TRIP, echo(&mut link)).await;
    link.close().await;
    outcome
        .map_err(|_| Error::Refused { topic: probe.topic, reason: "nothing came back".into() })?
}
