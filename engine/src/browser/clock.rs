//! In a playback, pages read the recorded time: their tokens have not expired, and they ask for the
//! recorded dates.

use sakshi_journal::Time;
use serde_json::json;

use super::{Browser, cdp::Session};

/// A clock that is less behind than this is left alone.
const TOLERANCE_MS: i64 = 5000;

pub(super) fn shift(session: &Session, ms: i64, is_worker: bool) {
    let script = include_str!("../../page/clock.js");
    let source = format!("(() => {{\n{script}\nshiftClock({ms}) }})()");
    if is_worker {
        session.send_and_forget("Runtime.evaluate", json!({"expression": source}));
    } else {
        session.send_and_forget(
            "Page.addScriptToEvaluateOnNewDocument",
            json!({"source": source, "runImmediately": true}),
        );
    }
}

impl Browser {
    /// The clock never goes back.
    pub fn advance_clock(&self, to: Time) {
        let Some(playback) = self.recorder.proxy.playback() else {
            return;
        };
        let behind = to.millis_since(playback.page_time()) as i64;
        if behind < TOLERANCE_MS {
            return;
        }
        let state = self.state();
        playback.advance_clock(behind);
        for attached in state.sessions.values() {
            shift(&attached.session, behind, attached.is_worker);
        }
    }
}
