//! The verifier's say in alarms and wakes.

use super::*;

/// What a camera with a verifier did: its decisions, and the times at which it asked the verifier.
#[derive(Default)]
struct Outcome {
    decisions: Vec<(f32, Decision)>,
    asked_at: Vec<f32>,
    awake_frames: u32,
}

/// Plays a camera that dozes and wakes. `scene` gives a candidate and the verifier's score for it.
fn play_verified(seconds: u32, scene: impl Fn(f32) -> (Candidate, f32)) -> Outcome {
    let (mut camera, mut outcome) = (TestCamera::new(&Policy::default()), Outcome::default());
    camera.observe(Duration::ZERO, &Observation::VerifierWorks(true));
    for frame in 0..5 * seconds {
        let at = Duration::from_millis(200) * frame;
        let (candidate, score) = scene(at.as_secs_f32());
        let observation = match camera.rules.wake_state() {
            WakeState::Dozing if frame % 10 != 0 => continue,
            WakeState::Dozing => Observation::DozingKeyframe(vec![candidate]),
            _ => Observation::Frame(vec![candidate]),
        };
        outcome.awake_frames += u32::from(matches!(observation, Observation::Frame(_)));
        let mut decisions = camera.observe(at, &observation);
        let questions = camera.rules.questions(&camera.policy);
        if !questions.is_empty() {
            outcome.asked_at.push(at.as_secs_f32());
            let answers = questions.into_iter().map(|asked| (asked, score)).collect();
            decisions.extend(camera.observe(at, &Observation::Verified(answers)));
        }
        outcome
            .decisions
            .extend(decisions.into_iter().map(|decision| (at.as_secs_f32(), decision)));
    }
    outcome
}

fn with_confidence(confidence: f32) -> Candidate {
    let mut candidate = small_at(0.4, 0.4);
    candidate.detection.confidence = confidence;
    candidate
}

#[test]
fn an_accepted_fire_alarms_as_soon_as_it_has_persisted_and_costs_three_crops() {
    let outcome = play_verified(20, |_| (with_confidence(0.3), 0.95));
    assert_eq!(names(&outcome.decisions), [(3.2, "alarm")]);
    assert_eq!(report(&outcome.decisions[0]).verifier_score, Some(0.95));
    assert_eq!(outcome.asked_at.len(), 3);
}

#[test]
fn a_rejected_look_alike_never_wakes_its_camera_and_is_checked_for_as_long_as_it_lasts() {
    let outcome = play_verified(600, |_| (with_confidence(0.3), 0.02));
    assert_eq!((outcome.decisions, outcome.awake_frames), (vec![], 0));
    let longest_gap = outcome.asked_at.array_windows().map(|[a, b]| b - a).fold(0.0, f32::max);
    assert_eq!((longest_gap, outcome.asked_at.last() > Some(&585.0)), (12.0, true));
}

#[test]
fn a_fire_that_starts_on_a_rejected_look_alike_alarms_and_sooner_if_its_box_changes() {
    let delay = |confidence| {
        let scene = |t| {
            if t < 100.0 {
                (with_confidence(0.3), 0.02)
            } else {
                (with_confidence(confidence), 0.95)
            }
        };
        play_verified(200, scene).decisions[0].0 - 100.0
    };
    assert!(delay(0.48) < 3.5 && delay(0.3) < 15.5, "{} and {} s", delay(0.48), delay(0.3));
}

#[test]
fn a_rejection_never_clears_an_open_incident() {
    let outcome = play_verified(100, |t| (with_confidence(0.3), if t < 5.0 { 0.95 } else { 0.0 }));
    assert!(names(&outcome.decisions).iter().all(|(_, name)| *name != "cleared"));
    assert!(outcome.asked_at.iter().all(|at| *at < 5.0));
}

#[test]
fn weaker_evidence_needs_a_higher_score() {
    let alarms = |candidate, score| !play_verified(20, |_| (candidate, score)).decisions.is_empty();
    let flicker = Candidate { origin: Origin::Flicker, ..with_confidence(0.0) };
    let close = Candidate { origin: Origin::CloseLook, ..with_confidence(0.4) };
    for (candidate, too_low, enough) in [
        (with_confidence(0.6), 0.45, 0.55),
        (close, 0.45, 0.55),
        (with_confidence(0.1), 0.8, 0.87),
        (flicker, 0.87, 0.95),
        (smoke(with_confidence(0.3)), 0.65, 0.75),
        (smoke(with_confidence(0.1)), 0.87, 0.95),
    ] {
        assert!(!alarms(candidate, too_low) && alarms(candidate, enough), "{candidate:?}");
    }
}

#[test]
fn without_a_verifier_only_the_detectors_stricter_thresholds_count() {
    let flicker = Candidate { origin: Origin::Flicker, ..with_confidence(0.0) };
    let looping = Candidate { change: Some(0.0), other_change: Some(0.5), ..with_confidence(0.6) };
    for candidate in [with_confidence(0.1), flicker, looping] {
        assert_eq!(play(5, 20, |_| vec![candidate]), []);
        assert_eq!(play_verified(20, |_| (candidate, 0.99)).decisions[0].1.name(), "alarm");
    }
    assert_eq!(report(&play(5, 20, |_| vec![with_confidence(0.2)])[0]).verifier_score, None);
}

#[test]
fn a_poster_of_a_fire_raises_nothing_and_wakes_its_camera_ever_more_rarely() {
    let poster = Candidate { change: Some(0.0), other_change: Some(0.0), ..with_confidence(0.6) };
    let outcome = play_verified(1200, |_| (poster, 0.99));
    assert_eq!(outcome.decisions, []);
    assert!((12..=60).contains(&outcome.awake_frames), "{}", outcome.awake_frames);
}

#[test]
fn neither_passing_lights_nor_a_look_alike_around_it_keep_a_faint_fire_from_the_verifier() {
    let (mut camera, flame) = (TestCamera::new(&Policy::default()), with_confidence(0.1));
    camera.observe(Duration::ZERO, &Observation::VerifierWorks(true));
    for keyframe in 0..2u8 {
        let lights = [0.0, 0.2].map(|x| small_at(x, 0.8 * f32::from(keyframe)));
        let around = fire(rect(0.3, 0.3, 0.7, 0.7));
        let scene = Observation::DozingKeyframe([&[around][..], &lights, &[flame]].concat());
        camera.observe(Duration::from_secs(2) * keyframe.into(), &scene);
    }
    assert!(camera.rules.questions(&camera.policy).contains(&flame.detection));
}
