//! Filling, choosing, ticking and typing.

use chromiumoxide::cdp::browser_protocol::input::InsertTextParams;
use sakshi_journal::{command::*, model::Detail, *};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use crate::{
    identity::variables,
    page::{Chord, Document, ELEMENT_WAIT_MS, Located, Page, Press, Wanted},
    run::{Done, Run},
};

#[derive(Deserialize)]
#[serde(tag = "mode", rename_all = "snake_case")]
enum FillMode {
    Insert,
    Clear,
    /// The page script has set it already, as for a date or a slider.
    Set,
}

pub(super) async fn fill(
    run: &Run,
    Fill {
        target,
        value,
        value_env_var_id,
        timeout_ms,
        tab_id,
    }: Fill,
) -> Done {
    #[derive(Deserialize)]
    struct Kept {
        value: Option<String>,
    }
    let mut wanted = Wanted::required(&target)?;
    let (value, secret) = match (value, value_env_var_id) {
        (Some(value), None) => (value, None),
        (None, Some(id)) => run.engine.read().await?.variable(id).map(|named| {
            (
                named.variable.value.clone(),
                named.secret.then_some(named.variable),
            )
        })?,
        _ => {
            return Err(Code::InvalidArgument.because("Give either `value` or `value_env_var_id`."));
        }
    };
    let page = run
        .turn(tab_id, timeout_ms.unwrap_or(ELEMENT_WAIT_MS))
        .await?;
    page.guarded(async {
        if let Some(secret) = &secret {
            let field = page
                .on_element::<IgnoredAny>(&wanted, "resolve", json!([]))
                .await?;
            variables::check_origin(
                run,
                secret,
                &field.document.ask::<String>("address", json!([])).await?,
            )?;
            variables::check_field(secret, &field.element)?;
            wanted = field.again();
        }
        // Taking the focus can open a dialog, and then the report must say that nothing went in.
        run.note(|report| report.pending = vec!["the value was not typed".into()]);
        let field = page
            .act_on_element::<FillMode>(&wanted, "beginFill", json!([value]))
            .await;
        run.note(|report| report.pending.clear());
        let field = field?;
        if field.element.password {
            run.keep_secret(&value);
        }
        let typing = async {
            match field.answer {
                FillMode::Insert => {
                    _ = tokio::try_join!(
                        page.session.send(InsertTextParams::new(&value)),
                        Chord::release(&page.session)
                    )?
                }
                FillMode::Clear => Chord::parse("Delete")?.strike(&page.session).await?,
                FillMode::Set => {}
            }
            match field.document.ask::<Kept>("endFill", json!([value])).await {
                // The page took the value and moved on, as the last box of a one-time code does.
                Err(obstacle) if obstacle.failure.code == Code::StaleSnapshot => Ok(None),
                kept => Ok::<_, Failure>(kept?.value),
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

/// A page that asks its server about a new value may put the old one back.
async fn settle_and_recheck(page: &Page<'_>, document: &Document) -> Result<(), Failure> {
    page.settle().await?;
    if page.with(|tab| {
        tab.causes
            .acting()
            .is_some_and(|activity| activity.awaited_ever > 0 && !activity.navigated)
    })? && let Err(obstacle) = document.ask::<()>("stillKept", json!([])).await
        && obstacle.failure.code == Code::ValueRejected
    {
        return Err(obstacle.failure);
    }
    Ok(())
}

pub(super) async fn select(
    run: &Run,
    SelectOption {
        target,
        values,
        timeout_ms,
        tab_id,
    }: SelectOption,
) -> Done {
    #[derive(Deserialize)]
    struct Chosen {
        selected: Vec<String>,
    }
    let wanted = Wanted::required(&target)?;
    let page = run
        .turn(tab_id, timeout_ms.unwrap_or(ELEMENT_WAIT_MS))
        .await?;
    page.guarded(async {
        let list = page
            .on_element::<IgnoredAny>(&wanted, "resolve", json!([]))
            .await?;
        // A choice that navigates at once leaves no document to answer.
        let chosen = page
            .end_dispatch(page.act_on_element::<Chosen>(&list.again(), "select", json!([values])))
            .await
            .transpose()?;
        settle_and_recheck(&page, &list.document).await?;
        Ok(Some(Detail::Selected {
            selected: chosen.map_or(values.clone(), |chosen| chosen.answer.selected),
        }))
    })
    .await
}

pub(super) async fn check(
    run: &Run,
    Check {
        target,
        checked,
        timeout_ms,
        tab_id,
    }: Check,
) -> Done {
    #[derive(Deserialize)]
    struct Ticked {
        checked: bool,
        mixed: bool,
        radio: bool,
    }
    let (wanted, checked) = (Wanted::required(&target)?, checked.unwrap_or(true));
    let page = run
        .turn(tab_id, timeout_ms.unwrap_or(ELEMENT_WAIT_MS))
        .await?;
    page.guarded(async {
        let mut control: Located<Ticked> = page.on_element(&wanted, "checked", json!([])).await?;
        // Which way a click takes a mixed box is the page's choice.
        let mixed = control.answer.mixed;
        if mixed {
            page.click(&control.again(), Press::default(), false)
                .await?;
            page.settle().await?;
            control = page
                .on_element(&control.again(), "checked", json!([]))
                .await?;
        }
        if control.answer.checked == checked && !control.answer.mixed {
            return Ok(Some(Detail::Checked {
                checked,
                changed: mixed,
            }));
        }
        if control.answer.radio && !checked {
            return Err(Code::ValueRejected
                .because("A radio button cannot be unchecked.")
                .then("Check another button of its group."));
        }
        page.click(&control.again(), Press::default(), false)
            .await?;
        page.settle().await?;
        let mut patience = page.patience();
        while page.with(|tab| tab.navigation.is_none())?
            && control
                .document
                .ask("checkedNow", json!([control.element.id]))
                .await
                .is_ok_and(|now: Option<bool>| now == Some(!checked))
        {
            if !patience.wait().await {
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

pub(super) async fn focus(run: &Run, Focus { target, tab_id }: Focus) -> Done {
    let wanted = Wanted::required(&target)?;
    let page = run.turn(tab_id, ELEMENT_WAIT_MS).await?;
    page.guarded(async {
        page.act_on_element::<IgnoredAny>(&wanted, "focus", json!([]))
            .await?;
        page.dispatch(async { Ok::<_, Failure>(()) }).await?;
        page.settle().await.map(|()| None)
    })
    .await
}

/// Focuses the target if there is one. Returns the element that the keys will go to.
async fn aim_keys(
    page: &Page<'_>,
    wanted: Option<Wanted>,
) -> Result<Option<Located<IgnoredAny>>, Failure> {
    if let Some(wanted) = wanted {
        return page.on_element(&wanted, "focus", json!([])).await.map(Some);
    }
    let focused = page
        .try_on_element(&Wanted::Focused, "resolve", &json!([]))
        .await
        .ok();
    if let Some(focused) = &focused {
        page.report_element(&focused.document, &focused.element)
            .await;
    }
    Ok(focused)
}

pub(super) async fn press_key(
    run: &Run,
    PressKey {
        key,
        target,
        tab_id,
    }: PressKey,
) -> Done {
    let (chord, wanted) = (Chord::parse(&key)?, Wanted::optional(&target)?);
    let page = run.turn(tab_id, ELEMENT_WAIT_MS).await?;
    page.guarded(async {
        aim_keys(&page, wanted).await?;
        page.dispatch(async { chord.strike(&page.session).await })
            .await?;
        page.settle().await.map(|()| None)
    })
    .await
}

pub(super) async fn type_text(
    run: &Run,
    TypeText {
        text,
        target,
        tab_id,
    }: TypeText,
) -> Done {
    let wanted = Wanted::optional(&target)?;
    let chords = text
        .replace("\r\n", "\n")
        .chars()
        .map(|character| Chord::parse(&character.to_string()))
        .collect::<Result<Vec<_>, _>>()?;
    let page = run
        .turn(tab_id, ELEMENT_WAIT_MS + 20 * chords.len() as u64)
        .await?;
    page.guarded(async {
        let field = aim_keys(&page, wanted).await?;
        if field.as_ref().is_some_and(|field| field.element.password) {
            run.keep_secret(text.split(['\n', '\t']).next().unwrap_or_default());
        }
        page.dispatch(async {
            for (struck, chord) in chords.iter().enumerate() {
                // If this key opens a dialog or leaves the page, the rest is never typed, and the
                // report must say so.
                let left = chords.len() - struck - 1;
                run.note(|report| {
                    report.pending = Vec::from_iter(
                        (left > 0).then(|| format!("{left} characters were not typed")),
                    )
                });
                chord.strike(&page.session).await?;
            }
            Ok::<_, Failure>(())
        })
        .await?;
        page.settle().await?;
        // A field may take only some keys, so the reply shows what came of them.
        let Some(field) = field.filter(|_| page.with(|tab| tab.navigation.is_none()) == Ok(true))
        else {
            return Ok(None);
        };
        let value = field
            .document
            .ask("typedValue", json!([field.element.id]))
            .await
            .unwrap_or_default();
        Ok(Some(Detail::Filled { value }))
    })
    .await
}
