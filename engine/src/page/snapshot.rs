//! Reading a whole tab: each frame's outline, stitched together in place, with refs given out.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use futures_util::{
    FutureExt,
    future::{BoxFuture, join_all},
};
use sakshi_journal::{
    Code, Failure, SnapshotId, kind,
    model::{Node, PageHeading},
};
use serde::Deserialize;
use serde_json::json;

use super::Page;
use crate::browser::document::{Document, LocalId, Obstacle};

/// A frame that takes longer is marked unreadable, so that one stuck frame does not hide the page.
const FRAME_TIMEOUT: Duration = Duration::from_secs(3);
const SHORT_LINES: usize = 100;

#[derive(Deserialize)]
struct Outline {
    url: String,
    title: String,
    nodes: Vec<Line>,
    cut: bool,
    is_pdf: bool,
}

/// One node of an outline. The short keys keep a large page's message small.
#[derive(Deserialize)]
struct Line {
    #[serde(rename = "d")]
    depth: u32,
    #[serde(rename = "r")]
    role: String,
    #[serde(rename = "n", default)]
    name: String,
    #[serde(rename = "i")]
    id: Option<LocalId>,
    #[serde(rename = "v")]
    value: Option<String>,
    #[serde(rename = "u")]
    url: Option<String>,
    #[serde(rename = "s", default)]
    states: Vec<String>,
    #[serde(rename = "f")]
    frame: Option<String>,
}

/// A document's outline, and those of the frames in it, in the order of their lines.
struct FrameOutline {
    document: Arc<Document>,
    outline: Outline,
    frames: Vec<Option<FrameOutline>>,
}

impl Page<'_> {
    /// Records the tab's whole snapshot.
    pub async fn snapshot(&self) -> Result<SnapshotId, Failure> {
        let mut backoff = self.backoff();
        let reading = loop {
            match self.read(self.main_document().await?).await {
                Ok(reading) => break reading,
                Err(obstacle) => self.wait_or_fail(obstacle, &mut backoff).await?,
            }
        };
        let (url, page_version) = self.with_tab(|tab| (tab.url.clone(), tab.page_version))?;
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
        let event = kind::Snapshot {
            place: self.place,
            action: self.result.action,
            page_version,
            last_ref: self.refs.last(),
        };
        Ok(SnapshotId(
            self.browser.record(
                event
                    .sealing(&heading)
                    .holding(serde_json::to_vec(&nodes).unwrap_or_default()),
            ),
        ))
    }

    /// The script must know the hidden nodes before it reads the page. They seldom change, so a
    /// short page is read while they are being looked up, and read again only if they did.
    async fn outline(&self, document: &Document) -> Result<Outline, Obstacle> {
        let before = document.times_shared();
        let ask = || document.call_script::<String>("snapshot", json!([]));
        let early = async {
            if document.short.load(Relaxed) {
                Some(ask().await)
            } else {
                None
            }
        };
        let (shared, early) = tokio::join!(
            document.share_hidden_nodes(self.child_frames(document)),
            early
        );
        shared?;
        let json = match early.filter(|_| document.times_shared() == before) {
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

    fn read(&self, document: Arc<Document>) -> BoxFuture<'_, Result<FrameOutline, Obstacle>> {
        async move {
            let outline = self.outline(&document).await?;
            let frames = outline
                .nodes
                .iter()
                .filter(|line| line.role == "iframe")
                .map(|line| async move {
                    let frame = line.frame.as_ref()?;
                    let read = async {
                        let child = self.wait_until(|tab| {
                            tab.frames
                                .get(frame)
                                .map_or(Some(None), |frame| frame.document.clone().map(Some))
                        });
                        self.read(child.await.ok()??).await.ok()
                    };
                    tokio::time::timeout(FRAME_TIMEOUT, read).await.ok()?
                });
            Ok(FrameOutline {
                frames: join_all(frames).await,
                document,
                outline,
            })
        }
        .boxed()
    }

    /// The browser's viewer draws a PDF, and puts none of it into the document.
    fn pdf_line(&self, document: &Document, depth: u32) -> Node {
        let loader = self.with_tab(|tab| Some(tab.frames.get(&document.frame)?.loader.clone()));
        let exchange = loader
            .ok()
            .flatten()
            .and_then(|loader| self.browser.state().network.load(&loader).exchange);
        let bytes =
            exchange.map(|id| format!(", and ogma_get_http_entry_body gives the bytes of {id}"));
        Node {
            depth,
            role: "document".into(),
            name: format!("A PDF. A screenshot shows it{}.", bytes.unwrap_or_default()),
            element_ref: None,
            value: None,
            url: None,
            states: Vec::new(),
        }
    }

    fn stitch(
        &self,
        FrameOutline {
            document,
            outline,
            frames,
        }: FrameOutline,
        depth: u32,
        nodes: &mut Vec<Node>,
        cut: &mut bool,
    ) {
        *cut |= outline.cut;
        if outline.is_pdf {
            return nodes.push(self.pdf_line(&document, depth));
        }
        let mut frames = frames.into_iter();
        for mut line in outline.nodes {
            let mut child = None;
            if line.role == "iframe" {
                child = frames.next().flatten();
                if child.is_none() {
                    line.states.push("unreadable".into());
                }
            }
            nodes.push(Node {
                depth: depth + line.depth,
                role: line.role,
                name: line.name,
                element_ref: line.id.map(|id| document.ref_of(id, || self.refs.next())),
                value: line.value,
                url: line.url,
                states: line.states,
            });
            if let Some(child) = child {
                self.stitch(child, depth + line.depth + 1, nodes, cut);
            }
        }
    }
}
