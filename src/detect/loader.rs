//! Opens a model on the best provider that passes the self-test.

use std::borrow::Cow;
use std::fmt::Write;
use std::path::PathBuf;

use sha2::{Digest, Sha256};

use super::contract::Contract;
use super::{Detector, Error, provider, runtime, self_test};
use crate::config::{self, Config, Provider};

static BUNDLED: &[u8] = include_bytes!("../../models/firewatch.onnx");
static BUNDLED_INT8: &[u8] = include_bytes!("../../models/firewatch-int8.onnx");
static BUNDLED_GATED: &[u8] = include_bytes!("../../models/firewatch-int8-gated.onnx");

const MAX_MODEL_BYTES: u64 = 1 << 30;
/// Each session on a GPU holds its own copy of the engine, and two keep the device busy.
const GPU_SESSIONS: usize = 2;

pub struct Loader {
    settings: config::Model,
    engines: PathBuf,
    lenient: bool,
}

impl Loader {
    pub fn new(config: &Config) -> Result<Self, Error> {
        runtime::environment()?;
        Ok(Self {
            settings: config.model.clone(),
            engines: config.state_dir.join("tensorrt"),
            lenient: false,
        })
    }

    /// Lets a model that fails the self-test load, for someone who wants to see its boxes.
    pub fn lenient(self) -> Self {
        Self { lenient: true, ..self }
    }

    /// The providers to try, best first.
    fn candidates(&self) -> Vec<Provider> {
        self.settings.provider.map_or(Provider::BEST_FIRST.into(), |named| vec![named])
    }

    /// The named provider, or else the best that works.
    pub fn best(&self, threads: usize) -> Result<Detector, Error> {
        self.first_working(&self.candidates(), threads)
    }

    /// `first` and more like it: a single-threaded session for each core, up to `most`. That costs
    /// less CPU a frame than sharing one.
    pub fn team(&self, first: Detector, most: usize) -> Result<Vec<Detector>, Error> {
        let provider = first.provider();
        let room = if provider.is_gpu() { GPU_SESSIONS } else { crate::cores() };
        let others = (1..room.min(most)).map(|_| self.open(provider, 1));
        std::iter::once(Ok(first)).chain(others).collect()
    }

    /// Whether TensorRT is to be tried. Building its engine can take ten minutes.
    pub fn wants_tensorrt(&self) -> bool {
        self.candidates().contains(&Provider::TensorRt) && provider::is_built_in(Provider::TensorRt)
    }

    /// What to detect with until TensorRT is ready.
    pub fn stand_in(&self, threads: usize) -> Result<Detector, Error> {
        self.first_working(&Provider::BEST_FIRST[1..], threads)
    }

    fn first_working(&self, providers: &[Provider], threads: usize) -> Result<Detector, Error> {
        let mut passed_over = String::new();
        let mut failure = Error::Runtime("no provider to try".into());
        for &provider in providers {
            match self.open(provider, threads) {
                Ok(detector) => {
                    let why = match self.settings.provider {
                        Some(named) if named == provider => "as configured",
                        _ => "the best that works",
                    };
                    tracing::info!(
                        "{} runs on {provider}, {why}{passed_over}",
                        self.name(provider)
                    );
                    return Ok(detector);
                }
                Err(error) => {
                    let cause = match &error {
                        Error::Provider { cause, .. } => cause.clone(),
                        other => other.to_string(),
                    };
                    let _ = write!(passed_over, "; {provider}: {cause}");
                    failure = error;
                }
            }
        }
        Err(failure)
    }

    pub fn open(&self, provider: Provider, threads: usize) -> Result<Detector, Error> {
        let blame = |error| match (error, provider, &self.settings.path) {
            // The CPU provider runs every valid model.
            (Error::Inference(cause), Provider::Cpu, Some(_)) => Error::Model(format!(
                "not a working ONNX model ({}); export it with format=onnx, as one file",
                cause.trim_end_matches('.')
            )),
            (Error::Inference(cause), ..) => Error::Provider { provider, cause },
            (other, ..) => other,
        };
        self.start(provider, threads).map_err(blame)
    }

    fn start(&self, provider: Provider, threads: usize) -> Result<Detector, Error> {
        if !provider::is_built_in(provider) {
            return Err(Error::Inference("not in this build of ONNX Runtime".into()));
        }
        let graph = self.graph(provider)?;
        let classes = self.settings.classes.as_deref();
        let mut builder = match provider {
            Provider::TensorRt => {
                let contract =
                    Contract::read(&provider::cpu(1)?.commit_from_memory(&graph)?, classes)?;
                // TensorRT's own cache key ignores the weights.
                let hash: String =
                    Sha256::digest(&graph).iter().map(|b| format!("{b:02x}")).collect();
                tracing::info!("loading the TensorRT engine; the first time takes some minutes");
                provider::tensorrt(&contract, &self.engines.join(hash))?
            }
            Provider::Cuda => provider::cuda()?,
            Provider::OpenVino => provider::openvino(threads)?,
            Provider::Cpu => provider::cpu(threads)?,
        };
        let session = builder.commit_from_memory(&graph)?;
        let contract = Contract::read(&session, classes)?;
        let mut detector = Detector::new(session, provider, contract);
        match self_test::run(&mut detector, self.settings.path.is_none())? {
            Some(problem) if self.lenient && provider == Provider::Cpu => {
                tracing::warn!("{problem}")
            }
            Some(problem) => return Err(Error::Inference(problem.into())),
            None => {}
        }
        Ok(detector)
    }

    fn graph(&self, provider: Provider) -> Result<Cow<'static, [u8]>, Error> {
        let Some(path) = &self.settings.path else {
            return Ok(Cow::from(match provider {
                Provider::TensorRt | Provider::Cuda => BUNDLED,
                Provider::OpenVino => BUNDLED_INT8,
                Provider::Cpu => BUNDLED_GATED,
            }));
        };
        let bytes = std::fs::metadata(path).and_then(|file| {
            if file.is_file() && file.len() <= MAX_MODEL_BYTES {
                return std::fs::read(path);
            }
            Err(std::io::Error::other("not a file of at most 1 GiB"))
        });
        bytes.map(Cow::from).map_err(|error| {
            let cure = "name an .onnx file, or remove the key to use the bundled model";
            Error::Model(format!("cannot read {}: {error}; {cure}", path.display()))
        })
    }

    /// The model, for people.
    pub fn name(&self, provider: Provider) -> String {
        match &self.settings.path {
            Some(path) => path.display().to_string(),
            None if provider.is_gpu() => "the bundled AIFIRepBN-YOLOv8n".into(),
            None => "the bundled AIFIRepBN-YOLOv8n (INT8)".into(),
        }
    }
}
