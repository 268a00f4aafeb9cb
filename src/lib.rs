//! Watches cameras for fire and smoke, and publishes alarms over MQTT.
//!
//! Data flows one way: `video` receives packets, `pipeline` has some of them decoded and passed to
//! `inference` and `analysis`, `rules` turns the results into events, `storage` commits the events
//! and `outputs` delivers them. `daemon` and `cli` wire these together, and `domain` holds the types
//! that pass between them. docs/architecture.md says more.

mod analysis;
mod cli;
mod config;
mod console;
mod daemon;
mod domain;
mod inference;
mod outputs;
mod pipeline;
mod rules;
mod storage;
#[cfg(test)]
mod structure_tests;
mod video;

pub use self::cli::main;

/// The parsers that tests/fuzz feeds with random input.
#[cfg(feature = "fuzz")]
pub mod fuzz {
    pub use crate::config::Config;
    pub use crate::domain::command::Action;
    pub use crate::inference::fuzz_output;
}
