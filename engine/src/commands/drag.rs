//! Dragging from an element or a point, to another element or by an offset.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::input::{
    DispatchMouseEventType as MouseEventType, SetInterceptDragsParams,
};
use sakshi_journal::{
    Code, Failure,
    command::{Button, Drag, Target},
};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{Call, HandlerResult};
use crate::page::{AimOptions, ELEMENT_WAIT_MS, ElementQuery, Located, Page, Point, Spot};

/// Some libraries pick an item up only after it has been held still.
const HOLD: Duration = Duration::from_millis(400);
/// Others only past a distance. A drag must have begun before the page scrolls to its other end.
const FIRST_PIXELS: [f64; 3] = [4.0, 8.0, 16.0];
/// Libraries that sort or slide need to see the pointer travel.
const STEPS: u32 = 10;
/// Some look at the pointer only on a timer, or once an animation has ended.
const DWELL: Duration = Duration::from_millis(80);
const DWELLS: u32 = 3;

/// Where a drag ends.
enum Goal {
    /// With how far beyond its middle.
    Element(Located<Point>, Point),
    Offset(Point),
}

pub(super) async fn drag(call: &Call, arguments: Drag) -> HandlerResult {
    let source = Spot::of(&arguments.target, arguments.x, arguments.y)?;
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
    let offset = Point {
        x: arguments.delta_x.unwrap_or(0.0),
        y: arguments.delta_y.unwrap_or(0.0),
    };
    let page = call
        .turn(
            arguments.tab_id,
            arguments.timeout_ms.unwrap_or(ELEMENT_WAIT_MS),
        )
        .await?;
    page.interruptible(async {
        // Both ends are checked before anything is picked up. A point must not be scrolled away.
        let destination = match (&destination, &source) {
            (Some(query), Spot::Element(_)) => Some(page.aim(query, AimOptions::default()).await?),
            (Some(query), Spot::Point(point)) => {
                let Located::<IgnoredAny> {
                    document, element, ..
                } = page.on_element(query, "resolve", json!([])).await?;
                Some(Located {
                    document,
                    element,
                    result: *point,
                })
            }
            (None, _) => None,
        };
        let (from, item) = match &source {
            Spot::Point(point) => (page.check_in_viewport(*point).await?, None),
            Spot::Element(query) => {
                let item = page
                    .aim(
                        query,
                        AimOptions {
                            enabled: true,
                            ..AimOptions::default()
                        },
                    )
                    .await?;
                (item.result, Some(item))
            }
        };
        call.result.edit(|result| result.elements.reverse());
        let mut beyond = Point { x: 0.0, y: 0.0 };
        if let Some(item) = &item {
            let beside = destination
                .as_ref()
                .filter(|other| other.document.unique == item.document.unique);
            let ids = json!([item.element.id, beside.map(|other| other.element.id)]);
            beyond = item.document.call_script("beginDrag", ids).await?;
        }
        let goal = destination.map_or(Goal::Offset(offset), |element| {
            Goal::Element(element, beyond)
        });
        let mut gesture = Gesture {
            page: &page,
            at: from,
            is_native: false,
        };
        page.point_at(from).await?;
        let watched = page.watch_reaction().await?;
        page.with_tab(|tab| tab.drag = None)?;
        page.session
            .send(SetInterceptDragsParams::new(true))
            .await?;
        let dragged = page.dispatch(gesture.perform(&goal)).await;
        drop(page.session.send(SetInterceptDragsParams::new(false)));
        dragged?;
        page.settle().await?;

        let has_moved = match &item {
            Some(item) => item
                .document
                .call_script("hasDraggedMoved", json!([]))
                .await
                .unwrap_or(true),
            None => false,
        };
        let seen = page.reaction(watched).await;
        let is_by_offset = matches!(goal, Goal::Offset(_));
        let had_effect = has_moved
            || seen.is_changed
            || match gesture.is_native {
                true => seen.has_drop,
                false => {
                    seen.has_canvas
                        || is_by_offset && seen.is_stirred
                        || page.has_sent_something().await
                }
            };
        had_effect.then_some(None).ok_or_else(|| {
            Code::ValueRejected
                .because("The page did not accept the drop: nothing has moved or changed.")
                .then("Take a snapshot. The item may have a handle, or belong elsewhere.")
        })
    })
    .await
}

/// Works both for native drag and drop, whose events Sakshi intercepts and then dispatches, and for
/// pages that follow the mouse themselves.
struct Gesture<'a> {
    page: &'a Page<'a>,
    at: Point,
    is_native: bool,
}

fn between(from: Point, to: Point, share: f64) -> Point {
    Point {
        x: from.x + (to.x - from.x) * share,
        y: from.y + (to.y - from.y) * share,
    }
}

fn plus(point: Point, offset: Point) -> Point {
    Point {
        x: point.x + offset.x,
        y: point.y + offset.y,
    }
}

impl Gesture<'_> {
    async fn perform(&mut self, goal: &Goal) -> Result<(), Failure> {
        let (page, from) = (self.page, self.at);
        page.mouse(MouseEventType::MousePressed, from, Some(Button::Left), 0, 1)
            .await?;
        sleep(HOLD).await;
        let towards = match goal {
            Goal::Offset(offset) => plus(from, *offset),
            Goal::Element(element, _) => element.result,
        };
        let distance = (towards.x - from.x).hypot(towards.y - from.y);
        for pixels in FIRST_PIXELS {
            match goal {
                _ if pixels < distance => {
                    self.move_to(between(from, towards, pixels / distance))
                        .await?
                }
                Goal::Element(..) => {
                    self.move_to(plus(from, Point { x: pixels, y: 0.0 }))
                        .await?
                }
                Goal::Offset(_) => {}
            }
        }
        page.main_document()
            .await?
            .call_script::<()>("settle", json!([1]))
            .await?;
        let aimed = match goal {
            Goal::Offset(_) => Ok(towards),
            Goal::Element(element, beyond) => {
                let forced = AimOptions {
                    force: true,
                    ..AimOptions::default()
                };
                page.aim(&element.as_query(), forced)
                    .await
                    .map(|aimed| plus(aimed.result, *beyond))
            }
        };
        let (start, end) = (self.at, *aimed.as_ref().unwrap_or(&from));
        for step in 1..=STEPS {
            self.move_to(between(start, end, f64::from(step) / f64::from(STEPS)))
                .await?;
        }
        for _ in 0..DWELLS {
            sleep(DWELL).await;
            self.move_to(end).await?;
        }
        if let Some(data) = page.with_tab(|tab| tab.drag.take())? {
            dispatch_drag_event(
                page,
                if aimed.is_ok() { "drop" } else { "dragCancel" },
                end,
                &data,
            )
            .await?;
        }
        page.mouse(MouseEventType::MouseReleased, end, Some(Button::Left), 0, 1)
            .await?;
        aimed.map(drop)
    }

    async fn move_to(&mut self, point: Point) -> Result<(), Failure> {
        self.at = point;
        let Some(data) = self.page.with_tab(|tab| tab.drag.clone())? else {
            self.page
                .mouse(MouseEventType::MouseMoved, point, Some(Button::Left), 0, 0)
                .await?;
            return Ok(());
        };
        let kind = if std::mem::replace(&mut self.is_native, true) {
            "dragOver"
        } else {
            "dragEnter"
        };
        dispatch_drag_event(self.page, kind, point, &data).await?;
        self.page
            .main_document()
            .await?
            .call_script::<()>("settle", json!([1]))
            .await
            .ok();
        Ok(())
    }
}

pub(super) async fn dispatch_drag_event(
    page: &Page<'_>,
    kind: &str,
    Point { x, y }: Point,
    data: &Value,
) -> Result<(), Failure> {
    let event = json!({"type": kind, "x": x, "y": y, "data": data});
    page.session
        .call::<IgnoredAny>("Input.dispatchDragEvent", &event)
        .await?;
    Ok(())
}
