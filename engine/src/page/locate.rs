//! From a command's target to an element in one of the tab's documents, waiting for it if need be.

use std::sync::Arc;

use sakshi_journal::{
    Code, Failure, Ref,
    model::{Element, Locator},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{Backoff, ElementQuery, Page};
use crate::browser::{
    cause::Phase,
    document::{Document, FoundElement, Obstacle},
};

/// An element, and the result of the page script's function on it.
pub(crate) struct Located<T> {
    pub document: Arc<Document>,
    pub element: FoundElement,
    pub result: T,
}

impl<T> Located<T> {
    pub fn as_query(&self) -> ElementQuery {
        ElementQuery::Known(self.document.clone(), self.element.id)
    }
}

#[derive(Deserialize)]
struct ElementResult<T> {
    element: FoundElement,
    #[serde(flatten)]
    result: T,
}

impl Page<'_> {
    pub fn backoff(&self) -> Backoff {
        Backoff::until(self.deadline)
    }

    /// Calls a function of the page script on the target, until it has no obstacle or time is up.
    /// The element goes into the command's result.
    pub async fn on_element<T: DeserializeOwned>(
        &self,
        query: &ElementQuery,
        function: &str,
        arguments: Value,
    ) -> Result<Located<T>, Failure> {
        self.retry_on_element(query, function, arguments, None)
            .await
    }

    /// Like [`Page::on_element`], for a function that fires the page's handlers: what they do is
    /// attributed to the action.
    pub async fn act_on_element<T: DeserializeOwned>(
        &self,
        query: &ElementQuery,
        function: &str,
        arguments: Value,
    ) -> Result<Located<T>, Failure> {
        self.retry_on_element(query, function, arguments, Some(Phase::Dispatching))
            .await
    }

    async fn retry_on_element<T: DeserializeOwned>(
        &self,
        query: &ElementQuery,
        function: &str,
        arguments: Value,
        phase: Option<Phase>,
    ) -> Result<Located<T>, Failure> {
        let mut backoff = self.backoff();
        loop {
            if let Some(phase) = phase {
                self.set_phase(phase);
            }
            match self.try_on_element(query, function, &arguments).await {
                Ok(located) => {
                    self.report_element(&located.document, &located.element)
                        .await;
                    return Ok(located);
                }
                Err(obstacle) => {
                    if phase.is_some() {
                        self.set_phase(Phase::Preparing);
                    }
                    self.wait_or_fail(obstacle, &mut backoff).await?;
                }
            }
        }
    }

    /// Waits before another attempt, or gives up with the obstacle.
    pub async fn wait_or_fail(
        &self,
        obstacle: Obstacle,
        backoff: &mut Backoff,
    ) -> Result<(), Failure> {
        if obstacle.retry && backoff.wait().await {
            return Ok(());
        }
        if let Some(element) = obstacle.element {
            self.note_element(Vec::new(), &element);
        }
        Err(obstacle.failure)
    }

    pub async fn try_on_element<T: DeserializeOwned>(
        &self,
        query: &ElementQuery,
        function: &str,
        arguments: &Value,
    ) -> Result<Located<T>, Obstacle> {
        let (document, target) = self.address(query).await?;
        let all_arguments = std::iter::once(target)
            .chain(arguments.as_array().into_iter().flatten().cloned())
            .collect();
        let mut result: Value = document.call_script(function, all_arguments).await?;
        if function == "resolve" {
            result = json!({"element": result});
        }
        let ElementResult { element, result } =
            serde_json::from_value(result).map_err(|error| {
                Code::Internal.because(format!("The page script's answer cannot be read: {error}."))
            })?;
        Ok(Located {
            document,
            element,
            result,
        })
    }

    /// The document that holds the target, and how to name it there.
    pub async fn address(&self, query: &ElementQuery) -> Result<(Arc<Document>, Value), Obstacle> {
        Ok(match query {
            ElementQuery::Known(document, id) => (document.clone(), json!({"id": id})),
            ElementQuery::Ref(element_ref) => {
                let found = self.with_tab(|tab| {
                    tab.documents().find_map(|document| {
                        Some((document.clone(), document.local(*element_ref)?))
                    })
                })?;
                let (document, id) = found.ok_or_else(|| self.stale(*element_ref))?;
                (document, json!({"id": id}))
            }
            ElementQuery::Selector(selector) => {
                (self.main_document().await?, json!({"selector": selector}))
            }
            ElementQuery::Login(control) => {
                (self.main_document().await?, json!({"login": control}))
            }
            ElementQuery::Locator(Locator {
                frames,
                role,
                name,
                css,
            }) => {
                let mut document = self.main_document().await?;
                for path in frames {
                    document
                        .share_hidden_nodes(self.child_frames(&document))
                        .await?;
                    document = self.child_document(
                        &document
                            .call_script::<String>("frameAt", json!([path]))
                            .await?,
                    )?;
                }
                document.share_hidden_nodes(Vec::new()).await?;
                (
                    document,
                    json!({"locator": {"role": role, "name": name, "css": css}}),
                )
            }
            ElementQuery::Focused => {
                let mut document = self.main_document().await?;
                let target = json!({"focused": true});
                loop {
                    document.adopt_frames(self.child_frames(&document)).await?;
                    match document
                        .call_script::<FoundElement>("resolve", json!([target]))
                        .await?
                        .frame
                    {
                        Some(frame) => document = self.child_document(&frame)?,
                        None => break (document, target),
                    }
                }
            }
        })
    }

    fn stale(&self, element_ref: Ref) -> Failure {
        let state = self.browser.state();
        match state.tabs.values().find(|tab| {
            tab.documents()
                .any(|document| document.local(element_ref).is_some())
        }) {
            Some(other) => Code::StaleSnapshot
                .because(format!(
                    "{element_ref} is in {}, not in {}.",
                    other.place.tab, self.place.tab
                ))
                .then("Pass that tab_id, or take a full snapshot of this tab."),
            None => Code::StaleSnapshot.because(format!(
                "{element_ref} is not an element of the page that {} now shows.",
                self.place.tab
            )),
        }
    }

    pub async fn report_element(&self, document: &Document, element: &FoundElement) {
        let mut frames = Vec::new();
        for (parent, child) in self
            .ancestors(document)
            .unwrap_or_default()
            .into_iter()
            .rev()
        {
            frames.push(
                parent
                    .call_script("framePath", json!([child]))
                    .await
                    .unwrap_or_default(),
            );
        }
        self.note_element(frames, element);
    }

    fn note_element(&self, frames: Vec<String>, element: &FoundElement) {
        let FoundElement {
            role,
            name,
            css,
            password,
            ..
        } = element.clone();
        let element = Element {
            locator: Locator {
                frames,
                role,
                name,
                css,
            },
            password,
        };
        self.result.edit(|result| {
            result
                .elements
                .pop_if(|last| last.locator.css == element.locator.css);
            result.elements.push(element);
        });
    }
}
