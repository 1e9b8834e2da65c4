//! What each argument of a command is, so that masks and reruns never go by a field's name.
//!
//! An argument is declared by its type, or by `=> role` after it, where `role` is a function here.

use std::collections::BTreeMap;

use super::{
    Button, ColorScheme, Condition, DialogAnswer, HistoryMove, LoginControl, Modifier, PopupStep,
    ResultDetail, StepKind, Target,
};
use crate::{
    ContextId, IdKind, Seq, TabId,
    model::{FindingStatus, Locator, Severity},
};

/// One argument, to be read or changed.
pub enum Argument<'a> {
    Id(IdKind, &'a mut Seq),
    /// The tab to work in. Without one, it is the active tab.
    Tab(&'a mut Option<TabId>),
    /// The context to work in. Without one, it is the active context.
    Context(&'a mut Option<ContextId>),
    /// The element to act on. Its own fields follow.
    Target(&'a mut Target),
    Timeout(&'a mut Option<u64>),
    Text(TextUse, &'a mut String),
    Header {
        name: &'a mut String,
        value: &'a mut String,
    },
    /// A field of a form, a query or a JSON object.
    Field {
        name: &'a mut String,
        value: &'a mut String,
    },
}

/// What becomes of an argument's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextUse {
    /// It stays in Sakshi: a name, a note, a selector, something to wait for.
    Kept,
    Url,
    /// It is typed into a field, which may be a password field.
    Typed,
    /// One key or shortcut, which may be a character of a password.
    Key,
    Body,
    /// The value of a variable, which may be a secret one.
    Variable,
    /// It reaches the page or the target in some other way.
    Sent,
    /// It lets one previewed request be sent.
    Confirmation,
}

pub type Visitor<'v> = dyn FnMut(Argument<'_>) + 'v;

/// Arguments, or one of them.
pub trait Declared {
    fn visit(&mut self, visitor: &mut Visitor<'_>);
}

impl Declared for String {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        visitor(Argument::Text(TextUse::Kept, self));
    }
}

impl<T: Declared> Declared for Option<T> {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        if let Some(given) = self {
            given.visit(visitor);
        }
    }
}

impl<T: Declared> Declared for Vec<T> {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        for item in self {
            item.visit(visitor);
        }
    }
}

impl Declared for Locator {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        self.frames.visit(visitor);
        self.name.visit(visitor);
        self.css.visit(visitor);
    }
}

macro_rules! neither_id_nor_text {
    ($($type:ty),* $(,)?) => {$(
        impl Declared for $type {
            fn visit(&mut self, _: &mut Visitor<'_>) {}
        }
    )*};
}

neither_id_nor_text!(bool, u8, u16, u32, u64, usize, f64);
neither_id_nor_text!(Button, Condition, DialogAnswer, HistoryMove, LoginControl);
neither_id_nor_text!(Modifier, PopupStep, ResultDetail, StepKind);
neither_id_nor_text!(ColorScheme, FindingStatus, Severity);

macro_rules! text_roles {
    ($($role:ident $use:ident,)*) => {$(
        pub(super) fn $role(texts: &mut impl Declared, visitor: &mut Visitor<'_>) {
            texts.visit(&mut |argument| match argument {
                Argument::Text(_, text) => visitor(Argument::Text(TextUse::$use, text)),
                other => visitor(other),
            });
        }
    )*};
}

text_roles! {
    url Url,
    typed Typed,
    key Key,
    body Body,
    variable Variable,
    sent Sent,
    confirmation Confirmation,
}

pub(super) fn tab(tab: &mut Option<TabId>, visitor: &mut Visitor<'_>) {
    visitor(Argument::Tab(tab));
    tab.visit(visitor);
}

pub(super) fn context(context: &mut Option<ContextId>, visitor: &mut Visitor<'_>) {
    visitor(Argument::Context(context));
    context.visit(visitor);
}

pub(super) fn target(target: &mut Target, visitor: &mut Visitor<'_>) {
    visitor(Argument::Target(target));
    target.visit(visitor);
}

pub(super) fn timeout(timeout: &mut Option<u64>, visitor: &mut Visitor<'_>) {
    visitor(Argument::Timeout(timeout));
}

type Pairs = Option<BTreeMap<String, String>>;

pub(super) fn headers(pairs: &mut Pairs, visitor: &mut Visitor<'_>) {
    visit_pairs(pairs, |name, value| {
        visitor(Argument::Header { name, value })
    });
}

pub(super) fn fields(pairs: &mut Pairs, visitor: &mut Visitor<'_>) {
    visit_pairs(pairs, |name, value| {
        visitor(Argument::Field { name, value })
    });
}

fn visit_pairs(pairs: &mut Pairs, mut visit: impl FnMut(&mut String, &mut String)) {
    let Some(pairs) = pairs else { return };
    for (mut name, mut value) in std::mem::take(pairs) {
        visit(&mut name, &mut value);
        pairs.insert(name, value);
    }
}
