//! One tool call's two ways to the journal: appending a command, and reading a projection.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use sakshi_journal::{ActionId, ClientId, Code, Command, Failure, model::Refusal};
use sakshi_projections::{Result, Shown};
use serde_json::Value;

use crate::{
    clients::Place,
    reply::Reply,
    server::ServerState,
    tool::{ReplyBuilder, ToolResult},
};

/// A failure, with whatever else the agent should know of it.
pub(crate) struct ToolError {
    pub failure: Failure,
    pub fields: Vec<(String, Value)>,
}

impl<E: Into<Failure>> From<E> for ToolError {
    fn from(failure: E) -> Self {
        Self {
            failure: failure.into(),
            fields: Vec::new(),
        }
    }
}

pub(crate) struct Call {
    pub state: Arc<ServerState>,
    pub client: ClientId,
    /// A step of another call has none, since that call keeps its own meanwhile.
    place: Option<Place>,
    tool: &'static str,
    arguments: Value,
}

impl Call {
    /// Runs the named tool. A call that is turned away is recorded too.
    pub async fn dispatch(
        state: Arc<ServerState>,
        client: ClientId,
        place: Option<Place>,
        name: &str,
        arguments: Value,
    ) -> ToolResult {
        let tool = state.tool(name);
        let call = |place| Self {
            state: state.clone(),
            client,
            place,
            // An unknown name is the caller's own text, which has no place in an open envelope.
            tool: tool.as_ref().map_or("unknown", |tool| tool.name),
            arguments: arguments.clone(),
        };
        let begun = tool
            .clone()
            .and_then(|tool| (tool.handler)(call(place), arguments.clone()));
        match begun {
            Ok(running) => running.await,
            Err(failure) => Err(call(None).refuse(failure)),
        }
    }

    /// Waits until the client's earlier calls have appended their commands.
    pub async fn wait_for_earlier_calls(&mut self) {
        if let Some(place) = &mut self.place {
            place.reach_front().await;
        }
    }

    pub fn refuse(self, failure: Failure) -> ToolError {
        let masked = match self.state.redactor.now() {
            Ok(shown) => shown.failure(failure.clone()),
            Err(_) => failure.clone(),
        };
        if let Some(sender) = &self.state.sender {
            sender.note_refusal(
                self.tool,
                &Refusal {
                    arguments: self.arguments,
                    failure,
                },
            );
        }
        masked.into()
    }

    /// Appends a command, and builds the reply once its outcome is durable.
    pub async fn command(mut self, command: Command, reply: ReplyBuilder) -> ToolResult {
        // A recovery is what frees an earlier call that is stuck.
        if !matches!(command, Command::Recover(_)) {
            self.wait_for_earlier_calls().await;
        }
        let sender = self
            .state
            .sender
            .as_ref()
            .ok_or_else(crate::server::read_only)?;
        let mut ticket = sender.submit(&command, self.client)?;
        self.place = None;
        let waiting = self.state.running.add(ticket.action, self.client, sender);
        let outcome = ticket.outcome().await?;
        waiting.end();
        Self::read(self.state.clone(), move |shown| {
            command_reply(&shown.up_to(outcome), ticket.action, reply)
        })
        .await?
    }

    /// Reads a projection that holds all that has happened so far, and notes the read without
    /// waiting for the note.
    pub async fn query(
        mut self,
        reply: impl FnOnce(&Shown) -> Result<Reply> + Send + 'static,
    ) -> ToolResult {
        self.place = None;
        if let Some(sender) = &self.state.sender {
            sender.flush().await?;
        }
        let reply = Self::read(self.state.clone(), reply).await;
        self.state.note_read(self.tool, &self.arguments);
        Ok(reply?)
    }

    /// Like [`Call::query`], once `is_ready` holds or `time` has passed.
    pub async fn query_when(
        mut self,
        time: Duration,
        is_ready: impl Fn(&Shown) -> Result<bool> + Clone + Send + 'static,
        reply: impl FnOnce(&Shown) -> Result<Reply> + Send + 'static,
    ) -> ToolResult {
        const LOOK_EVERY: Duration = Duration::from_millis(50);
        self.place = None;
        let deadline = Instant::now() + time;
        while Instant::now() < deadline && !Self::read(self.state.clone(), is_ready.clone()).await?
        {
            tokio::time::sleep(LOOK_EVERY).await;
        }
        self.query(reply).await
    }

    /// Queries decode and search, so they run off the threads that carry traffic.
    async fn read<T: Send + 'static>(
        state: Arc<ServerState>,
        read: impl FnOnce(&Shown) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let reading = tokio::task::spawn_blocking(move || {
            let shown = state.redactor.now()?;
            read(&shown).map_err(|failure| shown.failure(failure))
        });
        reading
            .await
            .unwrap_or_else(|_| Err(Code::Internal.because("Reading the journal panicked.")))
    }
}

/// Builds a command's reply. `shown` ends at the outcome, so it can be built again at any time.
pub(crate) fn command_reply(
    shown: &Shown,
    id: ActionId,
    reply: ReplyBuilder,
) -> Result<ToolResult> {
    let action = shown.action(id)?;
    match action
        .result
        .as_ref()
        .and_then(|result| result.failure.clone())
    {
        Some(failure) => Ok(Err(ToolError {
            failure,
            fields: vec![("browser_action_id".into(), id.to_string().into())],
        })),
        None => reply(shown, &action).map(Ok),
    }
}
