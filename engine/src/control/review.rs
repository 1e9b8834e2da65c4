//! The operator's part in a review: overruling a row, asking for a retest, and preparing a report.

use std::time::Duration;

use sakshi_journal::{
    ActionId, Code, ExchangeId, Failure, Journal,
    command::Retest,
    kind,
    model::{Access, Engagement, Redaction},
};
use sakshi_projections::Record;
use serde::{Deserialize, Serialize};

use super::requests::{Request, RequestContext};

/// Puts the operator's word beside Sakshi's, on the row that sent `exchange`.
#[derive(Serialize, Deserialize)]
pub struct Overrule {
    pub exchange: ExchangeId,
    pub access: Access,
    pub reason: String,
}

impl Request for Overrule {
    type Answer = ();

    async fn perform(self, context: &RequestContext) -> Result<(), Failure> {
        let Self {
            exchange,
            access,
            reason,
        } = self;
        let journal = &context.journal;
        journal.flush().await?;
        if Record::of(journal.store())?.verdict_of(exchange)?.is_none() {
            return Err(Code::InvalidArgument
                .because(format!("{exchange} is not a row of an access check."))
                .then(
                    "Give a row's ogma_history_id. `sakshi log --kind access_judged` lists them.",
                ));
        }
        let seq = journal.append(kind::Overruled { exchange, access }.sealing(&reason));
        Ok(journal.durable(seq).await?)
    }
}

/// Keeps things out of every later export. If one of them is wrong, none is recorded.
#[derive(Serialize, Deserialize)]
pub struct Redact(pub Vec<Redaction>);

impl Request for Redact {
    type Answer = ();

    async fn perform(self, context: &RequestContext) -> Result<(), Failure> {
        let journal = &context.journal;
        journal.flush().await?;
        for redaction in &self.0 {
            Record::of(journal.store())?.check_redaction(&redaction.subject)?;
        }
        for redaction in &self.0 {
            journal.append(kind::Redacted {}.sealing(redaction));
        }
        Ok(journal.checkpoint().await?)
    }
}

/// Records what the operator says of the engagement, if that is new.
#[derive(Serialize, Deserialize)]
pub struct Describe(pub Engagement);

impl Describe {
    /// The description that is to be recorded, unless it is already.
    pub fn news(&self, record: &Record) -> Result<Option<Engagement>, Failure> {
        let last = record.last_description()?;
        let known = last.map(|event| record.payload::<kind::EngagementDescribed>(&event));
        let known = known.transpose()?.unwrap_or_default();
        Ok(Some(known.updated(self.0.clone())).filter(|updated| *updated != known))
    }

    pub async fn record(&self, journal: &Journal) -> Result<(), Failure> {
        journal.flush().await?;
        let news = self.news(&Record::of(journal.store())?)?;
        if let Some(engagement) = news {
            journal.append(kind::EngagementDescribed {}.sealing(&engagement));
            journal.checkpoint().await?;
        }
        Ok(())
    }
}

impl Request for Describe {
    type Answer = ();

    async fn perform(self, context: &RequestContext) -> Result<(), Failure> {
        self.record(&context.journal).await
    }
}

/// Has the running engine retest a finding. The answer is the action, which has ended.
#[derive(Serialize, Deserialize)]
pub struct RetestFinding(pub Retest);

impl RetestFinding {
    /// An engine must be running on the journal.
    pub async fn run(self, journal: &Journal) -> Result<ActionId, Failure> {
        let mut ticket = journal.submit(&self.0.into(), None, None)?;
        ticket.outcome().await?;
        Ok(ticket.action)
    }
}

impl Request for RetestFinding {
    type Answer = ActionId;

    const ANSWER_WITHIN: Duration = Duration::from_secs(31 * 60);

    async fn perform(self, context: &RequestContext) -> Result<ActionId, Failure> {
        context.engine()?;
        self.run(&context.journal).await
    }
}
