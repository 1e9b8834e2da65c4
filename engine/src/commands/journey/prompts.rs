//! Answering a Basic, Digest or NTLM prompt for a journey.

use sakshi_journal::{
    Code, Failure, VariableId,
    command::{HistoryMove, Navigate},
    model::{LoginMethod, LoginStage},
};

use super::JourneyRun;
use crate::{
    browser::{
        Browser,
        http_login::{HttpUser, OfferStage, Unanswered},
    },
    identity::variables::check_origin,
};

/// Withdraws a tab's offer, also when the command is cut short.
struct Offered<'a> {
    browser: &'a Browser,
    tab: sakshi_journal::TabId,
}

impl Offered<'_> {
    fn withdraw(&self) -> Option<OfferStage> {
        self.browser.state().tab(self.tab).ok()?.withdraw_offer()
    }
}

impl Drop for Offered<'_> {
    fn drop(&mut self) {
        self.withdraw();
    }
}

impl JourneyRun<'_> {
    pub(super) fn challenge(&self) -> Result<Option<Unanswered>, Failure> {
        self.call
            .page(Some(self.place.tab), 0)?
            .with_tab(|tab| tab.challenge.clone())
    }

    /// Answers a prompt that stands in front of the application, if the journey has its password.
    pub(super) async fn pass_shared_prompt(&self) -> Result<(), Failure> {
        let (Some(password), Some(asked)) =
            (self.journey.http_password_env_var_id, self.challenge()?)
        else {
            return Ok(());
        };
        self.check_not_locking_out().await?;
        let user = self
            .http_user(self.journey.http_username_env_var_id, true)
            .await?;
        self.answer(asked, user, password).await
    }

    /// Answers the page's prompt as the journey's own user. Says whether there was one.
    pub(super) async fn log_in_at_prompt(&self) -> Result<bool, Failure> {
        let Some(asked) = self.challenge()?.filter(|asked| asked.is_for_page) else {
            return Ok(false);
        };
        let user = self
            .http_user(self.journey.username_env_var_id, false)
            .await?;
        self.record_stage(LoginMethod::Login, LoginStage::PasswordEntered);
        self.answer(asked, user, self.journey.password_env_var_id)
            .await?;
        Ok(true)
    }

    pub(super) async fn http_user(
        &self,
        name: Option<VariableId>,
        is_shared: bool,
    ) -> Result<HttpUser, Failure> {
        let record = self.call.server.read().await?;
        let name = name.map(|id| record.variable(id)).transpose()?;
        Ok(HttpUser {
            name: name.map(|named| named.variable.value).unwrap_or_default(),
            is_shared,
        })
    }

    async fn answer(
        &self,
        asked: Unanswered,
        user: HttpUser,
        password: VariableId,
    ) -> Result<(), Failure> {
        let Unanswered {
            origin,
            challenge,
            is_for_page,
        } = asked;
        let password = self.call.server.read().await?.variable(password)?.variable;
        let address = if is_for_page {
            self.url()?
        } else {
            origin.clone()
        };
        check_origin(self.call.proxy(), &password, &address)?;
        let browser = self.call.server.running_browser()?;
        browser
            .state()
            .tab(self.place.tab)?
            .offer(origin.clone(), user, password.value);
        let offered = Offered {
            browser: &browser,
            tab: self.place.tab,
        };
        let reload = Navigate {
            history: Some(HistoryMove::Reload),
            tab_id: Some(self.place.tab),
            ..Navigate::default()
        };
        self.call.step(reload).await?;
        match offered.withdraw() {
            Some(OfferStage::Refused) => Err(self.fail(format!(
                "{origin} refused {} at its {} prompt. It was tried once.",
                password.name, challenge.scheme
            ))),
            Some(OfferStage::Given) => Ok(()),
            _ => Err(Code::AuthFailed
                .because(format!(
                    "{origin} asked for an HTTP login, and did not ask again when it was offered."
                ))
                .then("Call again.")),
        }
    }
}
