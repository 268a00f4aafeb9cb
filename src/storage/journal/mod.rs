//! The SQLite file that outlives the process: events, each output's outbox, the state of each
//! camera, commands and past incidents.

mod entries;
mod error;
mod history;
mod migrations;
mod store;
#[cfg(test)]
mod tests;
mod writer;

pub use self::entries::{Stored, Write};
pub use self::history::{History, Summary};
pub use self::writer::Journal;
