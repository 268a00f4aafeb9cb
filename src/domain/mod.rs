//! The types that pass between the other folders. Nothing here depends on another folder.

pub mod clock;
pub mod command;
pub mod cores;
pub mod decision;
pub mod detection;
pub mod drawing;
pub mod event;
pub mod fault;
pub mod geometry;
pub mod picture;
pub mod polygon;
pub mod scale;
#[cfg(test)]
pub mod testing;
