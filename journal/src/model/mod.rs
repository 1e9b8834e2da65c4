//! The vocabulary of events: the types of their open fields and sealed payloads.

mod challenge;
mod engagement;
mod identity;
mod page;
mod result;
mod review;
mod wire;

pub use challenge::*;
pub use engagement::*;
pub use identity::*;
pub use page::*;
pub use result::*;
pub use review::*;
pub use wire::*;

/// Declares enums that are stored, and shown, as snake-case words.
macro_rules! words {
    ($(
        $(#[$doc:meta])*
        $name:ident { $($(#[$variant_doc:meta])* $variant:ident),* $(,)? }
    )*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "snake_case")]
        pub enum $name { $($(#[$variant_doc])* $variant),* }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )*};
}

pub(crate) use words;
