//! One HTTP exchange, as it is shown.

use sakshi_journal::{
    ActionId, ContextId, ExchangeId, Kind, Seq, kind,
    model::{Decision, Ending, Header, Part, RequestHead, Source, Tls},
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    BodyEncoding, Closing, Exchange, ExchangeState, Heads, List, Result, Sender, Shown,
    ShownContent,
};

const PREVIEW_BYTES: usize = 2000;
/// Of the exchanges since an action began, this many are looked at for blocked ones.
const EXCHANGES_OF_AN_ACTION: usize = 2000;

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct ShownHeader {
    pub name: String,
    pub value: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct BodyPreview {
    pub body_preview: String,
    pub body_encoding: BodyEncoding,
    pub body_bytes: u64,
    pub body_truncated: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ShownRequest {
    pub method: String,
    pub url: String,
    pub protocol: String,
    pub headers: Vec<ShownHeader>,
    #[serde(flatten)]
    pub body: BodyPreview,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ShownResponse {
    pub status: u16,
    pub reason: String,
    pub protocol: String,
    pub headers: Vec<ShownHeader>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub trailers: Vec<ShownHeader>,
    #[serde(flatten)]
    pub body: BodyPreview,
}

#[derive(Debug, Serialize)]
pub struct Timing {
    pub started_at: String,
    pub wait_ms: Option<f64>,
    pub duration_ms: Option<f64>,
}

/// All that is known of an exchange.
#[derive(Debug, Serialize)]
pub struct HttpEntry {
    pub ogma_history_id: ExchangeId,
    pub source: Source,
    pub context_id: Option<ContextId>,
    #[serde(flatten)]
    pub sender: Sender,
    pub scope: Decision,
    pub state: ExchangeState,
    pub error: Option<String>,
    pub request: ShownRequest,
    pub response: Option<ShownResponse>,
    /// Of a 304: the entry that holds the body which the client used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body_in: Option<ExchangeId>,
    pub timing: Timing,
    pub peer: Option<String>,
    pub tls: Option<Tls>,
    /// Of a WebSocket.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub close: Option<Closing>,
}

/// A host that the scope refused, with the first request to it.
pub struct BlockedHost {
    pub host: String,
    pub decision: Decision,
    pub url: String,
    pub exchange: ExchangeId,
}

impl ShownHeader {
    pub fn list(headers: &[Header]) -> Vec<Self> {
        let show = |header: &Header| Self {
            name: header.name.clone(),
            value: header.text().into(),
        };
        headers.iter().map(show).collect()
    }
}

impl BodyPreview {
    fn of(body: &ShownContent) -> Self {
        let slice = body.slice(0, PREVIEW_BYTES);
        Self {
            body_encoding: slice.encoding,
            body_bytes: slice.total_bytes,
            body_truncated: slice.next_offset.is_some(),
            body_preview: slice.data,
        }
    }
}

impl ShownRequest {
    pub fn new(head: RequestHead, body: &ShownContent) -> Self {
        Self {
            method: head.method,
            url: head.url,
            protocol: head.protocol,
            headers: ShownHeader::list(&head.headers),
            body: BodyPreview::of(body),
        }
    }
}

impl Shown {
    /// Why the exchange did not complete.
    pub fn exchange_error(&self, exchange: &Exchange) -> Result<Option<String>> {
        let Some(fault) = exchange.fault else {
            let waits = "It is not sent yet: it waits for the operator's approval.";
            return Ok(exchange.awaits_approval().then(|| waits.into()));
        };
        Ok(Some(
            self.ending(exchange)?
                .cause
                .unwrap_or_else(|| fault.to_string()),
        ))
    }

    fn ending(&self, exchange: &Exchange) -> Result<Ending> {
        let Some(finished) = &exchange.finished else {
            return Ok(Ending::default());
        };
        Ok(self
            .payload::<kind::Finished>(finished)?
            .unwrap_or_default())
    }

    pub fn http_entry(&self, id: ExchangeId) -> Result<HttpEntry> {
        let exchange = self.exchange(id)?;
        let Heads { request, response } = self.heads(&exchange)?;
        let began = exchange.request.time;
        let mut entry = HttpEntry {
            ogma_history_id: id,
            source: exchange.source,
            context_id: exchange.context,
            sender: self.sender(&exchange.request)?,
            scope: exchange.decision,
            state: exchange.state(),
            error: self.exchange_error(&exchange)?,
            request: ShownRequest::new(request, &self.body(&exchange, Part::Request)?),
            response: None,
            body_in: self.revalidated(&exchange)?,
            timing: Timing {
                started_at: began.to_string(),
                wait_ms: exchange
                    .response
                    .as_ref()
                    .map(|event| event.time.millis_since(began)),
                duration_ms: exchange.duration_ms(),
            },
            peer: None,
            tls: None,
            close: self.closing(&exchange)?,
        };
        if let Some((head, status)) = response.zip(exchange.status) {
            entry.peer = head.peer;
            entry.tls = head.tls;
            entry.response = Some(ShownResponse {
                status,
                reason: head.reason,
                protocol: head.protocol,
                headers: ShownHeader::list(&head.headers),
                trailers: ShownHeader::list(&self.ending(&exchange)?.trailers),
                body: BodyPreview::of(&self.body(&exchange, Part::Response)?),
            });
        }
        Ok(entry)
    }

    /// The first `most` hosts that the scope has refused a context since an action began.
    pub fn blocked_since(
        &self,
        action: ActionId,
        context: ContextId,
        most: usize,
    ) -> Result<Vec<BlockedHost>> {
        let mut found = Vec::<BlockedHost>::new();
        for event in self
            .list(List::Exchanges, action.0..=Seq::MAX)?
            .take(EXCHANGES_OF_AN_ACTION)
        {
            let event = event?;
            let Kind::Request {
                context: sender,
                origin,
                decision,
                ..
            } = &event.kind
            else {
                continue;
            };
            let host = origin
                .split_once("://")
                .map_or(origin.as_str(), |(_, host)| host);
            let is_new = found.len() < most && found.iter().all(|known| known.host != host);
            if *sender == Some(context) && !decision.passes() && is_new {
                found.push(BlockedHost {
                    host: host.into(),
                    decision: *decision,
                    exchange: ExchangeId(event.seq),
                    url: self.exchange_url(&self.exchange_of(event.clone())?)?,
                });
            }
        }
        Ok(found)
    }
}
