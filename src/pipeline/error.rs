//! Why a frame could not be analysed.

use crate::{inference, video};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Video(#[from] video::Error),
    #[error("the detector failed: {0}")]
    Detector(#[from] inference::Error),
}
