//! One document, as the page script in its isolated world sees it.

use std::{collections::HashMap, sync::atomic::AtomicBool};

use parking_lot::Mutex;
use sakshi_journal::{Code, Failure, Ref};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{
    cdp::{CdpError, Session},
    hidden_nodes::SharedNodes,
};

pub(crate) const WORLD: &str = "sakshi";
pub(crate) const SCRIPT: &str = include_str!(concat!(env!("OUT_DIR"), "/page.js"));

/// The page script's number for an element.
pub(crate) type LocalId = u64;

/// An element that the page script has found.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct FoundElement {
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
    pub element: Option<Box<FoundElement>>,
}

impl From<Failure> for Obstacle {
    fn from(failure: Failure) -> Self {
        Self {
            failure,
            retry: false,
            element: None,
        }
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
            _ => Self {
                retry: true,
                ..Code::StaleSnapshot
                    .because("The document was replaced during the call.")
                    .into()
            },
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Evaluated {
    pub result: RemoteObject,
    pub exception_details: Option<ExceptionDetails>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RemoteObject {
    pub value: Value,
    pub description: Option<String>,
    pub object_id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct ExceptionDetails {
    pub text: String,
    pub exception: RemoteObject,
}

impl ExceptionDetails {
    pub fn message(self) -> String {
        self.exception
            .description
            .or(self.exception.value.as_str().map(String::from))
            .unwrap_or(self.text)
    }
}

pub(crate) struct Document {
    pub session: Session,
    pub frame: String,
    /// Differs for every document, across processes.
    pub unique: String,
    session_id: String,
    pub(super) context: i64,
    /// Its last outline was so short that reading it twice costs little.
    pub short: AtomicBool,
    ref_map: Mutex<RefMap>,
    pub(super) shared: Mutex<SharedNodes>,
}

#[derive(Default)]
struct RefMap {
    refs: HashMap<LocalId, Ref>,
    locals: HashMap<Ref, LocalId>,
}

impl Document {
    pub fn new(
        session: Session,
        session_id: &str,
        frame: String,
        context: i64,
        unique: String,
    ) -> Self {
        Self {
            session,
            frame,
            unique,
            session_id: session_id.into(),
            context,
            short: AtomicBool::new(false),
            ref_map: Mutex::default(),
            shared: Mutex::default(),
        }
    }

    pub fn is_in(&self, session: &str, context: Option<i64>) -> bool {
        self.session_id == session && context.is_none_or(|context| context == self.context)
    }

    /// The element's ref, made with `fresh` if it has none.
    pub fn ref_of(&self, id: LocalId, fresh: impl FnOnce() -> Ref) -> Ref {
        let ref_map = &mut *self.ref_map.lock();
        *ref_map.refs.entry(id).or_insert_with(|| {
            let element_ref = fresh();
            ref_map.locals.insert(element_ref, id);
            element_ref
        })
    }

    pub fn local(&self, element_ref: Ref) -> Option<LocalId> {
        self.ref_map.lock().locals.get(&element_ref).copied()
    }

    pub fn forget_refs(&self) {
        *self.ref_map.lock() = RefMap::default();
    }

    pub(super) fn invoke(
        &self,
        function: &str,
        arguments: Vec<Value>,
        by_value: bool,
    ) -> crate::browser::cdp::Reply<Evaluated> {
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
    pub fn call_script<T: DeserializeOwned>(
        &self,
        function: &str,
        arguments: Value,
    ) -> impl Future<Output = Result<T, Obstacle>> + use<T> {
        let arguments = arguments
            .as_array()
            .into_iter()
            .flatten()
            .map(|value| json!({"value": value}))
            .collect();
        let reply = self.invoke(function, arguments, true);
        async move {
            let Evaluated {
                result: RemoteObject { mut value, .. },
                exception_details,
            } = reply.await?;
            let faulty = |cause: String| {
                Obstacle::from(Code::Internal.because(format!("The page script failed: {cause}")))
            };
            if let Some(thrown) = exception_details {
                return Err(faulty(thrown.message()));
            }
            if let Some(code) = value
                .get("obstacle")
                .and_then(|code| Code::deserialize(code).ok())
            {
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

    /// The same, for a function whose result does not matter.
    pub fn tell_script(&self, function: &str, arguments: Value) {
        drop(self.call_script::<()>(function, arguments));
    }

    /// A protocol handle on an element.
    pub async fn handle(&self, id: LocalId) -> Result<String, Obstacle> {
        let element = self
            .invoke("node", vec![json!({"value": id})], false)
            .await?
            .result
            .object_id;
        element.ok_or_else(|| {
            Code::StaleSnapshot
                .because("The element has left the page.")
                .into()
        })
    }
}
