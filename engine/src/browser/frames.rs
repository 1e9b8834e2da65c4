//! A tab's frames, their navigations, and what a page puts in front of the user.

use std::sync::Arc;

use sakshi_journal::{Kind, model::Dialog};
use serde::Deserialize;
use serde_json::{Value, from_str, json};

use super::{
    Browser,
    network::Load,
    state::{Chooser, Navigation, Screencast, Stage, State, Tab},
};
use crate::page::{Document, WORLD};

/// Storage is captured from at most this many of a context's origins.
const MAX_ORIGINS: usize = 30;
const MAX_DIALOG_BYTES: usize = 100_000;

/// The fields of the simpler page events.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageEvent {
    frame_id: String,
    parent_frame_id: Option<String>,
    loader_id: String,
    url: String,
    name: String,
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
    frame: Committed,
    context: Created,
    data: Value,
    metadata: Value,
    session_id: i64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Committed {
    id: String,
    parent_id: Option<String>,
    loader_id: String,
    url: String,
    url_fragment: String,
    unreachable_url: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Created {
    id: i64,
    unique_id: String,
    name: String,
    aux_data: Value,
}

impl Browser {
    pub(super) fn route_to_tab(
        &self,
        state: &mut State,
        session_id: &str,
        method: &str,
        json: &str,
    ) -> serde_json::Result<bool> {
        let Some(attached) = state
            .sessions
            .get(session_id)
            .filter(|_| !method.starts_with("Network.") && !method.starts_with("DOM."))
        else {
            return Ok(false);
        };
        let Some(tab) = attached.tab.and_then(|id| state.tabs.get_mut(&id)) else {
            return Ok(false);
        };
        let (session, event): (_, PageEvent) = (attached.session.clone(), from_str(json)?);
        let main = event.frame_id == tab.target;
        match method {
            "Runtime.executionContextCreated" if event.context.name == WORLD => {
                let Created {
                    id,
                    unique_id,
                    aux_data,
                    ..
                } = event.context;
                let frame = aux_data["frameId"].as_str().unwrap_or_default().to_owned();
                let document = Document::new(session, session_id, frame.clone(), id, unique_id);
                tab.frames.entry(frame).or_default().document = Some(Arc::new(document));
            }
            "Runtime.executionContextDestroyed" => {
                tab.drop_documents(session_id, event.execution_context_id)
            }
            "Runtime.executionContextsCleared" => tab.drop_documents(session_id, None),
            "Page.frameAttached" => {
                tab.frames.entry(event.frame_id).or_default().parent = event.parent_frame_id
            }
            // A swapped frame lives on in another process.
            "Page.frameDetached" if event.reason != "swap" => {
                tab.drop_frames_under(&event.frame_id, true)
            }
            "Page.frameRequestedNavigation" if event.disposition == "currentTab" => {
                tab.causes.navigation_requested(&event.frame_id, main);
                if main && tab.navigation.is_none() {
                    tab.navigation = Some(Navigation::Requested);
                }
            }
            "Page.frameRequestedNavigation" | "Page.windowOpen" => {
                tab.causes.popup_announced(&event.url)
            }
            "Page.frameStartedNavigating"
                if !event
                    .navigation_type
                    .to_lowercase()
                    .contains("samedocument") =>
            {
                tab.causes
                    .navigation_started(&event.frame_id, &event.loader_id, main);
                if main {
                    tab.navigation = Some(Navigation::Started {
                        loader: event.loader_id,
                        url: event.url,
                    });
                }
            }
            "Page.frameNavigated" => {
                let Committed {
                    id,
                    parent_id,
                    loader_id,
                    url,
                    url_fragment,
                    unreachable_url,
                } = event.frame;
                let first = (id == tab.target && tab.page_version == 0).then(|| url.clone());
                if id == tab.target {
                    tab.drop_frames_under(&id, false);
                    tab.navigation.take_if(
                        |navigation| !matches!(navigation, Navigation::Started { loader, .. } if *loader != loader_id),
                    );
                    (tab.stage, tab.crashed, tab.chooser) = (Stage::Committed, false, None);
                    tab.causes.document_replaced();
                    let origin = url::Url::parse(&url)
                        .ok()
                        .filter(|url| url.scheme().starts_with("http"))
                        .map(|url| url.origin().ascii_serialization());
                    if let Some(context) = state
                        .contexts
                        .get_mut(&tab.place.context)
                        .filter(|context| context.origins.len() < MAX_ORIGINS)
                    {
                        context.origins.extend(origin);
                    }
                    self.moved(tab, unreachable_url.unwrap_or(url + &url_fragment));
                }
                let frame = tab.frames.entry(id.clone()).or_default();
                (frame.loader, frame.parent) =
                    (loader_id.clone(), parent_id.or(frame.parent.take()));
                if let Some(url) = first {
                    self.on_first_document(state, session_id, &id, &loader_id, &url);
                }
            }
            "Page.navigatedWithinDocument" if main => {
                tab.navigation
                    .take_if(|navigation| *navigation == Navigation::Requested);
                if event.url != tab.url {
                    self.moved(tab, event.url);
                }
            }
            "Page.lifecycleEvent" if main && event.loader_id == tab.loader() => {
                match event.name.as_str() {
                    "DOMContentLoaded" if tab.stage < Stage::Ready => tab.stage = Stage::Ready,
                    "load" => tab.stage = Stage::Loaded,
                    _ => return Ok(false),
                }
            }
            // This also ends a navigation that commits nothing: a download, a 204, or one that was
            // stopped.
            "Page.frameStoppedLoading" if main => {
                // The old document can stop loading while the new one is about to commit.
                if let Some(Navigation::Started { loader, .. }) = &tab.navigation
                    && let Load {
                        status: Some(_),
                        error: None,
                        ..
                    } = state.network.load(loader)
                {
                    return Ok(false);
                }
                tab.navigation
                    .take_if(|navigation| *navigation != Navigation::Requested);
                tab.stage = Stage::Loaded;
                tab.causes.page_loaded();
            }
            "Page.javascriptDialogOpening" => {
                let start_of =
                    |text: &str| text[..text.floor_char_boundary(MAX_DIALOG_BYTES)].to_owned();
                if event.message.len().max(event.default_prompt.len()) > MAX_DIALOG_BYTES {
                    self.record(Kind::Cut {
                        place: Some(tab.place),
                        what: "dialog text".into(),
                        count: 1,
                    });
                }
                let dialog = Dialog {
                    default_prompt: (event.kind == "prompt")
                        .then(|| start_of(&event.default_prompt)),
                    kind: event.kind,
                    message: start_of(&event.message),
                };
                self.record(
                    Kind::DialogOpened {
                        place: tab.place,
                        action: tab.causes.action(),
                    }
                    .sealing(&dialog),
                );
                tab.dialog = Some(dialog);
            }
            "Page.javascriptDialogClosed" => {
                if tab
                    .dialog
                    .take()
                    .is_some_and(|dialog| dialog.kind == "beforeunload" && !event.result)
                {
                    tab.navigation = None;
                }
                tab.dialogs_closed += 1;
                self.record(Kind::DialogClosed {
                    place: tab.place,
                    accepted: event.result,
                });
            }
            "Page.fileChooserOpened" => {
                tab.chooser = event.backend_node_id.map(|node| Chooser {
                    session,
                    node,
                    multiple: event.mode == "selectMultiple",
                })
            }
            "Input.dragIntercepted" => tab.drag = Some(event.data),
            // Interception is on only while the tab is offline.
            "Fetch.requestPaused" => {
                let headers = json!([{"name": "Content-Type", "value": "text/html"}, {"name": "Cache-Control", "value": "no-store"}]);
                session.tell(
                    "Fetch.fulfillRequest",
                    json!({"requestId": event.request_id, "responseCode": 200, "responseHeaders": headers, "body": ""}),
                );
            }
            "Page.screencastFrame" => {
                session.tell(
                    "Page.screencastFrameAck",
                    json!({"sessionId": event.session_id}),
                );
                if let Some(Screencast {
                    number,
                    jpeg,
                    width,
                    height,
                    ..
                }) = state
                    .screencast
                    .as_mut()
                    .filter(|cast| cast.tab == tab.place.tab)
                {
                    let size = |name: &str| event.metadata[name].as_f64().unwrap_or_default();
                    (*number, *jpeg, *width, *height) = (
                        *number + 1,
                        event.data.as_str().unwrap_or_default().into(),
                        size("deviceWidth"),
                        size("deviceHeight"),
                    );
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn moved(&self, tab: &mut Tab, url: String) {
        let (origin, path) = self.services.secrets.open_parts(&url);
        if !tab.offline {
            self.record(
                Kind::Navigated {
                    place: tab.place,
                    origin,
                    path,
                }
                .sealing(&url),
            );
        }
        tab.url = url;
        tab.page_version += 1;
    }
}

impl Tab {
    /// Forgets one of a session's documents, or all of them.
    pub(super) fn drop_documents(&mut self, session: &str, context: Option<i64>) {
        for frame in self.frames.values_mut() {
            frame
                .document
                .take_if(|document| document.is_in(session, context));
        }
    }

    fn drop_frames_under(&mut self, root: &str, inclusive: bool) {
        let mut parents = vec![root.to_owned()];
        while let Some(parent) = parents.pop() {
            parents.extend(
                self.frames
                    .extract_if(|_, frame| frame.parent.as_ref() == Some(&parent))
                    .map(|(id, _)| id),
            );
        }
        if inclusive && root != self.target {
            self.frames.remove(root);
        }
    }
}
