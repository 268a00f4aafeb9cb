//! An MQTT message, and the prefix of firewatchd's topics.

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Message {
    pub topic: String,
    pub payload: Vec<u8>,
    pub retain: bool,
}

pub(super) fn topic(node: &str, rest: &str) -> String {
    format!("firewatchd/{node}/{rest}")
}
