//! Demuxes and parses a stream into compressed video frames, without decoding them.

use std::sync::Arc;

use gst::prelude::*;
use parking_lot::Mutex;

use super::property::set_if_present;
use super::stream_info::StreamInfo;

/// A `decodebin` that adds demuxers and parsers but no decoder. Its output is compressed frames, in
/// the form that a decoder accepts.
pub(super) fn build(info: &Arc<Mutex<StreamInfo>>) -> Result<gst::Element, gst::glib::BoolError> {
    let bin = gst::ElementFactory::make("decodebin").build()?;
    let choices = gst::glib::Type::from_name("GstAutoplugSelectResult")
        .and_then(gst::glib::EnumClass::with_type)
        .ok_or_else(|| gst::glib::bool_error!("decodebin cannot select elements"))?;
    bin.connect("autoplug-select", false, move |values| {
        let factory = values.get(3).and_then(|value| value.get().ok());
        choices.to_value_by_nick(factory.as_ref().map_or("try", autoplug_choice))
    });

    let shared_info = info.clone();
    bin.connect("unknown-type", false, move |values| {
        let caps = values.get(2)?.get::<gst::Caps>().ok()?;
        let codec = caps.structure(0)?.name();
        if codec.starts_with("video/") {
            shared_info.lock().undecodable = Some(codec.to_string());
        }
        None
    });

    let shared_info = info.clone();
    bin.connect("element-added", false, move |values| {
        on_element_added(&values.get(1)?.get().ok()?, &shared_info);
        None
    });
    Ok(bin)
}

/// What decodebin should do with an element that could come next: "try" the element, "skip" it, or
/// "expose" the stream as it is and add nothing more.
fn autoplug_choice(factory: &gst::ElementFactory) -> &'static str {
    let is = |word| factory.klass().contains(word);
    // A playlist that is named like a video must not make firewatchd fetch the addresses that it
    // lists.
    let fetches = is("Adaptive") || is("Demuxer/Network");
    // FFmpeg's demuxers loop for ever at the end of a file.
    let hangs = factory.name().starts_with("avdemux_");
    if fetches || hangs {
        "skip"
    } else if !is("Demux") && (is("Decoder") || (is("Audio") && !is("Video"))) {
        "expose"
    } else {
        "try"
    }
}

/// Records a demuxer that decodebin has added in `info`, or configures a parser.
fn on_element_added(element: &gst::Element, info: &Mutex<StreamInfo>) {
    let Some(factory) = element.factory() else { return };
    if factory.klass().contains("Demux") {
        let mut info = info.lock();
        info.demuxer = element.static_pad("sink");
        info.states_length |=
            ["qtdemux", "matroskademux", "avidemux", "flvdemux"].contains(&factory.name().as_str());
    } else if let Some(pad) =
        element.static_pad("src").filter(|_| factory.klass().contains("Parser"))
    {
        pad.add_probe(gst::PadProbeType::EVENT_DOWNSTREAM, |pad, probe| {
            if let Some(gst::EventView::Caps(event)) = probe.event().map(|event| event.view())
                && let Some((parser, format)) = pad.parent_element().zip(event.caps().structure(0))
            {
                // A keyframe can be decoded alone only with the codec's parameter sets (SPS and
                // PPS). For a byte stream, -1 makes the parser repeat them at each keyframe. Other
                // formats carry them in their caps, and GStreamer 1.22 corrupts those if it is
                // asked to repeat them.
                let is_byte_stream = format.get("stream-format") == Ok("byte-stream");
                set_if_present(&parser, "config-interval", if is_byte_stream { "-1" } else { "0" });
            }
            gst::PadProbeReturn::Ok
        });
    }
}
