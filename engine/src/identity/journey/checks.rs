//! Whether a journey's session is live.

use std::time::Duration;

use sakshi_journal::{command::*, model::*, *};
use serde_json::json;

use super::Attempt;
use crate::replay;

const AFTER_LOAD_MS: u64 = 1000;

impl Attempt<'_> {
    /// Whether the session is live, after loading `landing` if there is one.
    pub(super) async fn holds(
        &self,
        landing: Option<&str>,
        method: LoginMethod,
    ) -> Result<bool, Failure> {
        if let Some(landing) = landing {
            self.go(landing, None).await?;
        }
        let live = self
            .unmet(if landing.is_some() { AFTER_LOAD_MS } else { 0 }, false)
            .await?
            .is_none();
        if !live {
            self.mark(method, LoginStage::Failed);
        }
        Ok(live)
    }

    /// The first check that does not hold. A page can be slow to show a login, so `selector` is
    /// waited for; straight after a login, so are the others.
    pub(super) async fn unmet(
        &self,
        timeout_ms: u64,
        just_submitted: bool,
    ) -> Result<Option<String>, Failure> {
        let checks = &self.journey.verification;
        let page = self.run.page(Some(self.place.tab), timeout_ms)?;
        let mut patience = page.patience();
        loop {
            let (url, cookies) = (self.url()?, page.browser.cookies(self.place.context).await?);
            let missing = checks
                .cookie_names
                .iter()
                .flatten()
                .find(|name| cookies.iter().all(|cookie| cookie.name != **name));
            let mut unmet = (checks
                .url_contains
                .as_ref()
                .filter(|part| !url.contains(*part))
                .map(|part| format!("the URL is {url}, which lacks {part:?}")))
            .or(checks
                .url_not_contains
                .as_ref()
                .filter(|part| url.contains(*part))
                .map(|part| format!("the URL is {url}, which holds {part:?}")))
            .or(missing.map(|name| format!("there is no cookie {name:?}")));
            let worth_waiting = just_submitted || unmet.is_none();
            if let Some(selector) = checks.selector.as_ref().filter(|_| unmet.is_none()) {
                let probe = async {
                    page.main_document()
                        .await
                        .ok()?
                        .ask::<serde_json::Value>("probe", json!(["element_visible", selector]))
                        .await
                        .ok()
                };
                let visible = tokio::time::timeout(Duration::from_secs(2), probe)
                    .await
                    .ok()
                    .flatten()
                    .is_some_and(|probed| probed["met"] == true);
                unmet = (!visible).then(|| format!("{selector:?} is not visible"));
            }
            match unmet {
                None => break,
                Some(_) if worth_waiting && patience.wait().await => {}
                unmet => return Ok(unmet),
            }
        }
        let Some(ProbeRequest { url, expect_status }) = &checks.request else {
            return Ok(None);
        };
        let (status, expected) = (
            replay::get_as(self.run, &page, &self.whole(url)).await?,
            expect_status.unwrap_or(200),
        );
        Ok((status != Some(expected)).then(|| {
            format!(
                "{url} answered {}, not {expected}",
                status.unwrap_or_default()
            )
        }))
    }
}
