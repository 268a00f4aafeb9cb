//! A bounded pool of threads that decode video and run the detector for all cameras.

mod detector_factory;
mod models;
mod pool;
mod queue;
mod worker;

pub use self::detector_factory::TestedModel;
pub use self::models::Models;
pub use self::pool::{AwakeToken, WorkerPool};
pub use self::queue::Priority;
