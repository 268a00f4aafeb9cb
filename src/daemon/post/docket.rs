//! One camera's rules, and the events that they have led to. All of it outlives a restart.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Ledger;
use crate::command::LONGEST_SNOOZE;
use crate::detection::PerClass;
use crate::event::{Published, Stamper};
use crate::journal::Write;
use crate::rules::{Decision, Judge, Memory, Observation, Policy, Stage};

/// The journal's `cameras.memory`.
#[derive(Serialize, Deserialize)]
struct Kept {
    rules: Memory,
    incident_ids: PerClass<Uuid>,
    snoozed_until: Option<Timestamp>,
    has_ended: bool,
}

pub(super) struct Docket {
    id: String,
    pub judge: Judge,
    pub stamper: Stamper,
    /// By the daemon's clock, and by the wall's.
    snoozed_until: Option<(Duration, Timestamp)>,
    /// It is a file that has been played.
    pub has_ended: bool,
}

impl Docket {
    pub fn open(
        node: &str,
        id: &str,
        policy: &Policy,
        kept: Option<&str>,
        now: Duration,
        ledger: &mut Ledger,
    ) -> Self {
        let mut docket = Self {
            id: id.into(),
            judge: Judge::resume(policy, now, &Memory::default()),
            stamper: Stamper::new(node, id),
            snoozed_until: None,
            has_ended: false,
        };
        match kept.map(serde_json::from_str::<Kept>) {
            Some(Ok(kept)) => {
                docket.stamper.incidents = kept.incident_ids;
                if kept.has_ended {
                    // It plays from its start again, so what it shows is a new incident.
                    docket.announce(&kept.rules.endings(), ledger);
                } else {
                    docket.judge = Judge::resume(policy, now, &kept.rules);
                }
                let left = kept.snoozed_until.map(|until| until.duration_since(Timestamp::now()));
                docket.snooze(now, left.and_then(|left| left.try_into().ok()).unwrap_or_default());
            }
            Some(Err(error)) => {
                tracing::error!("camera {id}: its stored state can't be read: {error}")
            }
            None => {}
        }
        docket
    }

    /// For a memory that could not be read at the start. What has since begun again, or was a
    /// fault, is ended.
    pub fn take_up(&mut self, kept: &str, ledger: &mut Ledger) {
        let Ok(Kept { mut rules, incident_ids, .. }) = serde_json::from_str(kept) else { return };
        let mut ids = std::mem::replace(&mut self.stamper.incidents, incident_ids);
        for taken in rules.incidents.extract_if(.., |incident| self.judge.take_up(incident)) {
            ids[taken.latest.seen.class] = incident_ids[taken.latest.seen.class];
        }
        rules.faults.retain(|fault| !self.judge.state().faults.contains(fault));
        self.announce(&rules.endings(), ledger);
        self.stamper.incidents = ids;
    }

    /// Ends whatever is open, for a camera that is no longer watched.
    pub fn close(mut self, ledger: &mut Ledger) {
        self.announce(&self.judge.memory().endings(), ledger);
        ledger.write(Write::Camera { id: self.id.clone(), memory: None });
    }

    pub fn observe(
        &mut self,
        at: Duration,
        observation: &Observation,
        ledger: &mut Ledger,
    ) -> Vec<Decision> {
        let decisions = self.judge.observe(at, observation);
        self.announce(&decisions, ledger);
        let has_ended = matches!(observation, Observation::Ended);
        self.has_ended |= has_ended;
        let has_expired = self.snoozed_until.take_if(|(until, _)| at >= *until).is_some();
        if !decisions.is_empty() || has_ended || has_expired {
            self.save(ledger);
        }
        decisions
    }

    fn announce(&mut self, decisions: &[Decision], ledger: &mut Ledger) {
        for decision in decisions {
            let _span = tracing::error_span!("camera", id = %self.id).entered();
            match decision {
                Decision::Incident(Stage::Cleared, _) | Decision::Restored(_) => {
                    tracing::info!("{decision}")
                }
                _ => tracing::warn!("{decision}"),
            }
            ledger.event(&self.stamper.stamp(decision));
        }
    }

    /// Zero ends a snooze. The limit also holds after a restart with the clock set back.
    pub fn snooze(&mut self, now: Duration, length: Duration) {
        let length = length.min(LONGEST_SNOOZE);
        self.judge.observe(now, &Observation::Snooze(length));
        let until = Timestamp::now().checked_add(length).ok().filter(|_| !length.is_zero());
        self.snoozed_until = until.map(|until| (now + length, until));
    }

    pub fn published(&self) -> Published {
        let snoozed_until = self.snoozed_until.map(|(_, until)| format!("{until:.3}"));
        Published { state: self.judge.state(), snoozed_until }
    }

    pub fn save(&self, ledger: &mut Ledger) {
        let kept = Kept {
            rules: self.judge.memory(),
            incident_ids: self.stamper.incidents,
            snoozed_until: self.snoozed_until.map(|(_, until)| until),
            has_ended: self.has_ended,
        };
        let state = serde_json::to_string(&self.published()).unwrap_or_default();
        ledger.camera(&self.id, state, serde_json::to_string(&kept).unwrap_or_default());
    }
}
