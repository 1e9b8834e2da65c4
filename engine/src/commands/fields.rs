//! Filling a field, choosing options and ticking boxes.

use chromiumoxide::cdp::browser_protocol::input::InsertTextParams;
use sakshi_journal::{
    Code, Failure,
    command::{Check, Fill, LoginControl, SelectOption},
    model::Detail,
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use super::{Call, HandlerResult};
use crate::{
    browser::document::Document,
    identity::variables,
    page::{ClickOptions, ELEMENT_WAIT_MS, ElementQuery, KeyCombo, Located, Page},
};

#[derive(Deserialize)]
#[serde(tag = "mode", rename_all = "snake_case")]
enum FillMode {
    Insert,
    Clear,
    /// The page script has set it already, as for a date or a slider.
    Set,
    /// For an input mask, or a row of boxes.
    Keys,
    /// For a code editor.
    Paste,
}

pub(super) async fn fill(
    call: &Call,
    Fill {
        target,
        value,
        value_env_var_id,
        timeout_ms,
        tab_id,
    }: Fill,
) -> HandlerResult {
    let mut query = ElementQuery::required(&target)?;
    if target.login == Some(LoginControl::Code) {
        let timeout_ms = timeout_ms.unwrap_or(ELEMENT_WAIT_MS);
        return super::codes::type_code(call, query, value_env_var_id, timeout_ms, tab_id).await;
    }
    let (value, secret) = match (value, value_env_var_id) {
        (Some(value), None) => (value, None),
        (None, Some(id)) => {
            let named = call.server.read().await?.variable(id)?;
            let value = named.variable.value.clone();
            (value, named.secret.then_some(named.variable))
        }
        _ => {
            return Err(Code::InvalidArgument.because("Give either `value` or `value_env_var_id`."));
        }
    };
    let page = call
        .turn(tab_id, timeout_ms.unwrap_or(ELEMENT_WAIT_MS))
        .await?;
    page.interruptible(async {
        if let Some(secret) = &secret {
            let field = page
                .on_element::<IgnoredAny>(&query, "resolve", json!([]))
                .await?;
            variables::check_origin(
                call.proxy(),
                secret,
                &field
                    .document
                    .call_script::<String>("address", json!([]))
                    .await?,
            )?;
            variables::check_field(secret, &field.element)?;
            query = field.as_query();
        }
        // Taking the focus can open a dialog, and then the result must say that nothing went in.
        call.result
            .edit(|result| result.pending = vec!["the value was not typed".into()]);
        let field = page
            .act_on_element::<FillMode>(&query, "beginFill", json!([value]))
            .await;
        call.result.edit(|result| result.pending.clear());
        let field = field?;
        if field.element.password {
            call.keep_secret(&value);
        }
        let typing = async {
            match enter(&page, &field, &value).await {
                // The page took the value and moved on, as the last box of a one-time code does.
                Err(failure) if failure.code == Code::StaleSnapshot => Ok(None),
                kept => kept,
            }
        };
        let kept = page.end_dispatch(typing).await.transpose()?.flatten();
        settle_and_recheck(&page, &field.document).await?;
        Ok(Some(Detail::Filled {
            value: kept.filter(|_| secret.is_none()),
        }))
    })
    .await
}

/// Puts the value in, and returns what the field holds, unless that is a password.
async fn enter(
    page: &Page<'_>,
    field: &Located<FillMode>,
    value: &str,
) -> Result<Option<String>, Failure> {
    #[derive(Deserialize)]
    struct Kept {
        value: Option<String>,
    }
    let document = &field.document;
    match field.result {
        FillMode::Insert => {
            let inserted = page.session.send(InsertTextParams::new(value));
            tokio::try_join!(inserted, KeyCombo::release(&page.session))?;
        }
        FillMode::Clear => KeyCombo::parse("Delete")?.press(&page.session).await?,
        FillMode::Set => {}
        FillMode::Keys => retype(page, document, value).await?,
        FillMode::Paste => {
            return paste(page, document, value)
                .await
                .map(|()| Some(value.into()));
        }
    }
    Ok(document
        .call_script::<Kept>("endFill", json!([value]))
        .await?
        .value)
}

async fn retype(page: &Page<'_>, document: &Document, value: &str) -> Result<(), Failure> {
    if document.call_script("selectForKeys", json!([])).await? {
        KeyCombo::parse("Backspace")?.press(&page.session).await?;
        document.call_script::<()>("settle", json!([2])).await?;
    }
    document.call_script::<bool>("beginKeys", json!([])).await?;
    page.type_keys(document, value).await.map(drop)
}

async fn paste(page: &Page<'_>, document: &Document, value: &str) -> Result<(), Failure> {
    let press = async |key| Ok::<_, Failure>(KeyCombo::parse(key)?.press(&page.session).await?);
    let holds =
        |is_selected| document.call_script::<bool>("editorHolds", json!([value, is_selected]));
    press("ControlOrMeta+a").await?;
    if value.is_empty() {
        press("Backspace").await?;
    } else if !document
        .call_script::<bool>("pasteIntoEditor", json!([value]))
        .await?
    {
        page.session.send(InsertTextParams::new(value)).await?;
    }
    if holds(false).await? {
        return Ok(());
    }
    press("ControlOrMeta+a").await?;
    let is_kept = holds(true).await?;
    press("ArrowRight").await?;
    is_kept.then_some(()).ok_or_else(|| {
        Code::ValueRejected
            .because("The editor does not hold exactly that text.")
            .then("Take a snapshot to see what it holds.")
    })
}

/// Waits for the effects, and checks that the field still has its value: a page that asks its
/// server about a new value may put the old one back.
async fn settle_and_recheck(page: &Page<'_>, document: &Document) -> Result<(), Failure> {
    page.settle().await?;
    let asked_server = page.with_tab(|tab| {
        tab.causes
            .acting()
            .is_some_and(|activity| activity.awaited_ever > 0 && !activity.navigated)
    })?;
    if asked_server
        && let Err(obstacle) = document.call_script::<()>("stillKept", json!([])).await
        && obstacle.failure.code == Code::ValueRejected
    {
        return Err(obstacle.failure);
    }
    Ok(())
}

pub(super) async fn select(
    call: &Call,
    SelectOption {
        target,
        values,
        timeout_ms,
        tab_id,
    }: SelectOption,
) -> HandlerResult {
    #[derive(Deserialize)]
    struct Chosen {
        selected: Vec<String>,
    }
    let query = ElementQuery::required(&target)?;
    let page = call
        .turn(tab_id, timeout_ms.unwrap_or(ELEMENT_WAIT_MS))
        .await?;
    page.interruptible(async {
        let list = page
            .on_element::<IgnoredAny>(&query, "resolve", json!([]))
            .await?;
        // A choice that navigates at once leaves no document to answer.
        let chosen = page
            .end_dispatch(page.act_on_element::<Chosen>(
                &list.as_query(),
                "select",
                json!([values]),
            ))
            .await
            .transpose()?;
        settle_and_recheck(&page, &list.document).await?;
        Ok(Some(Detail::Selected {
            selected: chosen.map_or(values.clone(), |chosen| chosen.result.selected),
        }))
    })
    .await
}

pub(super) async fn check(
    call: &Call,
    Check {
        target,
        checked,
        timeout_ms,
        tab_id,
    }: Check,
) -> HandlerResult {
    #[derive(Deserialize)]
    struct Ticked {
        checked: bool,
        mixed: bool,
        radio: bool,
    }
    let query = ElementQuery::required(&target)?;
    let checked = checked.unwrap_or(true);
    let page = call
        .turn(tab_id, timeout_ms.unwrap_or(ELEMENT_WAIT_MS))
        .await?;
    page.interruptible(async {
        let mut control: Located<Ticked> = page.on_element(&query, "checked", json!([])).await?;
        // The page decides whether a click checks or unchecks a mixed box, so click and look again.
        let mixed = control.result.mixed;
        if mixed {
            page.click(&control.as_query(), ClickOptions::default(), false)
                .await?;
            page.settle().await?;
            control = page
                .on_element(&control.as_query(), "checked", json!([]))
                .await?;
        }
        if control.result.checked == checked && !control.result.mixed {
            return Ok(Some(Detail::Checked {
                checked,
                changed: mixed,
            }));
        }
        if control.result.radio && !checked {
            return Err(Code::ValueRejected
                .because("A radio button cannot be unchecked.")
                .then("Check another button of its group."));
        }
        page.click(&control.as_query(), ClickOptions::default(), false)
            .await?;
        page.settle().await?;
        let mut backoff = page.backoff();
        while page.with_tab(|tab| tab.navigation.is_none())?
            && control
                .document
                .call_script("checkedNow", json!([control.element.id]))
                .await
                .is_ok_and(|now: Option<bool>| now == Some(!checked))
        {
            if !backoff.wait().await {
                return Err(Code::ValueRejected
                    .because("The control was clicked, and the page did not keep the change.")
                    .then("Take a snapshot to see why."));
            }
        }
        Ok(Some(Detail::Checked {
            checked,
            changed: true,
        }))
    })
    .await
}
