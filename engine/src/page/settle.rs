//! Waiting for what an action caused, and for nothing else.

use std::time::Duration;

use sakshi_journal::Failure;
use serde_json::json;
use tokio::time::{Instant, timeout_at};

use super::{Page, SETTLE_GRACE};
use crate::browser::{
    cause::Phase,
    state::{Navigation, Stage, Tab},
};

/// How long an action waits for its own requests, popup or download.
const OWN_WORK: Duration = Duration::from_secs(1);

/// The main frame is on its way to another document because of the running action.
fn is_navigating(tab: &mut Tab, stage: Stage) -> bool {
    let started = matches!(tab.navigation, Some(Navigation::Started { .. })) || tab.stage < stage;
    started
        && tab
            .causes
            .acting()
            .is_some_and(|activity| activity.navigated)
}

impl Page<'_> {
    /// Ends the dispatch of input when `work` does. A page that has begun to navigate answers
    /// nothing until the new document commits, so that ends it too.
    pub async fn end_dispatch<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let done = tokio::select! {
            biased;
            done = work => Some(done),
            _ = self.until(|tab| is_navigating(tab, Stage::Committed).then_some(())) => None,
        };
        self.enter(Phase::Settling);
        done
    }

    /// Dispatches input, and lets the page run what its handlers queued.
    pub async fn dispatch<E: Into<Failure>>(
        &self,
        input: impl Future<Output = Result<(), E>>,
    ) -> Result<(), Failure> {
        self.enter(Phase::Dispatching);
        let work = async {
            input.await.map_err(Into::into)?;
            self.main_document()
                .await?
                .ask::<()>("settle", json!([0]))
                .await
                .ok();
            Ok(())
        };
        self.end_dispatch(work).await.unwrap_or(Ok(()))
    }

    pub async fn settle(&self) -> Result<(), Failure> {
        self.settle_until(Stage::Ready, self.deadline + SETTLE_GRACE)
            .await?;
        let popup = self.with(|tab| {
            tab.causes
                .acting()
                .filter(|activity| activity.popup_loads)?
                .popup
        })?;
        if let Some(popup) = popup {
            let arrived = |tab: &Tab| {
                tab.dialog.is_some() || tab.url != "about:blank" && tab.stage >= Stage::Ready
            };
            let ready = self
                .browser
                .until(|state| state.tabs.get(&popup).is_none_or(arrived).then_some(()));
            timeout_at(self.own_work_limit(), ready).await.ok();
        }
        Ok(())
    }

    fn own_work_limit(&self) -> Instant {
        (self.deadline + SETTLE_GRACE).min(Instant::now() + OWN_WORK)
    }

    /// Waits for a navigation until its document reaches `stage`, and for the action's requests for
    /// up to a second. Returns false if the navigation was still under way at `limit`.
    pub async fn settle_until(&self, stage: Stage, limit: Instant) -> Result<bool, Failure> {
        let (mut rendered, mut fresh, mut own_work_until) = (0, false, None);
        loop {
            if self.with(|tab| is_navigating(tab, stage))? {
                if timeout_at(
                    limit,
                    self.until(|tab| (!is_navigating(tab, stage)).then_some(())),
                )
                .await
                .is_err()
                {
                    return Ok(false);
                }
                (fresh, own_work_until) = (true, None);
            }
            let until = *own_work_until.get_or_insert_with(|| self.own_work_limit());
            let quiet = self.until(|tab| {
                let (navigating, requested) = (
                    is_navigating(tab, stage),
                    tab.navigation == Some(Navigation::Requested),
                );
                let Some(activity) = tab.causes.acting() else {
                    return Some((false, 0));
                };
                let expected = requested && activity.navigated
                    || activity.popup_announced && activity.popup.is_none()
                    || activity.download_announced && activity.download.is_none();
                (navigating || !expected && activity.awaited.is_empty())
                    .then_some((navigating, activity.awaited_ever))
            });
            let Ok(quiet) = timeout_at(until, quiet).await else {
                // A navigation that was asked for and never started has come to nothing.
                self.with(|tab| {
                    tab.navigation
                        .take_if(|navigation| *navigation == Navigation::Requested)
                })?;
                return Ok(true);
            };
            match quiet? {
                (true, _) => {}
                (false, requests) if requests == rendered && !fresh => return Ok(true),
                (false, requests) => {
                    // The page needs a turn to show what it was sent, and may ask for more.
                    let turn = async {
                        self.main_document()
                            .await
                            .ok()?
                            .ask::<()>("settle", json!([u8::from(requests > rendered)]))
                            .await
                            .ok()
                    };
                    timeout_at(until, self.end_dispatch(turn)).await.ok();
                    (rendered, fresh) = (requests, false);
                }
            }
        }
    }
}
