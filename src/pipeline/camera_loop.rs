//! One camera's loop: wait for video, have a frame decoded and searched by a worker thread, apply
//! NMS, have the boxes measured, apply the rules, have the verifier check what the rules ask about,
//! and hand the result to the host.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::analyser::Analyser;
use super::camera::Camera;
use super::error::Error;
use super::host::{Analysed, Awaited, Host};
use super::sampling::{Demand, Sampler};
use super::workers::{AwakeToken, Models, Priority, WorkerPool};
use crate::analysis::sampling_mode::SamplingMode;
use crate::rules::Observation;
use crate::video::{self, Signal, Video};

/// Runs until the video ends, which gives `Ok` with how it ended, or until the host stops it.
pub async fn run<H: Host>(
    camera: &mut Camera,
    video: &mut impl Video,
    workers: &WorkerPool,
    host: &mut H,
) -> Result<Result<(), video::Error>, H::Stop> {
    let sampler = Sampler::new(video.buffer().clone());
    let stages = Stages { sampler, analyser: Analyser::default(), work_time: Duration::ZERO };
    let stages = Arc::new(Mutex::new(stages));
    let (mut run, mut ending) = (Run { camera, workers, host, stages, awake_token: None }, None);
    loop {
        match run.analyse_next_frame().await {
            Ok(()) => {}
            Err(NoFrame::Stopped(stop)) => return Err(stop),
            Err(NoFrame::Failed(error)) => run.host.failed(run.camera, error).await?,
            Err(NoFrame::NoneDue) if let Some(ending) = ending => return Ok(ending),
            Err(NoFrame::NoneDue) => {
                match run.host.wait(run.camera, Awaited::Video, video.next_signal()).await? {
                    Signal::Packets => {}
                    Signal::Failed(error) => run.host.failed(run.camera, error.into()).await?,
                    Signal::Ended(outcome) => ending = Some(outcome),
                }
            }
        }
    }
}

/// Why no frame was analysed.
enum NoFrame<Stop> {
    NoneDue,
    Failed(Error),
    Stopped(Stop),
}

/// The part of a camera that runs on worker threads.
struct Stages {
    sampler: Sampler,
    analyser: Analyser,
    /// The time that workers have spent since the last analysed frame.
    work_time: Duration,
}

struct Run<'a, H> {
    camera: &'a mut Camera,
    workers: &'a WorkerPool,
    host: &'a mut H,
    /// The lock is never contended, because the loop awaits each job before it goes on.
    stages: Arc<Mutex<Stages>>,
    awake_token: Option<AwakeToken>,
}

impl<H: Host> Run<'_, H> {
    async fn analyse_next_frame(&mut self) -> Result<(), NoFrame<H::Stop>> {
        let priority = self.plan_next_frame().ok_or(NoFrame::NoneDue)?;

        // Decode as far as the next frame that is due, and run the detector on it.
        let settings = self.camera.settings().clone();
        let searched = self.on_worker(priority, move |stages, models| {
            let Some(sample) = stages.sampler.next_sample()? else { return Ok(None) };
            let found = stages.analyser.search(models.detector, &sample, &settings.policy)?;
            Ok(Some((sample, found)))
        });
        let (sample, (boxes, quality)) = searched.await?.ok_or(NoFrame::NoneDue)?;
        let (at, mode) = (sample.frame.at, sample.mode);

        let detections = boxes.apply_nms();

        // Measure how each box and each place in alarm changes, and look closely for small flames.
        let in_alarm = self.camera.rules().places_in_alarm();
        let (mut candidates, mut changes) = (Vec::new(), Vec::new());
        let has_more_work = self.stages.lock().analyser.has_more_work(&sample);
        if has_more_work || !detections.is_empty() || !in_alarm.is_empty() {
            let (sample, settings) = (sample.clone(), self.camera.settings().clone());
            let measured = self.on_worker(Priority::Continuing, move |stages, models| {
                let (analyser, policy) = (&mut stages.analyser, &settings.policy);
                let candidates = analyser.measure(models.detector, &sample, &detections, policy)?;
                Ok((candidates, analyser.changes_at(&in_alarm)))
            });
            (candidates, changes) = measured.await?;
        }

        // Apply the rules.
        tracing::debug!("analysed the frame at {at:.2?}, {mode:?}: {candidates:?}");
        let observations = [
            self.host.local_time(&sample.frame).map(Observation::LocalTime),
            Some(Observation::VerifierWorks(self.workers.has_verifier())),
            Some(Observation::ChangesInAlarm(changes)),
            Some(match mode {
                SamplingMode::Keyframes => Observation::DozingKeyframe(candidates),
                SamplingMode::Awake | SamplingMode::RareKeyframes => Observation::Frame(candidates),
            }),
            quality.map(Observation::PictureQuality),
        ];
        observations.iter().flatten().for_each(|observation| self.camera.observe(at, observation));

        // The verifier has the last word on a candidate that is about to wake the camera or to alarm.
        let questions = self.camera.rules().questions(&self.camera.settings().policy);
        if !questions.is_empty() {
            let frame = sample.frame.clone();
            let answers = self.on_worker(Priority::Continuing, move |_, models| {
                Ok(frame.with_picture(|picture| {
                    let answer = |&asked| Some((asked, models.verifier.score(picture, &asked)?));
                    questions.iter().map(answer).collect::<Option<Vec<_>>>()
                })?)
            });
            let answers = answers.await?;
            tracing::debug!("verified in the frame at {at:.2?}: {answers:?}");
            self.camera.observe(
                at,
                &answers.map_or(Observation::VerifierWorks(false), Observation::Verified),
            );
        }

        let analysed = {
            let Stages { sampler, work_time, .. } = &mut *self.stages.lock();
            let (work_time, decoder) = (std::mem::take(work_time), sampler.decoder_name().into());
            Analysed {
                frame: sample.frame,
                mode,
                judged_at: sample.available_at,
                work_time,
                decoder,
            }
        };
        self.host.frame_analysed(self.camera, analysed).await.map_err(NoFrame::Stopped)
    }

    /// Tells the sampler what the rules need. Returns the next frame's priority, if one is due.
    fn plan_next_frame(&mut self) -> Option<Priority> {
        let (wake_state, sampler) =
            (self.camera.rules().wake_state(), &mut self.stages.lock().sampler);
        let policy = &self.camera.settings().policy;
        let is_urgent = self.camera.rules().may_soon_alarm(policy);
        sampler.follow(
            Demand::new(policy, wake_state, self.workers.is_crowded()).urgent_if(is_urgent),
        );
        self.awake_token =
            (wake_state.is_urgent() && sampler.is_awake()).then(|| self.workers.count_as_awake());
        sampler.has_work().then_some(if is_urgent { Priority::Urgent } else { Priority::Routine })
    }

    async fn on_worker<T: Send + 'static>(
        &mut self,
        priority: Priority,
        job: impl FnOnce(&mut Stages, Models) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, NoFrame<H::Stop>> {
        let stages = self.stages.clone();
        let timed = self.workers.run(priority, move |models| {
            let (began, stages) = (Instant::now(), &mut *stages.lock());
            let outcome = job(stages, models);
            stages.work_time += began.elapsed();
            outcome
        });
        let outcome = self.host.wait(self.camera, Awaited::Worker, timed).await;
        outcome.map_err(NoFrame::Stopped)?.map_err(NoFrame::Failed)
    }
}
