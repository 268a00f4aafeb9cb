//! What comes from the broker: commands, retained state, and Home Assistant starting.

use std::time::{Duration, Instant};

use tokio::sync::mpsc;

use super::{Message, Publisher, discovery};
use crate::config::MAX_WATCHED;
use crate::domain::command::{Action, Command};
use crate::outputs::allowance::Allowance;
use crate::outputs::output::Output;

/// After one for each camera that a daemon can have.
const COMMAND_INTERVAL: Duration = Duration::from_millis(100);

pub(super) struct Listener {
    publisher: Publisher,
    commands: mpsc::Sender<Command>,
    allowance: Allowance,
    complaints: Allowance,
}

impl Listener {
    pub fn new(publisher: &Publisher, commands: mpsc::Sender<Command>) -> Self {
        Self {
            publisher: publisher.clone(),
            commands,
            allowance: Allowance::new(MAX_WATCHED as u32, COMMAND_INTERVAL, Instant::now()),
            complaints: Allowance::new(50, Duration::from_secs(1), Instant::now()),
        }
    }

    pub fn hear(&mut self, message: &Message) {
        if message.topic == discovery::BIRTH_TOPIC
            && message.payload == b"online"
            && !message.retain
        {
            self.publisher.change(|desk| desk.outbox.resend(|topic| !topic.ends_with("/snapshot")));
        }
        let ["firewatchd", _, camera, leaf] = Vec::from_iter(message.topic.split('/'))[..] else {
            return;
        };
        if !self.publisher.answers_for(camera) {
            return;
        }
        let is_watched = self.publisher.desk.lock().cameras.contains(camera);
        if leaf == "command" {
            if let Err(why) = self.pass_on(camera, is_watched, message)
                && self.complaints.take(Instant::now())
            {
                tracing::warn!("a command on {:.200?} is ignored: {why}", message.topic);
            }
        } else if is_watched && message.payload.is_empty() {
            self.publisher.change(|desk| desk.outbox.resend(|topic| topic == message.topic));
        } else if !is_watched && message.retain {
            tracing::info!("removing the retained state of {camera:.64?}, which is not configured");
            self.publisher.remove_camera(camera);
        }
    }

    fn pass_on(
        &mut self,
        camera: &str,
        is_watched: bool,
        message: &Message,
    ) -> Result<(), &'static str> {
        // The broker would repeat it at every connect, and end an alarm that nobody has seen.
        if message.retain {
            return Err("it is retained; publish it without that flag");
        }
        let action = Action::read(&message.payload)?;
        if !is_watched {
            return Err("no camera has that id");
        }
        let command = Command { camera: camera.into(), action, origin: "mqtt" };
        let is_taken =
            self.allowance.take(Instant::now()) && self.commands.try_send(command).is_ok();
        is_taken.then_some(()).ok_or("over the limit of 10 a second")
    }
}
