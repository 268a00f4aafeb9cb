//! The session settings for each of ONNX Runtime's execution providers: CPU, OpenVINO, CUDA and
//! TensorRT.

use std::path::Path;

use ort::ep::{self, ArbitrarilyConfigurableExecutionProvider, ExecutionProvider};
use ort::session::Session;
use ort::session::builder::{GraphOptimizationLevel, SessionBuilder};

use super::error::Error;
use super::model_info::{ModelInfo, Shape};
use super::runtime;
use crate::config::Provider;

/// Whether the loaded runtime was built with `provider`.
pub(super) fn is_built_in(provider: Provider) -> bool {
    let answer = match provider {
        Provider::TensorRt => ep::TensorRT::is_available(),
        Provider::Cuda => ep::CUDA::is_available(),
        Provider::OpenVino => ep::OpenVINO::is_available(),
        Provider::Cpu => Ok(true),
    };
    answer.unwrap_or(false)
}

pub(super) fn cpu(threads: usize) -> Result<SessionBuilder, Error> {
    Ok(Session::builder(runtime::environment()?)?
        .with_intra_threads(threads)?
        // Idle threads spin by default, which would burn the recorder's CPU between frames.
        .with_intra_op_spinning(false)?
        .with_inter_op_spinning(false)?)
}

/// A session on `providers` that fails if one of them can't start. By default ONNX Runtime would
/// silently run on the CPU instead.
fn with_providers(providers: &[ep::ExecutionProviderDispatch]) -> Result<SessionBuilder, Error> {
    let providers: Vec<_> = providers.iter().map(|p| p.clone().error_on_failure()).collect();
    Ok(cpu(1)?.with_execution_providers(providers)?)
}

pub(super) fn openvino(threads: usize) -> Result<SessionBuilder, Error> {
    let settings = serde_json::json!({"CPU": {
        "INFERENCE_NUM_THREADS": threads.to_string(),
        "NUM_STREAMS": "1",
        "ENABLE_CPU_PINNING": "NO",
        // OpenVINO's default on newer processors is bfloat16, which moves boxes by whole pixels.
        "INFERENCE_PRECISION_HINT": "f32",
    }});
    let provider = ep::OpenVINO::default()
        .with_device_type("CPU")
        .with_arbitrary_config("load_config", settings.to_string());
    // ONNX Runtime's optimiser is off, because it makes fused operators that OpenVINO can't run.
    // OpenVINO optimises the model itself.
    Ok(with_providers(&[provider.build()])?
        .with_optimization_level(GraphOptimizationLevel::Disable)?)
}

fn cuda_provider() -> ep::CUDA {
    // The default, an exhaustive search for the fastest convolution algorithm, would stall
    // detection at each new input shape.
    ep::CUDA::default().with_conv_algorithm_search(ep::cuda::ConvAlgorithmSearch::Heuristic)
}

/// With `with_graphs`, the session must be run through `CudaGraphs`.
pub(super) fn cuda(with_graphs: bool) -> Result<SessionBuilder, Error> {
    with_providers(&[cuda_provider().with_cuda_graph(with_graphs).build()])
}

/// TensorRT with an FP16 engine that is kept in `cache`. CUDA runs any operator that TensorRT
/// can't.
pub(super) fn tensorrt(model_info: &ModelInfo, cache: &Path) -> Result<SessionBuilder, Error> {
    let mut provider = ep::TensorRT::default().with_fp16(true).with_layer_norm_fp32_fallback(true);
    match std::fs::create_dir_all(cache) {
        Ok(()) => {
            provider = provider.with_engine_cache(true).with_engine_cache_path(cache.display())
        }
        Err(error) => {
            tracing::warn!("cannot keep engines in {}: {error}; check state_dir", cache.display());
        }
    }
    // One engine covers every input shape that the letterbox can give, so that no camera causes a
    // rebuild, which takes minutes.
    if let Shape::Free { side, stride } = model_info.shape {
        let shape = |height, width| format!("{}:1x3x{height}x{width}", model_info.input_name);
        provider = provider
            .with_profile_min_shapes(shape(stride, stride))
            .with_profile_opt_shapes(shape((side * 9 / 16).next_multiple_of(stride), side))
            .with_profile_max_shapes(shape(side, side));
    }
    with_providers(&[provider.build(), cuda_provider().build()])
}
