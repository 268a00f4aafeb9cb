//! Each fault is raised on time, is restored when its cause ends, and does not switch on and off
//! repeatedly.

use image::GrayImage;

use super::*;
use crate::analysis::picture_quality::PictureQuality;
use crate::domain::testing::room;

/// Gives the rules the observations from `script` and a tick, once a second. Returns each
/// decision's second and text.
fn run(
    policy: &Policy,
    seconds: u64,
    mut script: impl FnMut(u64) -> Vec<Observation>,
) -> Vec<(u64, String)> {
    let mut camera = TestCamera::new(policy);
    let mut all = Vec::new();
    for second in 0..seconds {
        for observation in script(second).iter().chain([&Observation::Tick]) {
            let decisions = camera.observe(Duration::from_secs(second), observation);
            all.extend(decisions.iter().map(|decision| (second, decision.to_string())));
        }
    }
    all
}

/// A keyframe with no detections, or nothing if the camera sends no video.
fn video(is_there: bool) -> Vec<Observation> {
    Vec::from_iter(is_there.then_some(Observation::DozingKeyframe(Vec::new())))
}

#[track_caller]
fn expect(found: Vec<(u64, String)>, expected: &[(u64, &str)]) {
    assert_eq!(Vec::from_iter(found.iter().map(|(at, text)| (*at, &**text))), expected);
}

#[test]
fn each_fault_is_raised_once_and_only_for_its_own_cause() {
    let usual = Policy::default();
    expect(
        run(&usual, 99, |t| video(t <= 10 || t >= 50)),
        &[(28, "fault: no_video"), (50, "restored: no_video")],
    );
    expect(run(&usual, 99, |t| video(t % 17 == 0)), &[]);
    expect(
        run(&usual, 99, |t| {
            [video(t == 0), Vec::from_iter((t == 1).then_some(Observation::Ended))].concat()
        }),
        &[],
    );
    expect(
        run(&usual, 99, |_| vec![Observation::Condition(Fault::Unauthorized, true)]),
        &[(0, "fault: unauthorized")],
    );
    expect(
        run(&usual, 99, |_| vec![Observation::Condition(Fault::Detector, true), Observation::Late]),
        &[(0, "fault: detector")],
    );
    let late = |until| move |t| if t < until { vec![Observation::Late] } else { video(true) };
    expect(run(&usual, 99, late(3)), &[]);
    expect(run(&usual, 99, late(40)), &[(12, "fault: overloaded"), (67, "restored: overloaded")]);
}

#[test]
fn a_camera_that_keeps_failing_stays_in_fault_until_it_is_steady() {
    let events = run(&Policy::default(), 3700, |t| video(t % 25 == 0 || t >= 3600));
    assert_eq!(events.len(), 6, "{events:?}");
    assert_eq!(events[5], (3660, "restored: no_video".into()));
}

/// The decisions for 100 s of a good picture, 100 s of `bad_picture`, and 100 s of the good one
/// again. `repeats` makes the bad picture frozen, and a reset comes at second `reset_at`.
fn run_with_bad_picture(
    policy: &Policy,
    bad_picture: &GrayImage,
    repeats: bool,
    reset_at: u64,
) -> Vec<(u64, String)> {
    let [good, bad] = [&room(0, |grey| grey), bad_picture]
        .map(|image| PictureQuality::of(image, Some(false)).unwrap());
    run(policy, 300, |t| {
        let is_bad = (100..200).contains(&t);
        let quality = PictureQuality {
            repeats: Some(repeats && is_bad && t > 100),
            ..if is_bad { &bad } else { &good }.clone()
        };
        let extra = [
            (t % 2 == 0).then_some(Observation::PictureQuality(quality)),
            (t == reset_at).then_some(Observation::Reset),
        ];
        video(true).into_iter().chain(extra.into_iter().flatten()).collect()
    })
}

#[test]
fn a_bad_picture_is_one_fault_and_infrared_is_none() {
    let (usual, clear) = (Policy::default(), room(0, |grey| grey));
    for (reason, image, repeats) in [
        ("too_dark", room(0, |grey| grey / 20), true),
        ("covered", room(0, |_| 120), true),
        ("frozen", clear.clone(), true),
        ("blurred", image::imageops::fast_blur(&clear, 5.0), false),
        ("moved", room(52, |grey| grey), false),
    ] {
        let [raised, restored] = ["fault", "restored"].map(|kind| format!("{kind}: {reason}"));
        expect(
            run_with_bad_picture(&usual, &image, repeats, 999),
            &[(130, &raised), (206, &restored)],
        );
        let ignoring = Policy { ignored_faults: Fault::OF_PICTURE.into(), ..Policy::default() };
        expect(run_with_bad_picture(&ignoring, &image, repeats, 999), &[]);
    }
    expect(run_with_bad_picture(&usual, &room(0, |grey| 140 - grey / 2), false, 999), &[]);
}

#[test]
fn a_picture_that_drifts_between_two_causes_is_still_one_fault() {
    let [dark, blank] =
        [35, 48].map(|grey| PictureQuality::of(&room(0, |_| grey), Some(false)).unwrap());
    let script = |t| {
        let quality = if t % 20 < 10 { &dark } else { &blank };
        [video(true), vec![Observation::PictureQuality(quality.clone())]].concat()
    };
    expect(run(&Policy::default(), 300, script), &[(45, "fault: too_dark")]);
}

/// Raises an alarm, and returns whether it is still open after two minutes of `image` with `boxes`
/// detected in it.
fn alarm_stays_open(image: &GrayImage, repeats: bool, boxes: &[Candidate]) -> bool {
    let mut camera = TestCamera::new(&Policy::default());
    play_on(&mut camera, 5, 0..5, |_| vec![small_at(0.4, 0.4)]);
    let quality = PictureQuality::of(image, Some(repeats)).unwrap();
    for second in 5..125 {
        play_on(&mut camera, 5, second..second + 1, |_| boxes.to_vec());
        camera.observe(
            Duration::from_secs(second.into()),
            &Observation::PictureQuality(quality.clone()),
        );
    }
    camera.rules.alarm_state().fire
}

#[test]
fn a_covered_or_frozen_picture_holds_an_alarm_and_a_still_scene_does_not() {
    let (clear, still) = (
        room(0, |grey| grey),
        [Candidate { change: Some(0.0), picture_is_still: true, ..small_at(0.4, 0.4) }],
    );
    assert!(
        alarm_stays_open(&room(0, |_| 120), false, &[]) && alarm_stays_open(&clear, true, &still)
    );
    assert!(!alarm_stays_open(&clear, false, &[]) && !alarm_stays_open(&clear, false, &still));
}

#[test]
fn a_reset_accepts_that_the_camera_has_moved() {
    let events = run_with_bad_picture(&Policy::default(), &room(52, |grey| grey), false, 150);
    expect(events[..2].into(), &[(130, "fault: moved"), (166, "restored: moved")]);
}
