//! The largest picture that is decoded, which bounds the memory that one camera can take.

/// The most pixels in a frame. 8K video, at 33 million, is just within the limit.
pub(super) const MAX_PIXELS: usize = 36_000_000;

/// Width times height, or 0 if `caps` do not state a size.
pub(super) fn pixels(caps: &gst::CapsRef) -> usize {
    let side = |name| caps.structure(0).and_then(|format| format.get::<i32>(name).ok());
    ["width", "height"].map(|name| side(name).unwrap_or(0).unsigned_abs() as usize).iter().product()
}
