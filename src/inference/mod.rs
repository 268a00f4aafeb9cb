//! Finds fire and smoke in one picture, with ONNX Runtime.

mod bound;
mod contract;
mod letterbox;
mod loader;
mod nms;
mod output;
mod provider;
mod runtime;
mod self_test;

use half::f16;
use image::RgbImage;
use ndarray::{Array4, ArrayViewD, CowArray, arr0};
use ort::session::{RunOptions, Session};
use ort::value::{Tensor, TensorRef};

use self::bound::Bound;
use self::contract::Contract;
use self::letterbox::Letterbox;
pub use self::loader::{Loader, sessions};
pub use self::nms::RawBoxes;
#[cfg(feature = "fuzz")]
pub use self::output::fuzz as fuzz_output;
use crate::config::Provider;
use crate::domain::detection::Detection;
use crate::domain::geometry::Rect;
use crate::domain::picture::Picture;
use crate::domain::scale::{ScaleError, Scaler};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Runtime(String),
    /// The model is unfit, whatever runs it.
    #[error("{0}")]
    Model(String),
    #[error("provider {provider} does not work: {cause}; {}", provider::cure(*provider))]
    Provider { provider: Provider, cause: String },
    #[error("{0}")]
    Inference(String),
}

impl Error {
    /// Without the cure.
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
        Self::Inference(error.to_string())
    }
}

/// One session and its buffers.
pub struct Detector {
    /// Before the session, so that it is dropped first.
    bound: Option<Bound>,
    session: Session,
    provider: Provider,
    contract: Contract,
    is_bundled: bool,
    scaler: Scaler,
    input: Array4<f32>,
}

impl Detector {
    fn new(session: Session, provider: Provider, contract: Contract, is_bundled: bool) -> Self {
        Self {
            bound: None,
            session,
            provider,
            contract,
            is_bundled,
            scaler: Scaler::default(),
            input: Array4::default([0; 4]),
        }
    }

    pub fn provider(&self) -> Provider {
        self.provider
    }

    /// Proves it on the built-in pictures.
    pub fn self_test(&mut self) -> Result<(), Error> {
        self_test::run(self)?.map_or(Ok(()), |problem| Err(Error::Inference(problem.into())))
    }

    /// The boxes of `min_confidence` or more, most confident first.
    pub fn detect(
        &mut self,
        picture: &Picture,
        min_confidence: f32,
    ) -> Result<Vec<Detection>, Error> {
        self.detect_in(picture, Rect::WHOLE, u32::MAX, min_confidence)
    }

    /// The boxes of `min_confidence` or more, before NMS.
    pub fn raw_boxes(&mut self, picture: &Picture, min_confidence: f32) -> Result<RawBoxes, Error> {
        self.run(picture, Rect::WHOLE, u32::MAX, min_confidence)
    }

    /// What the model was last shown, without the padding.
    pub fn last_input(&self) -> &RgbImage {
        self.scaler.last()
    }

    /// The same for a `window` of the picture, scaled to at most `side` if the model allows it.
    /// Boxes are in shares of the window.
    pub fn detect_in(
        &mut self,
        picture: &Picture,
        window: Rect,
        side: u32,
        min_confidence: f32,
    ) -> Result<Vec<Detection>, Error> {
        self.run(picture, window, side, min_confidence).map(RawBoxes::apply_nms)
    }

    fn run(
        &mut self,
        picture: &Picture,
        window: Rect,
        side: u32,
        min_confidence: f32,
    ) -> Result<RawBoxes, Error> {
        let size = [0, 1].map(|i| picture.upright_size()[i] * f64::from(window.size()[i]));
        let letterbox = Letterbox::fit(size, self.contract.shape.at_most(side));
        letterbox
            .fill(self.scaler.upright_rgb(picture, window, letterbox.content)?, &mut self.input);
        let (contract, input) = (&self.contract, &self.input);
        let read = |output: ArrayViewD<f32>| {
            let boxes = output::decode(output, contract, &letterbox, min_confidence)?;
            Ok(RawBoxes { boxes, same_iou: contract.nms_iou })
        };
        match self.bound.as_mut().map(|bound| bound.run(&mut self.session, input)) {
            Some(Ok(output)) => return read(output.view()),
            Some(Err(error)) => {
                tracing::warn!("a CUDA graph failed ({error}); going on without them");
                self.bound = None;
            }
            None => {}
        }
        let picture = self.contract.input_name.as_str();
        let mut inputs = if self.contract.half_precision {
            ort::inputs![picture => Tensor::from_array(self.input.mapv(f16::from_f32))?]
        } else {
            ort::inputs![picture => TensorRef::from_array_view(&self.input)?]
        };
        if let Some(floor) = &self.contract.floor_input {
            inputs.push((floor.into(), Tensor::from_array(arr0(min_confidence))?.into()));
        }
        let mut options = RunOptions::new()?;
        options.set(bound::GRAPH_ID, "-1")?;
        let outputs = self.session.run_with_options(inputs, &options)?;
        let output = match outputs[0].try_extract_array::<f16>() {
            Ok(half) => CowArray::from(half.mapv(f16::to_f32)),
            Err(_) => CowArray::from(outputs[0].try_extract_array::<f32>()?),
        };
        read(output.view())
    }
}
