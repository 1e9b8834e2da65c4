//! Which requests and console lines an action caused, judged from the evidence on their events.

use sakshi_journal::{model::*, *};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Answer, ConsoleEntry, List, NetworkEntry, Projection, projection::ALL};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Relation {
    Caused,
    Background,
    Unknown,
}

/// An entry, and how it stands to an action.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Related<T> {
    #[serde(flatten)]
    pub entry: T,
    pub relation: Relation,
    pub basis: &'static str,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Correlation {
    pub network: Vec<Related<NetworkEntry>>,
    pub console: Vec<Related<ConsoleEntry>>,
    /// How many more entries were tied to the action than are listed.
    pub omitted: usize,
}

impl Projection {
    /// An initiator that also fires between actions comes first: a fast poll often lands inside a
    /// click.
    pub fn relate(&self, evidence: Evidence) -> Answer<(Relation, &'static str)> {
        if let Some(initiator) = evidence.initiator
            && self
                .view
                .list(List::Idle(initiator).number(), ALL)?
                .next()
                .is_some()
        {
            return Ok((
                Relation::Background,
                "its initiator also fires between actions",
            ));
        }
        Ok(match evidence.link {
            Some(Link::Dispatch) => (Relation::Caused, "issued while the input was dispatched"),
            Some(Link::Navigation) => (
                Relation::Caused,
                "part of the navigation that the action began",
            ),
            Some(Link::Redirect) => (
                Relation::Caused,
                "redirected from a request that the action caused",
            ),
            Some(Link::Initiator) => (
                Relation::Caused,
                "its initiator descends from code that the action ran",
            ),
            None => (Relation::Unknown, "it only overlaps the action in time"),
        })
    }

    /// The first `limit` requests and the first `limit` console lines that are tied to an action.
    pub fn correlation(&self, action: ActionId, limit: usize) -> Answer<Correlation> {
        self.introduced(action.0, action, |kind| {
            matches!(kind, Kind::Command { .. })
        })?;
        let mut found = Correlation::default();
        for event in self.about(action.0)? {
            let event = event?;
            let (Kind::Fetch { evidence, .. } | Kind::Console { evidence, .. }) = event.kind else {
                continue;
            };
            let (relation, basis) = self.relate(evidence)?;
            match event.kind {
                Kind::Fetch { .. } if found.network.len() < limit => found.network.push(Related {
                    entry: self.network_entry(&event)?,
                    relation,
                    basis,
                }),
                Kind::Console { .. } if found.console.len() < limit => {
                    found.console.push(Related {
                        entry: self.console_entry(&event)?,
                        relation,
                        basis,
                    })
                }
                _ => found.omitted += 1,
            }
        }
        Ok(found)
    }
}
