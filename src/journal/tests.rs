use super::*;
use crate::testing::record;

fn event(id: usize, kind: &str) -> Write {
    Write::Event { record: record(id, "dock", kind), waiting: true }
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
    let memory = Write::Camera { id: "dock".into(), memory: Some("{}".into()) };
    journal.write([
        event(9, "alarm"),
        event(5, "escalated"),
        event(1, "cleared"),
        event(9, "alarm"),
        memory,
    ]);
    journal.write([Write::Settled("5".into()), Write::FalseAlarm { incident: "dock-1".into() }]);
    journal.committed().await;
    drop(journal);

    let (_journal, stored) = open(folder.path()).await;
    assert_eq!(stored.waiting, [record(9, "dock", "alarm"), record(1, "dock", "cleared")]);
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
