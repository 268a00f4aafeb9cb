//! `firewatchd eval`, which scores the alarms on labelled clips.

mod clips;
mod command;
mod rate;
mod score;

pub(super) use self::command::{Arguments, run};
