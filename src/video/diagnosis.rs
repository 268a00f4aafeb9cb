//! Turns GStreamer's errors into errors that name a likely cause, and that hold no password.

use gst::ResourceError;
use gst::prelude::*;

use super::error::Error;
use super::source_element::SOURCE_NAME;
use crate::config::Input;

impl Error {
    /// Errors are first worded for a file. This replaces those whose advice makes no sense for a
    /// camera, such as "remux it".
    pub(super) fn reworded_for(self, input: &Input) -> Self {
        match (input, self) {
            (Input::Http(_), Self::Damaged(_) | Self::NoVideo | Self::NoPicture) => Self::NotMjpeg,
            (Input::Rtsp(..), Self::NoVideo) => Self::NoVideoStream,
            (Input::Rtsp(..), Self::Damaged(cause)) => Self::Connection(cause),
            (_, error) => error,
        }
    }

    /// Classifies an error message from GStreamer's bus. An error from a camera's source element is
    /// a login or network problem, and any other means that the video is damaged.
    pub(super) fn from_bus(message: &gst::message::Error, input: &Input) -> Self {
        let error = message.error();
        // The first line of the debug text is a place in GStreamer's source code, and the second is
        // the cause.
        let debug = message.debug().unwrap_or_default();
        let cause = debug.lines().nth(1).unwrap_or_default();
        let summary = error.message().trim_end_matches('.');
        let text = match cause {
            "" => redact(summary, input),
            cause => redact(&format!("{summary}: {}", cause.trim_end_matches('.')), input),
        };
        let from_camera = input.remote().is_some()
            && message.src().is_some_and(|element| element.name() == SOURCE_NAME);
        if from_camera && error.matches(ResourceError::NotAuthorized) {
            Self::Unauthorized
        } else if from_camera && error.is::<ResourceError>() {
            Self::Connection(text)
        } else if from_camera && cause.contains("reason error") {
            // "reason error" is all that the HTTP source element says about a refused connection or
            // an untrusted certificate.
            Self::Connection("the connection failed".into())
        } else {
            Self::Damaged(text)
        }
    }
}

/// Removes the camera's password from `text`, and also every URL, because a URL's path or query may
/// hold a password.
fn redact(text: &str, input: &Input) -> String {
    let Some(remote) = input.remote() else { return text.into() };
    let text = text.split(", URL:").next().unwrap_or_default();
    let text = match remote.login.as_ref().map(|login| login.password.expose()) {
        Some(password) if !password.is_empty() => text.replace(password, "***"),
        _ => text.into(),
    };
    let is_url = |word: &str| word.contains("://") || word.contains('=');
    let words: Vec<_> = text.split(' ').map(|word| if is_url(word) { "…" } else { word }).collect();
    words.join(" ")
}
