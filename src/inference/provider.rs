//! Each execution provider's settings.

use std::path::Path;

use ort::ep::{self, ArbitrarilyConfigurableExecutionProvider, ExecutionProvider};
use ort::session::Session;
use ort::session::builder::{GraphOptimizationLevel, SessionBuilder};

use super::contract::{Contract, Shape};
use super::{Error, runtime};
use crate::config::Provider;

pub(super) fn cure(provider: Provider) -> &'static str {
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

/// Without `error_on_failure`, a provider that can't start is skipped in silence.
fn with(providers: &[ep::ExecutionProviderDispatch]) -> Result<SessionBuilder, Error> {
    let providers: Vec<_> = providers.iter().map(|p| p.clone().error_on_failure()).collect();
    Ok(cpu(1)?.with_execution_providers(providers)?)
}

pub(super) fn openvino(threads: usize) -> Result<SessionBuilder, Error> {
    let settings = serde_json::json!({"CPU": {
        "INFERENCE_NUM_THREADS": threads.to_string(),
        "NUM_STREAMS": "1",
        "ENABLE_CPU_PINNING": "NO",
        // Its default on newer processors is bfloat16, which moves boxes by whole pixels.
        "INFERENCE_PRECISION_HINT": "f32",
    }});
    let provider = ep::OpenVINO::default()
        .with_device_type("CPU")
        .with_arbitrary_config("load_config", settings.to_string());
    // OpenVINO optimises the graph itself, and does not know the runtime's fused operators.
    Ok(with(&[provider.build()])?.with_optimization_level(GraphOptimizationLevel::Disable)?)
}

fn cuda_provider() -> ep::CUDA {
    // The exhaustive search would stall detection at each new camera shape.
    ep::CUDA::default().with_conv_algorithm_search(ep::cuda::ConvAlgorithmSearch::Heuristic)
}

/// A graph launches all of the network's kernels in one call, which is most of a small one's time.
pub(super) fn cuda(with_graphs: bool) -> Result<SessionBuilder, Error> {
    with(&[cuda_provider().with_cuda_graph(with_graphs).build()])
}

pub(super) fn tensorrt(contract: &Contract, cache: &Path) -> Result<SessionBuilder, Error> {
    let mut provider = ep::TensorRT::default().with_fp16(true).with_layer_norm_fp32_fallback(true);
    match std::fs::create_dir_all(cache) {
        Ok(()) => {
            provider = provider.with_engine_cache(true).with_engine_cache_path(cache.display())
        }
        Err(error) => {
            tracing::warn!("cannot keep engines in {}: {error}; check state_dir", cache.display());
        }
    }
    // One engine for every shape the letterbox can give, so that no camera sets off a rebuild.
    if let Shape::Free { side, stride } = contract.shape {
        let shape = |height, width| format!("{}:1x3x{height}x{width}", contract.input_name);
        provider = provider
            .with_profile_min_shapes(shape(stride, stride))
            .with_profile_opt_shapes(shape((side * 9 / 16).next_multiple_of(stride), side))
            .with_profile_max_shapes(shape(side, side));
    }
    with(&[provider.build(), cuda_provider().build()])
}
