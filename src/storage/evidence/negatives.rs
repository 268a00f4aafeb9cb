//! Saves a false alarm's frames as a YOLO data set of pictures with nothing to find.

use std::time::Duration;

use uuid::Uuid;

use super::folder::{Folder, Part};
use super::snapshot::{MAX_SIDE, jpeg};
use crate::config::Input;
use crate::config::files::write_whole;
use crate::video::{self, Poll, Source};

/// The frames of one clip are much alike, so a few that are seconds apart teach as much as all.
const FRAME_INTERVAL: Duration = Duration::from_secs(2);
const MAX_FRAMES: u32 = 6;

/// Saves the incident's snapshot and some frames of its clip, each with an empty label file.
/// Returns the number of pictures saved.
pub fn keep_as_negatives(folder: &Folder, incident: Uuid) -> std::io::Result<usize> {
    let snapshot = std::fs::read(folder.path(incident, Part::Clean));
    let pictures = Vec::from_iter(snapshot.into_iter().chain(clip_pictures(folder, incident)));
    for (number, picture) in pictures.iter().enumerate() {
        let name = format!("{incident}-{number}");
        write_whole(&folder.negatives.join(format!("images/train/{name}.jpg")), picture)?;
        write_whole(&folder.negatives.join(format!("labels/train/{name}.txt")), &[])?;
    }
    Ok(pictures.len())
}

/// JPEG pictures from the incident's clip. A clip that is missing or damaged gives fewer, or none.
fn clip_pictures(folder: &Folder, incident: Uuid) -> Vec<Vec<u8>> {
    let input = Input::File { path: folder.path(incident, Part::Clip), looped: false };
    let (mut source, mut packets, mut pictures) =
        (Source::new(input, None), Vec::new(), Vec::new());
    loop {
        match source.poll() {
            Ok(Poll::Packet(packet)) if packet.at < FRAME_INTERVAL * MAX_FRAMES => {
                packets.push(packet)
            }
            Ok(Poll::Waiting) => {}
            _ => break,
        }
    }
    let _ = video::decode_every(FRAME_INTERVAL, &packets, |frame| {
        jpeg(&frame, MAX_SIDE).map(|picture| pictures.push(picture))
    });
    pictures
}
