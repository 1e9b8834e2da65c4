//! The operator in command: pausing, stopping, answering for a write, and changing the terms.

use std::time::Duration;

use sakshi_journal::{
    Code, ExchangeId, Failure, Kind, kind,
    model::{Approval, Launch},
};
use sakshi_projections::Record;
use serde::{Deserialize, Serialize};

use super::requests::{Request, RequestContext};
use crate::Settings;

/// What these flags set up cannot change while a server runs.
const FIXED_FLAGS: [&str; 8] = [
    "--browser",
    "--headed",
    "--http",
    "--no-sandbox",
    "--proxy-port",
    "--read-only",
    "--reveal-credentials",
    "--tools",
];

/// Reads the settings as a start would now.
pub type SettingsReader = Box<dyn Fn() -> Result<FreshSettings, Failure> + Send + Sync>;

pub struct FreshSettings {
    pub settings: Settings,
    pub launch: Launch,
    /// The flags and variables that take the place of what the file says.
    pub overriding: Vec<String>,
}

/// Holds all traffic and actions, in the running server and in any later one.
#[derive(Serialize, Deserialize)]
pub struct Pause {
    pub reason: String,
}

impl Request for Pause {
    type Answer = ();

    async fn perform(self, context: &RequestContext) -> Result<(), Failure> {
        match &context.engine {
            Some(engine) => engine.gate().pause(self.reason),
            None => {
                _ = context
                    .journal
                    .append(kind::Paused {}.sealing(&self.reason))
            }
        }
        Ok(context.journal.checkpoint().await?)
    }
}

/// Its answer says whether there was a pause.
#[derive(Serialize, Deserialize)]
pub struct Resume;

impl Request for Resume {
    type Answer = bool;

    async fn perform(self, context: &RequestContext) -> Result<bool, Failure> {
        let journal = &context.journal;
        journal.check()?;
        let was_paused = match &context.engine {
            Some(engine) => engine.gate().resume(),
            None if Record::of(journal.store())?.state()?.pause.is_some() => {
                journal.append(Kind::Resumed {});
                true
            }
            None => false,
        };
        journal.checkpoint().await?;
        Ok(was_paused)
    }
}

/// Ends all traffic at once, and then the server.
#[derive(Serialize, Deserialize)]
pub struct Stop;

impl Request for Stop {
    type Answer = ();

    async fn perform(self, context: &RequestContext) -> Result<(), Failure> {
        context.engine()?.gate().ask_to_stop();
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
pub struct AnswerWrite {
    pub id: ExchangeId,
    pub approves: bool,
}

impl Request for AnswerWrite {
    type Answer = ();

    async fn perform(self, context: &RequestContext) -> Result<(), Failure> {
        let gate = context.engine()?.gate();
        if self.approves && gate.approvals.is_waiting(self.id) {
            let next = "It still waits. Approve it once traffic may flow again, or deny it.";
            gate.check_open().map_err(|closed| closed.then(next))?;
        }
        let answer = if self.approves {
            Approval::Approved
        } else {
            Approval::Denied
        };
        gate.approvals.answer(self.id, answer)?;
        Ok(context.journal.flush().await?)
    }
}

/// Asks whether the server is there. Once it answers, the journal holds all that waits.
#[derive(Serialize, Deserialize)]
pub struct GetGateStatus;

#[derive(Serialize, Deserialize)]
pub struct GateStatus {
    /// Why nothing may be sent now.
    pub closed: Option<Failure>,
    pub waiting: Vec<ExchangeId>,
}

impl Request for GetGateStatus {
    type Answer = GateStatus;

    const ANSWER_WITHIN: Duration = Duration::from_secs(4);

    async fn perform(self, context: &RequestContext) -> Result<GateStatus, Failure> {
        let gate = context.engine()?.gate();
        let waiting = gate.approvals.waiting();
        if !waiting.is_empty() {
            context.journal.flush().await?;
        }
        Ok(GateStatus {
            closed: gate.check_open().err(),
            waiting,
        })
    }
}

/// Applies the settings file. If anything in it is wrong, nothing changes.
#[derive(Serialize, Deserialize)]
pub struct Reload;

#[derive(Serialize, Deserialize)]
pub struct Reloaded {
    /// The flags whose values are new.
    pub changed: Vec<String>,
    pub overriding: Vec<String>,
}

impl Request for Reload {
    type Answer = Reloaded;

    async fn perform(self, context: &RequestContext) -> Result<Reloaded, Failure> {
        context.journal.check()?;
        let reloaded = reload(context).map_err(|mut failure| {
            failure
                .next
                .insert_str(0, "The server keeps its old terms. ");
            failure
        })?;
        context.journal.checkpoint().await?;
        Ok(reloaded)
    }
}

fn reload(context: &RequestContext) -> Result<Reloaded, Failure> {
    let engine = context.engine()?;
    let read = context.settings_reader.as_ref().ok_or_else(|| {
        Code::NotFound
            .because("Only `sakshi serve` can reload.")
            .then("Start that command again.")
    })?;
    let mut launch = context.launch.lock();
    let FreshSettings {
        settings,
        launch: fresh,
        overriding,
    } = read()?;
    let changed: Vec<_> = launch
        .differing_flags(&fresh)
        .into_iter()
        .map(String::from)
        .collect();
    if let Some(flag) = changed
        .iter()
        .find(|flag| FIXED_FLAGS.contains(&flag.as_str()))
    {
        return Err(Code::InvalidArgument
            .because(format!("{flag} cannot change while the server runs."))
            .then("Put that setting back, or restart the server."));
    }
    // The server holds its port already.
    let checked = Settings {
        proxy_port: None,
        ..settings
    }
    .check()?;
    engine.reload(checked, &fresh);
    *launch = fresh;
    Ok(Reloaded {
        changed,
        overriding,
    })
}
