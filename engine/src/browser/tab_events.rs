//! Applying the protocol's page events to the tab that they belong to.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, from_str, json};

use super::{
    Browser,
    cdp::Session,
    document::{Document, WORLD},
    frames::CommittedFrame,
    http_login::answer_prompt,
    links::{REFUSED_LINK, is_for_another_program},
    operator::ENTRY,
    state::{Chooser, LoadStage, Navigation, State},
};

/// The function by which the page script tells of a form that the browser would not send.
pub(super) const REFUSED_SUBMIT: &str = "tellOfRefusedSubmit";

/// The fields that Sakshi reads, of all page events. Each event has only a few of them.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageEvent {
    frame_id: String,
    parent_frame_id: Option<String>,
    loader_id: String,
    url: String,
    name: String,
    payload: String,
    reason: String,
    disposition: String,
    navigation_type: String,
    #[serde(rename = "type")]
    kind: String,
    message: String,
    default_prompt: String,
    result: bool,
    mode: String,
    backend_node_id: Option<i64>,
    execution_context_id: Option<i64>,
    request_id: String,
    frame: CommittedFrame,
    context: ExecutionContext,
    data: Value,
    metadata: Value,
    session_id: i64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ExecutionContext {
    id: i64,
    unique_id: String,
    name: String,
    aux_data: Value,
}

impl Browser {
    /// Returns whether the event is one that a command may be waiting for.
    pub(super) fn route_to_tab(
        &self,
        state: &mut State,
        session_id: &str,
        method: &str,
        json: &str,
    ) -> serde_json::Result<bool> {
        if method.starts_with("Network.") || method.starts_with("DOM.") {
            return Ok(false);
        }
        let Some(attached) = state.sessions.get(session_id) else {
            return Ok(false);
        };
        let Some(tab) = attached.tab.and_then(|id| state.tabs.get_mut(&id)) else {
            return Ok(false);
        };
        let session = attached.session.clone();
        let event: PageEvent = from_str(json)?;
        let main = event.frame_id == tab.target;
        match method {
            "Runtime.executionContextCreated" if event.context.name == WORLD => {
                let ExecutionContext {
                    id,
                    unique_id,
                    aux_data,
                    ..
                } = event.context;
                let frame = aux_data["frameId"].as_str().unwrap_or_default().to_owned();
                let document = Document::new(session, session_id, frame.clone(), id, unique_id);
                if tab.is_operators {
                    self.watch_operator_in(&document);
                }
                tab.frames.entry(frame).or_default().document = Some(Arc::new(document));
            }
            "Runtime.executionContextDestroyed" => {
                tab.drop_documents(session_id, event.execution_context_id);
            }
            "Runtime.executionContextsCleared" => tab.drop_documents(session_id, None),
            "Page.frameAttached" => {
                tab.frames.entry(event.frame_id).or_default().parent = event.parent_frame_id;
            }
            // A swapped frame lives on in another process.
            "Page.frameDetached" if event.reason != "swap" => tab.drop_frame(&event.frame_id),
            "Runtime.bindingCalled" if event.name == REFUSED_LINK => {
                self.record_refused_link(tab, &event.payload)
            }
            "Runtime.bindingCalled" if event.name == ENTRY => self.record_entry(&event.payload)?,
            "Runtime.bindingCalled" if event.name == REFUSED_SUBMIT => {
                tab.refused_submit = Some(event.payload)
            }
            "Page.windowOpen" if is_for_another_program(&event.url) => {
                self.record_refused_link(tab, &event.url)
            }
            "Page.frameRequestedNavigation" if event.disposition == "currentTab" => {
                if is_for_another_program(&event.url) {
                    self.record_refused_link(tab, &event.url);
                    tab.frames
                        .entry(event.frame_id.clone())
                        .or_default()
                        .refused_link = Some(event.url);
                }
                tab.causes.navigation_requested(&event.frame_id, main);
                if main && tab.navigation.is_none() {
                    tab.navigation = Some(Navigation::Requested);
                }
            }
            "Page.frameRequestedNavigation" | "Page.windowOpen" => {
                tab.causes.popup_announced(&event.url);
            }
            "Page.frameStartedNavigating" if !event.stays_in_document() => {
                tab.causes
                    .navigation_started(&event.frame_id, &event.loader_id, main);
                if main {
                    tab.challenge = None;
                    tab.navigation = Some(Navigation::Started {
                        loader: event.loader_id,
                        url: event.url,
                    });
                }
            }
            "Page.frameNavigated" => {
                let tab = tab.place.tab;
                self.on_frame_navigated(state, session_id, tab, event.frame);
            }
            "Page.navigatedWithinDocument" if main => {
                tab.navigation
                    .take_if(|navigation| *navigation == Navigation::Requested);
                if event.url != tab.url {
                    self.record_navigation(tab, event.url);
                }
            }
            "Page.lifecycleEvent" if main && event.loader_id == tab.loader() => {
                match event.name.as_str() {
                    "DOMContentLoaded" if tab.stage < LoadStage::Ready => {
                        tab.stage = LoadStage::Ready
                    }
                    "load" => tab.stage = LoadStage::Loaded,
                    _ => return Ok(false),
                }
            }
            "Page.frameStoppedLoading" if main => return Ok(tab.stop_loading(&state.network)),
            "Page.javascriptDialogOpening" => {
                self.on_dialog_opened(tab, event.kind, &event.message, &event.default_prompt);
            }
            "Page.javascriptDialogClosed" => self.on_dialog_closed(tab, event.result),
            "Page.fileChooserOpened" => {
                tab.chooser = event.backend_node_id.map(|node| Chooser {
                    session,
                    node,
                    multiple: event.mode == "selectMultiple",
                });
            }
            "Input.dragIntercepted" => tab.drag = Some(event.data),
            "Fetch.requestPaused" if tab.offline => {
                answer_with_empty_page(&session, &event.request_id)
            }
            "Fetch.requestPaused" => {
                session.send_and_forget(
                    "Fetch.continueRequest",
                    json!({"requestId": event.request_id}),
                );
            }
            "Fetch.authRequired" => answer_prompt(state, session_id, &session, from_str(json)?),
            "Page.screencastFrame" => {
                let acknowledged = json!({"sessionId": event.session_id});
                session.send_and_forget("Page.screencastFrameAck", acknowledged);
                let tab = tab.place.tab;
                state.on_screencast_frame(tab, &event.data, &event.metadata);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

impl PageEvent {
    /// The navigation's type is `sameDocument` or `historySameDocument`.
    fn stays_in_document(&self) -> bool {
        self.navigation_type.to_lowercase().contains("samedocument")
    }
}

fn answer_with_empty_page(session: &Session, request_id: &str) {
    let response = json!({
        "requestId": request_id,
        "responseCode": 200,
        "responseHeaders": [
            {"name": "Content-Type", "value": "text/html"},
            {"name": "Cache-Control", "value": "no-store"},
        ],
        "body": "",
    });
    session.send_and_forget("Fetch.fulfillRequest", response);
}
