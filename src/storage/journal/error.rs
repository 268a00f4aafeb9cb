//! Why the journal could not be opened or written.

use rusqlite::ErrorCode;

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("{0}")]
    Io(#[from] std::io::Error),
    #[error("{0}")]
    Sqlite(#[from] rusqlite::Error),
    #[error("it is damaged")]
    Damaged,
    #[error("it is from a later version of firewatchd; upgrade, or move it away")]
    Newer,
    #[error("another firewatchd is using the folder; give each its own state_dir")]
    Taken,
}

impl Error {
    pub fn is_damage(&self) -> bool {
        let code = if let Self::Sqlite(error) = self { error.sqlite_error_code() } else { None };
        matches!(self, Self::Damaged)
            || matches!(code, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
    }
}
