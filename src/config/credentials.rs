//! A user name and a password that can't be logged by accident.

use secrecy::{ExposeSecret, SecretString};

/// A password, which `Debug` hides. Unlike a bare [`SecretString`] it can be compared, so that a
/// reload notices a new password.
#[derive(Clone, Debug, Default)]
pub struct Secret(SecretString);

impl Secret {
    pub(super) fn new(text: impl Into<SecretString>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        self.expose() == other.expose()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Login {
    pub username: String,
    pub password: Secret,
}
