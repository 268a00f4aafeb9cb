//! Opens a model on the best provider that passes the self-test.

use std::borrow::Cow;
use std::fmt::Write;
use std::path::PathBuf;

use ort::memory::AllocationDevice;
use sha2::{Digest, Sha256};

use super::detector::Detector;
use super::error::Error;
use super::model_info::ModelInfo;
use super::{provider, runtime, self_test};
use crate::config::{self, Config, Provider};

// The bundled model, in the form that suits each provider. `Loader::model_bytes` chooses.
static BUNDLED: &[u8] = include_bytes!("../../models/firewatch.onnx");
static BUNDLED_FP16: &[u8] = include_bytes!("../../models/firewatch-fp16.onnx");
static BUNDLED_INT8: &[u8] = include_bytes!("../../models/firewatch-int8.onnx");
static BUNDLED_GATED: &[u8] = include_bytes!("../../models/firewatch-int8-gated.onnx");

const MAX_MODEL_BYTES: u64 = 1 << 30;
/// Limits GPU memory, because each session on a GPU holds its own copy of the model.
const MAX_GPU_SESSIONS: usize = 8;

/// How many detector sessions to run for `jobs` cameras or files: one for each core at most.
/// Single-threaded sessions cost less CPU for a frame than one session with many threads. A GPU
/// also gets several, because each session's thread decodes video too.
pub fn session_count(provider: Provider, jobs: usize) -> usize {
    let limit = if provider.is_gpu() { MAX_GPU_SESSIONS } else { usize::MAX };
    jobs.clamp(1, crate::domain::cores::available().min(limit))
}

pub struct Loader {
    settings: config::Model,
    /// The folder in which TensorRT's built engines are kept.
    engine_cache: PathBuf,
    allows_failed_self_test: bool,
}

impl Loader {
    pub fn new(config: &Config) -> Result<Self, Error> {
        runtime::environment()?;
        Ok(Self {
            settings: config.model.clone(),
            engine_cache: config.state_dir.join("tensorrt"),
            allows_failed_self_test: false,
        })
    }

    /// Makes a failed self-test on the CPU only a warning, so that `firewatchd detect` can show
    /// what such a model detects.
    pub fn allow_failed_self_test(self) -> Self {
        Self { allows_failed_self_test: true, ..self }
    }

    /// The providers to try, best first.
    fn candidates(&self) -> Vec<Provider> {
        self.settings.provider.map_or(Provider::BEST_FIRST.into(), |named| vec![named])
    }

    /// A detector on the configured provider, or on the best one that works if none is configured.
    pub fn best(&self, threads: usize) -> Result<Detector, Error> {
        self.first_working(&self.candidates(), threads)
    }

    /// Whether TensorRT is to be tried. Building its engine can take ten minutes.
    pub fn wants_tensorrt(&self) -> bool {
        self.candidates().contains(&Provider::TensorRt) && provider::is_built_in(Provider::TensorRt)
    }

    /// A detector on the best provider other than TensorRT, for use while TensorRT builds its
    /// engine.
    pub fn best_without_tensorrt(&self, threads: usize) -> Result<Detector, Error> {
        self.first_working(&Provider::BEST_FIRST[1..], threads)
    }

    fn first_working(&self, providers: &[Provider], threads: usize) -> Result<Detector, Error> {
        let mut skipped = String::new();
        let mut failure = Error::Runtime("no provider to try".into());
        for &provider in providers {
            match self.open(provider, threads) {
                Ok(detector) => {
                    let why = match self.settings.provider {
                        Some(named) if named == provider => "as configured",
                        _ => "the best that works",
                    };
                    tracing::info!("{} runs on {provider}, {why}{skipped}", self.name(provider));
                    return Ok(detector);
                }
                Err(error) => {
                    let _ = write!(skipped, "; {provider}: {}", error.cause());
                    failure = error;
                }
            }
        }
        Err(failure)
    }

    /// A detector on `provider` that has passed the self-test. An error says whether the model or
    /// the provider is the cause.
    pub fn open(&self, provider: Provider, threads: usize) -> Result<Detector, Error> {
        let explain = |error| match (error, provider, &self.settings.path) {
            // The CPU provider runs every valid model, so a failure there is due to the user's
            // model.
            (Error::Inference(cause), Provider::Cpu, Some(_)) => Error::Model(format!(
                "not a working ONNX model ({}); export it with format=onnx, as one file",
                cause.trim_end_matches('.')
            )),
            (Error::Inference(cause), ..) => Error::Provider { provider, cause },
            (other, ..) => other,
        };
        // CUDA graphs do not work for every model or on every GPU, so CUDA is also tried without
        // them.
        if provider == Provider::Cuda && provider::is_built_in(provider) {
            match self.start(provider, threads, true) {
                Ok(detector) => return Ok(detector),
                Err(error) => tracing::info!("trying cuda without graphs, as with them: {error}"),
            }
        }
        self.start(provider, threads, false).map_err(explain)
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
        let model_bytes = self.model_bytes(provider)?;
        let classes = self.settings.classes.as_deref();
        let mut builder = match provider {
            Provider::TensorRt => {
                let model_info =
                    ModelInfo::read(&provider::cpu(1)?.commit_from_memory(&model_bytes)?, classes)?;
                // Engines are cached under the model's hash, because TensorRT's own cache key
                // ignores the weights, and a retrained model would get the old engine.
                let hash: String =
                    Sha256::digest(&model_bytes).iter().map(|b| format!("{b:02x}")).collect();
                let builder = provider::tensorrt(&model_info, &self.engine_cache.join(hash))?;
                tracing::info!("loading the TensorRT engine; the first time takes some minutes");
                builder
            }
            Provider::Cuda => provider::cuda(with_graphs)?,
            Provider::OpenVino => provider::openvino(threads)?,
            Provider::Cpu => provider::cpu(threads)?,
        };
        let session = builder.commit_from_memory(&model_bytes)?;
        let model_info = ModelInfo::read(&session, classes)?;
        let mut detector =
            Detector::new(session, provider, model_info, self.settings.path.is_none());
        if with_graphs {
            detector.use_cuda_graphs(AllocationDevice::CUDA)?;
            // The first runs only warm up and record the CUDA graph. This extra self-test uses them
            // up, so that the one below tests the recorded graph.
            detector.self_test()?;
        }
        match self_test::find_problem(&mut detector)? {
            Some(problem) if self.allows_failed_self_test && provider == Provider::Cpu => {
                tracing::warn!("{problem}")
            }
            Some(problem) => return Err(Error::Inference(problem.into())),
            None => {}
        }
        Ok(detector)
    }

    /// The ONNX file to run on `provider`. Of the bundled forms, TensorRT gets FP32, because it
    /// builds its own FP16 engine.
    fn model_bytes(&self, provider: Provider) -> Result<Cow<'static, [u8]>, Error> {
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
            let advice = "name an .onnx file, or remove the key to use the bundled model";
            Error::Model(format!("cannot read {}: {error}; {advice}", path.display()))
        })
    }

    /// The model's name, for logs and reports.
    pub fn name(&self, provider: Provider) -> String {
        match &self.settings.path {
            Some(path) => path.display().to_string(),
            None if provider.is_gpu() => "the bundled AIFIRepBN-YOLOv8n".into(),
            None => "the bundled AIFIRepBN-YOLOv8n (INT8)".into(),
        }
    }
}
