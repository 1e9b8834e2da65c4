//! The writes that wait for the operator.

use std::{collections::BTreeMap, time::Duration};

use sakshi_journal::{ActionId, Code, ExchangeId, Failure, Journal, Kind, Seq, model::Approval};
use tokio::sync::{oneshot, watch};

/// Chromium gives up on a WebSocket's handshake after four minutes.
pub(crate) const ANSWER_WITHIN: Duration = Duration::from_secs(180);

pub(crate) fn awaiting_approval(exchange: ExchangeId) -> Failure {
    Code::AwaitingApproval.because(format!(
        "{exchange} is not sent yet: it waits for the operator's approval."
    ))
}

struct Waiting {
    /// The action that sent it without a page.
    sender: Option<ActionId>,
    /// Takes the answer, and its event.
    answer: oneshot::Sender<(Approval, Seq)>,
}

pub(crate) struct Approvals {
    journal: Journal,
    waiting: watch::Sender<BTreeMap<ExchangeId, Waiting>>,
}

/// One write's wait. If it is dropped first, the write is recorded as unanswered.
pub(crate) struct Question<'a> {
    approvals: &'a Approvals,
    exchange: ExchangeId,
    answer: oneshot::Receiver<(Approval, Seq)>,
}

impl Question<'_> {
    /// The answer, once it is durable.
    pub async fn answer(mut self) -> Result<Approval, sakshi_journal::Error> {
        let Ok(Ok((answer, seq))) = tokio::time::timeout(ANSWER_WITHIN, &mut self.answer).await
        else {
            return Ok(Approval::Unanswered);
        };
        self.approvals.journal.durable(seq).await?;
        Ok(answer)
    }
}

impl Drop for Question<'_> {
    fn drop(&mut self) {
        self.approvals
            .answer(self.exchange, Approval::Unanswered)
            .ok();
    }
}

impl Approvals {
    pub(super) fn new(journal: Journal) -> Self {
        Self {
            journal,
            waiting: watch::Sender::default(),
        }
    }

    pub fn ask(
        &self,
        exchange: ExchangeId,
        sender: Option<ActionId>,
        has_whole_body: bool,
    ) -> Question<'_> {
        let (answer, answered) = oneshot::channel();
        self.waiting.send_modify(|waiting| {
            self.journal.append(Kind::ApprovalAsked {
                exchange,
                has_whole_body,
            });
            waiting.insert(exchange, Waiting { sender, answer });
        });
        Question {
            approvals: self,
            exchange,
            answer: answered,
        }
    }

    /// Only the first answer counts.
    pub fn answer(&self, exchange: ExchangeId, answer: Approval) -> Result<(), Failure> {
        let was_waiting = self.waiting.send_if_modified(|waiting| {
            let Some(write) = waiting.remove(&exchange) else {
                return false;
            };
            let seq = self
                .journal
                .append(Kind::ApprovalAnswered { exchange, answer });
            write.answer.send((answer, seq)).ok();
            true
        });
        let gone = || {
            Code::NotFound
                .because(format!(
                    "{exchange} does not wait for approval, or no longer does."
                ))
                .then("`sakshi approvals` lists the writes that wait.")
        };
        was_waiting.then_some(()).ok_or_else(gone)
    }

    pub fn is_waiting(&self, exchange: ExchangeId) -> bool {
        self.waiting.borrow().contains_key(&exchange)
    }

    pub fn waiting(&self) -> Vec<ExchangeId> {
        self.waiting.borrow().keys().copied().collect()
    }

    pub async fn answered(&self, exchange: ExchangeId) {
        let mut changes = self.waiting.subscribe();
        changes
            .wait_for(|waiting| !waiting.contains_key(&exchange))
            .await
            .ok();
    }

    /// Resolves once a write that this action sent has waited that long.
    pub async fn kept_waiting(&self, action: ActionId, patience: Duration) -> ExchangeId {
        let mut changes = self.waiting.subscribe();
        loop {
            let own = changes
                .borrow_and_update()
                .iter()
                .find(|(_, write)| write.sender == Some(action))
                .map(|(id, _)| *id);
            match own {
                Some(id)
                    if tokio::time::timeout(patience, self.answered(id))
                        .await
                        .is_err() =>
                {
                    return id;
                }
                Some(_) => {}
                None => _ = changes.changed().await,
            }
        }
    }
}
