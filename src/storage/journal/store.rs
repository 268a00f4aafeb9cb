//! Reads and writes the SQLite file.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, Transaction, params};

use super::entries::{Stored, Write};
use super::error::Error;
use super::migrations::{self, FORMAT, text};
use crate::config::files::make_private_folder;
use crate::domain::event::EventRecord;

pub(super) const FILE: &str = "journal.db";
pub(super) const BUSY_WAIT: Duration = Duration::from_secs(2);
/// The newest rows are kept, and so is every event that is still in an outbox.
const PRUNE: &str = "
    DELETE FROM events WHERE seq <= (SELECT max(seq) FROM events) - 100000
        AND id NOT IN (SELECT event_id FROM outbox);
    DELETE FROM incidents WHERE seq <= (SELECT max(seq) FROM incidents) - 20000;
    DELETE FROM commands WHERE seq <= (SELECT max(seq) FROM commands) - 20000";

pub(super) struct Store {
    connection: Connection,
    /// The locked folder, which keeps a second daemon out.
    _folder: File,
}

impl Store {
    /// The file keeps SQLite's rollback journal, and no write-ahead log, so that it can still be
    /// read on a disk that is full or read-only.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        make_private_folder(folder)?;
        let lock = File::open(folder)?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(Error::Taken);
        }
        let connection = Connection::open(folder.join(FILE))?;
        connection.busy_timeout(BUSY_WAIT)?;
        Ok(Self { connection, _folder: lock })
    }

    /// Checks the file for damage, and brings it to the present format.
    pub fn prepare(&mut self) -> Result<(), Error> {
        self.connection.pragma_update(None, "synchronous", "EXTRA")?;
        let check: String = self.connection.query_row("PRAGMA quick_check(1)", [], |r| r.get(0))?;
        if check != "ok" {
            return Err(Error::Damaged);
        }
        migrations::migrate(&mut self.connection)
    }

    /// What an earlier run has left. This also reads a file of format 1 that could not be migrated,
    /// because it is damaged or the disk takes no writes.
    pub fn read(&self) -> Result<Stored, Error> {
        let format: u32 = self.connection.pragma_query_value(None, "user_version", |r| r.get(0))?;
        Ok(match format {
            // A new file has no tables yet.
            0 => Stored::default(),
            1 => {
                let waiting = "(SELECT 'mqtt' AS output, * FROM events WHERE waiting)";
                let mut stored = read(&self.connection, waiting)?;
                stored.cameras.values_mut().for_each(migrations::convert_camera_state_1);
                stored
            }
            _ => read(&self.connection, "outbox JOIN events ON id = event_id")?,
        })
    }

    /// Commits all of the writes or none. With no writes, it still proves that the disk takes one.
    pub fn commit<'a>(&mut self, writes: impl Iterator<Item = &'a Write>) -> Result<(), Error> {
        let transaction = self.connection.transaction()?;
        for write in writes {
            apply(&transaction, write)?;
        }
        transaction.execute_batch(PRUNE)?;
        transaction.pragma_update(None, "user_version", FORMAT)?;
        Ok(transaction.commit()?)
    }
}

/// `waiting` is the SQL for the events that are in an outbox. Bytes that are not text, and bodies that
/// are not JSON, spoil only their own row.
fn read(connection: &Connection, waiting: &str) -> rusqlite::Result<Stored> {
    let mut stored = Stored::default();
    let mut events = connection.prepare(&format!(
        "SELECT output, id, node, camera, type, body,
             CASE WHEN json_valid(body) THEN json_extract(body, '$.test') END IS 1
         FROM {waiting} ORDER BY seq"
    ))?;
    let mut rows = events.query([])?;
    while let Some(row) = rows.next()? {
        stored.outboxes.entry(text(row, 0)?).or_default().push(EventRecord {
            id: text(row, 1)?,
            node: text(row, 2)?,
            camera: text(row, 3)?,
            kind: text(row, 4)?,
            body: text(row, 5)?,
            is_drill: row.get(6)?,
        });
    }
    let mut cameras = connection.prepare("SELECT * FROM cameras")?;
    let cameras = cameras.query_map([], |row| Ok((text(row, 0)?, text(row, 1)?)))?;
    Ok(Stored { cameras: cameras.collect::<Result<_, _>>()?, ..stored })
}

fn apply(transaction: &Transaction, write: &Write) -> rusqlite::Result<usize> {
    match write {
        Write::Event { record: EventRecord { id, node, camera, kind, body, .. }, outputs } => {
            for output in outputs {
                transaction.execute("REPLACE INTO outbox VALUES (?, ?)", [id, output])?;
            }
            transaction.execute(
                "INSERT INTO events (id, node, camera, type, body)
                 VALUES (?, ?, ?, ?, ?) ON CONFLICT (id) DO NOTHING",
                [id, node, camera, kind, body],
            )
        }
        Write::Settled { output, event_id } => transaction
            .execute("DELETE FROM outbox WHERE event_id = ? AND output = ?", [event_id, output]),
        Write::Camera { id, state: Some(state) } => {
            transaction.execute("REPLACE INTO cameras VALUES (?, ?)", [id, state])
        }
        Write::Camera { id, state: None } => {
            transaction.execute("DELETE FROM cameras WHERE id = ?", [id])
        }
        Write::Command { time, camera, origin, body } => transaction.execute(
            "INSERT INTO commands (time, camera, origin, body) VALUES (?, ?, ?, ?)",
            params![time, camera, origin, body],
        ),
        Write::Trace { incident, rows } => {
            transaction.execute("UPDATE incidents SET trace = ? WHERE id = ?", [rows, incident])
        }
        Write::FalseAlarm { incident } => {
            transaction.execute("UPDATE incidents SET is_false = 1 WHERE id = ?", [incident])
        }
    }
}

/// Renames a damaged file, so that nothing overwrites it. Returns its new path.
pub(super) fn set_aside(folder: &Path) -> std::io::Result<PathBuf> {
    let name = format!("{FILE}.damaged-{}", jiff::Timestamp::now().as_millisecond());
    std::fs::rename(folder.join(FILE), folder.join(&name))?;
    // SQLite would play an unfinished transaction back into the new file.
    let rollback = |name: &str| folder.join(format!("{name}-journal"));
    let _ = std::fs::rename(rollback(FILE), rollback(&name));
    Ok(folder.join(name))
}
