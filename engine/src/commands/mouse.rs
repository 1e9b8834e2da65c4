//! Clicking, hovering and scrolling.

use sakshi_journal::{
    Code,
    command::{Button, Click, Hover, Scroll},
    model::Detail,
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use super::{Call, HandlerResult};
use crate::{
    browser::cause::Phase,
    page::{AimOptions, ClickOptions, ELEMENT_WAIT_MS, ElementQuery, Spot, modifier_bits},
};

pub(super) async fn click(call: &Call, arguments: Click) -> HandlerResult {
    let spot = Spot::of(&arguments.target, arguments.x, arguments.y)?;
    let modifiers = modifier_bits(arguments.modifiers.as_deref().unwrap_or_default());
    let press = ClickOptions {
        button: arguments.button.unwrap_or(Button::Left),
        count: arguments.click_count.unwrap_or(1),
        modifiers,
    };
    let page = call
        .turn(
            arguments.tab_id,
            arguments.timeout_ms.unwrap_or(ELEMENT_WAIT_MS),
        )
        .await?;
    call.proxy()
        .hold_writes(page.place.context, arguments.hold_writes == Some(true));
    page.interruptible(async {
        match &spot {
            Spot::Element(query) => {
                page.click(query, press, arguments.force == Some(true))
                    .await?
            }
            Spot::Point(point) => {
                page.click_at(page.check_in_viewport(*point).await?, press)
                    .await?
            }
        }
        page.settle().await?;
        Ok(None)
    })
    .await
}

pub(super) async fn hover(
    call: &Call,
    Hover {
        target,
        x,
        y,
        timeout_ms,
        tab_id,
    }: Hover,
) -> HandlerResult {
    let spot = Spot::of(&target, x, y)?;
    let page = call
        .turn(tab_id, timeout_ms.unwrap_or(ELEMENT_WAIT_MS))
        .await?;
    page.interruptible(async {
        let point = match &spot {
            Spot::Element(query) => page.aim(query, AimOptions::default()).await?.result,
            Spot::Point(point) => page.check_in_viewport(*point).await?,
        };
        page.dispatch(page.point_at(point)).await?;
        page.settle().await?;
        Ok(None)
    })
    .await
}

pub(super) async fn scroll(
    call: &Call,
    Scroll {
        target,
        delta_x,
        delta_y,
        tab_id,
    }: Scroll,
) -> HandlerResult {
    #[derive(Deserialize)]
    struct Position {
        x: f64,
        y: f64,
        max_x: f64,
        max_y: f64,
        moved: bool,
        page_took_wheel: bool,
    }
    let query = ElementQuery::optional(&target)?;
    if query.is_none() && delta_x.is_none() && delta_y.is_none() {
        return Err(Code::InvalidArgument.because(
            "Give an element to bring into view, or `delta_y` or `delta_x` to scroll by.",
        ));
    }
    let dx = delta_x.unwrap_or(0.0);
    let dy = delta_y.unwrap_or(0.0);
    let page = call.turn(tab_id, ELEMENT_WAIT_MS).await?;
    page.interruptible(async {
        let Position {
            x,
            y,
            max_x,
            max_y,
            moved,
            page_took_wheel,
        } = match &query {
            Some(query) => {
                let found = page
                    .on_element::<IgnoredAny>(query, "resolve", json!([]))
                    .await?;
                page.set_phase(Phase::Dispatching);
                page.on_element(&found.as_query(), "scroll", json!([dx, dy]))
                    .await?
                    .result
            }
            None => {
                page.set_phase(Phase::Dispatching);
                page.main_document()
                    .await?
                    .call_script("scroll", json!([null, dx, dy]))
                    .await?
            }
        };
        // Observers that load more content are told after the next frame.
        page.end_dispatch(
            page.main_document()
                .await?
                .call_script::<()>("settle", json!([1])),
        )
        .await;
        page.settle().await?;
        Ok(Some(Detail::Scrolled {
            x,
            y,
            max_x,
            max_y,
            moved: ((dx, dy) != (0.0, 0.0) && !page_took_wheel).then_some(moved),
            page_took_wheel: page_took_wheel.then_some(true),
        }))
    })
    .await
}
