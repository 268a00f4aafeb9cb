//! Chooses and tunes the decoder, and guards what goes into it.

use std::sync::Arc;
use std::time::Instant;

use gst::prelude::*;
use gst::{BufferFlags, PadProbeReturn, PadProbeType};
use parking_lot::Mutex;

use super::pipeline::{DISCARD, Notes};
use super::timing::Sampler;

/// A thread costs memory and a frame of delay, and one keeps up with this many pixels a frame.
const PIXELS_A_THREAD: usize = 2_200_000;
const MAX_THREADS: usize = 4;

/// Ranks hardware decoders first, unless the user has ranked them through GStreamer.
pub(super) fn prefer_hardware() {
    if std::env::var_os("GST_PLUGIN_FEATURE_RANK").is_some() {
        return;
    }
    let kind = gst::ElementFactoryType::DECODER | gst::ElementFactoryType::HARDWARE;
    let in_main_memory = gst::Caps::new_empty_simple("video/x-raw");
    for factory in gst::ElementFactory::factories_with_type(kind, gst::Rank::NONE) {
        if is_hardware(&factory) && factory.can_src_any_caps(&in_main_memory) {
            factory.set_rank(factory.rank().max(gst::Rank::PRIMARY + 1));
        }
    }
}

fn is_hardware(factory: &gst::ElementFactory) -> bool {
    factory.klass().contains("Hardware")
}

/// A `decodebin` that decodes video only, and passes other tracks on as they are.
pub(super) fn build(
    live: bool,
    try_hardware: bool,
    notes: &Arc<Mutex<Notes>>,
) -> Result<gst::Element, gst::glib::BoolError> {
    let bin = gst::ElementFactory::make("decodebin").build()?;
    let verdicts = gst::glib::Type::from_name("GstAutoplugSelectResult")
        .and_then(gst::glib::EnumClass::with_type)
        .ok_or_else(|| gst::glib::bool_error!("decodebin cannot select elements"))?;
    bin.connect("autoplug-select", false, move |values| {
        let factory = values.get(3).and_then(|value| value.get().ok());
        verdicts.to_value_by_nick(factory.map_or("try", |f| verdict(&f, try_hardware)))
    });

    let noted = notes.clone();
    bin.connect("unknown-type", false, move |values| {
        let caps = values.get(2)?.get::<gst::Caps>().ok()?;
        let codec = caps.structure(0)?.name();
        if codec.starts_with("video/") {
            noted.lock().undecodable = Some(codec.to_string());
        }
        None
    });

    let noted = notes.clone();
    bin.connect("element-added", false, move |values| {
        adopt(&values.get(1)?.get().ok()?, live, &noted);
        None
    });
    Ok(bin)
}

fn verdict(factory: &gst::ElementFactory, try_hardware: bool) -> &'static str {
    let is = |word| factory.klass().contains(word);
    // A playlist posing as a video must not make us fetch the addresses in it.
    let fetches = is("Adaptive") || is("Demuxer/Network");
    // These spin for ever at the end of a file.
    let hangs = factory.name().starts_with("avdemux_");
    if fetches || hangs || (is_hardware(factory) && !try_hardware) {
        "skip"
    } else if is("Audio") && !is("Video") && !is("Demux") {
        "expose"
    } else {
        "try"
    }
}

fn set_if_present(element: &gst::Element, property: &str, value: &str) {
    if element.has_property(property) {
        element.set_property_from_str(property, value);
    }
}

fn adopt(element: &gst::Element, live: bool, notes: &Arc<Mutex<Notes>>) {
    let Some(factory) = element.factory() else { return };
    let is = |word| factory.klass().contains(word);
    if is("Demux") {
        let mut notes = notes.lock();
        notes.demuxer = element.static_pad("sink");
        notes.states_length |=
            ["qtdemux", "matroskademux", "avidemux", "flvdemux"].contains(&factory.name().as_str());
    } else if is("Decoder") && (is("Video") || is("Image")) {
        notes.lock().decoder = Some((factory.name().into(), is_hardware(&factory)));
        // Half-decoded frames are grey and smeared, like smoke.
        set_if_present(element, "output-corrupt", "false");
        guard(element, live, notes.clone());
    }
}

/// Decides which of a camera's compressed frames are decoded.
struct Gate {
    began: Instant,
    has_keyframe: bool,
    sampler: Sampler,
}

impl Gate {
    fn admits(&mut self, flags: BufferFlags, independent_frames: bool) -> bool {
        if independent_frames {
            return self.sampler.takes(self.began.elapsed());
        }
        // After joining, or after a loss, nothing decodes properly until the next keyframe.
        let broken = flags.contains(BufferFlags::DISCONT);
        self.has_keyframe =
            !flags.contains(BufferFlags::DELTA_UNIT) || (self.has_keyframe && !broken);
        self.has_keyframe
    }
}

fn guard(decoder: &gst::Element, live: bool, notes: Arc<Mutex<Notes>>) {
    let Some(pad) = decoder.static_pad("sink") else { return };
    let gate = Gate { began: Instant::now(), has_keyframe: false, sampler: Sampler::default() };
    let gate = Mutex::new(gate);
    pad.add_probe(PadProbeType::BUFFER | PadProbeType::EVENT_DOWNSTREAM, move |pad, probe| {
        if let Some(gst::EventView::Caps(event)) = probe.event().map(|event| event.view())
            && let Some((decoder, format)) = pad.parent_element().zip(event.caps().structure(0))
        {
            notes.lock().sampled_early = live && format.name() == "image/jpeg";
            size_threads(&decoder, format, live);
        } else if let Some(buffer) = probe.buffer() {
            let mut notes = notes.lock();
            if live && !gate.lock().admits(buffer.flags(), notes.sampled_early) {
                return DISCARD;
            }
            notes.decoding = true;
        }
        PadProbeReturn::Ok
    });
}

/// Left alone, each decoder starts a thread for every core.
fn size_threads(decoder: &gst::Element, format: &gst::StructureRef, live: bool) {
    let side = |name| format.get::<i32>(name).map_or(0, |side| side.unsigned_abs() as usize);
    let pixels = side("width") * side("height");
    let wanted = pixels.div_ceil(if live { PIXELS_A_THREAD } else { PIXELS_A_THREAD / 4 });
    let threads = wanted.clamp(1, MAX_THREADS.min(crate::cores())).to_string();
    set_if_present(decoder, "max-threads", &threads);
    set_if_present(decoder, "threads", &threads);
    set_if_present(decoder, "thread-type", "frame");
}

#[cfg(test)]
mod tests;
