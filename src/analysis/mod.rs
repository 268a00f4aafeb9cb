//! Measurements on pixels. Nothing here runs a model or decides anything.

mod cells;
mod change;
mod edge_layout;
pub mod flicker;
mod frozen_check;
pub mod history;
pub mod picture_quality;
pub mod sampling_mode;
