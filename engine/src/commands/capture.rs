//! Screenshots: those that the agent asks for, and those that a running trace keeps.

use std::sync::Arc;

use chromiumoxide::cdp::browser_protocol::page::{
    CaptureScreenshotFormat as Format, CaptureScreenshotParams, GetLayoutMetricsParams,
    GetLayoutMetricsReturns, Viewport,
};
use sakshi_journal::{
    ActionId, ArtifactId, Code, Failure, TabId,
    command::Screenshot,
    kind,
    model::{Detail, FileLabel, Purpose},
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Call, HandlerResult, ServerState};
use crate::{
    browser::picture::{Picture, take_picture},
    page::{ElementQuery, Page},
};

/// Clients refuse larger images.
const INLINE_SIDE: f64 = 2000.0;
const INLINE_BYTES: usize = 700_000;
/// The browser cannot draw a larger one.
const LONGEST_SIDE: f64 = 16_384.0;

async fn layout(page: &Page<'_>) -> Result<GetLayoutMetricsReturns, Failure> {
    Ok(page.session.send(GetLayoutMetricsParams {}).await?)
}

pub(super) async fn screenshot(
    call: &Call,
    Screenshot {
        target,
        full_page,
        tab_id,
    }: Screenshot,
) -> HandlerResult {
    let query = ElementQuery::optional(&target)?;
    let full_page = full_page == Some(true);
    if query.is_some() && full_page {
        return Err(Code::InvalidArgument.because("Give an element or `full_page`, not both."));
    }
    let page = call.page(tab_id, if query.is_some() { 3000 } else { 15_000 })?;
    page.interruptible(async {
        let element = match &query {
            Some(query) => Some(element_box(&page, query).await?),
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
        let take = |params| take_picture(&page.browser, page.place.tab, &page.session, params);
        let original = take(framed(&clip)).await?;
        let size = original.image.len();
        let artifact_id = keep(call, "png", original).await?;
        let scale = (INLINE_SIDE / clip.width.max(clip.height)).min(1.0);
        let mut inline_id = None;
        if scale < 1.0 || size > INLINE_BYTES {
            let smaller = CaptureScreenshotParams {
                format: Some(Format::Jpeg),
                quality: Some(75),
                ..framed(&Viewport {
                    scale,
                    ..clip.clone()
                })
            };
            inline_id = Some(keep(call, "jpeg", take(smaller).await?).await?);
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
async fn element_box(page: &Page<'_>, query: &ElementQuery) -> Result<Area, Failure> {
    let located = page.on_element::<Area>(query, "box", json!([])).await?;
    let mut area = located.result;
    for (parent, child) in page.ancestors(&located.document)? {
        area = parent
            .call_script("boxThroughFrame", json!([child, area]))
            .await?;
    }
    Ok(area)
}

async fn keep(call: &Call, format: &str, picture: Picture) -> Result<ArtifactId, Failure> {
    let label = FileLabel {
        name: format!("{}.{format}", call.id),
        media_type: format!("image/{format}"),
        layout: Some(picture.layout),
    };
    let storing = call
        .journal()
        .store_file(Purpose::Screenshot, &label, &picture.image[..]);
    Ok(storing.await?.0)
}

impl ServerState {
    /// While a trace runs, keeps a picture of the tab after each action, without delaying the
    /// reply.
    pub(super) fn picture_for_traces(self: &Arc<Self>, action: ActionId, tab: TabId) {
        let Some(browser) = self.browser().filter(|_| !self.traces.is_empty()) else {
            return;
        };
        self.traces.pictures.spawn(async move {
            if let Some((place, Picture { image, layout })) = browser.quick_picture(tab).await {
                browser.record(
                    kind::Picture { place, action }
                        .sealing(&Some(layout))
                        .holding(image),
                );
            }
        });
    }
}
