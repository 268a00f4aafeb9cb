//! Each camera's newest frame, waiting for an analyst. Cameras take turns, so under overload each
//! is analysed less often and none is starved.

use std::collections::VecDeque;

use parking_lot::{Condvar, Mutex};

struct Slot<T> {
    waiting: Option<T>,
    /// An analyst has this camera's previous frame. Frames must reach the rules in order.
    in_hand: bool,
}

struct Queue<T> {
    slots: Vec<Slot<T>>,
    turns: VecDeque<usize>,
    closed: bool,
}

pub(super) struct Inbox<T> {
    queue: Mutex<Queue<T>>,
    ready: Condvar,
    finished: Condvar,
}

impl<T> Inbox<T> {
    pub fn new(cameras: usize) -> Self {
        let slots = (0..cameras).map(|_| Slot { waiting: None, in_hand: false }).collect();
        let queue = Mutex::new(Queue { slots, turns: VecDeque::new(), closed: false });
        Self { queue, ready: Condvar::new(), finished: Condvar::new() }
    }

    /// Replaces the camera's waiting frame, which keeps its turn.
    pub fn put(&self, camera: usize, frame: T) {
        let mut queue = self.queue.lock();
        let slot = &mut queue.slots[camera];
        if slot.waiting.replace(frame).is_none() && !slot.in_hand {
            queue.turns.push_back(camera);
            self.ready.notify_one();
        }
    }

    /// Waits for a frame, or for the inbox to close. Follow it with [`Self::done`].
    pub fn take(&self) -> Option<(usize, T)> {
        let mut queue = self.queue.lock();
        self.ready.wait_while(&mut queue, |queue| queue.turns.is_empty() && !queue.closed);
        let camera = queue.turns.pop_front().filter(|_| !queue.closed)?;
        let slot = &mut queue.slots[camera];
        slot.in_hand = true;
        Some((camera, slot.waiting.take()?))
    }

    pub fn done(&self, camera: usize) {
        let mut queue = self.queue.lock();
        queue.slots[camera].in_hand = false;
        if queue.slots[camera].waiting.is_some() {
            queue.turns.push_back(camera);
            self.ready.notify_one();
        }
        self.finished.notify_all();
    }

    /// Waits until all that the camera has put has been analysed.
    pub fn flush(&self, camera: usize) {
        self.finished.wait_while(&mut self.queue.lock(), |queue| {
            let slot = &queue.slots[camera];
            !queue.closed && (slot.in_hand || slot.waiting.is_some())
        });
    }

    pub fn close(&self) {
        self.queue.lock().closed = true;
        self.ready.notify_all();
        self.finished.notify_all();
    }

    pub fn is_closed(&self) -> bool {
        self.queue.lock().closed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_camera_gives_its_newest_frame_and_waits_its_turn() {
        let inbox = Inbox::new(3);
        for (camera, frame) in [(0, "old"), (1, "b"), (0, "new")] {
            inbox.put(camera, frame);
        }
        assert_eq!(inbox.take(), Some((0, "new")));
        inbox.put(0, "newer");
        inbox.put(2, "c");
        inbox.done(0);
        assert_eq!([(); 3].map(|()| inbox.take().unwrap()), [(1, "b"), (2, "c"), (0, "newer")]);
        inbox.close();
        assert_eq!(inbox.take(), None);
    }
}
