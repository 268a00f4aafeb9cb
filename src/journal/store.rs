//! The SQLite file.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, params};

use crate::event::Record;

pub(super) const FILE: &str = "journal.db";
/// Each brings the file from the version of its index to the next.
const MIGRATIONS: [&str; 1] = [include_str!("schema-1.sql")];
pub(super) const BUSY_WAIT: Duration = Duration::from_secs(2);
/// The newest rows are kept, and any event that still waits.
const PRUNE: &str = "
    DELETE FROM events WHERE NOT waiting AND seq <= (SELECT max(seq) FROM events) - 100000;
    DELETE FROM incidents WHERE seq <= (SELECT max(seq) FROM incidents) - 20000;
    DELETE FROM commands WHERE seq <= (SELECT max(seq) FROM commands) - 20000";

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

#[derive(Clone, Debug)]
pub enum Write {
    Event {
        record: Record,
        waiting: bool,
    },
    /// The event with this id has left the outbox.
    Settled(String),
    /// None forgets the camera.
    Camera {
        id: String,
        memory: Option<String>,
    },
    Command {
        time: String,
        camera: String,
        origin: &'static str,
        body: String,
    },
    Trace {
        incident: String,
        rows: String,
    },
    FalseAlarm {
        incident: String,
    },
}

impl Write {
    pub fn command(camera: &str, origin: &'static str, body: &impl serde::Serialize) -> Self {
        let body = serde_json::to_string(body).unwrap_or_default();
        Self::Command { time: crate::event::now(), camera: camera.into(), origin, body }
    }
}

/// What a run leaves to the next.
#[derive(Debug, Default)]
pub struct Stored {
    /// Oldest first.
    pub waiting: Vec<Record>,
    /// Each camera's memory.
    pub cameras: HashMap<String, String>,
}

pub(super) struct Store {
    connection: Connection,
    /// Held for its lock.
    _folder: File,
}

impl Store {
    /// It keeps SQLite's rollback journal, with which a full or read-only disk can still be read.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        crate::files::make_private_folder(folder)?;
        let lock = File::open(folder)?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(Error::Taken);
        }
        let connection = Connection::open(folder.join(FILE))?;
        connection.busy_timeout(BUSY_WAIT)?;
        Ok(Self { connection, _folder: lock })
    }

    /// Checks the file, and brings it to this version.
    pub fn prepare(&mut self) -> Result<(), Error> {
        self.connection.pragma_update(None, "synchronous", "EXTRA")?;
        let check: String = self.connection.query_row("PRAGMA quick_check(1)", [], |r| r.get(0))?;
        if check != "ok" {
            return Err(Error::Damaged);
        }
        let version: u32 = self.connection.query_row("PRAGMA user_version", [], |r| r.get(0))?;
        let missing = MIGRATIONS.get(version as usize..).ok_or(Error::Newer)?;
        for (script, reached) in missing.iter().zip(version + 1..) {
            let transaction = self.connection.transaction()?;
            transaction.execute_batch(script)?;
            transaction.pragma_update(None, "user_version", reached)?;
            transaction.commit()?;
        }
        Ok(())
    }

    pub fn read(&self) -> Result<Stored, Error> {
        let mut events = self.connection.prepare(
            "SELECT id, node, camera, type, body, json_extract(body, '$.test') IS 1
             FROM events WHERE waiting ORDER BY seq",
        )?;
        let waiting = events.query_map([], |row| {
            Ok(Record {
                id: row.get(0)?,
                node: row.get(1)?,
                camera: row.get(2)?,
                kind: row.get(3)?,
                body: row.get(4)?,
                is_drill: row.get(5)?,
            })
        })?;
        let mut cameras = self.connection.prepare("SELECT id, memory FROM cameras")?;
        let cameras = cameras.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?;
        Ok(Stored {
            waiting: waiting.collect::<Result<_, _>>()?,
            cameras: cameras.collect::<Result<_, _>>()?,
        })
    }

    /// All or nothing. With no writes, it still proves that the disk takes one.
    pub fn commit<'a>(&mut self, writes: impl Iterator<Item = &'a Write>) -> Result<(), Error> {
        let transaction = self.connection.transaction()?;
        for write in writes {
            match write {
                Write::Event { record: Record { id, node, camera, kind, body, .. }, waiting } => {
                    transaction.execute(
                        "INSERT INTO events (id, node, camera, type, body, waiting)
                         VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO NOTHING",
                        params![id, node, camera, kind, body, waiting],
                    )
                }
                Write::Settled(id) => {
                    transaction.execute("UPDATE events SET waiting = 0 WHERE id = ?", [id])
                }
                Write::Camera { id, memory: Some(memory) } => {
                    transaction.execute("REPLACE INTO cameras VALUES (?, ?)", [id, memory])
                }
                Write::Camera { id, memory: None } => {
                    transaction.execute("DELETE FROM cameras WHERE id = ?", [id])
                }
                Write::Command { time, camera, origin, body } => transaction.execute(
                    "INSERT INTO commands (time, camera, origin, body) VALUES (?, ?, ?, ?)",
                    params![time, camera, origin, body],
                ),
                Write::Trace { incident, rows } => transaction
                    .execute("UPDATE incidents SET trace = ? WHERE id = ?", [rows, incident]),
                Write::FalseAlarm { incident } => transaction
                    .execute("UPDATE incidents SET is_false = 1 WHERE id = ?", [incident]),
            }?;
        }
        transaction.execute_batch(PRUNE)?;
        transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
        Ok(transaction.commit()?)
    }
}

/// Gives a damaged file a name of its own, so that nothing overwrites it.
pub(super) fn set_aside(folder: &Path) -> std::io::Result<PathBuf> {
    let name = format!("{FILE}.damaged-{}", jiff::Timestamp::now().as_millisecond());
    std::fs::rename(folder.join(FILE), folder.join(&name))?;
    // SQLite would play an unfinished transaction back into the new file.
    let rollback = |name: &str| folder.join(format!("{name}-journal"));
    let _ = std::fs::rename(rollback(FILE), rollback(&name));
    Ok(folder.join(name))
}
