//! Clicking, hovering, scrolling and dragging.

use chromiumoxide::cdp::browser_protocol::input::{
    DispatchMouseEventType as Motion, SetInterceptDragsParams,
};
use sakshi_journal::{command::*, model::Detail, *};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use crate::{
    browser::cause::Phase,
    page::{Aim, ELEMENT_WAIT_MS, Page, Point, Press, Wanted, modifier_bits},
    run::{Done, Run},
};

/// Libraries that sort or slide need to see the pointer travel.
const DRAG_STEPS: u32 = 8;

pub(super) async fn click(run: &Run, arguments: Click) -> Done {
    let wanted = Wanted::optional(&arguments.target)?;
    let point = arguments.x.zip(arguments.y).map(|(x, y)| Point { x, y });
    if wanted.is_some() == point.is_some() || arguments.x.is_some() != arguments.y.is_some() {
        return Err(Code::InvalidArgument
            .because("Give one of `element_ref`, `selector`, or both `x` and `y`."));
    }
    let modifiers = modifier_bits(arguments.modifiers.as_deref().unwrap_or_default());
    let press = Press {
        button: arguments.button.unwrap_or(Button::Left),
        count: arguments.click_count.unwrap_or(1),
        modifiers,
    };
    let page = run
        .turn(
            arguments.tab_id,
            arguments.timeout_ms.unwrap_or(ELEMENT_WAIT_MS),
        )
        .await?;
    page.guarded(async {
        if let Some(wanted) = &wanted {
            page.click(wanted, press, arguments.force == Some(true))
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
        page.settle().await.map(|()| None)
    })
    .await
}

pub(super) async fn hover(
    run: &Run,
    Hover {
        target,
        timeout_ms,
        tab_id,
    }: Hover,
) -> Done {
    let wanted = Wanted::required(&target)?;
    let page = run
        .turn(tab_id, timeout_ms.unwrap_or(ELEMENT_WAIT_MS))
        .await?;
    page.guarded(async {
        let point = page.aim(&wanted, Aim::default()).await?.answer;
        page.dispatch(async {
            page.mouse(Motion::MouseMoved, point, None, 0, 0)
                .await
                .map(drop)
        })
        .await?;
        page.settle().await.map(|()| None)
    })
    .await
}

pub(super) async fn scroll(
    run: &Run,
    Scroll {
        target,
        delta_x,
        delta_y,
        tab_id,
    }: Scroll,
) -> Done {
    #[derive(Deserialize)]
    struct Position {
        x: f64,
        y: f64,
        max_x: f64,
        max_y: f64,
    }
    let wanted = Wanted::optional(&target)?;
    if wanted.is_none() && delta_x.is_none() && delta_y.is_none() {
        return Err(Code::InvalidArgument.because(
            "Give an element to bring into view, or `delta_y` or `delta_x` to scroll by.",
        ));
    }
    let (dx, dy) = (delta_x.unwrap_or(0.0), delta_y.unwrap_or(0.0));
    let page = run.turn(tab_id, ELEMENT_WAIT_MS).await?;
    page.guarded(async {
        let Position { x, y, max_x, max_y } = match &wanted {
            Some(wanted) => {
                let found = page
                    .on_element::<IgnoredAny>(wanted, "resolve", json!([]))
                    .await?;
                page.enter(Phase::Dispatching);
                page.on_element(&found.again(), "scroll", json!([dx, dy]))
                    .await?
                    .answer
            }
            None => {
                page.enter(Phase::Dispatching);
                page.main_document()
                    .await?
                    .ask("scroll", json!([null, dx, dy]))
                    .await?
            }
        };
        // Observers that load more content are told after the next frame.
        page.end_dispatch(page.main_document().await?.ask::<()>("settle", json!([1])))
            .await;
        page.settle()
            .await
            .map(|()| Some(Detail::Scrolled { x, y, max_x, max_y }))
    })
    .await
}

pub(super) async fn drag(run: &Run, arguments: Drag) -> Done {
    let source = Wanted::required(&arguments.target)?;
    let destination = Target {
        element_ref: arguments.to_element_ref,
        selector: arguments.to_selector,
        locator: arguments.to_locator,
        ..Target::default()
    };
    let destination = Wanted::optional(&destination)?;
    if destination.is_some() == arguments.delta_x.or(arguments.delta_y).is_some() {
        return Err(Code::InvalidArgument
            .because("Give one of `to_element_ref`, `to_selector`, or `delta_x` and `delta_y`."));
    }
    let page = run
        .turn(
            arguments.tab_id,
            arguments.timeout_ms.unwrap_or(ELEMENT_WAIT_MS),
        )
        .await?;
    page.guarded(async {
        // Both ends are checked before anything is picked up.
        let destination = match &destination {
            Some(wanted) => Some(page.aim(wanted, Aim::default()).await?.again()),
            None => None,
        };
        let from = page
            .aim(
                &source,
                Aim {
                    enabled: true,
                    ..Aim::default()
                },
            )
            .await?
            .answer;
        run.note(|report| report.elements.reverse());
        page.with(|tab| tab.drag = None)?;
        page.session
            .send(SetInterceptDragsParams::new(true))
            .await?;
        let offset = Point {
            x: from.x + arguments.delta_x.unwrap_or(0.0),
            y: from.y + arguments.delta_y.unwrap_or(0.0),
        };
        let carried = page.dispatch(carry(&page, from, destination, offset)).await;
        drop(page.session.send(SetInterceptDragsParams::new(false)));
        carried?;
        page.settle().await.map(|()| None)
    })
    .await
}

/// Works for native drag and drop, which the browser hands over, and for pages that follow the
/// mouse themselves.
async fn carry(
    page: &Page<'_>,
    from: Point,
    destination: Option<Wanted>,
    offset: Point,
) -> Result<(), Failure> {
    let held = Some(Button::Left);
    page.mouse(Motion::MouseMoved, from, None, 0, 0).await?;
    page.mouse(Motion::MousePressed, from, held, 0, 1).await?;
    // A drag starts only past a few pixels, and must start before the page scrolls to the other
    // end.
    for nudge in [4.0, 8.0] {
        page.mouse(
            Motion::MouseMoved,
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
        .ask::<()>("settle", json!([1]))
        .await?;
    let aimed = match &destination {
        Some(wanted) => page
            .aim(
                wanted,
                Aim {
                    force: true,
                    ..Aim::default()
                },
            )
            .await
            .map(|located| located.answer),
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
        match page.with(|tab| tab.drag.clone())? {
            Some(data) => {
                _ = native(
                    if std::mem::replace(&mut entered, true) {
                        "dragOver"
                    } else {
                        "dragEnter"
                    },
                    point,
                    data,
                )
                .await?
            }
            None => _ = page.mouse(Motion::MouseMoved, point, held, 0, 0).await?,
        }
    }
    if let Some(data) = page.with(|tab| tab.drag.take())? {
        native(if aimed.is_ok() { "drop" } else { "dragCancel" }, to, data).await?;
    }
    page.mouse(Motion::MouseReleased, to, held, 0, 1).await?;
    aimed.map(drop)
}
