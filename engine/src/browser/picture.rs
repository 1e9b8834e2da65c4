//! A picture of a tab, with where it shows which text.

use std::time::Duration;

use base64::{Engine as _, prelude::BASE64_STANDARD};
use chromiumoxide::cdp::browser_protocol::page::{
    CaptureScreenshotFormat, CaptureScreenshotParams,
};
use sakshi_journal::{
    Code, Failure, TabId,
    model::{Place, TextLayout},
};
use serde_json::json;

use super::{Browser, cdp::Session};

/// A tab behind another draws nothing, so one that has given no picture by now is brought forward.
const BEHIND_AFTER: Duration = Duration::from_millis(300);
const QUICK_TIMEOUT: Duration = Duration::from_secs(2);

async fn capture(session: &Session, params: CaptureScreenshotParams) -> Result<Vec<u8>, Failure> {
    let mut reply = std::pin::pin!(session.send(params));
    let encoded: String = loop {
        match tokio::time::timeout(BEHIND_AFTER, &mut reply).await {
            Ok(shot) => break shot?.data.into(),
            Err(_) => session.send_and_forget("Page.bringToFront", json!({})),
        }
    };
    BASE64_STANDARD
        .decode(encoded)
        .map_err(|cause| Code::Internal.because(format!("The screenshot cannot be read: {cause}.")))
}

pub(crate) struct Picture {
    pub image: Vec<u8>,
    pub layout: TextLayout,
}

/// The page may change while it is drawn, so its text is read both before and after.
pub(crate) async fn take_picture(
    browser: &Browser,
    tab: TabId,
    session: &Session,
    params: CaptureScreenshotParams,
) -> Result<Picture, Failure> {
    let clip = params.clip.clone();
    let (before, image) = tokio::try_join!(
        browser.text_layout(tab, clip.as_ref()),
        capture(session, params)
    )?;
    let mut layout = browser.text_layout(tab, clip.as_ref()).await?;
    if before.pieces != layout.pieces {
        layout.pieces.extend(before.pieces);
    }
    Ok(Picture { image, layout })
}

impl Browser {
    /// A JPEG of the viewport. A tab that has an open dialog, or is slow to draw, gives none.
    pub async fn quick_picture(&self, tab: TabId) -> Option<(Place, Picture)> {
        let (place, session) = {
            let mut state = self.state();
            let tab = state.tab(tab).ok().filter(|tab| tab.dialog.is_none())?;
            (tab.place, tab.session.clone())
        };
        let params = CaptureScreenshotParams {
            format: Some(CaptureScreenshotFormat::Jpeg),
            quality: Some(60),
            optimize_for_speed: Some(true),
            ..Default::default()
        };
        let taking = take_picture(self, tab, &session, params);
        let picture = tokio::time::timeout(QUICK_TIMEOUT, taking).await.ok()?;
        Some((place, picture.ok()?))
    }
}
