//! What the viewer shows of a request or a message. Every cut is stated.

use std::collections::HashMap;

use sakshi_journal::{
    Event, ExchangeId, Failure, Kind, Seq,
    model::{Access, Evidence, Part},
};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    ReportModel, Upload,
    findings::reason_of,
    selection::{READS, WRITES},
};
use crate::{
    BodyEncoding, Exchange, List, MessageText, Result, ShownContent, ShownHeader,
    verdict::{cause::Cause, intent::is_static_file},
};

/// Of a body that proves something.
const PROOF_BYTES: usize = 16 << 20;
/// The other bodies of a report share this much, within the two limits below.
const SHARED_BYTES: usize = 8 << 20;
const MOST_BYTES: usize = 256 << 10;
const LEAST_BYTES: usize = 2000;
const FIELD_BYTES: usize = 2000;
const MESSAGES: usize = 200;

/// How much of each body a report holds.
pub(super) struct BodyLimits {
    usual: usize,
    /// The requests that findings and exposed rows rest on, each with the texts that are marked.
    proofs: HashMap<Seq, Vec<String>>,
}

#[derive(Serialize)]
struct Body {
    bytes: u64,
    /// Absent if it is binary.
    text: Option<String>,
    /// Where the text stops, if that is before the end.
    cut_at: Option<u64>,
    /// Why it cannot be decoded to its end.
    flaw: Option<String>,
}

impl Body {
    fn of(content: &ShownContent, most: usize) -> Self {
        let slice = content.slice(0, if content.is_media() { 0 } else { most });
        let is_text = slice.encoding == BodyEncoding::Text;
        Self {
            bytes: slice.total_bytes,
            cut_at: slice.next_offset.filter(|_| is_text),
            text: is_text.then_some(slice.data),
            flaw: slice.decoding_stopped,
        }
    }

    /// A binary message often has text within a frame of its own.
    fn of_message(content: &ShownContent, most: usize) -> Self {
        let mut body = Self::of(content, most);
        if body.text.is_none()
            && let Some(MessageText { text, .. }) = content.text_from(0, most)
        {
            body.text = Some(text);
            body.cut_at = Some(most as u64).filter(|most| *most < body.bytes);
            body.flaw = Some("its bytes that are no text are left out".into());
        }
        body
    }
}

impl ReportModel<'_> {
    fn body_limits(&self) -> Result<&BodyLimits> {
        if let Some(known) = self.body_limits.get() {
            return Ok(known);
        }
        let shown = self.shown;
        let mut proofs = HashMap::<Seq, Vec<String>>::new();
        for entry in self.finding_entries()? {
            for id in entry.named_exchanges() {
                proofs
                    .entry(id.0)
                    .or_default()
                    .extend(entry.marked_texts(id));
            }
        }
        for event in shown.list(List::Verdicts, self.range.clone())? {
            if let Kind::AccessJudged {
                exchange,
                original,
                access: Access::Exposed | Access::Unclear,
                ..
            } = event?.kind
            {
                proofs.entry(exchange.0).or_default();
                proofs.entry(original.0).or_default();
            }
        }
        let exchanges = shown
            .positions(List::Exchanges, self.range.clone())?
            .take(WRITES + READS)
            .count();
        let usual = (SHARED_BYTES / exchanges.max(1)).clamp(LEAST_BYTES, MOST_BYTES);
        Ok(self
            .body_limits
            .get_or_init(|| BodyLimits { usual, proofs }))
    }

    /// The requests that findings and exposed or unclear rows rest on.
    pub(super) fn proofs(&self) -> Result<impl Iterator<Item = Seq>> {
        Ok(self.body_limits()?.proofs.keys().copied())
    }

    pub(super) fn request_detail(&self, id: ExchangeId) -> Result<Value> {
        let shown = self.shown;
        let exchange = shown.exchange(id)?;
        let heads = shown.heads(&exchange)?;
        let limits = self.body_limits()?;
        let proof = limits.proofs.get(&id.0);
        let most = match proof {
            Some(_) => PROOF_BYTES,
            None if is_static_file(&heads.request.url) => LEAST_BYTES,
            None => limits.usual,
        };
        let verdict = self.verdict_on(id)?;
        let mut marked = proof.cloned().unwrap_or_default();
        marked.extend(
            verdict
                .iter()
                .flat_map(|row| row.row.evidence.values.clone()),
        );
        let sent = shown.body(&exchange, Part::Request)?;
        let response = heads.response.as_ref().map(|head| {
            let body = Body::of(&shown.body(&exchange, Part::Response)?, most);
            Ok::<_, Failure>(json!({
                "status": exchange.status,
                "reason": head.reason,
                "headers": ShownHeader::list(&head.headers),
                "body": body,
            }))
        });
        let tls = heads.response.as_ref().and_then(|head| head.tls.as_ref());
        let tls = tls.map(|tls| {
            let doubt = if tls.verified { "" } else { ", not verified" };
            format!("{}, issued by {}{doubt}", tls.version, tls.issuer)
        });
        Ok(json!({
            "request": {
                "protocol": heads.request.protocol,
                "headers": ShownHeader::list(&heads.request.headers),
                "body": Body::of(&sent, most),
                "upload": Upload::of(&heads.request.headers, &sent, FIELD_BYTES),
            },
            "response": response.transpose()?,
            "error": shown.exchange_error(&exchange)?,
            "peer": heads.response.as_ref().map(|head| &head.peer),
            "tls": tls,
            "basis": self.basis_of(id)?,
            "verdict": verdict.map(|row| json!({
                "access": row.row.access,
                "reason": reason_of(&row),
                "entry_id": row.entry_id,
            })),
            "marked": marked,
            "socket": self.socket_detail(&exchange, proof.is_some())?,
        }))
    }

    /// Why the request is tied to its action.
    fn basis_of(&self, id: ExchangeId) -> Result<Option<&'static str>> {
        match self.shown.fetch_of(id)?.map(|fetch| fetch.kind) {
            Some(Kind::Fetch {
                evidence:
                    evidence @ Evidence {
                        action: Some(_), ..
                    },
                ..
            }) => Ok(Some(Cause::of(self.shown, evidence)?.basis)),
            _ => Ok(None),
        }
    }

    fn socket_detail(&self, exchange: &Exchange, is_proof: bool) -> Result<Option<Value>> {
        if !exchange.is_web_socket() {
            return Ok(None);
        }
        let mut room = if is_proof {
            PROOF_BYTES
        } else {
            MESSAGES * LEAST_BYTES
        };
        let mut messages = Vec::new();
        let mut count = 0;
        for message in self.shown.messages(exchange.id, self.range.clone())? {
            let message = message?;
            count += 1;
            if room >= LEAST_BYTES && (is_proof || count <= MESSAGES) {
                let body =
                    Body::of_message(&message.content, if is_proof { room } else { LEAST_BYTES });
                room = room.saturating_sub(body.text.as_ref().map_or(0, String::len).max(100));
                messages.push(json!({
                    "direction": message.direction,
                    "opcode": message.opcode,
                    "body": body,
                }));
            }
        }
        Ok(Some(json!({"messages": messages, "count": count})))
    }

    pub(super) fn message_detail(&self, event: &Event) -> Result<Value> {
        let most = self.body_limits()?.usual;
        Ok(json!({"body": Body::of_message(&self.shown.message(event), most)}))
    }
}
