//! Reads and strictly validates the configuration file. Error messages never repeat a value,
//! because any value may be a password typed in the wrong place.

mod address;
mod camera;
mod console;
mod credentials;
mod document;
mod drawn;
mod error;
mod evidence;
pub mod files;
mod login;
mod model;
mod mqtt;
mod root;
mod rules;
pub mod shard;
mod table;
#[cfg(test)]
mod tests;
mod verifier;
mod zone;

pub use self::camera::{Camera, Input, Remote, Transport};
pub use self::console::Console;
pub use self::credentials::Secret;
pub use self::document::read_text;
pub use self::drawn::DrawnZones;
pub use self::error::Error;
pub use self::evidence::Evidence;
pub use self::model::{Model, Provider};
pub use self::mqtt::Mqtt;
pub use self::root::{Config, MAX_WATCHED, host_name};
pub use self::verifier::Verifier;
