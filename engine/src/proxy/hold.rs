//! Writes that are recorded, and not sent.

use std::collections::HashSet;

use parking_lot::RwLock;
use sakshi_journal::{
    Code, ContextId,
    model::{Fault, RequestHead},
};
use sakshi_projections::verdict::intent::{Asked, Intent};

use super::{CallerKind, Proxy, error::ExchangeError};

/// Is given a write with the start of its body, and says why it must not be sent, if so.
pub type WriteGuard = Box<dyn Fn(&RequestHead, &[u8]) -> Option<String> + Send + Sync>;

#[derive(Default)]
pub(super) struct Holds {
    contexts: RwLock<HashSet<ContextId>>,
    guard: RwLock<Option<WriteGuard>>,
}

impl Proxy {
    /// Holds the writes of a context's pages, or lets them pass again.
    pub fn hold_writes(&self, context: ContextId, holds: bool) {
        let mut contexts = self.0.holds.contexts.write();
        if holds {
            contexts.insert(context);
        } else {
            contexts.remove(&context);
        }
    }

    pub fn guard_writes(&self, guard: WriteGuard) {
        *self.0.holds.guard.write() = Some(guard);
    }
}

impl Holds {
    fn holds(&self, caller: &CallerKind) -> bool {
        match caller {
            CallerKind::Browser { context, .. } => self.contexts.read().contains(context),
            CallerKind::Client | CallerKind::Proxy | CallerKind::Resend { .. } => false,
        }
    }

    /// A message cannot be taken out of a stream, so its socket ends.
    pub fn check_message(&self, caller: &CallerKind) -> Result<(), ExchangeError> {
        match self.holds(caller) {
            true => Err(ExchangeError::new(
                Fault::Held,
                "A message was not sent, and its WebSocket was closed, as `hold_writes` asks.",
            )),
            false => Ok(()),
        }
    }

    pub fn check(
        &self,
        caller: &CallerKind,
        head: &RequestHead,
        body: &[u8],
    ) -> Result<(), ExchangeError> {
        let is_held = self.holds(caller);
        let guard = self.guard.read();
        let asked = Asked {
            head,
            body,
            status: None,
            response_headers: &[],
        };
        if !is_held && guard.is_none() || asked.intent() != Intent::Write {
            return Ok(());
        }
        let failure = match guard.as_ref().and_then(|guard| guard(head, body)) {
            Some(reason) => Code::PermissionDenied
                .because(reason)
                .then("Do that step by hand, or record the trace again."),
            None if is_held => Code::PermissionDenied
                .because("The write was recorded and not sent, as `hold_writes` asks.")
                .then("Try it as other users with ogma_authz_matrix_test."),
            None => return Ok(()),
        };
        Err(ExchangeError {
            fault: Fault::Held,
            failure,
        })
    }
}
