//! One camera's loop: wait for video, have a frame decoded and searched by a worker thread, apply
//! NMS, have the boxes measured, apply the rules, and hand the result to the host.

use std::time::{Duration, Instant};

use jiff::civil::DateTime;

use super::analyser::Analyser;
use super::camera::Camera;
use super::error::Error;
use super::sampling::{Demand, Sampler};
use super::workers::{Priority, WorkerPool};
use crate::analysis::sampling_mode::SamplingMode;
use crate::rules::Observation;
use crate::video::{self, Frame, Signal, Video};

/// The program that a camera's loop runs in: the daemon, or a command that plays recordings.
pub trait Host {
    /// Why the host ends the loop before the video has ended.
    type Stop;

    /// Awaits `work`. Meanwhile the host may give the camera commands, ticks and new settings.
    async fn wait<T>(
        &mut self,
        camera: &mut Camera,
        awaited: Awaited,
        work: impl Future<Output = T>,
    ) -> Result<T, Self::Stop>;

    /// The local time of a frame, which zones' schedules follow.
    fn local_time(&self, frame: &Frame) -> Option<DateTime>;

    /// The rules have judged a frame. Any events are waiting in `camera`.
    async fn frame_analysed(
        &mut self,
        camera: &mut Camera,
        analysed: Analysed<'_>,
    ) -> Result<(), Self::Stop>;

    /// The camera has refused the login, or a frame could not be decoded or analysed.
    async fn failed(&mut self, camera: &mut Camera, error: Error) -> Result<(), Self::Stop>;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Awaited {
    Video,
    Worker,
}

/// A frame that the rules have judged.
pub struct Analysed<'a> {
    pub frame: Frame,
    pub mode: SamplingMode,
    /// When a daemon that keeps up would have judged the frame. This is later than the frame's own
    /// time if the camera went back for it on waking.
    pub judged_at: Duration,
    /// The time that workers spent on the frame, decoding included.
    pub work_time: Duration,
    /// The GStreamer element that decoded the frame.
    pub decoder: &'a str,
}

/// Runs until the video ends, which gives `Ok` with how it ended, or until the host stops it.
pub async fn run<H: Host>(
    camera: &mut Camera,
    video: &mut impl Video,
    workers: &WorkerPool,
    host: &mut H,
) -> Result<Result<(), video::Error>, H::Stop> {
    let mut stages = Box::new((Sampler::new(video.buffer().clone()), Analyser::default()));
    let (mut ending, mut awake_token) = (None, None);
    loop {
        let (settings, wake_state) = (camera.settings().clone(), camera.rules().wake_state());
        let (sampler, _) = &mut *stages;
        sampler.follow(Demand::new(&settings.policy, wake_state, workers.is_crowded()));
        let is_urgent = wake_state.is_urgent();
        awake_token = (is_urgent && sampler.is_awake())
            .then(|| awake_token.unwrap_or_else(|| workers.count_as_awake()));

        // Decode as far as the next frame that is due, and run the detector on it.
        let mut searched = Ok(None);
        if sampler.has_work() {
            let priority = if is_urgent { Priority::Urgent } else { Priority::Routine };
            let settings = settings.clone();
            let job = workers.run(priority, stages, move |(sampler, analyser), detector| {
                let began = Instant::now();
                let Some(sample) = sampler.next_sample()? else { return Ok(None) };
                let (boxes, quality) = analyser.search(detector, &sample, &settings.policy)?;
                Ok(Some((sample, boxes, quality, began.elapsed())))
            });
            (stages, searched) = host.wait(camera, Awaited::Worker, job).await?;
        }
        let (sample, boxes, quality, mut work_time) = match searched {
            Ok(Some(searched)) => searched,
            Ok(None) => {
                if let Some(ending) = ending {
                    return Ok(ending);
                }
                match host.wait(camera, Awaited::Video, video.next_signal()).await? {
                    Signal::Packets => {}
                    Signal::Failed(error) => host.failed(camera, error.into()).await?,
                    Signal::Ended(outcome) => ending = Some(outcome),
                }
                continue;
            }
            Err(error) => {
                host.failed(camera, error).await?;
                continue;
            }
        };

        let detections = boxes.apply_nms();

        // Measure how each box changes, and look closely where something small flickers.
        let mut measured = Ok((Vec::new(), Duration::ZERO));
        if !detections.is_empty() || stages.1.wants_close_look(&sample) {
            let sample = sample.clone();
            let job = workers.run(Priority::Continuing, stages, move |(_, analyser), detector| {
                let began = Instant::now();
                let candidates =
                    analyser.measure(detector, &sample, &detections, &settings.policy)?;
                Ok((candidates, began.elapsed()))
            });
            (stages, measured) = host.wait(camera, Awaited::Worker, job).await?;
        }
        let candidates = match measured {
            Ok((candidates, took)) => {
                work_time += took;
                candidates
            }
            Err(error) => {
                host.failed(camera, error).await?;
                continue;
            }
        };

        // Apply the rules.
        let (frame, mode) = (sample.frame, sample.mode);
        tracing::debug!("analysed the frame at {:.2?}, {mode:?}: {candidates:?}", frame.at);
        let observations = [
            host.local_time(&frame).map(Observation::LocalTime),
            Some(match mode {
                SamplingMode::Keyframes => Observation::DozingKeyframe(candidates),
                SamplingMode::Awake | SamplingMode::RareKeyframes => Observation::Frame(candidates),
            }),
            quality.map(Observation::PictureQuality),
        ];
        for observation in observations.iter().flatten() {
            camera.observe(frame.at, observation);
        }
        let (judged_at, decoder) = (sample.available_at, stages.0.decoder_name());
        host.frame_analysed(camera, Analysed { frame, mode, judged_at, work_time, decoder })
            .await?;
    }
}
