//! Waiting for what an action caused, and for nothing else.

use std::time::Duration;

use sakshi_journal::{Code, Failure};
use serde_json::json;
use tokio::time::{Instant, timeout_at};

use super::{Page, SETTLE_GRACE};
use crate::browser::{
    cause::Phase,
    state::{LoadStage, Navigation, Tab},
};

/// How long an action waits for its own requests, popup or download.
const OWN_REQUESTS_TIMEOUT: Duration = Duration::from_secs(1);

/// The main frame is on its way to another document because of the running action.
fn is_navigating(tab: &mut Tab, stage: LoadStage) -> bool {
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
        let navigation =
            self.wait_until(|tab| is_navigating(tab, LoadStage::Committed).then_some(()));
        let done = tokio::select! {
            biased;
            done = work => Some(done),
            _ = navigation => None,
        };
        self.set_phase(Phase::Settling);
        done
    }

    /// Dispatches input, and lets the page run what its handlers queued.
    pub async fn dispatch<E: Into<Failure>>(
        &self,
        input: impl Future<Output = Result<(), E>>,
    ) -> Result<(), Failure> {
        self.set_phase(Phase::Dispatching);
        let work = async {
            input.await.map_err(Into::into)?;
            self.main_document()
                .await?
                .call_script::<()>("settle", json!([0]))
                .await
                .ok();
            Ok(())
        };
        self.end_dispatch(work).await.unwrap_or(Ok(()))
    }

    pub async fn settle(&self) -> Result<(), Failure> {
        if let Some(faults) = self.with_tab(|tab| tab.refused_submit.take())? {
            return Err(Code::ValueRejected
                .because(format!(
                    "The browser's validation refused to send the form. {faults}"
                ))
                .then("Correct those fields, and submit again."));
        }
        self.settle_until(LoadStage::Ready, self.deadline + SETTLE_GRACE)
            .await?;
        let popup = self.with_tab(|tab| {
            tab.causes
                .acting()
                .filter(|activity| activity.popup_loads)?
                .popup
        })?;
        if let Some(popup) = popup {
            let arrived = |tab: &Tab| {
                tab.dialog.is_some() || tab.url != "about:blank" && tab.stage >= LoadStage::Ready
            };
            let ready = self
                .browser
                .wait_until(|state| state.tabs.get(&popup).is_none_or(arrived).then_some(()));
            timeout_at(self.own_requests_deadline(), ready).await.ok();
        }
        Ok(())
    }

    fn own_requests_deadline(&self) -> Instant {
        (self.deadline + SETTLE_GRACE).min(Instant::now() + OWN_REQUESTS_TIMEOUT)
    }

    /// Waits for a navigation until its document reaches `stage`, and for the action's requests for
    /// up to a second. Returns false if the navigation was still under way at `limit`.
    pub async fn settle_until(&self, stage: LoadStage, limit: Instant) -> Result<bool, Failure> {
        let mut requests_rendered = 0;
        let mut new_document = false;
        let mut requests_deadline = None;
        loop {
            if self.with_tab(|tab| is_navigating(tab, stage))? {
                if timeout_at(
                    limit,
                    self.wait_until(|tab| (!is_navigating(tab, stage)).then_some(())),
                )
                .await
                .is_err()
                {
                    return Ok(false);
                }
                new_document = true;
                requests_deadline = None;
            }
            let until = *requests_deadline.get_or_insert_with(|| self.own_requests_deadline());
            let quiet = self.wait_until(|tab| {
                let navigating = is_navigating(tab, stage);
                let requested = tab.navigation == Some(Navigation::Requested);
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
                // Forget a navigation that the page asked for and that never started.
                self.with_tab(|tab| {
                    tab.navigation
                        .take_if(|navigation| *navigation == Navigation::Requested)
                })?;
                return Ok(true);
            };
            match quiet? {
                (true, _) => {}
                (false, requests) if requests == requests_rendered && !new_document => {
                    return Ok(true);
                }
                (false, requests) => {
                    // Let the page render the responses. That may start more requests.
                    let render = async {
                        self.main_document()
                            .await
                            .ok()?
                            .call_script::<()>(
                                "settle",
                                json!([u8::from(requests > requests_rendered)]),
                            )
                            .await
                            .ok()
                    };
                    timeout_at(until, self.end_dispatch(render)).await.ok();
                    requests_rendered = requests;
                    new_document = false;
                }
            }
        }
    }
}
