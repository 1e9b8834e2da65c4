//! Moving the focus, pressing keys and typing text.

use sakshi_journal::{
    Failure,
    command::{Focus, PressKey, TypeText},
    model::Detail,
};
use serde::de::IgnoredAny;
use serde_json::json;

use super::{Call, HandlerResult};
use crate::page::{ELEMENT_WAIT_MS, ElementQuery, KeyCombo, Located, Page};

pub(super) async fn focus(call: &Call, Focus { target, tab_id }: Focus) -> HandlerResult {
    let query = ElementQuery::required(&target)?;
    let page = call.turn(tab_id, ELEMENT_WAIT_MS).await?;
    page.interruptible(async {
        page.act_on_element::<IgnoredAny>(&query, "focus", json!([]))
            .await?;
        page.dispatch(async { Ok::<_, Failure>(()) }).await?;
        page.settle().await?;
        Ok(None)
    })
    .await
}

/// Focuses the target if there is one. Returns the element that the keys will go to.
async fn focus_for_keys(
    page: &Page<'_>,
    query: Option<ElementQuery>,
) -> Result<Option<Located<IgnoredAny>>, Failure> {
    if let Some(query) = query {
        return page.on_element(&query, "focus", json!([])).await.map(Some);
    }
    let focused = page
        .try_on_element(&ElementQuery::Focused, "resolve", &json!([]))
        .await
        .ok();
    if let Some(focused) = &focused {
        page.report_element(&focused.document, &focused.element)
            .await;
    }
    Ok(focused)
}

pub(super) async fn press_key(
    call: &Call,
    PressKey {
        key,
        target,
        tab_id,
    }: PressKey,
) -> HandlerResult {
    let combo = KeyCombo::parse(&key)?;
    let query = ElementQuery::optional(&target)?;
    let page = call.turn(tab_id, ELEMENT_WAIT_MS).await?;
    call.proxy().hold_writes(page.place.context, false);
    page.interruptible(async {
        focus_for_keys(&page, query).await?;
        page.dispatch(async { combo.press(&page.session).await })
            .await?;
        page.settle().await?;
        Ok(None)
    })
    .await
}

pub(super) async fn type_text(
    call: &Call,
    TypeText {
        text,
        target,
        tab_id,
    }: TypeText,
) -> HandlerResult {
    let query = ElementQuery::optional(&target)?;
    let combos = text
        .replace("\r\n", "\n")
        .chars()
        .map(|character| KeyCombo::parse(&character.to_string()))
        .collect::<Result<Vec<_>, _>>()?;
    let page = call
        .turn(tab_id, ELEMENT_WAIT_MS + 20 * combos.len() as u64)
        .await?;
    page.interruptible(async {
        let field = focus_for_keys(&page, query).await?;
        if field.as_ref().is_some_and(|field| field.element.password) {
            call.keep_secret(text.split(['\n', '\t']).next().unwrap_or_default());
        }
        page.dispatch(async {
            for (typed, combo) in combos.iter().enumerate() {
                // If this key opens a dialog or leaves the page, the rest is never typed, and the
                // report must say so.
                let left = combos.len() - typed - 1;
                call.result.edit(|result| {
                    result.pending.clear();
                    if left > 0 {
                        result
                            .pending
                            .push(format!("{left} characters were not typed"));
                    }
                });
                combo.press(&page.session).await?;
            }
            Ok::<_, Failure>(())
        })
        .await?;
        page.settle().await?;
        // A field may take only some keys, so the reply shows what came of them.
        let Some(field) =
            field.filter(|_| page.with_tab(|tab| tab.navigation.is_none()) == Ok(true))
        else {
            return Ok(None);
        };
        let value = field
            .document
            .call_script("typedValue", json!([field.element.id]))
            .await
            .unwrap_or_default();
        Ok(Some(Detail::Filled { value }))
    })
    .await
}
