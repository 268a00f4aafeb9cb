//! A false alarm's frames, as a YOLO data set of pictures with nothing to find.

use uuid::Uuid;

use super::snapshot::{SIDE, jpeg};
use super::{Folder, Part};
use crate::files::write_whole;
use crate::replay::{Replay, Viewpoint};

/// Frames of one clip are much alike, so a few teach as much as all.
const FROM_A_CLIP: usize = 6;

/// Gives how many it kept.
pub fn keep_as_negatives(folder: &Folder, incident: Uuid) -> std::io::Result<usize> {
    let mut clip = Replay::new(&folder.path(incident, Part::Clip), &Viewpoint::default());
    let frames = std::iter::from_fn(|| clip.next_frame().ok().flatten()).take(FROM_A_CLIP);
    let from_clip = frames.filter_map(|frame| jpeg(&frame, SIDE).ok());
    let pictures = std::fs::read(folder.path(incident, Part::Clean)).into_iter().chain(from_clip);
    let mut count = 0;
    for picture in pictures {
        write_whole(
            &folder.negatives.join(format!("images/train/{incident}-{count}.jpg")),
            &picture,
        )?;
        write_whole(&folder.negatives.join(format!("labels/train/{incident}-{count}.txt")), &[])?;
        count += 1;
    }
    Ok(count)
}
