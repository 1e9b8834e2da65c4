//! Waiting for a condition or a popup, and answering dialogs.

use std::{sync::Arc, time::Duration};

use chromiumoxide::cdp::browser_protocol::page::HandleJavaScriptDialogParams;
use sakshi_journal::{command::*, model::*, *};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout, timeout_at};

use crate::{
    browser::{cause::Phase, state::Stage},
    page::{Document, ELEMENT_WAIT_MS, Obstacle, Page, Wanted},
    run::{Done, Run},
};

/// A page is stable once it has not changed for this long.
const STABLE_MS: u64 = 250;
/// One stuck frame must not hold up a search of the others.
const FRAME_PATIENCE: Duration = Duration::from_millis(800);
/// A request that has been open for this long does not keep a page from being stable.
const LONG_POLL: Duration = Duration::from_secs(3);

#[derive(Deserialize)]
struct Probed {
    met: bool,
    seen: String,
}

pub(super) async fn condition(
    run: &Run,
    WaitFor {
        condition,
        target,
        timeout_ms,
        tab_id,
    }: WaitFor,
) -> Done {
    let (usual, most) = if condition == Condition::NavigationComplete {
        (15_000, 60_000)
    } else {
        (5_000, 30_000)
    };
    let timeout_ms = timeout_ms.unwrap_or(usual);
    if timeout_ms > most {
        return Err(Code::InvalidArgument
            .because(format!("`timeout_ms` is at most {most} for {condition}.")));
    }
    let target = target.unwrap_or_default();
    if target.is_empty()
        && !matches!(
            condition,
            Condition::NavigationComplete | Condition::PageStable
        )
    {
        return Err(Code::InvalidArgument.because(format!("{condition} needs `target`.")));
    }
    let (page, began) = (run.page(tab_id, timeout_ms)?, Instant::now());
    page.guarded(async {
        let (mut patience, mut seen) = (page.patience(), "a page that does not answer".to_owned());
        loop {
            match timeout_at(
                page.deadline.max(Instant::now() + Duration::from_secs(1)),
                probe(&page, condition, &target),
            )
            .await
            {
                Ok(Ok(Probed { met: true, .. })) => {
                    return Ok(Some(Detail::Waited {
                        waited_ms: began.elapsed().as_millis() as u64,
                    }));
                }
                Ok(Ok(probed)) => seen = probed.seen,
                Ok(Err(obstacle)) if !obstacle.retry => return Err(obstacle.failure),
                _ => {}
            }
            if !patience.wait().await {
                let message = format!(
                    "Waited {timeout_ms} ms for {condition} {target:?}. Last seen: {}.",
                    seen.trim_end_matches('.')
                );
                return Err(Code::Timeout
                    .because(message)
                    .then("It may still happen. Take a snapshot to see where the page stands."));
            }
        }
    })
    .await
}

async fn probe(page: &Page<'_>, condition: Condition, target: &str) -> Result<Probed, Obstacle> {
    let secrets = &page.run.engine.services.secrets;
    let (url, loading, parsed) = page.with(|tab| {
        (
            secrets.mask(&tab.url),
            tab.is_loading(Stage::Loaded),
            tab.stage >= Stage::Ready,
        )
    })?;
    match condition {
        Condition::UrlMatch => Ok(Probed {
            met: url.contains(target) && parsed,
            seen: url,
        }),
        Condition::NavigationComplete | Condition::PageStable if loading => Ok(Probed {
            met: false,
            seen: format!("{url} is still loading"),
        }),
        Condition::NavigationComplete => Ok(Probed {
            met: true,
            seen: url,
        }),
        Condition::PageStable => {
            let quiet = ask_shown_documents::<bool>(page, "quiet", json!([STABLE_MS])).await?;
            let unanswered = page
                .browser
                .state()
                .network
                .unanswered_in(page.place.tab, LONG_POLL);
            Ok(Probed {
                met: unanswered.is_none() && quiet.iter().all(|quiet| *quiet == Some(true)),
                seen: unanswered.map_or("the page keeps changing".into(), |url| {
                    format!("{url} has not answered")
                }),
            })
        }
        Condition::TextPresent | Condition::TextAbsent => {
            // Secrets are hidden from the search, or waits for ever longer guesses would spell one
            // out.
            let answers = ask_shown_documents::<String>(page, "text", json!([])).await?;
            let wanted = target.split_whitespace().collect::<Vec<_>>().join(" ");
            let present = answers
                .iter()
                .flatten()
                .any(|text| secrets.mask(text).contains(&wanted));
            let met = if condition == Condition::TextPresent {
                present
            } else {
                !present && parsed && answers.iter().all(Option::is_some)
            };
            Ok(Probed {
                met,
                seen: format!("the text is {}on {url}", if present { "" } else { "not " }),
            })
        }
        _ => match target.parse() {
            Ok(element_ref) => match page.address(&Wanted::Ref(element_ref)).await {
                Ok((document, local)) => {
                    document.ask("probe", json!([condition, local["id"]])).await
                }
                Err(_) if condition == Condition::ElementHidden => Ok(Probed {
                    met: true,
                    seen: String::new(),
                }),
                Err(stale) => Err(stale),
            },
            Err(_) => {
                page.main_document()
                    .await?
                    .ask("probe", json!([condition, target]))
                    .await
            }
        },
    }
}

/// The answer of each document that a person can see, or `None` for one that gave none.
async fn ask_shown_documents<T: DeserializeOwned>(
    page: &Page<'_>,
    function: &str,
    arguments: Value,
) -> Result<Vec<Option<T>>, Failure> {
    let ask = async |document: Arc<Document>| {
        let Ok(around) = page.ancestors(&document) else {
            return None;
        };
        let answer = async {
            for (parent, child) in &around {
                parent.adopt_frames(vec![child.clone()]).await.ok();
                if parent
                    .ask("frameShown", json!([child]))
                    .await
                    .is_ok_and(|shown: bool| !shown)
                {
                    return None;
                }
            }
            document.adopt_closed_roots().await.ok();
            Some(document.ask(function, arguments.clone()).await.ok())
        };
        timeout(
            if around.is_empty() {
                Duration::MAX
            } else {
                FRAME_PATIENCE
            },
            answer,
        )
        .await
        .unwrap_or(Some(None))
    };
    page.main_document().await?;
    let documents = page.with(|tab| tab.documents().cloned().collect::<Vec<_>>())?;
    Ok(
        futures_util::future::join_all(documents.into_iter().map(ask))
            .await
            .into_iter()
            .flatten()
            .collect(),
    )
}

pub(super) async fn popup(
    run: &Run,
    WaitForPopup {
        action,
        timeout_ms,
        tab_id,
    }: WaitForPopup,
) -> Done {
    let timeout_ms = timeout_ms.unwrap_or(5_000);
    let opener = run.page(tab_id, timeout_ms)?;
    if action == PopupStep::Arm {
        opener.with(|tab| tab.popups.clear())?;
        return Ok(Some(Detail::Armed { armed: true }));
    }
    let none = |_| {
        Code::Timeout
            .because(format!(
                "{} opened no popup in {timeout_ms} ms.",
                opener.place.tab
            ))
            .then("List the tabs with ogma_browser_get_tabs.")
    };
    let opened = timeout_at(opener.deadline, opener.until(|tab| tab.popups.pop_front()))
        .await
        .map_err(none)??;
    drop(opener);
    let popup = run.page(Some(opened), 0)?;
    // A popup starts blank. It is worth a moment for its own document, though a script may leave it
    // blank for good.
    let shows = |tab: &mut crate::browser::state::Tab| {
        (tab.dialog.is_some() || tab.page_version > 0 && !tab.is_loading(Stage::Ready))
            .then_some(())
    };
    if timeout(Duration::from_secs(1), popup.until(shows))
        .await
        .is_err()
        && popup.with(|tab| tab.is_loading(Stage::Ready))?
    {
        timeout(Duration::from_secs(3), popup.until(shows))
            .await
            .ok();
    }
    Ok(None)
}

/// The tab whose dialog is meant: the given one, else the active one, else one of its identity that
/// has a dialog.
fn dialog_tab(run: &Run, given: Option<TabId>) -> Result<TabId, Failure> {
    let page = run.page(given, 0)?;
    let state = page.browser.state();
    let open = state.tabs.values().filter(|tab| {
        given.is_none() && tab.place.context == page.place.context && tab.dialog.is_some()
    });
    Ok(open
        .min_by_key(|tab| tab.place != page.place)
        .map_or(page.place.tab, |tab| tab.place.tab))
}

pub(super) fn dialog_status(run: &Run, DialogStatus { tab_id }: DialogStatus) -> Done {
    let dialog = run
        .page(Some(dialog_tab(run, tab_id)?), 0)?
        .with(|tab| tab.dialog.clone())?;
    Ok(Some(Detail::DialogStatus { dialog }))
}

pub(super) async fn handle_dialog(run: &Run, arguments: HandleDialog) -> Done {
    // An action leaves its tab as soon as a dialog opens, so this turn is never long in coming.
    let page = run.page(Some(dialog_tab(run, arguments.tab_id)?), ELEMENT_WAIT_MS)?;
    let none = || Code::NoDialog.because(format!("No dialog is open in {}.", page.place.tab));
    let dialog = page.with(|tab| tab.dialog.clone())?.ok_or_else(none)?;
    let shown = run.engine.services.secrets.mask(&dialog.message);
    if arguments
        .expected_type
        .is_some_and(|kind| kind != dialog.kind)
        || arguments
            .expected_message
            .is_some_and(|message| !shown.contains(&message))
    {
        return Err(Code::DialogMismatch.because(format!(
            "The open dialog is a {}: \"{shown}\".",
            dialog.kind
        )));
    }
    let page = page.take_turn().await?;
    let accept = arguments.action == DialogAnswer::Accept;
    page.enter(Phase::Dispatching);
    let (closed_before, resumed) =
        page.with(|tab| (tab.dialogs_closed, accept && dialog.kind == "beforeunload"))?;
    page.with(|tab| {
        tab.causes
            .acting()
            .into_iter()
            .for_each(|activity| activity.navigated = resumed)
    })?;
    let answer = HandleJavaScriptDialogParams {
        accept,
        prompt_text: arguments.prompt_text.or(dialog.default_prompt.clone()),
    };
    page.session
        .send(answer)
        .await
        .map_err(|_| Code::NoDialog.because("The dialog closed before it was answered."))?;
    timeout_at(
        page.deadline,
        page.until(|tab| (tab.dialogs_closed > closed_before).then_some(())),
    )
    .await
    .ok();
    page.guarded(async {
        page.dispatch(async { Ok::<_, Failure>(()) }).await?;
        page.settle().await.map(|()| None)
    })
    .await?;
    Ok(Some(Detail::DialogHandled { handled: dialog }))
}
