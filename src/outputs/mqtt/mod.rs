//! The MQTT output: delivers events and state to the broker through any outage, and receives
//! commands from it.

mod check;
mod client;
mod connect;
mod connection;
mod discovery;
mod error;
mod listener;
mod message;
mod outbox;
mod publisher;

pub use self::check::check;
pub use self::client::MqttClient;
pub use self::publisher::Publisher;
