//! Opens a model on the best provider that passes the self-test.

use std::borrow::Cow;
use std::fmt::Write;
use std::path::PathBuf;

use ort::memory::AllocationDevice;
use sha2::{Digest, Sha256};

use super::bound::Bound;
use super::contract::Contract;
use super::{Detector, Error, provider, runtime, self_test};
use crate::config::{self, Config, Provider};

static BUNDLED: &[u8] = include_bytes!("../../models/firewatch.onnx");
static BUNDLED_FP16: &[u8] = include_bytes!("../../models/firewatch-fp16.onnx");
static BUNDLED_INT8: &[u8] = include_bytes!("../../models/firewatch-int8.onnx");
static BUNDLED_GATED: &[u8] = include_bytes!("../../models/firewatch-int8-gated.onnx");

const MAX_MODEL_BYTES: u64 = 1 << 30;
/// Each session on a GPU holds its own copy of the engine.
const MAX_GPU_SESSIONS: usize = 8;

/// How many to run: a single-threaded one for each core, which costs less CPU a frame than sharing
/// one. Each one's thread decodes too, so a GPU has use for several.
pub fn sessions(provider: Provider, jobs: usize) -> usize {
    let room = if provider.is_gpu() { MAX_GPU_SESSIONS } else { usize::MAX };
    jobs.clamp(1, crate::domain::cores::available().min(room))
}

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
                    let _ = write!(passed_over, "; {provider}: {}", error.cause());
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
        // Not every model can be captured as a graph, nor on every GPU.
        if provider == Provider::Cuda && provider::is_built_in(provider) {
            match self.start(provider, threads, true) {
                Ok(detector) => return Ok(detector),
                Err(error) => tracing::info!("trying cuda without graphs, as with them: {error}"),
            }
        }
        self.start(provider, threads, false).map_err(blame)
    }

    fn start(
        &self,
        provider: Provider,
        threads: usize,
        with_graphs: bool,
    ) -> Result<Detector, Error> {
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
            Provider::Cuda => provider::cuda(with_graphs)?,
            Provider::OpenVino => provider::openvino(threads)?,
            Provider::Cpu => provider::cpu(threads)?,
        };
        let session = builder.commit_from_memory(&graph)?;
        let contract = Contract::read(&session, classes)?;
        let mut detector = Detector::new(session, provider, contract, self.settings.path.is_none());
        if with_graphs {
            detector.bound = Some(Bound::new(&detector.session, AllocationDevice::CUDA)?);
            // The first runs only warm up and capture. The test below is then of the graph.
            detector.self_test()?;
        }
        match self_test::run(&mut detector)? {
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
                Provider::TensorRt => BUNDLED,
                Provider::Cuda => BUNDLED_FP16,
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
