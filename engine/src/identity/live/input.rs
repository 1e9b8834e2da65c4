//! What the operator does in a tab that they hold. Their keys and clicks go straight to the browser,
//! and are not recorded. The traffic that they cause is.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::input::{
    DispatchMouseEventParams, DispatchMouseEventType as MouseEventType, InsertTextParams,
};
use sakshi_journal::{
    Code, Failure, TabId,
    command::{Button, Modifier},
    kind,
};
use sakshi_projections::credentials::is_code;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::timeout;
use url::Url;

use super::{WatchedTab, tab_with_dialog};
use crate::{
    browser::http_login::HttpUser,
    page::{KeyCombo, Point, modifier_bits, mouse_event},
};

/// The next input waits this long for the page to take one, so that their order holds.
const TAKEN_WITHIN: Duration = Duration::from_millis(300);

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum LiveInput {
    Move(Pointer),
    Down(Pointer),
    Up(Pointer),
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
    /// From an input method.
    Text {
        text: String,
    },
    /// For the list or date picker that has the focus.
    Choose {
        value: String,
    },
    Dialog {
        accept: bool,
        text: Option<String>,
    },
    HttpLogin {
        user: String,
        password: String,
    },
    Go {
        url: String,
    },
    Back,
    Reload,
    SelectTab {
        tab_id: TabId,
    },
    CloseTab,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Pointer {
    x: f64,
    y: f64,
    /// The one that is held, pressed or let go.
    button: Option<Button>,
    #[serde(default)]
    count: u8,
    #[serde(default)]
    modifiers: Vec<Modifier>,
}

impl Pointer {
    fn event(&self, event_type: MouseEventType) -> DispatchMouseEventParams {
        let point = Point {
            x: self.x,
            y: self.y,
        };
        mouse_event(
            event_type,
            point,
            self.button,
            modifier_bits(&self.modifiers),
            self.count,
        )
    }
}

impl WatchedTab {
    pub async fn send(&self, input: LiveInput) -> Result<(), Failure> {
        self.browser.recorder.journal.check()?;
        timeout(TAKEN_WITHIN, self.dispatch(input))
            .await
            .unwrap_or(Ok(()))
    }

    async fn dispatch(&self, input: LiveInput) -> Result<(), Failure> {
        let held = self
            .browser
            .state()
            .tab(self.id)
            .map(|tab| tab.is_operators.then(|| tab.session.clone()))?;
        let session = held.ok_or_else(|| {
            Code::PermissionDenied
                .because("No takeover is active, so every tab is the agent's.")
                .then("Take over first.")
        })?;
        match input {
            LiveInput::Move(pointer) => {
                drop(session.send(pointer.event(MouseEventType::MouseMoved)))
            }
            LiveInput::Down(pointer) => {
                _ = session
                    .send(pointer.event(MouseEventType::MousePressed))
                    .await
            }
            LiveInput::Up(pointer) => {
                _ = session
                    .send(pointer.event(MouseEventType::MouseReleased))
                    .await
            }
            LiveInput::Wheel {
                x,
                y,
                delta_x,
                delta_y,
            } => drop(session.send(DispatchMouseEventParams {
                delta_x: Some(delta_x),
                delta_y: Some(delta_y),
                ..mouse_event(MouseEventType::MouseWheel, Point { x, y }, None, 0, 0)
            })),
            LiveInput::Key { key } => _ = KeyCombo::parse(&key)?.press(&session).await,
            LiveInput::Paste { text } => _ = self.ask_documents("pasteText", json!([text])).await,
            LiveInput::Text { text } => _ = session.send(InsertTextParams::new(text)).await,
            LiveInput::Choose { value } => {
                _ = self.ask_documents("chooseInPicker", json!([value])).await
            }
            LiveInput::Dialog { accept, text } => {
                if let Some(tab) = tab_with_dialog(&self.browser.state(), self.id) {
                    let text = text.unwrap_or_default();
                    if accept && !text.is_empty() {
                        self.browser.record(kind::ValueEntered {}.sealing(&text));
                    }
                    let answer = json!({"accept": accept, "promptText": text});
                    tab.session
                        .send_and_forget("Page.handleJavaScriptDialog", answer);
                }
            }
            LiveInput::HttpLogin { user, password } => {
                self.offer(user, password)?;
                session.send_and_forget("Page.reload", json!({}));
            }
            LiveInput::Go { url } => {
                let url = web_address(&url)?;
                // A link that logs its owner in can have its code in the path.
                for code in url.path().split('/').filter(|part| is_code(part)) {
                    self.browser
                        .record(kind::ValueEntered {}.sealing(&code.into()));
                }
                session.send_and_forget("Page.navigate", json!({"url": url}))
            }
            LiveInput::Back => {
                session.send_and_forget("Runtime.evaluate", json!({"expression": "history.back()"}))
            }
            LiveInput::Reload => session.send_and_forget("Page.reload", json!({})),
            LiveInput::SelectTab { tab_id } => self.browser.state().operators_choice = Some(tab_id),
            LiveInput::CloseTab => self.browser.close_tab(self.id).await?,
        }
        Ok(())
    }

    fn offer(&self, name: String, password: String) -> Result<(), Failure> {
        let mut state = self.browser.state();
        let tab = state.tab(self.id)?;
        let none = || {
            Code::NotFound
                .because("The page asks for no HTTP login.")
                .then("Reload it.")
        };
        let origin = tab.challenge.as_ref().ok_or_else(none)?.origin.clone();
        if !password.is_empty() {
            self.browser.record(kind::SecretTyped {}.sealing(&password));
        }
        tab.offer(
            origin,
            HttpUser {
                name,
                is_shared: false,
            },
            password,
        );
        Ok(())
    }
}

fn web_address(text: &str) -> Result<Url, Failure> {
    let url = Url::parse(text.trim())
        .ok()
        .filter(|url| ["http", "https"].contains(&url.scheme()));
    url.ok_or_else(|| {
        Code::InvalidArgument
            .because("That is not a web address.")
            .then("Begin it with http:// or https://.")
    })
}
