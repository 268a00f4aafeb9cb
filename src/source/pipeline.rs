//! Builds `source → decodebin → appsink`.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use gst::prelude::*;
use gst::{ElementFactory, PadProbeReturn, PadProbeType};
use image::metadata::Orientation;
use parking_lot::Mutex;

use super::{Error, decoder, frame, input};
use crate::config::Input;

const STOP_DEADLINE: Duration = Duration::from_secs(3);
/// Drops a buffer in a probe. `Drop` itself makes GStreamer 1.22 log a critical warning each time.
pub(super) const DISCARD: PadProbeReturn = PadProbeReturn::Handled;

/// What GStreamer's threads have noticed.
#[derive(Default)]
pub(super) struct Notes {
    /// Video data has arrived since this was last cleared.
    pub receiving: bool,
    /// The decoder has been fed since this was last cleared.
    pub decoding: bool,
    /// Its name, and whether it is hardware.
    pub decoder: Option<(String, bool)>,
    /// Frames are dropped to the analysis rate before the decoder, which MJPEG allows.
    pub sampled_early: bool,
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
    pub fn build(input: &Input, try_hardware: bool) -> Result<Self, Error> {
        let live = input.remote().is_some();
        let notes = Arc::default();
        let source = input::build(input, &notes)?;
        let decoder = decoder::build(live, try_hardware, &notes)?;
        let sink = sink(live, &notes)?;
        let inner = gst::Pipeline::new();
        inner.add_many([&source, &decoder, sink.upcast_ref()])?;
        match input {
            Input::Rtsp(..) => {
                // A camera that changes its SSRC gets a second pad, which needs somewhere to go.
                let funnel = ElementFactory::make("funnel").build()?;
                inner.add(&funnel)?;
                funnel.link(&decoder)?;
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
                jpeg.link(&decoder)?;
                link_each_pad(&parts, move || jpeg.static_pad("sink"));
            }
            Input::File { .. } => source.link(&decoder)?,
        }
        if let Some(pad) = decoder.static_pad("sink").filter(|_| live) {
            let noted = notes.clone();
            pad.add_probe(PadProbeType::BUFFER | PadProbeType::BUFFER_LIST, move |_, _| {
                noted.lock().receiving = true;
                PadProbeReturn::Ok
            });
        }
        route_tracks(&decoder, &sink, &notes);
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

fn sink(live: bool, notes: &Arc<Mutex<Notes>>) -> Result<gst_app::AppSink, Error> {
    let sink = gst_app::AppSink::builder()
        .caps(&gst::Caps::new_empty_simple("video/x-raw"))
        .sync(false)
        .async_(false)
        .enable_last_sample(false)
        .max_buffers(2)
        .drop(live)
        .build();
    let pad = sink.static_pad("sink").ok_or(Error::Setup("appsink has no pad".into()))?;
    let notes = notes.clone();
    let watched = PadProbeType::EVENT_DOWNSTREAM | PadProbeType::QUERY_DOWNSTREAM;
    pad.add_probe(watched, move |_, probe| {
        if let Some(gst::EventView::Tag(tags)) = probe.event().map(|event| event.view())
            && let Some(tag) = tags.tag().get::<gst::tags::ImageOrientation>()
        {
            notes.lock().orientation = frame::orientation(tag.get());
        }
        // Saying that we read any stride spares the decoder a copy of every frame.
        if let Some(gst::QueryViewMut::Allocation(query)) = probe.query_mut().map(|q| q.view_mut())
        {
            query.add_allocation_meta::<gst_video::VideoMeta>(None);
            return PadProbeReturn::Handled;
        }
        PadProbeReturn::Ok
    });
    Ok(sink)
}

/// Links the first video track to the sink, and discards the rest.
fn route_tracks(decoder: &gst::Element, sink: &gst_app::AppSink, notes: &Arc<Mutex<Notes>>) {
    let Some(target) = sink.static_pad("sink") else { return };
    let (linked, noted) = (target.clone(), notes.clone());
    decoder.connect_no_more_pads(move |_| noted.lock().lacks_video = !linked.is_linked());
    let notes = notes.clone();
    decoder.connect_pad_added(move |_, pad| {
        let (wanted, notes) = (pad.link(&target).is_ok(), notes.clone());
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
