//! Finds and loads the ONNX Runtime library.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use ort::environment::Environment;
use ort::logging::LogLevel;

use super::error::Error;

const DEFAULT_FOLDER: &str = "/usr/local/lib/firewatchd";

/// ONNX Runtime allows a process to create only one environment, so the first result is kept, even
/// if it is an error.
static ENVIRONMENT: LazyLock<Result<Environment, String>> = LazyLock::new(|| {
    let named = std::env::var_os("ORT_DYLIB_PATH").filter(|path| !path.is_empty());
    let path = named.map_or_else(|| installed("libonnxruntime.so"), PathBuf::from);
    load(std::path::absolute(&path).unwrap_or(path))
});

/// The path of a file that is installed with firewatchd: in `../lib/firewatchd` from the binary's
/// folder, where the package puts it, or else where deploy/install-deps does.
pub(super) fn installed(name: &str) -> PathBuf {
    let binary = std::env::current_exe().unwrap_or_default();
    let packaged = binary.ancestors().nth(2).map(|prefix| prefix.join("lib/firewatchd").join(name));
    packaged.filter(|path| path.exists()).unwrap_or_else(|| Path::new(DEFAULT_FOLDER).join(name))
}

pub(super) fn environment() -> Result<&'static Environment, Error> {
    ENVIRONMENT.as_ref().map_err(|problem| Error::Runtime(problem.clone()))
}

fn load(path: PathBuf) -> Result<Environment, String> {
    let problem = |cause: &dyn std::fmt::Display| {
        format!(
            "ONNX Runtime at {} {cause}; run deploy/install-deps, or point ORT_DYLIB_PATH at a \
             libonnxruntime.so of version 1.{} or later",
            path.display(),
            ort::MINOR_VERSION
        )
    };
    let builder = ort::init_from(&path).map_err(|error| match error {
        _ if !path.exists() => problem(&"is missing"),
        ort::LoadDynamicError::BadVersion { version_str, .. } => {
            problem(&format!("is too old ({version_str})"))
        }
        ort::LoadDynamicError::Dlopen { error, .. } => {
            problem(&format!("does not load ({:#})", anyhow::Error::new(error)))
        }
        other => problem(&format!("does not load ({other})")),
    })?;
    let environment = builder.with_name("firewatchd").with_telemetry(false).build();
    let environment = environment.map_err(|error| problem(&format!("does not start ({error})")))?;
    environment.set_log_level(LogLevel::Warning);
    Ok(environment)
}
