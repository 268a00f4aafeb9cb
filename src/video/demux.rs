//! Takes a stream apart as far as its compressed video frames.

use std::sync::Arc;

use gst::prelude::*;
use parking_lot::Mutex;

use super::pipeline::Notes;
use super::property::set_if_present;

/// A `decodebin` that stops short of the decoders, with each frame in the form that they take.
pub(super) fn build(notes: &Arc<Mutex<Notes>>) -> Result<gst::Element, gst::glib::BoolError> {
    let bin = gst::ElementFactory::make("decodebin").build()?;
    let verdicts = gst::glib::Type::from_name("GstAutoplugSelectResult")
        .and_then(gst::glib::EnumClass::with_type)
        .ok_or_else(|| gst::glib::bool_error!("decodebin cannot select elements"))?;
    bin.connect("autoplug-select", false, move |values| {
        let factory = values.get(3).and_then(|value| value.get().ok());
        verdicts.to_value_by_nick(factory.as_ref().map_or("try", verdict))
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
        adopt(&values.get(1)?.get().ok()?, &noted);
        None
    });
    Ok(bin)
}

fn verdict(factory: &gst::ElementFactory) -> &'static str {
    let is = |word| factory.klass().contains(word);
    // A playlist posing as a video must not make us fetch the addresses in it.
    let fetches = is("Adaptive") || is("Demuxer/Network");
    // These spin for ever at the end of a file.
    let hangs = factory.name().starts_with("avdemux_");
    if fetches || hangs {
        "skip"
    } else if !is("Demux") && (is("Decoder") || (is("Audio") && !is("Video"))) {
        "expose"
    } else {
        "try"
    }
}

fn adopt(element: &gst::Element, notes: &Mutex<Notes>) {
    let Some(factory) = element.factory() else { return };
    if factory.klass().contains("Demux") {
        let mut notes = notes.lock();
        notes.demuxer = element.static_pad("sink");
        notes.states_length |=
            ["qtdemux", "matroskademux", "avidemux", "flvdemux"].contains(&factory.name().as_str());
    } else if let Some(pad) =
        element.static_pad("src").filter(|_| factory.klass().contains("Parser"))
    {
        pad.add_probe(gst::PadProbeType::EVENT_DOWNSTREAM, |pad, probe| {
            if let Some(gst::EventView::Caps(event)) = probe.event().map(|event| event.view())
                && let Some((parser, format)) = pad.parent_element().zip(event.caps().structure(0))
            {
                // A keyframe decodes by itself only if it carries the stream's parameters. Other
                // forms have them in their caps, and GStreamer 1.22 garbles those if asked.
                let is_bare = format.get("stream-format") == Ok("byte-stream");
                set_if_present(&parser, "config-interval", if is_bare { "-1" } else { "0" });
            }
            gst::PadProbeReturn::Ok
        });
    }
}
