//! Reading a whole tab: each frame's outline, stitched together in place, with refs given out.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use futures_util::{
    FutureExt,
    future::{BoxFuture, join_all},
};
use sakshi_journal::{model::*, *};
use serde::Deserialize;
use serde_json::json;

use super::{Document, Obstacle, Page, document::LocalId};

/// A frame that takes longer is marked unreadable, so that one stuck frame does not hide the page.
const FRAME_PATIENCE: Duration = Duration::from_secs(3);
const SHORT_LINES: usize = 100;

#[derive(Deserialize)]
struct Outline {
    url: String,
    title: String,
    nodes: Vec<Line>,
    cut: bool,
}

#[derive(Deserialize)]
struct Line {
    d: u32,
    r: String,
    #[serde(default)]
    n: String,
    i: Option<LocalId>,
    v: Option<String>,
    u: Option<String>,
    #[serde(default)]
    s: Vec<String>,
    f: Option<String>,
}

/// A document's outline, and those of the frames in it, in the order of their lines.
struct Reading {
    document: Arc<Document>,
    outline: Outline,
    frames: Vec<Option<Reading>>,
}

impl Page<'_> {
    /// Records the tab's whole snapshot.
    pub async fn snapshot(&self) -> Result<SnapshotId, Failure> {
        let mut patience = self.patience();
        let reading = loop {
            match self.read(self.main_document().await?).await {
                Ok(reading) => break reading,
                Err(obstacle) => self.endure(obstacle, &mut patience).await?,
            }
        };
        let (url, page_version) = self.with(|tab| (tab.url.clone(), tab.page_version))?;
        // An error page has an address of its own; the tab knows the one that failed.
        let url = if reading.outline.url.starts_with("chrome-error:") {
            url
        } else {
            reading.outline.url.clone()
        };
        let mut heading = PageHeading {
            url,
            title: reading.outline.title.clone(),
            document: reading.document.unique.clone(),
            cut: false,
        };
        let mut nodes = Vec::with_capacity(reading.outline.nodes.len());
        self.stitch(reading, 0, &mut nodes, &mut heading.cut);
        let event = Kind::Snapshot {
            place: self.place,
            action: self.run.id,
            page_version,
            last_ref: self.run.engine.last_ref(),
        };
        Ok(SnapshotId(
            self.browser.record(
                event
                    .sealing(&heading)
                    .holding(serde_json::to_vec(&nodes).unwrap_or_default()),
            ),
        ))
    }

    /// A briefing seldom has news after the first, so a short page is read at the same time, and
    /// again if it had.
    async fn outline(&self, document: &Document) -> Result<Outline, Obstacle> {
        let (before, ask) = (document.times_briefed(), || {
            document.ask::<String>("snapshot", json!([]))
        });
        let early = async {
            if document.short.load(Relaxed) {
                Some(ask().await)
            } else {
                None
            }
        };
        let (briefed, early) = tokio::join!(document.brief(self.child_frames(document)), early);
        briefed?;
        let json = match early.filter(|_| document.times_briefed() == before) {
            Some(json) => json?,
            None => ask().await?,
        };
        let outline: Outline = serde_json::from_str(&json).map_err(|error| {
            Code::Internal.because(format!("The page's outline cannot be read: {error}."))
        })?;
        document
            .short
            .store(outline.nodes.len() <= SHORT_LINES, Relaxed);
        Ok(outline)
    }

    fn read(&self, document: Arc<Document>) -> BoxFuture<'_, Result<Reading, Obstacle>> {
        async move {
            let outline = self.outline(&document).await?;
            let frames =
                outline
                    .nodes
                    .iter()
                    .filter(|line| line.r == "iframe")
                    .map(|line| async move {
                        let frame = line.f.as_ref()?;
                        let read = async {
                            let child = self.until(|tab| {
                                tab.frames
                                    .get(frame)
                                    .map_or(Some(None), |frame| frame.document.clone().map(Some))
                            });
                            self.read(child.await.ok()??).await.ok()
                        };
                        tokio::time::timeout(FRAME_PATIENCE, read).await.ok()?
                    });
            Ok(Reading {
                frames: join_all(frames).await,
                document,
                outline,
            })
        }
        .boxed()
    }

    fn stitch(
        &self,
        Reading {
            document,
            outline,
            frames,
        }: Reading,
        depth: u32,
        nodes: &mut Vec<Node>,
        cut: &mut bool,
    ) {
        *cut |= outline.cut;
        let mut frames = frames.into_iter();
        for Line {
            d,
            r: role,
            n: name,
            i,
            v: value,
            u: url,
            s: mut states,
            ..
        } in outline.nodes
        {
            let inside = (role == "iframe").then(|| frames.next().flatten());
            states.extend(matches!(inside, Some(None)).then(|| "unreadable".into()));
            let element_ref = i.map(|id| document.ref_of(id, || self.run.engine.fresh_ref()));
            nodes.push(Node {
                depth: depth + d,
                role,
                name,
                element_ref,
                value,
                url,
                states,
            });
            if let Some(Some(inside)) = inside {
                self.stitch(inside, depth + d + 1, nodes, cut);
            }
        }
    }
}
