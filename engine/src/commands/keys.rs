//! Moving the focus, pressing keys and typing text.

use sakshi_journal::{
    Code, Failure,
    command::{Focus, PressKey, TypeText},
    model::Detail,
};
use serde::de::IgnoredAny;
use serde_json::json;

use super::{Call, HandlerResult};
use crate::page::{ELEMENT_WAIT_MS, ElementQuery, KeyCombo, Located, Page};

pub(super) async fn focus(
    call: &Call,
    Focus {
        target,
        select_text,
        tab_id,
    }: Focus,
) -> HandlerResult {
    let query = match select_text {
        Some(_) => {
            ElementQuery::optional(&target)?.unwrap_or(ElementQuery::Selector("body".into()))
        }
        None => ElementQuery::required(&target)?,
    };
    let page = call.turn(tab_id, ELEMENT_WAIT_MS).await?;
    page.interruptible(async {
        match &select_text {
            Some(text) => select(call, &page, &query, text).await?,
            None => {
                _ = page
                    .act_on_element::<IgnoredAny>(&query, "focus", json!([]))
                    .await?
            }
        }
        page.dispatch(async { Ok::<_, Failure>(()) }).await?;
        page.settle().await?;
        Ok(None)
    })
    .await
}

/// The text is first looked for in what the agent may see. Otherwise ever longer guesses would spell
/// out a credential.
async fn select(
    call: &Call,
    page: &Page<'_>,
    query: &ElementQuery,
    text: &str,
) -> Result<(), Failure> {
    #[derive(serde::Deserialize)]
    struct ElementText {
        text: String,
    }
    let found: Located<ElementText> = page.on_element(query, "elementText", json!([])).await?;
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    let shown = squeezed(&call.server.shown().await?.text(&found.result.text));
    if found.element.password || text.trim().is_empty() || !shown.contains(&squeezed(text)) {
        return Err(Code::ElementNotFound
            .because("The element does not show that text.")
            .then("Copy it from a snapshot."));
    }
    page.act_on_element::<IgnoredAny>(&found.as_query(), "selectText", json!([text]))
        .await
        .map(drop)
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
        page.dispatch(page.press_key(&combo)).await?;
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
    let page = call
        .turn(tab_id, ELEMENT_WAIT_MS + 100 * text.chars().count() as u64)
        .await?;
    page.interruptible(async {
        let field = focus_for_keys(&page, query).await?;
        if field.as_ref().is_some_and(|field| field.element.password) {
            call.keep_secret(text.split(['\n', '\t']).next().unwrap_or_default());
        }
        let document = match &field {
            Some(field) => field.document.clone(),
            None => page.main_document().await?,
        };
        let is_field: bool = document.call_script("beginKeys", json!([])).await?;
        let watched = match is_field || text.is_empty() {
            true => None,
            false => Some(page.watch_reaction().await?),
        };
        let mut ignored = 0;
        page.dispatch(async {
            ignored = page.type_keys(&document, &text).await?;
            Ok::<_, Failure>(())
        })
        .await?;
        page.settle().await?;
        if page.with_tab(|tab| tab.navigation.is_some())? {
            return Ok(None);
        }
        if let Some(watched) = watched {
            let seen = page.reaction(watched).await;
            if !(seen.is_changed
                || seen.is_stirred
                || seen.has_canvas
                || page.has_sent_something().await)
            {
                return Err(Code::NotEditable
                    .because("No field had the focus, and the page showed no reaction to the keys.")
                    .then("Give the field's `element_ref`."));
            }
        }
        let Some(field) = field else {
            return Ok(None);
        };
        let value: Option<String> = document
            .call_script("typedValue", json!([field.element.id]))
            .await
            .unwrap_or_default();
        ignored += value
            .as_ref()
            .map_or(0, |value| lost_marks_of_number(&text, value));
        if ignored > 0 {
            let holds = value
                .map(|value| format!(" It now holds {value:?}."))
                .unwrap_or_default();
            return Err(Code::ValueRejected
                .because(format!("The field ignored {ignored} of the keys.{holds}"))
                .then("It may be full or read-only, or take only some characters."));
        }
        Ok(Some(Detail::Filled { value }))
    })
    .await
}

/// A mask may drop separators. But without its sign or its point, a number is another number.
fn lost_marks_of_number(typed: &str, kept: &str) -> usize {
    let is_lost = |marks: &&[char]| typed.contains(marks[0]) && !kept.contains(*marks);
    let marks: [&[char]; 2] = [&['-', '−'], &['.', ',']];
    match typed.parse::<f64>() {
        Ok(_) if !kept.is_empty() => marks.iter().copied().filter(is_lost).count(),
        _ => 0,
    }
}
