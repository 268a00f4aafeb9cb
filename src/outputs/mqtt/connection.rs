//! One open connection to the broker. Only one message is in flight at a time, which keeps messages
//! in order and shows which one an acknowledgement is for.

use std::collections::VecDeque;
use std::time::Duration;

use rumqttc::v5;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::error::Error;
use super::message::Message;

const ACK_WAIT: Duration = Duration::from_secs(10);
const MAX_UNREAD: usize = 1024;
const CLOSE_WAIT: Duration = Duration::from_secs(1);

/// What the connection's polling task reports.
pub(super) enum ConnectionEvent {
    Connected,
    /// The broker has answered a publish. Holds the reason if the broker refused the message.
    Acknowledged(Option<String>),
    Received(Message),
    Closed(Error),
}

pub(super) enum Client {
    V5(v5::AsyncClient),
    V3(rumqttc::AsyncClient),
}

pub(super) struct Connection {
    client: Client,
    events: mpsc::Receiver<ConnectionEvent>,
    poller: JoinHandle<()>,
    /// Messages that arrived while an acknowledgement was awaited.
    unread: VecDeque<Message>,
}

fn broken(cause: impl ToString) -> Error {
    Error::Broken(cause.to_string())
}

impl Connection {
    pub async fn open(
        client: Client,
        events: mpsc::Receiver<ConnectionEvent>,
        poller: JoinHandle<()>,
    ) -> Result<Self, Error> {
        let mut connection = Self { client, events, poller, unread: VecDeque::new() };
        while !matches!(connection.next().await?, ConnectionEvent::Connected) {}
        Ok(connection)
    }

    pub fn version(&self) -> &'static str {
        match self.client {
            Client::V5(_) => "5",
            Client::V3(_) => "3.1.1",
        }
    }

    async fn next(&mut self) -> Result<ConnectionEvent, Error> {
        match self.events.recv().await {
            Some(ConnectionEvent::Closed(error)) => Err(error),
            event => event.ok_or_else(|| broken("closed")),
        }
    }

    pub fn subscribe(&self, topic: &str) -> Result<(), Error> {
        match &self.client {
            Client::V5(c) => {
                c.try_subscribe(topic, v5::mqttbytes::QoS::AtLeastOnce).map_err(broken)
            }
            Client::V3(c) => c.try_subscribe(topic, rumqttc::QoS::AtLeastOnce).map_err(broken),
        }
    }

    /// Returns once the broker has accepted or refused the message.
    pub async fn publish(&mut self, message: &Message) -> Result<(), Error> {
        let Message { topic, payload, retain } = message.clone();
        match &self.client {
            Client::V5(c) => c
                .try_publish(&topic, v5::mqttbytes::QoS::AtLeastOnce, retain, payload)
                .map_err(broken),
            Client::V3(c) => {
                c.try_publish(&topic, rumqttc::QoS::AtLeastOnce, retain, payload).map_err(broken)
            }
        }?;
        let answer = async {
            loop {
                match self.next().await? {
                    ConnectionEvent::Acknowledged(None) => return Ok(()),
                    ConnectionEvent::Acknowledged(Some(reason)) => {
                        return Err(Error::Refused { topic, reason });
                    }
                    ConnectionEvent::Received(message) if self.unread.len() < MAX_UNREAD => {
                        self.unread.push_back(message);
                    }
                    _ => {}
                }
            }
        };
        timeout(ACK_WAIT, answer).await.map_err(|_| broken("no acknowledgement"))?
    }

    /// The next message on a subscribed topic. Safe to cancel.
    pub async fn receive(&mut self) -> Result<Message, Error> {
        loop {
            if let Some(message) = self.unread.pop_front() {
                return Ok(message);
            }
            if let ConnectionEvent::Received(message) = self.next().await? {
                return Ok(message);
            }
        }
    }

    /// Sends DISCONNECT before closing, so that the broker does not publish the last will.
    pub async fn close(mut self) {
        let asked = match &self.client {
            Client::V5(client) => client.try_disconnect().is_ok(),
            Client::V3(client) => client.try_disconnect().is_ok(),
        };
        let _ = timeout(CLOSE_WAIT, async { while asked && self.next().await.is_ok() {} }).await;
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.poller.abort();
    }
}
