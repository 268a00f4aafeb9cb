//! What the daemon needs from every destination of events.

use std::collections::BTreeMap;

use crate::domain::event::{EventRecord, PublishedState};

/// A destination with an outbox of its own. No method waits for the network, so an output that is
/// down holds up no other. The journal remembers, for each output, which events it still owes.
pub trait Output: Send + Sync {
    /// The name under which the journal keeps this output's outbox. It must never change.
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

    /// The ids of the events that have left the outbox since the last call.
    fn take_settled(&self) -> Vec<String>;

    /// For each camera with events in the outbox, whether the destination has refused one of them.
    fn backlog(&self) -> BTreeMap<String, bool>;

    /// A camera is watched from now on. This is called again for each camera at a reload.
    fn add_camera(&self, camera: &str);

    fn remove_camera(&self, camera: &str);

    /// A camera's alarms, faults or snooze have changed.
    fn set_state(&self, camera: &str, state: &PublishedState);

    /// A camera has a new picture of an alarm.
    fn set_snapshot(&self, camera: &str, jpeg: &[u8]);
}
