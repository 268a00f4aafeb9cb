//! Decodes packets into frames. The decoder element is driven directly on the caller's thread,
//! outside any GStreamer pipeline, so that the caller decides which packets are decoded, and when.

use std::sync::Arc;
use std::time::Duration;

use gst::prelude::*;
use gst::{ClockTime, ElementFactory, ElementFactoryType, PadDirection};
use parking_lot::Mutex;

use super::error::Error;
use super::frame::Frame;
use super::packet::Packet;
use super::property::set_if_present;
use super::size_limit::{MAX_PIXELS, pixels};

/// One decoding thread keeps up with live video of this many pixels a frame, a little over 1080p.
/// Each further thread costs memory and one frame of delay.
const PIXELS_PER_THREAD: usize = 2_200_000;
const MAX_THREADS: usize = 4;
/// A decoder has failed if it has been given this much video and has returned no picture yet.
const NO_PICTURE_TIMEOUT: Duration = Duration::from_secs(10);

/// Ranks hardware decoders above software ones, unless the user has set GStreamer's ranks.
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

/// The caps of decoded frames that the CPU can read, unlike frames in GPU memory.
fn in_main_memory() -> gst::Caps {
    gst::Caps::new_empty_simple("video/x-raw")
}

/// The highest-ranked decoder for the packet's format. Raw video passes through `identity`.
fn choose_decoder(packet: &Packet, try_hardware: bool) -> Option<ElementFactory> {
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

/// What the decoder element has produced since the frames were last taken.
#[derive(Default)]
struct Output {
    samples: Vec<gst::Sample>,
    is_too_large: bool,
}

/// One decoder element, for one format of video.
pub struct Decoder {
    element: gst::Element,
    factory: ElementFactory,
    /// The pad that pushes packets into the element.
    packet_pad: gst::Pad,
    /// The pad that receives the element's frames, and puts them into `output`.
    frame_pad: gst::Pad,
    output: Arc<Mutex<Output>>,
    latest_packet: Packet,
    /// The time of the latest keyframe packet, by which its decoded frame is recognised.
    keyframe_at: Option<Duration>,
    /// The time of the first packet. None once the decoder has returned a picture.
    no_picture_since: Option<Duration>,
}

impl Decoder {
    /// Opens a decoder for the format of the packet `first`. A large picture gets several threads
    /// only if the caller will decode `every_frame`, as one thread is enough for keyframes.
    pub fn open(first: &Packet, try_hardware: bool, every_frame: bool) -> Result<Self, Error> {
        let size = pixels(&first.caps);
        if size > MAX_PIXELS {
            return Err(Error::TooLarge);
        }
        let factory = choose_decoder(first, try_hardware)
            .ok_or_else(|| Error::NoDecoder(first.format().into()))?;
        let output = Arc::default();
        let decoder = Self {
            element: factory.create().build()?,
            factory,
            packet_pad: gst::Pad::builder(PadDirection::Src).build(),
            frame_pad: frame_pad(&output),
            output,
            latest_packet: first.clone(),
            keyframe_at: None,
            no_picture_since: Some(first.at),
        };
        // By default, each decoder would start a thread for every core.
        let wanted = if every_frame { size.div_ceil(PIXELS_PER_THREAD) } else { 1 };
        let threads =
            wanted.clamp(1, MAX_THREADS.min(crate::domain::cores::available())).to_string();
        for (property, value) in [
            ("max-threads", &*threads),
            ("threads", &*threads),
            ("thread-type", "frame"),
            // Partly decoded frames are grey and smeared, and could be detected as smoke.
            ("output-corrupt", "false"),
            ("max-errors", "-1"),
        ] {
            set_if_present(&decoder.element, property, value);
        }
        // If starting fails, so does the first `decode`, whose error names the decoder.
        let _ = decoder.start();
        Ok(decoder)
    }

    fn start(&self) -> Option<()> {
        self.packet_pad.link(&self.element.static_pad("sink")?).ok()?;
        self.element.static_pad("src")?.link(&self.frame_pad).ok()?;
        self.frame_pad.set_active(true).ok()?;
        self.element.set_state(gst::State::Playing).ok()?;
        self.packet_pad.set_active(true).ok()?;
        self.packet_pad.push_event(gst::event::StreamStart::new("video"));
        self.packet_pad.push_event(gst::event::Caps::new(&self.latest_packet.caps));
        self.begin_segment();
        Some(())
    }

    fn begin_segment(&self) {
        self.packet_pad
            .push_event(gst::event::Segment::new(&gst::FormattedSegment::<ClockTime>::new()));
    }

    /// The GStreamer element's name, such as `avdec_h264`.
    pub fn name(&self) -> String {
        self.factory.name().into()
    }

    pub fn is_hardware(&self) -> bool {
        is_hardware(&self.factory)
    }

    /// Whether this decoder can go on with `packet`, or a new one must be opened. The format can
    /// change only at a keyframe: between keyframes, caps change only because the parser adds
    /// detail.
    pub fn suits(&self, packet: &Packet) -> bool {
        !packet.is_keyframe || self.packet_pad.current_caps().as_ref() == Some(&packet.caps)
    }

    /// Decodes a packet, and returns the frames that are ready. There may be none, because a
    /// decoder can delay frames until it has later packets.
    pub fn decode(&mut self, packet: &Packet) -> Result<Vec<Frame>, Error> {
        let mut buffer = packet.buffer.copy();
        let stamped = buffer.make_mut();
        stamped.set_pts(ClockTime::try_from(packet.shown_at()).ok());
        stamped.set_dts(None);
        stamped.unset_flags(gst::BufferFlags::DISCONT | gst::BufferFlags::DECODE_ONLY);
        self.latest_packet = packet.clone();
        if packet.is_keyframe {
            self.keyframe_at = Some(packet.shown_at());
        }
        let flow = self.packet_pad.push(buffer);
        let frames = self.take_frames()?;
        flow.map_err(|error| Error::Damaged(format!("{} fails: {error}", self.name())))?;
        match self.no_picture_since {
            Some(since) if packet.at > since + NO_PICTURE_TIMEOUT => Err(Error::NoPicture),
            _ => Ok(frames),
        }
    }

    /// Decodes a keyframe without the packets after it. None if that gives no whole picture.
    pub fn decode_alone(&mut self, keyframe: &Packet) -> Result<Option<Frame>, Error> {
        Ok([self.decode(keyframe)?, self.drain()?].concat().pop())
    }

    /// Returns the frames that the decoder has delayed, and resets the decoder. The next packet
    /// must be a keyframe.
    pub fn drain(&mut self) -> Result<Vec<Frame>, Error> {
        self.packet_pad.push_event(gst::event::Eos::new());
        self.packet_pad.push_event(gst::event::FlushStart::new());
        self.packet_pad.push_event(gst::event::FlushStop::new(true));
        self.begin_segment();
        self.take_frames()
    }

    fn take_frames(&mut self) -> Result<Vec<Frame>, Error> {
        let Output { samples, is_too_large } = std::mem::take(&mut *self.output.lock());
        if is_too_large {
            return Err(Error::TooLarge);
        }
        self.no_picture_since = self.no_picture_since.filter(|_| samples.is_empty());
        let frame = |sample: gst::Sample| {
            let stamp = sample.buffer().and_then(|buffer| buffer.pts());
            let at = stamp.map_or(self.latest_packet.at, Into::into);
            let is_keyframe = self.keyframe_at == Some(at);
            let is_intra_only = self.latest_packet.is_intra_only();
            Frame {
                at,
                is_keyframe,
                is_intra_only,
                sample,
                orientation: self.latest_packet.orientation,
            }
        };
        Ok(samples.into_iter().map(frame).collect())
    }
}

impl Drop for Decoder {
    fn drop(&mut self) {
        let _ = self.element.set_state(gst::State::Null);
    }
}

/// A pad that receives a decoder's frames and appends them to `output`.
fn frame_pad(output: &Arc<Mutex<Output>>) -> gst::Pad {
    let (frames, size_check) = (output.clone(), output.clone());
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
            size_check.lock().is_too_large |= !fits;
            fits
        })
        .query_function(|pad, parent, query| match query.view_mut() {
            // `VideoMeta` tells the decoder that rows may be padded, which saves a copy of every
            // frame.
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
