//! The daemon's MQTT client, which a reload can replace without losing what waits in its outbox.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::timeout;

use super::delivery::Delivery;
use super::system::{Signal, Signals};
use crate::config::shard::Shard;
use crate::config::{Config, MAX_WATCHED};
use crate::domain::command::Command;
use crate::outputs::Output;
use crate::outputs::mqtt::{MqttClient, Publisher};

/// How long a stop waits for the broker to take the events in the outbox.
const STOP_GRACE: Duration = Duration::from_secs(5);

pub(super) struct Broker {
    publisher: Publisher,
    /// None without an `[mqtt]` table.
    client: Option<MqttClient>,
    command_sender: mpsc::Sender<Command>,
    commands: mpsc::Receiver<Command>,
}

impl Broker {
    pub fn new(config: &Config, shard: Option<Shard>) -> Self {
        let publisher = Publisher::new(&config.node, shard);
        publisher.configure(config.mqtt.as_ref());
        let (command_sender, commands) = mpsc::channel(2 * MAX_WATCHED);
        Self { publisher, client: None, command_sender, commands }
    }

    pub fn output(&self) -> Arc<dyn Output> {
        Arc::new(self.publisher.clone())
    }

    /// Connects to the broker that `config` names, in place of any other.
    pub fn connect(&mut self, config: &Config) {
        self.client = None;
        self.publisher.configure(config.mqtt.as_ref());
        let Some(settings) = &config.mqtt else {
            tracing::warn!(
                "there is no [mqtt] table, so events go to this log and the console only"
            );
            return;
        };
        self.client =
            Some(MqttClient::start(settings, &self.publisher, self.command_sender.clone()));
    }

    /// None if no broker is configured.
    pub fn is_connected(&self) -> Option<bool> {
        self.client.as_ref().map(|_| self.publisher.is_connected())
    }

    pub async fn next_command(&mut self) -> Option<Command> {
        self.commands.recv().await
    }

    /// Delivers what is in the outbox, and goes offline. With `wait_until`, it waits for the broker
    /// until a signal tells the daemon to stop, and only then for [`STOP_GRACE`].
    pub async fn finish(self, delivery: &Delivery, wait_until: Option<&mut Signals>) {
        let Some(mut client) = self.client else { return };
        let stop_signal = async {
            if let Some(signals) = wait_until {
                while signals.next().await != Signal::Stop {}
            }
        };
        tokio::select! {
            () = client.finish() => {}
            () = stop_signal => drop(timeout(STOP_GRACE, client.finish()).await),
        }
        if let waiting @ 1.. = self.publisher.waiting_count() {
            let fate =
                if delivery.journal.is_at_fault() { "are lost" } else { "wait in the journal" };
            tracing::warn!("{waiting} event(s) have not reached the broker, and {fate}");
        }
    }
}
