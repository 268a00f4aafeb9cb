//! What subscribers send to `<camera>/command`.

use serde::Deserialize;

use super::Message;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(tag = "action", rename_all = "lowercase")]
pub enum Action {
    Reset,
}

#[derive(Debug, PartialEq)]
pub struct Command {
    pub camera: String,
    pub action: Action,
}

impl Command {
    pub(super) fn read(message: &Message) -> Result<Self, &'static str> {
        // The broker would repeat it at every connect, and end an alarm that nobody has seen.
        if message.retain {
            return Err("it is retained; publish it without that flag");
        }
        let action =
            serde_json::from_slice(&message.payload).map_err(|_| r#"send {"action": "reset"}"#)?;
        Ok(Self { camera: message.topic.rsplit('/').nth(1).unwrap_or_default().into(), action })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_fresh_reset_is_a_command() {
        let read = |payload: &str, retain| {
            let topic = "firewatchd/nvr/dock/command".into();
            Command::read(&Message { topic, payload: payload.into(), retain }).ok()
        };
        let reset = "{\"action\": \"reset\", \"seconds\": 5}\n";
        assert_eq!(
            read(reset, false),
            Some(Command { camera: "dock".into(), action: Action::Reset })
        );
        assert_eq!(read(reset, true), None);
        for bad in ["", "reset", "{}", "{\"action\": \"arm\"}", &"[".repeat(9999)] {
            assert_eq!(read(bad, false), None);
        }
    }
}
