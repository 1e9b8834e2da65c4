//! Whether an action caused a request or a console line, judged from the evidence on its event.

use sakshi_journal::model::{Evidence, Link};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Envelopes, List, Result};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Relation {
    Caused,
    Background,
    Unknown,
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Cause {
    pub relation: Relation,
    pub basis: &'static str,
}

impl Cause {
    /// An initiator that also fires between actions comes first: a fast poll often lands inside a
    /// click.
    pub fn of(journal: &Envelopes, evidence: Evidence) -> Result<Self> {
        if let Some(initiator) = evidence.initiator
            && journal.has_any(List::Idle(initiator))?
        {
            return Ok(Self {
                relation: Relation::Background,
                basis: "its initiator also fires between actions",
            });
        }
        let Some(link) = evidence.link else {
            return Ok(Self {
                relation: Relation::Unknown,
                basis: "it only overlaps the action in time",
            });
        };
        let basis = match link {
            Link::Dispatch => "issued while the input was dispatched",
            Link::Navigation => "part of the navigation that the action began",
            Link::Redirect => "redirected from a request that the action caused",
            Link::Initiator => "its initiator descends from code that the action ran",
        };
        Ok(Self {
            relation: Relation::Caused,
            basis,
        })
    }

    pub fn is_caused(self) -> bool {
        self.relation == Relation::Caused
    }
}
