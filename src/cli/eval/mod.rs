//! `firewatchd eval`, which scores the alarms on labelled clips.

pub mod clips;
mod command;
pub mod score;

pub(super) use self::command::{Arguments, run};
