//! The requests and console lines that are tied to an action.

use sakshi_journal::{ActionId, Kind};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{ConsoleEntry, NetworkEntry, Result, Shown, verdict::cause::Cause};

/// An entry, and how it stands to an action.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Related<T> {
    #[serde(flatten)]
    pub entry: T,
    #[serde(flatten)]
    pub cause: Cause,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Correlation {
    pub network: Vec<Related<NetworkEntry>>,
    pub console: Vec<Related<ConsoleEntry>>,
    /// How many more entries were tied to the action than are listed.
    pub omitted: usize,
}

impl Shown {
    /// The first `limit` requests and the first `limit` console lines that are tied to an action.
    pub fn correlation(&self, action: ActionId, limit: usize) -> Result<Correlation> {
        self.introduced(action, |kind| matches!(kind, Kind::Command { .. }))?;
        let mut found = Correlation::default();
        for event in self.about(action.0)? {
            let event = event?;
            let (Kind::Fetch { evidence, .. } | Kind::Console { evidence, .. }) = event.kind else {
                continue;
            };
            let cause = Cause::of(self, evidence)?;
            match event.kind {
                Kind::Fetch { .. } if found.network.len() < limit => found.network.push(Related {
                    entry: self.network_entry(&event)?,
                    cause,
                }),
                Kind::Console { .. } if found.console.len() < limit => {
                    found.console.push(Related {
                        entry: self.console_entry(&event)?,
                        cause,
                    })
                }
                _ => found.omitted += 1,
            }
        }
        Ok(found)
    }
}
