//! `serve --attached`: a proxy that belongs to the test runner which started it, and cannot outlive it.

use std::io::Read;

use tokio::sync::oneshot;

/// Ready once the runner is done: `true` if it said that it ran to its end, and `false` if it was stopped or killed.
///
/// A failed test does not count against `default`, whose new answers the other tests may have quoted by then.
///
/// The system closes a pipe however its writer ends, on every platform, which no signal handler can promise.
pub async fn runner_finished() -> bool {
    let (sender, receiver) = oneshot::channel();
    std::thread::spawn(move || sender.send(std::io::stdin().read_exact(&mut [0]).is_ok()));
    receiver.await.unwrap_or(false)
}
