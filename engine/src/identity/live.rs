//! The operator's view of a headless tab during a takeover. Their input goes straight to the
//! browser and is never recorded; the traffic that it causes is.

use std::{sync::Arc, time::Duration};

use chromiumoxide::cdp::browser_protocol::input::{
    DispatchMouseEventParams, DispatchMouseEventType as MouseEventType, InsertTextParams,
};
use sakshi_journal::{Code, Failure, TabId, TakeoverId, command::Button, model::Dialog};
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use super::takeover::Takeover;
use crate::{
    browser::{
        Browser,
        cdp::Session,
        picture::Picture,
        state::{Screencast, State, Tab},
    },
    page::{KeyCombo, Point, mouse_event},
};

/// How long a request for the next picture waits before it answers with none.
const NEXT_PICTURE_TIMEOUT: Duration = Duration::from_secs(1);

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
    Go {
        url: String,
    },
    Back,
    Reload,
}

/// The tab in which the operator works: the takeover's, or the newest popup that has opened since.
pub(crate) struct OperatorTab {
    takeover: Takeover,
    browser: Arc<Browser>,
    tab: TabId,
    session: Session,
}

impl OperatorTab {
    pub fn find(takeover: Takeover, browser: Arc<Browser>) -> Option<Self> {
        let state = browser.state();
        let theirs = |tab: &&Tab| tab.is_operators && !tab.offline;
        let (tab, session) = state
            .tabs
            .values()
            .rfind(theirs)
            .map(|tab| (tab.place.tab, tab.session.clone()))?;
        drop(state);
        Some(Self {
            takeover,
            browser,
            tab,
            session,
        })
    }

    pub async fn picture(&self) -> Option<Picture> {
        Some(self.browser.quick_picture(self.tab).await?.1)
    }

    /// Waits briefly for a picture newer than `after`.
    pub async fn view(self, after: u64) -> Option<LiveView> {
        let Self {
            takeover,
            browser,
            tab,
            session,
        } = self;
        browser.update(|state| {
            if state.screencast.as_ref().is_none_or(|cast| cast.tab != tab) {
                state.stop_screencast();
                state.screencast = Some(Screencast {
                    tab,
                    number: after,
                    jpeg: String::new(),
                    width: 0.0,
                    height: 0.0,
                });
                session.send_and_forget(
                    "Page.startScreencast",
                    json!({"format": "jpeg", "quality": 75}),
                );
            }
        });
        let is_new = |cast: &Screencast| cast.number != after && !cast.jpeg.is_empty();
        tokio::time::timeout(
            NEXT_PICTURE_TIMEOUT,
            browser.wait_until(|state: &mut State| {
                state.screencast.as_ref().is_none_or(is_new).then_some(())
            }),
        )
        .await
        .ok();
        let state = browser.state();
        let cast = state.screencast.as_ref()?;
        let tab = state.tabs.get(&tab);
        Some(LiveView {
            takeover_id: takeover.id,
            reason: takeover.reason.clone(),
            url: tab.map(|tab| tab.url.clone()).unwrap_or_default(),
            dialog: tab.and_then(|tab| tab.dialog.clone()),
            number: cast.number,
            jpeg: is_new(cast).then(|| cast.jpeg.clone()),
            width: cast.width,
            height: cast.height,
        })
    }

    /// Passes the operator's input on, in the order of the calls.
    pub fn send(self, input: LiveInput) -> Result<(), Failure> {
        self.browser.recorder.journal.check()?;
        let session = self.session;
        let mouse = |event_type, x, y, button, count| {
            mouse_event(event_type, Point { x, y }, button, 0, count)
        };
        match input {
            LiveInput::Move { x, y, button } => {
                drop(session.send(mouse(MouseEventType::MouseMoved, x, y, button, 0)))
            }
            LiveInput::Down {
                x,
                y,
                button,
                count,
            } => drop(session.send(mouse(
                MouseEventType::MousePressed,
                x,
                y,
                Some(button),
                count,
            ))),
            LiveInput::Up {
                x,
                y,
                button,
                count,
            } => drop(session.send(mouse(
                MouseEventType::MouseReleased,
                x,
                y,
                Some(button),
                count,
            ))),
            LiveInput::Wheel {
                x,
                y,
                delta_x,
                delta_y,
            } => {
                drop(session.send(DispatchMouseEventParams {
                    delta_x: Some(delta_x),
                    delta_y: Some(delta_y),
                    ..mouse(MouseEventType::MouseWheel, x, y, None, 0)
                }));
            }
            LiveInput::Key { key } => drop(KeyCombo::parse(&key)?.press(&session)),
            LiveInput::Paste { text } => drop(session.send(InsertTextParams::new(text))),
            LiveInput::Go { url } => {
                let is_web = |url: &Url| ["http", "https"].contains(&url.scheme());
                let Some(url) = Url::parse(url.trim()).ok().filter(is_web) else {
                    return Err(Code::InvalidArgument
                        .because("That is not a web address.")
                        .then("Begin it with http:// or https://."));
                };
                session.send_and_forget("Page.navigate", json!({"url": url}));
            }
            LiveInput::Back => {
                session.send_and_forget("Runtime.evaluate", json!({"expression": "history.back()"}))
            }
            LiveInput::Reload => session.send_and_forget("Page.reload", json!({})),
            LiveInput::Dialog { accept, text } => session.send_and_forget(
                "Page.handleJavaScriptDialog",
                json!({"accept": accept, "promptText": text.unwrap_or_default()}),
            ),
        }
        Ok(())
    }
}
