//! The cap on requests a second to each host.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::scope::Machine;

/// When a host's next request may go. The lock is fair, so it is also the queue.
type Turn = Arc<tokio::sync::Mutex<Instant>>;

pub(super) struct Pace {
    interval: Option<Duration>,
    hosts: Mutex<HashMap<Machine, Turn>>,
}

impl Pace {
    pub fn new(interval: Option<Duration>) -> Self {
        Self {
            interval,
            hosts: Mutex::default(),
        }
    }

    /// Requests are spaced evenly, with no burst. One that gives up waiting uses no turn.
    pub async fn wait(&self, host: &Machine) {
        let Some(interval) = self.interval else {
            return;
        };
        let turn = {
            let (mut hosts, now) = (self.hosts.lock(), Instant::now());
            hosts.retain(|_, turn| {
                Arc::strong_count(turn) > 1 || turn.try_lock().is_ok_and(|next| *next > now)
            });
            hosts
                .entry(host.clone())
                .or_insert_with(|| Arc::new(now.into()))
                .clone()
        };
        let mut next = turn.lock().await;
        sleep_until(*next).await;
        *next = Instant::now() + interval;
    }
}
