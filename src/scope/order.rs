//! The order in which overlapping answers ended, which often shapes a program's next prompt.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout};

/// How long an answer waits for an earlier one while nothing is released. The program may no longer ask for it.
const PATIENCE: Duration = Duration::from_millis(300);
/// Time for the client to take in one answer before the next arrives.
const GAP: Duration = Duration::from_millis(10);

#[derive(Default)]
pub(super) struct Order {
    ended: Mutex<Vec<Ended>>,
    released: Mutex<HashMap<String, Instant>>,
    progress: Notify,
}

struct Ended {
    id: String,
    started: Instant,
    ended: Instant,
}

impl Order {
    /// Notes that an answer has ended, with the `id` that it has if others are still on their way. Returns the answers
    /// that it must follow, leaving out those that one of them follows already.
    pub fn end(&self, id: Option<&str>, started: Instant, took: Duration) -> Vec<String> {
        let (mut ended, mut after, mut covered_from) = (self.ended.lock(), Vec::new(), None);
        for earlier in ended.iter().rev().take_while(|earlier| earlier.ended > started) {
            if covered_from.is_none_or(|from| earlier.ended <= from) {
                after.push(earlier.id.clone());
            }
            covered_from = Some(covered_from.map_or(earlier.started, |from: Instant| from.min(earlier.started)));
        }
        match id {
            Some(id) => ended.push(Ended { id: id.to_owned(), started, ended: started + took }),
            None => ended.clear(),
        }
        after
    }

    /// Returns when it is this answer's turn.
    pub async fn release(&self, id: Option<&str>, after: &[String]) {
        while !after.is_empty() {
            let progress = self.progress.notified();
            let times: Option<Vec<Instant>> = after.iter().map(|id| self.released.lock().get(id).copied()).collect();
            if let Some(latest) = times.and_then(|times| times.into_iter().max()) {
                sleep_until(latest + GAP).await;
                break;
            }
            if timeout(PATIENCE, progress).await.is_err() {
                break;
            }
        }
        if let Some(id) = id {
            self.released.lock().insert(id.to_owned(), Instant::now());
            self.progress.notify_waiters();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn answers_are_released_as_they_ended_and_a_missing_one_is_not_waited_for_long() {
        let (recording, started) = (Order::default(), Instant::now());
        let mut after = HashMap::new();
        for (name, id) in [("a", Some("a")), ("b", Some("b")), ("c", None)] {
            tokio::time::advance(Duration::from_secs(1)).await;
            after.insert(name, recording.end(id, started, started.elapsed()));
        }
        assert_eq!(after["c"], ["b"]);
        recording.end(Some("d"), started, Duration::from_secs(1));
        assert_eq!(recording.end(None, started + Duration::from_secs(2), Duration::ZERO), [""; 0]);

        let (replay, released) = (Order::default(), Mutex::new(String::new()));
        let ask = async |name| {
            replay.release(Some(name), &after[name]).await;
            released.lock().push_str(name);
        };
        tokio::join!(ask("c"), ask("b"), ask("a"));
        assert_eq!(*released.lock(), "abc");

        let before = Instant::now();
        Order::default().release(None, &after["c"]).await;
        assert_eq!(before.elapsed(), PATIENCE);
    }
}
