//! The cap on requests a second to each host.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::scope::CanonicalHost;

/// The earliest time for a host's next request. The lock is fair, so waiting requests go in order.
type NextSlot = Arc<tokio::sync::Mutex<Instant>>;

pub(super) struct RateLimiter {
    interval: Option<Duration>,
    hosts: Mutex<HashMap<CanonicalHost, NextSlot>>,
}

impl RateLimiter {
    pub fn new(interval: Option<Duration>) -> Self {
        Self {
            interval,
            hosts: Mutex::default(),
        }
    }

    /// Requests are spaced evenly, with no burst. One that is cancelled while it waits delays no
    /// other.
    pub async fn wait(&self, host: &CanonicalHost) {
        let Some(interval) = self.interval else {
            return;
        };
        let next_slot = {
            let mut hosts = self.hosts.lock();
            let now = Instant::now();
            hosts.retain(|_, next_slot| {
                Arc::strong_count(next_slot) > 1
                    || next_slot.try_lock().is_ok_and(|next| *next > now)
            });
            hosts
                .entry(host.clone())
                .or_insert_with(|| Arc::new(now.into()))
                .clone()
        };
        let mut next = next_slot.lock().await;
        sleep_until(*next).await;
        *next = Instant::now() + interval;
    }
}
