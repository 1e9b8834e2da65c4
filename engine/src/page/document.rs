//! One document, as the page script in its isolated world sees it.

use std::collections::{HashMap, HashSet};

use chromiumoxide::cdp::{
    browser_protocol::dom::{BackendNodeId, GetFrameOwnerParams, ResolveNodeParams},
    js_protocol::runtime::ExecutionContextId,
};
use futures_util::future::join_all;
use parking_lot::Mutex;
use sakshi_journal::{Code, Failure, Ref};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::browser::cdp::{CdpError, Session};

pub(crate) const WORLD: &str = "sakshi";
pub(crate) const SCRIPT: &str = include_str!(concat!(env!("OUT_DIR"), "/page.js"));

const PRESS_EVENTS: [&str; 8] =
    ["click", "dblclick", "contextmenu", "mousedown", "mouseup", "pointerdown", "pointerup", "drop"];
const MAX_LISTENERS: usize = 5000;

/// The page script's number for an element.
pub(crate) type LocalId = u64;

/// An element that the page script has found.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Found {
    pub id: LocalId,
    pub role: String,
    pub name: String,
    pub css: String,
    pub password: bool,
    /// The frame that it owns.
    pub frame: Option<String>,
}

/// Why the page script could not do something.
#[derive(Debug)]
pub(crate) struct Obstacle {
    pub failure: Failure,
    /// Waiting may help.
    pub retry: bool,
    pub element: Option<Box<Found>>,
}

impl From<Failure> for Obstacle {
    fn from(failure: Failure) -> Self {
        Self { failure, retry: false, element: None }
    }
}

impl From<Obstacle> for Failure {
    fn from(obstacle: Obstacle) -> Self {
        obstacle.failure
    }
}

impl From<CdpError> for Obstacle {
    fn from(error: CdpError) -> Self {
        match error {
            CdpError::TooLarge => Failure::from(error).into(),
            _ => {
                Self { retry: true, ..Code::StaleSnapshot.because("The document was replaced during the call.").into() }
            }
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Evaluated {
    pub result: Remote,
    pub exception_details: Option<Thrown>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Remote {
    pub value: Value,
    pub description: Option<String>,
    pub object_id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Thrown {
    pub text: String,
    pub exception: Remote,
}

impl Thrown {
    pub fn message(self) -> String {
        self.exception.description.or(self.exception.value.as_str().map(String::from)).unwrap_or(self.text)
    }
}

pub(crate) struct Document {
    pub session: Session,
    pub frame: String,
    /// Differs for every document, across processes.
    pub unique: String,
    session_id: String,
    context: i64,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    refs: HashMap<LocalId, Ref>,
    locals: HashMap<Ref, LocalId>,
    /// What the script has been handed already.
    nodes: HashSet<i64>,
    frames: HashSet<String>,
    handle: Option<String>,
}

impl Document {
    pub fn new(session: Session, session_id: &str, frame: String, context: i64, unique: String) -> Self {
        Self { session, frame, unique, session_id: session_id.into(), context, known: Mutex::default() }
    }

    pub fn is_in(&self, session: &str, context: Option<i64>) -> bool {
        self.session_id == session && context.is_none_or(|context| context == self.context)
    }

    /// The element's ref, made with `fresh` if it has none.
    pub fn ref_of(&self, id: LocalId, fresh: impl FnOnce() -> Ref) -> Ref {
        let known = &mut *self.known.lock();
        *known.refs.entry(id).or_insert_with(|| {
            let element_ref = fresh();
            known.locals.insert(element_ref, id);
            element_ref
        })
    }

    pub fn local(&self, element_ref: Ref) -> Option<LocalId> {
        self.known.lock().locals.get(&element_ref).copied()
    }

    pub fn forget_refs(&self) {
        let known = &mut *self.known.lock();
        (known.refs, known.locals) = Default::default();
    }

    fn invoke(&self, function: &str, arguments: Vec<Value>, by_value: bool) -> crate::browser::cdp::Reply<Evaluated> {
        let call = json!({
            "functionDeclaration": format!("{WORLD}.{function}"),
            "arguments": arguments,
            "uniqueContextId": self.unique,
            "returnByValue": by_value,
            "awaitPromise": true,
        });
        self.session.call("Runtime.callFunctionOn", &call)
    }

    /// Calls a function of the page script. The call is sent at once, before the result is awaited.
    pub fn ask<T: DeserializeOwned>(
        &self,
        function: &str,
        arguments: Value,
    ) -> impl Future<Output = Result<T, Obstacle>> + use<T> {
        let arguments = arguments.as_array().into_iter().flatten().map(|value| json!({"value": value})).collect();
        let reply = self.invoke(function, arguments, true);
        async move {
            let Evaluated { result: Remote { mut value, .. }, exception_details } = reply.await?;
            let faulty =
                |cause: String| Obstacle::from(Code::Internal.because(format!("The page script failed: {cause}")));
            if let Some(thrown) = exception_details {
                return Err(faulty(thrown.message()));
            }
            if let Some(code) = value.get("obstacle").and_then(|code| Code::deserialize(code).ok()) {
                let failure = code.because(value["detail"].as_str().unwrap_or_default());
                return Err(Obstacle {
                    failure,
                    retry: value["retry"] == true,
                    element: serde_json::from_value(value["element"].take()).ok(),
                });
            }
            serde_json::from_value(value).map_err(|error| faulty(error.to_string()))
        }
    }

    /// A protocol handle on an element.
    pub async fn handle(&self, id: LocalId) -> Result<String, Obstacle> {
        let element = self.invoke("node", vec![json!({"value": id})], false).await?.result.object_id;
        element.ok_or_else(|| Code::StaleSnapshot.because("The element has left the page.").into())
    }

    /// Tells the script what only the protocol can see: closed shadow roots, the page's own
    /// listeners, and which element owns each child frame.
    pub async fn brief(&self, child_frames: Vec<String>) -> Result<(), CdpError> {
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
        let (roots, frames) = tokio::join!(self.adopt_closed_roots(&root), self.adopt_frames(child_frames));
        let listeners = listeners
            .await
            .unwrap_or_default()
            .listeners
            .into_iter()
            .filter(|listener| PRESS_EVENTS.contains(&listener.kind.as_str()));
        let nodes = self
            .resolve_new(listeners.filter_map(|listener| listener.backend_node_id).take(MAX_LISTENERS).collect())
            .await;
        if !nodes.is_empty() {
            drop(self.invoke("adoptListeners", nodes, true));
        }
        roots.and(frames)
    }

    /// The document as the page's own world sees it. Listing listeners through a handle of the isolated
    /// world makes Chromium mix up the two worlds' objects, which breaks the script or crashes the tab.
    async fn page_handle(&self) -> Result<String, CdpError> {
        if let Some(handle) = self.known.lock().handle.clone() {
            return Ok(handle);
        }
        let found: Evaluated = self
            .session
            .call("Runtime.evaluate", &json!({"expression": "document", "uniqueContextId": self.unique}))
            .await?;
        let Described { node } =
            self.session.call("DOM.describeNode", &json!({"objectId": found.result.object_id, "depth": 0})).await?;
        let resolved =
            ResolveNodeParams { backend_node_id: Some(BackendNodeId::new(node.backend_node_id)), ..Default::default() };
        let handle = self.session.send(resolved).await?.object.object_id.ok_or(CdpError::Gone)?;
        Ok(self.known.lock().handle.insert(handle.into()).clone())
    }

    /// Counting closed roots in the serialised page is cheap; the slow walk runs only when there is a new one.
    async fn adopt_closed_roots(&self, root: &str) -> Result<(), CdpError> {
        let markup = self.session.call::<Box<serde_json::value::RawValue>>(
            "DOM.getOuterHTML",
            &json!({"objectId": root, "includeShadowDOM": true}),
        );
        let present = markup.await.map_or(0, |markup| markup.get().matches(r#"shadowrootmode=\"closed\""#).count());
        if present == 0 || self.ask("closedRoots", json!([])).await.is_ok_and(|adopted: usize| adopted >= present) {
            return Ok(());
        }
        // The protocol cannot send a tree of any depth in one message, so it is read in layers.
        const LAYER: u32 = 24;
        let (mut unread, mut closed) = (vec![json!({"objectId": root, "depth": LAYER, "pierce": true})], Vec::new());
        while !unread.is_empty() {
            let layers =
                join_all(unread.drain(..).map(|params| self.session.call::<Described>("DOM.describeNode", &params)))
                    .await;
            let mut nodes: Vec<DomNode> = layers.into_iter().flatten().map(|layer| layer.node).collect();
            while let Some(node) = nodes.pop() {
                match node.shadow_root_type.as_deref() {
                    Some("user-agent") => continue,
                    Some("closed") => closed.push(node.backend_node_id),
                    _ => {}
                }
                if node.children.is_empty() && node.child_node_count > 0 {
                    unread.push(json!({"backendNodeId": node.backend_node_id, "depth": LAYER, "pierce": true}));
                } else {
                    nodes.extend(node.children.into_iter().chain(node.shadow_roots));
                }
            }
        }
        // Outer roots come first, and a root is handed over even if it was seen as a listener's node.
        closed.iter().for_each(|node| _ = self.known.lock().nodes.remove(node));
        for root in self.resolve_new(closed).await {
            drop(self.invoke("adoptRoot", vec![root], true));
        }
        Ok(())
    }

    pub async fn adopt_frames(&self, mut frames: Vec<String>) -> Result<(), CdpError> {
        frames.retain(|frame| !self.known.lock().frames.contains(frame));
        let owners =
            join_all(frames.iter().map(|frame| self.session.send(GetFrameOwnerParams::new(frame.clone())))).await;
        for (frame, owner) in frames.into_iter().zip(owners) {
            if let Ok(owner) = owner
                && let Some(element) = self.resolve(*owner.backend_node_id.inner()).await
            {
                drop(self.invoke("adoptFrame", vec![element, json!({"value": frame})], true));
                self.known.lock().frames.insert(frame);
            }
        }
        Ok(())
    }

    /// Call arguments for those of the nodes that the script has not been handed yet.
    async fn resolve_new(&self, mut nodes: Vec<i64>) -> Vec<Value> {
        nodes.retain(|node| self.known.lock().nodes.insert(*node));
        join_all(nodes.into_iter().map(|node| self.resolve(node))).await.into_iter().flatten().collect()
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
struct Described {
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
