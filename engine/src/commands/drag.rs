//! Dragging an element to another, or by an offset.

use chromiumoxide::cdp::browser_protocol::input::{
    DispatchMouseEventType as MouseEventType, SetInterceptDragsParams,
};
use sakshi_journal::{
    Code, Failure,
    command::{Button, Drag, Target},
};
use serde::de::IgnoredAny;
use serde_json::json;

use super::{Call, HandlerResult};
use crate::page::{AimOptions, ELEMENT_WAIT_MS, ElementQuery, Page, Point};

/// Libraries that sort or slide need to see the pointer travel.
const DRAG_STEPS: u32 = 8;

pub(super) async fn drag(call: &Call, arguments: Drag) -> HandlerResult {
    let source = ElementQuery::required(&arguments.target)?;
    let destination = Target {
        element_ref: arguments.to_element_ref,
        selector: arguments.to_selector,
        locator: arguments.to_locator,
        ..Target::default()
    };
    let destination = ElementQuery::optional(&destination)?;
    if destination.is_some() == arguments.delta_x.or(arguments.delta_y).is_some() {
        return Err(Code::InvalidArgument
            .because("Give one of `to_element_ref`, `to_selector`, or `delta_x` and `delta_y`."));
    }
    let page = call
        .turn(
            arguments.tab_id,
            arguments.timeout_ms.unwrap_or(ELEMENT_WAIT_MS),
        )
        .await?;
    page.interruptible(async {
        // Both ends are checked before anything is picked up.
        let destination = match &destination {
            Some(query) => Some(page.aim(query, AimOptions::default()).await?.as_query()),
            None => None,
        };
        let from = page
            .aim(
                &source,
                AimOptions {
                    enabled: true,
                    ..AimOptions::default()
                },
            )
            .await?
            .result;
        call.result.edit(|result| result.elements.reverse());
        page.with_tab(|tab| tab.drag = None)?;
        page.session
            .send(SetInterceptDragsParams::new(true))
            .await?;
        let offset = Point {
            x: from.x + arguments.delta_x.unwrap_or(0.0),
            y: from.y + arguments.delta_y.unwrap_or(0.0),
        };
        let dragged = page
            .dispatch(drag_between(&page, from, destination, offset))
            .await;
        drop(page.session.send(SetInterceptDragsParams::new(false)));
        dragged?;
        page.settle().await?;
        Ok(None)
    })
    .await
}

/// Works both for native drag and drop, whose events Sakshi intercepts and then dispatches, and for
/// pages that follow the mouse themselves.
async fn drag_between(
    page: &Page<'_>,
    from: Point,
    destination: Option<ElementQuery>,
    offset: Point,
) -> Result<(), Failure> {
    let held = Some(Button::Left);
    page.mouse(MouseEventType::MouseMoved, from, None, 0, 0)
        .await?;
    page.mouse(MouseEventType::MousePressed, from, held, 0, 1)
        .await?;
    // A drag starts only past a few pixels, and must start before the page scrolls to the other
    // end.
    for nudge in [4.0, 8.0] {
        page.mouse(
            MouseEventType::MouseMoved,
            Point {
                x: from.x + nudge,
                y: from.y,
            },
            held,
            0,
            0,
        )
        .await?;
    }
    page.main_document()
        .await?
        .call_script::<()>("settle", json!([1]))
        .await?;
    let aimed = match &destination {
        Some(query) => page
            .aim(
                query,
                AimOptions {
                    force: true,
                    ..AimOptions::default()
                },
            )
            .await
            .map(|located| located.result),
        None => Ok(offset),
    };
    let to = *aimed.as_ref().unwrap_or(&from);
    let mut entered = false;
    let native = |kind: &str, Point { x, y }, data| {
        page.session.call::<IgnoredAny>(
            "Input.dispatchDragEvent",
            &json!({"type": kind, "x": x, "y": y, "data": data}),
        )
    };
    // The last point comes twice, since some pages take a target only on a move within it.
    for step in (1..=DRAG_STEPS).chain([DRAG_STEPS]) {
        let along = f64::from(step) / f64::from(DRAG_STEPS);
        let point = Point {
            x: from.x + (to.x - from.x) * along,
            y: from.y + (to.y - from.y) * along,
        };
        match page.with_tab(|tab| tab.drag.clone())? {
            Some(data) => {
                let kind = if entered { "dragOver" } else { "dragEnter" };
                entered = true;
                native(kind, point, data).await?;
            }
            None => {
                page.mouse(MouseEventType::MouseMoved, point, held, 0, 0)
                    .await?;
            }
        }
    }
    if let Some(data) = page.with_tab(|tab| tab.drag.take())? {
        native(if aimed.is_ok() { "drop" } else { "dragCancel" }, to, data).await?;
    }
    page.mouse(MouseEventType::MouseReleased, to, held, 0, 1)
        .await?;
    aimed.map(drop)
}
