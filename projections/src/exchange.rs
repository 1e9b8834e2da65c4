//! One HTTP exchange, gathered from its events.

use sakshi_journal::{model::*, *};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Answer, Content, Masker, Projection, Slice, projection::not_found};

const PREVIEW_BYTES: usize = 2000;

/// A shorter credential is likely a plain word, such as a theme's name, and is not looked for in
/// bodies.
const ECHOED_CREDENTIAL_BYTES: usize = 16;

/// The open facts of an exchange. Heads and bodies are unsealed only when asked for.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub id: ExchangeId,
    pub request: Event,
    pub source: Source,
    pub context: Option<ContextId>,
    pub decision: Decision,
    pub method: String,
    pub origin: String,
    pub path: String,
    pub response: Option<Event>,
    pub status: Option<u16>,
    pub finished: Option<Event>,
    pub fault: Option<Fault>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct ShownHeader {
    pub name: String,
    pub value: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct BodyPreview {
    pub body_preview: String,
    pub body_encoding: &'static str,
    pub body_bytes: u64,
    pub body_truncated: bool,
}

impl From<Slice> for BodyPreview {
    fn from(slice: Slice) -> Self {
        Self {
            body_encoding: slice.encoding,
            body_bytes: slice.total_bytes,
            body_truncated: slice.next_offset.is_some(),
            body_preview: slice.data,
        }
    }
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
    pub scope: Decision,
    /// `open`, `complete`, or the fault.
    pub state: String,
    pub error: Option<String>,
    pub request: ShownRequest,
    pub response: Option<ShownResponse>,
    pub timing: Timing,
    pub peer: Option<String>,
    pub tls: Option<Tls>,
}

impl Exchange {
    /// `open`, `complete`, or the fault.
    pub(crate) fn state(&self) -> String {
        let faultless = if self.finished.is_some() {
            "complete"
        } else {
            "open"
        };
        self.fault
            .map_or(faultless.into(), |fault| fault.to_string())
    }

    pub fn duration_ms(&self) -> Option<f64> {
        self.finished
            .as_ref()
            .map(|finished| finished.time.millis_since(self.request.time))
    }
}

impl Projection {
    pub fn exchange(&self, id: ExchangeId) -> Answer<Exchange> {
        self.exchange_of(self.view.event(id.0)?.ok_or_else(|| not_found(id))?)
    }

    /// The exchange that a request event began. It costs the same however long the bodies are.
    pub fn exchange_of(&self, request: Event) -> Answer<Exchange> {
        let id = ExchangeId(request.seq);
        let Kind::Request {
            source,
            context,
            method,
            origin,
            path,
            decision,
            ..
        } = request.kind.clone()
        else {
            return Err(not_found(id));
        };
        let mut exchange = Exchange {
            id,
            request,
            source,
            context,
            decision,
            method,
            origin,
            path,
            response: None,
            status: None,
            finished: None,
            fault: None,
        };
        let mut parts = self.about(id.0)?;
        // The end is last, but for a join and stragglers of a stream that was cut.
        let tail = parts.by_ref().rev().take(8).collect::<Vec<_>>();
        for event in tail.into_iter().chain(parts.find(|event| {
            !matches!(
                event,
                Ok(Event {
                    kind: Kind::Body { .. } | Kind::Joined { .. },
                    ..
                })
            )
        })) {
            let event = event?;
            match event.kind {
                Kind::Response { status, .. } => {
                    (exchange.status, exchange.response) = (Some(status), Some(event))
                }
                Kind::Finished { fault, .. } => {
                    (exchange.fault, exchange.finished) = (fault, Some(event))
                }
                _ => {}
            }
        }
        Ok(exchange)
    }

    /// The true heads, unmasked. Once the request has gone out, its headers are those that the
    /// origin saw.
    pub fn heads(&self, exchange: &Exchange) -> Answer<(RequestHead, Option<ResponseHead>)> {
        let mut request: RequestHead = self.payload(&exchange.request)?;
        let response: Option<ResponseHead> = exchange
            .response
            .as_ref()
            .map(|event| self.payload(event))
            .transpose()?;
        if let Some(response) = response
            .as_ref()
            .filter(|response| !response.sent_headers.is_empty())
        {
            request.headers = response.sent_headers.clone();
        }
        Ok((request, response))
    }

    pub fn exchange_url(&self, exchange: &Exchange) -> Answer<String> {
        Ok(self.shown_url(&self.payload::<RequestHead>(&exchange.request)?.url))
    }

    pub fn shown_url(&self, url: &str) -> String {
        if url.contains('?') {
            self.masker.with_password_fields().text(url).into_owned()
        } else {
            self.mask(url)
        }
    }

    /// Why the exchange did not complete.
    pub fn exchange_error(&self, exchange: &Exchange) -> Answer<Option<String>> {
        let Some(fault) = exchange.fault else {
            return Ok(None);
        };
        Ok(Some(self.ending(exchange)?.cause.map_or_else(
            || fault.to_string(),
            |cause| self.mask(&cause),
        )))
    }

    fn ending(&self, exchange: &Exchange) -> Answer<Ending> {
        let ending = exchange
            .finished
            .as_ref()
            .map(|event| self.payload::<Option<Ending>>(event))
            .transpose()?;
        Ok(ending.flatten().unwrap_or_default())
    }

    pub fn body(&self, exchange: &Exchange, wanted: Part) -> Answer<Content> {
        let mut pieces = Vec::new();
        for event in std::iter::once(Ok(exchange.request.clone())).chain(self.about(exchange.id.0)?)
        {
            let event = event?;
            let part = match event.kind {
                Kind::Request { .. } => Part::Request,
                Kind::Response { .. } | Kind::Finished { .. } => Part::Response,
                Kind::Body { part, .. } => part,
                _ => continue,
            };
            if part == wanted && event.size > 0 {
                pieces.push((event.seq, event.size));
            }
        }
        let (request, response) = self.heads(exchange)?;
        let answered = response
            .map(|response| response.headers)
            .unwrap_or_default();
        Ok(match wanted {
            Part::Request if exchange.source == Source::Operator => Content::new(
                &self.view,
                pieces,
                &request.headers,
                self.masker.with_operator_fields(),
            ),
            Part::Request => Content::new(
                &self.view,
                pieces,
                &request.headers,
                self.masker.with_password_fields(),
            ),
            Part::Response => Content::new(
                &self.view,
                pieces,
                &answered,
                self.hiding_credentials_of(request.headers.iter().chain(&answered)),
            ),
        })
    }

    /// Servers echo cookies and tokens, and hand out new ones in bodies.
    pub(crate) fn hiding_credentials_of<'a>(
        &self,
        headers: impl Iterator<Item = &'a Header>,
    ) -> Masker {
        let values = headers.filter(|_| !self.reveal).flat_map(|header| {
            let text = header.text();
            credentials(header, &text)
                .into_iter()
                .map(|span| text[span].to_owned())
                .collect::<Vec<_>>()
        });
        self.masker
            .with_verbatim(values.filter(|value| value.len() >= ECHOED_CREDENTIAL_BYTES))
    }

    pub fn shown_headers(&self, headers: &[Header]) -> Vec<ShownHeader> {
        let show = |header: &Header| {
            let mut value = header.text().into_owned();
            for span in credentials(header, &value)
                .into_iter()
                .rev()
                .filter(|_| !self.reveal)
            {
                let fingerprint = self.view.fingerprint(value[span.clone()].as_bytes()) as u32;
                value.replace_range(span, &format!("[#{fingerprint:08x}]"));
            }
            let value = if header.is("referer") || header.is("location") {
                self.shown_url(&value)
            } else {
                self.mask(&value)
            };
            ShownHeader {
                name: self.mask(&header.name),
                value,
            }
        };
        headers.iter().map(show).collect()
    }

    /// A request that is not, or not yet, an exchange.
    pub fn shown_request(&self, head: &RequestHead, body: Vec<u8>) -> ShownRequest {
        let body = Content::new(
            &self.view,
            Vec::new(),
            &head.headers,
            self.masker.with_password_fields(),
        )
        .holding(body);
        self.request_with(head, &body)
    }

    fn request_with(&self, head: &RequestHead, body: &Content) -> ShownRequest {
        ShownRequest {
            method: head.method.clone(),
            url: self.shown_url(&head.url),
            protocol: head.protocol.clone(),
            headers: self.shown_headers(&head.headers),
            body: body.slice(0, PREVIEW_BYTES).into(),
        }
    }

    pub fn http_entry(&self, id: ExchangeId) -> Answer<HttpEntry> {
        let exchange = self.exchange(id)?;
        let (request, answer) = self.heads(&exchange)?;
        let response = match answer.as_ref().zip(exchange.status) {
            None => None,
            Some((head, status)) => Some(ShownResponse {
                status,
                reason: self.mask(&head.reason),
                protocol: head.protocol.clone(),
                headers: self.shown_headers(&head.headers),
                trailers: self.shown_headers(&self.ending(&exchange)?.trailers),
                body: self
                    .body(&exchange, Part::Response)?
                    .slice(0, PREVIEW_BYTES)
                    .into(),
            }),
        };
        let (peer, tls) = answer.map_or((None, None), |head| (head.peer, head.tls));
        Ok(HttpEntry {
            ogma_history_id: id,
            source: exchange.source,
            context_id: exchange.context,
            scope: exchange.decision,
            state: exchange.state(),
            error: self.exchange_error(&exchange)?,
            request: self.request_with(&request, &self.body(&exchange, Part::Request)?),
            response,
            timing: Timing {
                started_at: exchange.request.time.to_string(),
                wait_ms: exchange
                    .response
                    .as_ref()
                    .map(|response| response.time.millis_since(exchange.request.time)),
                duration_ms: exchange.duration_ms(),
            },
            peer,
            tls,
        })
    }

    /// An event's own content, such as a WebSocket message.
    pub fn event_content(&self, event: &Event) -> Content {
        Content::new(
            &self.view,
            vec![(event.seq, event.size)],
            &[],
            self.masker.with_password_fields(),
        )
    }

    /// Text that is kept elsewhere, to be sliced and masked as content is.
    pub fn text_content(&self, text: String) -> Content {
        Content::new(&self.view, Vec::new(), &[], Masker::clone(&self.masker))
            .holding(text.into_bytes())
    }
}

/// Where a header's `value` holds credentials. Names, schemes and cookie attributes stay readable.
fn credentials(header: &Header, value: &str) -> Vec<std::ops::Range<usize>> {
    let after = |text: &str, start: usize, separator: char| {
        start + text.find(separator).map_or(0, |at| at + 1)..start + text.len()
    };
    let mut start = 0;
    let pairs = value.split(';').map(|pair| {
        start += pair.len() + 1;
        after(pair, start - pair.len() - 1, '=')
    });
    let spans: Vec<_> = match header.name.to_ascii_lowercase().as_str() {
        "cookie" => pairs.collect(),
        "set-cookie" => pairs.take(1).collect(),
        "authorization" | "proxy-authorization" => vec![after(value, 0, ' ')],
        "x-api-key" | "x-auth-token" | "x-access-token" => vec![after(value, 0, '\n')],
        _ => Vec::new(),
    };
    spans.into_iter().filter(|span| !span.is_empty()).collect()
}
