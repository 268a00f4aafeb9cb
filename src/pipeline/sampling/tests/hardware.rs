use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use gst::glib;
use gst::prelude::*;
use gst::subclass::prelude::*;

use crate::config::Input;
use crate::pipeline::sampling::{Demand, Sampler};
use crate::rules::{Policy, WakeState};
use crate::video::{Recording, Signal, Source, Video};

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

#[tokio::test]
async fn hardware_is_tried_first_and_software_takes_over_without_losing_a_frame() {
    gst::init().unwrap();
    gst::Element::register(None, "brokendec", gst::Rank::NONE, BrokenDecoder::static_type())
        .unwrap();
    crate::video::init().unwrap();
    let demo = concat!(env!("CARGO_MANIFEST_DIR"), "/demo/demo.mp4");
    for (always_awake, frames) in [(true, 12 * 5), (false, 12 / 2)] {
        let policy = Policy { always_awake, ..Policy::default() };
        let source = Source::new(Input::File { path: demo.into(), looped: false }, None);
        let mut video = Recording::start(source, Duration::ZERO, None).unwrap();
        let mut sampler = Sampler::new(video.buffer().clone());
        sampler.follow(Demand::new(&policy, WakeState::Dozing, false));
        let (mut sampled, mut has_ended) = (0, false);
        while !has_ended {
            has_ended = matches!(video.next_signal().await, Signal::Ended(_));
            sampled += std::iter::from_fn(|| sampler.next_sample().unwrap()).count();
        }
        assert_eq!(sampled, frames);
        assert!(FRAMES_REFUSED.swap(0, Ordering::Relaxed) > 0);
    }
}
