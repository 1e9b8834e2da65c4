//! Ids. Each is the sequence number of the event that introduced the thing, behind a prefix that
//! names its kind, so no id is ever reused and a lookup by id needs no index.

use std::{borrow::Cow, fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{
    Code, Failure,
    command::{Argument, Declared, Visitor},
};

/// The position of an event in the journal, counted from 1.
pub type Seq = u64;

/// Text that is not an id of the expected kind.
#[derive(Debug, thiserror::Error)]
#[error("expected {} such as {}12, not {found:?}", kind.noun(), kind.prefix())]
pub struct WrongId {
    kind: IdKind,
    found: String,
}

/// An id of any kind.
pub trait Id: Copy + fmt::Display {
    const KIND: IdKind;

    fn seq(self) -> Seq;

    /// The failure for an id that the project does not have.
    fn not_found(self) -> Failure {
        let failure = Code::NotFound.because(format!("This project has no {self}."));
        Self::KIND.pointing_to_source(failure)
    }
}

impl IdKind {
    /// The position in an id of this kind.
    pub fn parse(self, text: &str) -> Result<Seq, WrongId> {
        text.strip_prefix(self.prefix())
            .filter(|digits| digits.starts_with(|first: char| first.is_ascii_digit()))
            .and_then(|digits| digits.parse().ok())
            .ok_or_else(|| WrongId {
                kind: self,
                found: text.chars().take(80).collect(),
            })
    }

    /// Makes the failure's next step the tool that gives such ids.
    pub fn pointing_to_source(self, failure: Failure) -> Failure {
        failure.then(format!("Use an id that {} gives.", self.source()))
    }
}

macro_rules! ids {
    ($($name:ident $kind:ident $prefix:literal $noun:literal $source:literal,)*) => {
        /// The kinds of id. A schema names one as its `format`, such as `tab`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
        #[strum(serialize_all = "snake_case")]
        pub enum IdKind { $($kind,)* }

        impl IdKind {
            fn prefix(self) -> &'static str {
                match self { $(Self::$kind => $prefix,)* }
            }

            fn noun(self) -> &'static str {
                match self { $(Self::$kind => $noun,)* }
            }

            fn source(self) -> &'static str {
                match self { $(Self::$kind => $source,)* }
            }
        }

        $(id!($name $kind $prefix $noun);)*
    };
}

macro_rules! id {
    ($name:ident $kind:ident $prefix:literal $noun:literal) => {
        #[doc = concat!("Holds ", $noun, ".")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u64);

        impl Id for $name {
            const KIND: IdKind = IdKind::$kind;

            fn seq(self) -> Seq {
                self.0
            }
        }

        impl Declared for $name {
            fn visit(&mut self, visitor: &mut Visitor<'_>) {
                visitor(Argument::Id(Self::KIND, &mut self.0));
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, concat!($prefix, "{}"), self.0)
            }
        }

        impl FromStr for $name {
            type Err = WrongId;

            fn from_str(text: &str) -> Result<Self, WrongId> {
                Self::KIND.parse(text).map(Self)
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_str(Parsed(std::marker::PhantomData))
            }
        }

        impl schemars::JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                let format: &str = Self::KIND.into();
                schemars::json_schema!({"type": "string", "format": format})
            }
        }
    };
}

ids! {
    ActionId Action "act_" "an action id" "ogma_search_journal",
    ArtifactId Artifact "art_" "an artifact id" "ogma_list_hosted_files",
    ContextId Context "ctx_" "a context id" "ogma_browser_get_tabs",
    DownloadId Download "dl_" "a download id" "ogma_browser_download_status",
    ExchangeId Exchange "http_" "a history id" "ogma_search_http_history",
    FindingId Finding "finding_" "a finding id" "ogma_search_findings",
    JourneyId Journey "journey_" "a journey id" "ogma_auth_journey_record",
    ProfileId Profile "profile_" "a profile id" "ogma_auth_capture_profile",
    SessionId Session "replay_" "a replay session id" "ogma_create_replay_session_from_history",
    SnapshotId Snapshot "snap_" "a snapshot id" "ogma_browser_snapshot",
    StateId State "auth_" "an auth state id" "ogma_browser_auth_state_capture",
    TabId Tab "tab_" "a tab id" "ogma_browser_get_tabs",
    TakeoverId Takeover "takeover_" "a takeover id" "ogma_browser_human_takeover_status",
    TraceId Trace "trace_" "a trace id" "ogma_browser_trace_start",
    VariableId Variable "env_" "a variable id" "ogma_list_env_vars",
    Ref Element "e" "an element ref" "ogma_browser_snapshot",
}

/// Reads a string through `FromStr`, without copying it.
struct Parsed<T>(std::marker::PhantomData<T>);

impl<T: FromStr<Err = WrongId>> de::Visitor<'_> for Parsed<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an id")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }
}

/// One MCP client of a running server. They are numbered from 1 at each start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ClientId(pub u64);
