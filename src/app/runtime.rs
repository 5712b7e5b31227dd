//! The runtime that a command's proxy runs on.

use tokio::runtime::Builder;

/// Runs `work` to its end. Whatever it leaves running is not waited for.
pub fn block_on<T>(work: impl Future<Output = T>) -> std::io::Result<T> {
    // With one core, worker threads would only take turns with this one.
    let mut builder = match std::thread::available_parallelism().map_or(1, usize::from) {
        1 => Builder::new_current_thread(),
        _ => Builder::new_multi_thread(),
    };
    let runtime = builder.enable_all().build()?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    Ok(result)
}
