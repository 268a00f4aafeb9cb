//! Restarts, reloads and snoozes.

use super::*;

fn burning(_: f32) -> Vec<Sighting> {
    vec![small_at(0.4, 0.4)]
}

#[test]
fn an_incident_goes_on_after_a_restart_and_ends_as_any_other() {
    let mut first = Judge::new(&Policy::default());
    play_on(&mut first, 5, 0..20, burning);
    first.observe(Duration::from_secs(60), &Observation::Tick);
    let stored = serde_json::to_string(&first.memory()).unwrap();
    let mut judge =
        Judge::resume(&Policy::default(), Duration::ZERO, &serde_json::from_str(&stored).unwrap());
    assert_eq!((judge.state(), judge.pace()), (first.state(), Pace::Burning));
    let decisions = play_on(&mut judge, 5, 0..60, |t| when(t <= 15.0, small_at(0.4, 0.4)));
    assert_eq!(names(&decisions), [(0.0, "restored"), (10.2, "escalated"), (45.0, "cleared")]);
}

#[test]
fn a_resume_with_no_snooze_changes_nothing() {
    let mut judge = Judge::new(&Policy::default());
    play_on(&mut judge, 5, 0..5, burning);
    judge.observe(Duration::from_secs(6), &Observation::Snooze(Duration::ZERO));
    assert_eq!(play_on(&mut judge, 5, 5..20, burning), []);
}

#[test]
fn new_rules_leave_an_incident_open() {
    let (mut policy, mut judge) = (Policy::default(), Judge::new(&Policy::default()));
    play_on(&mut judge, 5, 0..5, burning);
    policy.rules[Class::Fire].persist = Duration::from_secs(60);
    judge.set_policy(&policy);
    assert_eq!((play_on(&mut judge, 5, 5..20, burning), judge.state().fire), (vec![], true));
}

#[test]
fn a_fire_that_burns_when_a_snooze_ends_alarms_then() {
    let snoozed_at = |second: u32, burns_until: f32| {
        let mut judge = Judge::new(&Policy::default());
        let scene = |t| when(t < burns_until, small_at(0.4, 0.4));
        play_on(&mut judge, 5, 0..second, scene);
        judge.observe(
            Duration::from_secs(second.into()),
            &Observation::Snooze(Duration::from_secs(60)),
        );
        names(&play_on(&mut judge, 5, second..second + 70, scene))
    };
    assert_eq!(snoozed_at(0, 99.0), [(60.0, "alarm")]);
    assert_eq!(snoozed_at(10, 99.0), [(70.0, "cleared"), (70.0, "alarm")]);
    assert_eq!(snoozed_at(0, 20.0), []);
    assert_eq!(snoozed_at(10, 20.1), [(50.0, "cleared")]);
}
