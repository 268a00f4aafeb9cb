//! What has yet to reach the broker. A message leaves only once the broker has accepted it.

use std::collections::{BTreeMap, HashSet, VecDeque};

use super::Message;

const MAX_EVENTS: usize = 10_000;

struct Queued {
    message: Message,
    is_alarm: bool,
}

struct Retained {
    message: Message,
    is_sent: bool,
}

#[derive(Default)]
pub(super) struct Outbox {
    events: VecDeque<Queued>,
    retained: BTreeMap<String, Retained>,
    /// Topics that the broker has refused. They wait, in order, while the others go on.
    held: HashSet<String>,
}

impl Outbox {
    pub fn push(&mut self, message: Message, is_alarm: bool) {
        if message.retain {
            self.retained.insert(message.topic.clone(), Retained { message, is_sent: false });
            return;
        }
        self.events.push_back(Queued { message, is_alarm });
        if self.events.len() > MAX_EVENTS {
            let oldest = self.events.iter().position(|event| !event.is_alarm).unwrap_or(0);
            if let Some(Queued { message, .. }) = self.events.remove(oldest) {
                let event = String::from_utf8_lossy(&message.payload);
                tracing::error!("{MAX_EVENTS} events are waiting for the broker; gave up {event}");
            }
        }
    }

    /// Events go before state, as they are what wakes someone.
    pub fn next(&self) -> Option<Message> {
        let events = self.events.iter().map(|event| &event.message);
        let state =
            self.retained.values().filter(|state| !state.is_sent).map(|state| &state.message);
        events.chain(state).find(|message| !self.held.contains(&message.topic)).cloned()
    }

    pub fn accepted(&mut self, message: &Message) {
        if let Some(state) = self.retained.get_mut(&message.topic) {
            // It may have changed again while this one was in flight.
            state.is_sent = state.message == *message;
        } else if let Some(index) = self.events.iter().position(|event| event.message == *message) {
            self.events.remove(index);
        }
    }

    pub fn hold(&mut self, topic: String) {
        self.held.insert(topic);
    }

    pub fn release_held(&mut self) {
        self.held.clear();
    }

    /// A broker that has restarted may have forgotten what was retained.
    pub fn reconnected(&mut self) {
        self.release_held();
        self.retained.values_mut().for_each(|state| state.is_sent = false);
    }

    pub fn waiting_events(&self) -> usize {
        self.events.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(topic: &str, number: usize) -> Message {
        Message {
            topic: topic.into(),
            payload: number.to_string().into(),
            retain: topic == "state",
        }
    }

    fn drain(outbox: &mut Outbox) -> Vec<Message> {
        std::iter::from_fn(|| outbox.next().inspect(|next| outbox.accepted(next))).collect()
    }

    #[test]
    fn state_that_changes_in_flight_is_sent_again_and_so_is_all_state_on_reconnect() {
        let mut outbox = Outbox::default();
        outbox.push(message("state", 1), false);
        outbox.push(message("state", 2), false);
        outbox.accepted(&message("state", 1));
        assert_eq!(drain(&mut outbox), [message("state", 2)]);
        outbox.reconnected();
        assert_eq!(drain(&mut outbox), [message("state", 2)]);
    }

    #[test]
    fn a_refused_topic_keeps_its_events_and_holds_up_no_other() {
        let mut outbox = Outbox::default();
        for event in [message("a", 1), message("b", 2), message("a", 3)] {
            outbox.push(event, true);
        }
        outbox.hold("a".into());
        assert_eq!(drain(&mut outbox), [message("b", 2)]);
        outbox.release_held();
        assert_eq!(drain(&mut outbox), [message("a", 1), message("a", 3)]);
    }

    #[test]
    fn a_full_outbox_gives_up_other_events_before_an_alarm() {
        let mut outbox = Outbox::default();
        (0..=MAX_EVENTS).for_each(|number| outbox.push(message("a", number), number == 0));
        assert_eq!(outbox.waiting_events(), MAX_EVENTS);
        assert_eq!(drain(&mut outbox)[..2], [message("a", 0), message("a", 2)]);
    }
}
