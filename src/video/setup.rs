//! Starting GStreamer.

use super::decoder;
use super::error::Error;

/// Starts GStreamer. Call this once, before any video is opened.
pub fn init() -> Result<(), Error> {
    gst::init().map_err(|error| Error::Setup(error.to_string()))?;
    decoder::prefer_hardware();
    Ok(())
}
