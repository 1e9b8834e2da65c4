//! Listing a page's forms, and turning one into a request that can be resent.

use sakshi_journal::{
    Failure,
    command::{FormToReplay, GetForms},
    model::{Detail, Header, ResendDraft},
};
use serde_json::{Value, json};

use super::{Call, HandlerResult};
use crate::{
    page::{ELEMENT_WAIT_MS, Page},
    resend::{self, form::Submission},
};

const ACCEPT: &str = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8";

pub(super) async fn list(
    call: &Call,
    GetForms {
        include_templates,
        tab_id,
    }: GetForms,
) -> HandlerResult {
    let page = call.page(tab_id, ELEMENT_WAIT_MS)?;
    page.interruptible(async {
        let document = page.main_document().await?;
        let mut forms = document.call_script::<Value>("forms", json!([])).await?["forms"].take();
        for form in forms
            .as_array_mut()
            .into_iter()
            .flatten()
            .filter(|_| include_templates == Some(true))
        {
            if let Ok(submission) = document
                .call_script::<Submission>("submission", json!([form["form_selector"], null]))
                .await
            {
                form["template"] = resend::form::template(submission, form);
            }
        }
        Ok(Some(Detail::Forms { forms }))
    })
    .await
}

pub(super) async fn to_session(
    call: &Call,
    FormToReplay {
        form_selector,
        submitter_selector,
        name,
        tab_id,
    }: FormToReplay,
) -> HandlerResult {
    let page = call.page(tab_id, ELEMENT_WAIT_MS)?;
    page.interruptible(async {
        let mut submission: Submission = page
            .main_document()
            .await?
            .call_script("submission", json!([form_selector, submitter_selector]))
            .await?;
        for password in submission.passwords() {
            call.keep_secret(password);
        }
        if submission.referrer_policy.is_empty() {
            submission.referrer_policy = declared_referrer_policy(call, &page)
                .await?
                .unwrap_or_default();
        }
        submission.normalize_charset_field();
        let (mut head, body) = submission.request()?;
        head.headers.splice(
            0..0,
            [
                Header::new("User-Agent", &*page.browser.user_agent),
                Header::new("Accept", ACCEPT),
            ],
        );
        head.headers
            .extend(resend::live_cookies(&page, &head.url).await?);
        super::resend::open_session(
            call,
            &ResendDraft { name, head },
            body,
            None,
            Some(page.place.context),
        )
    })
    .await
}

/// The policy in the document's response headers, which the page script cannot see.
async fn declared_referrer_policy(call: &Call, page: &Page<'_>) -> Result<Option<String>, Failure> {
    let loader = page.with_tab(|tab| tab.loader().to_owned())?;
    let Some(exchange) = page.browser.state().network.load(&loader).exchange else {
        return Ok(None);
    };
    let record = call.server.read().await?;
    let headers = record
        .heads(&record.exchange(exchange)?)?
        .response_headers();
    Ok(Header::find(&headers, "referrer-policy")
        .and_then(|list| Some(list.rsplit(',').next()?.trim().to_lowercase())))
}
