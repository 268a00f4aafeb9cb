//! Keeps a connection to the broker open, reconnecting as needed, and sends the outbox through it.

use std::collections::HashSet;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until, timeout};

use super::connect::{connect, unique_client_id};
use super::connection::Connection;
use super::discovery;
use super::error::Error;
use super::listener::Listener;
use super::message::{Message, topic};
use super::publisher::Publisher;
use crate::config;
use crate::domain::command::Command;
use crate::outputs::output::Output;

/// The wait before reconnecting starts at this, and doubles up to [`LONGEST_WAIT`].
const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(4);
/// How long a topic that the broker has refused waits before the next attempt.
const RETRY_REFUSED: Duration = Duration::from_secs(15);
/// This many disconnects in a row at the same message count as a refusal, because some brokers
/// close the connection instead of refusing a message.
const DISCONNECTS_AS_REFUSAL: u32 = 3;

/// The handle of the task that talks to the broker. Dropping the handle cuts the connection.
/// Undelivered messages stay in the [`Publisher`]'s outbox.
pub struct MqttClient {
    publisher: Publisher,
    task: JoinHandle<()>,
}

impl MqttClient {
    pub fn start(
        settings: &config::Mqtt,
        publisher: &Publisher,
        commands: mpsc::Sender<Command>,
    ) -> Self {
        let task = ClientTask {
            settings: settings.clone(),
            listener: Listener::new(publisher, commands),
            wake: publisher.wake.subscribe(),
            publisher: publisher.clone(),
            disconnected_at: None,
            refused_topics: HashSet::new(),
            retry_at: Instant::now(),
        };
        Self { publisher: publisher.clone(), task: tokio::spawn(task.run()) }
    }

    /// Delivers the waiting events, however long that takes, then publishes `offline` and
    /// disconnects. Safe to cancel.
    pub async fn finish(&mut self) {
        self.publisher.change(|shared| shared.is_closing = true);
        let _ = (&mut self.task).await;
    }
}

impl Drop for MqttClient {
    fn drop(&mut self) {
        self.task.abort();
        self.publisher.shared.lock().is_connected = false;
    }
}

struct ClientTask {
    settings: config::Mqtt,
    publisher: Publisher,
    listener: Listener,
    wake: watch::Receiver<()>,
    /// The message that was in flight when the connection last broke, and how many times in a row
    /// the connection has broken at that message.
    disconnected_at: Option<(Message, u32)>,
    /// Topics that the broker is refusing, so that each is logged only once.
    refused_topics: HashSet<String>,
    retry_at: Instant,
}

impl ClientTask {
    fn status(&self, text: &str) -> Message {
        Message { topic: self.publisher.status_topic(), payload: text.into(), retain: true }
    }

    fn is_closing(&self) -> bool {
        self.publisher.shared.lock().is_closing
    }

    fn is_done(&self) -> bool {
        self.is_closing() && self.publisher.waiting_count() == 0
    }

    async fn run(mut self) {
        let configured_id = self.settings.client_id.as_ref();
        let client_id = configured_id
            .map_or_else(unique_client_id, |id| id.clone() + &self.publisher.shard_suffix('-'));
        let (address, will) = (self.settings.address.clone(), self.status("offline"));
        let (mut wait, mut logged_error) = (FIRST_WAIT, String::new());
        loop {
            let (attempt_began, mut was_connected) = (Instant::now(), false);
            let outcome = match connect(&self.settings, &client_id, &will).await {
                Ok(connection) => {
                    tracing::info!(
                        "connected to the broker at {address} with MQTT {}",
                        connection.version()
                    );
                    logged_error.clear();
                    was_connected = true;
                    self.publisher.shared.lock().is_connected = true;
                    self.serve(connection).await
                }
                Err(error) => Err(error),
            };
            self.publisher.shared.lock().is_connected = false;
            let Err(error) = outcome else { return };
            if logged_error != error.to_string() {
                logged_error = error.to_string();
                tracing::warn!("broker at {address}: {error}. Events wait until it is back");
            }
            if self.is_done() {
                return;
            }
            // Reconnect quickly if the broker was reachable. It may only have disconnected over one
            // message, and alarms may be queued behind that message.
            if attempt_began.elapsed() > LONGEST_WAIT
                || (was_connected && self.disconnected_at.is_some())
            {
                wait = FIRST_WAIT;
            }
            // A shutdown ends the wait early, to make a last attempt at delivery.
            let (was_closing, shared) = (self.is_closing(), &self.publisher.shared);
            let _ = timeout(wait, self.wake.wait_for(|()| shared.lock().is_closing != was_closing))
                .await;
            wait = (wait * 2).min(LONGEST_WAIT);
        }
    }

    /// Sends the outbox and handles incoming messages, until a shutdown or a broken connection.
    async fn serve(&mut self, mut connection: Connection) -> Result<(), Error> {
        let (online, offline) = (self.status("online"), self.status("offline"));
        self.publisher.shared.lock().outbox.resend(|_| true);
        connection.subscribe(&topic(&self.publisher.node, "+/command"))?;
        self.send(&mut connection, &online).await?;
        connection.subscribe(&online.topic)?;
        if self.settings.home_assistant {
            connection.subscribe(discovery::BIRTH_TOPIC)?;
        }
        // Subscribing to the state topics waits until the outbox is empty, because the broker
        // answers with every camera's retained state, which would delay alarms.
        let mut state_filter = Some(topic(&self.publisher.node, "+/state"));
        loop {
            self.wake.mark_unchanged();
            if Instant::now() >= self.retry_at {
                self.publisher.shared.lock().outbox.resume_paused_topics();
                self.retry_at = Instant::now() + RETRY_REFUSED;
            }
            let next = self.publisher.shared.lock().outbox.next();
            if let Some(message) = next {
                self.send(&mut connection, &message).await?;
                continue;
            }
            if self.is_done() {
                self.send(&mut connection, &offline).await?;
                connection.close().await;
                return Ok(());
            }
            state_filter.take().map_or(Ok(()), |filter| connection.subscribe(&filter))?;
            tokio::select! {
                _ = self.wake.changed() => {}
                () = sleep_until(self.retry_at) => {}
                message = connection.receive() => match message? {
                    message if message.topic != online.topic => self.listener.handle(&message),
                    // The last will of an earlier connection can arrive late, when the broker times
                    // that connection out. Overwrite its `offline`.
                    status if status.payload == offline.payload => self.send(&mut connection, &online).await?,
                    _ => {}
                }
            }
        }
    }

    /// Publishes one message, and records the broker's answer in the outbox. Returns an error only
    /// if the connection has broken.
    async fn send(&mut self, connection: &mut Connection, message: &Message) -> Result<(), Error> {
        let outcome = connection.publish(message).await;
        let outbox = &mut self.publisher.shared.lock().outbox;
        let disconnects =
            self.disconnected_at.take_if(|(last, _)| last == message).map_or(0, |(_, count)| count);
        match outcome {
            Ok(()) => {
                self.refused_topics.remove(&message.topic);
                outbox.accepted(message);
            }
            Err(error @ Error::Refused { .. }) => {
                if self.refused_topics.insert(message.topic.clone()) {
                    tracing::error!("{error}");
                }
                outbox.refused(message);
            }
            Err(error) if message.topic == self.publisher.status_topic() => return Err(error),
            Err(error) if disconnects + 1 < DISCONNECTS_AS_REFUSAL => {
                self.disconnected_at = Some((message.clone(), disconnects + 1));
                return Err(error);
            }
            Err(error) => {
                let Message { topic, payload, .. } = message;
                tracing::error!(
                    "the broker hangs up on {topic} ({} bytes); check its size limit and its ACL",
                    payload.len()
                );
                outbox.caused_disconnect(message);
                self.retry_at = Instant::now() + RETRY_REFUSED;
                return Err(error);
            }
        }
        Ok(())
    }
}
