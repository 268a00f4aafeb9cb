//! Brings a journal of any earlier format to the present one. The format's number is SQLite's
//! `user_version`. The rusqlite_migration crate does the same, but only for an older rusqlite.

use rusqlite::{Connection, Row, Transaction};
use serde_json::{Map, Value, json};

use super::error::Error;

/// Each function takes the file from the format of its index to the next.
const MIGRATIONS: [fn(&Transaction) -> rusqlite::Result<()>; 2] = [to_format_1, to_format_2];
pub(super) const FORMAT: u32 = MIGRATIONS.len() as u32;

pub(super) fn migrate(connection: &mut Connection) -> Result<(), Error> {
    let found: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let missing = MIGRATIONS.get(found as usize..).ok_or(Error::Newer)?;
    for (migration, reached) in missing.iter().zip(found + 1..) {
        let transaction = connection.transaction()?;
        migration(&transaction)?;
        transaction.pragma_update(None, "user_version", reached)?;
        transaction.commit()?;
    }
    Ok(())
}

fn to_format_1(transaction: &Transaction) -> rusqlite::Result<()> {
    transaction.execute_batch(include_str!("schema-1.sql"))
}

fn to_format_2(transaction: &Transaction) -> rusqlite::Result<()> {
    transaction.execute_batch(include_str!("schema-2.sql"))?;
    let cameras: Vec<(String, String)> = transaction
        .prepare("SELECT id, state FROM cameras")?
        .query_map([], |row| Ok((text(row, 0)?, text(row, 1)?)))?
        .collect::<Result<_, _>>()?;
    for (id, mut state) in cameras {
        convert_camera_state_1(&mut state);
        transaction.execute("UPDATE cameras SET state = ? WHERE id = ?", [state, id])?;
    }
    Ok(())
}

/// A column as text, even if a damaged byte has made it invalid UTF-8.
pub(super) fn text(row: &Row, column: usize) -> rusqlite::Result<String> {
    Ok(String::from_utf8_lossy(row.get_ref(column)?.as_bytes().unwrap_or_default()).into())
}

/// A state that is not JSON stays as it is, and is reported when its camera starts.
pub(super) fn convert_camera_state_1(json: &mut String) {
    if let Ok(old) = serde_json::from_str(json) {
        *json = camera_state_2(&old).to_string();
    }
}

/// Format 1 held only a camera's open incidents, its raised faults and its snooze. The JSON is
/// written out here, and not made from today's types, so that this step stays as it is when they
/// change.
fn camera_state_2(old: &Value) -> Value {
    let list = |name: &str| old["rules"][name].as_array().cloned().unwrap_or_default();
    let incidents = list("incidents");
    let classes = ["fire", "smoke"].map(|class| {
        let open = incidents.iter().find(|incident| incident["latest"]["seen"]["class"] == class);
        open.map_or(json!({}), class_state_2)
    });
    let raised = |fault: &Value| Some((fault.as_str()?.to_owned(), json!({"raised": true})));
    // The wall-clock end of the snooze shortens this, the longest that a snooze can be.
    let snooze_s = if old["snoozed_until"].is_null() { 0 } else { 8 * 3600 };
    json!({
        "clock": seconds(0),
        "rules": {
            "classes": classes,
            "faults": {
                "statuses": Map::from_iter(list("faults").iter().filter_map(raised)),
                "file_has_ended": old["has_ended"],
            },
            "waking": {"state": if incidents.is_empty() { "dozing" } else { "burning" }},
            "snoozed_until": seconds(snooze_s),
        },
        "incident_ids": old["incident_ids"],
        "snoozed_until": old["snoozed_until"],
    })
}

/// An open incident, with one track at its place, as if its fire had just been seen there.
fn class_state_2(incident: &Value) -> Value {
    let latest = &incident["latest"];
    let (detection, zone, duration) = (&latest["seen"], &latest["zone"], &latest["duration"]);
    let track = json!({
        "id": 1,
        "rect": detection["box"],
        "anchor": detection["box"],
        "latest": {
            "candidate": {"detection": detection, "origin": "detector", "picture_is_still": false},
            "zone": zone,
            "verdict": "counts",
        },
        "onset": seconds(0),
        "evidence": 0.0,
        "quiet_for": seconds(0),
        "in_latest_frame": true,
        "keeps_awake": false,
        "in_alarm": true,
        "view": "unchecked",
        "is_calm": true,
    });
    json!({
        "tracker": {"tracks": [track], "last_id": 1},
        "incident": {
            "latest": {
                "detection": detection,
                "severity": latest["severity"],
                "duration": duration,
                "zone": zone,
            },
            "onset": seconds(0),
            "latched": incident["latched"],
            "snoozed": incident["snoozed"],
        },
        "analysed": duration,
    })
}

fn seconds(whole: u32) -> Value {
    json!({"secs": whole, "nanos": 0})
}
