//! The running service. Each camera has a tokio task and a receiving thread, a pool of workers does
//! the decoding and inference, and the main loop handles signals, reloads and the console.

mod broker;
mod camera_handle;
mod camera_task;
mod cameras;
mod delivery;
mod lifecycle;
mod main_loop;
mod reload;
mod system;

pub use self::lifecycle::run;
