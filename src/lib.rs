//! Watches cameras for fire and smoke, and publishes alarms over MQTT.
//!
//! Data flows one way: [`source`] gives packets, [`watch`] decodes those that are needed, [`look`]
//! finds boxes in them with [`detect`], [`rules`] turns boxes into events, [`journal`] keeps those
//! and [`mqtt`] delivers them. [`daemon`] and [`cli`] wire them together.

pub mod allowance;
pub mod annotate;
pub mod cli;
pub mod command;
pub mod config;
pub mod console;
pub mod daemon;
pub mod detect;
pub mod detection;
pub mod event;
pub mod evidence;
pub mod files;
pub mod geometry;
pub mod journal;
pub mod look;
pub mod mp4;
pub mod mqtt;
pub mod picture;
pub mod polygon;
pub mod replay;
pub mod rules;
pub mod score;
pub mod shard;
pub mod source;
pub mod view;
pub mod watch;

#[cfg(test)]
mod testing;

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
