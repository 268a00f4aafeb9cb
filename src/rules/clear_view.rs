//! Whether a place in alarm is plainly in view. Haze, a parked lorry, a switch to monochrome or a
//! turned camera can all make a fire that still burns disappear, so an alarm clears only while the
//! surroundings of its place look as they did before.

use serde::{Deserialize, Serialize};

use super::tamper::Reference;
use crate::analysis::picture_quality::PictureQuality;
use crate::domain::geometry::Rect;

/// The share of the edges around a place that must still be there. Chance alone gives about 0.3.
const MIN_EDGES_KEPT: f32 = 0.5;
/// A picture with less colour than this, in grey levels, is monochrome.
const MONOCHROME: f32 = 2.0;
/// A picture that had more colour than this has switched to monochrome, if it now is.
const COLOURFUL: f32 = 2.0 * MONOCHROME;
/// A picture is hazy if it has under this share of the contrast of an earlier one.
const MIN_CONTRAST_SHARE: f32 = 0.7;

/// The pictures that later ones are compared with, for one incident.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct ClearViews {
    /// What the camera usually shows. It lacks the fire's light.
    usual: Option<Reference>,
    /// The picture at the alarm, unless it was already hazy. It has whatever was moved since `usual`.
    at_alarm: Option<PictureQuality>,
}

impl ClearViews {
    pub fn new(usual: Option<&Reference>, latest: Option<&PictureQuality>) -> Self {
        let usual_contrast = usual.map_or(0.0, |usual| usual.quality.layout.contrast());
        let is_clear =
            |now: &&PictureQuality| now.layout.contrast() >= MIN_CONTRAST_SHARE * usual_contrast;
        Self { usual: usual.cloned(), at_alarm: latest.filter(is_clear).cloned() }
    }

    pub fn is_empty(&self) -> bool {
        self.usual.is_none() && self.at_alarm.is_none()
    }

    /// Whether the surroundings of `place` look as in either picture, and nothing new stands in it.
    pub fn show(&self, place: Rect, now: &PictureQuality) -> bool {
        let is_enough = |share: Option<f32>| share.is_none_or(|share| share >= MIN_EDGES_KEPT);
        let looks_like = |view: &PictureQuality| {
            let has_lost_colour = view.colour >= COLOURFUL && now.colour < MONOCHROME;
            let has_contrast =
                || now.layout.contrast() >= MIN_CONTRAST_SHARE * view.layout.contrast();
            // A place that fills the picture has no surroundings, and is judged by contrast alone.
            let edges_kept = view.layout.edges_kept_around(place, &now.layout);
            !has_lost_colour
                && edges_kept.map_or_else(has_contrast, |share| share >= MIN_EDGES_KEPT)
        };
        let before_fire = self.usual.as_ref().filter(|usual| !usual.shows_fire);
        let mut views = self.usual.iter().map(|usual| &usual.quality).chain(&self.at_alarm);
        views.any(looks_like)
            && is_enough(
                before_fire
                    .and_then(|usual| now.layout.edges_known_from(&usual.quality.layout, place)),
            )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::testing::{rect, room};

    #[test]
    fn haze_hides_a_place_of_any_size() {
        let quality = |light: fn(u8) -> u8| PictureQuality::of(&room(0, light), None).unwrap();
        let (clear, hazy) = (quality(|grey| grey), quality(|grey| 140 + grey / 8));
        let views = ClearViews::new(None, Some(&clear));
        for place in [rect(0.4, 0.4, 0.5, 0.5), Rect::WHOLE] {
            assert!(views.show(place, &clear) && !views.show(place, &hazy), "{place:?}");
        }
    }
}
