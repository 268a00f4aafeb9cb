//! How often a camera's frames are analysed, which decides what a frame can be compared with.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SamplingMode {
    /// The camera is awake: five frames a second are analysed.
    Awake,
    /// The camera dozes, but its keyframes are too far apart to rely on. Every frame is decoded,
    /// and fewer are analysed than when it is awake.
    RareKeyframes,
    /// The camera dozes: only keyframes are decoded and analysed.
    Keyframes,
}
