//! The operator's view of a headless tab during a takeover. Their input goes straight to the
//! browser and is never recorded; the traffic that it causes is.

use std::{sync::Arc, time::Duration};

use chromiumoxide::cdp::browser_protocol::input::{
    DispatchMouseEventParams, DispatchMouseEventType as Motion, InsertTextParams,
};
use sakshi_journal::{command::Button, model::Dialog, *};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    Engine,
    browser::{
        Browser,
        cdp::Session,
        state::{Screencast, State},
    },
    page::{Chord, Point, mouse_event},
};

/// How long a request for the next picture waits before it answers with none.
const NEXT_PICTURE: Duration = Duration::from_secs(1);

/// What the operator sees.
#[derive(Debug, Serialize, Deserialize)]
pub struct LiveView {
    pub takeover_id: TakeoverId,
    pub reason: String,
    pub url: String,
    pub dialog: Option<Dialog>,
    /// Pass it back to wait for the picture after this one.
    pub number: u64,
    /// A JPEG in base64; absent if the page has not changed.
    pub jpeg: Option<String>,
    /// The viewport that the picture shows, in the pixels in which input is given.
    pub width: f64,
    pub height: f64,
}

/// What the operator does.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum LiveInput {
    /// `button` is the one that is held, if any.
    Move {
        x: f64,
        y: f64,
        button: Option<Button>,
    },
    Down {
        x: f64,
        y: f64,
        button: Button,
        count: u8,
    },
    Up {
        x: f64,
        y: f64,
        button: Button,
        count: u8,
    },
    Wheel {
        x: f64,
        y: f64,
        delta_x: f64,
        delta_y: f64,
    },
    /// A key as `ogma_browser_press_key` names it.
    Key {
        key: String,
    },
    Paste {
        text: String,
    },
    Dialog {
        accept: bool,
        text: Option<String>,
    },
}

impl Engine {
    /// The takeover's tab, or the newest popup that has opened from it since.
    fn operator_tab(&self) -> Option<(super::Takeover, Arc<Browser>, TabId, Session)> {
        let (takeover, browser) = (self.logins.takeover.lock().clone()?, self.browser()?);
        let state = browser.state();
        let theirs = |tab: &&crate::browser::state::Tab| {
            tab.place == takeover.place
                || tab.place.context == takeover.place.context
                    && tab.place.tab.0 > takeover.id.0
                    && !tab.offline
        };
        let (tab, session) = state
            .tabs
            .values()
            .rfind(theirs)
            .map(|tab| (tab.place.tab, tab.session.clone()))?;
        drop(state);
        Some((takeover, browser, tab, session))
    }

    /// Waits briefly for a picture newer than `after`. There is no view unless a takeover is
    /// active.
    pub async fn live_view(&self, after: u64) -> Option<LiveView> {
        let (takeover, browser, tab, session) = self.operator_tab()?;
        browser.update(|state| {
            if state.screencast.as_ref().is_none_or(|cast| cast.tab != tab) {
                if let Some(earlier) = state
                    .screencast
                    .take()
                    .and_then(|cast| state.tabs.get(&cast.tab))
                {
                    earlier.session.tell("Page.stopScreencast", json!({}));
                }
                state.screencast = Some(Screencast {
                    tab,
                    number: after,
                    jpeg: String::new(),
                    width: 0.0,
                    height: 0.0,
                });
                session.tell(
                    "Page.startScreencast",
                    json!({"format": "jpeg", "quality": 75}),
                );
            }
        });
        let is_new = |cast: &Screencast| cast.number != after && !cast.jpeg.is_empty();
        tokio::time::timeout(
            NEXT_PICTURE,
            browser.until(|state: &mut State| {
                state.screencast.as_ref().is_none_or(is_new).then_some(())
            }),
        )
        .await
        .ok();
        let state = browser.state();
        let (cast, tab) = (state.screencast.as_ref()?, state.tabs.get(&tab));
        Some(LiveView {
            takeover_id: takeover.id,
            reason: self.services.secrets.mask(&takeover.reason),
            url: tab
                .map(|tab| self.services.secrets.mask(&tab.url))
                .unwrap_or_default(),
            dialog: tab.and_then(|tab| tab.dialog.clone()),
            number: cast.number,
            jpeg: is_new(cast).then(|| cast.jpeg.clone()),
            width: cast.width,
            height: cast.height,
        })
    }

    /// Passes the operator's input on, in the order of the calls. Only during a takeover.
    pub fn live_input(&self, input: LiveInput) -> Result<(), Failure> {
        let none = || {
            Code::PermissionDenied
                .because("No takeover is active, so the browser is the agent's.")
                .then("Ask the agent to start a takeover.")
        };
        let (.., session) = self.operator_tab().ok_or_else(none)?;
        self.services.journal.check()?;
        let mouse =
            |motion, x, y, button, count| mouse_event(motion, Point { x, y }, button, 0, count);
        match input {
            LiveInput::Move { x, y, button } => {
                drop(session.send(mouse(Motion::MouseMoved, x, y, button, 0)))
            }
            LiveInput::Down {
                x,
                y,
                button,
                count,
            } => drop(session.send(mouse(Motion::MousePressed, x, y, Some(button), count))),
            LiveInput::Up {
                x,
                y,
                button,
                count,
            } => drop(session.send(mouse(Motion::MouseReleased, x, y, Some(button), count))),
            LiveInput::Wheel {
                x,
                y,
                delta_x,
                delta_y,
            } => {
                drop(session.send(DispatchMouseEventParams {
                    delta_x: Some(delta_x),
                    delta_y: Some(delta_y),
                    ..mouse(Motion::MouseWheel, x, y, None, 0)
                }));
            }
            LiveInput::Key { key } => drop(Chord::parse(&key)?.strike(&session)),
            LiveInput::Paste { text } => drop(session.send(InsertTextParams::new(text))),
            LiveInput::Dialog { accept, text } => session.tell(
                "Page.handleJavaScriptDialog",
                json!({"accept": accept, "promptText": text.unwrap_or_default()}),
            ),
        }
        Ok(())
    }
}
