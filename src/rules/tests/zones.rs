//! Masks, zones with a longer `persist`, schedules and latched alarms.

use super::*;
use crate::domain::polygon::Polygon;

/// A square zone in the picture's top left corner. Fire must last `persist_s` seconds there, or is
/// masked if that is None.
fn zone(name: &str, side: f64, persist_s: Option<u64>) -> Zone {
    let mut rules = PerClass::from_fn(|class| Some(Rules::standard()[class]));
    let slower = |seconds| ClassRules {
        persist: Duration::from_secs(seconds),
        ..Rules::standard()[Class::Fire]
    };
    rules[Class::Fire] = persist_s.map(slower);
    let outline = Polygon::new(vec![[0.0, 0.0], [side, 0.0], [side, side], [0.0, side]]).unwrap();
    Zone { name: name.into(), outline, rules, schedule: Vec::new() }
}

fn camera_with(zones: &[Zone]) -> TestCamera {
    TestCamera::new(&Policy { zones: zones.into(), ..Policy::default() })
}

/// A thin fire detection that runs from the picture's left edge to `right`.
fn reaching(right: f32) -> Candidate {
    fire(rect(0.0, 0.4, right, 0.42))
}

#[test]
fn a_mask_hides_its_class_until_a_fifth_of_the_box_is_outside() {
    let mut camera = camera_with(&[zone("stove", 0.5, None)]);
    assert_eq!(play_on(&mut camera, 5, 0..100, |_| vec![reaching(0.62)]), []);
    let outgrown = play_on(&mut camera, 5, 100..110, |_| vec![reaching(0.63)]);
    assert_eq!((names(&outgrown), report(&outgrown[0]).zone), (vec![(103.0, "alarm")], None));
    let smoke = play_on(&mut camera, 5, 110..120, |_| vec![smoke(small_at(0.1, 0.1))]);
    assert_eq!(report(&smoke[0]).zone.as_deref(), Some("stove"));
}

#[test]
fn a_stray_box_does_not_cut_a_slow_zone_short_but_a_fire_that_leaves_it_does() {
    let alarm_at = |outside: std::ops::Range<f32>| {
        let scene = |t| vec![reaching(if outside.contains(&t) { 0.7 } else { 0.5 })];
        play_on(&mut camera_with(&[zone("bay", 0.5, Some(30))]), 5, 0..40, scene)[0].0
    };
    assert_eq!([0.0..0.0, 10.0..10.1, 10.1..99.0].map(alarm_at), [30.0, 28.2, 12.0]);
}

#[test]
fn the_smallest_zone_that_changes_the_rules_applies_in_any_order() {
    let mut zones =
        [zone("yard", 0.9, None), zone("bin", 0.5, Some(1)), zone("name", 0.3, Some(3))];
    for _ in 0..3 {
        zones.rotate_left(1);
        let decisions = play_on(&mut camera_with(&zones), 5, 0..9, |_| vec![small_at(0.1, 0.1)]);
        assert_eq!((decisions[0].0, report(&decisions[0]).zone), (1.0, Some("bin".into())));
    }
}

#[test]
fn a_scheduled_mask_applies_in_its_hours_but_does_not_begin_on_a_fire() {
    let schedule = vec!["07:00-17:00".parse().unwrap()];
    let mut camera = camera_with(&[Zone { schedule, ..zone("welding", 0.5, None) }]);
    let mut from = |second, hour: Option<i8>, burns| {
        if let Some(hour) = hour {
            let time = jiff::civil::date(2027, 1, 4).at(hour, 0, 0, 0);
            camera.observe(Duration::ZERO, &Observation::LocalTime(time));
        }
        let decisions =
            play_on(&mut camera, 5, second..second + 50, |_| when(burns, reaching(0.4)));
        names(&decisions).into_iter().map(|(_, name)| name).find(|name| *name != "escalated")
    };
    assert_eq!(from(0, None, true), Some("alarm"));
    assert_eq!(from(50, Some(7), true), None);
    assert_eq!(from(100, Some(8), false), Some("cleared"));
    assert_eq!(from(150, Some(16), true), None);
    assert_eq!(from(200, Some(17), true), Some("alarm"));
}

#[test]
fn only_a_mask_with_no_schedule_and_no_exception_always_masks() {
    let timed = |zone| Zone { schedule: vec!["sun".parse().unwrap()], ..zone };
    let always =
        |zones: &[Zone]| camera_with(zones).policy.always_masks(&small_at(0.1, 0.1).detection);
    assert!(always(&[zone("yard", 0.9, None)]));
    assert!(!always(&[timed(zone("yard", 0.9, None))]));
    assert!(!always(&[zone("yard", 0.9, None), timed(zone("bin", 0.5, Some(1)))]));
}

#[test]
fn a_latched_alarm_lasts_until_a_reset_and_a_fire_that_still_burns_alarms_again() {
    let mut policy = Policy::default();
    policy.rules[Class::Fire].latch = true;
    let mut camera = TestCamera::new(&policy);
    let burning = |t| when(t <= 5.0 || t >= 200.0, small_at(0.4, 0.4));
    let decisions = play_on(&mut camera, 5, 0..210, burning);
    assert_eq!(names(&decisions), [(3.0, "alarm"), (203.0, "escalated")]);
    let mut reset = || camera.observe(Duration::from_secs(210), &Observation::Reset);
    assert_eq!((reset()[0].name(), reset().len()), ("cleared", 0));
    assert_eq!(names(&play_on(&mut camera, 5, 210..220, burning)), [(213.0, "alarm")]);
}
