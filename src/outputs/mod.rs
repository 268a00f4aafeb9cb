//! The destinations of events. Each one implements [`Output`].

pub mod mqtt;
mod output;

pub use self::output::Output;
