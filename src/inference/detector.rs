//! Finds fire and smoke in one picture: scales the picture, runs the model and reads its output.

use half::f16;
use image::RgbImage;
use ndarray::{Array4, ArrayViewD, CowArray, arr0};
use ort::memory::AllocationDevice;
use ort::session::{RunOptions, Session};
use ort::value::{Tensor, TensorRef};

use super::cuda_graph::{self, CudaGraphs};
use super::error::Error;
use super::letterbox::Letterbox;
use super::model_info::ModelInfo;
use super::nms::RawBoxes;
use super::output;
use crate::config::Provider;
use crate::domain::detection::Detection;
use crate::domain::geometry::Rect;
use crate::domain::picture::Picture;
use crate::domain::scale::Scaler;

/// One ONNX Runtime session of the model, with the buffers that it reuses for each picture.
pub struct Detector {
    /// Declared before `session`, because the graphs' buffers must be dropped first.
    cuda_graphs: Option<CudaGraphs>,
    session: Session,
    provider: Provider,
    pub(super) model_info: ModelInfo,
    /// The model is the one built into firewatchd, and not a user's own.
    pub(super) is_bundled: bool,
    scaler: Scaler,
    input: Array4<f32>,
}

impl Detector {
    pub(super) fn new(
        session: Session,
        provider: Provider,
        model_info: ModelInfo,
        is_bundled: bool,
    ) -> Self {
        Self {
            cuda_graphs: None,
            session,
            provider,
            model_info,
            is_bundled,
            scaler: Scaler::default(),
            input: Array4::default([0; 4]),
        }
    }

    /// Makes later runs use CUDA graphs, with their buffers on `device`.
    pub(super) fn use_cuda_graphs(&mut self, device: AllocationDevice) -> Result<(), Error> {
        self.cuda_graphs = Some(CudaGraphs::new(&self.session, device)?);
        Ok(())
    }

    pub fn provider(&self) -> Provider {
        self.provider
    }

    /// The detections of `min_confidence` or more, after NMS and most confident first.
    pub fn detect(
        &mut self,
        picture: &Picture,
        min_confidence: f32,
    ) -> Result<Vec<Detection>, Error> {
        self.detect_in(picture, Rect::WHOLE, u32::MAX, min_confidence)
    }

    /// The detections of `min_confidence` or more, before NMS.
    pub fn raw_boxes(&mut self, picture: &Picture, min_confidence: f32) -> Result<RawBoxes, Error> {
        self.run(picture, Rect::WHOLE, u32::MAX, min_confidence)
    }

    /// The scaled picture that the model was last run on, without the letterbox padding.
    pub fn last_input(&self) -> &RgbImage {
        self.scaler.last()
    }

    /// Like [`Self::detect`], for the part of the picture in `window`. That part is scaled to at
    /// most `side` pixels, unless the model's input size is fixed. The boxes are in fractions of
    /// the window.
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
        let letterbox = Letterbox::fit(size, self.model_info.shape.at_most(side));
        letterbox
            .fill(self.scaler.upright_rgb(picture, window, letterbox.content)?, &mut self.input);
        let (model_info, input) = (&self.model_info, &self.input);
        let read = |output: ArrayViewD<f32>| {
            let boxes = output::decode(output, model_info, &letterbox, min_confidence)?;
            Ok(RawBoxes { boxes, iou_threshold: model_info.nms_iou })
        };
        match self.cuda_graphs.as_mut().map(|cuda_graphs| cuda_graphs.run(&mut self.session, input))
        {
            Some(Ok(output)) => return read(output.view()),
            Some(Err(error)) => {
                tracing::warn!("a CUDA graph failed ({error}); going on without them");
                self.cuda_graphs = None;
            }
            None => {}
        }
        let input_name = self.model_info.input_name.as_str();
        let mut inputs = if self.model_info.half_precision {
            ort::inputs![input_name => Tensor::from_array(self.input.mapv(f16::from_f32))?]
        } else {
            ort::inputs![input_name => TensorRef::from_array_view(&self.input)?]
        };
        if let Some(name) = &self.model_info.min_score_input {
            inputs.push((name.into(), Tensor::from_array(arr0(min_confidence))?.into()));
        }
        let mut options = RunOptions::new()?;
        options.set(cuda_graph::GRAPH_ID, "-1")?;
        let outputs = self.session.run_with_options(inputs, &options)?;
        let output = match outputs[0].try_extract_array::<f16>() {
            Ok(half) => CowArray::from(half.mapv(f16::to_f32)),
            Err(_) => CowArray::from(outputs[0].try_extract_array::<f32>()?),
        };
        read(output.view())
    }
}

#[cfg(test)]
mod tests {
    use image::imageops;

    use super::*;
    use crate::config::Config;
    use crate::inference::Loader;

    #[test]
    fn fixed_buffers_give_each_picture_its_own_answer_in_any_order_of_shapes() {
        let config = Config::parse(
            "model.path = 'firewatch-fp16.onnx'",
            concat!(env!("CARGO_MANIFEST_DIR"), "/models/a.toml").as_ref(),
            |_| None,
        );
        let mut detector = Loader::new(&config.unwrap()).unwrap().open(Provider::Cpu, 1).unwrap();
        let fire = image::load_from_memory(include_bytes!("../../models/self-test-fire.jpg"))
            .unwrap()
            .into_rgb8();
        let images = [&fire, &imageops::rotate90(&fire), &imageops::flip_horizontal(&fire), &fire]
            .map(Clone::clone);
        let plain = images
            .each_ref()
            .map(|image| detector.detect(&Picture::from_rgb(image), 0.01).unwrap());
        detector.use_cuda_graphs(AllocationDevice::CPU).unwrap();
        let with_graphs = images
            .each_ref()
            .map(|image| detector.detect(&Picture::from_rgb(image), 0.01).unwrap());
        assert!(plain[0] != plain[2] && with_graphs == plain && detector.cuda_graphs.is_some());
    }
}
