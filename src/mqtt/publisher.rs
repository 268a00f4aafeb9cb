//! Keeps a connection up and empties the outbox through it.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until, timeout};

use super::link::Link;
use super::outbox::Outbox;
use super::{Command, Error, Message, dial, topic, unique_client_id};
use crate::config;
use crate::event::Event;
use crate::rules::State;

const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(4);
const RETRY_REFUSED: Duration = Duration::from_secs(15);

pub struct Publisher {
    node: String,
    outbox: Arc<Mutex<Outbox>>,
    /// Each send wakes the task. The value says whether to finish.
    closing: watch::Sender<bool>,
    task: JoinHandle<()>,
}

impl Publisher {
    pub fn start(settings: &config::Mqtt, node: &str, commands: mpsc::Sender<Command>) -> Self {
        let (outbox, (closing, wake)) = (Arc::<Mutex<Outbox>>::default(), watch::channel(false));
        let courier = Courier {
            settings: settings.clone(),
            status_topic: topic(node, "status"),
            command_topics: topic(node, "+/command"),
            commands,
            outbox: outbox.clone(),
            wake,
        };
        Self { node: node.into(), outbox, closing, task: tokio::spawn(courier.run()) }
    }

    pub fn event(&self, event: &Event) {
        self.push(&format!("{}/event", event.camera), event, false, event.kind == "alarm");
    }

    pub fn state(&self, camera: &str, state: &State) {
        self.push(&format!("{camera}/state"), state, true, false);
    }

    fn push(&self, rest: &str, body: &impl Serialize, retain: bool, is_alarm: bool) {
        let payload = serde_json::to_vec(body).unwrap_or_default();
        self.outbox
            .lock()
            .push(Message { topic: topic(&self.node, rest), payload, retain }, is_alarm);
        self.closing.send_modify(|_| ());
    }

    /// Delivers what is pending, however long that takes, and goes offline. Safe to cancel.
    pub async fn finish(&mut self) {
        self.closing.send_replace(true);
        let _ = (&mut self.task).await;
    }

    pub fn waiting_events(&self) -> usize {
        self.outbox.lock().waiting_events()
    }
}

struct Courier {
    settings: config::Mqtt,
    status_topic: String,
    command_topics: String,
    commands: mpsc::Sender<Command>,
    outbox: Arc<Mutex<Outbox>>,
    wake: watch::Receiver<bool>,
}

impl Courier {
    fn status(&self, text: &str) -> Message {
        Message { topic: self.status_topic.clone(), payload: text.into(), retain: true }
    }

    fn is_done(&self) -> bool {
        *self.wake.borrow() && self.outbox.lock().waiting_events() == 0
    }

    async fn run(mut self) {
        let client_id = self.settings.client_id.clone().unwrap_or_else(unique_client_id);
        let (address, will) = (self.settings.address.clone(), self.status("offline"));
        let (mut wait, mut reported) = (FIRST_WAIT, String::new());
        loop {
            let dialled = Instant::now();
            let outcome = match dial::dial(&self.settings, &client_id, &will).await {
                Ok(link) => {
                    tracing::info!(
                        "connected to the broker at {address} with MQTT {}",
                        link.version()
                    );
                    reported.clear();
                    self.serve(link).await
                }
                Err(error) => Err(error),
            };
            let Err(error) = outcome else { return };
            if reported != error.to_string() {
                reported = error.to_string();
                tracing::warn!("broker at {address}: {error}. Events wait until it is back");
            }
            if self.is_done() {
                return;
            }
            wait = if dialled.elapsed() > LONGEST_WAIT { FIRST_WAIT } else { wait };
            // A stop cuts one wait short, for a last try.
            let closing = *self.wake.borrow();
            if let Ok(Err(_)) = timeout(wait, self.wake.wait_for(|now| *now != closing)).await {
                return;
            }
            wait = (wait * 2).min(LONGEST_WAIT);
        }
    }

    async fn serve(&mut self, mut link: Link) -> Result<(), Error> {
        let (online, offline) = (self.status("online"), self.status("offline"));
        self.outbox.lock().reconnected();
        self.send(&mut link, &online).await?;
        link.subscribe(&self.status_topic)?;
        link.subscribe(&self.command_topics)?;
        let mut retry_at = Instant::now() + RETRY_REFUSED;
        loop {
            self.wake.mark_unchanged();
            let next = self.outbox.lock().next();
            if let Some(message) = next {
                self.send(&mut link, &message).await?;
                continue;
            }
            if self.is_done() {
                self.send(&mut link, &offline).await?;
                link.close().await;
                return Ok(());
            }
            tokio::select! {
                Ok(()) = self.wake.changed() => {}
                () = sleep_until(retry_at) => {
                    self.outbox.lock().release_held();
                    retry_at = Instant::now() + RETRY_REFUSED;
                }
                message = link.receive() => match message? {
                    message if message.topic != self.status_topic => self.pass_on(&message),
                    // The will of an earlier run can fire late, once its dead connection times out.
                    status if status.payload == offline.payload => {
                        self.send(&mut link, &online).await?;
                    }
                    _ => {}
                }
            }
        }
    }

    fn pass_on(&self, message: &Message) {
        let queue = |command| self.commands.try_send(command).map_err(|_| "too many at once");
        if let Err(why) = Command::read(message).and_then(queue) {
            tracing::warn!("a command on {:?} is ignored: {why}", message.topic);
        }
    }

    async fn send(&self, link: &mut Link, message: &Message) -> Result<(), Error> {
        match link.publish(message).await {
            Ok(()) => self.outbox.lock().accepted(message),
            Err(error @ Error::Refused { .. }) => {
                tracing::error!("{error}");
                self.outbox.lock().hold(message.topic.clone());
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }
}
