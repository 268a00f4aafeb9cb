//! Why a stream stopped, in words that hold no password.

use std::time::Duration;

use gst::ResourceError;
use gst::prelude::*;

use super::decoder::MAX_PIXELS;
use super::input::SOURCE;
use crate::config::Input;

const REMUX: &str = "if it plays in a player, remux it: ffmpeg -i FILE -map 0:v:0 -c copy out.mkv";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("GStreamer is incomplete ({0}); run deploy/install-deps")]
    Setup(String),
    #[error(
        "the camera refused the login; check `username` and `password`. If they are right, let \
         the camera accept MD5 digests, as SHA-256 alone is not supported"
    )]
    Unauthorized,
    #[error("{0}; check the url, the network and, for TLS, `ca_file`")]
    Connection(String),
    #[error("{0}; check the path and its permissions")]
    Unreadable(std::io::Error),
    #[error("the file is empty; export or copy the recording again")]
    Empty,
    #[error(
        "the file is truncated: it stops at {reached:.1?} of {stated:.1?}; export or copy the \
         recording again"
    )]
    Truncated { reached: Duration, stated: Duration },
    #[error("not a video, or a truncated or damaged one ({0}); {REMUX}")]
    Damaged(String),
    #[error("there is no video in it that GStreamer finds; {REMUX}")]
    NoVideo,
    #[error("there is no video in it; give the url of a stream that has a picture")]
    NoVideoStream,
    #[error("not an MJPEG stream; give the stream's url, not a snapshot's, a page's or a file's")]
    NotMjpeg,
    #[error("no decoder for {0}; run deploy/install-deps, or choose H.264, H.265 or MJPEG")]
    NoDecoder(String),
    #[error("no video data for {0:.0?}; check the camera; RTSP may need transport = \"udp\"")]
    Silent(Duration),
    #[error("data arrives but no keyframe; set the camera's keyframe interval to a few seconds")]
    NoKeyframe,
    #[error("the decoder gives no picture; choose H.264, H.265 or MJPEG")]
    NoPicture,
    #[error("the picture is over the limit of {} megapixels; use a smaller stream", MAX_PIXELS / 1_000_000)]
    TooLarge,
    #[error("cannot read a decoded frame: {0}")]
    Frame(String),
}

impl From<gst::glib::BoolError> for Error {
    fn from(error: gst::glib::BoolError) -> Self {
        Self::Setup(error.to_string())
    }
}

impl Error {
    /// Swaps a cause and cure that suit a file for those that suit `input`.
    pub(super) fn suited_to(self, input: &Input) -> Self {
        match (input, self) {
            (Input::Http(_), Self::Damaged(_) | Self::NoVideo | Self::NoPicture) => Self::NotMjpeg,
            (Input::Rtsp(..), Self::NoVideo) => Self::NoVideoStream,
            (Input::Rtsp(..), Self::Damaged(cause)) => Self::Connection(cause),
            (_, error) => error,
        }
    }

    pub(super) fn from_bus(message: &gst::message::Error, input: &Input) -> Self {
        let error = message.error();
        // The first line of the debug text is a place in GStreamer's source. The cause follows.
        let debug = message.debug().unwrap_or_default();
        let cause = debug.lines().nth(1).unwrap_or_default();
        let summary = error.message().trim_end_matches('.');
        let text = match cause {
            "" => redact(summary, input),
            cause => redact(&format!("{summary}: {}", cause.trim_end_matches('.')), input),
        };
        let from_camera = input.remote().is_some()
            && message.src().is_some_and(|element| element.name() == SOURCE);
        if from_camera && error.matches(ResourceError::NotAuthorized) {
            Self::Unauthorized
        } else if from_camera && error.is::<ResourceError>() {
            Self::Connection(text)
        } else if from_camera && cause.contains("reason error") {
            // All that the HTTP source says of a refused connection or an untrusted certificate.
            Self::Connection("the connection failed".into())
        } else {
            Self::Damaged(text)
        }
    }
}

/// Drops URLs, whose path or query may hold a password, and the password itself.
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
