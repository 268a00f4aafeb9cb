//! Decides alarms and faults from timestamped observations. The rules use no I/O, clock or
//! threads, so the daemon, `scan` and `eval` run the same code, and tests need no video.

mod clear_view;
mod engine;
mod faults;
mod incident;
mod observation;
mod persistence;
mod policy;
mod recognition;
mod schedule;
mod settings;
mod tamper;
#[cfg(test)]
mod tests;
mod verdict;
mod waking;
mod zones_and_masks;

pub use self::engine::RuleEngine;
pub use self::observation::Observation;
pub use self::persistence::Track;
pub use self::policy::Policy;
pub use self::schedule::Hours;
pub use self::settings::{ClassRules, Rules, Sensitivity};
pub use self::waking::WakeState;
pub use self::zones_and_masks::Zone;
