//! Retrying, with growing pauses, something that a page may yet allow.

use std::time::Duration;

use tokio::time::Instant;

const FIRST_RETRY: Duration = Duration::from_millis(10);

const LONGEST_RETRY: Duration = Duration::from_millis(100);

/// Spaces out the attempts at something that the page may yet allow.
pub(crate) struct Backoff {
    deadline: Instant,
    pause: Duration,
    pub attempt: u32,
}

impl Backoff {
    pub(super) fn until(deadline: Instant) -> Self {
        Self {
            deadline,
            pause: FIRST_RETRY,
            attempt: 0,
        }
    }

    /// Returns false once the deadline has passed.
    pub async fn wait(&mut self) -> bool {
        if Instant::now() >= self.deadline {
            return false;
        }
        tokio::time::sleep_until(self.deadline.min(Instant::now() + self.pause)).await;
        self.pause = LONGEST_RETRY.min(self.pause * 2);
        self.attempt += 1;
        true
    }
}
