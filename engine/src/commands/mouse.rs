//! Clicking, hovering and scrolling.

use chromiumoxide::cdp::browser_protocol::input::DispatchMouseEventType as MouseEventType;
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
    page::{AimOptions, ClickOptions, ELEMENT_WAIT_MS, ElementQuery, Point, modifier_bits},
};

pub(super) async fn click(call: &Call, arguments: Click) -> HandlerResult {
    let query = ElementQuery::optional(&arguments.target)?;
    let point = arguments.x.zip(arguments.y).map(|(x, y)| Point { x, y });
    if query.is_some() == point.is_some() || arguments.x.is_some() != arguments.y.is_some() {
        return Err(Code::InvalidArgument
            .because("Give one of `element_ref`, `selector`, or both `x` and `y`."));
    }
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
        if let Some(query) = &query {
            page.click(query, press, arguments.force == Some(true))
                .await?;
        } else if let Some(point) = point {
            let viewport = super::capture::layout(&page).await?.css_visual_viewport;
            if !(0.0..viewport.client_width).contains(&point.x)
                || !(0.0..viewport.client_height).contains(&point.y)
            {
                return Err(Code::InvalidArgument.because(format!(
                    "The point is outside the viewport of {} by {}.",
                    viewport.client_width, viewport.client_height
                )));
            }
            page.click_at(point, press).await;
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
        timeout_ms,
        tab_id,
    }: Hover,
) -> HandlerResult {
    let query = ElementQuery::required(&target)?;
    let page = call
        .turn(tab_id, timeout_ms.unwrap_or(ELEMENT_WAIT_MS))
        .await?;
    page.interruptible(async {
        let point = page.aim(&query, AimOptions::default()).await?.result;
        page.dispatch(async {
            page.mouse(MouseEventType::MouseMoved, point, None, 0, 0)
                .await
                .map(drop)
        })
        .await?;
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
        let Position { x, y, max_x, max_y } = match &query {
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
        Ok(Some(Detail::Scrolled { x, y, max_x, max_y }))
    })
    .await
}
