//! Checking whether a journey's user is logged in.

use std::time::Duration;

use sakshi_journal::{
    Failure,
    command::{ProbeRequest, Verification},
    model::{Cookie, LoginMethod, LoginStage},
};
use serde_json::json;

use super::JourneyRun;
use crate::{page::Page, proxy::Payload, resend};

const AFTER_LOAD_MS: u64 = 1000;
const PAGE_REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

impl JourneyRun<'_> {
    /// Whether the user is logged in, after loading `landing` if there is one.
    pub(super) async fn is_logged_in(
        &self,
        landing: Option<&str>,
        method: LoginMethod,
    ) -> Result<bool, Failure> {
        if let Some(landing) = landing {
            self.navigate(landing, None).await?;
        }
        let live = self
            .failed_check(if landing.is_some() { AFTER_LOAD_MS } else { 0 }, false)
            .await?
            .is_none();
        if !live {
            self.record_stage(method, LoginStage::Failed);
        }
        Ok(live)
    }

    /// The first check that does not hold. A page can be slow to show a login, so `selector` is
    /// waited for; straight after a login, so are the others.
    pub(super) async fn failed_check(
        &self,
        timeout_ms: u64,
        just_submitted: bool,
    ) -> Result<Option<String>, Failure> {
        let checks = &self.journey.verification;
        let page = self.call.page(Some(self.place.tab), timeout_ms)?;
        let mut backoff = page.backoff();
        loop {
            let url = self.url()?;
            let cookies = page.browser.cookies(self.place.context).await?;
            let mut failed_check = failed_url_or_cookie_check(checks, &url, &cookies);
            if let Some(asked) = self.challenge()?.filter(|asked| asked.is_for_page) {
                return Ok(Some(format!("{} asks for an HTTP login", asked.origin)));
            }
            let worth_waiting = just_submitted || failed_check.is_none();
            if let Some(selector) = checks.selector.as_ref().filter(|_| failed_check.is_none()) {
                let probe = async {
                    page.main_document()
                        .await
                        .ok()?
                        .call_script::<serde_json::Value>(
                            "probe",
                            json!(["element_visible", selector]),
                        )
                        .await
                        .ok()
                };
                let visible = tokio::time::timeout(Duration::from_secs(2), probe)
                    .await
                    .ok()
                    .flatten()
                    .is_some_and(|probed| probed["met"] == true);
                failed_check = (!visible).then(|| format!("{selector:?} is not visible"));
            }
            match failed_check {
                None => break,
                Some(_) if worth_waiting && backoff.wait().await => {}
                failed_check => return Ok(failed_check),
            }
        }
        let Some(ProbeRequest { url, expect_status }) = &checks.request else {
            return Ok(None);
        };
        let status = self.status_of(&page, &self.absolute_url(url)).await?;
        let expected = expect_status.unwrap_or(200);
        Ok((status != Some(expected)).then(|| {
            format!(
                "{url} answered {}, not {expected}",
                status.unwrap_or_default()
            )
        }))
    }

    /// Sends a GET as the tab's identity, and returns its status.
    async fn status_of(&self, page: &Page<'_>, url: &str) -> Result<Option<u16>, Failure> {
        let head = resend::request_as(page, "GET", url).await?;
        let body = Payload::Bytes(Default::default());
        let context = Some(page.place.context);
        let exchange = resend::send(self.call.proxy(), self.call.id, head, body, context).await?;
        let status = self.call.server.read().await?.exchange(exchange)?.status;
        if status != Some(401)
            || page
                .browser
                .state()
                .context(page.place.context)?
                .http_logins
                .is_empty()
        {
            return Ok(status);
        }
        // Only the browser can answer a Digest or NTLM challenge.
        let asked = async {
            let document = page.main_document().await.ok()?;
            document.call_script("statusOf", json!([url])).await.ok()?
        };
        let answered = tokio::time::timeout(PAGE_REQUEST_TIMEOUT, asked).await;
        Ok(answered.ok().flatten().or(status))
    }
}

fn failed_url_or_cookie_check(
    checks: &Verification,
    url: &str,
    cookies: &[Cookie],
) -> Option<String> {
    if let Some(part) = &checks.url_contains
        && !url.contains(part)
    {
        return Some(format!("the URL is {url}, which lacks {part:?}"));
    }
    if let Some(part) = &checks.url_not_contains
        && url.contains(part)
    {
        return Some(format!("the URL is {url}, which holds {part:?}"));
    }
    let mut names = checks.cookie_names.iter().flatten();
    let missing = names.find(|name| cookies.iter().all(|cookie| cookie.name != **name))?;
    Some(format!("there is no cookie {missing:?}"))
}
