//! Routes the browser's events to their handlers. Each handler declares only the fields that it
//! needs, since the browser's events drift from any generated types.

use std::sync::Arc;

use sakshi_journal::Kind;
use serde_json::from_str;

use super::{
    Browser,
    cdp::Incoming,
    state::{BrowserStatus, State},
};

/// How much of an unreadable message is kept.
const KEPT_BYTES: usize = 64 << 10;

impl Browser {
    pub(super) fn handle(self: &Arc<Self>, incoming: Incoming<'_>) {
        let record_unparsed = |bytes: &[u8]| {
            let kept = bytes[..bytes.len().min(KEPT_BYTES)].to_vec();
            self.record(Kind::Unparsed {}.holding(kept));
        };
        match incoming {
            Incoming::Event {
                session,
                method,
                params,
            } => {
                let routed = self.route(
                    &mut self.state(),
                    session.unwrap_or_default(),
                    method,
                    params.get(),
                );
                match routed {
                    Ok(true) => self.changed.send_replace(()),
                    Ok(false) => {}
                    Err(error) => {
                        tracing::debug!("cannot read {method}: {error}");
                        record_unparsed(format!("{method} {params}").as_bytes());
                    }
                }
            }
            Incoming::Unreadable(message) => record_unparsed(message),
            Incoming::Oversized => {
                self.record(Kind::Cut {
                    place: None,
                    what: "oversized browser message".into(),
                    count: 1,
                });
            }
        }
    }

    /// Returns whether the event is one that a command may be waiting for.
    fn route(
        self: &Arc<Self>,
        state: &mut State,
        session: &str,
        method: &str,
        json: &str,
    ) -> serde_json::Result<bool> {
        if state.status != BrowserStatus::Running {
            return Ok(false);
        }
        match method {
            "Target.attachedToTarget" => self.on_attached(state, session, from_str(json)?),
            "Target.detachedFromTarget" => self.on_detached(state, from_str(json)?),
            "Target.targetInfoChanged" => self.on_target_changed(state, from_str(json)?),
            "Inspector.targetCrashed" => self.on_crashed(state, session),
            "Browser.downloadWillBegin" => self.on_download_begun(state, from_str(json)?),
            "Browser.downloadProgress" => self.on_download_progress(state, from_str(json)?),
            "Network.requestWillBeSent" => self.on_request(state, session, from_str(json)?),
            "Network.webSocketCreated" => self.on_web_socket(state, session, from_str(json)?),
            "Network.requestServedFromCache" => self.on_served_from_cache(state, from_str(json)?),
            "Network.responseReceivedExtraInfo" => self.on_raw_headers(state, from_str(json)?),
            "Network.responseReceived" | "Network.webSocketHandshakeResponseReceived" => {
                self.on_response(state, from_str(json)?)
            }
            "Network.loadingFinished" | "Network.loadingFailed" | "Network.webSocketClosed" => {
                self.on_loading_ended(state, from_str(json)?)
            }
            "Runtime.consoleAPICalled" | "Runtime.exceptionThrown" | "Log.entryAdded" => {
                self.on_console(state, session, method, json)?;
                return Ok(false);
            }
            _ => return self.route_to_tab(state, session, method, json),
        }
        Ok(true)
    }
}
