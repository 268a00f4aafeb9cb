//! A snooze holds back alarms, and a fire that still burns when the snooze ends raises one.

use super::*;

fn burning(_: f32) -> Vec<Candidate> {
    vec![small_at(0.4, 0.4)]
}

#[test]
fn a_resume_with_no_snooze_changes_nothing() {
    let mut camera = TestCamera::new(&Policy::default());
    play_on(&mut camera, 5, 0..5, burning);
    camera.observe(Duration::from_secs(6), &Observation::Snooze(Duration::ZERO));
    assert_eq!(play_on(&mut camera, 5, 5..20, burning), []);
}

#[test]
fn a_fire_that_burns_when_a_snooze_ends_alarms_then() {
    let snoozed_at = |second: u32, burns_until: f32| {
        let mut camera = TestCamera::new(&Policy::default());
        let scene = |t| when(t < burns_until, small_at(0.4, 0.4));
        play_on(&mut camera, 5, 0..second, scene);
        camera.observe(
            Duration::from_secs(second.into()),
            &Observation::Snooze(Duration::from_secs(60)),
        );
        names(&play_on(&mut camera, 5, second..second + 70, scene))
    };
    assert_eq!(snoozed_at(0, 99.0), [(60.0, "alarm")]);
    assert_eq!(snoozed_at(10, 99.0), [(70.0, "cleared"), (70.0, "alarm")]);
    assert_eq!(snoozed_at(0, 20.0), []);
    assert_eq!(snoozed_at(10, 20.1), [(50.0, "cleared")]);
}
