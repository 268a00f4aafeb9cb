//! Watches cameras for fire and smoke, and publishes alarms over MQTT.
//!
//! Data flows one way: [`source`] gives frames, [`look`] finds boxes in them with [`detect`],
//! [`rules`] turns boxes into events and [`mqtt`] delivers those. [`daemon`] and [`cli`] wire them
//! together.

pub mod annotate;
pub mod cli;
pub mod config;
pub mod daemon;
pub mod detect;
pub mod detection;
pub mod event;
pub mod geometry;
pub mod look;
pub mod mqtt;
pub mod picture;
pub mod polygon;
pub mod replay;
pub mod rules;
pub mod score;
pub mod source;

#[cfg(test)]
mod testing;

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
