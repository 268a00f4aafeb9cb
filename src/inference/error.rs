//! Why a model could not be loaded or run.

use crate::config::Provider;
use crate::domain::scale::ScaleError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The ONNX Runtime library could not be loaded or started.
    #[error("{0}")]
    Runtime(String),
    /// The model file can't be used, with any provider.
    #[error("{0}")]
    Model(String),
    /// One execution provider does not work. Another may.
    #[error("provider {provider} does not work: {cause}; {}", advice(*provider))]
    Provider { provider: Provider, cause: String },
    /// Running the model failed, or gave an output that can't be right.
    #[error("{0}")]
    Inference(String),
}

impl Error {
    /// The message without the advice on how to fix the problem.
    pub fn cause(&self) -> String {
        match self {
            Self::Provider { cause, .. } => cause.clone(),
            other => other.to_string(),
        }
    }
}

impl From<ScaleError> for Error {
    fn from(error: ScaleError) -> Self {
        Self::Inference(error.to_string())
    }
}

impl<R> From<ort::Error<R>> for Error {
    fn from(error: ort::Error<R>) -> Self {
        // The runtime's text starts with a place in its own source code, and may end in a newline.
        let text = error.to_string();
        Self::Inference(text.rsplit("FAIL : ").next().unwrap_or_default().trim().into())
    }
}

/// What the user can do when `provider` does not work.
fn advice(provider: Provider) -> &'static str {
    match provider {
        Provider::TensorRt | Provider::Cuda => {
            "it needs deploy/install-deps --gpu and NVIDIA's libraries; install them, or set \
             model.provider = \"auto\""
        }
        Provider::OpenVino => {
            "run deploy/install-deps --openvino, or set model.provider = \"auto\""
        }
        Provider::Cpu => "run deploy/install-deps again, or try the bundled model",
    }
}
