//! One tool call's two ways to the journal: appending a command, and reading a projection.

use std::sync::Arc;

use sakshi_journal::{model::Refusal, *};
use sakshi_projections::{Action, Answer, Projection};
use serde_json::Value;

use crate::{reply::Reply, server::Desk, tool::Outcome};

/// A failure, with whatever else the agent should know of it.
pub(crate) struct Refused {
    pub failure: Failure,
    pub fields: Vec<(String, Value)>,
}

impl<E: Into<Failure>> From<E> for Refused {
    fn from(failure: E) -> Self {
        Self {
            failure: failure.into(),
            fields: Vec::new(),
        }
    }
}

pub(crate) struct Call {
    pub desk: Arc<Desk>,
    tool: &'static str,
    arguments: Value,
}

/// Tells the engine when the caller stops waiting.
struct Awaited<'a>(&'a Journal, Option<ActionId>);

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        self.1
            .map(|action| self.0.append(Kind::Cancelled { action }));
    }
}

impl Call {
    /// Runs the named tool. A call that is turned away is recorded too.
    pub async fn dispatch(desk: Arc<Desk>, name: &str, arguments: Value) -> Outcome {
        let tool = desk.tool(name);
        let begun = tool.clone().and_then(|tool| {
            (tool.handler)(
                Self {
                    desk: desk.clone(),
                    tool: tool.name,
                    arguments: arguments.clone(),
                },
                arguments.clone(),
            )
        });
        match begun {
            Ok(running) => running.await,
            // An unknown name is the caller's own text, which has no place in an open envelope.
            Err(failure) => Err(Self {
                desk: desk.clone(),
                tool: tool.map_or("unknown", |tool| tool.name),
                arguments,
            }
            .refuse(failure)),
        }
    }

    pub fn refuse(self, failure: Failure) -> Refused {
        let shown = self
            .desk
            .projector
            .now()
            .map_or(failure.clone(), |now| now.shown_failure(&failure));
        self.desk.audit(
            Kind::Refused {
                tool: self.tool.into(),
                code: failure.code,
            }
            .sealing(&Refusal {
                arguments: self.arguments,
                failure,
            }),
        );
        shown.into()
    }

    /// Appends a command, and builds the reply once its outcome is durable.
    pub async fn command(
        self,
        command: Command,
        reply: fn(&Projection, &Action) -> Answer<Reply>,
    ) -> Outcome {
        let journal = self
            .desk
            .journal
            .as_ref()
            .ok_or_else(crate::server::read_only)?;
        let mut ticket = journal.submit(&command, None)?;
        let mut awaited = Awaited(journal, Some(ticket.action));
        ticket.outcome().await?;
        awaited.1 = None;
        self.project(move |now| {
            let action = now.action(ticket.action)?;
            match action.report().and_then(|report| report.failure.as_ref()) {
                Some(failure) => Ok(Err(Refused {
                    failure: now.shown_failure(failure),
                    fields: vec![("browser_action_id".into(), action.id.to_string().into())],
                })),
                None => reply(now, &action).map(Ok),
            }
        })
        .await?
    }

    /// Reads a projection that holds all that has happened so far, and notes the read without
    /// waiting for the note.
    pub async fn query(
        self,
        reply: impl FnOnce(&Projection) -> Answer<Reply> + Send + 'static,
    ) -> Outcome {
        if let Some(journal) = &self.desk.journal {
            journal.flush().await?;
        }
        let answer = self.project(reply).await;
        self.desk.audit(
            Kind::Read {
                tool: self.tool.into(),
            }
            .sealing(&self.arguments),
        );
        Ok(answer?)
    }

    /// Queries decode and search, so they run off the threads that carry traffic.
    async fn project<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Projection) -> Answer<T> + Send + 'static,
    ) -> Answer<T> {
        let desk = self.desk.clone();
        let reading = tokio::task::spawn_blocking(move || {
            let now = desk.projector.now()?;
            read(&now).map_err(|failure| now.shown_failure(&failure))
        });
        reading
            .await
            .unwrap_or_else(|_| Err(Code::Internal.because("Reading the journal panicked.")))
    }
}
