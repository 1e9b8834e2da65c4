//! The rows of access checks, with the operator's word where there is one.

use sakshi_journal::{
    ActionId, Event, ExchangeId, Kind, Seq, kind,
    model::{Access, AccessVerdict, MatrixRow},
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Envelopes, List, Result, Shown, credentials::slots::origin_and_path};

/// A row as it stands now.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct VerdictRow {
    pub method: String,
    pub origin: String,
    pub path: String,
    /// The query, or the GraphQL operation, that tells it from others of its path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// The request that was tried.
    pub entry_id: ExchangeId,
    #[serde(flatten)]
    pub row: MatrixRow,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overruled: Option<Overruling>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Overruling {
    /// What Sakshi had said.
    pub was: Access,
    pub reason: String,
    pub time: String,
}

impl Envelopes {
    /// The `AccessJudged` event of the row that sent this request.
    pub fn verdict_of(&self, sent: ExchangeId) -> Result<Option<Event>> {
        let Kind::Request {
            action: Some(action),
            ..
        } = self.exchange(sent)?.request.kind
        else {
            return Ok(None);
        };
        let end = self
            .outcome_of(action)?
            .map_or(Seq::MAX, |outcome| outcome.seq);
        for event in self.list(List::Verdicts, sent.0..=end.max(sent.0))? {
            let event = event?;
            if matches!(event.kind, Kind::AccessJudged { exchange, .. } if exchange == sent) {
                return Ok(Some(event));
            }
        }
        Ok(None)
    }
}

impl Shown {
    /// The rows of one check. Those of a review that took several calls are all its first call's.
    pub fn verdict_rows(&self, check: ActionId) -> Result<Vec<VerdictRow>> {
        self.about(check.0)?
            .filter_map(|event| event.and_then(|event| self.verdict_row(&event)).transpose())
            .collect()
    }

    /// The rows that one call judged.
    pub fn verdict_rows_of_call(&self, call: ActionId) -> Result<Vec<VerdictRow>> {
        let mut rows = Vec::new();
        let end = self
            .outcome_of(call)?
            .map_or(Seq::MAX, |outcome| outcome.seq);
        for event in self.list(List::Verdicts, call.0..=end)? {
            let event = event?;
            if let Kind::AccessJudged { exchange, .. } = event.kind
                && let Kind::Request { action, .. } = self.known(exchange.0)?.kind
                && action == Some(call)
            {
                rows.extend(self.verdict_row(&event)?);
            }
        }
        Ok(rows)
    }

    /// Absent unless it is an `AccessJudged` event.
    pub fn verdict_row(&self, event: &Event) -> Result<Option<VerdictRow>> {
        let Kind::AccessJudged {
            original,
            exchange,
            access,
            ..
        } = event.kind
        else {
            return Ok(None);
        };
        let tried = self.exchange(original)?;
        let url = self.exchange_url(&tried)?;
        let address = &url[origin_and_path(&url)];
        let mut row = VerdictRow {
            path: address
                .match_indices('/')
                .nth(2)
                .map_or("/", |(start, _)| &address[start..])
                .into(),
            detail: self
                .operation_of(&tried)?
                .or(url.split_once('?').map(|(_, query)| format!("?{query}"))),
            method: tried.method,
            origin: tried.origin,
            entry_id: original,
            row: self.payload::<kind::AccessJudged>(event)?,
            overruled: None,
        };
        for later in self.list(List::Overrulings, event.seq..=Seq::MAX)? {
            let later = later?;
            if let Kind::Overruled {
                exchange: of,
                access: now,
            } = later.kind
                && of == exchange
            {
                row.row.access = Some(now);
                row.row.verdict = match now {
                    Access::Exposed => AccessVerdict::SameAsOriginal,
                    Access::Protected | Access::Unclear => AccessVerdict::Differs,
                };
                row.overruled = Some(Overruling {
                    was: access,
                    reason: self.payload::<kind::Overruled>(&later)?,
                    time: later.time.to_string(),
                });
            }
        }
        Ok(Some(row))
    }
}
