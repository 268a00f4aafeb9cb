//! The GStreamer elements of one connection: `source → decodebin → appsink`. The frames that reach
//! the appsink are still compressed.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use gst::prelude::*;
use gst::{ElementFactory, PadProbeReturn, PadProbeType};
use parking_lot::Mutex;

use super::error::Error;
use super::stream_info::StreamInfo;
use super::{demux, frame, source_element};
use crate::config::Input;

/// How long to wait for the elements to stop before going on without them.
const STOP_DEADLINE: Duration = Duration::from_secs(3);
/// What a pad probe returns in order to drop a buffer. `PadProbeReturn::Drop` would make GStreamer
/// 1.22 log a critical warning each time.
const DISCARD: PadProbeReturn = PadProbeReturn::Handled;

pub(super) struct ElementGraph {
    pub pipeline: gst::Pipeline,
    pub sink: gst_app::AppSink,
    pub info: Arc<Mutex<StreamInfo>>,
}

impl ElementGraph {
    pub fn build(input: &Input) -> Result<Self, Error> {
        let is_live = input.remote().is_some();
        let info = Arc::default();
        let source = source_element::build(input, &info)?;
        let demuxer = demux::build(&info)?;
        let sink = sink(&info)?;
        let pipeline = gst::Pipeline::new();
        pipeline.add_many([&source, &demuxer, sink.upcast_ref()])?;
        match input {
            Input::Rtsp(..) => {
                // When a camera changes its RTP stream id (SSRC), the source adds a second pad. The
                // funnel joins all such pads into the demuxer's one input.
                let funnel = ElementFactory::make("funnel").build()?;
                pipeline.add(&funnel)?;
                funnel.link(&demuxer)?;
                link_each_pad(&source, move || funnel.request_pad_simple("sink_%u"));
            }
            Input::Http(_) => {
                // Requiring a multipart stream rejects the URL of a snapshot or a recording, which
                // decodebin would accept as live video.
                let parts = ElementFactory::make("multipartdemux").build()?;
                // Some cameras misspell the content type of each part, so every part is declared to
                // be a JPEG.
                let jpeg = ElementFactory::make("capssetter")
                    .property("caps", gst::Caps::new_empty_simple("image/jpeg"))
                    .property("join", false)
                    .property("replace", true)
                    .build()?;
                pipeline.add_many([&parts, &jpeg])?;
                source.link(&parts)?;
                jpeg.link(&demuxer)?;
                link_each_pad(&parts, move || jpeg.static_pad("sink"));
            }
            Input::File { .. } => source.link(&demuxer)?,
        }
        if let Some(pad) = demuxer.static_pad("sink").filter(|_| is_live) {
            let shared_info = info.clone();
            pad.add_probe(PadProbeType::BUFFER | PadProbeType::BUFFER_LIST, move |_, _| {
                shared_info.lock().has_new_data = true;
                PadProbeReturn::Ok
            });
        }
        route_tracks(&demuxer, &sink, &info);
        Ok(Self { pipeline, sink, info })
    }
}

impl Drop for ElementGraph {
    fn drop(&mut self) {
        // Stopping can hang on a dead camera. The elements are stopped on another thread, so that a
        // hang can't prevent reconnecting.
        let (pipeline, (done, finished)) = (self.pipeline.clone(), mpsc::channel());
        let stop = move || done.send(pipeline.set_state(gst::State::Null));
        if std::thread::Builder::new().spawn(stop).is_err()
            || finished.recv_timeout(STOP_DEADLINE).is_err()
        {
            tracing::warn!("the pipeline did not stop in time, and is left behind");
        }
    }
}

fn link_each_pad(
    element: &gst::Element,
    target: impl Fn() -> Option<gst::Pad> + Send + Sync + 'static,
) {
    element.connect_pad_added(move |_, pad| {
        // A failed link needs no handling here: the element posts a "not linked" error.
        target().map(|target| pad.link(&target));
    });
}

fn sink(info: &Arc<Mutex<StreamInfo>>) -> Result<gst_app::AppSink, Error> {
    let sink = gst_app::AppSink::builder()
        .sync(false)
        .async_(false)
        .enable_last_sample(false)
        // A recording that was cut between keyframes can be decoded only with the frames from
        // before its start time, so those are kept.
        .drop_out_of_segment(false)
        // A full queue blocks and drops nothing, because one missing frame would corrupt all frames
        // up to the next keyframe.
        .max_buffers(16)
        .build();
    let pad = sink.static_pad("sink").ok_or(Error::Setup("appsink has no pad".into()))?;
    let info = info.clone();
    pad.add_probe(PadProbeType::EVENT_DOWNSTREAM, move |_, probe| {
        if let Some(gst::EventView::Tag(tags)) = probe.event().map(|event| event.view())
            && let Some(tag) = tags.tag().get::<gst::tags::ImageOrientation>()
        {
            info.lock().orientation = frame::orientation(tag.get());
        }
        PadProbeReturn::Ok
    });
    Ok(sink)
}

/// Links the first video track to the sink, and discards the other tracks' data.
fn route_tracks(demuxer: &gst::Element, sink: &gst_app::AppSink, info: &Arc<Mutex<StreamInfo>>) {
    let Some(target) = sink.static_pad("sink") else { return };
    let (linked, shared_info) = (target.clone(), info.clone());
    demuxer.connect_no_more_pads(move |_| shared_info.lock().lacks_video = !linked.is_linked());
    let info = info.clone();
    demuxer.connect_pad_added(move |_, pad| {
        let caps = pad.current_caps().unwrap_or_else(|| pad.query_caps(None));
        let kind = caps.structure(0).and_then(|format| format.name().split('/').next());
        let wanted = matches!(kind, Some("video" | "image")) && pad.link(&target).is_ok();
        let info = info.clone();
        pad.add_probe(PadProbeType::BUFFER, move |pad, probe| {
            if let Some(end) = probe.buffer().and_then(|buffer| end_time(pad, buffer)) {
                let mut info = info.lock();
                info.reached = info.reached.max(end);
            }
            if wanted { PadProbeReturn::Ok } else { DISCARD }
        });
    });
}

/// When `buffer` ends, for comparing with the file's stated duration. Some containers state their
/// duration in timestamps and some in stream time, so this is the later of the two.
fn end_time(pad: &gst::Pad, buffer: &gst::Buffer) -> Option<Duration> {
    let end = buffer.pts()?.saturating_add(buffer.duration().unwrap_or_default());
    let event = pad.sticky_event::<gst::event::Segment>(0)?;
    let in_stream = event.segment().downcast_ref::<gst::ClockTime>()?.to_stream_time(buffer.pts());
    Some(end.max(in_stream.unwrap_or_default()).into())
}
