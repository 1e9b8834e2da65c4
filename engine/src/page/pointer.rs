//! Trusted mouse input: finding a point that really hits an element, and checking that it did.

use std::sync::Arc;

use chromiumoxide::cdp::browser_protocol::input::{
    DispatchMouseEventParams, DispatchMouseEventReturns, DispatchMouseEventType as MouseEventType,
    MouseButton,
};
use chromiumoxide::cdp::browser_protocol::page::GetLayoutMetricsParams;
use futures_util::future::join_all;
use sakshi_journal::{
    Code, Failure,
    command::{Button, Target},
};
use serde::Deserialize;
use serde_json::json;

use super::{ElementQuery, Located, Page};
use crate::browser::{
    cause::Phase,
    cdp::Reply,
    document::{Document, Obstacle},
};

#[derive(Clone, Copy, Debug, Deserialize)]
pub(crate) struct Point {
    pub x: f64,
    pub y: f64,
}

/// Where the pointer is to go.
pub(crate) enum Spot {
    Element(ElementQuery),
    Point(Point),
}

impl Spot {
    pub fn of(target: &Target, x: Option<f64>, y: Option<f64>) -> Result<Self, Failure> {
        match (ElementQuery::optional(target)?, x, y) {
            (Some(query), None, None) => Ok(Self::Element(query)),
            (None, Some(x), Some(y)) => Ok(Self::Point(Point { x, y })),
            _ => Err(Code::InvalidArgument
                .because("Give one of `element_ref`, `selector`, or both `x` and `y`.")),
        }
    }
}

#[derive(Deserialize)]
struct Aimed {
    #[serde(flatten)]
    point: Point,
    is_canvas: bool,
}

/// Which checks an element must pass.
#[derive(Clone, Copy, Default)]
pub(crate) struct AimOptions {
    pub enabled: bool,
    pub force: bool,
    /// Check again as the press lands, and cancel it on a miss.
    pub guard: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct ClickOptions {
    pub button: Button,
    pub count: u8,
    pub modifiers: i64,
}

impl Default for ClickOptions {
    fn default() -> Self {
        Self {
            button: Button::Left,
            count: 1,
            modifiers: 0,
        }
    }
}

/// What a document's guard saw. A guard is the page script's listener that checks a click as it
/// lands, and cancels it if it would hit another element.
#[derive(Deserialize)]
struct GuardResult {
    hit: bool,
    detail: Option<String>,
}

/// The documents whose guards are armed, the target's first. They are disarmed however the action
/// ends.
struct ArmedGuards(Vec<Arc<Document>>);

impl Drop for ArmedGuards {
    fn drop(&mut self) {
        for document in &self.0 {
            drop(document.call_script::<GuardResult>("landed", json!([])));
        }
    }
}

impl Page<'_> {
    /// A point of the tab's viewport that hits the target, waiting for one if need be.
    pub async fn aim(
        &self,
        query: &ElementQuery,
        aim: AimOptions,
    ) -> Result<Located<Point>, Failure> {
        let mut backoff = self.backoff();
        loop {
            match self
                .try_aim(query, aim, backoff.attempt, &mut ArmedGuards(Vec::new()))
                .await
            {
                Ok(located) => {
                    self.report_element(&located.document, &located.element)
                        .await;
                    return Ok(located);
                }
                Err(obstacle) => self.wait_or_fail(obstacle, &mut backoff).await?,
            }
        }
    }

    async fn try_aim(
        &self,
        query: &ElementQuery,
        AimOptions {
            enabled,
            force,
            guard,
        }: AimOptions,
        attempt: u32,
        armed: &mut ArmedGuards,
    ) -> Result<Located<Point>, Obstacle> {
        let options =
            json!([{"enabled": enabled, "force": force, "guard": guard, "attempt": attempt}]);
        let Located::<Aimed> {
            document,
            element,
            result: aimed,
        } = self.try_on_element(query, "aim", &options).await?;
        let mut located = Located {
            document,
            element,
            result: aimed.point,
        };
        if guard {
            armed.0.push(located.document.clone());
        }
        for (parent, child) in self.ancestors(&located.document)? {
            let Point { x, y } = located.result;
            located.result = parent
                .call_script("throughFrame", json!([child, x, y, {"force": force}]))
                .await?;
            if guard {
                parent.call_script::<()>("shield", json!([])).await?;
                armed.0.push(parent);
            }
        }
        if guard && aimed.is_canvas {
            self.point_at(located.result).await?;
        }
        Ok(located)
    }

    /// Clicks the target and nothing else. A press that would miss is cancelled and tried again.
    pub async fn click(
        &self,
        query: &ElementQuery,
        press: ClickOptions,
        force: bool,
    ) -> Result<(), Failure> {
        let mut backoff = self.backoff();
        let elements = self.result.edit(|result| result.elements.len());
        loop {
            let mut armed = ArmedGuards(Vec::new());
            let options = AimOptions {
                enabled: true,
                force,
                guard: !force,
            };
            let obstacle = match self
                .try_aim(query, options, backoff.attempt, &mut armed)
                .await
            {
                Err(obstacle) => obstacle,
                Ok(located) => {
                    self.report_element(&located.document, &located.element)
                        .await;
                    let Some(miss) = self.press(located.result, press, &mut armed).await else {
                        return Ok(());
                    };
                    self.set_phase(Phase::Preparing);
                    self.result
                        .edit(|result| result.elements.truncate(elements));
                    Obstacle {
                        element: Some(located.element.into()),
                        ..miss
                    }
                }
            };
            drop(armed);
            self.wait_or_fail(obstacle, &mut backoff).await?;
        }
    }

    pub async fn click_at(&self, point: Point, press: ClickOptions) -> Result<(), Failure> {
        self.point_at(point).await?;
        self.press(point, press, &mut ArmedGuards(Vec::new())).await;
        Ok(())
    }

    /// Moves the pointer there, and lets a render loop see it. Scenes work out what is under the
    /// pointer once in each frame.
    pub async fn point_at(&self, point: Point) -> Result<(), Failure> {
        self.mouse(MouseEventType::MouseMoved, point, None, 0, 0)
            .await?;
        self.main_document()
            .await?
            .call_script::<()>("settle", json!([2]))
            .await
            .ok();
        Ok(())
    }

    pub async fn check_in_viewport(&self, point: Point) -> Result<Point, Failure> {
        let viewport = self
            .session
            .send(GetLayoutMetricsParams {})
            .await?
            .css_visual_viewport;
        let (width, height) = (viewport.client_width, viewport.client_height);
        if (0.0..width).contains(&point.x) && (0.0..height).contains(&point.y) {
            return Ok(point);
        }
        Err(Code::InvalidArgument.because(format!(
            "The point is outside the viewport of {width} by {height}."
        )))
    }

    /// Whether a plain click is to be a tap.
    fn taps(&self, press: ClickOptions) -> bool {
        let mut state = self.browser.state();
        let device = state
            .context(self.place.context)
            .ok()
            .and_then(|context| context.device.as_ref());
        device.is_some_and(|device| device.touch == Some(true))
            && press.button == Button::Left
            && press.count == 1
    }

    /// The browser makes a click of a tap a moment later.
    async fn tap(&self, Point { x, y }: Point) -> Option<()> {
        for (kind, points) in [
            ("touchStart", json!([{"x": x, "y": y}])),
            ("touchEnd", json!([])),
        ] {
            let touch = json!({"type": kind, "touchPoints": points});
            self.session
                .call::<serde::de::IgnoredAny>("Input.dispatchTouchEvent", &touch)
                .await
                .ok()?;
        }
        self.main_document()
            .await
            .ok()?
            .call_script("settle", json!([3]))
            .await
            .ok()
    }

    /// Returns why the press missed, if a guard saw it miss.
    async fn press(
        &self,
        point: Point,
        press: ClickOptions,
        armed: &mut ArmedGuards,
    ) -> Option<Obstacle> {
        self.set_phase(Phase::Dispatching);
        let click = || {
            // Sent together: awaiting the move would cost a frame.
            let mut events =
                vec![self.mouse(MouseEventType::MouseMoved, point, None, press.modifiers, 0)];
            for count in 1..=press.count {
                for event_type in [MouseEventType::MousePressed, MouseEventType::MouseReleased] {
                    events.push(self.mouse(
                        event_type,
                        point,
                        Some(press.button),
                        press.modifiers,
                        count,
                    ));
                }
            }
            join_all(events)
        };
        let landing = async {
            match self.taps(press) {
                true => _ = self.tap(point).await,
                false => _ = click().await,
            }
            if armed.0.is_empty() {
                self.main_document()
                    .await
                    .ok()?
                    .call_script::<()>("settle", json!([0]))
                    .await
                    .ok();
                return None;
            }
            let answers = join_all(
                std::mem::take(&mut armed.0)
                    .iter()
                    .map(|document| document.call_script::<GuardResult>("landed", json!([]))),
            )
            .await;
            // If the target's document has gone, the click made it navigate, so it was a hit.
            if let GuardResult { hit: true, detail } = answers.first()?.as_ref().ok()? {
                self.result
                    .edit(|result| result.pending.extend(detail.clone()));
                return None;
            }
            let cancelled = answers.into_iter().flatten().find_map(|guard| guard.detail);
            Some(match cancelled {
                Some(reason) => Obstacle {
                    retry: true,
                    ..Code::PointerIntercepted.because(reason).into()
                },
                // No guard saw it, so none cancelled it, and trying again could act twice.
                None => Code::PointerIntercepted
                    .because("The click did not reach the element's document.")
                    .then("Take a snapshot to see what happened.")
                    .into(),
            })
        };
        self.end_dispatch(landing).await.flatten()
    }

    /// `button` is the one that goes down or up, or that is held during a move.
    pub fn mouse(
        &self,
        event_type: MouseEventType,
        point: Point,
        button: Option<Button>,
        modifiers: i64,
        count: u8,
    ) -> Reply<DispatchMouseEventReturns> {
        self.session
            .send(mouse_event(event_type, point, button, modifiers, count))
    }
}

pub(crate) fn mouse_event(
    event_type: MouseEventType,
    Point { x, y }: Point,
    button: Option<Button>,
    modifiers: i64,
    count: u8,
) -> DispatchMouseEventParams {
    let (button, held) = match button {
        None => (MouseButton::None, 0),
        Some(Button::Left) => (MouseButton::Left, 1),
        Some(Button::Right) => (MouseButton::Right, 2),
        Some(Button::Middle) => (MouseButton::Middle, 4),
    };
    let held = if event_type == MouseEventType::MouseReleased {
        0
    } else {
        held
    };
    DispatchMouseEventParams {
        button: Some(button),
        buttons: Some(held),
        force: Some(if held == 0 { 0.0 } else { 0.5 }),
        modifiers: Some(modifiers),
        click_count: Some(count.into()),
        ..DispatchMouseEventParams::new(event_type, x, y)
    }
}
