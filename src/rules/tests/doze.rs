//! What wakes a camera, and what lets it doze.

use super::*;

fn seconds(value: f32) -> Duration {
    Duration::from_millis((value * 1e3).round() as u64)
}

/// The pace after each glance, two seconds apart from `first`.
fn glances(judge: &mut Judge, first: u32, scenes: &[&[Sighting]]) -> Vec<Pace> {
    let glance = |(scene, second): (&&[Sighting], u32)| {
        assert_eq!(judge.observe(seconds(second as f32), &Observation::Glance(scene.to_vec())), []);
        judge.pace()
    };
    scenes.iter().zip((first..).step_by(2)).map(glance).collect()
}

fn with(confidence: f32, change: f32, mut sighting: Sighting) -> Sighting {
    (sighting.seen.confidence, sighting.change) = (confidence, Some(change));
    sighting
}

#[test]
fn a_confident_box_wakes_in_time_for_its_earliest_onset_and_a_faint_one_on_its_second_strike() {
    let (sure, faint) = (small_at(0.4, 0.4), with(0.2, 0.5, small_at(0.4, 0.4)));
    let paces = |scenes: &[&[Sighting]]| glances(&mut Judge::new(&Policy::default()), 10, scenes);
    let from = seconds(10.0);
    assert_eq!(
        paces(&[&[], &[sure], &[sure]]),
        [Pace::Doze, Pace::Wary { from, wake_at: seconds(12.15) }, Pace::Awake { from }]
    );
    assert_eq!(paces(&[&[], &[faint], &[faint]])[1..], [Pace::Doze, Pace::Awake { from }]);
    assert!(matches!(paces(&[&[faint], &[], &[], &[faint]])[3], Pace::Awake { .. }));
    assert_eq!(paces(&[&[faint], &[with(0.2, 0.5, small_at(0.8, 0.8))]]), [Pace::Doze; 2]);
}

#[test]
fn a_lamp_is_dismissed_for_good_and_a_fire_on_it_wakes_the_camera_at_once() {
    let (lit, mut judge) = (small_at(0.4, 0.4), Judge::new(&Policy::default()));
    glances(&mut judge, 0, &[&[], &[lit]]);
    play_on(&mut judge, 5, 0..5, |t| {
        when(t >= 1.0, with(0.8, if t < 1.8 { 0.5 } else { 0.0 }, lit))
    });
    assert_eq!(judge.pace(), Pace::Doze);
    let still: &[Sighting] = &[with(0.8, 0.0, lit)];
    assert_eq!(glances(&mut judge, 6, &[still; 10]), [Pace::Doze; 10]);
    assert!(matches!(glances(&mut judge, 26, &[&[lit]])[0], Pace::Wary { .. }));
}

#[test]
fn what_wakes_a_camera_for_nothing_needs_more_strikes_but_a_surer_box_does_not() {
    let (vague, mut judge) = (with(0.3, 0.5, small_at(0.4, 0.4)), Judge::new(&Policy::default()));
    let mut now = 0;
    let strikes = [(); 6].map(|()| {
        let mut wakes = |_: &u32| {
            now += 2;
            matches!(glances(&mut judge, now, &[&[vague]])[0], Pace::Awake { .. })
        };
        let strikes = (1..).find(&mut wakes);
        play_on(&mut judge, 5, now..now + 2, |_| vec![]);
        strikes.unwrap()
    });
    assert_eq!(strikes, [2, 2, 3, 4, 5, 5]);
    assert!(matches!(glances(&mut judge, now + 2, &[&[small_at(0.4, 0.4)]])[0], Pace::Wary { .. }));
}

#[test]
fn a_camera_stays_awake_while_it_burns_and_not_for_a_latch() {
    let mut policy = Policy::default();
    policy.rules[Class::Fire].latch = true;
    let mut judge = Judge::new(&policy);
    play_on(&mut judge, 5, 0..20, |t| when(t < 5.0, small_at(0.4, 0.4)));
    assert_eq!(judge.pace(), Pace::Burning);
    play_on(&mut judge, 5, 20..40, |_| vec![]);
    assert_eq!((judge.pace(), judge.state().fire), (Pace::Doze, true));
}
