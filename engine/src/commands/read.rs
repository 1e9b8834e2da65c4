//! Reading a page: its snapshot, its source, and the result of a script.

use sakshi_journal::{
    Code, Failure,
    command::{ExecuteJs, GetSource, Snapshot},
    model::Detail,
};
use serde::Deserialize;
use serde_json::json;

use super::{Call, HandlerResult};
use crate::{
    browser::{
        cause::Phase,
        cdp::CdpError,
        document::{Evaluated, RemoteObject},
    },
    page::{ELEMENT_WAIT_MS, ElementQuery, Page},
};

/// A very large page takes seconds to read.
const READ_MS: u64 = 15_000;

pub(super) async fn snapshot(call: &Call, Snapshot { tab_id, .. }: Snapshot) -> HandlerResult {
    let page = call.page(tab_id, READ_MS)?;
    page.interruptible(async {
        Ok(Some(Detail::Snapshot {
            snapshot_id: page.snapshot().await?,
        }))
    })
    .await
}

pub(super) async fn source(
    call: &Call,
    GetSource { target, tab_id, .. }: GetSource,
) -> HandlerResult {
    #[derive(Deserialize)]
    struct Markup {
        html: String,
    }
    let query = ElementQuery::optional(&target)?;
    let page = call.page(tab_id, ELEMENT_WAIT_MS)?;
    page.interruptible(async {
        let Markup { html } = match &query {
            Some(query) => page.on_element(query, "source", json!([])).await?.result,
            None => {
                page.main_document()
                    .await?
                    .call_script("source", json!([null]))
                    .await?
            }
        };
        Ok(Some(Detail::Source { html }))
    })
    .await
}

pub(super) async fn execute(
    call: &Call,
    ExecuteJs {
        script,
        timeout_ms,
        tab_id,
    }: ExecuteJs,
) -> HandlerResult {
    let timeout_ms = timeout_ms.unwrap_or(10_000);
    let page = call.turn(tab_id, timeout_ms).await?;
    page.interruptible(async {
        page.set_phase(Phase::Dispatching);
        let late =
            |_| Code::Timeout.because(format!("The script did not finish in {timeout_ms} ms."));
        let evaluated = tokio::time::timeout_at(
            page.deadline,
            page.end_dispatch(evaluate(&page, &script, timeout_ms)),
        )
        .await
        .map_err(late)?;
        let result = evaluated.transpose()?.unwrap_or_default();
        page.settle().await?;
        Ok(Some(Detail::Evaluated { result }))
    })
    .await
}

/// Runs the script in the page's own JavaScript world. It is tried as it stands, as an async
/// expression, and as an async function's body. Only the first of these that parses is run.
async fn evaluate(
    page: &Page<'_>,
    script: &str,
    timeout_ms: u64,
) -> Result<serde_json::Value, Failure> {
    let forms = [
        script.to_owned(),
        format!("(async () => ({script}\n))()"),
        format!("(async () => {{{script}\n}})()"),
    ];
    let mut syntax_error = None;
    // Other browser tools take a function, so agents write one out of habit.
    let compact = script
        .trim_start()
        .trim_start_matches("async")
        .replace(' ', "");
    let called = ["()=>", "function("]
        .iter()
        .any(|start| compact.starts_with(start))
        .then(|| format!("({script}\n)()"));
    for expression in called.into_iter().chain(forms) {
        let parsed: Evaluated = page
            .session
            .call(
                "Runtime.compileScript",
                &json!({"expression": expression, "sourceURL": "", "persistScript": false}),
            )
            .await?;
        if let Some(thrown) = parsed.exception_details {
            syntax_error = Some(thrown.message());
            continue;
        }
        let call = json!({
            "expression": expression,
            "awaitPromise": true,
            "userGesture": true,
            "timeout": timeout_ms,
        });
        return match page
            .session
            .call::<Evaluated>("Runtime.evaluate", &call)
            .await
        {
            Ok(Evaluated {
                exception_details: Some(thrown),
                ..
            }) => {
                Err(Code::ScriptFailed.because(format!("The script threw: {}", thrown.message())))
            }
            Ok(Evaluated {
                result:
                    RemoteObject {
                        object_id: Some(object),
                        description,
                        ..
                    },
                ..
            }) => as_json(page, &object, description).await,
            Ok(Evaluated { result, .. }) if result.value.is_null() => Ok(result.description.into()),
            Ok(Evaluated { result, .. }) => Ok(result.value),
            Err(CdpError::Refused(cause)) => Err(Code::ScriptFailed.because(format!(
                "The script gave no result that can be returned as JSON: {cause}."
            ))),
            Err(other) => Err(other.into()),
        };
    }
    Err(Code::ScriptFailed.because(format!(
        "The script does not parse: {}",
        syntax_error.unwrap_or_default()
    )))
}

/// The protocol's own copy of an object calls no `toJSON`, so a date would be `{}`.
async fn as_json(
    page: &Page<'_>,
    object: &str,
    description: Option<String>,
) -> Result<serde_json::Value, Failure> {
    let source = include_str!("../../page/json.js");
    let call = json!({
        "objectId": object,
        "functionDeclaration": format!("function () {{\n{source}\nreturn resultAsJson.call(this) }}"),
        "returnByValue": true,
    });
    let written = page
        .session
        .call::<Evaluated>("Runtime.callFunctionOn", &call);
    page.session
        .send_and_forget("Runtime.releaseObject", json!({"objectId": object}));
    let no_json = |cause: String| {
        Code::ScriptFailed.because(format!(
            "The script gave no result that can be returned as JSON: {cause}."
        ))
    };
    let Evaluated {
        result,
        exception_details,
    } = written.await?;
    match (exception_details, result.value.as_str()) {
        (Some(thrown), _) => Err(no_json(
            thrown.message().lines().next().unwrap_or_default().into(),
        )),
        (None, Some(text)) => {
            serde_json::from_str(text).map_err(|error| no_json(error.to_string()))
        }
        (None, None) => Ok(description.into()),
    }
}
