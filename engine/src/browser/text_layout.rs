//! Reading where a tab shows which text, across its frames, to go with a picture of it.

use std::{sync::Arc, time::Duration};

use chromiumoxide::cdp::browser_protocol::page::Viewport;
use futures_util::{
    FutureExt,
    future::{BoxFuture, join_all},
};
use sakshi_journal::{
    Code, Failure, TabId,
    model::{Rectangle, TextLayout, TextPiece},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Browser, document::Document};

/// A frame that takes longer is covered whole, since nobody knows what it shows.
const FRAME_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
struct DocumentLayout {
    width: f32,
    pieces: Vec<TextPiece>,
    frames: Vec<FramePlacement>,
}

#[derive(Deserialize)]
struct FramePlacement {
    id: Option<String>,
    boxes: Vec<Rectangle>,
    /// From the frame's viewport to the picture, in the order of a CSS `matrix()`.
    matrix: [f32; 6],
}

impl Browser {
    /// The text within `clip` or, without one, in the viewport. It waits for a document that is
    /// being replaced.
    pub async fn text_layout(
        &self,
        tab: TabId,
        clip: Option<&Viewport>,
    ) -> Result<TextLayout, Failure> {
        let mut replaced: Option<Arc<Document>> = None;
        loop {
            let is_new = |document: &Arc<Document>| {
                replaced
                    .as_ref()
                    .is_none_or(|old| !Arc::ptr_eq(old, document))
            };
            let document = self
                .wait_until(|state| {
                    state
                        .tab(tab)
                        .map(|tab| tab.document(&tab.target).filter(is_new))
                        .transpose()
                })
                .await?;
            match self.layout_of(tab, document.clone(), json!(clip)).await {
                Err(failure) if failure.code == Code::StaleSnapshot => replaced = Some(document),
                read => return read,
            }
        }
    }

    fn layout_of(
        &self,
        tab: TabId,
        document: Arc<Document>,
        clip: Value,
    ) -> BoxFuture<'_, Result<TextLayout, Failure>> {
        async move {
            let children = self.state().tab(tab)?.child_frames(&document.frame);
            // If these fail, the script call does too, or else leaves a frame without its id.
            let _ = tokio::join!(
                document.adopt_closed_roots(),
                document.adopt_frames(children)
            );
            let own: DocumentLayout = document.call_script("textLayout", json!([clip])).await?;
            let inner =
                join_all(own.frames.iter().map(|frame| self.frame_layout(tab, frame))).await;
            let mut layout = TextLayout {
                width: own.width,
                pieces: own.pieces,
                unread: Vec::new(),
            };
            for (frame, inner) in own.frames.iter().zip(inner) {
                let Some(inner) = inner else {
                    layout.unread.extend(&frame.boxes);
                    continue;
                };
                layout.unread.extend(frame.place(&inner.unread));
                for piece in inner.pieces {
                    layout.pieces.push(TextPiece {
                        boxes: frame.place(&piece.boxes),
                        ..piece
                    });
                }
            }
            Ok(layout)
        }
        .boxed()
    }

    async fn frame_layout(&self, tab: TabId, frame: &FramePlacement) -> Option<TextLayout> {
        let document = self.state().tab(tab).ok()?.document(frame.id.as_ref()?)?;
        let reading = self.layout_of(tab, document, Value::Null);
        tokio::time::timeout(FRAME_TIMEOUT, reading)
            .await
            .ok()?
            .ok()
    }
}

impl FramePlacement {
    /// The bounds in the picture of boxes within the frame.
    fn place(&self, boxes: &[Rectangle]) -> Vec<Rectangle> {
        let [a, b, c, d, e, f] = self.matrix;
        let place = |&[left, top, width, height]: &Rectangle| {
            let across = a.abs() * width + c.abs() * height;
            let down = b.abs() * width + d.abs() * height;
            let x = left + width / 2.0;
            let y = top + height / 2.0;
            [
                a * x + c * y + e - across / 2.0,
                b * x + d * y + f - down / 2.0,
                across,
                down,
            ]
        };
        boxes.iter().map(place).collect()
    }
}
