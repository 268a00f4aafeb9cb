//! The `[model]` table: which detector to load, and on which execution provider.

use std::fmt;
use std::path::PathBuf;

use super::error::Error;
use super::table::Table;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Model {
    /// The ONNX file. `None` selects the bundled model.
    pub path: Option<PathBuf>,
    /// `None` selects the first provider in [`Provider::BEST_FIRST`] that works.
    pub provider: Option<Provider>,
    /// Replaces the class names in the model's metadata.
    pub classes: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    TensorRt,
    Cuda,
    OpenVino,
    Cpu,
}

impl Provider {
    pub const BEST_FIRST: [Self; 4] = [Self::TensorRt, Self::Cuda, Self::OpenVino, Self::Cpu];

    pub fn is_gpu(self) -> bool {
        matches!(self, Self::TensorRt | Self::Cuda)
    }

    fn name(self) -> &'static str {
        match self {
            Self::TensorRt => "tensorrt",
            Self::Cuda => "cuda",
            Self::OpenVino => "openvino",
            Self::Cpu => "cpu",
        }
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Model {
    pub(super) fn read(table: Table) -> Result<Self, Error> {
        table.allow(&["path", "provider", "classes"])?;
        let mut providers = vec![("auto", None)];
        providers.extend(Provider::BEST_FIRST.map(|provider| (provider.name(), Some(provider))));
        if table.has("classes") && !table.has("path") {
            return Err(
                table.error("classes", "applies to your own model; set `path` or remove it")
            );
        }
        Ok(Self {
            path: table.path("path")?,
            provider: table.choice("provider", &providers)?.flatten(),
            classes: table
                .texts("classes", "a list of quoted names, as in [\"fire\", \"smoke\"]")?,
        })
    }
}
