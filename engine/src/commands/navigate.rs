//! Going to an address, or through a tab's history.

use chromiumoxide::cdp::browser_protocol::page::{
    NavigateParams, NavigateToHistoryEntryParams, ReloadParams,
};
use sakshi_journal::{
    Code, Failure,
    command::{HistoryMove, Navigate},
    model::Detail,
};
use serde::Deserialize;
use serde_json::json;
use tokio::time::timeout_at;
use url::Url;

use super::{Call, HandlerResult};
use crate::{
    browser::{cause::Phase, network::Load, state::LoadStage},
    page::Page,
};

pub(super) fn checked_url(text: &str) -> Result<Url, Failure> {
    let wrong = |why: String| {
        Code::InvalidArgument.because(why).then(
            "Give a whole http or https URL, such as https://shop.example/login, or about:blank.",
        )
    };
    let url = Url::parse(text).map_err(|cause| wrong(format!("`url` is not a URL ({cause}).")))?;
    match url.scheme() {
        "http" | "https" => Ok(url),
        _ if url.as_str() == "about:blank" => Ok(url),
        other => Err(wrong(format!("The browser does not open {other}: URLs."))),
    }
}

pub(super) async fn navigate(call: &Call, arguments: Navigate) -> HandlerResult {
    let url = match (&arguments.url, arguments.history) {
        (Some(_), Some(_)) | (None, None) => {
            return Err(Code::InvalidArgument.because("Give either `url` or `history`."));
        }
        (url, _) => url.as_deref().map(checked_url).transpose()?,
    };
    let timeout_ms = arguments.timeout_ms.unwrap_or(15_000);
    let page = call
        .turn(Some(call.tab_or_new(arguments.tab_id).await?), timeout_ms)
        .await?;
    call.proxy().hold_writes(page.place.context, false);
    let stage = if arguments.wait_for_load == Some(true) {
        LoadStage::Loaded
    } else {
        LoadStage::Ready
    };
    let late = || {
        let (url, committed) = page
            .with_tab(|tab| (tab.url.clone(), tab.navigation.is_none()))
            .unwrap_or_default();
        let seen = if committed {
            format!("{url} has begun to load")
        } else {
            "no document has arrived".into()
        };
        Code::Timeout
            .because(format!(
                "The navigation did not finish in {timeout_ms} ms: {seen}."
            ))
            .then("It may still happen. Wait for navigation_complete, or navigate elsewhere.")
    };
    page.until_interrupted(async {
        let before = page.with_tab(|tab| tab.page_version)?;
        let begin = async {
            match &url {
                Some(url) => go_to(&page, url).await,
                None => move_in_history(&page, arguments.history.unwrap_or(HistoryMove::Reload))
                    .await
                    .map(|()| None),
            }
        };
        let loader = timeout_at(page.deadline, begin)
            .await
            .map_err(|_| late())??;
        page.set_phase(Phase::Settling);
        if loader.is_none()
            && url
                .as_ref()
                .is_none_or(|url| page.with_tab(|tab| tab.url != url.as_str()) == Ok(true))
        {
            // A move within the document, or through history, shows first as an event.
            let begun = page.wait_until(|tab| {
                (tab.page_version > before
                    || tab
                        .causes
                        .acting()
                        .is_some_and(|activity| activity.navigated))
                .then_some(())
            });
            timeout_at(
                page.deadline
                    .min(tokio::time::Instant::now() + std::time::Duration::from_secs(2)),
                begun,
            )
            .await
            .ok();
        }
        if !page.settle_until(stage, page.deadline).await? {
            return Err(late());
        }
        let loader = match loader {
            Some(loader) => loader,
            None => page.with_tab(|tab| tab.loader().to_owned())?,
        };
        let load = page.browser.state().network.load(&loader);
        outcome_of(load)
    })
    .await
}

fn outcome_of(load: Load) -> HandlerResult {
    if let Some(refusal) = load.refusal {
        return Err(refusal);
    }
    match load.error.as_deref() {
        None | Some("net::ERR_INVALID_AUTH_CREDENTIALS") => {}
        // A download, a 204 and an empty error page all "fail" in the browser, though the origin
        // answered.
        Some("net::ERR_ABORTED" | "net::ERR_HTTP_RESPONSE_CODE_FAILURE")
            if load.status.is_some() => {}
        Some(error) => {
            return Err(Code::NavigationFailed.because(format!("The page did not load: {error}.")));
        }
    }
    Ok(Some(Detail::Navigated {
        status: load.status,
    }))
}

/// Returns the loader of the new document; there is none for a move within the document.
async fn go_to(page: &Page<'_>, url: &Url) -> Result<Option<String>, Failure> {
    page.set_phase(Phase::Dispatching);
    let committed = page.session.send(NavigateParams::new(url.as_str())).await;
    let committed = committed.map_err(|cause| {
        Code::NavigationFailed.because(format!("The browser did not navigate: {cause}."))
    })?;
    let loader: Option<String> = committed.loader_id.map(Into::into);
    let refused_outright =
        |loader: &String| page.browser.state().network.evidence_of(loader).is_none();
    match committed.error_text {
        Some(error) if loader.as_ref().is_none_or(refused_outright) => {
            Err(Code::NavigationFailed.because(format!("The page did not load: {error}.")))
        }
        _ => Ok(loader),
    }
}

async fn move_in_history(page: &Page<'_>, step: HistoryMove) -> Result<(), Failure> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct History {
        current_index: usize,
        entries: Vec<Entry>,
    }
    #[derive(Deserialize)]
    struct Entry {
        id: i64,
    }
    let History {
        current_index,
        entries,
    } = page
        .session
        .call("Page.getNavigationHistory", &json!({}))
        .await?;
    let index = match step {
        HistoryMove::Back => current_index.checked_sub(1),
        HistoryMove::Forward => Some(current_index + 1),
        HistoryMove::Reload => {
            page.set_phase(Phase::Dispatching);
            return Ok(page.session.send(ReloadParams::default()).await.map(drop)?);
        }
    };
    let end = || {
        Code::NavigationFailed
            .because(format!("The tab's history has no page to go {step} to."))
            .then("Navigate to a URL instead.")
    };
    let entry = index.and_then(|index| entries.get(index)).ok_or_else(end)?;
    page.set_phase(Phase::Dispatching);
    Ok(page
        .session
        .send(NavigateToHistoryEntryParams::new(entry.id))
        .await
        .map(drop)?)
}
