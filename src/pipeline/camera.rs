//! One camera's settings and state. It turns observations and commands into events.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use uuid::Uuid;

use super::camera_state::CameraState;
use crate::config;
use crate::domain::command::Action;
use crate::domain::decision::Decision;
use crate::domain::detection::Class;
use crate::domain::event::{Event, PublishedState};
use crate::rules::{Observation, RuleEngine};

pub struct Camera {
    node: String,
    settings: Arc<config::Camera>,
    state: CameraState,
    /// Events that the host has yet to take.
    events: Vec<Event>,
}

impl Camera {
    /// Carries on from `state`, which is the default for a camera that has never been watched.
    pub fn new(
        node: &str,
        settings: Arc<config::Camera>,
        state: CameraState,
        wall_time: Timestamp,
    ) -> Self {
        let mut camera = Self { node: node.into(), settings, state, events: Vec::new() };
        let (now, policy) = (camera.clock(), &camera.settings.policy);
        camera.state.rules.change_policy(policy, policy);
        let snooze_left = camera.state.snooze_left(wall_time);
        let checksum = camera.settings.source_checksum();
        let has_new_source =
            camera.state.source_checksum.replace(checksum).is_some_and(|old| old != checksum);

        if camera.rules().file_has_ended() {
            // The file plays from its start again, so what it shows is a new incident.
            camera.events = camera.state.endings(node, &camera.settings.id);
            camera.state.rules = RuleEngine::default();
            camera.observe(now, &Observation::NewSource);
        } else if has_new_source {
            camera.observe(now, &Observation::NewSource);
        }
        camera.snooze(now, wall_time, snooze_left);
        camera
    }

    pub fn settings(&self) -> &Arc<config::Camera> {
        &self.settings
    }

    pub fn state(&self) -> &CameraState {
        &self.state
    }

    pub fn rules(&self) -> &RuleEngine {
        &self.state.rules
    }

    /// The time of the latest observation, from which the camera's clock goes on after a restart.
    pub fn clock(&self) -> Duration {
        self.state.clock
    }

    pub fn published_state(&self) -> PublishedState {
        let snoozed_until = self.state.snoozed_until.map(|until| format!("{until:.3}"));
        PublishedState { state: self.rules().alarm_state(), snoozed_until }
    }

    /// The events since the last call, oldest first.
    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    pub fn observe(&mut self, at: Duration, observation: &Observation) {
        let state = &mut self.state;
        state.clock = state.clock.max(at);
        for decision in state.rules.observe(&self.settings.policy, at, observation) {
            if let Some(class) = decision.class().filter(|_| decision.is_alarm()) {
                state.incident_ids[class] = Uuid::new_v4();
            }
            self.events.push(state.event(&self.node, &self.settings.id, decision));
        }
        if state.rules.snooze_left(state.clock).is_zero() {
            state.snoozed_until = None;
        }
    }

    pub fn obey(&mut self, now: Duration, wall_time: Timestamp, action: Action) {
        match action {
            Action::Reset => self.observe(now, &Observation::Reset),
            Action::Snooze { seconds } => {
                self.snooze(now, wall_time, Duration::from_secs_f64(seconds))
            }
            Action::Resume => self.snooze(now, wall_time, Duration::ZERO),
            Action::Test => self.events.extend(Event::drill(&self.node, &self.settings.id)),
        }
    }

    fn snooze(&mut self, now: Duration, wall_time: Timestamp, length: Duration) {
        self.state.snoozed_until = wall_time.checked_add(length).ok();
        self.observe(now, &Observation::Snooze(length));
    }

    /// Applies new settings. Open incidents stay. Returns whether the video must be opened anew.
    pub fn change_settings(&mut self, now: Duration, settings: Arc<config::Camera>) -> bool {
        let old = std::mem::replace(&mut self.settings, settings);
        self.state.rules.change_policy(&old.policy, &self.settings.policy);
        let has_new_source =
            (&old.input, old.rotate) != (&self.settings.input, self.settings.rotate);
        if has_new_source {
            self.state.source_checksum = Some(self.settings.source_checksum());
            self.observe(now, &Observation::NewSource);
        }
        has_new_source
    }

    /// Merges in the state of an earlier run that could not be read at start-up. Its incidents and
    /// snooze go on unless this run has its own, and its faults end unless this run has raised them.
    pub fn merge_earlier_state(&mut self, mut earlier: CameraState, wall_time: Timestamp) {
        if self.state.snoozed_until.is_none() {
            self.snooze(self.clock(), wall_time, earlier.snooze_left(wall_time));
        }
        for class in Class::ALL {
            if self.state.rules.adopt_incident(&mut earlier.rules, class) {
                self.state.incident_ids[class] = earlier.incident_ids[class];
            }
        }
        let raised = self.rules().alarm_state().faults;
        let mut endings = earlier.endings(&self.node, &self.settings.id);
        endings.retain(
            |event| !matches!(event.decision, Decision::Restored(f) if raised.contains(&f)),
        );
        self.events.append(&mut endings);
    }

    /// Ends all open incidents and faults, for a camera that is no longer watched.
    pub fn into_endings(mut self) -> Vec<Event> {
        self.events.extend(self.state.endings(&self.node, &self.settings.id));
        self.events
    }
}
