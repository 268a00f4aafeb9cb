//! The daemon's main loop: ticks, the watchdog, commands, the console's requests and reloads.

use std::path::PathBuf;
use std::thread::JoinHandle;
use std::time::Duration;

use sd_notify::NotifyState;
use tokio::sync::mpsc;
use tokio::time::{MissedTickBehavior, interval};

use super::broker::Broker;
use super::camera_handle::Message;
use super::camera_task::Services;
use super::cameras::Cameras;
use super::reload::{Loaded, Reloader, Running};
use super::system::{self, Signal, Signals, notify};
use crate::config::Config;
use crate::console::{Console, Overview, Request};
use crate::pipeline::Camera;

const TICK: Duration = Duration::from_secs(1);
const RETURN_MEMORY_EVERY: Duration = Duration::from_secs(20);
const MAX_REQUESTS: usize = 64;

pub(super) enum Ending {
    Signalled,
    FilesEnded { failed: usize },
}

pub(super) struct Daemon<'a> {
    /// The config in force, without its cameras.
    config: Config,
    /// The folder of the journal and the evidence.
    folder: PathBuf,
    services: Services,
    cameras: Cameras,
    broker: &'a mut Broker,
    console: Option<Console>,
    reloader: Reloader,
    requests: mpsc::Receiver<Request>,
    request_sender: mpsc::Sender<Request>,
    is_advancing: bool,
}

impl<'a> Daemon<'a> {
    /// Starts the cameras' tasks and the console.
    pub fn start(
        config: Config,
        folder: PathBuf,
        cameras: Vec<Camera>,
        services: Services,
        broker: &'a mut Broker,
        reloader: Reloader,
    ) -> Self {
        let (request_sender, requests) = mpsc::channel(MAX_REQUESTS);
        Self {
            cameras: Cameras::start(cameras, services.clone()),
            console: Console::start(&config, &folder, request_sender.clone()),
            config,
            folder,
            services,
            broker,
            reloader,
            requests,
            request_sender,
            is_advancing: true,
        }
    }

    /// At its end, adds the threads that have been asked to stop to `ending_threads`.
    pub async fn serve(
        mut self,
        signals: &mut Signals,
        ending_threads: &mut Vec<JoinHandle<()>>,
    ) -> anyhow::Result<Ending> {
        tracing::info!("node {} is watching {} camera(s)", self.config.node, self.cameras.count());
        notify(NotifyState::Ready);
        let watchdog = sd_notify::watchdog_enabled();
        let mut ticks = interval(watchdog.map_or(TICK, |limit| (limit / 3).clamp(TICK / 20, TICK)));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut memory_ticks = interval(RETURN_MEMORY_EVERY);
        let outcome = loop {
            tokio::select! {
                Some(command) = self.broker.next_command() => {
                    let _ = self.cameras.send(&command.camera.clone(), Message::Command(command, None)).await;
                }
                Some(request) = self.requests.recv() => self.answer(request).await,
                Some(loaded) = self.reloader.finished() => self.finish_reload(loaded).await,
                _ = memory_ticks.tick() => system::return_free_memory(),
                _ = ticks.tick() => {
                    if let Some(error) = self.services.workers.take_fatal_error() {
                        break Err(error.into());
                    }
                    if let Some(failed) = self.cameras.failed_files() {
                        break Ok(Ending::FilesEnded { failed });
                    }
                    self.tick(watchdog.is_some()).await;
                }
                signal = signals.next() => match signal {
                    Signal::Reload => self.begin_reload(),
                    Signal::Stop => break Ok(Ending::Signalled),
                },
            }
        };
        drop(self.console);
        ending_threads.extend(self.cameras.stop().await);
        ending_threads.extend(self.services.workers.stop());
        outcome
    }

    /// A stuck thread is a reason for systemd to restart the daemon. A dead camera or broker is not.
    async fn tick(&mut self, has_watchdog: bool) {
        self.services.delivery.save_deliveries();
        self.cameras.tick().await;
        let is_stuck = self.services.workers.is_hung() || self.cameras.has_stuck_thread();
        if std::mem::replace(&mut self.is_advancing, !is_stuck) && is_stuck {
            tracing::error!(
                "a thread is stuck in the detector or in GStreamer; only a restart will free it"
            );
        }
        if has_watchdog && self.is_advancing {
            notify(NotifyState::Watchdog);
        }
    }

    fn begin_reload(&mut self) {
        self.reloader.begin(Running {
            config: self.config.clone(),
            cameras: self.cameras.count(),
            workers_are_healthy: self.services.workers.is_healthy(),
        });
    }

    async fn finish_reload(&mut self, loaded: anyhow::Result<Loaded>) {
        match async { self.apply(loaded?).await }.await {
            Ok(()) => tracing::info!("reloaded the config: {} camera(s)", self.cameras.count()),
            Err(error) => tracing::error!("{error:#}. The reload failed, and the old config stays"),
        }
        for (camera, text) in std::mem::take(&mut self.reloader.zones_drawn_meanwhile) {
            self.apply_drawn_zones(&camera, text).await;
        }
        if self.reloader.is_asked_again {
            self.begin_reload();
        }
    }

    async fn apply(&mut self, Loaded { mut config, model }: Loaded) -> anyhow::Result<()> {
        if let Some(model) = model {
            self.services.workers.replace_workers(model, config.cameras.len())?;
        }
        let cameras = std::mem::take(&mut config.cameras);
        let old = std::mem::replace(&mut self.config, config);
        if old.mqtt != self.config.mqtt {
            self.broker.connect(&self.config);
        }
        if old.console != self.config.console {
            self.console = Console::start(&self.config, &self.folder, self.request_sender.clone());
        }
        self.services.evidence.set_limits(self.config.evidence);
        self.cameras.apply(&self.config.node, cameras).await;
        Ok(())
    }

    async fn apply_drawn_zones(&self, camera: &str, text: String) {
        let state_dir = self.config.state_dir.clone();
        let _ = self.cameras.send(camera, Message::DrawnZones { text, state_dir }).await;
    }

    /// Answers the console. An answer that nobody waits for any more is dropped.
    async fn answer(&mut self, request: Request) {
        match request {
            Request::Overview(reply) => drop(reply.send(self.overview())),
            Request::IsAdvancing(reply) => drop(reply.send(self.is_advancing)),
            Request::Camera(id, reply) => drop(reply.send(self.cameras.settings_and_frame(&id))),
            Request::Command(command, reply) => {
                let id = command.camera.clone();
                let sent = self.cameras.send(&id, Message::Command(command, Some(reply))).await;
                if let Err(Message::Command(_, Some(reply))) = sent {
                    let _ = reply.send(false);
                }
            }
            Request::SetDrawnZones { camera, text } => {
                self.reloader.note_drawn_zones(&camera, &text);
                self.apply_drawn_zones(&camera, text).await;
            }
            Request::Record(writes, reply) => {
                let delivery = self.services.delivery.clone();
                delivery.journal.write(writes);
                tokio::spawn(async move {
                    delivery.journal.committed().await;
                    reply.send(())
                });
            }
        }
    }

    fn overview(&self) -> Overview {
        Overview {
            node: self.config.node.clone(),
            provider: self.services.workers.provider().map(|provider| provider.to_string()),
            broker_connected: self.broker.is_connected(),
            waiting_events: self.services.delivery.waiting_count(),
            cameras: self.cameras.statuses(),
        }
    }
}
