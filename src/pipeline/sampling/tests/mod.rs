mod hardware;

use std::time::Duration;

use proptest::prelude::*;

use super::plan::{Demand, Plan, Step};
use crate::analysis::sampling_mode::SamplingMode;
use crate::domain::testing::seeded;
use crate::rules::{Policy, WakeState};
use crate::video::{Packet, PacketBuffer};

const H264: &str = "video/x-h264";

fn at(frame: u32) -> Duration {
    Duration::from_millis(40) * frame
}

/// A buffer for the default `persist`.
fn default_buffer() -> PacketBuffer {
    let mut buffer = PacketBuffer::default();
    buffer.allow_rewind(Duration::from_secs(3));
    buffer
}

/// What was decoded and what analysed, in frames at 25 a second.
#[derive(Debug, Default)]
struct Work {
    decoded: Vec<u32>,
    analysed: Vec<u32>,
}

/// Plays `frames` through a plan. `rules` answer each analysed frame, and `is_served` says at which
/// frames the camera gets its turn.
fn play(
    (format, keyframes_every): (&str, u32),
    frames: u32,
    crowded: bool,
    is_served: impl Fn(u32) -> bool,
    rules: impl Fn(u32, SamplingMode) -> WakeState,
) -> Work {
    let (policy, mut plan, mut work) = (Policy::default(), Plan::default(), Work::default());
    let (mut buffer, mut is_signalled) = (default_buffer(), false);
    plan.follow(Demand::new(&policy, WakeState::Dozing, crowded));
    for frame in 0..frames {
        is_signalled |=
            buffer.push(Packet::blank(at(frame), frame % keyframes_every == 0, format, 1));
        while is_signalled && is_served(frame) {
            let (packet, is_taken) = match plan.next_step(&mut buffer) {
                Some(Step::LoneKeyframe(packet)) => (packet, true),
                Some(Step::InSequence { packet, .. }) => {
                    (packet.clone(), plan.takes(packet.at, false))
                }
                _ => {
                    is_signalled = false;
                    continue;
                }
            };
            let number = packet.at.as_millis() as u32 / 40;
            work.decoded.push(number);
            if is_taken {
                work.analysed.push(number);
                plan.follow(Demand::new(&policy, rules(number, plan.mode()), crowded));
            }
        }
    }
    work
}

fn quiet(stream: (&str, u32), frames: u32) -> Work {
    play(stream, frames, false, |_| true, |_, _| WakeState::Dozing)
}

#[test]
fn a_dozing_camera_decodes_a_keyframe_every_two_seconds_at_most() {
    for stream in [(H264, 25), (H264, 50), ("image/jpeg", 1)] {
        assert_eq!(quiet(stream, 160).decoded, [0, 50, 100, 150], "{stream:?}");
    }
    assert_eq!(quiet((H264, 100), 260).decoded, [0, 100, 200]);
}

#[test]
fn with_rare_keyframes_all_is_decoded_and_little_analysed_until_they_come_often_again() {
    let work = quiet((H264, 750), 1500);
    // The last few packets wait until the next frame is due.
    assert_eq!(
        work.decoded,
        Vec::from_iter([0].into_iter().chain(0..=*work.analysed.last().unwrap()))
    );
    assert!((99..=102).contains(&work.analysed.len()), "{:?}", work.analysed);
}

#[test]
fn a_wake_goes_back_to_the_keyframe_before_unless_the_workers_are_crowded() {
    let rules = |frame, mode| match (frame, mode) {
        (100, SamplingMode::Keyframes) => WakeState::Suspicious { from: at(50), wake_at: at(104) },
        (..120, SamplingMode::Awake) => WakeState::Awake { from: at(frame) },
        _ => WakeState::Dozing,
    };
    let awake = Vec::from_iter((50..=120).step_by(5));
    let analysed = |crowded| play((H264, 50), 260, crowded, |_| true, rules).analysed;
    assert_eq!(analysed(false), [&[0, 50, 100], &awake[..], &[150, 200, 250]].concat());
    assert_eq!(analysed(true), [0, 50, 100, 150, 200, 250]);
}

#[test]
fn a_starved_camera_gives_its_newest_frames() {
    let is_served = |frame| frame == 0 || frame == 1010;
    assert_eq!(
        play((H264, 50), 1011, false, is_served, |_, _| WakeState::Dozing).decoded,
        [0, 1000]
    );
    let burning = play((H264, 50), 1011, false, is_served, |_, _| WakeState::Burning);
    assert_eq!(burning.analysed.split_at(2).1, [1000, 1005, 1010]);
}

#[test]
fn a_starved_camera_with_rare_keyframes_decodes_only_its_newest_keyframe() {
    let mut plan = Plan::default();
    plan.follow(Demand::new(&Policy::default(), WakeState::Dozing, false));
    let (mut buffer, mut decoded) = (default_buffer(), Vec::new());
    for frame in 0..1000 {
        buffer.push(Packet::blank(at(frame), frame % 150 == 0, H264, 1));
        // The camera gets a turn every ten seconds, and each turn ends with an analysed frame.
        while frame % 250 == 249
            && let Some(Step::InSequence { packet, .. }) = plan.next_step(&mut buffer)
        {
            decoded.push(packet.at);
            if plan.takes(packet.at, false) {
                break;
            }
        }
    }
    assert_eq!(decoded, [150, 450, 600, 900].map(at));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, ..seeded() })]

    #[test]
    fn the_buffer_is_bounded_and_holds_what_a_wake_needs(keyframes_every in 1..3000u32, bytes in 1..200_000usize) {
        let mut buffer = default_buffer();
        for frame in 0..1500 {
            buffer.push(Packet::blank(at(frame), frame % keyframes_every == 0, H264, bytes));
        }
        let held = (0..buffer.end()).filter_map(|number| buffer.get(number)).count();
        prop_assert!(held * bytes <= 32 << 20 && held <= 301 + keyframes_every as usize);
        prop_assert!(held >= 300.min((32 << 20) / bytes));
    }

    #[test]
    fn no_frame_is_judged_twice_or_out_of_order(keyframes_every in 1..200u32, answers in prop::collection::vec(0..4u8, 13)) {
        let judged = std::cell::RefCell::new(Vec::new());
        play((H264, keyframes_every), 1000, false, |frame| frame % 97 < 60, |frame, mode| {
            judged.borrow_mut().extend((mode != SamplingMode::Keyframes).then_some(frame));
            let from = at(frame.saturating_sub(100));
            [WakeState::Dozing, WakeState::Dozing, WakeState::Suspicious { from, wake_at: at(frame) }, WakeState::Awake { from }][answers[frame as usize % 13] as usize]
        });
        prop_assert!(judged.borrow().is_sorted_by(|a, b| a < b));
    }
}
