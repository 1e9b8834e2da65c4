//! Following what the operator enters in a takeover beyond the request that carried it. No name or
//! shape tells a one-time code, so all of it is masked by its place.

use sakshi_journal::{ContextId, ExchangeId, kind, model::Source};

use super::{Step, bodies::BODY_BYTES};
use crate::{
    Content, Result,
    credentials::{Credential, Extent, Role, shapes::is_code, slots},
    fields::{Syntax, query_range},
};

impl Step<'_> {
    /// The same URL is also the tab's address, and the next request's referrer.
    pub(super) fn operator_url(&mut self, url: &str) {
        let query = query_range(url);
        if !query.is_empty() {
            self.add(
                &url[..query.end],
                Role::Password,
                Extent::OperatorUrl,
                false,
            );
        }
    }

    /// A socket can be older than the takeover, so its source does not say who sent a message.
    pub(super) fn sent_message(&mut self, socket: ExchangeId) -> Result<()> {
        if self.learner.takeover.is_some() {
            self.said_in(self.record.exchange(socket)?.context);
        }
        Ok(())
    }

    /// Masks this event's words, if the operator works in that context.
    pub(super) fn said_in(&mut self, context: Option<ContextId>) {
        if context.is_some() && context == self.learner.takeover {
            self.learner.credentials.push(Credential {
                learned_at: self.event.seq,
                value: String::new(),
                role: Role::Password,
                extent: Extent::OperatorMessage,
                masks_paths: false,
            });
        }
    }

    /// The page may send it later, at the agent's click. A code may also come back in an answer, or
    /// go into a path.
    pub(super) fn entered(&mut self, value: String) {
        if is_code(&value) {
            let masks_paths = !self.is_written_by_agent(&value);
            self.add(&value, Role::Password, Extent::Everywhere, masks_paths);
        }
        self.add(&value, Role::Password, Extent::PasswordFields, false);
        self.await_secret(value);
    }

    /// The agent must not read the operator's request by sending a copy of it.
    pub(super) fn copied_request(&mut self, original: ExchangeId, body: &Content) -> Result<()> {
        let original = self.record.exchange(original)?;
        if original.source != Source::Operator {
            return Ok(());
        }
        let url = self.record.payload::<kind::Request>(&original.request)?.url;
        let mut keep_masked = |slot: slots::Slot| {
            self.add(
                slot.value,
                Role::Password,
                Extent::NamedField(slot.name.into()),
                false,
            );
        };
        slots::of_url(&url, &mut keep_masked);
        let bytes = body.start(BODY_BYTES).bytes;
        if let Some(syntax) = Syntax::of(body.content_type(), &bytes) {
            slots::of_body(&syntax, &bytes, &mut keep_masked);
        }
        Ok(())
    }
}
