//! Ending a command early when a dialog opens, the tab closes or crashes, or the page hangs.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use sakshi_journal::{
    Code, ExchangeId, Failure, TabId,
    model::{Detail, Dialog},
};
use serde_json::json;
use tokio::time::{timeout, timeout_at};

use super::Page;
use crate::{
    browser::state::{Navigation, State},
    gate::awaiting_approval,
};

/// How long after its timeout a command is cut off. A call must answer within 5 s of its timeout.
const HARD_GRACE: Duration = Duration::from_millis(4400);

enum Interruption {
    Dialog(TabId, Dialog),
    Gone(Failure),
    /// The action has begun a navigation that waits for the operator.
    AwaitsApproval,
}

impl Page<'_> {
    /// For work that needs the page. A page answers nothing while its navigation waits for the
    /// operator.
    pub fn interruptible(
        &self,
        work: impl Future<Output = Result<Option<Detail>, Failure>>,
    ) -> impl Future<Output = Result<Option<Detail>, Failure>> {
        // Each layer would else hold a copy of it, and an unoptimised build would run out of stack.
        let work = Box::pin(work);
        async move {
            let waiting = self.waiting_navigation(&self.browser.state());
            match waiting {
                Some(exchange) => Err(awaiting_approval(exchange)),
                None => self.until_interrupted(work).await,
            }
        }
    }

    /// Runs `work` until it ends, or a dialog, a crash or the deadline stops it. Once an action has
    /// sent its input, a dialog or a closed tab counts as its result, not as a failure.
    pub async fn until_interrupted(
        &self,
        work: impl Future<Output = Result<Option<Detail>, Failure>>,
    ) -> Result<Option<Detail>, Failure> {
        let work = async {
            match timeout_at(self.deadline + HARD_GRACE, work).await {
                Ok(result) => result,
                Err(_) => Err(self.unanswered()),
            }
        };
        let result = tokio::select! {
            biased;
            interruption = self.interruption() => Err(interruption),
            result = work => Ok(result),
        };
        let interruption = match result {
            // If the work failed because the tab closed or a dialog opened, report that cause.
            Ok(Err(failure)) => {
                interruption_of(&mut self.browser.state(), self.place.tab).ok_or(failure)?
            }
            Ok(done) => return done,
            Err(interruption) => interruption,
        };
        let acted = self.acted.load(Relaxed);
        match interruption {
            Interruption::Gone(failure) if acted && failure.code == Code::TabClosed => Ok(None),
            Interruption::Gone(failure) => Err(failure),
            Interruption::AwaitsApproval => Ok(None),
            Interruption::Dialog(_, dialog) if acted => {
                self.result.edit(|result| result.dialog = Some(dialog));
                Ok(None)
            }
            Interruption::Dialog(tab, dialog) => Err(Code::DialogOpen.because(format!(
                "A {} dialog is open in {tab}: {:?}.",
                dialog.kind, dialog.message
            ))),
        }
    }

    async fn interruption(&self) -> Interruption {
        let own = self
            .browser
            .wait_until(|state| interruption_of(state, self.place.tab));
        tokio::select! {
            biased;
            interruption = own => interruption,
            () = self.own_navigation_waits() => Interruption::AwaitsApproval,
            interruption = self.blocked_by_other_tab() => interruption,
        }
    }

    /// The request of the tab's navigation, if that waits for the operator.
    pub fn waiting_navigation(&self, state: &State) -> Option<ExchangeId> {
        let navigation = state.tabs.get(&self.place.tab)?.navigation.as_ref()?;
        let exchange = state.network.load(navigation.loader()?).exchange?;
        let approvals = &self.browser.recorder.proxy.gate().approvals;
        approvals.is_waiting(exchange).then_some(exchange)
    }

    async fn own_navigation_waits(&self) {
        let is_own =
            |exchange: &ExchangeId| self.acted.load(Relaxed) && exchange.0 > self.result.action.0;
        self.browser
            .wait_until(|state| self.waiting_navigation(state).filter(is_own))
            .await;
    }

    /// A popup can share its opener's process, and then a dialog in one stops both.
    async fn blocked_by_other_tab(&self) -> Interruption {
        let neighbour = |state: &mut State| {
            let mut others = state.tabs.values().filter(|tab| {
                tab.place.context == self.place.context
                    && tab.place != self.place
                    && !tab.is_operators
            });
            others.find_map(|tab| Some((tab.place.tab, tab.dialog.clone()?)))
        };
        loop {
            let (tab, dialog) = self.browser.wait_until(neighbour).await;
            if !self.answers_within(Duration::from_millis(700)).await
                && self.with_tab(|tab| tab.navigation.is_none()) == Ok(true)
            {
                return Interruption::Dialog(tab, dialog);
            }
            self.browser
                .wait_until(|state| neighbour(state).is_none().then_some(()))
                .await;
        }
    }

    pub async fn answers_within(&self, limit: Duration) -> bool {
        timeout(
            limit,
            self.session
                .call::<serde::de::IgnoredAny>("Runtime.evaluate", &json!({"expression": "0"})),
        )
        .await
        .is_ok()
    }

    fn unanswered(&self) -> Failure {
        let waiting = self.waiting_navigation(&self.browser.state());
        if let Some(exchange) = waiting {
            return awaiting_approval(exchange);
        }
        match self.with_tab(|tab| tab.navigation.clone()) {
            Ok(Some(Navigation::Started { url, .. })) => Code::Timeout
                .because(format!("The tab is still waiting for {url}."))
                .then(
                    "Wait for navigation_complete, navigate elsewhere, or stop the load with \
                     ogma_browser_recover.",
                ),
            _ => Code::Timeout
                .because("The page does not answer: a script may be keeping it busy.")
                .then("The action may still happen. ogma_browser_recover stops the script."),
        }
    }
}

fn interruption_of(state: &mut State, id: TabId) -> Option<Interruption> {
    match state.tab(id) {
        Err(failure) => Some(Interruption::Gone(failure)),
        Ok(tab) if tab.crashed => Some(Interruption::Gone(
            Code::BrowserCrashed.because(format!("The page in {id} has crashed.")),
        )),
        Ok(tab) if let Err(failure) = tab.check_is_agents() => Some(Interruption::Gone(failure)),
        Ok(tab) => tab
            .dialog
            .clone()
            .map(|dialog| Interruption::Dialog(id, dialog)),
    }
}
