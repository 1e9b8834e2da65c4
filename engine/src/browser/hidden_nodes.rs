//! Telling the page script about nodes that only the protocol can see: closed shadow roots,
//! elements with the page's listeners, and the owners of frames.

use std::collections::HashSet;

use chromiumoxide::cdp::{
    browser_protocol::dom::{BackendNodeId, GetFrameOwnerParams, ResolveNodeParams},
    js_protocol::runtime::ExecutionContextId,
};
use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    cdp::CdpError,
    document::{Document, Evaluated},
};

const PRESS_EVENTS: [&str; 8] = [
    "click",
    "dblclick",
    "contextmenu",
    "mousedown",
    "mouseup",
    "pointerdown",
    "pointerup",
    "drop",
];
const MAX_LISTENERS: usize = 5000;

/// What the page script has been given already.
#[derive(Default)]
pub(super) struct SharedNodes {
    nodes: HashSet<i64>,
    frames: HashSet<String>,
    handle: Option<String>,
    /// How many times it was given something.
    times: u64,
}

impl Document {
    /// Tells the script what only the protocol can see: closed shadow roots, the page's own
    /// listeners, and which element owns each child frame.
    pub async fn share_hidden_nodes(&self, child_frames: Vec<String>) -> Result<(), CdpError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Listener {
            #[serde(rename = "type")]
            kind: String,
            backend_node_id: Option<i64>,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Listeners {
            listeners: Vec<Listener>,
        }
        let root = self.page_handle().await?;
        let listeners = self.session.call::<Listeners>(
            "DOMDebugger.getEventListeners",
            &json!({"objectId": root, "depth": -1, "pierce": true}),
        );
        let (roots, frames) =
            tokio::join!(self.adopt_closed_roots(), self.adopt_frames(child_frames));
        let listeners = listeners
            .await
            .unwrap_or_default()
            .listeners
            .into_iter()
            .filter(|listener| PRESS_EVENTS.contains(&listener.kind.as_str()));
        let nodes = self
            .resolve_new(
                listeners
                    .filter_map(|listener| listener.backend_node_id)
                    .take(MAX_LISTENERS)
                    .collect(),
            )
            .await;
        if !nodes.is_empty() {
            self.pass_to_script("adoptListeners", nodes);
        }
        roots.and(frames)
    }

    /// Changes whenever the script learns something, and so may read the page differently.
    pub fn times_shared(&self) -> u64 {
        self.shared.lock().times
    }

    fn pass_to_script(&self, function: &str, arguments: Vec<Value>) {
        self.shared.lock().times += 1;
        drop(self.invoke(function, arguments, true));
    }

    /// The document as the page's own world sees it. Listing listeners through a handle of the
    /// isolated world makes Chromium mix up the two worlds' objects, which breaks the script or
    /// crashes the tab.
    async fn page_handle(&self) -> Result<String, CdpError> {
        if let Some(handle) = self.shared.lock().handle.clone() {
            return Ok(handle);
        }
        let found: Evaluated = self
            .session
            .call(
                "Runtime.evaluate",
                &json!({"expression": "document", "uniqueContextId": self.unique}),
            )
            .await?;
        let DescribedNode { node } = self
            .session
            .call(
                "DOM.describeNode",
                &json!({"objectId": found.result.object_id, "depth": 0}),
            )
            .await?;
        let resolved = ResolveNodeParams {
            backend_node_id: Some(BackendNodeId::new(node.backend_node_id)),
            ..Default::default()
        };
        let handle = self
            .session
            .send(resolved)
            .await?
            .object
            .object_id
            .ok_or(CdpError::Gone)?;
        Ok(self.shared.lock().handle.insert(handle.into()).clone())
    }

    /// Calls a function of `source` in the page's own world, and returns a handle on its result.
    pub async fn call_in_page(
        &self,
        source: &str,
        function: &str,
    ) -> Result<Option<String>, CdpError> {
        let call = json!({
            "objectId": self.page_handle().await?,
            "functionDeclaration": format!("function () {{\n{source}\nreturn {function}() }}"),
        });
        let called: Evaluated = self.session.call("Runtime.callFunctionOn", &call).await?;
        Ok(called.result.object_id)
    }

    /// Counting closed roots in the serialised page is cheap; the slow walk runs only when there is
    /// a new one.
    pub async fn adopt_closed_roots(&self) -> Result<(), CdpError> {
        let root = self.page_handle().await?;
        let markup = self.session.call::<Box<serde_json::value::RawValue>>(
            "DOM.getOuterHTML",
            &json!({"objectId": root, "includeShadowDOM": true}),
        );
        let present = markup.await.map_or(0, |markup| {
            markup.get().matches(r#"shadowrootmode=\"closed\""#).count()
        });
        if present == 0
            || self
                .call_script("closedRoots", json!([]))
                .await
                .is_ok_and(|adopted: usize| adopted >= present)
        {
            return Ok(());
        }
        // The protocol cannot send a tree of any depth in one message, so it is read in layers.
        const LAYER: u32 = 24;
        let mut unread = vec![json!({"objectId": root, "depth": LAYER, "pierce": true})];
        let mut closed = Vec::new();
        while !unread.is_empty() {
            let layers = join_all(unread.drain(..).map(|params| {
                self.session
                    .call::<DescribedNode>("DOM.describeNode", &params)
            }))
            .await;
            let mut nodes: Vec<DomNode> = layers
                .into_iter()
                .flatten()
                .map(|layer| layer.node)
                .collect();
            while let Some(node) = nodes.pop() {
                match node.shadow_root_type.as_deref() {
                    Some("user-agent") => continue,
                    Some("closed") => closed.push(node.backend_node_id),
                    _ => {}
                }
                if node.children.is_empty() && node.child_node_count > 0 {
                    unread.push(json!({
                        "backendNodeId": node.backend_node_id,
                        "depth": LAYER,
                        "pierce": true,
                    }));
                } else {
                    nodes.extend(node.children.into_iter().chain(node.shadow_roots));
                }
            }
        }
        // Outer roots come first, and a root is handed over even if it was seen as a listener's
        // node.
        for node in &closed {
            self.shared.lock().nodes.remove(node);
        }
        for root in self.resolve_new(closed).await {
            self.pass_to_script("adoptRoot", vec![root]);
        }
        Ok(())
    }

    pub async fn adopt_frames(&self, mut frames: Vec<String>) -> Result<(), CdpError> {
        frames.retain(|frame| !self.shared.lock().frames.contains(frame));
        let owners = join_all(
            frames
                .iter()
                .map(|frame| self.session.send(GetFrameOwnerParams::new(frame.clone()))),
        )
        .await;
        for (frame, owner) in frames.into_iter().zip(owners) {
            if let Ok(owner) = owner
                && let Some(element) = self.resolve(*owner.backend_node_id.inner()).await
            {
                self.pass_to_script("adoptFrame", vec![element, json!({"value": frame})]);
                self.shared.lock().frames.insert(frame);
            }
        }
        Ok(())
    }

    /// Call arguments for those of the nodes that the script has not been handed yet.
    async fn resolve_new(&self, mut nodes: Vec<i64>) -> Vec<Value> {
        nodes.retain(|node| self.shared.lock().nodes.insert(*node));
        join_all(nodes.into_iter().map(|node| self.resolve(node)))
            .await
            .into_iter()
            .flatten()
            .collect()
    }

    fn resolve(&self, node: i64) -> impl Future<Output = Option<Value>> + use<> {
        let params = ResolveNodeParams {
            backend_node_id: Some(BackendNodeId::new(node)),
            execution_context_id: Some(ExecutionContextId::new(self.context)),
            ..Default::default()
        };
        let reply = self.session.send(params);
        async move { Some(json!({"objectId": reply.await.ok()?.object.object_id?})) }
    }
}

#[derive(Deserialize)]
struct DescribedNode {
    node: DomNode,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DomNode {
    backend_node_id: i64,
    child_node_count: u64,
    shadow_root_type: Option<String>,
    children: Vec<DomNode>,
    shadow_roots: Vec<DomNode>,
}
