//! The web console, `/metrics` and `/healthz`. The console shows frames that the daemon has already
//! analysed, and never makes a camera decode more.

mod cameras;
mod error;
mod guard;
mod incidents;
mod login_limit;
mod metrics;
mod request;
mod server;
mod state;

pub use self::request::{CameraStatus, Overview, Request, WorkCounters};
pub use self::server::Console;
