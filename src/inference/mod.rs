//! Finds fire and smoke in one picture, with ONNX Runtime.

mod cuda_graph;
mod detector;
mod error;
#[cfg(feature = "fuzz")]
mod fuzz;
mod letterbox;
mod loader;
mod model_info;
mod nms;
mod output;
mod provider;
mod runtime;
mod self_test;
mod verifier;

pub use self::detector::Detector;
pub use self::error::Error;
#[cfg(feature = "fuzz")]
pub use self::fuzz::fuzz_output;
pub use self::loader::{Loader, session_count};
pub use self::nms::RawBoxes;
pub use self::verifier::Verifier;
