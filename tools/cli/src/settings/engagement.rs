//! What the operator says of the engagement, for the head of a report.

use sakshi_engine::control::Describe;
use sakshi_journal::model::Engagement;
use serde::{Deserialize, Serialize};

use super::file;
use crate::{error::Result, workspace::Workspace};

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(default)]
pub struct EngagementFlags {
    /// For whom the test is done
    #[arg(
        long,
        env = "SAKSHI_CLIENT",
        value_name = "TEXT",
        help_heading = "Report"
    )]
    client: Option<String>,
    /// Who does it
    #[arg(
        long,
        env = "SAKSHI_TESTER",
        value_name = "TEXT",
        help_heading = "Report"
    )]
    tester: Option<String>,
    /// Who allowed it, and in which document
    #[arg(
        long,
        env = "SAKSHI_AUTHORISATION",
        value_name = "TEXT",
        help_heading = "Report"
    )]
    #[arg(alias = "authorization")]
    authorisation: Option<String>,
    /// Your summary for the client
    #[arg(
        long,
        env = "SAKSHI_SUMMARY",
        value_name = "TEXT",
        help_heading = "Report"
    )]
    summary: Option<String>,
}

impl EngagementFlags {
    fn given(&self) -> Engagement {
        let flags = self.clone();
        Engagement {
            client: flags.client,
            tester: flags.tester,
            authorisation: flags.authorisation,
            summary: flags.summary,
        }
    }

    /// These flags and their variables, on top of the project's file.
    pub fn resolve(&self, workspace: &Workspace) -> Result<Describe> {
        let from_file = file::read(workspace.project.folder())?.engagement.given();
        let given = self.given();
        Ok(Describe(Engagement {
            client: given.client.or(from_file.client),
            tester: given.tester.or(from_file.tester),
            authorisation: given.authorisation.or(from_file.authorisation),
            summary: given.summary.or(from_file.summary),
        }))
    }
}
