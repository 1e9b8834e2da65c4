//! Noticing a browser whose process lives, but does not answer.

use std::{sync::Arc, time::Duration};

use chromiumoxide::cdp::browser_protocol::browser::GetVersionParams;
use sakshi_journal::{Code, Failure, Kind};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::{Browser, state::BrowserStatus};

const PROBE_EVERY: Duration = Duration::from_secs(1);
const FROZEN_AFTER: Duration = Duration::from_secs(4);
/// A browser on a busy machine may only be slow, so commands wait this much longer for it.
const COMMANDS_WAIT: Duration = Duration::from_secs(10);

impl Browser {
    pub async fn answers(&self) -> bool {
        timeout(FROZEN_AFTER, self.root.send(GetVersionParams {}))
            .await
            .is_ok()
    }

    /// Records when the browser stops answering and when it goes on, so that its health is true.
    pub(super) async fn watch_for_freezing(self: Arc<Self>) {
        loop {
            sleep(PROBE_EVERY).await;
            let frozen = !self.answers().await;
            let mut state = self.state();
            if state.status != BrowserStatus::Running {
                return;
            }
            if state.frozen_since.is_some() != frozen {
                state.frozen_since = frozen.then(Instant::now);
                self.record(Kind::BrowserFrozen { frozen });
                self.changed.send_replace(());
            }
        }
    }

    /// Resolves only if the browser freezes, and stays so.
    pub async fn stays_frozen(&self) -> Failure {
        loop {
            let since = self.wait_until(|state| state.frozen_since).await;
            let thawed = self.wait_until(|state| state.frozen_since.is_none().then_some(()));
            if timeout_at(since + COMMANDS_WAIT, thawed).await.is_err() {
                return Code::Timeout
                    .because("The browser is frozen: its process does not answer.")
                    .then("The action may have happened. ogma_browser_recover ends that browser.");
            }
        }
    }

    /// Kills a browser that no longer answers, and records that as a crash.
    pub async fn abandon(&self) {
        self.end(BrowserStatus::Crashed).await;
    }
}
