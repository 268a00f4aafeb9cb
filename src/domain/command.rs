//! What a person asks of a camera, over MQTT or in the console.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Map;

/// The size of the largest command that is read.
pub const MAX_BYTES: usize = 4096;
pub const LONGEST_SNOOZE: Duration = Duration::from_hours(8);
const DEFAULT_SNOOZE_S: f64 = 900.0;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(tag = "action", rename_all = "lowercase")]
pub enum Action {
    Reset,
    Test,
    Snooze {
        #[serde(default = "default_snooze")]
        seconds: f64,
    },
    Resume,
}

fn default_snooze() -> f64 {
    DEFAULT_SNOOZE_S
}

#[derive(Debug, PartialEq)]
pub struct Command {
    pub camera: String,
    pub action: Action,
    /// Where the command came from, such as MQTT or the console. The journal records this.
    pub origin: &'static str,
}

impl Action {
    /// Parses a command's JSON. The error is the reason to give to the sender.
    pub fn read(payload: &[u8]) -> Result<Self, &'static str> {
        if payload.len() > MAX_BYTES {
            return Err("it is over the limit of 4 KiB");
        }
        let advice =
            r#"send {"action": "reset"}, or "test", "resume", or "snooze" with "seconds": N"#;
        let payload = payload.strip_prefix("\u{feff}".as_bytes()).unwrap_or(payload);
        let fields: Map<_, _> = serde_json::from_slice(payload).map_err(|_| advice)?;
        let has_unknown_key = fields.keys().any(|key| key != "action" && key != "seconds");
        match serde_json::from_value(fields.into()).map_err(|_| advice)? {
            // With a misspelt `seconds` key, the snooze would silently get the default length.
            Self::Snooze { .. } if has_unknown_key => Err(advice),
            Self::Snooze { seconds }
                if !(1.0..=LONGEST_SNOOZE.as_secs_f64()).contains(&seconds) =>
            {
                Err("a snooze lasts from 1 to 28800 seconds")
            }
            action => Ok(action),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::domain::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_number_of_seconds_is_refused_or_makes_a_duration(number in "-?[0-9]{0,6}(\\.[0-9]{0,3})?(e-?[0-9]{1,3})?") {
            let command = format!(r#"{{"action": "snooze", "seconds": {number}}}"#);
            if let Ok(Action::Snooze { seconds }) = Action::read(command.as_bytes()) {
                prop_assert!(Duration::from_secs_f64(seconds) <= LONGEST_SNOOZE);
            }
        }
    }

    #[test]
    fn only_the_four_actions_are_commands_and_a_snooze_always_ends() {
        let read = |text: &str| Action::read(text.as_bytes()).ok();
        let snooze =
            |seconds: &str| read(&format!(r#"{{"action": "snooze", "seconds": {seconds}}}"#));
        assert_eq!(
            read("\u{feff}{\"action\": \"reset\", \"seconds\": 5}\r\n"),
            Some(Action::Reset)
        );
        assert_eq!(read(r#"{"action": "snooze"}"#), Some(Action::Snooze { seconds: 900.0 }));
        assert_eq!(snooze("28800"), Some(Action::Snooze { seconds: 28800.0 }));
        assert_eq!(["0", "-5", "28801", "1e999", "\"60\"", "null"].map(snooze), [None; 6]);
        assert_eq!([r#"{"action": "snooze", "minutes": 1}"#, r#"["reset"]"#].map(read), [None; 2]);
        let padded = format!(r#"{{"action": "reset"}}{}"#, " ".repeat(MAX_BYTES));
        for bad in ["", "reset", "{}", "{\"action\": \"arm\"}", &"[".repeat(4000), &padded] {
            assert_eq!(read(bad), None);
        }
    }
}
