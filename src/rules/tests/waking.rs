//! Which detections wake a dozing camera, and when the camera dozes again.

use super::*;

fn seconds(value: f32) -> Duration {
    Duration::from_millis((value * 1e3).round() as u64)
}

/// Gives `camera` one keyframe for each of `scenes`, two seconds apart from second `first`. Returns
/// the wake state after each.
fn keyframes(camera: &mut TestCamera, first: u32, scenes: &[&[Candidate]]) -> Vec<WakeState> {
    let keyframe = |(scene, second): (&&[Candidate], u32)| {
        assert_eq!(
            camera.observe(seconds(second as f32), &Observation::DozingKeyframe(scene.to_vec())),
            []
        );
        camera.rules.wake_state()
    };
    scenes.iter().zip((first..).step_by(2)).map(keyframe).collect()
}

fn with(confidence: f32, change: f32, mut candidate: Candidate) -> Candidate {
    (candidate.detection.confidence, candidate.change) = (confidence, Some(change));
    candidate
}

#[test]
fn a_confident_box_wakes_in_time_for_its_earliest_onset_and_a_faint_one_when_detected_twice() {
    let (confident, faint) = (small_at(0.4, 0.4), with(0.2, 0.5, small_at(0.4, 0.4)));
    let states =
        |scenes: &[&[Candidate]]| keyframes(&mut TestCamera::new(&Policy::default()), 10, scenes);
    let from = seconds(10.0);
    assert_eq!(
        states(&[&[], &[confident], &[confident]]),
        [
            WakeState::Dozing,
            WakeState::Suspicious { from, wake_at: seconds(12.15) },
            WakeState::Awake { from }
        ]
    );
    assert_eq!(
        states(&[&[], &[faint], &[faint]])[1..],
        [WakeState::Dozing, WakeState::Awake { from }]
    );
    assert!(matches!(states(&[&[faint], &[], &[], &[faint]])[3], WakeState::Awake { .. }));
    assert_eq!(states(&[&[faint], &[with(0.2, 0.5, small_at(0.8, 0.8))]]), [WakeState::Dozing; 2]);
}

#[test]
fn a_lamp_is_dismissed_for_good_and_a_fire_on_it_wakes_the_camera_at_once() {
    let (lit, mut camera) = (small_at(0.4, 0.4), TestCamera::new(&Policy::default()));
    keyframes(&mut camera, 0, &[&[], &[lit]]);
    play_on(&mut camera, 5, 0..5, |t| {
        when(t >= 1.0, with(0.8, if t < 1.8 { 0.5 } else { 0.0 }, lit))
    });
    assert_eq!(camera.rules.wake_state(), WakeState::Dozing);
    let still: &[Candidate] = &[with(0.8, 0.0, lit)];
    assert_eq!(keyframes(&mut camera, 6, &[still; 10]), [WakeState::Dozing; 10]);
    assert!(matches!(keyframes(&mut camera, 26, &[&[lit]])[0], WakeState::Suspicious { .. }));
}

#[test]
fn after_needless_wakes_a_place_needs_more_sightings_unless_it_is_more_confident() {
    let (weak, mut camera) =
        (with(0.3, 0.5, small_at(0.4, 0.4)), TestCamera::new(&Policy::default()));
    let mut now = 0;
    let sightings = [(); 6].map(|()| {
        let mut wakes = |_: &u32| {
            now += 2;
            matches!(keyframes(&mut camera, now, &[&[weak]])[0], WakeState::Awake { .. })
        };
        let sightings = (1..).find(&mut wakes);
        play_on(&mut camera, 5, now..now + 2, |_| vec![]);
        sightings.unwrap()
    });
    assert_eq!(sightings, [2, 2, 3, 4, 5, 5]);
    assert!(matches!(
        keyframes(&mut camera, now + 2, &[&[small_at(0.4, 0.4)]])[0],
        WakeState::Suspicious { .. }
    ));
}

#[test]
fn a_camera_stays_awake_while_it_burns_and_not_for_a_latch() {
    let mut policy = Policy::default();
    policy.rules[Class::Fire].latch = true;
    let mut camera = TestCamera::new(&policy);
    play_on(&mut camera, 5, 0..20, |t| when(t < 5.0, small_at(0.4, 0.4)));
    assert_eq!(camera.rules.wake_state(), WakeState::Burning);
    play_on(&mut camera, 5, 20..40, |_| vec![]);
    assert_eq!(
        (camera.rules.wake_state(), camera.rules.alarm_state().fire),
        (WakeState::Dozing, true)
    );
}
