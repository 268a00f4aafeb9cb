use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use gst::glib;
use gst::subclass::prelude::*;

use super::*;
use crate::config::Input;
use crate::source::{Poll, Source};

#[test]
fn nothing_is_decoded_between_a_break_and_the_next_keyframe() {
    let mut gate = Gate { began: Instant::now(), has_keyframe: false, sampler: Sampler::default() };
    let (key, delta) = (BufferFlags::empty(), BufferFlags::DELTA_UNIT);
    let frames = [delta, key, delta, delta | BufferFlags::DISCONT, delta, key, delta];
    assert_eq!(
        frames.map(|f| gate.admits(f, false)),
        [false, true, true, false, false, true, true]
    );
}

static FRAMES_REFUSED: AtomicUsize = AtomicUsize::new(0);

/// Like a GPU decoder that opens, and then fails on a profile it lacks.
#[derive(Default)]
struct Broken;

glib::wrapper! {
    struct BrokenDecoder(ObjectSubclass<Broken>) @extends gst::Element, gst::Object;
}

#[glib::object_subclass]
impl ObjectSubclass for Broken {
    const NAME: &str = "BrokenDecoder";
    type Type = BrokenDecoder;
    type ParentType = gst::Element;
}

impl ObjectImpl for Broken {
    fn constructed(&self) {
        let sink = gst::Pad::builder_from_template(&Self::pad_templates()[0])
            .event_function(|_, _, _| true)
            .chain_function(|_, _, _| {
                FRAMES_REFUSED.fetch_add(1, Ordering::Relaxed);
                Err(gst::FlowError::NotNegotiated)
            });
        self.obj().add_pad(&sink.build()).unwrap();
        self.obj().add_pad(&gst::Pad::from_template(&Self::pad_templates()[1])).unwrap();
    }
}

impl GstObjectImpl for Broken {}

impl ElementImpl for Broken {
    fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
        static METADATA: LazyLock<gst::subclass::ElementMetadata> = LazyLock::new(|| {
            gst::subclass::ElementMetadata::new("broken", "Codec/Decoder/Video/Hardware", "-", "-")
        });
        Some(&METADATA)
    }

    fn pad_templates() -> &'static [gst::PadTemplate] {
        static TEMPLATES: LazyLock<[gst::PadTemplate; 2]> = LazyLock::new(|| {
            let pads = [
                ("sink", gst::PadDirection::Sink, "video/x-h264"),
                ("src", gst::PadDirection::Src, "video/x-raw"),
            ];
            pads.map(|(name, direction, media)| {
                let caps = gst::Caps::new_empty_simple(media);
                gst::PadTemplate::new(name, direction, gst::PadPresence::Always, &caps).unwrap()
            })
        });
        &*TEMPLATES
    }
}

#[test]
fn hardware_is_tried_first_and_software_takes_over_without_losing_a_frame() {
    gst::init().unwrap();
    gst::Element::register(None, "brokendec", gst::Rank::NONE, BrokenDecoder::static_type())
        .unwrap();
    crate::source::init().unwrap();
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/demo/demo.mp4").into();
    let mut source = Source::new(Input::File { path, looped: false }, None);
    let mut frames = 0;
    loop {
        match source.poll().unwrap() {
            Poll::Frame(_) => frames += 1,
            Poll::Waiting => {}
            Poll::End => break,
        }
    }
    assert!(FRAMES_REFUSED.load(Ordering::Relaxed) > 0);
    assert_eq!(frames, 12 * 5);
}
