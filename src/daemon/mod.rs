//! The running service: a thread for each camera, one a core for analysis, and tokio for the rest.

mod analyst;
mod camera;
mod crew;
mod hub;
mod inbox;
mod post;
mod reload;
mod requests;
mod system;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use sd_notify::NotifyState;
use tokio::sync::mpsc;
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};

use self::crew::{Crew, Proven};
use self::hub::{Hub, Report};
use self::post::{Ledger, PostProcessor};
use self::reload::Reload;
use self::system::{Order, Signals, notify};
use crate::command::Command;
use crate::config::{Config, MAX_WATCHED};
use crate::console::{Console, Request};
use crate::evidence::{Collector, Folder};
use crate::mqtt::{Courier, Publisher};
use crate::shard::Shard;
use crate::source;

const TICK: Duration = Duration::from_secs(1);
const TIDY_EVERY: Duration = Duration::from_secs(20);
/// How long a stop waits for the broker to take what is pending, and then for the threads.
const STOP_GRACE: Duration = Duration::from_secs(5);

struct Daemon {
    file: PathBuf,
    shard: Option<Shard>,
    config: Config,
    /// For the journal and the evidence. Shards on one machine each have their own.
    folder: PathBuf,
    hub: Arc<Hub>,
    post: PostProcessor,
    /// None only if the model did not load.
    crew: Option<Crew>,
    courier: Option<Courier>,
    console: Option<Console>,
    commands: mpsc::Sender<Command>,
    requests: mpsc::Sender<Request>,
    reload: Reload,
    is_advancing: bool,
}

struct Inputs {
    signals: Signals,
    reports: mpsc::Receiver<Report>,
    commands: mpsc::Receiver<Command>,
    requests: mpsc::Receiver<Request>,
}

/// `config` is what `file` holds now.
pub async fn run(mut config: Config, file: &Path, shard: Option<Shard>) -> anyhow::Result<()> {
    config.select_cameras(shard)?;
    let (mut daemon, mut inputs) = Daemon::new(config, file, shard).await?;
    let outcome = match daemon.start() {
        Ok(()) => daemon.serve(&mut inputs).await,
        Err(error) => {
            // Whoever relies on the alarms must hear that there will be none.
            daemon.post.tick(true);
            Err(error)
        }
    };
    let unplayed = daemon.post.unplayed();
    daemon.stop(inputs, unplayed.is_some()).await;
    match unplayed {
        Some(count @ 1..) => {
            bail!("{count} file(s) could not be analysed to the end; see the log above")
        }
        _ => outcome,
    }
}

impl Daemon {
    async fn new(
        config: Config,
        file: &Path,
        shard: Option<Shard>,
    ) -> anyhow::Result<(Self, Inputs)> {
        let signals = Signals::new()?;
        system::allow_many_files();
        let (hub, reports) = Hub::new();
        let folder =
            config.state_dir.join(shard.map(|s| format!("shard-{}", s.index)).unwrap_or_default());
        let publisher = Publisher::new(&config.node, shard);
        let opened = Ledger::open(&folder, publisher.clone(), config.mqtt.is_some()).await?;
        let publish = move |camera: &str, jpeg| publisher.snapshot(camera, jpeg);
        let collector = Collector::start(Folder::within(&folder), config.evidence, publish)?;
        let mut post = PostProcessor::new(&config.node, &hub, opened, collector);
        post.arrange(&config);
        post.ledger.flush().await;
        let ((commands, heard), (requests, asked)) =
            (mpsc::channel(2 * MAX_WATCHED), mpsc::channel(64));
        let mut daemon = Self {
            file: file.into(),
            shard,
            config,
            folder,
            hub,
            post,
            crew: None,
            courier: None,
            console: None,
            commands,
            requests,
            reload: Reload::default(),
            is_advancing: true,
        };
        daemon.start_courier();
        Ok((daemon, Inputs { signals, reports, commands: heard, requests: asked }))
    }

    fn start(&mut self) -> anyhow::Result<()> {
        source::init()?;
        let cameras = self.config.cameras.len();
        self.crew = Some(Crew::start(Proven::load(&self.config)?, cameras, &self.hub)?);
        self.post.connect().context("cannot start a camera's thread")?;
        self.start_console();
        tracing::info!("node {} is watching {cameras} camera(s)", self.config.node);
        notify(NotifyState::Ready);
        Ok(())
    }

    fn start_courier(&mut self) {
        self.courier = None;
        self.post.ledger.has_broker = self.config.mqtt.is_some();
        match &self.config.mqtt {
            Some(mqtt) => {
                self.courier =
                    Some(Courier::start(mqtt, &self.post.ledger.publisher, self.commands.clone()))
            }
            None => tracing::warn!(
                "there is no [mqtt] table, so events go to this log and the console only"
            ),
        }
    }

    fn start_console(&mut self) {
        self.console = Console::start(&self.config, &self.folder, self.requests.clone());
    }

    async fn serve(&mut self, inputs: &mut Inputs) -> anyhow::Result<()> {
        let watchdog = sd_notify::watchdog_enabled();
        let mut ticks = interval(watchdog.map_or(TICK, |limit| (limit / 3).clamp(TICK / 20, TICK)));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut tidying = interval(TIDY_EVERY);
        while self.post.unplayed().is_none() {
            tokio::select! {
                Some(report) = inputs.reports.recv() => match report {
                    Report::Analysed(key, analysis) => self.post.analysed(key, analysis),
                    Report::Observed(key, observation) => self.post.observed(key, &observation),
                    Report::Fatal(error) => return Err(error),
                },
                Some(command) = inputs.commands.recv() => drop(self.post.obey(&command)),
                Some(request) = inputs.requests.recv() => self.answer(request).await,
                Some(Ok(loaded)) = self.reload.loading.join_next() => self.apply(loaded),
                _ = ticks.tick() => self.tick(watchdog.is_some()),
                _ = tidying.tick() => system::return_free_memory(),
                order = inputs.signals.next() => match order {
                    Order::Reload => self.begin_reload(),
                    Order::Stop => break,
                },
            }
            self.post.ledger.flush().await;
        }
        Ok(())
    }

    /// A dead camera or broker is no reason to restart. A thread that is stuck is.
    fn tick(&mut self, has_watchdog: bool) {
        self.post.tick(self.crew.as_ref().is_none_or(Crew::is_at_fault));
        let is_stuck =
            self.crew.as_ref().is_some_and(Crew::is_hung) || self.post.has_stuck_camera();
        if std::mem::replace(&mut self.is_advancing, !is_stuck) && is_stuck {
            tracing::error!(
                "a thread is stuck in the detector or in GStreamer; only a restart will free it"
            );
        }
        if has_watchdog && self.is_advancing {
            notify(NotifyState::Watchdog);
        }
    }

    /// With `may_wait`, it waits for the broker until it is told to stop.
    async fn stop(self, Inputs { mut signals, reports, .. }: Inputs, may_wait: bool) {
        notify(NotifyState::Stopping);
        drop((reports, self.console));
        let (mut ledger, mut threads) = self.post.finish();
        threads.extend(self.crew.into_iter().flat_map(Crew::dismiss));
        ledger.flush().await;
        let deadline = Instant::now() + STOP_GRACE;
        wait_for(&threads, deadline).await;
        if let Some(mut courier) = self.courier {
            let stopped = async { while may_wait && signals.next().await != Order::Stop {} };
            tokio::select! {
                () = courier.finish() => {}
                () = stopped => drop(timeout(STOP_GRACE, courier.finish()).await),
            }
            if let waiting @ 1.. = ledger.publisher.waiting_count() {
                let fate =
                    if ledger.journal.is_at_fault() { "are lost" } else { "wait in the journal" };
                tracing::warn!("{waiting} event(s) have not reached the broker, and {fate}");
            }
        }
        ledger.note_deliveries();
        ledger.flush().await;
        ledger.journal.committed().await;
        if !threads.iter().all(JoinHandle::is_finished) {
            tracing::warn!("a thread did not stop in time, and is left behind");
        }
    }
}

async fn wait_for(threads: &[JoinHandle<()>], deadline: Instant) {
    while Instant::now() < deadline && !threads.iter().all(JoinHandle::is_finished) {
        sleep(Duration::from_millis(10)).await;
    }
}
