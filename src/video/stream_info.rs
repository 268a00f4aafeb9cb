//! What GStreamer's threads have found out about the stream of one connection.

use std::time::Duration;

use image::metadata::Orientation;

/// Written by callbacks on GStreamer's threads, and read by the thread that polls the connection.
#[derive(Default)]
pub(super) struct StreamInfo {
    /// Data has arrived from the camera since the connection last cleared this flag.
    pub has_new_data: bool,
    /// The name of a video codec in the stream for which GStreamer has no decoder.
    pub undecodable: Option<String>,
    /// All tracks are known, and none is video that can be decoded.
    pub lacks_video: bool,
    /// No track that an RTSP server has listed so far is video.
    pub describes_no_video: bool,
    /// The rotation that the stream's tags ask for, as in a recording from a phone.
    pub orientation: Option<Orientation>,
    /// The demuxer's input pad, whose state shows whether the demuxer is still reading.
    pub demuxer: Option<gst::Pad>,
    /// The container stores its duration, so the duration that GStreamer reports is no estimate.
    pub states_length: bool,
    /// The end time of the latest buffer on any track, audio included.
    pub reached: Duration,
}
