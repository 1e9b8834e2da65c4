//! The ways in which a command can name an element.

use std::sync::Arc;

use sakshi_journal::{
    Code, Failure, Ref,
    command::{LoginControl, Target},
    model::Locator,
};

use crate::browser::document::{Document, LocalId};

/// A target that names exactly one thing.
#[derive(Clone)]
pub(crate) enum ElementQuery {
    /// An element that was found earlier in this command.
    Known(Arc<Document>, LocalId),
    Ref(Ref),
    Selector(String),
    Locator(Locator),
    Login(LoginControl),
    Focused,
}

impl ElementQuery {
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
