//! Handles messages from the broker: commands, retained camera state, and the message with which
//! Home Assistant announces that it has started.

use std::num::NonZeroU32;

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use tokio::sync::mpsc;

use super::discovery;
use super::message::Message;
use super::publisher::Publisher;
use crate::config::MAX_WATCHED;
use crate::domain::command::{Action, Command};
use crate::outputs::output::Output;

/// Ten commands a second, after a burst that is large enough to reset every camera at once.
const COMMAND_QUOTA: Quota = Quota::per_second(NonZeroU32::new(10).unwrap())
    .allow_burst(NonZeroU32::new(MAX_WATCHED as u32).unwrap());
/// Limits the warnings about ignored commands, so that a faulty sender can't flood the log.
const WARNING_QUOTA: Quota =
    Quota::per_second(NonZeroU32::MIN).allow_burst(NonZeroU32::new(50).unwrap());

pub(super) struct Listener {
    publisher: Publisher,
    commands: mpsc::Sender<Command>,
    command_limiter: DefaultDirectRateLimiter,
    warning_limiter: DefaultDirectRateLimiter,
}

impl Listener {
    pub fn new(publisher: &Publisher, commands: mpsc::Sender<Command>) -> Self {
        Self {
            publisher: publisher.clone(),
            commands,
            command_limiter: RateLimiter::direct(COMMAND_QUOTA),
            warning_limiter: RateLimiter::direct(WARNING_QUOTA),
        }
    }

    pub fn handle(&self, message: &Message) {
        if message.topic == discovery::BIRTH_TOPIC
            && message.payload == b"online"
            && !message.retain
        {
            self.publisher
                .change(|shared| shared.outbox.resend(|topic| !topic.ends_with("/snapshot")));
        }
        let ["firewatchd", _, camera, leaf] = Vec::from_iter(message.topic.split('/'))[..] else {
            return;
        };
        if !self.publisher.owns_camera(camera) {
            return;
        }
        let is_watched = self.publisher.shared.lock().cameras.contains(camera);
        if leaf == "command" {
            if let Err(why) = self.forward_command(camera, is_watched, message)
                && self.warning_limiter.check().is_ok()
            {
                tracing::warn!("a command on {:.200?} is ignored: {why}", message.topic);
            }
        } else if is_watched && message.payload.is_empty() {
            // Someone has deleted the retained state of a camera that still exists.
            self.publisher.change(|shared| shared.outbox.resend(|topic| topic == message.topic));
        } else if !is_watched && message.retain {
            tracing::info!("removing the retained state of {camera:.64?}, which is not configured");
            self.publisher.remove_camera(camera);
        }
    }

    fn forward_command(
        &self,
        camera: &str,
        is_watched: bool,
        message: &Message,
    ) -> Result<(), &'static str> {
        // The broker would repeat a retained command at every connect, and a repeated reset could
        // end an alarm that nobody has seen.
        if message.retain {
            return Err("it is retained; publish it without that flag");
        }
        let action = Action::read(&message.payload)?;
        if !is_watched {
            return Err("no camera has that id");
        }
        let command = Command { camera: camera.into(), action, origin: "mqtt" };
        let is_queued =
            self.command_limiter.check().is_ok() && self.commands.try_send(command).is_ok();
        is_queued.then_some(()).ok_or("over the limit of 10 a second")
    }
}
