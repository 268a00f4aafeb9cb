//! Runs a session as CUDA graphs, one for each input shape. A graph launches all of the network's
//! kernels in one call, and launching kernels is most of a small network's time. A graph needs
//! buffers that never move: if they have moved, it repeats its first output for ever.

use std::collections::hash_map::{Entry, HashMap};

use ndarray::{Array4, ArrayD};
use ort::memory::{AllocationDevice, Allocator, AllocatorType, MemoryInfo, MemoryType};
use ort::session::{IoBinding, RunOptions, Session};
use ort::value::{Tensor, TensorValueType};

use super::error::Error;

/// The run option that selects a graph by its number. With -1, the session runs without a graph.
pub(super) const GRAPH_ID: &str = "gpu_graph_id";

/// The fixed buffers and the run options for one shape of input.
struct Graph {
    input: Tensor<f32>,
    binding: IoBinding,
    options: RunOptions,
}

pub(super) struct CudaGraphs {
    /// By the input's height and width.
    graphs: HashMap<(usize, usize), Graph>,
    /// Declared after `graphs`, because their buffers must be dropped before their allocator.
    allocator: Allocator,
}

impl CudaGraphs {
    pub fn new(session: &Session, device: AllocationDevice) -> Result<Self, Error> {
        let memory = MemoryInfo::new(device, 0, AllocatorType::Device, MemoryType::Default)?;
        Ok(Self { graphs: HashMap::new(), allocator: Allocator::new(session, memory)? })
    }

    pub fn run(
        &mut self,
        session: &mut Session,
        picture: &Array4<f32>,
    ) -> Result<ArrayD<f32>, Error> {
        let (number, (_, _, height, width)) = (self.graphs.len() + 1, picture.dim());
        let graph = match self.graphs.entry((height, width)) {
            Entry::Occupied(graph) => graph.into_mut(),
            Entry::Vacant(entry) => {
                let input = Tensor::new(&self.allocator, [1, 3, height, width])?;
                let (mut binding, mut options) = (session.create_binding()?, RunOptions::new()?);
                binding.bind_input(session.inputs()[0].name(), &input)?;
                // The first run allocates the output buffer, and later runs reuse it.
                binding.bind_output_to_device(
                    session.outputs()[0].name(),
                    self.allocator.memory_info(),
                )?;
                options.set(GRAPH_ID, number.to_string())?;
                entry.insert(Graph { input, binding, options })
            }
        };
        // The picture is cloned, because copying from a borrowed tensor deadlocks in this version
        // of ort.
        Tensor::from_array(picture.clone())?.copy_into(&mut graph.input)?;
        let outputs = session.run_binding_with_options(&graph.binding, &graph.options)?;
        let output =
            outputs[0].view().downcast::<TensorValueType<f32>>()?.to(AllocationDevice::CPU, 0)?;
        Ok(output.extract_array().to_owned())
    }
}
