//! Home Assistant's MQTT discovery: describes each camera as a device with sensors and buttons.

use serde_json::{Value, json};

use super::message;
use crate::config::shard::stable_hash;

/// Home Assistant publishes `online` here when it starts, and then needs the descriptions again.
pub(super) const BIRTH_TOPIC: &str = "homeassistant/status";

/// The id is a hash, because Home Assistant allows few characters in an id, while node and camera
/// names may contain almost any.
fn device_id(node: &str, camera: &str) -> String {
    format!("firewatchd_{:016x}", stable_hash(&format!("{node}/{camera}")))
}

pub(super) fn topic(node: &str, camera: &str) -> String {
    format!("homeassistant/device/{}/config", device_id(node, camera))
}

pub(super) fn describe(node: &str, camera: &str, status_topic: &str) -> Vec<u8> {
    let topic = |leaf| message::topic(node, &format!("{camera}/{leaf}"));
    let sensor = |name, class, key| {
        json!({
            "platform": "binary_sensor", "name": name, "device_class": class,
            "state_topic": topic("state"),
            "value_template": format!("{{{{ 'ON' if value_json.get('{key}') else 'OFF' }}}}"),
        })
    };
    let button = |name, action| {
        json!({
            "platform": "button", "name": name, "command_topic": topic("command"),
            "payload_press": json!({"action": action}).to_string(),
        })
    };
    let mut problem = sensor("Problem", Some("problem"), "faults");
    problem["json_attributes_topic"] = topic("state").into();
    let snapshot = json!({
        "platform": "image", "name": "Last alarm", "image_topic": topic("snapshot"),
        "content_type": "image/jpeg",
    });
    let (id, version) = (device_id(node, camera), env!("CARGO_PKG_VERSION"));
    let components = [
        ("flame", sensor("Flame", Some("heat"), "fire")),
        ("smoke", sensor("Smoke", Some("smoke"), "smoke")),
        ("problem", problem),
        ("snoozed", sensor("Snoozed", None, "snoozed_until")),
        ("snapshot", snapshot),
        ("reset", button("Reset", "reset")),
        ("drill", button("Drill", "test")),
        ("snooze", button("Snooze", "snooze")),
        ("resume", button("Resume", "resume")),
    ];
    let completed = components.map(|(key, mut component)| {
        component["unique_id"] = format!("{id}_{key}").into();
        component["qos"] = 1.into();
        (key, component)
    });
    let config = json!({
        "device": {
            "identifiers": [id], "name": camera, "model": format!("firewatchd on {node}"),
            "sw_version": version,
        },
        "origin": {"name": "firewatchd", "sw_version": version},
        // Availability follows the daemon and not the camera's health, because an alarm must stay
        // visible after the fire has destroyed the camera.
        "availability_topic": status_topic,
        "components": Value::from_iter(completed),
    });
    config.to_string().into_bytes()
}
