mod hardware;

use proptest::prelude::*;

use super::*;
use crate::testing::seeded;

const H264: &str = "video/x-h264";

fn at(frame: u32) -> Duration {
    Duration::from_millis(40) * frame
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
    rules: impl Fn(u32, Gaze) -> Pace,
) -> Work {
    let (policy, mut plan, mut work) = (Policy::default(), Plan::default(), Work::default());
    let (mut reel, mut is_rung) = (Reel::new(&policy), false);
    plan.set_policy(&policy);
    for frame in 0..frames {
        is_rung |= reel.push(Packet::blank(at(frame), frame % keyframes_every == 0, format, 1));
        while is_rung && is_served(frame) {
            let (packet, is_taken) = match plan.next(&mut reel, crowded) {
                Some(Step::Glance(packet)) => (packet, true),
                Some(Step::Run { packet, .. }) => (packet.clone(), plan.takes(packet.at, false)),
                _ => {
                    is_rung = false;
                    continue;
                }
            };
            let number = packet.at.as_millis() as u32 / 40;
            work.decoded.push(number);
            if is_taken {
                work.analysed.push(number);
                plan.set_pace(rules(number, plan.gaze()));
            }
        }
    }
    work
}

fn quiet(stream: (&str, u32), frames: u32) -> Work {
    play(stream, frames, false, |_| true, |_, _| Pace::Doze)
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
    assert_eq!(work.decoded, Vec::from_iter([0].into_iter().chain(0..1500)));
    assert!((99..=102).contains(&work.analysed.len()), "{:?}", work.analysed);
}

#[test]
fn a_wake_goes_back_to_the_look_before_unless_the_box_is_crowded() {
    let rules = |frame, gaze| match (frame, gaze) {
        (100, Gaze::Glance) => Pace::Wary { from: at(50), wake_at: at(104) },
        (..120, Gaze::Awake) => Pace::Awake { from: at(frame) },
        _ => Pace::Doze,
    };
    let awake = Vec::from_iter((50..=120).step_by(5));
    let analysed = |crowded| play((H264, 50), 260, crowded, |_| true, rules).analysed;
    assert_eq!(analysed(false), [&[0, 50, 100], &awake[..], &[150, 200, 250]].concat());
    assert_eq!(analysed(true), [0, 50, 100, 150, 200, 250]);
}

#[test]
fn a_starved_camera_gives_its_newest_frames() {
    let is_served = |frame| frame == 0 || frame == 1010;
    assert_eq!(play((H264, 50), 1011, false, is_served, |_, _| Pace::Doze).decoded, [0, 1000]);
    let burning = play((H264, 50), 1011, false, is_served, |_, _| Pace::Burning);
    assert_eq!(burning.analysed.split_at(2).1, [1000, 1005, 1010]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, ..seeded() })]

    #[test]
    fn a_reel_is_bounded_and_holds_what_a_wake_needs(keyframes_every in 1..3000u32, bytes in 1..200_000usize) {
        let mut reel = Reel::new(&Policy::default());
        for frame in 0..1500 {
            reel.push(Packet::blank(at(frame), frame % keyframes_every == 0, H264, bytes));
        }
        let held = (0..reel.end()).filter_map(|number| reel.get(number)).count();
        prop_assert!(held * bytes <= 32 << 20 && held <= 301 + keyframes_every as usize);
        prop_assert!(held >= 300.min((32 << 20) / bytes));
    }

    #[test]
    fn no_frame_is_judged_twice_or_out_of_order(keyframes_every in 1..200u32, answers in prop::collection::vec(0..4u8, 13)) {
        let judged = std::cell::RefCell::new(Vec::new());
        play((H264, keyframes_every), 1000, false, |frame| frame % 97 < 60, |frame, gaze| {
            judged.borrow_mut().extend((gaze != Gaze::Glance).then_some(frame));
            let from = at(frame.saturating_sub(100));
            [Pace::Doze, Pace::Doze, Pace::Wary { from, wake_at: at(frame) }, Pace::Awake { from }][answers[frame as usize % 13] as usize]
        });
        prop_assert!(judged.borrow().is_sorted_by(|a, b| a < b));
    }
}
