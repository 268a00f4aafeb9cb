//! The analysts' threads, and the provider that each runs on.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::analyst::Analyst;
use super::hub::{Hub, Report};
use crate::config::{Config, Provider};
use crate::detect::{self, Detector, Loader};

/// No decoder or model takes this long over a frame.
const HUNG: Duration = Duration::from_secs(20);
/// How often a provider that has failed is tried again.
const RETRY: Duration = Duration::from_secs(300);

/// What others may know of one analyst.
#[derive(Default)]
pub(super) struct Seat {
    pub provider: Mutex<Option<Provider>>,
    /// The provider that it should be on, while it is not.
    pub failed_on: Mutex<Option<Provider>>,
    pub replacement: Mutex<Option<Detector>>,
    busy_since: Mutex<Option<Instant>>,
}

impl Seat {
    /// Runs library code that may never return.
    pub fn busy<T>(&self, work: impl FnOnce() -> T) -> T {
        *self.busy_since.lock() = Some(Instant::now());
        let outcome = work();
        *self.busy_since.lock() = None;
        outcome
    }
}

/// Where analysts get their detectors.
pub(super) struct Shop {
    loader: Loader,
    first: Provider,
    pub seats: usize,
    pub is_closed: AtomicBool,
}

impl Shop {
    /// The next provider after one that has failed. After the CPU there is only the CPU again.
    pub fn reopen(&self, seat: &Seat) -> Option<Detector> {
        let failed = *seat.failed_on.lock();
        let below =
            |failed| Provider::BEST_FIRST.into_iter().skip_while(move |p| *p != failed).skip(1);
        let Some(failed) = failed else {
            let opened =
                self.loader.open(self.first, 1).inspect_err(|error| tracing::error!("{error}"));
            *seat.failed_on.lock() = opened.is_err().then_some(self.first);
            return opened.ok();
        };
        let mut providers = below(failed).chain((failed == Provider::Cpu).then_some(failed));
        let detector = providers.find_map(|provider| self.loader.open(provider, 1).ok())?;
        tracing::warn!("the detector has started again, on {}", detector.provider());
        seat.failed_on.lock().take_if(|failed| *failed == detector.provider());
        Some(detector)
    }
}

/// A model that has passed its self-test. Making one takes a moment, and changes nothing.
pub(super) struct Proven {
    loader: Loader,
    detector: Detector,
    needs_tensorrt: bool,
}

impl Proven {
    pub fn load(config: &Config) -> Result<Self, detect::Error> {
        let loader = Loader::new(config)?;
        let detector =
            if loader.wants_tensorrt() { loader.stand_in(1)? } else { loader.best(1)? };
        Ok(Self {
            loader,
            detector,
            needs_tensorrt: config.model.provider == Some(Provider::TensorRt),
        })
    }
}

pub(super) struct Crew {
    hub: Arc<Hub>,
    shop: Arc<Shop>,
    seats: Vec<Arc<Seat>>,
    threads: Vec<JoinHandle<()>>,
    mechanic: JoinHandle<()>,
}

impl Crew {
    pub fn start(proven: Proven, cameras: usize, hub: &Arc<Hub>) -> std::io::Result<Self> {
        let Proven { loader, detector, needs_tensorrt } = proven;
        let (first, is_closed) = (detector.provider(), AtomicBool::new(false));
        let shop =
            Arc::new(Shop { seats: detect::sessions(first, cameras), loader, first, is_closed });
        let seats: Vec<Arc<Seat>> = (0..shop.seats).map(|_| Arc::default()).collect();
        // The others open their own, so that a box with many cores is ready as soon.
        let mut detector = Some(detector);
        let spawn = |seat: &Arc<Seat>| {
            let analyst = Analyst { hub: hub.clone(), shop: shop.clone(), seat: seat.clone() };
            let detector = detector.take();
            thread::Builder::new().name("analyst".into()).spawn(|| analyst.run(detector))
        };
        let threads = seats.iter().map(spawn).collect::<Result<_, _>>()?;
        let parts = (hub.clone(), shop.clone(), seats.clone());
        let mechanic = thread::Builder::new().spawn(move || maintain(parts, needs_tensorrt))?;
        Ok(Self { hub: hub.clone(), shop, seats, threads, mechanic })
    }

    pub fn provider(&self) -> Option<Provider> {
        self.seats.iter().find_map(|seat| *seat.provider.lock())
    }

    pub fn is_hung(&self) -> bool {
        self.seats
            .iter()
            .any(|seat| seat.busy_since.lock().is_some_and(|since| since.elapsed() > HUNG))
    }

    pub fn is_at_fault(&self) -> bool {
        self.is_hung() || self.seats.iter().any(|seat| seat.failed_on.lock().is_some())
    }

    /// Its threads end after the frame in hand. One that is building an engine is left to it.
    pub fn dismiss(self) -> Vec<JoinHandle<()>> {
        self.shop.is_closed.store(true, Ordering::Relaxed);
        self.hub.inbox.interrupt();
        self.threads.iter().chain([&self.mechanic]).for_each(|thread| thread.thread().unpark());
        self.threads
    }
}

/// Does what can take minutes: building TensorRT's engine, and trying a failed provider again.
fn maintain((hub, shop, seats): (Arc<Hub>, Arc<Shop>, Vec<Arc<Seat>>), needs_tensorrt: bool) {
    let supply = |seat: &Arc<Seat>, provider| {
        *seat.replacement.lock() = Some(shop.loader.open(provider, 1)?);
        *seat.failed_on.lock() = None;
        tracing::info!("now running on {provider}");
        Ok::<_, detect::Error>(())
    };
    if shop.loader.wants_tensorrt() {
        match seats.iter().try_for_each(|seat| supply(seat, Provider::TensorRt)) {
            Ok(()) => {}
            Err(error) if needs_tensorrt => hub.report(Report::Fatal(error.into())),
            Err(error) => tracing::warn!("{error}"),
        }
    }
    loop {
        thread::park_timeout(RETRY);
        if shop.is_closed.load(Ordering::Relaxed) {
            return;
        }
        for seat in &seats {
            let failed = *seat.failed_on.lock();
            let _ = failed.map(|provider| supply(seat, provider));
        }
    }
}
