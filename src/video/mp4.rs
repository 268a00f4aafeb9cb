//! Writes an MP4 file, from pictures or from a camera's own packets.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use gst::prelude::*;
use gst::{ClockTime, ElementFactory, MessageType, MessageView};
use image::RgbImage;
use tempfile::TempPath;

use super::decimator::SAMPLE_INTERVAL;
use crate::domain::geometry::Rect;
use crate::domain::picture::Picture;
use crate::domain::scale::Scaler;
use crate::video::Packet;

const LONG_SIDE: u32 = 1280;
const QUEUE_BYTES: u64 = 32 << 20;
const FINISH_WAIT: ClockTime = ClockTime::from_seconds(60);

pub struct Mp4 {
    path: PathBuf,
    /// It takes the real name once it is whole.
    partial: Option<TempPath>,
    pipeline: gst::Pipeline,
    source: gst_app::AppSrc,
    muxer: gst::Element,
    scaler: Scaler,
    /// That of the first picture, as an MP4 can't change size.
    size: Option<[u32; 2]>,
}

fn parser(packet: &Packet) -> Option<&'static str> {
    match packet.format() {
        "video/x-h264" => Some("h264parse"),
        "video/x-h265" => Some("h265parse"),
        _ => None,
    }
}

impl Mp4 {
    /// `coder` is a fixed description of the elements before the muxer.
    pub fn create(path: &Path, coder: &str) -> anyhow::Result<Self> {
        let partial = crate::config::files::partial_for(path)
            .map_err(|error| anyhow!("cannot write {}: {}", path.display(), error.kind()))?
            .into_temp_path();
        let location = partial.to_str().context("a video's name must be UTF-8")?;
        let source = gst_app::AppSrc::builder().format(gst::Format::Time).build();
        let coder = gst::parse::bin_from_description(coder, true)
            .context("encoding needs gstreamer1.0-plugins-ugly; install it")?;
        let muxer = ElementFactory::make("mp4mux").build()?;
        let sink = ElementFactory::make("filesink").property("location", location).build()?;
        let pipeline = gst::Pipeline::new();
        let elements = [source.upcast_ref(), coder.upcast_ref(), &muxer, &sink];
        pipeline.add_many(elements)?;
        gst::Element::link_many(elements)?;
        let (path, partial, scaler) = (path.into(), Some(partial), Scaler::default());
        let mp4 = Self { path, partial, pipeline, source, muxer, scaler, size: None };
        mp4.pipeline.set_state(gst::State::Playing)?;
        Ok(mp4)
    }

    /// H.264 at the rate of analysis. The `comment` goes into the index at the file's end.
    pub fn of_pictures(path: &Path, comment: &str) -> anyhow::Result<Self> {
        let coder =
            "videoconvert ! video/x-raw,format=I420 ! x264enc speed-preset=veryfast key-int-max=10";
        let mp4 = Self::create(path, coder)?;
        if let Some(tags) =
            mp4.muxer.dynamic_cast_ref::<gst::TagSetter>().filter(|_| !comment.is_empty())
        {
            tags.add_tag::<gst::tags::Comment>(&comment, gst::TagMergeMode::Replace);
        }
        Ok(mp4)
    }

    /// Browsers play only these two codecs, and the muxer writes no rotation.
    pub fn can_copy(packet: &Packet) -> bool {
        parser(packet).is_some() && packet.is_upright()
    }

    /// Writes a run of packets from a keyframe on, without decoding them.
    pub fn copy(path: &Path, packets: &[Packet]) -> anyhow::Result<()> {
        let first = packets.first().context("there is no video to write")?;
        let mp4 = Self::create(path, parser(first).context("it is neither H.264 nor H.265")?)?;
        Packet::retimed(packets).try_for_each(|sample| mp4.push(&sample))?;
        mp4.finish()
    }

    pub fn add_picture(
        &mut self,
        at: Duration,
        picture: &Picture,
        draw: impl FnOnce(&mut RgbImage),
    ) -> anyhow::Result<()> {
        // Rows of RGB then need no padding, and the encoder takes the size.
        let fitted = || picture.fitted(LONG_SIDE).map(|side| side.max(16).next_multiple_of(4));
        let size = *self.size.get_or_insert_with(fitted);
        let mut image = self.scaler.upright_rgb(picture, Rect::WHOLE, size)?.clone();
        draw(&mut image);
        self.add_image(at, SAMPLE_INTERVAL, image)
    }

    pub fn add_image(
        &mut self,
        at: Duration,
        length: Duration,
        image: RgbImage,
    ) -> anyhow::Result<()> {
        let [width, height] = *self.size.insert(image.dimensions().into());
        let info = gst_video::VideoInfo::builder(gst_video::VideoFormat::Rgb, width, height);
        let caps =
            info.fps(gst::Fraction::new(1000, length.as_millis() as i32)).build()?.to_caps()?;
        let mut buffer = gst::Buffer::from_mut_slice(image.into_raw());
        buffer.make_mut().set_pts(ClockTime::try_from(at)?);
        buffer.make_mut().set_duration(ClockTime::try_from(length)?);
        self.push(&gst::Sample::builder().buffer(&buffer).caps(&caps).build())
    }

    fn push(&self, sample: &gst::Sample) -> anyhow::Result<()> {
        // A blocking push would wait for ever on a pipeline that has failed.
        while self.source.current_level_bytes() > QUEUE_BYTES {
            self.has_ended(ClockTime::from_mseconds(10))?;
        }
        self.source.push_sample(sample)?;
        Ok(())
    }

    /// With no frame at all, no file is written.
    pub fn finish(mut self) -> anyhow::Result<()> {
        if self.source.caps().is_none() {
            return Ok(());
        }
        self.source.end_of_stream()?;
        if !self.has_ended(FINISH_WAIT)? {
            bail!(self.failure("it takes too long"));
        }
        self.pipeline.set_state(gst::State::Null)?;
        self.partial
            .iter()
            .try_for_each(|partial| File::open(partial)?.sync_all())
            .map_err(|error| self.failure(error))?;
        let renamed = self.partial.take().map_or(Ok(()), |partial| partial.persist(&self.path));
        renamed.map_err(|error| self.failure(error))
    }

    fn has_ended(&self, longest_wait: ClockTime) -> anyhow::Result<bool> {
        let bus = self.pipeline.bus().context("the pipeline has no bus")?;
        let message = bus.timed_pop_filtered(longest_wait, &[MessageType::Eos, MessageType::Error]);
        if let Some(MessageView::Error(error)) = message.as_ref().map(|message| message.view()) {
            self.pipeline.set_state(gst::State::Null)?;
            bail!(self.failure(error.error()));
        }
        Ok(message.is_some())
    }

    fn failure(&self, cause: impl std::fmt::Display) -> anyhow::Error {
        anyhow!("cannot write {}: {cause}", self.path.display())
    }
}

impl Drop for Mp4 {
    fn drop(&mut self) {
        let _ = self.pipeline.set_state(gst::State::Null);
    }
}
