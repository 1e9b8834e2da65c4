//! Gathering the pieces of bodies, and reading their fields.

use sakshi_journal::{
    ExchangeId, Seq,
    model::{Header, Part},
};
use serde::{Deserialize, Serialize};

use super::{Author, Step};
use crate::{Content, credentials::slots, fields::Syntax, record::BodyFormat};

/// Of a body, this much is searched for credentials.
pub(super) const BODY_BYTES: usize = 4 << 20;
/// A larger script is a library, which holds none.
const SCRIPT_BYTES: u64 = 64 << 10;

/// A body of which more may come.
#[derive(Serialize, Deserialize)]
struct OpenBody {
    author: Author,
    format: BodyFormat,
    pieces: Vec<(Seq, u64)>,
    bytes: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct OpenExchange {
    request: Option<OpenBody>,
    response: Option<OpenBody>,
}

impl Step<'_> {
    pub(super) fn begin_request(&mut self, author: Author, headers: &[Header]) {
        let exchange = ExchangeId(self.event.seq);
        let open = OpenExchange {
            request: OpenBody::new(author, headers),
            response: None,
        };
        self.learner.open.insert(exchange, open);
        self.piece(exchange, Part::Request);
    }

    pub(super) fn begin_response(&mut self, exchange: ExchangeId, headers: &[Header]) {
        if let Some(open) = self.learner.open.get_mut(&exchange) {
            open.response = OpenBody::new(Author::Target, headers);
            self.piece(exchange, Part::Response);
        }
    }

    pub(super) fn end_exchange(&mut self, exchange: ExchangeId) {
        self.piece(exchange, Part::Response);
        if let Some(open) = self.learner.open.remove(&exchange) {
            self.end_body(open.request);
            self.end_body(open.response);
        }
    }

    /// A request's start and the pieces of a stream are read as they come, since they may be shown
    /// long before their end.
    pub(super) fn piece(&mut self, exchange: ExchangeId, part: Part) {
        let Some(open) = self
            .learner
            .open
            .get_mut(&exchange)
            .filter(|_| self.event.size > 0)
        else {
            return;
        };
        let body = if part == Part::Request {
            &mut open.request
        } else {
            &mut open.response
        };
        let Some(body) = body else { return };
        let piece = (self.event.seq, self.event.size);
        let is_read_now = body.format.is_stream() || part == Part::Request && body.bytes == 0;
        if body.bytes < BODY_BYTES as u64 && !body.format.is_stream() {
            body.pieces.push(piece);
        }
        body.bytes += self.event.size;
        if is_read_now {
            let content = self.record.content_of(vec![piece], body.format.clone());
            let author = body.author;
            self.content(&content, author);
        }
    }

    fn end_body(&mut self, body: Option<OpenBody>) {
        let Some(body) = body else { return };
        let was_read = body.pieces.len() <= usize::from(body.author != Author::Target);
        let is_library = body.format.content_type.contains("script") && body.bytes > SCRIPT_BYTES;
        if !was_read && !is_library {
            self.content(
                &self.record.content_of(body.pieces, body.format),
                body.author,
            );
        }
    }

    pub(super) fn content(&mut self, content: &Content, author: Author) {
        self.body(
            content.content_type(),
            &content.start(BODY_BYTES).bytes,
            author,
        );
    }

    pub(super) fn body(&mut self, content_type: &str, body: &[u8], author: Author) {
        if let Some(syntax) = Syntax::of(content_type, body) {
            slots::of_body(&syntax, body, &mut |slot| self.slot(&slot, author));
        }
        self.is_submission |= !body.is_empty() && author == Author::Client;
    }
}

impl OpenBody {
    /// Absent for pictures, fonts, styles and the like, which have no fields.
    fn new(author: Author, headers: &[Header]) -> Option<Self> {
        let format = BodyFormat::of(headers);
        let has_fields = !format.is_media() && !format.content_type.contains("css");
        has_fields.then_some(Self {
            author,
            format,
            pieces: Vec::new(),
            bytes: 0,
        })
    }
}
