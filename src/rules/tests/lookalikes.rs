//! Things that look like fire, such as lamps and headlights, are told from fire by how much they
//! change, whether they travel, and how confident the detector is.

use super::*;

fn changing(candidate: Candidate, change: f32) -> Candidate {
    Candidate { change: Some(change), ..candidate }
}

/// `candidate` with a confidence halfway between `min_confidence` and `sure_confidence`.
fn faint(mut candidate: Candidate) -> Candidate {
    let rules = Rules::standard()[Class::Fire];
    candidate.detection.confidence = (rules.unverified_confidence + rules.sure_confidence) / 2.0;
    candidate
}

/// A fire detection at `t` seconds that moves right by its own width each second.
fn travelling(t: f32) -> Candidate {
    small_at(0.05 * t, 0.4)
}

#[test]
fn a_still_box_never_alarms_and_hides_no_fire_that_starts_there() {
    let decisions =
        play(5, 200, |t| vec![changing(small_at(0.4, 0.4), if t < 190.0 { 0.01 } else { 0.5 })]);
    assert_eq!(names(&decisions), [(193.0, "alarm")]);
}

#[test]
fn time_before_there_is_anything_to_compare_counts_only_if_the_box_then_changes() {
    let after_four_seconds = |change| {
        play(5, 20, |t| {
            vec![Candidate { change: (t >= 4.0).then_some(change), ..small_at(0.4, 0.4) }]
        })
    };
    assert_eq!(names(&after_four_seconds(0.5)), [(4.0, "alarm")]);
    assert_eq!(after_four_seconds(0.0), []);
}

#[test]
fn a_picture_that_freezes_on_a_fire_stays_in_alarm_but_a_lamp_in_a_live_one_does_not() {
    for fire in [small_at(0.4, 0.4), faint(small_at(0.4, 0.4))] {
        let still = |is_still| Candidate { picture_is_still: is_still, ..changing(fire, 0.0) };
        let ends = |is_still| play(5, 60, |t| vec![if t <= 5.0 { fire } else { still(is_still) }]);
        assert_eq!(names(&ends(true)), [(3.0, "alarm")]);
        assert_eq!(names(&ends(false)), [(3.0, "alarm"), (35.0, "cleared")]);
    }
}

#[test]
fn a_faint_box_must_change_much_and_stay_in_place() {
    let flame = faint(small_at(0.4, 0.4));
    assert_eq!(names(&play(5, 15, |_| vec![flame])), [(3.0, "alarm")]);
    assert_eq!(play(5, 15, |_| vec![changing(flame, 0.08)]), []);
    assert_eq!(play(5, 15, |t| vec![faint(travelling(t))]), []);
}

#[test]
fn travel_delays_a_confident_fire_and_growth_does_not() {
    let (at, _) = play(5, 15, |t| vec![travelling(t)])[0];
    assert!((4.0..=6.0).contains(&at), "{at}");
    let growing = play(5, 4, |t| vec![faint(fire(rect(0.4, 0.6 - 0.1 * t, 0.45 + 0.1 * t, 0.65)))]);
    assert_eq!(names(&growing)[0], (3.0, "alarm"));
}

#[test]
fn a_close_look_counts_only_if_it_is_confident_and_changes_much() {
    let flame = Candidate { origin: Origin::CloseLook, ..small_at(0.4, 0.4) };
    assert_eq!(names(&play(5, 15, |_| vec![flame])), [(3.0, "alarm")]);
    assert_eq!(play(5, 15, |_| vec![faint(flame), changing(flame, 0.08)]), []);
}

#[test]
fn sensitivity_orders_the_time_to_alarm() {
    let alarm_at = [Sensitivity::High, Sensitivity::Medium, Sensitivity::Low].map(|sensitivity| {
        let mut policy = Policy::default();
        policy.rules.set_sensitivity(sensitivity);
        assert_eq!(policy == Policy::default(), sensitivity == Sensitivity::Medium);
        play_on(&mut TestCamera::new(&policy), 5, 0..10, |_| vec![small_at(0.4, 0.4)])[0].0
    });
    assert_eq!(alarm_at, [2.0, 3.0, 6.0]);
}
