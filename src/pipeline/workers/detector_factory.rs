//! Opens the workers' models, with the detector on the best provider that works.

use super::models::RestartingVerifier;
use crate::config::{self, Config, Provider};
use crate::inference::{self, Detector, Loader};

/// A model that has passed its self-test. Loading one changes nothing, so a reload can do it first.
pub struct TestedModel {
    pub(super) factory: DetectorFactory,
    pub(super) detector: Detector,
    pub(super) verifier: RestartingVerifier,
}

impl TestedModel {
    /// Loads the model on the best provider. Building a TensorRT engine can take minutes.
    pub fn best(config: &Config, threads: usize) -> Result<Self, inference::Error> {
        let loader = Loader::new(config)?;
        let detector = loader.best(threads)?;
        Ok(Self::new(config, loader, detector, threads, Upgrade::None))
    }

    /// Loads the model on the best provider that starts at once. If TensorRT is wanted, the workers
    /// change to it when its engine has been built.
    pub fn without_delay(config: &Config) -> Result<Self, inference::Error> {
        let loader = Loader::new(config)?;
        if !loader.wants_tensorrt() {
            return Self::best(config, 1);
        }
        let detector = loader.best_without_tensorrt(1)?;
        let is_required = config.model.provider == Some(Provider::TensorRt);
        Ok(Self::new(config, loader, detector, 1, Upgrade::ToTensorRt { is_required }))
    }

    pub fn provider(&self) -> Provider {
        self.factory.provider
    }

    fn new(
        config: &Config,
        loader: Loader,
        detector: Detector,
        threads: usize,
        upgrade: Upgrade,
    ) -> Self {
        let provider = detector.provider();
        let factory = DetectorFactory {
            loader,
            verifier: config.verifier.clone(),
            provider,
            threads,
            upgrade,
        };
        Self { verifier: factory.open_verifier(), factory, detector }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Upgrade {
    None,
    /// TensorRT `is_required` if the config names it, so that failing to start it is fatal.
    ToTensorRt {
        is_required: bool,
    },
}

pub(super) struct DetectorFactory {
    loader: Loader,
    verifier: config::Verifier,
    /// The provider that the workers start on.
    pub provider: Provider,
    threads: usize,
    pub upgrade: Upgrade,
}

impl DetectorFactory {
    pub fn open(&self, provider: Provider) -> Result<Detector, inference::Error> {
        self.loader.open(provider, self.threads)
    }

    pub fn open_verifier(&self) -> RestartingVerifier {
        RestartingVerifier::open(&self.verifier, self.threads)
    }

    pub fn wants_verifier(&self) -> bool {
        self.verifier.is_enabled
    }

    /// A detector on the best provider below one that has failed. After the CPU comes the CPU again.
    pub fn open_fallback(&self, failed: Provider) -> Option<Detector> {
        let below = Provider::BEST_FIRST.into_iter().skip_while(|p| *p != failed).skip(1);
        let mut providers = below.chain((failed == Provider::Cpu).then_some(failed));
        providers.find_map(|provider| self.open(provider).ok())
    }
}
