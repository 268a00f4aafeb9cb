//! The `[verifier]` table.

use std::path::PathBuf;

use super::error::Error;
use super::table::Table;

#[derive(Clone, Debug, PartialEq)]
pub struct Verifier {
    pub is_enabled: bool,
    /// None is the encoder that was installed with firewatchd.
    pub encoder: Option<PathBuf>,
    /// None is the bundled head.
    pub head: Option<PathBuf>,
}

impl Default for Verifier {
    fn default() -> Self {
        Self { is_enabled: true, encoder: None, head: None }
    }
}

impl Verifier {
    pub(super) fn read(table: Table) -> Result<Self, Error> {
        table.allow(&["enabled", "encoder", "head"])?;
        Ok(Self {
            is_enabled: table.flag("enabled")?.unwrap_or(true),
            encoder: table.path("encoder")?,
            head: table.path("head")?,
        })
    }
}
