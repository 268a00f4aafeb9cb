//! The jobs that wait for a worker. A camera has at most one job at a time, so the queue is bounded,
//! and under overload each camera is analysed less often but none is starved.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

/// Of this many frames, one is kept for routine cameras while urgent ones are waiting.
const ROUTINE_SHARE: u32 = 4;

#[derive(Clone, Copy)]
pub enum Priority {
    /// The rest of the work on a frame that has already had its turn.
    Continuing,
    /// A frame from a camera that may be about to alarm.
    Urgent,
    Routine,
}

struct Waiting<T> {
    /// One line for each priority.
    lines: [VecDeque<T>; 3],
    turns: u32,
}

impl<T> Waiting<T> {
    fn pop(&mut self) -> Option<T> {
        let [continuing, urgent, routine] = &mut self.lines;
        continuing.pop_front().or_else(|| {
            self.turns = (self.turns + 1) % ROUTINE_SHARE;
            let [first, second] =
                if self.turns == 0 { [routine, urgent] } else { [urgent, routine] };
            first.pop_front().or_else(|| second.pop_front())
        })
    }
}

pub(super) struct JobQueue<T> {
    waiting: Mutex<Waiting<T>>,
    changed: Condvar,
}

impl<T> JobQueue<T> {
    pub fn new() -> Self {
        let waiting = Mutex::new(Waiting { lines: Default::default(), turns: 0 });
        Self { waiting, changed: Condvar::new() }
    }

    pub fn push(&self, priority: Priority, job: T) {
        self.waiting.lock().lines[priority as usize].push_back(job);
        self.changed.notify_one();
    }

    /// Waits up to `timeout` for a job. Gives none once `is_retired`.
    pub fn take(&self, timeout: Duration, is_retired: impl Fn() -> bool) -> Option<T> {
        let mut waiting = self.waiting.lock();
        let must_wait =
            |w: &mut Waiting<T>| w.lines.iter().all(VecDeque::is_empty) && !is_retired();
        self.changed.wait_while_for(&mut waiting, must_wait, timeout);
        if is_retired() { None } else { waiting.pop() }
    }

    /// Makes each waiting worker check whether it has been retired.
    pub fn wake_all(&self) {
        let _waiting = self.waiting.lock();
        self.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suspicious_camera_goes_first_and_starves_no_other() {
        let queue = JobQueue::new();
        let push = |camera| match camera {
            1 => queue.push(Priority::Urgent, camera),
            _ => queue.push(Priority::Routine, camera),
        };
        (0..4).for_each(push);
        let turn = |()| queue.take(Duration::ZERO, || false).inspect(|c| push(*c)).unwrap();
        assert_eq!([(); 12].map(turn), [1, 1, 1, 0, 1, 1, 1, 2, 1, 1, 1, 3]);
    }

    #[test]
    fn a_frame_that_has_begun_is_finished_first_and_a_retired_worker_takes_nothing() {
        let queue = JobQueue::new();
        queue.push(Priority::Urgent, "new frame");
        queue.push(Priority::Continuing, "begun frame");
        assert_eq!(queue.take(Duration::ZERO, || true), None);
        let taken = [(); 3].map(|()| queue.take(Duration::ZERO, || false));
        assert_eq!(taken, [Some("begun frame"), Some("new frame"), None]);
    }
}
