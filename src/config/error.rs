//! The error for a mistake in the configuration, which makes the program exit with status 78.

/// A mistake in the configuration.
#[derive(Debug, thiserror::Error)]
#[error("{origin}: {place}: {problem}")]
pub struct Error {
    /// The file or the environment variable that holds the mistake.
    pub(super) origin: String,
    /// The key or the line number.
    pub(super) place: String,
    /// What is wrong, and how to fix it.
    pub(super) problem: String,
}
