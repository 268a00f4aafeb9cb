//! The broker test of `firewatchd check --connect`.

use std::time::Duration;

use tokio::time::timeout;
use uuid::Uuid;

use super::connect::{connect, unique_client_id};
use super::connection::Connection;
use super::error::Error;
use super::message::{Message, topic};
use crate::config;

const ROUND_TRIP: Duration = Duration::from_secs(5);

/// Sends a message through the broker and back. The test has its own client id and topic, so a
/// running daemon is not disturbed.
pub async fn check(settings: &config::Mqtt, node: &str) -> Result<(), Error> {
    let payload = Uuid::new_v4().to_string().into_bytes();
    let probe = Message { topic: topic(node, "check"), payload, retain: false };
    // The last will is retained like the daemon's, because some brokers refuse retained wills. Its
    // payload is empty, so the broker stores nothing.
    let will = Message { payload: Vec::new(), retain: true, ..probe.clone() };
    let mut connection = connect(settings, &unique_client_id(), &will).await?;
    connection.subscribe(&probe.topic)?;
    connection.publish(&probe).await?;
    let echo = async |connection: &mut Connection| {
        while connection.receive().await?.payload != probe.payload {}
        Ok(())
    };
    let outcome = timeout(ROUND_TRIP, echo(&mut connection)).await;
    connection.close().await;
    outcome
        .map_err(|_| Error::Refused { topic: probe.topic, reason: "nothing came back".into() })?
}
