//! Waiting until a page meets a condition.

use std::{sync::Arc, time::Duration};

use sakshi_journal::{
    Code, Failure,
    command::{Condition, WaitFor},
    model::Detail,
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout, timeout_at};

use super::{Call, HandlerResult};
use crate::{
    browser::{
        document::{Document, Obstacle},
        state::LoadStage,
    },
    page::{ElementQuery, Page},
};

/// A page is stable once it has not changed for this long.
const STABLE_MS: u64 = 250;
/// One stuck frame must not hold up a search of the others.
const FRAME_TIMEOUT: Duration = Duration::from_millis(800);
/// A request that has been open for this long does not keep a page from being stable.
const LONG_POLL: Duration = Duration::from_secs(3);

#[derive(Deserialize)]
struct ProbeResult {
    met: bool,
    seen: String,
}

pub(super) async fn condition(
    call: &Call,
    WaitFor {
        condition,
        target,
        timeout_ms,
        tab_id,
    }: WaitFor,
) -> HandlerResult {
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
    let page = call.page(tab_id, timeout_ms)?;
    let began = Instant::now();
    page.until_interrupted(async {
        let mut backoff = page.backoff();
        let mut seen = "a page that does not answer".to_owned();
        loop {
            match timeout_at(
                page.deadline.max(Instant::now() + Duration::from_secs(1)),
                probe(call, &page, condition, &target),
            )
            .await
            {
                Ok(Ok(ProbeResult { met: true, .. })) => {
                    return Ok(Some(Detail::Waited {
                        waited_ms: began.elapsed().as_millis() as u64,
                    }));
                }
                Ok(Ok(probed)) => seen = probed.seen,
                Ok(Err(obstacle)) if !obstacle.retry => return Err(obstacle.failure),
                _ => {}
            }
            if !backoff.wait().await {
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

async fn probe(
    call: &Call,
    page: &Page<'_>,
    condition: Condition,
    target: &str,
) -> Result<ProbeResult, Obstacle> {
    // The agent's text is compared with what it may see. Otherwise waits for ever longer guesses
    // would spell out a credential.
    let (url, loading, parsed) = page.with_tab(|tab| {
        (
            tab.url.clone(),
            tab.is_loading(LoadStage::Loaded),
            tab.stage >= LoadStage::Ready,
        )
    })?;
    match condition {
        Condition::UrlMatch => Ok(ProbeResult {
            met: parsed && call.server.shown().await?.url(&url).contains(target),
            seen: url,
        }),
        Condition::NavigationComplete | Condition::PageStable if loading => Ok(ProbeResult {
            met: false,
            seen: format!("{url} is still loading"),
        }),
        Condition::NavigationComplete => Ok(ProbeResult {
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
            let approvals = &call.proxy().gate().approvals;
            Ok(ProbeResult {
                met: unanswered.is_none() && quiet.iter().all(|quiet| *quiet == Some(true)),
                seen: match unanswered {
                    Some((_, Some(id))) if approvals.is_waiting(id) => {
                        format!("{id} waits for the operator's approval")
                    }
                    Some((url, _)) => format!("{url} has not answered"),
                    None => "the page keeps changing".into(),
                },
            })
        }
        Condition::TextPresent | Condition::TextAbsent => {
            let answers = ask_shown_documents::<String>(page, "text", json!([])).await?;
            let shown = call.server.shown().await?;
            let phrase = target.split_whitespace().collect::<Vec<_>>().join(" ");
            let present = answers
                .iter()
                .flatten()
                .any(|text| shown.text(text).contains(&phrase));
            let met = if condition == Condition::TextPresent {
                present
            } else {
                !present && parsed && answers.iter().all(Option::is_some)
            };
            Ok(ProbeResult {
                met,
                seen: format!("the text is {}on {url}", if present { "" } else { "not " }),
            })
        }
        _ => match target.parse() {
            Ok(element_ref) => match page.address(&ElementQuery::Ref(element_ref)).await {
                Ok((document, local)) => {
                    document
                        .call_script("probe", json!([condition, local["id"]]))
                        .await
                }
                Err(_) if condition == Condition::ElementHidden => Ok(ProbeResult {
                    met: true,
                    seen: String::new(),
                }),
                Err(stale) => Err(stale),
            },
            Err(_) => {
                page.main_document()
                    .await?
                    .call_script("probe", json!([condition, target]))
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
                    .call_script("frameShown", json!([child]))
                    .await
                    .is_ok_and(|shown: bool| !shown)
                {
                    return None;
                }
            }
            document.adopt_closed_roots().await.ok();
            Some(document.call_script(function, arguments.clone()).await.ok())
        };
        timeout(
            if around.is_empty() {
                Duration::MAX
            } else {
                FRAME_TIMEOUT
            },
            answer,
        )
        .await
        .unwrap_or(Some(None))
    };
    page.main_document().await?;
    let documents = page.with_tab(|tab| tab.documents().cloned().collect::<Vec<_>>())?;
    Ok(
        futures_util::future::join_all(documents.into_iter().map(ask))
            .await
            .into_iter()
            .flatten()
            .collect(),
    )
}
