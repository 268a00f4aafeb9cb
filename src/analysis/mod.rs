//! Measurements on pixels. Nothing here runs a model or decides anything.

mod change;
pub mod flicker;
pub mod history;
pub mod picture_quality;
