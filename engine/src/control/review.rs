//! The operator's part in a review: overruling a row, and asking for a retest.

use std::time::Duration;

use sakshi_journal::{
    ActionId, Code, ExchangeId, Failure, Journal, command::Retest, kind, model::Access,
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
