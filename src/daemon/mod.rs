//! The running service: a thread for each camera, a few for inference, and tokio for the rest.

mod analyst;
mod camera;
mod inbox;
mod post;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use sd_notify::NotifyState;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::{interval, timeout};

use self::inbox::Inbox;
use self::post::PostProcessor;
use crate::config::Config;
use crate::detect::Loader;
use crate::mqtt::Publisher;
use crate::rules::Observation;
use crate::source;

const REPORT_QUEUE: usize = 256;
const COMMAND_QUEUE: usize = 1024;
const TICK: Duration = Duration::from_secs(1);
/// How long a stop waits for the broker to take what is pending.
const STOP_GRACE: Duration = Duration::from_secs(5);

/// What the threads tell the post-processor.
enum Report {
    Observed { camera: usize, at: Duration, observation: Observation },
    Fatal(anyhow::Error),
}

/// What the threads share.
struct Hub {
    /// Time zero for every observation. The wall clock can step; this can't.
    epoch: Instant,
    inbox: Inbox<camera::Delivery>,
    reports: mpsc::Sender<Report>,
}

impl Hub {
    fn report(&self, camera: usize, at: Duration, observation: Observation) {
        // It fails only once the daemon is stopping.
        let _ = self.reports.blocking_send(Report::Observed { camera, at, observation });
    }
}

struct Signals {
    terminate: Signal,
    interrupt: Signal,
    hang_up: Signal,
}

impl Signals {
    fn new() -> std::io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
            hang_up: signal(SignalKind::hangup())?,
        })
    }

    async fn stop(&mut self) {
        loop {
            tokio::select! {
                _ = self.terminate.recv() => return,
                _ = self.interrupt.recv() => return,
                _ = self.hang_up.recv() => tracing::warn!("SIGHUP ignored; restart to apply a new config"),
            }
        }
    }
}

fn notify(state: NotifyState) {
    if let Err(error) = sd_notify::notify(&[state]) {
        tracing::warn!("cannot notify systemd: {error}");
    }
}

pub async fn run(config: &Config) -> anyhow::Result<()> {
    config.require_cameras()?;
    let mut signals = Signals::new()?;
    source::init()?;
    let loader = Loader::new(config)?;
    let analysts = analyst::Team::prepare(loader, config)?;

    let (sender, mut reports) = mpsc::channel(REPORT_QUEUE);
    let inbox = Inbox::new(config.cameras.len());
    let hub = Arc::new(Hub { epoch: Instant::now(), inbox, reports: sender });
    let analysts = analysts.start(&hub)?;
    let mut cameras = Vec::new();
    for (index, settings) in config.cameras.iter().enumerate() {
        cameras
            .push(camera::start(index, settings, &hub).context("cannot start a camera's thread")?);
    }
    let (orders, mut commands) = mpsc::channel(COMMAND_QUEUE);
    let publisher = config.mqtt.as_ref().map(|mqtt| Publisher::start(mqtt, &config.node, orders));
    let mut post = PostProcessor::new(config, publisher.as_ref());
    if publisher.is_none() {
        tracing::warn!("there is no [mqtt] table, so events go to this log only");
    }
    tracing::info!("node {} is watching {} camera(s)", config.node, cameras.len());
    notify(NotifyState::Ready);

    let (mut ticks, mut failure) = (interval(TICK), None);
    let mut stopped = false;
    while !(stopped || post.all_ended() || failure.is_some()) {
        tokio::select! {
            Some(report) = reports.recv() => match report {
                Report::Observed { camera, at, observation } => post.observe(camera, at, &observation),
                Report::Fatal(error) => failure = Some(error),
            },
            Some(command) = commands.recv() => post.obey(hub.epoch.elapsed(), command),
            _ = ticks.tick() => post.tick(hub.epoch.elapsed()),
            () = signals.stop() => stopped = true,
        }
    }
    let unplayed = if post.all_ended() { post.faulty_cameras() } else { 0 };

    notify(NotifyState::Stopping);
    reports.close();
    hub.inbox.close();
    if let Some(publisher) = publisher {
        let may_wait = !stopped && failure.is_none();
        deliver_pending(publisher, async {
            if may_wait {
                signals.stop().await
            }
        })
        .await;
    }
    // Library code must not be running while the process unloads it.
    cameras.iter().for_each(|camera| camera.thread().unpark());
    cameras.into_iter().chain(analysts).for_each(|thread| drop(thread.join()));
    if unplayed > 0 {
        bail!("{unplayed} file(s) could not be analysed to the end; see the log above");
    }
    failure.map_or(Ok(()), Err)
}

/// Waits for the broker until `stop`, and a short while longer.
async fn deliver_pending(mut publisher: Publisher, stop: impl Future<Output = ()>) {
    tokio::select! {
        () = publisher.finish() => return,
        () = stop => {}
    }
    if timeout(STOP_GRACE, publisher.finish()).await.is_err() && publisher.waiting_events() > 0 {
        tracing::error!("{} event(s) never reached the broker", publisher.waiting_events());
    }
}
