//! From a command's target to an element in one of the tab's documents, waiting for it if need be.

use std::{sync::Arc, time::Duration};

use sakshi_journal::{command::Target, model::*, *};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Document, Found, Obstacle, Page, document::LocalId};
use crate::browser::cause::Phase;

const FIRST_RETRY: Duration = Duration::from_millis(10);
const LONGEST_RETRY: Duration = Duration::from_millis(100);

/// A target that names exactly one thing.
#[derive(Clone)]
pub(crate) enum Wanted {
    /// An element that was found earlier in this command.
    Known(Arc<Document>, LocalId),
    Ref(Ref),
    Selector(String),
    Locator(Locator),
    Login(command::LoginControl),
    Focused,
}

impl Wanted {
    pub fn optional(target: &Target) -> Result<Option<Self>, Failure> {
        match target.clone() {
            Target {
                locator: Some(locator),
                ..
            } => Ok(Some(Self::Locator(locator))),
            Target {
                element_ref: Some(_),
                selector: Some(_),
                ..
            } => Err(Code::InvalidArgument.because("Give `element_ref` or `selector`, not both.")),
            Target {
                element_ref,
                selector,
                login,
                ..
            } => Ok(element_ref
                .map(Self::Ref)
                .or(selector.map(Self::Selector))
                .or(login.map(Self::Login))),
        }
    }

    pub fn required(target: &Target) -> Result<Self, Failure> {
        Self::optional(target)?.ok_or_else(|| {
            Code::InvalidArgument.because("Give `element_ref` (from a snapshot) or `selector`.")
        })
    }
}

/// An element, and the page script's answer about it.
pub(crate) struct Located<T> {
    pub document: Arc<Document>,
    pub element: Found,
    pub answer: T,
}

impl<T> Located<T> {
    pub fn again(&self) -> Wanted {
        Wanted::Known(self.document.clone(), self.element.id)
    }
}

#[derive(Deserialize)]
struct Answered<T> {
    element: Found,
    #[serde(flatten)]
    answer: T,
}

/// Spaces out the attempts at something that the page may yet allow.
pub(crate) struct Patience {
    deadline: Instant,
    pause: Duration,
    pub attempt: u32,
}

impl Patience {
    /// Returns false once the deadline has passed.
    pub async fn wait(&mut self) -> bool {
        if Instant::now() >= self.deadline {
            return false;
        }
        tokio::time::sleep_until(self.deadline.min(Instant::now() + self.pause)).await;
        (self.pause, self.attempt) = (LONGEST_RETRY.min(self.pause * 2), self.attempt + 1);
        true
    }
}

impl Page<'_> {
    pub fn patience(&self) -> Patience {
        Patience {
            deadline: self.deadline,
            pause: FIRST_RETRY,
            attempt: 0,
        }
    }

    /// Calls a function of the page script on the target, until it has no obstacle or time is up.
    /// The element goes into the command's report.
    pub async fn on_element<T: DeserializeOwned>(
        &self,
        wanted: &Wanted,
        function: &str,
        more: Value,
    ) -> Result<Located<T>, Failure> {
        self.persist(wanted, function, more, None).await
    }

    /// Like [`Page::on_element`], for a function that fires the page's handlers: what they do is
    /// the action's doing.
    pub async fn act_on_element<T: DeserializeOwned>(
        &self,
        wanted: &Wanted,
        function: &str,
        more: Value,
    ) -> Result<Located<T>, Failure> {
        self.persist(wanted, function, more, Some(Phase::Dispatching))
            .await
    }

    async fn persist<T: DeserializeOwned>(
        &self,
        wanted: &Wanted,
        function: &str,
        more: Value,
        phase: Option<Phase>,
    ) -> Result<Located<T>, Failure> {
        let mut patience = self.patience();
        loop {
            phase.inspect(|phase| self.enter(*phase));
            match self.try_on_element(wanted, function, &more).await {
                Ok(located) => {
                    self.report_element(&located.document, &located.element)
                        .await;
                    return Ok(located);
                }
                Err(obstacle) => {
                    phase.inspect(|_| self.enter(Phase::Preparing));
                    self.endure(obstacle, &mut patience).await?;
                }
            }
        }
    }

    /// Waits before another attempt, or gives up with the obstacle.
    pub async fn endure(&self, obstacle: Obstacle, patience: &mut Patience) -> Result<(), Failure> {
        if obstacle.retry && patience.wait().await {
            return Ok(());
        }
        if let Some(element) = obstacle.element {
            self.note_element(Vec::new(), &element);
        }
        Err(obstacle.failure)
    }

    pub async fn try_on_element<T: DeserializeOwned>(
        &self,
        wanted: &Wanted,
        function: &str,
        more: &Value,
    ) -> Result<Located<T>, Obstacle> {
        let (document, target) = self.address(wanted).await?;
        let arguments = std::iter::once(target)
            .chain(more.as_array().into_iter().flatten().cloned())
            .collect();
        let mut answer: Value = document.ask(function, arguments).await?;
        if function == "resolve" {
            answer = json!({"element": answer});
        }
        let Answered { element, answer } = serde_json::from_value(answer).map_err(|error| {
            Code::Internal.because(format!("The page script's answer cannot be read: {error}."))
        })?;
        Ok(Located {
            document,
            element,
            answer,
        })
    }

    /// The document that holds the target, and how to name it there.
    pub async fn address(&self, wanted: &Wanted) -> Result<(Arc<Document>, Value), Obstacle> {
        Ok(match wanted {
            Wanted::Known(document, id) => (document.clone(), json!({"id": id})),
            Wanted::Ref(element_ref) => {
                let found = self.with(|tab| {
                    tab.documents().find_map(|document| {
                        Some((document.clone(), document.local(*element_ref)?))
                    })
                })?;
                let (document, id) = found.ok_or_else(|| self.stale(*element_ref))?;
                (document, json!({"id": id}))
            }
            Wanted::Selector(selector) => {
                (self.main_document().await?, json!({"selector": selector}))
            }
            Wanted::Login(control) => (self.main_document().await?, json!({"login": control})),
            Wanted::Locator(Locator {
                frames,
                role,
                name,
                css,
            }) => {
                let mut document = self.main_document().await?;
                for path in frames {
                    document.brief(self.child_frames(&document)).await?;
                    document = self
                        .child_document(&document.ask::<String>("frameAt", json!([path])).await?)?;
                }
                document.brief(Vec::new()).await?;
                (
                    document,
                    json!({"locator": {"role": role, "name": name, "css": css}}),
                )
            }
            Wanted::Focused => {
                let (mut document, target) =
                    (self.main_document().await?, json!({"focused": true}));
                loop {
                    document.adopt_frames(self.child_frames(&document)).await?;
                    match document
                        .ask::<Found>("resolve", json!([target]))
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

    fn child_document(&self, frame: &str) -> Result<Arc<Document>, Obstacle> {
        let loading = || Obstacle {
            retry: true,
            ..Code::ElementNotFound
                .because("The element's frame has not loaded.")
                .into()
        };
        self.with(|tab| tab.document(frame))?.ok_or_else(loading)
    }

    pub fn child_frames(&self, document: &Document) -> Vec<String> {
        let children = |tab: &mut crate::browser::state::Tab| {
            tab.frames
                .iter()
                .filter(|(_, frame)| frame.parent.as_ref() == Some(&document.frame))
                .map(|(id, _)| id.clone())
                .collect()
        };
        self.with(children).unwrap_or_default()
    }

    /// The documents around this one, innermost first, each with the id of its child on the way.
    pub fn ancestors(&self, document: &Document) -> Result<Vec<(Arc<Document>, String)>, Failure> {
        self.with(|tab| {
            let (mut chain, mut child) = (Vec::new(), document.frame.clone());
            while child != tab.target && chain.len() < tab.frames.len() {
                let parent = tab.document(tab.frames.get(&child)?.parent.as_ref()?)?;
                chain.push((
                    parent.clone(),
                    std::mem::replace(&mut child, parent.frame.clone()),
                ));
            }
            Some(chain)
        })?
        .ok_or_else(|| Code::StaleSnapshot.because("The element's frame is no longer in the page."))
    }

    pub async fn report_element(&self, document: &Document, element: &Found) {
        let mut frames = Vec::new();
        for (parent, child) in self
            .ancestors(document)
            .unwrap_or_default()
            .into_iter()
            .rev()
        {
            frames.push(
                parent
                    .ask("framePath", json!([child]))
                    .await
                    .unwrap_or_default(),
            );
        }
        self.note_element(frames, element);
    }

    fn note_element(&self, frames: Vec<String>, element: &Found) {
        let Found {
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
        self.run.note(|report| {
            report
                .elements
                .pop_if(|last| last.locator.css == element.locator.css);
            report.elements.push(element);
        });
    }
}
