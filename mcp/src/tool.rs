//! What a tool is: its name, description, schema, safety facts and handler, in one value.

use std::{str::FromStr, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};
use rmcp::model::ToolAnnotations;
use sakshi_journal::{
    Failure,
    command::{Arguments, Effect},
};
use sakshi_projections::{Action, Answer, Projection};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{
    call::{Call, Refused},
    reply::Reply,
    schema,
};

/// A family of tools, for clients that cap how many they take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group {
    Core,
    Page,
    Files,
    Http,
    Auth,
    Evidence,
}

impl Group {
    pub const ALL: [Self; 6] = [
        Self::Core,
        Self::Page,
        Self::Files,
        Self::Http,
        Self::Auth,
        Self::Evidence,
    ];

    pub fn name(self) -> &'static str {
        ["core", "page", "files", "http", "auth", "evidence"][self as usize]
    }
}

impl FromStr for Group {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let known = Self::ALL
            .into_iter()
            .find(|group| group.name().eq_ignore_ascii_case(name.trim()));
        known.ok_or_else(|| {
            format!(
                "there is no tool group {name:?}; the groups are {}",
                Self::ALL.map(Self::name).join(", ")
            )
        })
    }
}

/// The arguments of a tool.
pub(crate) trait Input: DeserializeOwned + JsonSchema + Send + 'static {}
impl<T: DeserializeOwned + JsonSchema + Send + 'static> Input for T {}

pub(crate) type Outcome = Result<Reply, Refused>;
type Handler =
    Box<dyn Fn(Call, Value) -> Result<BoxFuture<'static, Outcome>, Failure> + Send + Sync>;

pub(crate) struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub schema: Arc<Map<String, Value>>,
    /// Absent for a tool that only reads the record, which is all that a read-only server lists.
    pub effect: Option<Effect>,
    /// Fails at once if the arguments are wrong.
    pub handler: Handler,
}

impl Tool {
    pub fn new<A: Input, F>(
        name: &'static str,
        effect: Option<Effect>,
        description: &'static str,
        run: impl Fn(Call, A) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Outcome> + Send + 'static,
    {
        let schema = Arc::new(schema::of::<A>());
        let own = schema.clone();
        Self {
            name,
            description,
            schema,
            effect,
            handler: Box::new(move |call, arguments| {
                Ok(run(call, schema::parse(&own, arguments)?).boxed())
            }),
        }
    }

    /// A tool that appends a command, and replies with its outcome.
    pub fn command<A: Input + Arguments>(description: &'static str) -> Self {
        Self::command_with::<A>(description, |now, action| {
            Ok(Reply::of(crate::reply::action_fields(now, action)?))
        })
    }

    /// The same, with a reply of its own making.
    pub fn command_with<A: Input + Arguments>(
        description: &'static str,
        reply: fn(&Projection, &Action) -> Answer<Reply>,
    ) -> Self {
        Self::new(
            A::TOOL,
            Some(A::EFFECT),
            description,
            move |call: Call, arguments: A| call.command(arguments.into(), reply),
        )
    }

    /// A tool that reads a projection.
    pub fn query<A: Input>(
        name: &'static str,
        description: &'static str,
        reply: fn(&Projection, A) -> Answer<Reply>,
    ) -> Self {
        Self::new(name, None, description, move |call: Call, arguments: A| {
            call.query(move |now| reply(now, arguments))
        })
    }

    pub fn listing(&self) -> rmcp::model::Tool {
        let hints = match self.effect {
            None | Some(Effect::Observes) => ToolAnnotations::new().read_only(true),
            Some(Effect::Notes) => ToolAnnotations::new()
                .read_only(false)
                .destructive(false)
                .open_world(false),
            Some(Effect::Acts | Effect::RunsScript | Effect::Resumes) => {
                ToolAnnotations::new().read_only(false)
            }
        };
        rmcp::model::Tool::new(self.name, self.description, self.schema.clone())
            .with_annotations(hints)
    }
}
