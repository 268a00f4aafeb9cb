//! The signs of each picture fault, against fixed limits and against the camera's usual view.

use std::time::Duration;

use super::health::Fault;
use crate::view::View;

/// A view that holds for this long becomes the usual one. One that keeps moving never does.
const SETTLE: Duration = Duration::from_millis(5500);
/// The usual view is renewed this often, so that it follows daylight, snow and parked cars.
const RENEW: Duration = Duration::from_secs(60);
const STEADY_LIKENESS: f32 = 0.5;

#[derive(Default)]
pub(super) struct Sight {
    /// With the time at which it was seen.
    usual: Option<(Duration, View)>,
    settling: Option<(Duration, View)>,
    last_keyframe_at: Duration,
    /// The time of the keyframe that the latest was compared with.
    pub repeats_from: Duration,
    repeats: Option<bool>,
    /// Those in a row that differed from the one before.
    pub fresh_keyframes: u32,
    /// The first fault that the latest view has the sign of.
    pub worst: Option<Fault>,
    /// Since the last view that was clearly good.
    pub spoilt_for: Duration,
    last_view_at: Duration,
}

/// True below `bad`, false from `good`, and unclear between them.
fn below(value: f32, bad: f32, good: f32) -> Option<bool> {
    (value < bad || value >= good).then_some(value < bad)
}

impl Sight {
    pub fn accept_new_view(&mut self) {
        self.usual = None;
    }

    /// In the order of [`Fault::OF_PICTURE`].
    pub fn signs(
        &mut self,
        at: Duration,
        view: &View,
        ignored: &[Fault],
    ) -> [(Fault, Option<bool>); 5] {
        if let Some(repeats) = view.repeats {
            self.repeats = Some(repeats);
            self.fresh_keyframes = if repeats { 0 } else { self.fresh_keyframes.saturating_add(1) };
            self.repeats_from = std::mem::replace(&mut self.last_keyframe_at, at);
        }
        let usual = self.usual.as_ref().map(|(_, usual)| usual);
        let blank = usual.map_or(0.0, |usual| 0.25 * usual.detail).max(0.15);
        let soft = usual.map_or(0.0, |usual| 0.4 * usual.sharpness).clamp(0.075, 0.11);
        // Gain makes a black picture dark grey.
        let dark = if view.detail < blank { 40.0 } else { 20.0 };
        let likeness = usual.and_then(|usual| usual.layout.likeness(&view.layout));
        let signs = [
            below(view.brightness, dark, dark + 6.0),
            below(view.detail, blank, blank + 0.08),
            self.repeats,
            below(view.sharpness, soft, soft + 0.006),
            likeness.and_then(|likeness| below(likeness, 0.25, 0.35)),
        ];
        if [0, 1, 3, 4].iter().all(|index| signs[*index] != Some(true)) {
            self.learn(at, view, likeness.is_none(), signs[4] == Some(false));
        }
        let is_unclear = [0, 1, 3].iter().any(|index| signs[*index].is_none());
        let signs = std::array::from_fn(|index| match Fault::OF_PICTURE[index] {
            fault if ignored.contains(&fault) => (fault, Some(false)),
            fault => (fault, signs[index]),
        });
        self.worst = signs.iter().find(|(_, sign)| *sign == Some(true)).map(|(fault, _)| *fault);
        let step = at.saturating_sub(std::mem::replace(&mut self.last_view_at, at));
        match self.worst {
            Some(_) => self.spoilt_for += step.min(SETTLE),
            None if is_unclear => {}
            None => self.spoilt_for = Duration::ZERO,
        }
        signs
    }

    fn learn(&mut self, at: Duration, view: &View, is_unknown: bool, is_usual: bool) {
        let now = || Some((at, view.clone()));
        if is_unknown {
            let holds = |old: &View| old.layout.likeness(&view.layout) >= Some(STEADY_LIKENESS);
            match &self.settling {
                Some((since, old)) if holds(old) && at >= *since + SETTLE => self.usual = now(),
                Some((_, old)) if holds(old) => {}
                _ => self.settling = now(),
            }
        } else if is_usual && self.usual.as_ref().is_some_and(|(then, _)| at >= *then + RENEW) {
            self.usual = now();
        }
    }
}
