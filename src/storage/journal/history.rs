//! Reads past incidents for the console, through a read-only connection of its own, so that
//! browsing does not queue behind the journal's writer thread.

use std::path::Path;

use rusqlite::{Connection, OpenFlags, OptionalExtension, Row, params};
use serde::Serialize;
use serde_json::Value;

use super::store::{BUSY_WAIT, FILE};

const PAGE_LENGTH: u32 = 30;
const COLUMNS: &str = "seq, alarm, latest, is_false";

#[derive(Serialize)]
pub struct Summary {
    /// The incident's sequence number, which is higher for later incidents.
    pub number: i64,
    /// The event that opened the incident.
    pub alarm: Value,
    /// The incident's most recent event.
    pub latest: Value,
    /// Whether a person has marked the incident as a false alarm.
    pub is_false: bool,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub trace: Value,
}

fn summary(row: &Row) -> rusqlite::Result<Summary> {
    let json = |column| row.get(column).map(|text: String| text.parse().unwrap_or_default());
    Ok(Summary {
        number: row.get(0)?,
        alarm: json(1)?,
        latest: json(2)?,
        is_false: row.get(3)?,
        trace: json(4).unwrap_or_default(),
    })
}

pub struct History(Connection);

impl History {
    pub fn open(folder: &Path) -> rusqlite::Result<Self> {
        let connection =
            Connection::open_with_flags(folder.join(FILE), OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        connection.busy_timeout(BUSY_WAIT)?;
        Ok(Self(connection))
    }

    /// One page of incidents, newest first. With `before`, only those with a lower number.
    pub fn page(
        &self,
        camera: Option<&str>,
        before: Option<i64>,
    ) -> rusqlite::Result<Vec<Summary>> {
        let camera_filter = if camera.is_some() { "camera = ?1" } else { "?1 IS NULL" };
        let query = format!(
            "SELECT {COLUMNS} FROM incidents WHERE {camera_filter} AND seq < ?2 ORDER BY seq DESC LIMIT {PAGE_LENGTH}"
        );
        self.0
            .prepare(&query)?
            .query_map(params![camera, before.unwrap_or(i64::MAX)], summary)?
            .collect()
    }

    pub fn incident(&self, id: &str) -> rusqlite::Result<Option<Summary>> {
        let query = format!("SELECT {COLUMNS}, trace FROM incidents WHERE id = ?");
        self.0.query_row(&query, [id], summary).optional()
    }
}
