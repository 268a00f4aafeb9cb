//! Why the broker could not be used. Each message says what to check.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}; check mqtt.url, and that the broker is running")]
    Unreachable(String),
    #[error("{0}; check mqtt.ca_file, and that the url's host is the one in the certificate")]
    Tls(String),
    #[error("the broker refused the login; check mqtt.username and mqtt.password")]
    Login,
    #[error("the broker declined to connect ({0}); it must allow QoS 1 and retained messages")]
    Declined(String),
    #[error("the connection broke ({0}); see the broker's log, and check mqtt:// against mqtts://")]
    Broken(String),
    #[error("the broker refused {topic} ({reason}); allow that topic in the broker's ACL")]
    Refused { topic: String, reason: String },
}
