//! The messages that have yet to reach the broker. A message stays in the outbox until the broker
//! has accepted it.

use std::collections::{BTreeMap, HashSet, VecDeque};

use super::message::{Message, topic};
use crate::domain::event::EventRecord;

const MAX_EVENTS: usize = 10_000;

/// The kinds of retained message, in the order in which they are sent. Events go before all of
/// them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    State,
    Discovery,
    Snapshot,
}

struct Retained {
    kind: Kind,
    payload: Vec<u8>,
    is_sent: bool,
}

#[derive(Default)]
pub(super) struct Outbox {
    /// The waiting events, oldest first, each with its topic.
    events: VecDeque<(String, EventRecord)>,
    /// The latest retained message for each topic. Sent ones are kept, to be sent again after a
    /// reconnect.
    retained: BTreeMap<String, Retained>,
    /// Topics that the broker has refused. Their messages wait in order until the next retry, while
    /// other topics are sent.
    paused_topics: HashSet<String>,
    /// Cameras that have had an event refused or given up, which raises their `delivery` fault. A
    /// camera is removed once none of its events is waiting.
    undelivered: HashSet<String>,
    /// The ids of events that have been delivered or given up, for the journal to record.
    pub settled: Vec<String>,
}

fn with_topic(record: EventRecord) -> (String, EventRecord) {
    (topic(&record.node, &format!("{}/event", record.camera)), record)
}

/// A full outbox gives up the events with the lowest priority first.
fn priority(record: &EventRecord) -> u8 {
    match &*record.kind {
        _ if record.is_drill => 0,
        "alarm" => 4,
        "cleared" => 3,
        "escalated" => 2,
        _ => 1,
    }
}

impl Outbox {
    pub fn push(&mut self, record: EventRecord) {
        self.events.push_back(with_topic(record));
        self.drop_excess_events();
    }

    /// Adds events from the journal, which are older than any in the outbox.
    pub fn restore(&mut self, records: Vec<EventRecord>) {
        let known: HashSet<_> = self.events().map(|record| record.id.clone()).collect();
        for record in records.into_iter().rev().filter(|record| !known.contains(&record.id)) {
            self.events.push_front(with_topic(record));
        }
        self.drop_excess_events();
    }

    fn drop_excess_events(&mut self) {
        while self.events.len() > MAX_EVENTS {
            self.retained.retain(|_, message| message.kind != Kind::Snapshot);
            let least = self.events().enumerate().min_by_key(|(_, record)| priority(record));
            let Some((_, record)) = self.events.remove(least.map_or(0, |(index, _)| index)) else {
                return;
            };
            tracing::error!(
                "{MAX_EVENTS} events are waiting for the broker; gave up {}",
                record.body
            );
            self.undelivered.insert(record.camera);
            self.settled.push(record.id);
        }
    }

    /// Queues a retained message, unless the topic already has this payload. An empty payload makes
    /// the broker delete the topic's retained message.
    pub fn retain(&mut self, kind: Kind, topic: String, payload: Vec<u8>) {
        if self.retained.get(&topic).is_none_or(|old| old.payload != payload) {
            self.retained.insert(topic, Retained { kind, payload, is_sent: false });
        }
    }

    /// Deletes the topic's retained message from the broker, if this outbox published one.
    pub fn withdraw(&mut self, topic: &str) {
        if let Some(message) = self.retained.get_mut(topic) {
            (message.payload, message.is_sent) = (Vec::new(), false);
        }
    }

    /// The message to send next. Events go before retained messages, because events alert people.
    pub fn next(&self) -> Option<Message> {
        if let Some((topic, record)) =
            self.events.iter().find(|(topic, _)| !self.paused_topics.contains(topic))
        {
            return Some(Message {
                topic: topic.clone(),
                payload: record.body.clone().into(),
                retain: false,
            });
        }
        let unsent = self
            .retained
            .iter()
            .filter(|(topic, m)| !m.is_sent && !self.paused_topics.contains(*topic));
        let (topic, Retained { payload, .. }) = unsent.min_by_key(|(_, message)| message.kind)?;
        Some(Message { topic: topic.clone(), payload: payload.clone(), retain: true })
    }

    fn event_index(&self, message: &Message) -> Option<usize> {
        self.events()
            .position(|record| !message.retain && record.body.as_bytes() == message.payload)
    }

    pub fn accepted(&mut self, message: &Message) {
        if let Some(retained) = self.retained.get_mut(&message.topic) {
            // The topic's payload may have changed while `message` was in flight.
            retained.is_sent = retained.payload == message.payload;
            if retained.is_sent && message.payload.is_empty() {
                self.retained.remove(&message.topic);
            }
        } else if let Some((_, record)) =
            self.event_index(message).and_then(|i| self.events.remove(i))
        {
            self.settled.push(record.id);
        }
    }

    /// Records that the broker refused `message`. Events and state are retried. A snapshot or
    /// discovery message is sent again only when it changes, or after [`Self::resend`].
    pub fn refused(&mut self, message: &Message) {
        match self.retained.get_mut(&message.topic) {
            Some(retained) if retained.kind != Kind::State => retained.is_sent = true,
            _ => drop(self.paused_topics.insert(message.topic.clone())),
        }
        if let Some(index) = self.event_index(message) {
            self.undelivered.insert(self.events[index].1.camera.clone());
        }
    }

    /// Records that the broker disconnects whenever it gets `message`. A snapshot or discovery
    /// message is forgotten, or resending it after the reconnect would break the connection again.
    pub fn caused_disconnect(&mut self, message: &Message) {
        self.refused(message);
        self.retained.retain(|topic, old| *topic != message.topic || old.kind == Kind::State);
    }

    pub fn resume_paused_topics(&mut self) {
        self.paused_topics.clear();
    }

    /// Sends the retained messages on the `wanted` topics again, because a broker that has
    /// restarted may have lost them.
    pub fn resend(&mut self, wanted: impl Fn(&str) -> bool) {
        self.retained.iter_mut().for_each(|(topic, message)| message.is_sent &= !wanted(topic));
    }

    pub fn events(&self) -> impl ExactSizeIterator<Item = &EventRecord> {
        self.events.iter().map(|(_, record)| record)
    }

    /// For each camera with waiting events, whether one of its events was refused or given up.
    pub fn backlog(&mut self) -> BTreeMap<String, bool> {
        let cameras: HashSet<_> = self.events.iter().map(|(_, record)| &record.camera).collect();
        self.undelivered.retain(|camera| cameras.contains(camera));
        cameras
            .into_iter()
            .map(|camera| (camera.clone(), self.undelivered.contains(camera)))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::testing::record;

    fn drain(outbox: &mut Outbox) -> Vec<String> {
        let sent = std::iter::from_fn(|| outbox.next().inspect(|next| outbox.accepted(next)));
        sent.map(|message| String::from_utf8(message.payload).unwrap()).collect()
    }

    fn ids(outbox: &mut Outbox) -> Vec<String> {
        drain(outbox);
        std::mem::take(&mut outbox.settled)
    }

    #[test]
    fn state_that_changes_in_flight_is_sent_again_and_so_is_all_state_on_reconnect() {
        let mut outbox = Outbox::default();
        outbox.retain(Kind::Snapshot, "a".into(), "picture".into());
        outbox.retain(Kind::State, "b".into(), "1".into());
        let in_flight = outbox.next().unwrap();
        outbox.retain(Kind::State, "b".into(), "2".into());
        outbox.accepted(&in_flight);
        assert_eq!(drain(&mut outbox), ["2", "picture"]);
        outbox.resend(|_| true);
        assert_eq!(drain(&mut outbox), ["2", "picture"]);
    }

    #[test]
    fn a_refused_topic_keeps_its_events_and_delays_no_other() {
        let mut outbox = Outbox::default();
        for (id, camera) in [(1, "a"), (2, "b"), (3, "a")] {
            outbox.push(record(id, camera, "alarm"));
        }
        outbox.refused(&outbox.next().unwrap());
        assert_eq!(Vec::from_iter(outbox.backlog().into_values()), [true, false]);
        assert_eq!(ids(&mut outbox), ["2"]);
        outbox.resume_paused_topics();
        assert_eq!(ids(&mut outbox), ["1", "3"]);
        assert!(outbox.backlog().is_empty());
    }

    #[test]
    fn a_full_outbox_gives_up_snapshots_drills_and_faults_before_an_alarm() {
        let mut outbox = Outbox::default();
        outbox.retain(Kind::Snapshot, "a".into(), "picture".into());
        let drill = EventRecord { is_drill: true, ..record(3, "a", "alarm") };
        outbox.restore(vec![
            record(0, "a", "alarm"),
            record(1, "a", "cleared"),
            record(2, "a", "fault"),
            drill,
        ]);
        (4..MAX_EVENTS + 3).for_each(|id| outbox.push(record(id, "a", "alarm")));
        assert_eq!(outbox.settled, ["3", "2", "1"]);
        assert_eq!(drain(&mut outbox).len(), MAX_EVENTS);
    }
}
