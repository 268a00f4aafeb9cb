//! The video around an alarm, cut from the camera's own stream.

use std::time::Duration;

use uuid::Uuid;

use super::folder::{Folder, Part};
use crate::video::{self, Mp4, Packet, PacketBuffer, SAMPLE_INTERVAL};

const BEFORE_ONSET: Duration = Duration::from_secs(3);
const AFTER_ALARM: Duration = Duration::from_secs(5);

pub(super) struct ClipRecording {
    incident: Uuid,
    packets: Vec<Packet>,
    /// The packet buffer's number for the next packet to copy.
    next: u64,
    alarm_at: Duration,
}

impl ClipRecording {
    pub fn start(
        incident: Uuid,
        buffer: &PacketBuffer,
        alarm_at: Duration,
        burning_for: Duration,
    ) -> Self {
        let from = alarm_at.saturating_sub(burning_for + BEFORE_ONSET);
        let next = buffer.keyframe_at(from).unwrap_or(buffer.end());
        let mut recording = Self { incident, packets: Vec::new(), next, alarm_at };
        recording.extend(buffer, alarm_at);
        recording
    }

    /// Copies the buffer's new packets into the clip. Returns true once the clip is complete.
    pub fn extend(&mut self, buffer: &PacketBuffer, now: Duration) -> bool {
        let until = self.alarm_at + AFTER_ALARM;
        while let Some(packet) = buffer.get(self.next).filter(|packet| packet.at <= until) {
            // An MP4 file holds one video format. If the stream's format changes, keep only the
            // part that contains the alarm.
            if self.packets.first().is_some_and(|first| !first.can_precede(packet)) {
                if packet.at > self.alarm_at {
                    return true;
                }
                self.packets.clear();
            }
            if packet.is_keyframe || !self.packets.is_empty() {
                self.packets.push(packet.clone());
            }
            self.next += 1;
        }
        now > until
    }

    /// Writes the MP4 file. Packets are copied as they are if MP4 can hold their codec, and are
    /// re-encoded otherwise.
    pub(super) fn write(self, folder: &Folder) -> anyhow::Result<()> {
        let Some(first) = self.packets.first() else { return Ok(()) };
        folder.create()?;
        let path = folder.path(self.incident, Part::Clip);
        if Mp4::can_copy(first) {
            return Mp4::copy(&path, &self.packets);
        }
        let mut mp4 = Mp4::of_pictures(&path, "")?;
        video::decode_every(SAMPLE_INTERVAL, &self.packets, |frame| {
            let at = frame.at.saturating_sub(first.at);
            frame.with_picture(|picture| mp4.add_picture(at, picture, |_| ()))?
        })?;
        mp4.finish()
    }
}
