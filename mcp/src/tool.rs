//! What a tool is: its name, description, schema, safety facts and handler, in one value.

use std::{str::FromStr, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};
use rmcp::model::ToolAnnotations;
use sakshi_journal::{
    Failure,
    command::{Arguments, Effect, ProfileCapture, SetVariable, StateCapture},
};
use sakshi_projections::{Action, Result, Shown};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{
    call::{Call, ToolError},
    reply::Reply,
    schema::Schema,
};

/// A family of tools, for clients that cap how many they take.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Group {
    Core,
    Page,
    Files,
    Http,
    Auth,
    Evidence,
}

impl Group {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl FromStr for Group {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let mut groups = Self::ALL.iter().copied();
        let known = groups.find(|group| group.name().eq_ignore_ascii_case(name.trim()));
        known.ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|group| group.name()).collect();
            format!(
                "there is no tool group {name:?}; the groups are {}",
                names.join(", ")
            )
        })
    }
}

/// The arguments of a tool.
pub(crate) trait Input: DeserializeOwned + JsonSchema + Send + 'static {}
impl<T: DeserializeOwned + JsonSchema + Send + 'static> Input for T {}

pub(crate) type ToolResult = Result<Reply, ToolError>;
pub(crate) type ReplyBuilder = fn(&Shown, &Action) -> Result<Reply>;
type Handler =
    Box<dyn Fn(Call, Value) -> Result<BoxFuture<'static, ToolResult>, Failure> + Send + Sync>;

pub(crate) struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub schema: Arc<Map<String, Value>>,
    /// Absent for a tool that only reads the record, which is all that a read-only server lists.
    pub effect: Option<Effect>,
    /// Fails at once if the arguments are wrong.
    pub handler: Handler,
    /// Present if the tool appends a command.
    pub command_reply: Option<ReplyBuilder>,
}

impl Tool {
    pub fn new<A: Input, F>(
        name: &'static str,
        effect: Option<Effect>,
        description: &'static str,
        run: impl Fn(Call, A) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = ToolResult> + Send + 'static,
    {
        let schema = Schema::of::<A>();
        Self {
            name,
            description,
            schema: schema.listed.clone(),
            effect,
            command_reply: None,
            handler: Box::new(move |call, arguments| {
                Ok(run(call, schema.parse(arguments)?).boxed())
            }),
        }
    }

    /// A tool that appends a command, and replies with its outcome.
    pub fn command<A: Input + Arguments>(description: &'static str) -> Self {
        Self::command_with::<A>(description, |shown, action| {
            Ok(Reply::of(crate::action::action_fields(shown, action)?))
        })
    }

    /// The same, with a reply of its own making.
    pub fn command_with<A: Input + Arguments>(
        description: &'static str,
        reply: ReplyBuilder,
    ) -> Self {
        let run = move |call: Call, arguments: A| call.command(arguments.into(), reply);
        Self {
            command_reply: Some(reply),
            ..Self::new(A::TOOL, Some(A::EFFECT), description, run)
        }
    }

    /// A tool that reads a projection.
    pub fn query<A: Input>(
        name: &'static str,
        description: &'static str,
        reply: fn(&Shown, A) -> Result<Reply>,
    ) -> Self {
        Self::new(name, None, description, move |call: Call, arguments: A| {
            call.query(move |shown| reply(shown, arguments))
        })
    }

    /// A hint that is left out means "may destroy" and "reaches the outside". Setting a variable
    /// replaces its value, and a capture adds to the project.
    pub fn listing(&self) -> rmcp::model::Tool {
        let hints = match self.effect {
            _ if self.name == SetVariable::TOOL => {
                ToolAnnotations::new().read_only(false).open_world(false)
            }
            _ if [StateCapture::TOOL, ProfileCapture::TOOL].contains(&self.name) => {
                ToolAnnotations::new().read_only(false).destructive(false)
            }
            None => ToolAnnotations::new().read_only(true).open_world(false),
            Some(Effect::Observes) => ToolAnnotations::new().read_only(true),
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
