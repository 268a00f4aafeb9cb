//! Writes pictures as H.264 in an MP4 file.

use std::fs::{File, Permissions};
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use gst::prelude::*;
use gst::{ClockTime, MessageType, MessageView};
use image::RgbImage;
use tempfile::TempPath;

use crate::source::SAMPLE_INTERVAL;

/// Written into the index at the file's end, so that we replace our own output and never a recording.
const MARK: &str = "annotated by firewatchd";
const QUEUE_BYTES: u64 = 32 << 20;

pub(super) struct Video {
    path: PathBuf,
    /// It takes the real name once it is whole.
    partial: Option<TempPath>,
    pipeline: gst::Pipeline,
    source: gst_app::AppSrc,
}

impl Video {
    pub fn create(path: &Path) -> anyhow::Result<Self> {
        let name = path.display();
        ensure!(may_replace(path), "{name} exists, and is not from --annotate; name a new file");
        let partial = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(path.parent().unwrap_or(path))
            .map_err(|error| anyhow!("cannot write {name}: {}", error.kind()))?
            .into_temp_path();
        let location = partial.to_str().context("the name for --annotate must be UTF-8")?;
        let make = gst::ElementFactory::make;
        let source = gst_app::AppSrc::builder().format(gst::Format::Time).build();
        let playable =
            gst_video::VideoCapsBuilder::new().format(gst_video::VideoFormat::I420).build();
        let rest = [
            make("videoconvert"),
            make("capsfilter").property("caps", playable),
            make("x264enc")
                .property_from_str("speed-preset", "veryfast")
                .property("key-int-max", 10u32),
            make("mp4mux"),
            make("filesink").property("location", location),
        ];
        let rest: Result<Vec<_>, _> = rest.into_iter().map(|element| element.build()).collect();
        let rest =
            rest.context("--annotate needs gstreamer1.0-plugins-ugly; run deploy/install-deps")?;
        for muxer in rest.iter().filter_map(|element| element.dynamic_cast_ref::<gst::TagSetter>())
        {
            muxer.add_tag::<gst::tags::Comment>(&MARK, gst::TagMergeMode::Replace);
        }
        let pipeline = gst::Pipeline::new();
        let elements = || [source.upcast_ref()].into_iter().chain(&rest);
        pipeline.add_many(elements())?;
        gst::Element::link_many(elements())?;
        let video = Self { path: path.into(), partial: Some(partial), pipeline, source };
        video.pipeline.set_state(gst::State::Playing)?;
        Ok(video)
    }

    pub fn push(&self, at: Duration, image: RgbImage) -> anyhow::Result<()> {
        let info = gst_video::VideoInfo::builder(
            gst_video::VideoFormat::Rgb,
            image.width(),
            image.height(),
        );
        let rate = gst::Fraction::new(1000, SAMPLE_INTERVAL.as_millis() as i32);
        self.source.set_caps(Some(&info.fps(rate).build()?.to_caps()?));
        let mut buffer = gst::Buffer::from_mut_slice(image.into_raw());
        buffer.make_mut().set_pts(ClockTime::try_from(at)?);
        buffer.make_mut().set_duration(ClockTime::try_from(SAMPLE_INTERVAL)?);
        // A blocking push would wait for ever on a pipeline that has failed.
        while self.source.current_level_bytes() > QUEUE_BYTES {
            self.wait(Some(ClockTime::from_mseconds(10)))?;
        }
        self.source.push_buffer(buffer)?;
        Ok(())
    }

    pub fn finish(mut self) -> anyhow::Result<()> {
        self.source.end_of_stream()?;
        self.wait(None)?;
        self.pipeline.set_state(gst::State::Null)?;
        let renamed = self.partial.take().map_or(Ok(()), |partial| partial.persist(&self.path));
        renamed.map_err(|error| self.failure(error))
    }

    /// Returns at the end of the stream, or on an error.
    fn wait(&self, longest: Option<ClockTime>) -> anyhow::Result<()> {
        let bus = self.pipeline.bus().context("the pipeline has no bus")?;
        let message = bus.timed_pop_filtered(longest, &[MessageType::Eos, MessageType::Error]);
        if let Some(MessageView::Error(error)) = message.as_ref().map(|message| message.view()) {
            self.pipeline.set_state(gst::State::Null)?;
            bail!(self.failure(error.error()));
        }
        Ok(())
    }

    fn failure(&self, cause: impl std::fmt::Display) -> anyhow::Error {
        anyhow!("cannot write {}: {cause}", self.path.display())
    }
}

impl Drop for Video {
    fn drop(&mut self) {
        let _ = self.pipeline.set_state(gst::State::Null);
    }
}

fn may_replace(path: &Path) -> bool {
    let is_ours = || {
        let (mut file, mut tail) = (File::open(path)?, Vec::new());
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(4096)))?;
        file.read_to_end(&mut tail)?;
        std::io::Result::Ok(tail.is_empty() || String::from_utf8_lossy(&tail).contains(MARK))
    };
    !path.exists() || path.is_file() && is_ours().unwrap_or(false)
}
