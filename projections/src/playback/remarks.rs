//! The account of a playback: each miss, and each answer that was not exact.

use std::fmt;

use sakshi_journal::ExchangeId;

use crate::{Shown, query::clipped};

/// Past this many different remarks, more are only counted.
const MAX_REMARKS: usize = 2000;
const URL_BYTES: usize = 300;

/// How an answer falls short of being the one that was recorded for this very request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fit {
    MadeUpValues(ExchangeId),
    Outdated(ExchangeId),
    NotRecorded,
    OnlyForOthers,
    OnlyAfterChange,
    NewWrite,
}

impl Fit {
    pub fn is_miss(self) -> bool {
        !matches!(self, Self::MadeUpValues(_) | Self::Outdated(_))
    }
}

impl fmt::Display for Fit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MadeUpValues(id) => write!(f, "as {id}, but for a time or a random value"),
            Self::Outdated(id) => write!(f, "as {id}, which is from before a change to the target"),
            Self::NotRecorded => f.write_str("nothing was recorded for this request"),
            Self::OnlyForOthers => f.write_str("this was recorded only for another identity"),
            Self::OnlyAfterChange => {
                f.write_str("this was recorded only after a later change to the target")
            }
            Self::NewWrite => f.write_str("this change was not made at this step"),
        }
    }
}

#[derive(Clone)]
pub struct Remark {
    pub method: String,
    pub url: String,
    pub fit: Fit,
    pub count: usize,
}

/// Its totals count requests and messages.
#[derive(Clone, Default)]
pub struct Remarks {
    pub exact: usize,
    pub inexact: usize,
    pub misses: usize,
    /// The one that came up last is last.
    list: Vec<Remark>,
}

impl Remarks {
    /// Without a `fit`, the answer was exact.
    pub(super) fn add(&mut self, method: &str, url: &str, fit: Option<Fit>) {
        let Some(fit) = fit else {
            self.exact += 1;
            return;
        };
        match fit.is_miss() {
            true => self.misses += 1,
            false => self.inexact += 1,
        }
        let is_same =
            |remark: &Remark| remark.fit == fit && remark.method == method && remark.url == url;
        let earlier = self.list.iter().position(is_same);
        let count = earlier.map_or(0, |at| self.list.remove(at).count) + 1;
        if self.list.len() < MAX_REMARKS {
            self.list.push(Remark {
                method: method.into(),
                url: url.into(),
                fit,
                count,
            });
        }
    }

    /// The remarks, with their URLs masked.
    pub fn shown(&self, shown: &Shown) -> Vec<Remark> {
        let masked = |remark: &Remark| Remark {
            url: clipped(shown.url(&remark.url), URL_BYTES),
            ..remark.clone()
        };
        self.list.iter().map(masked).collect()
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}: {}", self.method, self.url, self.fit)?;
        match self.count {
            1 => Ok(()),
            count => write!(f, " ({count} times)"),
        }
    }
}
