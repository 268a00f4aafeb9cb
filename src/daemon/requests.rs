//! Answers the console. An answer that nobody waits for any more is dropped.

use super::Daemon;
use super::crew::Crew;
use crate::console::{Overview, Request};

impl Daemon {
    pub(super) async fn answer(&mut self, request: Request) {
        match request {
            Request::Overview(reply) => drop(reply.send(self.overview())),
            Request::IsAdvancing(reply) => drop(reply.send(self.is_advancing)),
            Request::Camera(id, reply) => drop(reply.send(self.post.camera(&id))),
            Request::Command(command, reply) => drop(reply.send(self.post.obey(&command))),
            Request::Rezone { camera, text } => {
                self.post.rezone(&camera, &text, &self.config.state_dir);
                self.reload.note_rezoned(camera, text);
            }
            Request::Record(writes, reply) => {
                let journal = &self.post.ledger.journal;
                journal.write(writes);
                journal.committed().await;
                let _ = reply.send(());
            }
        }
    }

    fn overview(&self) -> Overview {
        let publisher = &self.post.ledger.publisher;
        Overview {
            node: self.config.node.clone(),
            provider: self
                .crew
                .as_ref()
                .and_then(Crew::provider)
                .map(|provider| provider.to_string()),
            broker_connected: self.courier.as_ref().map(|_| publisher.is_connected()),
            waiting_events: publisher.waiting_count(),
            cameras: self.post.statuses(),
        }
    }
}
