//! The rules' tests, and the scenes and helpers that they share.

mod faults;
mod lookalikes;
mod snooze;
mod verifier;
mod waking;
mod zones;

use std::collections::BTreeSet;
use std::time::Duration;

use proptest::prelude::*;

use super::*;
use crate::domain::decision::{AlarmState, Decision, IncidentReport, Severity, Stage};
use crate::domain::detection::{Candidate, Class, Detection, Origin, PerClass};
use crate::domain::fault::Fault;
use crate::domain::geometry::Rect;
use crate::domain::testing::{any_rect, rect, seeded};

/// A rule engine with its settings.
struct TestCamera {
    policy: Policy,
    rules: RuleEngine,
}

impl TestCamera {
    fn new(policy: &Policy) -> Self {
        Self { policy: policy.clone(), rules: RuleEngine::default() }
    }

    fn observe(&mut self, at: Duration, observation: &Observation) -> Vec<Decision> {
        self.rules.observe(&self.policy, at, observation)
    }
}

/// A fire detection that is confident, and that changes as much as real flame does.
fn fire(rect: Rect) -> Candidate {
    let detection = Detection { class: Class::Fire, confidence: 0.8, rect };
    Candidate {
        detection,
        change: Some(0.5),
        other_change: None,
        origin: Origin::Detector,
        picture_is_still: false,
    }
}

fn smoke(mut candidate: Candidate) -> Candidate {
    candidate.detection.class = Class::Smoke;
    candidate
}

fn small_at(x: f32, y: f32) -> Candidate {
    fire(rect(x, y, x + 0.05, y + 0.05))
}

/// Gives `camera` `rate` frames a second for the seconds in `span`, each with the detections that
/// `scene` returns for its time. Returns each decision with its time in seconds.
fn play_on(
    camera: &mut TestCamera,
    rate: u32,
    span: std::ops::Range<u32>,
    mut scene: impl FnMut(f32) -> Vec<Candidate>,
) -> Vec<(f32, Decision)> {
    let times = (span.start * rate..span.end * rate).map(|n| Duration::from_secs(n.into()) / rate);
    times
        .flat_map(|at| {
            let decisions = camera.observe(at, &Observation::Frame(scene(at.as_secs_f32())));
            decisions.into_iter().map(move |decision| (at.as_secs_f32(), decision))
        })
        .collect()
}

/// Like [`play_on`], from time zero on a new camera with the default rules.
fn play(rate: u32, seconds: u32, scene: impl FnMut(f32) -> Vec<Candidate>) -> Vec<(f32, Decision)> {
    play_on(&mut TestCamera::new(&Policy::default()), rate, 0..seconds, scene)
}

fn when(condition: bool, detection: Candidate) -> Vec<Candidate> {
    condition.then_some(detection).into_iter().collect()
}

fn names(decisions: &[(f32, Decision)]) -> Vec<(f32, &'static str)> {
    decisions.iter().map(|(at, decision)| (*at, decision.name())).collect()
}

fn report((_, decision): &(f32, Decision)) -> IncidentReport {
    match decision {
        Decision::Incident(_, report) => report.clone(),
        other => panic!("{other}"),
    }
}

#[test]
fn a_lasting_fire_alarms_escalates_with_time_and_clears() {
    let decisions = play(5, 700, |t| when((10.0..=610.0).contains(&t), small_at(0.4, 0.4)));
    assert_eq!(
        names(&decisions),
        [(13.0, "alarm"), (40.0, "escalated"), (130.0, "escalated"), (640.0, "cleared")]
    );
    let severities: Vec<_> = decisions.iter().map(|d| report(d).severity).collect();
    assert_eq!(severities, [Severity::Low, Severity::Medium, Severity::High, Severity::High]);
    assert_eq!(report(&decisions[3]).duration, Duration::from_secs(600));
}

#[test]
fn a_fire_that_fills_the_picture_is_high_at_once() {
    let decisions = play(5, 10, |_| vec![fire(rect(0.0, 0.0, 1.0, 1.0))]);
    assert_eq!(names(&decisions), [(3.0, "alarm")]);
    assert_eq!(report(&decisions[0]).severity, Severity::High);
}

#[test]
fn growth_escalates_but_one_large_box_does_not() {
    let (small, large) = (small_at(0.4, 0.4), fire(rect(0.35, 0.35, 0.55, 0.55)));
    let one_large_box = play(5, 20, |t| vec![if t == 10.0 { large } else { small }]);
    assert_eq!(names(&one_large_box), [(3.0, "alarm")]);
    let growth = play(5, 20, |t| vec![if t >= 10.0 { large } else { small }]);
    assert_eq!((growth.len(), report(&growth[1]).severity), (2, Severity::Medium));
}

#[test]
fn a_separate_place_escalates_with_its_box_and_a_neighbour_does_not() {
    let with_second =
        |second| play(5, 20, |t| [vec![small_at(0.1, 0.1)], when(t >= 10.0, second)].concat());
    let far = with_second(small_at(0.8, 0.8));
    assert_eq!(names(&far), [(3.0, "alarm"), (13.0, "escalated")]);
    assert_eq!(report(&far[1]).detection, small_at(0.8, 0.8).detection);
    assert_eq!(names(&with_second(small_at(0.2, 0.1))), [(3.0, "alarm")]);
}

#[test]
fn faint_and_tiny_boxes_are_ignored() {
    let mut faint = small_at(0.1, 0.1);
    faint.detection.confidence = 0.1;
    assert_eq!(play(5, 20, |_| vec![faint, fire(rect(0.5, 0.5, 0.505, 0.505))]), []);
}

#[test]
fn classes_do_not_add_up() {
    let smoke = smoke(small_at(0.4, 0.4));
    assert_eq!(play(5, 4, |t| vec![if t < 2.0 { smoke } else { small_at(0.4, 0.4) }]), []);
}

#[test]
fn a_flame_that_drops_out_does_not_start_again() {
    let one_frame = play(5, 10, |t| when(t != 2.0, small_at(0.4, 0.4)));
    assert_eq!(names(&one_frame), [(3.4, "alarm")]);
    let half_the_time = play(5, 15, |t| when(t % 2.0 < 1.0, small_at(0.4, 0.4)));
    assert_eq!(half_the_time[0].1.name(), "alarm");
}

#[test]
fn a_stray_box_elsewhere_does_not_hold_an_alarm_open() {
    let decisions = play(5, 60, |t| {
        [when(t <= 5.0, small_at(0.1, 0.1)), when(t % 5.0 == 0.0, small_at(0.8, 0.8))].concat()
    });
    assert_eq!(names(&decisions), [(3.0, "alarm"), (35.0, "cleared")]);
}

#[test]
fn a_track_keeps_its_id_and_no_id_is_used_twice() {
    let mut camera = TestCamera::new(&Policy::default());
    let mut ids_after = |span, scene: &[Candidate]| {
        play_on(&mut camera, 5, span, |_| scene.to_vec());
        Vec::from_iter(BTreeSet::from_iter(camera.rules.tracks().map(|track| track.id)))
    };
    let (left, right) = (small_at(0.1, 0.1), small_at(0.8, 0.8));
    assert_eq!(ids_after(0..1, &[left]), [1]);
    assert_eq!(ids_after(1..2, &[right, left]), [1, 2]);
    assert_eq!(ids_after(2..9, &[]), [0; 0]);
    assert_eq!(ids_after(9..10, &[left]), [3]);
}

#[test]
fn a_gap_keeps_evidence_and_never_clears_an_alarm() {
    let mut camera = TestCamera::new(&Policy::default());
    let burning = |_| vec![small_at(0.4, 0.4)];
    assert_eq!(play_on(&mut camera, 5, 0..2, burning), []);
    let resumed = play_on(&mut camera, 5, 300..302, burning);
    assert_eq!((resumed.len(), resumed[0].0.floor()), (1, 300.0));
    assert_eq!(report(&resumed[0]).duration, Duration::from_secs(3));
    let lost = camera.observe(Duration::from_secs(500), &Observation::Tick);
    assert_eq!(lost, [Decision::Fault(Fault::NoVideo)]);
    assert_eq!(names(&play_on(&mut camera, 5, 600..610, |_| vec![])), [(600.0, "restored")]);
    assert_eq!(camera.rules.alarm_state(), AlarmState { fire: true, ..AlarmState::default() });
}

/// Random frames, each with the milliseconds since the frame before and fewer than `boxes`
/// detections.
fn any_footage(boxes: usize) -> impl Strategy<Value = Vec<(u64, Vec<Candidate>)>> {
    let frame = prop::collection::vec(any_rect().prop_map(fire), 0..boxes);
    prop::collection::vec((0..1500u64, frame), 0..100)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn incidents_are_well_formed_and_never_early(footage in any_footage(3), persist in 0..5u64) {
        let mut rules = Rules::standard();
        rules[Class::Fire].persist = Duration::from_secs(persist);
        rules[Class::Fire].clear_after = Duration::from_secs(2);
        let (mut camera, mut at) = (TestCamera::new(&Policy { rules, ..Policy::default() }), Duration::ZERO);
        let (mut first_detected, mut open) = (None, None);
        for (step, detections) in footage {
            at += Duration::from_millis(step);
            first_detected = first_detected.or((!detections.is_empty()).then_some(at));
            for decision in camera.observe(at, &Observation::Frame(detections)) {
                let Decision::Incident(stage, report) = decision else { panic!("{decision}") };
                prop_assert!(at - first_detected.unwrap() >= rules[Class::Fire].persist);
                prop_assert!(report.duration >= rules[Class::Fire].persist);
                prop_assert_eq!(stage == Stage::Alarm, open.is_none());
                prop_assert!(Some(report.severity) >= open);
                open = (stage != Stage::Cleared).then_some(report.severity);
            }
            prop_assert_eq!(camera.rules.alarm_state().fire, open.is_some());
        }
    }

    #[test]
    fn boxes_that_hop_never_add_up(places in 4..9u32, rate in 2..26u32, dwell in 1..3u32) {
        let mut frame = 0;
        let decisions = play(rate, 60, |_| {
            frame += 1;
            vec![small_at((frame / dwell % places) as f32 * 0.11, 0.4)]
        });
        prop_assert_eq!(decisions, []);
    }

    #[test]
    fn the_frame_rate_does_not_change_the_outcome(place in any_rect(), lit in 0..10u8) {
        let burning = f32::from(lit)..=20.0;
        let [slow, fast] = [2, 25].map(|r| play(r, 60, |t| when(burning.contains(&t), fire(place))));
        prop_assert_eq!(slow, fast);
    }

    #[test]
    fn memory_is_bounded(corners in prop::collection::vec((0.0..0.9f32, 0.0..0.9f32), 300)) {
        let mut camera = TestCamera::new(&Policy::default());
        play_on(&mut camera, 2, 0..2, |_| corners.iter().map(|&(x, y)| small_at(x, y)).collect());
        prop_assert!(camera.rules.tracks().count() <= persistence::MAX_TRACKS);
    }
}
