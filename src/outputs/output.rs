//! What the daemon needs from every destination of events.

use std::collections::BTreeMap;

use crate::domain::event::{EventRecord, PublishedState};

/// A destination for events, with an outbox of its own. No method waits for the network, so an
/// output that is down delays no other. The journal remembers which events each output has yet to
/// deliver.
pub trait Output: Send + Sync {
    /// The name under which the journal stores this output's outbox. Changing the name would strand
    /// the events that an earlier run left waiting.
    fn name(&self) -> &str;

    /// Whether the event is to be delivered through this output.
    fn wants(&self, event: &EventRecord) -> bool;

    /// Adds an event, which the journal has committed, to the outbox.
    fn send(&self, event: EventRecord);

    /// Adds events from the journal, which are older than any in the outbox.
    fn restore(&self, events: Vec<EventRecord>);

    /// The events in the outbox, oldest first.
    fn waiting(&self) -> Vec<EventRecord>;

    fn waiting_count(&self) -> usize;

    /// The ids of the events that have been delivered or given up since the last call.
    fn take_settled(&self) -> Vec<String>;

    /// For each camera with events in the outbox, whether the destination has refused one of them.
    fn backlog(&self) -> BTreeMap<String, bool>;

    /// Tells the output that the daemon analyses this camera. Called again for each camera at a
    /// reload.
    fn add_camera(&self, camera: &str);

    fn remove_camera(&self, camera: &str);

    /// Publishes a camera's alarms, faults and snooze, after any of them has changed.
    fn set_state(&self, camera: &str, state: &PublishedState);

    /// Publishes the picture of a camera's latest alarm.
    fn set_snapshot(&self, camera: &str, jpeg: &[u8]);
}
