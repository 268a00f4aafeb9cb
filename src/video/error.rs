//! Why video could not be received or decoded. Each message says what the user can do.

use std::time::Duration;

use super::size_limit::MAX_PIXELS;

const REMUX_ADVICE: &str =
    "if it plays in a player, remux it: ffmpeg -i FILE -map 0:v:0 -c copy out.mkv";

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
    #[error("not a video, or a truncated or damaged one ({0}); {REMUX_ADVICE}")]
    Damaged(String),
    #[error("there is no video in it that GStreamer finds; {REMUX_ADVICE}")]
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
