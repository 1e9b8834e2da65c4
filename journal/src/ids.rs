//! Ids. Each is the sequence number of the event that introduced the thing, behind a prefix that
//! names its kind, so no id is ever reused and a lookup by id needs no index.

use std::{borrow::Cow, fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// The position of an event in the journal, counted from 1.
pub type Seq = u64;

/// Text that is not an id of the expected kind.
#[derive(Debug, thiserror::Error)]
#[error("expected {noun} such as {prefix}12, not {found:?}")]
pub struct WrongId {
    noun: &'static str,
    prefix: &'static str,
    found: String,
}

macro_rules! ids {
    ($($name:ident $prefix:literal $noun:literal,)*) => {$(
        #[doc = concat!("Holds ", $noun, ".")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u64);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, concat!($prefix, "{}"), self.0)
            }
        }

        impl FromStr for $name {
            type Err = WrongId;

            fn from_str(text: &str) -> Result<Self, WrongId> {
                let wrong = || WrongId { noun: $noun, prefix: $prefix, found: text.chars().take(80).collect() };
                let digits = text.strip_prefix($prefix).filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
                digits.and_then(|digits| digits.parse().ok()).map(Self).ok_or_else(wrong)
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
                schemars::json_schema!({"type": "string"})
            }
        }
    )*};
}

ids! {
    ActionId "act_" "an action id",
    ArtifactId "art_" "an artifact id",
    ContextId "ctx_" "a context id",
    DownloadId "dl_" "a download id",
    ExchangeId "http_" "a history id",
    JourneyId "journey_" "a journey id",
    ProfileId "profile_" "a profile id",
    SessionId "replay_" "a replay session id",
    SnapshotId "snap_" "a snapshot id",
    StateId "auth_" "an auth state id",
    TabId "tab_" "a tab id",
    TakeoverId "takeover_" "a takeover id",
    TraceId "trace_" "a trace id",
    VariableId "env_" "a variable id",
    Ref "e" "an element ref",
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
