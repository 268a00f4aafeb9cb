//! Builds `source → decodebin → appsink`.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use gst::prelude::*;
use gst::{ElementFactory, PadProbeReturn, PadProbeType};
use image::metadata::Orientation;
use parking_lot::Mutex;

use super::{Error, demux, frame, input};
use crate::config::Input;

const STOP_DEADLINE: Duration = Duration::from_secs(3);
/// Drops a buffer in a probe. `Drop` itself makes GStreamer 1.22 log a critical warning each time.
const DISCARD: PadProbeReturn = PadProbeReturn::Handled;

/// What GStreamer's threads have noticed.
#[derive(Default)]
pub(super) struct Notes {
    /// Video data has arrived since this was last cleared.
    pub receiving: bool,
    pub undecodable: Option<String>,
    /// All tracks are known, and none is video that we can decode.
    pub lacks_video: bool,
    /// No track that an RTSP server has listed so far is video.
    pub describes_no_video: bool,
    pub orientation: Option<Orientation>,
    /// The pad through which a demuxer reads.
    pub demuxer: Option<gst::Pad>,
    /// The container's duration is a fact, not an estimate.
    pub states_length: bool,
    /// The end of the latest buffer on any track.
    pub reached: Duration,
}

pub(super) struct Pipeline {
    pub inner: gst::Pipeline,
    pub sink: gst_app::AppSink,
    pub notes: Arc<Mutex<Notes>>,
}

impl Pipeline {
    pub fn build(input: &Input) -> Result<Self, Error> {
        let live = input.remote().is_some();
        let notes = Arc::default();
        let source = input::build(input, &notes)?;
        let demuxer = demux::build(&notes)?;
        let sink = sink(&notes)?;
        let inner = gst::Pipeline::new();
        inner.add_many([&source, &demuxer, sink.upcast_ref()])?;
        match input {
            Input::Rtsp(..) => {
                // A camera that changes its SSRC gets a second pad, which needs somewhere to go.
                let funnel = ElementFactory::make("funnel").build()?;
                inner.add(&funnel)?;
                funnel.link(&demuxer)?;
                link_each_pad(&source, move || funnel.request_pad_simple("sink_%u"));
            }
            Input::Http(_) => {
                // Not left to decodebin, which would take a snapshot or a recording for live video.
                let parts = ElementFactory::make("multipartdemux").build()?;
                // Cameras misspell the type of each part.
                let jpeg = ElementFactory::make("capssetter")
                    .property("caps", gst::Caps::new_empty_simple("image/jpeg"))
                    .property("join", false)
                    .property("replace", true)
                    .build()?;
                inner.add_many([&parts, &jpeg])?;
                source.link(&parts)?;
                jpeg.link(&demuxer)?;
                link_each_pad(&parts, move || jpeg.static_pad("sink"));
            }
            Input::File { .. } => source.link(&demuxer)?,
        }
        if let Some(pad) = demuxer.static_pad("sink").filter(|_| live) {
            let noted = notes.clone();
            pad.add_probe(PadProbeType::BUFFER | PadProbeType::BUFFER_LIST, move |_, _| {
                noted.lock().receiving = true;
                PadProbeReturn::Ok
            });
        }
        route_tracks(&demuxer, &sink, &notes);
        Ok(Self { inner, sink, notes })
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        // Stopping can hang on a dead camera, which must not keep us from trying it again.
        let (pipeline, (done, finished)) = (self.inner.clone(), mpsc::channel());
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
        // On failure the element reports that it is not linked.
        target().map(|target| pad.link(&target));
    });
}

fn sink(notes: &Arc<Mutex<Notes>>) -> Result<gst_app::AppSink, Error> {
    let sink = gst_app::AppSink::builder()
        .sync(false)
        .async_(false)
        .enable_last_sample(false)
        // A recording that was cut between keyframes needs frames from before its start.
        .drop_out_of_segment(false)
        // It must not leak: a missing frame would smear the rest.
        .max_buffers(16)
        .build();
    let pad = sink.static_pad("sink").ok_or(Error::Setup("appsink has no pad".into()))?;
    let notes = notes.clone();
    pad.add_probe(PadProbeType::EVENT_DOWNSTREAM, move |_, probe| {
        if let Some(gst::EventView::Tag(tags)) = probe.event().map(|event| event.view())
            && let Some(tag) = tags.tag().get::<gst::tags::ImageOrientation>()
        {
            notes.lock().orientation = frame::orientation(tag.get());
        }
        PadProbeReturn::Ok
    });
    Ok(sink)
}

/// Links the first video track to the sink, and discards the rest.
fn route_tracks(demuxer: &gst::Element, sink: &gst_app::AppSink, notes: &Arc<Mutex<Notes>>) {
    let Some(target) = sink.static_pad("sink") else { return };
    let (linked, noted) = (target.clone(), notes.clone());
    demuxer.connect_no_more_pads(move |_| noted.lock().lacks_video = !linked.is_linked());
    let notes = notes.clone();
    demuxer.connect_pad_added(move |_, pad| {
        let caps = pad.current_caps().unwrap_or_else(|| pad.query_caps(None));
        let kind = caps.structure(0).and_then(|format| format.name().split('/').next());
        let wanted = matches!(kind, Some("video" | "image")) && pad.link(&target).is_ok();
        let notes = notes.clone();
        pad.add_probe(PadProbeType::BUFFER, move |pad, probe| {
            if let Some(end) = probe.buffer().and_then(|buffer| end_time(pad, buffer)) {
                let mut notes = notes.lock();
                notes.reached = notes.reached.max(end);
            }
            if wanted { PadProbeReturn::Ok } else { DISCARD }
        });
    });
}

/// Some containers count their duration in timestamps and some in stream time, so take the later.
fn end_time(pad: &gst::Pad, buffer: &gst::Buffer) -> Option<Duration> {
    let end = buffer.pts()?.saturating_add(buffer.duration().unwrap_or_default());
    let event = pad.sticky_event::<gst::event::Segment>(0)?;
    let in_stream = event.segment().downcast_ref::<gst::ClockTime>()?.to_stream_time(buffer.pts());
    Some(end.max(in_stream.unwrap_or_default()).into())
}
