//! The video around an alarm, cut from the camera's own stream.

use std::time::Duration;

use uuid::Uuid;

use super::folder::{Folder, Part};
use crate::mp4::Mp4;
use crate::source::{Decoder, Packet};
use crate::watch::{Reel, SAMPLE_INTERVAL, Sampler};

const BEFORE_ONSET: Duration = Duration::from_secs(3);
const AFTER_ALARM: Duration = Duration::from_secs(5);

pub struct Recording {
    incident: Uuid,
    packets: Vec<Packet>,
    /// The number of the next packet on the reel.
    next: u64,
    alarm_at: Duration,
}

impl Recording {
    pub fn start(incident: Uuid, reel: &Reel, alarm_at: Duration, burning_for: Duration) -> Self {
        let from = alarm_at.saturating_sub(burning_for + BEFORE_ONSET);
        let next = reel.keyframe_at(from).unwrap_or(reel.end());
        let mut recording = Self { incident, packets: Vec::new(), next, alarm_at };
        recording.extend(reel, alarm_at);
        recording
    }

    /// Takes the reel's new packets. True once it is long enough.
    pub fn extend(&mut self, reel: &Reel, now: Duration) -> bool {
        let until = self.alarm_at + AFTER_ALARM;
        while let Some(packet) = reel.get(self.next).filter(|packet| packet.at <= until) {
            // An MP4 holds one format, so it is the one in which the alarm was seen.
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

    /// What can't be copied is encoded.
    pub(super) fn write(self, folder: &Folder) -> anyhow::Result<()> {
        let Some(first) = self.packets.first() else { return Ok(()) };
        folder.create()?;
        let path = folder.path(self.incident, Part::Clip);
        if Mp4::can_copy(first) {
            return Mp4::copy(&path, &self.packets);
        }
        let (mut mp4, mut sampler) = (Mp4::of_pictures(&path, "")?, Sampler::default());
        let mut decoder = Decoder::open(first, false, false)?;
        for packet in &self.packets {
            let is_wanted = !packet.stands_alone() || sampler.wants(packet.at);
            for frame in if is_wanted { decoder.decode(packet)? } else { Vec::new() } {
                if sampler.takes(frame.at, SAMPLE_INTERVAL) {
                    let at = frame.at.saturating_sub(first.at);
                    frame.look(|picture| mp4.add_picture(at, picture, |_| ()))??;
                }
            }
        }
        mp4.finish()
    }
}
