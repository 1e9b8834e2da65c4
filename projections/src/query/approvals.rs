//! What the operator has stopped, and what waits for their word.

use sakshi_journal::{
    ActionId, Event, ExchangeId, Kind, kind,
    model::{Part, Source},
};
use serde::Serialize;

use super::clipped;
use crate::{BodyEncoding, Exchange, List, Result, Shown, report::Upload, verdict::cause::Cause};

/// Of a waiting write's body, this much is listed.
const BODY_BYTES: usize = 64 << 10;
/// How many requests after an action's start are looked at for those that wait.
const REQUESTS_OF_AN_ACTION: usize = 2000;

#[derive(Serialize)]
pub struct Pause {
    pub since: String,
    pub reason: String,
}

/// A write that waits for the operator.
#[derive(Serialize)]
pub struct WaitingWrite {
    pub id: ExchangeId,
    pub since: String,
    pub method: String,
    pub url: String,
    pub identity: Option<String>,
    pub source: Source,
    /// The action that sent it, or caused it.
    pub browser_action_id: Option<ActionId>,
    /// That action in words, or why there is none.
    pub cause: String,
    /// Absent if it is binary. A form with files is given as its fields and file names.
    pub body: Option<String>,
    pub body_bytes: u64,
    /// More will be sent than `body` shows.
    pub body_is_cut: bool,
}

impl Shown {
    pub fn pause(&self) -> Result<Option<Pause>> {
        let Some(seq) = self.state()?.pause else {
            return Ok(None);
        };
        let event = self.known(seq)?;
        let reason = self.has_key().then(|| self.payload::<kind::Paused>(&event));
        Ok(Some(Pause {
            since: event.time.to_string(),
            reason: reason.transpose()?.unwrap_or_default(),
        }))
    }

    /// Oldest first. A server that was killed has left them open, and will never send them.
    pub fn waiting_writes(&self) -> Result<Vec<WaitingWrite>> {
        let waiting = self.state()?.approvals.into_iter();
        waiting
            .map(|(id, asked)| self.waiting_write(self.exchange(id)?, &self.known(asked)?))
            .collect()
    }

    /// The requests that began with or after an action, and still wait.
    pub fn waiting_since(&self, action: ActionId) -> Result<Vec<Exchange>> {
        let mut waiting = Vec::new();
        if self.terms()?.scope.approve_writes.is_empty() {
            return Ok(waiting);
        }
        let requests = self.list(List::Exchanges, action.0..=self.position())?;
        for request in requests.take(REQUESTS_OF_AN_ACTION) {
            waiting.extend(Some(self.exchange_of(request?)?).filter(Exchange::awaits_approval));
        }
        Ok(waiting)
    }

    fn cause_of(&self, exchange: &Exchange) -> Result<Option<ActionId>> {
        if let Kind::Request {
            action: Some(action),
            ..
        } = exchange.request.kind
        {
            return Ok(Some(action));
        }
        match self.fetch_of(exchange.id)?.map(|fetch| fetch.kind) {
            Some(Kind::Fetch { evidence, .. }) if Cause::of(self, evidence)?.is_caused() => {
                Ok(evidence.action)
            }
            _ => Ok(None),
        }
    }

    fn waiting_write(&self, exchange: Exchange, asked: &Event) -> Result<WaitingWrite> {
        let report = self.report(None)?;
        let action = self.cause_of(&exchange)?;
        let cause = match (action, exchange.source) {
            (Some(id), _) => report.step(&self.action(id)?),
            (None, Source::Client) => "Another client of the proxy sent it.".into(),
            (None, Source::Operator) => "It comes from the tab that you took over.".into(),
            (None, _) => "A page sent it, and no action is known to have caused it.".into(),
        };
        let content = self.body(&exchange, Part::Request)?;
        let body = content.slice(0, BODY_BYTES);
        let is_text = body.encoding == BodyEncoding::Text;
        let upload = Upload::of(
            &self.heads(&exchange)?.request.headers,
            &content,
            BODY_BYTES,
        );
        let (text, is_cut) = match upload.filter(|_| !is_text || body.next_offset.is_some()) {
            Some(upload) => {
                let lines = upload.to_string();
                let is_cut = upload.is_cut || lines.len() > BODY_BYTES;
                (Some(clipped(lines, BODY_BYTES)), is_cut)
            }
            None => (is_text.then_some(body.data), body.next_offset.is_some()),
        };
        let is_whole = matches!(
            asked.kind,
            Kind::ApprovalAsked {
                has_whole_body: true,
                ..
            }
        );
        Ok(WaitingWrite {
            id: exchange.id,
            since: asked.time.to_string(),
            url: self.exchange_url(&exchange)?,
            identity: report.identity_of(&exchange.request)?,
            source: exchange.source,
            method: exchange.method,
            browser_action_id: action,
            cause,
            body_bytes: body.total_bytes,
            body_is_cut: !is_whole || is_cut,
            body: text,
        })
    }
}
