//! The moving picture of one tab, for as long as somebody keeps asking for it.

use std::time::Duration;

use sakshi_journal::TabId;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use super::{Browser, state::State};

/// How long a request for the next picture waits before it answers with none.
const NEXT_PICTURE_TIMEOUT: Duration = Duration::from_millis(500);
const UNWATCHED_AFTER: Duration = Duration::from_secs(5);

pub(crate) struct Screencast {
    tab: TabId,
    newest: Frame,
    asked_at: Instant,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Frame {
    /// Pass it back to wait for the picture after this one.
    pub number: u64,
    /// In base64. Absent if the page has not changed.
    pub jpeg: Option<String>,
    /// The viewport that the picture shows, in the pixels in which input is given.
    pub width: f64,
    pub height: f64,
}

impl State {
    fn stop_screencast(&mut self) {
        if let Some(tab) = self
            .screencast
            .take()
            .and_then(|cast| self.tabs.get(&cast.tab))
        {
            tab.session
                .send_and_forget("Page.stopScreencast", json!({}));
        }
    }

    pub(super) fn on_screencast_frame(&mut self, tab: TabId, jpeg: &Value, metadata: &Value) {
        let Some(cast) = self.screencast.as_mut().filter(|cast| cast.tab == tab) else {
            return;
        };
        if cast.asked_at.elapsed() > UNWATCHED_AFTER {
            return self.stop_screencast();
        }
        let size = |name: &str| metadata[name].as_f64().unwrap_or_default();
        cast.newest = Frame {
            number: cast.newest.number + 1,
            jpeg: jpeg.as_str().map(String::from),
            width: size("deviceWidth"),
            height: size("deviceHeight"),
        };
    }
}

impl Browser {
    /// Waits briefly for a picture of the tab that is newer than `after`.
    pub async fn next_frame(&self, tab: TabId, after: u64) -> Option<Frame> {
        self.update(|state| {
            if let Some(cast) = state.screencast.as_mut().filter(|cast| cast.tab == tab) {
                cast.asked_at = Instant::now();
                return Some(());
            }
            state.stop_screencast();
            let session = &state.tabs.get(&tab)?.session;
            // A tab behind another draws nothing.
            session.send_and_forget("Page.bringToFront", json!({}));
            session.send_and_forget(
                "Page.startScreencast",
                json!({"format": "jpeg", "quality": 75}),
            );
            state.screencast = Some(Screencast {
                tab,
                newest: Frame {
                    number: after,
                    ..Frame::default()
                },
                asked_at: Instant::now(),
            });
            Some(())
        })?;
        let changed = self.wait_until(|state| {
            let is_same =
                |cast: &Screencast| cast.newest.number == after || cast.newest.jpeg.is_none();
            (!state.screencast.as_ref().is_some_and(is_same)).then_some(())
        });
        timeout(NEXT_PICTURE_TIMEOUT, changed).await.ok();
        let mut frame = self
            .state()
            .screencast
            .as_ref()
            .filter(|cast| cast.tab == tab)?
            .newest
            .clone();
        frame.jpeg.take_if(|_| frame.number == after);
        Some(frame)
    }
}
