//! A restart, or a reload with an unrelated change, changes no later decision.

use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use jiff::Timestamp;
use proptest::prelude::*;

use super::camera::Camera;
use super::camera_state::CameraState;
use crate::analysis::picture_quality::PictureQuality;
use crate::config::{self, Config};
use crate::domain::command::Action;
use crate::domain::decision::Decision;
use crate::domain::detection::{Candidate, Class, Detection, Origin};
use crate::domain::fault::Fault;
use crate::domain::testing::{rect, room, seeded};
use crate::rules::{Observation, WakeState};

const FRAME_STEP: Duration = Duration::from_millis(200);
/// The left edges of the places: a masked stove, a welding bay that is masked from 07:00 to 17:00,
/// a latched store, and open floor.
const STOVE: f32 = 0.05;
const WELDING_BAY: f32 = 0.3;
const STORE: f32 = 0.55;
const FLOOR: f32 = 0.8;
const SITE: &str = r#"
    [[cameras]]
    id = "hall"
    url = "rtsp://camera/1"
    [[cameras.zones]]
    name = "stove"
    points = [[0, 0], [0.2, 0], [0.2, 0.5], [0, 0.5]]
    ignore = ["fire"]
    [[cameras.zones]]
    name = "welding bay"
    points = [[0.25, 0], [0.45, 0], [0.45, 0.5], [0.25, 0.5]]
    ignore = ["fire", "smoke"]
    schedule = ["07:00-17:00"]
    [[cameras.zones]]
    name = "store"
    points = [[0.5, 0], [0.7, 0], [0.7, 0.5], [0.5, 0.5]]
    rules.fire.latch = true
"#;
/// A zone where nothing ever burns, which is listed first so that it moves all the others.
const UNRELATED_ZONE: &str = r#"[[cameras.zones]]
    name = "door"
    points = [[0, 0.8], [0.2, 0.8], [0.2, 1], [0, 1]]
    ignore = ["fire"]
    schedule = ["00:00-23:00"]
    [[cameras.zones]]"#;

/// The usual picture, a covered lens, and a camera that has been turned.
static PICTURES: LazyLock<[PictureQuality; 3]> = LazyLock::new(|| {
    let images = [room(0, |grey| grey), room(0, |_| 120), room(52, |grey| grey)];
    images.map(|image| PictureQuality::of(&image, Some(false)).unwrap())
});

fn settings(text: &str) -> Arc<config::Camera> {
    Arc::new(Config::parse(text, Path::new("site.toml"), |_| None).unwrap().cameras.remove(0))
}

fn flame(left: f32) -> Candidate {
    let rect = rect(left, 0.2, left + 0.1, 0.3);
    let detection = Detection { class: Class::Fire, confidence: 0.8, rect };
    Candidate {
        detection,
        change: Some(0.5),
        other_change: None,
        origin: Origin::Detector,
        picture_is_still: false,
    }
}

/// A stretch of time in which the scene stays the same.
#[derive(Clone, Debug, Default)]
struct Scene {
    seconds: u32,
    candidates: Vec<Candidate>,
    hour: i8,
    /// An index into `PICTURES`.
    picture: usize,
    video_is_lost: bool,
    disk_fails: bool,
    /// The score of every candidate. None if there is no verifier.
    verifier_score: Option<f32>,
    /// Given at the scene's start.
    command: Option<Action>,
}

struct Site {
    camera: Camera,
    now: Duration,
    downtime: Duration,
    /// Each decision, with its time and the number of its incident.
    log: Vec<(Duration, Decision, usize)>,
    incidents: Vec<Option<uuid::Uuid>>,
}

impl Site {
    fn new(text: &str) -> Self {
        let camera =
            Camera::new("nvr", settings(text), CameraState::default(), Timestamp::UNIX_EPOCH);
        let (now, downtime, log, incidents) = Default::default();
        Self { camera, now, downtime, log, incidents }
    }

    fn wall_time(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH + self.now + self.downtime
    }

    fn restart(&mut self, downtime: Duration) {
        self.downtime += downtime;
        let state = serde_json::from_str(&self.camera.state().to_json()).unwrap();
        self.camera = Camera::new("nvr", self.camera.settings().clone(), state, self.wall_time());
    }

    fn reload(&mut self, text: &str) {
        assert!(!self.camera.change_settings(self.now, settings(text)));
    }

    /// Plays a scene as the camera's loop would, and calls `interrupt` before each frame.
    fn play(&mut self, scene: &Scene, mut interrupt: impl FnMut(&mut Self)) {
        if let Some(action) = scene.command {
            self.camera.obey(self.now, self.wall_time(), action);
            self.note_events();
        }
        for _ in 0..5 * scene.seconds {
            interrupt(self);
            self.now += FRAME_STEP;
            let is_keyframe = self.now.as_millis().is_multiple_of(2000);
            let is_dozing = self.camera.rules().wake_state() == WakeState::Dozing;
            let mut observations = vec![
                Observation::LocalTime(jiff::civil::date(2027, 1, 4).at(scene.hour, 0, 0, 0)),
                Observation::Condition(Fault::Storage, scene.disk_fails),
                Observation::VerifierWorks(scene.verifier_score.is_some()),
                Observation::Tick,
            ];
            if !scene.video_is_lost {
                let candidates = scene.candidates.clone();
                observations.extend(match is_dozing {
                    true => is_keyframe.then_some(Observation::DozingKeyframe(candidates)),
                    false => Some(Observation::Frame(candidates)),
                });
                let quality = || Observation::PictureQuality(PICTURES[scene.picture].clone());
                observations.extend(is_keyframe.then(quality));
            }
            observations.iter().for_each(|observation| self.camera.observe(self.now, observation));
            let questions = self.camera.rules().questions(&self.camera.settings().policy);
            if !questions.is_empty() {
                let answers = questions
                    .into_iter()
                    .map(|asked| (asked, scene.verifier_score.unwrap_or_default()));
                self.camera.observe(self.now, &Observation::Verified(answers.collect()));
            }
            self.note_events();
        }
    }

    fn note_events(&mut self) {
        for event in self.camera.take_events() {
            if !self.incidents.contains(&event.incident()) {
                self.incidents.push(event.incident());
            }
            let number = self.incidents.iter().position(|id| *id == event.incident()).unwrap();
            self.log.push((self.now, event.decision, number));
        }
    }

    /// The types of the events while these places burn.
    fn burn(&mut self, seconds: u32, hour: i8, places: &[f32]) -> Vec<&'static str> {
        let (candidates, before) = (places.iter().copied().map(flame).collect(), self.log.len());
        self.play(&Scene { seconds, candidates, hour, ..Scene::default() }, |_| ());
        self.log[before..].iter().map(|(_, decision, _)| decision.name()).collect()
    }
}

fn any_scene() -> impl Strategy<Value = Scene> {
    let place = prop::sample::select(&[STOVE, WELDING_BAY, STORE, FLOOR]);
    let candidate = (place, prop::sample::select(&Class::ALL), 0.1..0.6f32, 0.0..0.6f32).prop_map(
        |(left, class, confidence, change)| {
            let detection = Detection { class, confidence, ..flame(left).detection };
            Candidate { detection, change: Some(change), ..flame(left) }
        },
    );
    let command = prop_oneof![
        6 => Just(None),
        1 => Just(Some(Action::Reset)),
        1 => Just(Some(Action::Resume)),
        2 => (1.0..60.0).prop_map(|seconds| Some(Action::Snooze { seconds })),
    ];
    let hour = prop::sample::select(&[3, 12]);
    let picture = prop::sample::select(&[0, 0, 0, 0, 1, 2]);
    let failures = [(); 2].map(|()| prop::bool::weighted(0.1));
    (
        1..45u32,
        prop::collection::vec(candidate, 0..4),
        hour,
        picture,
        failures,
        command,
        prop::option::weighted(0.7, 0.3..1.0f32),
    )
        .prop_map(
            |(
                seconds,
                candidates,
                hour,
                picture,
                [video_is_lost, disk_fails],
                command,
                verifier_score,
            )| Scene {
                seconds,
                candidates,
                hour,
                picture,
                video_is_lost,
                disk_fails,
                verifier_score,
                command,
            },
        )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..seeded() })]

    #[test]
    fn restarts_and_unrelated_reloads_change_no_decision(
        scenes in prop::collection::vec(any_scene(), 1..12),
        interval in 1..150u32,
    ) {
        let configs = [SITE.replacen("[[cameras.zones]]", UNRELATED_ZONE, 1), SITE.into()];
        let [mut steady, mut restarted, mut reloaded] = [SITE; 3].map(Site::new);
        let turn = |site: &Site| {
            let frame = (site.now.as_millis() / FRAME_STEP.as_millis()) as u32;
            frame.is_multiple_of(interval).then_some((frame / interval) as usize)
        };
        for scene in &scenes {
            steady.play(scene, |_| ());
            restarted.play(scene, |site| turn(site).map_or((), |_| site.restart(Duration::ZERO)));
            reloaded.play(scene, |site| turn(site).map_or((), |n| site.reload(&configs[n % 2])));
            for other in [&restarted, &reloaded] {
                prop_assert_eq!(&other.log, &steady.log);
                prop_assert!(other.camera.published_state() == steady.camera.published_state());
            }
        }
    }
}

#[test]
fn a_scheduled_mask_that_applied_before_a_restart_still_applies() {
    let mut site = Site::new(SITE);
    assert_eq!(site.burn(10, 12, &[WELDING_BAY, FLOOR]), ["alarm"]);
    site.restart(Duration::from_secs(60));
    assert_eq!(site.burn(29, 12, &[WELDING_BAY]), [""; 0]);
    assert_eq!(site.burn(2, 12, &[WELDING_BAY]), ["cleared"]);
}

#[test]
fn a_scheduled_mask_that_waits_for_a_fire_goes_on_waiting_but_a_redrawn_one_applies() {
    let mut site = Site::new(SITE);
    assert_eq!(site.burn(10, 3, &[WELDING_BAY]), ["alarm"]);
    site.burn(1, 12, &[WELDING_BAY]);
    site.reload(&SITE.replacen("[[cameras.zones]]", UNRELATED_ZONE, 1));
    assert_eq!(site.burn(60, 12, &[WELDING_BAY]), ["escalated"]);
    site.reload(&SITE.replace("0.45", "0.46"));
    assert_eq!(site.burn(31, 12, &[WELDING_BAY]), ["cleared"]);
}

#[test]
fn a_latch_that_a_reload_turns_on_holds_after_a_restart() {
    let mut site = Site::new(SITE);
    assert_eq!(site.burn(10, 3, &[FLOOR]), ["alarm"]);
    site.burn(5, 3, &[]);
    site.reload(&format!("rules.fire.latch = true\n{SITE}"));
    site.restart(Duration::from_secs(60));
    assert_eq!(site.burn(120, 3, &[]), [""; 0]);
}

#[test]
fn a_snooze_ends_by_the_wall_clock_and_a_fire_that_still_burns_alarms_again() {
    let after = |downtime_s| {
        let mut site = Site::new(SITE);
        site.burn(10, 3, &[FLOOR]);
        site.camera.obey(site.now, site.wall_time(), Action::Snooze { seconds: 100.0 });
        site.restart(Duration::from_secs(downtime_s));
        site.burn(10, 3, &[FLOOR])
    };
    assert_eq!(after(80), [""; 0]);
    assert_eq!([after(95), after(9999)], [["cleared", "alarm"]; 2]);
}

#[test]
fn a_camera_that_was_turned_while_the_daemon_was_down_has_moved_unless_its_address_changed() {
    let faults = |text: &str| {
        let mut site = Site::new(SITE);
        site.burn(20, 3, &[]);
        let state = serde_json::from_str(&site.camera.state().to_json()).unwrap();
        site.camera = Camera::new("nvr", settings(text), state, site.wall_time());
        site.play(&Scene { seconds: 60, picture: 2, ..Scene::default() }, |_| ());
        site.camera.rules().alarm_state().faults
    };
    assert_eq!(faults(SITE), [Fault::Moved]);
    assert_eq!(faults(&SITE.replace("camera/1", "camera/2")), []);
}

#[test]
fn a_zone_that_becomes_a_mask_ends_its_alarm_even_on_a_camera_that_latches() {
    let with_store = |setting| {
        format!("rules.fire.latch = true\n{}", SITE.replace("rules.fire.latch = true", setting))
    };
    let mut site = Site::new(&with_store("rules.fire.latch = false"));
    assert_eq!(site.burn(10, 3, &[STORE]), ["alarm"]);
    site.reload(&with_store("ignore = ['fire']"));
    assert_eq!(site.burn(35, 3, &[STORE]), ["cleared"]);
}

#[test]
fn a_stored_time_that_is_damaged_neither_blinds_the_camera_nor_overflows() {
    for seconds in [9_000_000, u64::MAX] {
        for time in ["/clock", "/rules/last_frame_at", "/rules/faults/last_video_at"] {
            let mut site = Site::new(SITE);
            site.burn(6, 3, &[FLOOR]);
            site.camera.obey(site.now, site.wall_time(), Action::Reset);
            let mut json = serde_json::to_value(site.camera.state()).unwrap();
            json.pointer_mut(time).unwrap()["secs"] = seconds.into();
            let state = CameraState::from_json("hall", &json.to_string());
            site.camera = Camera::new("nvr", settings(SITE), state, site.wall_time());
            site.now = site.camera.clock();
            assert!(site.burn(15, 3, &[FLOOR]).contains(&"alarm"), "{time} at {seconds} s");
        }
    }
}

#[test]
fn a_state_that_is_read_late_brings_its_incident_and_its_snooze() {
    let (mut earlier, mut site) = (Site::new(SITE), Site::new(SITE));
    earlier.burn(10, 3, &[FLOOR]);
    earlier.camera.obey(earlier.now, earlier.wall_time(), Action::Snooze { seconds: 100.0 });
    let state = CameraState::from_json("hall", &earlier.camera.state().to_json());
    site.camera.merge_earlier_state(state, earlier.wall_time());
    assert!(site.camera.published_state() == earlier.camera.published_state());
}
