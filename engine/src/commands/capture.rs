//! Screenshots: those that the agent asks for, and those that a running trace keeps.

use std::{sync::Arc, time::Duration};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use chromiumoxide::cdp::browser_protocol::page::{
    CaptureScreenshotFormat as Format, CaptureScreenshotParams, GetLayoutMetricsParams,
    GetLayoutMetricsReturns, Viewport,
};
use sakshi_journal::{command::Screenshot, model::*, *};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    Engine,
    browser::cdp::Session,
    page::{Page, Wanted},
    run::{Done, Run},
};

/// Clients refuse larger images.
const INLINE_SIDE: f64 = 2000.0;
const INLINE_BYTES: usize = 700_000;
/// The browser cannot draw a larger one.
const LONGEST_SIDE: f64 = 16_384.0;
/// A tab behind another draws nothing, so one that has given no picture by now is brought forward.
const BEHIND_AFTER: Duration = Duration::from_millis(300);
const PICTURE_PATIENCE: Duration = Duration::from_secs(2);

pub(super) async fn layout(page: &Page<'_>) -> Result<GetLayoutMetricsReturns, Failure> {
    Ok(page.session.send(GetLayoutMetricsParams {}).await?)
}

pub(super) async fn screenshot(
    run: &Run,
    Screenshot {
        target,
        full_page,
        tab_id,
    }: Screenshot,
) -> Done {
    let (wanted, full_page) = (Wanted::optional(&target)?, full_page == Some(true));
    if wanted.is_some() && full_page {
        return Err(Code::InvalidArgument.because("Give an element or `full_page`, not both."));
    }
    let page = run.page(tab_id, if wanted.is_some() { 3000 } else { 15_000 })?;
    page.guarded(async {
        let element = match &wanted {
            Some(wanted) => Some(element_box(&page, wanted).await?),
            None => None,
        };
        let GetLayoutMetricsReturns {
            css_visual_viewport: seen,
            css_content_size: whole,
            ..
        } = layout(&page).await?;
        let (x, y, width, height) = match element {
            Some(Area {
                x,
                y,
                width,
                height,
            }) => (seen.page_x + x, seen.page_y + y, width, height),
            None if full_page => (0.0, 0.0, whole.width, whole.height),
            None => (
                seen.page_x,
                seen.page_y,
                seen.client_width,
                seen.client_height,
            ),
        };
        let clip = Viewport {
            x,
            y,
            width: width.ceil().clamp(1.0, LONGEST_SIDE),
            height: height.ceil().clamp(1.0, LONGEST_SIDE),
            scale: 1.0,
        };
        let beyond = x < seen.page_x
            || y < seen.page_y
            || x + width > seen.page_x + seen.client_width
            || y + height > seen.page_y + seen.client_height;
        let framed = |clip: &Viewport| CaptureScreenshotParams {
            clip: Some(clip.clone()),
            capture_beyond_viewport: Some(beyond),
            ..Default::default()
        };
        let original = capture(&page.session, framed(&clip)).await?;
        let (artifact_id, scale) = (
            keep(run, "png", &original).await?,
            (INLINE_SIDE / clip.width.max(clip.height)).min(1.0),
        );
        let mut inline_id = None;
        if scale < 1.0 || original.len() > INLINE_BYTES {
            let smaller = CaptureScreenshotParams {
                format: Some(Format::Jpeg),
                quality: Some(75),
                ..framed(&Viewport {
                    scale,
                    ..clip.clone()
                })
            };
            inline_id = Some(keep(run, "jpeg", &capture(&page.session, smaller).await?).await?);
        }
        Ok(Some(Detail::Screenshot {
            artifact_id,
            inline_id,
            width: clip.width as u32,
            height: clip.height as u32,
        }))
    })
    .await
}

#[derive(Deserialize, Serialize)]
struct Area {
    x: f64,
    y: f64,
    width: f64,
    height: f64,
}

/// In the tab's viewport.
async fn element_box(page: &Page<'_>, wanted: &Wanted) -> Result<Area, Failure> {
    let located = page.on_element::<Area>(wanted, "box", json!([])).await?;
    let mut area = located.answer;
    for (parent, child) in page.ancestors(&located.document)? {
        area = parent.ask("boxThroughFrame", json!([child, area])).await?;
    }
    Ok(area)
}

async fn capture(session: &Session, params: CaptureScreenshotParams) -> Result<Vec<u8>, Failure> {
    let mut reply = std::pin::pin!(session.send(params));
    let encoded: String = loop {
        match tokio::time::timeout(BEHIND_AFTER, &mut reply).await {
            Ok(shot) => break shot?.data.into(),
            Err(_) => session.tell("Page.bringToFront", json!({})),
        }
    };
    BASE64_STANDARD
        .decode(encoded)
        .map_err(|cause| Code::Internal.because(format!("The screenshot cannot be read: {cause}.")))
}

async fn keep(run: &Run, format: &str, image: &[u8]) -> Result<ArtifactId, Failure> {
    let label = FileLabel {
        name: format!("{}.{format}", run.id),
        media_type: format!("image/{format}"),
    };
    Ok(run
        .journal()
        .store_file(Purpose::Screenshot, &label, image)
        .await?
        .0)
}

impl Engine {
    /// While a trace runs, keeps a picture of the tab after each action, without delaying the
    /// reply.
    pub(crate) fn picture_for_traces(self: &Arc<Self>, action: ActionId, tab: TabId) {
        let Some(browser) = self.browser().filter(|_| !self.traces.lock().is_empty()) else {
            return;
        };
        let Ok(Some((place, session))) = browser.state().tab(tab).map(|tab| {
            tab.dialog
                .is_none()
                .then(|| (tab.place, tab.session.clone()))
        }) else {
            return;
        };
        self.pictures.spawn(async move {
            let params = CaptureScreenshotParams {
                format: Some(Format::Jpeg),
                quality: Some(60),
                optimize_for_speed: Some(true),
                ..Default::default()
            };
            if let Ok(Ok(jpeg)) =
                tokio::time::timeout(PICTURE_PATIENCE, capture(&session, params)).await
            {
                browser.record(Kind::Picture { place, action }.holding(jpeg));
            }
        });
    }
}
