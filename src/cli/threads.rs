//! The async runtime and the number of inference threads that commands use.

use std::io;

/// Runs `future` to its end on a single-threaded tokio runtime.
pub(super) fn block_on<T>(future: impl Future<Output = T>) -> io::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let output = runtime.block_on(future);
    // Dropping the runtime would wait for any DNS look-up that hangs.
    runtime.shutdown_background();
    Ok(output)
}

/// The number of inference threads for a command that has the computer to itself. An ONNX Runtime
/// session gains little from more than four.
pub(super) fn session_threads() -> usize {
    crate::domain::cores::available().min(4)
}
