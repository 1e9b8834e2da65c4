//! Attaching to every page, frame and worker before it runs, and noticing when one goes.

use std::sync::Arc;

use sakshi_journal::{ContextId, Kind, TabId, model::Place};
use serde::Deserialize;
use serde_json::json;

use super::{
    Browser,
    cdp::Session,
    clock,
    document::{SCRIPT, WORLD},
    links::REFUSED_LINK,
    operator::ENTRY,
    state::{Attached, State, Tab},
    tab_events::REFUSED_SUBMIT,
};

/// Popups beyond this many open tabs are closed before they load.
pub(crate) const MAX_TABS: usize = 50;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TargetEvent {
    #[serde(default)]
    session_id: String,
    target_info: TargetInfo,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TargetInfo {
    target_id: String,
    #[serde(rename = "type")]
    kind: TargetKind,
    title: String,
    opener_id: Option<String>,
    parent_frame_id: Option<String>,
    browser_context_id: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum TargetKind {
    Page,
    Iframe,
    /// A worker, or something that Sakshi does not attach to.
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Detached {
    session_id: String,
}

impl Browser {
    pub(super) fn on_attached(
        self: &Arc<Self>,
        state: &mut State,
        parent: &str,
        TargetEvent {
            session_id,
            target_info: info,
        }: TargetEvent,
    ) {
        let session = self.root.child(&session_id);
        let context = state
            .contexts
            .iter()
            .find(|(_, context)| Some(&context.cdp_id) == info.browser_context_id.as_ref())
            .map(|(id, _)| *id);
        let parent = state
            .sessions
            .get(parent)
            .map(|parent| (parent.context, parent.tab));
        if let Some((context, mut tab)) = parent.or(context.map(|context| (context, None))) {
            if info.kind == TargetKind::Page {
                tab = self.open_tab(state, context, &info, &session);
                if tab.is_none() {
                    session.send_and_forget("Runtime.runIfWaitingForDebugger", json!({}));
                    return self.root.send_and_forget(
                        "Target.closeTarget",
                        json!({"targetId": info.target_id}),
                    );
                }
            } else if info.kind == TargetKind::Iframe
                && let Some(tab) = tab.and_then(|tab| state.tabs.get_mut(&tab))
            {
                let frame = tab.frames.entry(info.target_id.clone()).or_default();
                frame.parent = info.parent_frame_id.or(frame.parent.take());
            }
            self.prepare(&session, info.kind);
            if let Some(device) = state
                .contexts
                .get(&context)
                .and_then(|context| context.device.as_ref())
            {
                self.emulate_in(&session, device, info.kind == TargetKind::Page);
            }
            if let Some(popup) =
                tab.filter(|tab| info.kind == TargetKind::Page && state.tabs[tab].opener.is_some())
            {
                self.catch_up_with_first_document(&session, session_id.clone(), popup);
            }
            state.sessions.insert(
                session_id,
                Attached {
                    context,
                    tab,
                    target: info.target_id,
                    session: session.clone(),
                    is_worker: info.kind == TargetKind::Other,
                },
            );
        }
        session.send_and_forget("Runtime.runIfWaitingForDebugger", json!({}));
    }

    /// The target is paused, and takes these calls in order before it runs.
    fn prepare(&self, session: &Session, kind: TargetKind) {
        // Bodies come from the proxy, so the browser need not keep or send them.
        session.send_and_forget(
            "Network.enable",
            json!({"maxTotalBufferSize": 0, "maxResourceBufferSize": 0, "maxPostDataSize": 1}),
        );
        if matches!(kind, TargetKind::Page | TargetKind::Iframe) {
            session.send_and_forget("Page.enable", json!({}));
            session.send_and_forget("Page.setLifecycleEventsEnabled", json!({"enabled": true}));
            for name in [REFUSED_LINK, REFUSED_SUBMIT, ENTRY] {
                session.send_and_forget(
                    "Runtime.addBinding",
                    json!({"name": name, "executionContextName": WORLD}),
                );
            }
            session.send_and_forget(
                "Page.addScriptToEvaluateOnNewDocument",
                json!({"source": SCRIPT, "worldName": WORLD, "runImmediately": true}),
            );
            // In a visible window the chooser is the operator's, except during an upload.
            session.send_and_forget(
                "Page.setInterceptFileChooserDialog",
                json!({"enabled": !self.headed}),
            );
        }
        if kind == TargetKind::Page {
            session.send_and_forget(
                "Emulation.setFocusEmulationEnabled",
                json!({"enabled": true}),
            );
        }
        if matches!(kind, TargetKind::Page | TargetKind::Iframe) && !self.headed {
            // A passkey prompt that nobody sees would take all of the tab's input.
            session.send_and_forget("WebAuthn.enable", json!({"enableUI": false}));
        }
        if let Some(playback) = self.recorder.proxy.playback() {
            clock::shift(
                session,
                playback.clock_offset_ms(),
                kind == TargetKind::Other,
            );
        }
        session.send_and_forget("Runtime.enable", json!({}));
        session.send_and_forget("Runtime.setAsyncCallStackDepth", json!({"maxDepth": 16}));
        session.send_and_forget("Log.enable", json!({}));
        // Service workers are attached from the browser's session, and would come twice.
        let kinds = json!([
            {"type": "service_worker", "exclude": true},
            {"type": "iframe"},
            {"type": "worker"},
            // These are paused at their start too, and only an attached one can be let go.
            {"type": "worklet"},
            {"type": "shared_storage_worklet"},
            {"type": "auction_worklet"},
        ]);
        session.send_and_forget(
            "Target.setAutoAttach",
            json!({
                "autoAttach": true,
                "waitForDebuggerOnStart": true,
                "flatten": true,
                "filter": kinds,
            }),
        );
    }

    fn open_tab(
        &self,
        state: &mut State,
        context: ContextId,
        info: &TargetInfo,
        session: &Session,
    ) -> Option<TabId> {
        // A link opened with a modifier key names no opener; the tab whose input is being
        // dispatched is it.
        let named = state
            .tabs
            .values()
            .find(|tab| Some(&tab.target) == info.opener_id.as_ref());
        let opener = named
            .or_else(|| {
                state
                    .tabs
                    .values()
                    .find(|tab| tab.place.context == context && tab.causes.expects_popup())
            })
            .map(|tab| tab.place);
        if state.tabs.len() >= MAX_TABS {
            self.record(Kind::Cut {
                place: opener,
                what: "popup".into(),
                count: 1,
            });
            return None;
        }
        let id = TabId(self.record(Kind::TabOpened {
            context,
            opener: opener.map(|opener| opener.tab),
        }));
        let mut tab = Tab::new(
            Place { context, tab: id },
            info.target_id.clone(),
            session.clone(),
            opener.map(|opener| opener.tab),
        );
        // In a visible window the operator can also open a tab that has no opener.
        let mut neighbours = state
            .tabs
            .values()
            .filter(|other| other.place.context == context);
        tab.is_operators = neighbours
            .any(|other| other.is_operators && opener.is_none_or(|opener| opener == other.place));
        if let Some(opener) = opener.and_then(|opener| state.tabs.get_mut(&opener.tab)) {
            opener.popups.push_back(id);
            opener
                .popups
                .drain(..opener.popups.len().saturating_sub(MAX_TABS));
            tab.causes = opener.causes.popup_opened(id);
        }
        if tab.is_operators && tab.opener.is_some() {
            state.operators_choice = Some(id);
        }
        state.tabs.insert(id, tab);
        Some(id)
    }

    pub(super) fn on_detached(&self, state: &mut State, Detached { session_id }: Detached) {
        self.root.child(&session_id).abandon();
        let Some(attached) = state.sessions.remove(&session_id) else {
            return;
        };
        let Some(tab) = attached.tab.and_then(|id| state.tabs.get_mut(&id)) else {
            return;
        };
        if tab.target != attached.target {
            return tab.drop_documents(&session_id, None);
        }
        let place = tab.place;
        let opener = tab.opener;
        tab.console_limiter.close(self, place);
        state.tabs.remove(&place.tab);
        for (_, other) in state
            .sessions
            .extract_if(|_, other| other.tab == Some(place.tab))
        {
            other.session.abandon();
        }
        self.record(Kind::TabClosed { place });
        let is_open = |opener: &TabId| state.tabs.contains_key(opener);
        let next = opener
            .filter(is_open)
            .or_else(|| state.tab_in(place.context));
        for selection in state.selections.values_mut() {
            if selection.tab == Some(place.tab) {
                selection.tab = next;
            }
        }
    }

    pub(super) fn on_target_changed(
        &self,
        state: &mut State,
        TargetEvent {
            target_info: info, ..
        }: TargetEvent,
    ) {
        if let Some(tab) = state
            .tabs
            .values_mut()
            .find(|tab| tab.target == info.target_id)
        {
            tab.title = info.title;
        }
    }

    /// The browser announces a new address, but not a new title.
    pub async fn refresh_titles(&self) {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Targets {
            target_infos: Vec<TargetInfo>,
        }
        let Ok(Targets { target_infos }) = self.root.call("Target.getTargets", &json!({})).await
        else {
            return;
        };
        for target_info in target_infos {
            self.on_target_changed(
                &mut self.state(),
                TargetEvent {
                    session_id: String::new(),
                    target_info,
                },
            );
        }
    }

    pub(super) fn on_crashed(&self, state: &mut State, session: &str) {
        let Some(attached) = state.sessions.get(session).cloned() else {
            return;
        };
        let Some(tab) = attached.tab.and_then(|id| state.tabs.get_mut(&id)) else {
            return;
        };
        tab.drop_documents(session, None);
        if tab.target == attached.target && !tab.crashed {
            tab.crashed = true;
            tab.dialog = None;
            tab.navigation = None;
            self.record(Kind::TabCrashed { place: tab.place });
        }
        attached.session.abandon();
    }
}
