//! Cameras that have something to analyse, waiting for an analyst. They take turns, suspicious ones
//! first, so under overload each is analysed less often and none is starved.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

/// Of this many turns, one is kept for cameras that are not urgent.
const ROUND: u32 = 4;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Rank {
    #[default]
    Routine,
    Urgent,
    /// Urgent, and having every frame decoded.
    Roused,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Idle,
    Queued(Instant),
    /// With an analyst, so that its frames stay in order. It may have been rung since.
    InHand {
        is_rung: bool,
    },
}

struct Slot<T> {
    item: T,
    place: Place,
    rank: Rank,
}

struct Queue<T> {
    slots: HashMap<u64, Slot<T>>,
    /// Routine, and urgent.
    lines: [VecDeque<u64>; 2],
    turns: u32,
}

pub(super) struct Turn<T> {
    pub item: T,
    pub waited: Duration,
    /// How many cameras are awake and may be about to alarm.
    pub roused: usize,
}

pub(super) struct Inbox<T> {
    queue: Mutex<Queue<T>>,
    ready: Condvar,
}

impl<T: Clone> Inbox<T> {
    pub fn new() -> Self {
        let queue = Queue { slots: HashMap::new(), lines: Default::default(), turns: 0 };
        Self { queue: Mutex::new(queue), ready: Condvar::new() }
    }

    pub fn add(&self, key: u64, item: T) {
        self.queue.lock().slots.insert(key, Slot { item, place: Place::Idle, rank: Rank::Routine });
    }

    pub fn remove(&self, key: u64) {
        let mut queue = self.queue.lock();
        queue.lines.iter_mut().for_each(|line| line.retain(|queued| *queued != key));
        let slot = queue.slots.remove(&key);
        drop((queue, slot));
    }

    /// Asks for a turn. A camera that is waiting keeps its place.
    pub fn ring(&self, key: u64) {
        let Queue { slots, lines, .. } = &mut *self.queue.lock();
        let Some(slot) = slots.get_mut(&key) else { return };
        match slot.place {
            Place::Idle => {
                slot.place = Place::Queued(Instant::now());
                lines[usize::from(slot.rank != Rank::Routine)].push_back(key);
                self.ready.notify_one();
            }
            Place::Queued(_) => {}
            Place::InHand { .. } => slot.place = Place::InHand { is_rung: true },
        }
    }

    /// Waits up to `patience` for a camera, unless `is_dismissed`. Follow it with [`Self::done`].
    pub fn take(&self, patience: Duration, is_dismissed: impl Fn() -> bool) -> Option<Turn<T>> {
        let mut queue = self.queue.lock();
        if queue.lines.iter().all(VecDeque::is_empty) && !is_dismissed() {
            self.ready.wait_for(&mut queue, patience);
        }
        queue.turns = (queue.turns + 1) % ROUND;
        let first = usize::from(queue.turns != 0);
        let key = queue.lines[first].pop_front().or_else(|| queue.lines[1 - first].pop_front())?;
        let roused = queue.slots.values().filter(|slot| slot.rank == Rank::Roused).count();
        let slot = queue.slots.get_mut(&key)?;
        let waited = slot.waited();
        slot.place = Place::InHand { is_rung: false };
        Some(Turn { item: slot.item.clone(), waited, roused })
    }

    pub fn done(&self, key: u64, rank: Rank, has_more: bool) {
        let mut queue = self.queue.lock();
        let Some(slot) = queue.slots.get_mut(&key) else { return };
        slot.rank = rank;
        if slot.place == (Place::InHand { is_rung: true }) || has_more {
            slot.place = Place::Queued(Instant::now());
            queue.lines[usize::from(rank != Rank::Routine)].push_back(key);
        } else {
            slot.place = Place::Idle;
        }
    }

    /// Sends every waiting analyst back to its other duties.
    pub fn interrupt(&self) {
        let _queue = self.queue.lock();
        self.ready.notify_all();
    }

    pub fn is_idle(&self, key: u64) -> bool {
        self.queue.lock().slots.get(&key).is_none_or(|slot| slot.place == Place::Idle)
    }

    pub fn waited(&self, key: u64) -> Duration {
        self.queue.lock().slots.get(&key).map_or(Duration::ZERO, Slot::waited)
    }
}

impl<T> Slot<T> {
    fn waited(&self) -> Duration {
        if let Place::Queued(since) = self.place { since.elapsed() } else { Duration::ZERO }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suspicious_cameras_go_first_and_starve_no_other() {
        let inbox = Inbox::new();
        for key in 0..4 {
            inbox.add(key, key);
            inbox.ring(key);
            inbox.ring(key);
        }
        let turn = |_| {
            let key = inbox.take(Duration::ZERO, || false).unwrap().item;
            inbox.done(key, if key == 1 { Rank::Roused } else { Rank::Routine }, true);
            key
        };
        assert_eq!([(); 12].map(turn), [0, 1, 1, 2, 1, 1, 1, 3, 1, 1, 1, 0]);
    }

    #[test]
    fn a_camera_is_with_one_analyst_at_a_time_and_no_ring_is_lost() {
        let inbox = Inbox::new();
        inbox.add(0, ());
        inbox.ring(0);
        assert!(inbox.take(Duration::ZERO, || false).is_some());
        inbox.ring(0);
        assert!(inbox.take(Duration::ZERO, || false).is_none());
        inbox.done(0, Rank::Routine, false);
        assert!(inbox.take(Duration::ZERO, || false).is_some());
        inbox.done(0, Rank::Routine, false);
        assert!(inbox.is_idle(0));
    }
}
