//! Trusted mouse input: finding a point that really hits an element, and checking that it did.

use std::sync::Arc;

use chromiumoxide::cdp::browser_protocol::input::{
    DispatchMouseEventParams, DispatchMouseEventReturns, DispatchMouseEventType as Motion,
    MouseButton,
};
use futures_util::future::join_all;
use sakshi_journal::{command::Button, *};
use serde::Deserialize;
use serde_json::json;

use super::{Document, Located, Obstacle, Page, Wanted};
use crate::browser::{cause::Phase, cdp::Reply};

#[derive(Clone, Copy, Debug, Deserialize)]
pub(crate) struct Point {
    pub x: f64,
    pub y: f64,
}

/// Which checks an element must pass.
#[derive(Clone, Copy, Default)]
pub(crate) struct Aim {
    pub enabled: bool,
    pub force: bool,
    /// Check again as the press lands, and cancel it on a miss.
    pub guard: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Press {
    pub button: Button,
    pub count: u8,
    pub modifiers: i64,
}

impl Default for Press {
    fn default() -> Self {
        Self {
            button: Button::Left,
            count: 1,
            modifiers: 0,
        }
    }
}

#[derive(Deserialize)]
struct Landed {
    hit: bool,
    detail: Option<String>,
}

/// The documents whose guards are armed, the target's first. They are disarmed however the action
/// ends.
struct Armed(Vec<Arc<Document>>);

impl Drop for Armed {
    fn drop(&mut self) {
        self.0
            .iter()
            .for_each(|document| drop(document.ask::<Landed>("landed", json!([]))));
    }
}

impl Page<'_> {
    /// A point of the tab's viewport that hits the target, waiting for one if need be.
    pub async fn aim(&self, wanted: &Wanted, aim: Aim) -> Result<Located<Point>, Failure> {
        let mut patience = self.patience();
        loop {
            match self
                .try_aim(wanted, aim, patience.attempt, &mut Armed(Vec::new()))
                .await
            {
                Ok(located) => {
                    self.report_element(&located.document, &located.element)
                        .await;
                    return Ok(located);
                }
                Err(obstacle) => self.endure(obstacle, &mut patience).await?,
            }
        }
    }

    async fn try_aim(
        &self,
        wanted: &Wanted,
        Aim {
            enabled,
            force,
            guard,
        }: Aim,
        attempt: u32,
        armed: &mut Armed,
    ) -> Result<Located<Point>, Obstacle> {
        let options =
            json!([{"enabled": enabled, "force": force, "guard": guard, "attempt": attempt}]);
        let mut located: Located<Point> = self.try_on_element(wanted, "aim", &options).await?;
        armed.0.extend(guard.then(|| located.document.clone()));
        for (parent, child) in self.ancestors(&located.document)? {
            let Point { x, y } = located.answer;
            located.answer = parent
                .ask("throughFrame", json!([child, x, y, {"force": force}]))
                .await?;
            if guard {
                parent.ask::<()>("shield", json!([])).await?;
                armed.0.push(parent);
            }
        }
        Ok(located)
    }

    /// Clicks the target and nothing else. A press that would miss is cancelled and tried again.
    pub async fn click(&self, wanted: &Wanted, press: Press, force: bool) -> Result<(), Failure> {
        let (mut patience, elements) = (
            self.patience(),
            self.run.note(|report| report.elements.len()),
        );
        loop {
            let mut armed = Armed(Vec::new());
            let obstacle = match self
                .try_aim(
                    wanted,
                    Aim {
                        enabled: true,
                        force,
                        guard: !force,
                    },
                    patience.attempt,
                    &mut armed,
                )
                .await
            {
                Err(obstacle) => obstacle,
                Ok(located) => {
                    self.report_element(&located.document, &located.element)
                        .await;
                    let Some(miss) = self.press(located.answer, press, &mut armed).await else {
                        return Ok(());
                    };
                    self.enter(Phase::Preparing);
                    self.run.note(|report| report.elements.truncate(elements));
                    Obstacle {
                        element: Some(located.element.into()),
                        ..miss
                    }
                }
            };
            drop(armed);
            self.endure(obstacle, &mut patience).await?;
        }
    }

    pub async fn click_at(&self, point: Point, press: Press) {
        self.press(point, press, &mut Armed(Vec::new())).await;
    }

    /// Returns why the press missed, if a guard saw it miss.
    async fn press(&self, point: Point, press: Press, armed: &mut Armed) -> Option<Obstacle> {
        self.enter(Phase::Dispatching);
        // Sent together: awaiting the move would cost a frame.
        let mut events = vec![self.mouse(Motion::MouseMoved, point, None, press.modifiers, 0)];
        for count in 1..=press.count {
            events.extend([Motion::MousePressed, Motion::MouseReleased].map(|motion| {
                self.mouse(motion, point, Some(press.button), press.modifiers, count)
            }));
        }
        let landing = async {
            join_all(events).await;
            if armed.0.is_empty() {
                self.main_document()
                    .await
                    .ok()?
                    .ask::<()>("settle", json!([0]))
                    .await
                    .ok();
                return None;
            }
            let answers = join_all(
                std::mem::take(&mut armed.0)
                    .iter()
                    .map(|document| document.ask::<Landed>("landed", json!([]))),
            )
            .await;
            // A document that has gone took the click with it.
            if let Landed { hit: true, detail } = answers.first()?.as_ref().ok()? {
                self.run
                    .note(|report| report.pending.extend(detail.clone()));
                return None;
            }
            let failure = |message: String| Code::PointerIntercepted.because(message).into();
            Some(
                match answers
                    .into_iter()
                    .flatten()
                    .find_map(|landed| landed.detail)
                {
                    Some(cancelled) => Obstacle {
                        retry: true,
                        ..failure(cancelled)
                    },
                    // No guard saw it, so none cancelled it, and trying again could act twice.
                    None => Obstacle::from(
                        Code::PointerIntercepted
                            .because("The click did not reach the element's document.")
                            .then("Take a snapshot to see what happened."),
                    ),
                },
            )
        };
        self.end_dispatch(landing).await.flatten()
    }

    /// `button` is the one that goes down or up, or that is held during a move.
    pub fn mouse(
        &self,
        motion: Motion,
        point: Point,
        button: Option<Button>,
        modifiers: i64,
        count: u8,
    ) -> Reply<DispatchMouseEventReturns> {
        self.session
            .send(mouse_event(motion, point, button, modifiers, count))
    }
}

pub(crate) fn mouse_event(
    motion: Motion,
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
    let held = if motion == Motion::MouseReleased {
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
        ..DispatchMouseEventParams::new(motion, x, y)
    }
}
