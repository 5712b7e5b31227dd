//! `serve --attached`: a proxy that belongs to the test runner which started it, and cannot outlive it.

use std::io::Read;

use tokio::sync::oneshot;

/// Ready once the runner is done: `true` if it said that it succeeded, and `false` if it failed or was killed.
///
/// The system closes a pipe however its writer ends, on every platform, which no signal handler can promise.
pub async fn runner_succeeded() -> bool {
    let (sender, receiver) = oneshot::channel();
    std::thread::spawn(move || sender.send(std::io::stdin().read_exact(&mut [0]).is_ok()));
    receiver.await.unwrap_or(false)
}
