//! Runs a session on buffers that never move, as a CUDA graph needs: one whose buffers have moved
//! repeats its first answer for ever.

use std::collections::hash_map::{Entry, HashMap};

use ndarray::{Array4, ArrayD};
use ort::memory::{AllocationDevice, Allocator, AllocatorType, MemoryInfo, MemoryType};
use ort::session::{IoBinding, RunOptions, Session};
use ort::value::{Tensor, TensorValueType};

use super::Error;

/// The run option that picks a graph. At -1, the session runs without one.
pub(super) const GRAPH_ID: &str = "gpu_graph_id";

/// The buffers and the graph for one shape of input.
struct Slot {
    input: Tensor<f32>,
    binding: IoBinding,
    options: RunOptions,
}

pub(super) struct Bound {
    slots: HashMap<(usize, usize), Slot>,
    /// After the slots, whose memory it frees.
    allocator: Allocator,
}

impl Bound {
    pub fn new(session: &Session, device: AllocationDevice) -> Result<Self, Error> {
        let memory = MemoryInfo::new(device, 0, AllocatorType::Device, MemoryType::Default)?;
        Ok(Self { slots: HashMap::new(), allocator: Allocator::new(session, memory)? })
    }

    pub fn run(
        &mut self,
        session: &mut Session,
        picture: &Array4<f32>,
    ) -> Result<ArrayD<f32>, Error> {
        let (number, (_, _, height, width)) = (self.slots.len() + 1, picture.dim());
        let slot = match self.slots.entry((height, width)) {
            Entry::Occupied(slot) => slot.into_mut(),
            Entry::Vacant(place) => {
                let input = Tensor::new(&self.allocator, [1, 3, height, width])?;
                let (mut binding, mut options) = (session.create_binding()?, RunOptions::new()?);
                binding.bind_input(session.inputs()[0].name(), &input)?;
                // The first run allocates it, and later ones use that buffer again.
                binding.bind_output_to_device(
                    session.outputs()[0].name(),
                    self.allocator.memory_info(),
                )?;
                options.set(GRAPH_ID, number.to_string())?;
                place.insert(Slot { input, binding, options })
            }
        };
        // Owned, as copying from a view deadlocks in this version of ort.
        Tensor::from_array(picture.clone())?.copy_into(&mut slot.input)?;
        let outputs = session.run_binding_with_options(&slot.binding, &slot.options)?;
        let output =
            outputs[0].view().downcast::<TensorValueType<f32>>()?.to(AllocationDevice::CPU, 0)?;
        Ok(output.extract_array().to_owned())
    }
}

#[cfg(test)]
mod tests {
    use image::imageops;

    use super::*;
    use crate::config::{Config, Provider};
    use crate::domain::picture::Picture;
    use crate::inference::Loader;

    #[test]
    fn bound_buffers_give_each_picture_its_own_answer_in_any_order_of_shapes() {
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
        detector.bound = Some(Bound::new(&detector.session, AllocationDevice::CPU).unwrap());
        let bound = images
            .each_ref()
            .map(|image| detector.detect(&Picture::from_rgb(image), 0.01).unwrap());
        assert!(plain[0] != plain[2] && bound == plain && detector.bound.is_some());
    }
}
