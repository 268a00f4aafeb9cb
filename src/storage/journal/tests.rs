use std::path::Path;

use super::store::{self, Store};
use super::*;
use crate::domain::testing::record;

fn event(id: usize, kind: &str) -> Write {
    Write::Event { record: record(id, "dock", kind), outputs: vec!["mqtt".into(), "other".into()] }
}

/// Opens the journal as a new run would, once the run before has let go of it.
async fn open(folder: &Path) -> (Journal, Stored) {
    let lock = std::fs::File::open(folder).unwrap();
    lock.lock().unwrap();
    drop(lock);
    let (journal, stored) = Journal::open(folder).await.unwrap();
    (journal, stored.unwrap_or_default())
}

#[tokio::test]
async fn what_was_not_delivered_is_there_for_the_next_run_in_order() {
    let folder = tempfile::tempdir().unwrap();
    let (journal, _) = open(folder.path()).await;
    let state = Write::Camera { id: "dock".into(), state: Some("{}".into()) };
    journal.write(vec![
        event(9, "alarm"),
        event(5, "escalated"),
        event(1, "cleared"),
        event(9, "alarm"),
        state,
    ]);
    journal.write(vec![
        Write::Settled { output: "mqtt".into(), event_id: "5".into() },
        Write::FalseAlarm { incident: "dock-1".into() },
    ]);
    journal.committed().await;
    drop(journal);

    let (_journal, stored) = open(folder.path()).await;
    assert_eq!(stored.outboxes["other"].len(), 3);
    assert_eq!(stored.outboxes["mqtt"], [record(9, "dock", "alarm"), record(1, "dock", "cleared")]);
    assert_eq!(stored.cameras["dock"], "{}");
    let history = History::open(folder.path()).unwrap();
    let [incident] = &history.page(Some("dock"), None).unwrap()[..] else { panic!() };
    assert_eq!(
        (&incident.alarm["id"], &incident.latest["id"], incident.is_false),
        (&"9".into(), &"1".into(), true)
    );
    assert!(history.page(None, Some(incident.number)).unwrap().is_empty());
}

#[tokio::test]
async fn a_later_versions_journal_and_a_second_daemons_are_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let (first, _) = open(folder.path()).await;
    assert!(!first.is_at_fault() && Journal::open(folder.path()).await.unwrap().0.is_at_fault());
    drop(first);

    let file = folder.path().join(store::FILE);
    rusqlite::Connection::open(&file).unwrap().pragma_update(None, "user_version", 99).unwrap();
    let before = std::fs::read(&file).unwrap();
    assert!(open(folder.path()).await.0.is_at_fault());
    assert_eq!(std::fs::read(&file).unwrap(), before);
}

#[test]
fn a_format_1_journal_is_read_alike_with_and_without_migrating_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join(store::FILE);
    let format_1 = rusqlite::Connection::open(&file).unwrap();
    format_1
        .execute_batch(include_str!("../../../tests/state/released/journal-with-a-fault.sql"))
        .unwrap();
    let (before, mut store) = (std::fs::read(&file).unwrap(), Store::open(folder.path()).unwrap());
    let unmigrated = store.read().unwrap();
    assert_eq!(std::fs::read(&file).unwrap(), before);
    store.prepare().unwrap();
    let migrated = store.read().unwrap();
    assert_eq!(
        (&unmigrated.outboxes, &unmigrated.cameras),
        (&migrated.outboxes, &migrated.cameras)
    );

    let kinds = Vec::from_iter(migrated.outboxes["mqtt"].iter().map(|event| &*event.kind));
    assert_eq!(kinds, ["fault", "alarm"]);
    let endings = |camera: &str| {
        let state: crate::pipeline::CameraState =
            serde_json::from_str(&migrated.cameras[camera]).unwrap();
        serde_json::to_value(state.endings("nvr", camera)).unwrap()
    };
    assert_eq!(endings("dock")[0]["incident"], "bfef2293-0b3d-4a72-b68c-44d3fe11866b");
    assert_eq!(endings("dock")[0]["severity"], "medium");
    assert_eq!(endings("gate")[0]["reason"], "no_video");
}

#[tokio::test]
async fn a_damaged_row_spoils_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let (journal, _) = open(folder.path()).await;
    let state = |id: &str| Write::Camera { id: id.into(), state: Some("{}".into()) };
    journal.write(vec![event(1, "alarm"), event(2, "cleared"), state("dock"), state("gate")]);
    journal.committed().await;
    drop(journal);
    let damage = "UPDATE events SET body = '{' WHERE id = '1';
        UPDATE cameras SET state = CAST(x'ff' AS TEXT) WHERE id = 'dock'";
    rusqlite::Connection::open(folder.path().join(store::FILE))
        .unwrap()
        .execute_batch(damage)
        .unwrap();

    let (journal, stored) = open(folder.path()).await;
    assert!(!journal.is_at_fault());
    assert_eq!(
        (&stored.outboxes["mqtt"][1], &*stored.cameras["gate"]),
        (&record(2, "dock", "cleared"), "{}")
    );
}
