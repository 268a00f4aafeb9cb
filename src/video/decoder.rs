//! Decodes packets on the caller's thread, so that the caller decides which ones, and when.

use std::sync::Arc;
use std::time::Duration;

use gst::prelude::*;
use gst::{ClockTime, ElementFactory, ElementFactoryType, PadDirection};
use parking_lot::Mutex;

use super::error::Error;
use super::frame::Frame;
use super::packet::Packet;
use super::property::set_if_present;

/// 8K is just within it.
pub(super) const MAX_PIXELS: usize = 36_000_000;
/// A thread costs memory and a frame of delay, and one keeps up with this many pixels a frame.
const PIXELS_A_THREAD: usize = 2_200_000;
const MAX_THREADS: usize = 4;
/// A decoder that gives nothing for this much video never will.
const UNDECODED: Duration = Duration::from_secs(10);

/// Ranks hardware decoders first, unless the user has ranked them through GStreamer.
pub(super) fn prefer_hardware() {
    if std::env::var_os("GST_PLUGIN_FEATURE_RANK").is_some() {
        return;
    }
    let kind = ElementFactoryType::DECODER | ElementFactoryType::HARDWARE;
    for factory in ElementFactory::factories_with_type(kind, gst::Rank::NONE) {
        if is_hardware(&factory) && factory.can_src_any_caps(&in_main_memory()) {
            factory.set_rank(factory.rank().max(gst::Rank::PRIMARY + 1));
        }
    }
}

fn is_hardware(factory: &ElementFactory) -> bool {
    factory.klass().contains("Hardware")
}

fn in_main_memory() -> gst::Caps {
    gst::Caps::new_empty_simple("video/x-raw")
}

fn pixels(caps: &gst::CapsRef) -> usize {
    let side = |name| caps.structure(0).and_then(|format| format.get::<i32>(name).ok());
    ["width", "height"].map(|name| side(name).unwrap_or(0).unsigned_abs() as usize).iter().product()
}

fn choose(packet: &Packet, try_hardware: bool) -> Option<ElementFactory> {
    if packet.format() == "video/x-raw" {
        return ElementFactory::find("identity");
    }
    let all = ElementFactory::factories_with_type(ElementFactoryType::DECODER, gst::Rank::MARGINAL);
    all.into_iter()
        .filter(|factory| try_hardware || !is_hardware(factory))
        .filter(|factory| factory.can_sink_all_caps(&packet.caps))
        .filter(|factory| factory.can_src_any_caps(&in_main_memory()))
        .max_by_key(|factory| (factory.rank(), std::cmp::Reverse(factory.name())))
}

#[derive(Default)]
struct Output {
    samples: Vec<gst::Sample>,
    is_too_large: bool,
}

/// One decoder element, for one format of video.
pub struct Decoder {
    element: gst::Element,
    factory: ElementFactory,
    feed: gst::Pad,
    catcher: gst::Pad,
    output: Arc<Mutex<Output>>,
    latest: Packet,
    keyframe_at: Option<Duration>,
    /// The time of its first packet, until it has given a picture.
    silent_since: Option<Duration>,
}

impl Decoder {
    /// For the video that `first` is from. One thread does, unless it is to decode `every_frame`.
    pub fn open(first: &Packet, try_hardware: bool, every_frame: bool) -> Result<Self, Error> {
        let size = pixels(&first.caps);
        if size > MAX_PIXELS {
            return Err(Error::TooLarge);
        }
        let factory =
            choose(first, try_hardware).ok_or_else(|| Error::NoDecoder(first.format().into()))?;
        let output = Arc::default();
        let decoder = Self {
            element: factory.create().build()?,
            factory,
            feed: gst::Pad::builder(PadDirection::Src).build(),
            catcher: catcher(&output),
            output,
            latest: first.clone(),
            keyframe_at: None,
            silent_since: Some(first.at),
        };
        // Left alone, each decoder starts a thread for every core.
        let wanted = if every_frame { size.div_ceil(PIXELS_A_THREAD) } else { 1 };
        let threads =
            wanted.clamp(1, MAX_THREADS.min(crate::domain::cores::available())).to_string();
        for (property, value) in [
            ("max-threads", &*threads),
            ("threads", &*threads),
            ("thread-type", "frame"),
            // Half-decoded frames are grey and smeared, like smoke.
            ("output-corrupt", "false"),
            ("max-errors", "-1"),
        ] {
            set_if_present(&decoder.element, property, value);
        }
        // On failure, the first packet fails too, and is blamed on the right decoder.
        let _ = decoder.start();
        Ok(decoder)
    }

    fn start(&self) -> Option<()> {
        self.feed.link(&self.element.static_pad("sink")?).ok()?;
        self.element.static_pad("src")?.link(&self.catcher).ok()?;
        self.catcher.set_active(true).ok()?;
        self.element.set_state(gst::State::Playing).ok()?;
        self.feed.set_active(true).ok()?;
        self.feed.push_event(gst::event::StreamStart::new("video"));
        self.feed.push_event(gst::event::Caps::new(&self.latest.caps));
        self.begin_segment();
        Some(())
    }

    fn begin_segment(&self) {
        self.feed.push_event(gst::event::Segment::new(&gst::FormattedSegment::<ClockTime>::new()));
    }

    /// The element's name.
    pub fn name(&self) -> String {
        self.factory.name().into()
    }

    pub fn is_hardware(&self) -> bool {
        is_hardware(&self.factory)
    }

    /// A new format can start only at a keyframe. In between, parsers just learn more about it.
    pub fn suits(&self, packet: &Packet) -> bool {
        !packet.is_keyframe || self.feed.current_caps().as_ref() == Some(&packet.caps)
    }

    /// The frames that are ready. A decoder may hold some back until it has later packets.
    pub fn decode(&mut self, packet: &Packet) -> Result<Vec<Frame>, Error> {
        let mut buffer = packet.buffer.copy();
        let stamped = buffer.make_mut();
        stamped.set_pts(ClockTime::try_from(packet.shown_at()).ok());
        stamped.set_dts(None);
        stamped.unset_flags(gst::BufferFlags::DISCONT | gst::BufferFlags::DECODE_ONLY);
        self.latest = packet.clone();
        if packet.is_keyframe {
            self.keyframe_at = Some(packet.shown_at());
        }
        let flow = self.feed.push(buffer);
        let frames = self.collect()?;
        flow.map_err(|error| Error::Damaged(format!("{} fails: {error}", self.name())))?;
        match self.silent_since {
            Some(since) if packet.at > since + UNDECODED => Err(Error::NoPicture),
            _ => Ok(frames),
        }
    }

    /// The picture of a keyframe, if it has a whole one.
    pub fn decode_alone(&mut self, keyframe: &Packet) -> Result<Option<Frame>, Error> {
        Ok([self.decode(keyframe)?, self.drain()?].concat().pop())
    }

    /// The frames that it has held back. The next packet must be a keyframe.
    pub fn drain(&mut self) -> Result<Vec<Frame>, Error> {
        self.feed.push_event(gst::event::Eos::new());
        self.feed.push_event(gst::event::FlushStart::new());
        self.feed.push_event(gst::event::FlushStop::new(true));
        self.begin_segment();
        self.collect()
    }

    fn collect(&mut self) -> Result<Vec<Frame>, Error> {
        let Output { samples, is_too_large } = std::mem::take(&mut *self.output.lock());
        if is_too_large {
            return Err(Error::TooLarge);
        }
        self.silent_since = self.silent_since.filter(|_| samples.is_empty());
        let frame = |sample: gst::Sample| {
            let stamp = sample.buffer().and_then(|buffer| buffer.pts());
            let at = stamp.map_or(self.latest.at, Into::into);
            let is_keyframe = self.keyframe_at == Some(at);
            Frame { at, is_keyframe, sample, orientation: self.latest.orientation }
        };
        Ok(samples.into_iter().map(frame).collect())
    }
}

impl Drop for Decoder {
    fn drop(&mut self) {
        let _ = self.element.set_state(gst::State::Null);
    }
}

/// The pad into which the decoder puts its frames.
fn catcher(output: &Arc<Mutex<Output>>) -> gst::Pad {
    let (frames, verdict) = (output.clone(), output.clone());
    gst::Pad::builder(PadDirection::Sink)
        .chain_function(move |pad, _, buffer| {
            let caps = pad.current_caps().ok_or(gst::FlowError::NotNegotiated)?;
            frames.lock().samples.push(gst::Sample::builder().buffer(&buffer).caps(&caps).build());
            Ok(gst::FlowSuccess::Ok)
        })
        .event_function(move |_, _, event| {
            // A JPEG's size is known only once the decoder has read its header.
            let gst::EventView::Caps(format) = event.view() else { return true };
            let fits = pixels(format.caps()) <= MAX_PIXELS;
            verdict.lock().is_too_large |= !fits;
            fits
        })
        .query_function(|pad, parent, query| match query.view_mut() {
            // Saying that we read any stride spares the decoder a copy of every frame.
            gst::QueryViewMut::Allocation(query) => {
                query.add_allocation_meta::<gst_video::VideoMeta>(None);
                true
            }
            gst::QueryViewMut::Caps(query) => {
                let filter = query.filter_owned().unwrap_or_else(gst::Caps::new_any);
                query.set_result(&filter.intersect(&in_main_memory()));
                true
            }
            _ => gst::Pad::query_default(pad, parent, query),
        })
        .build()
}
