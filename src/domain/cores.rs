//! The number of processor cores, by which thread pools are sized.

/// The cores that this process may use, which `taskset` or a container can limit.
pub fn available() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
