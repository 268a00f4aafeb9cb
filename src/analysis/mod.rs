//! Measurements on pixels. Nothing here runs a model or decides anything.

mod cells;
mod change;
mod edge_layout;
pub mod flicker;
pub mod frozen_check;
pub mod history;
pub mod picture_quality;
mod pixel_runs;
pub mod sampling_mode;
pub mod slow_change;
