//! Chooses and decodes the frames that are analysed, at no more cost than the rules call for.
//!
//! A camera dozes: only its keyframes are decoded, while the other packets wait in its buffer. When
//! the rules wake the camera, it goes back through those packets, so that persistence counts from
//! the true onset of a fire.

mod plan;
mod sampler;
#[cfg(test)]
mod tests;

pub use self::plan::{DOZING_INTERVAL, Demand};
pub use self::sampler::{Sample, Sampler};
