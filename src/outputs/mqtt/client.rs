//! Keeps a connection up and empties the outbox through it.

use std::collections::HashSet;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until, timeout};

use super::link::Link;
use super::listener::Listener;
use super::{Error, Message, Publisher, dial, discovery, topic, unique_client_id};
use crate::config;
use crate::domain::command::Command;
use crate::outputs::output::Output;

const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(4);
const RETRY_REFUSED: Duration = Duration::from_secs(15);
/// Some brokers hang up on what they won't take. This many breaks at one message mean that.
const BREAKS: u32 = 3;

/// Dropping it cuts the connection, and loses nothing.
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
        let round = Round {
            settings: settings.clone(),
            listener: Listener::new(publisher, commands),
            wake: publisher.wake.subscribe(),
            publisher: publisher.clone(),
            broke_on: None,
            refusals: HashSet::new(),
            retry_at: Instant::now(),
        };
        Self { publisher: publisher.clone(), task: tokio::spawn(round.run()) }
    }

    /// Delivers what is pending, however long that takes, and goes offline. Safe to cancel.
    pub async fn finish(&mut self) {
        self.publisher.change(|desk| desk.is_closing = true);
        let _ = (&mut self.task).await;
    }
}

impl Drop for MqttClient {
    fn drop(&mut self) {
        self.task.abort();
        self.publisher.desk.lock().is_connected = false;
    }
}

struct Round {
    settings: config::Mqtt,
    publisher: Publisher,
    listener: Listener,
    wake: watch::Receiver<()>,
    /// The message that was in flight when the connection last broke, and how often it has been.
    broke_on: Option<(Message, u32)>,
    /// Topics whose refusal has been logged.
    refusals: HashSet<String>,
    retry_at: Instant,
}

impl Round {
    fn status(&self, text: &str) -> Message {
        Message { topic: self.publisher.status_topic(), payload: text.into(), retain: true }
    }

    fn is_closing(&self) -> bool {
        self.publisher.desk.lock().is_closing
    }

    fn is_done(&self) -> bool {
        self.is_closing() && self.publisher.waiting_count() == 0
    }

    async fn run(mut self) {
        let named = self.settings.client_id.as_ref();
        let client_id = named
            .map_or_else(unique_client_id, |id| id.clone() + &self.publisher.shard_suffix('-'));
        let (address, will) = (self.settings.address.clone(), self.status("offline"));
        let (mut wait, mut reported) = (FIRST_WAIT, String::new());
        loop {
            let (dialled, mut was_up) = (Instant::now(), false);
            let outcome = match dial::dial(&self.settings, &client_id, &will).await {
                Ok(link) => {
                    tracing::info!(
                        "connected to the broker at {address} with MQTT {}",
                        link.version()
                    );
                    reported.clear();
                    was_up = true;
                    self.publisher.desk.lock().is_connected = true;
                    self.serve(link).await
                }
                Err(error) => Err(error),
            };
            self.publisher.desk.lock().is_connected = false;
            let Err(error) = outcome else { return };
            if reported != error.to_string() {
                reported = error.to_string();
                tracing::warn!("broker at {address}: {error}. Events wait until it is back");
            }
            if self.is_done() {
                return;
            }
            // A broker that is up may just have refused a message, with alarms behind it.
            if dialled.elapsed() > LONGEST_WAIT || (was_up && self.broke_on.is_some()) {
                wait = FIRST_WAIT;
            }
            // A stop cuts one wait short, for a last try.
            let (was_closing, desk) = (self.is_closing(), &self.publisher.desk);
            let _ =
                timeout(wait, self.wake.wait_for(|()| desk.lock().is_closing != was_closing)).await;
            wait = (wait * 2).min(LONGEST_WAIT);
        }
    }

    async fn serve(&mut self, mut link: Link) -> Result<(), Error> {
        let (online, offline) = (self.status("online"), self.status("offline"));
        self.publisher.desk.lock().outbox.resend(|_| true);
        link.subscribe(&topic(&self.publisher.node, "+/command"))?;
        self.send(&mut link, &online).await?;
        link.subscribe(&online.topic)?;
        if self.settings.home_assistant {
            link.subscribe(discovery::BIRTH_TOPIC)?;
        }
        // Once the outbox is empty, as the broker answers with the state of every camera.
        let mut states = Some(topic(&self.publisher.node, "+/state"));
        loop {
            self.wake.mark_unchanged();
            if Instant::now() >= self.retry_at {
                self.publisher.desk.lock().outbox.release_held();
                self.retry_at = Instant::now() + RETRY_REFUSED;
            }
            let next = self.publisher.desk.lock().outbox.next();
            if let Some(message) = next {
                self.send(&mut link, &message).await?;
                continue;
            }
            if self.is_done() {
                self.send(&mut link, &offline).await?;
                link.close().await;
                return Ok(());
            }
            states.take().map_or(Ok(()), |filter| link.subscribe(&filter))?;
            tokio::select! {
                _ = self.wake.changed() => {}
                () = sleep_until(self.retry_at) => {}
                message = link.receive() => match message? {
                    message if message.topic != online.topic => self.listener.hear(&message),
                    // The will of an earlier run can fire late, once its dead connection times out.
                    status if status.payload == offline.payload => self.send(&mut link, &online).await?,
                    _ => {}
                }
            }
        }
    }

    async fn send(&mut self, link: &mut Link, message: &Message) -> Result<(), Error> {
        let outcome = link.publish(message).await;
        let outbox = &mut self.publisher.desk.lock().outbox;
        let before =
            self.broke_on.take_if(|(last, _)| last == message).map_or(0, |(_, count)| count);
        match outcome {
            Ok(()) => {
                self.refusals.remove(&message.topic);
                outbox.accepted(message);
            }
            Err(error @ Error::Refused { .. }) => {
                if self.refusals.insert(message.topic.clone()) {
                    tracing::error!("{error}");
                }
                outbox.refused(message);
            }
            Err(error) if message.topic == self.publisher.status_topic() => return Err(error),
            Err(error) if before + 1 < BREAKS => {
                self.broke_on = Some((message.clone(), before + 1));
                return Err(error);
            }
            Err(error) => {
                let Message { topic, payload, .. } = message;
                tracing::error!(
                    "the broker hangs up on {topic} ({} bytes); check its size limit and its ACL",
                    payload.len()
                );
                outbox.rejected(message);
                self.retry_at = Instant::now() + RETRY_REFUSED;
                return Err(error);
            }
        }
        Ok(())
    }
}
