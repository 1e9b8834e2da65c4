//! An answer as the values that it holds, whatever its format.

mod binary;
mod files;
mod markup;
mod values;

use std::{collections::HashSet, sync::OnceLock};

use sakshi_journal::{
    ExchangeId, Kind,
    model::{Direction, Header, Opcode, Part},
};
use url::Url;
pub(crate) use values::{Value, Values, Weight, key_of};

use super::{
    intent::{is_hurdle, is_login_page},
    route::siblings,
};
use crate::{Exchange, Record, Result, patterns::patterns};

/// What is past this is not read, and an answer that long is never called safe.
const READ_BYTES: usize = 32 << 20;
const READ_MESSAGES: usize = 200;
/// A longer answer is a page that only mentions a failure.
const BRIEF_VALUES: usize = 25;

patterns! {
    /// These words only keep an answer from being called a refusal, so no verdict rests on them.
    OUT_OF_ORDER = "(?i)internal.(server.)?error|rate.?limit|too.many.requests|\
        service.unavailable|(for|under) maintenance|try again later|timed.out";
}

/// A response, or what a WebSocket's origin sent.
#[derive(Default)]
pub struct Answer {
    pub exchange: Option<ExchangeId>,
    pub status: u16,
    pub(crate) location: String,
    pub(crate) media_type: String,
    pub(crate) values: Values,
    /// The hash of a body that could not be read as values.
    pub(crate) opaque: Option<u64>,
    pub(crate) is_whole: bool,
    /// It names a CSRF token. The word is the same in every language.
    pub(crate) names_csrf: bool,
    keys: OnceLock<HashSet<u64>>,
}

impl Answer {
    /// Absent if the exchange got none.
    pub fn of(record: &Record, exchange: &Exchange) -> Result<Option<Self>> {
        let Some((status, head)) = exchange.status.zip(record.heads(exchange)?.response) else {
            return Ok(None);
        };
        let content = record.body(exchange, Part::Response)?;
        let start = content.start(READ_BYTES);
        let mut answer = Self::new(status, &head.headers, &start.bytes);
        answer.exchange = Some(exchange.id);
        let never_ends = content.format.is_stream() || exchange.is_web_socket();
        answer.is_whole = !answer.values.is_cut
            && (start.is_whole || content.stored_bytes() == 0)
            && (exchange.fault.is_none() || never_ends);
        if exchange.is_web_socket() {
            answer.read_messages(record, exchange.id)?;
        }
        Ok(Some(answer))
    }

    /// `body` is decoded.
    pub fn new(status: u16, headers: &[Header], body: &[u8]) -> Self {
        let header = |name| Header::find(headers, name).unwrap_or_default().into_owned();
        let content_type = header("content-type").to_lowercase();
        let mut answer = Self {
            status,
            location: header("location"),
            media_type: content_type
                .split(';')
                .next()
                .unwrap_or_default()
                .trim()
                .into(),
            is_whole: true,
            ..Self::default()
        };
        answer.values.add_link(&answer.location, 0, "");
        answer
            .values
            .add(&header("content-disposition"), 1, Weight::Label);
        binary::note_grpc_status(&mut answer.values, &header("grpc-status"));
        if !answer.values.read(&answer.media_type, body) {
            answer.opaque = Some(files::content_key(body));
        }
        let says_csrf = |value: &Value| {
            let text = value.text.to_lowercase();
            value.weight != Weight::Label
                && ["csrf", "xsrf", "authenticity", "forgery"]
                    .iter()
                    .any(|word| text.contains(word))
        };
        let is_brief = answer.values.all.len() < BRIEF_VALUES;
        answer.values.is_failure |= is_brief
            && answer
                .values
                .all
                .iter()
                .any(|value| OUT_OF_ORDER.is_match(&value.text));
        answer.names_csrf = status == 419 || answer.values.all.iter().any(says_csrf);
        answer
    }

    /// Those that came before the client first spoke: later ones answer what a check does not ask.
    fn read_messages(&mut self, record: &Record, socket: ExchangeId) -> Result<()> {
        for event in record.about(socket.0)?.take(READ_MESSAGES) {
            let event = event?;
            let Kind::Message {
                direction, opcode, ..
            } = event.kind
            else {
                continue;
            };
            let bytes = record.content(&event).start(READ_BYTES).bytes;
            match (direction, opcode) {
                (_, Opcode::Ping | Opcode::Pong) => {}
                (Direction::Sent, _) => break,
                (_, Opcode::Close) => {
                    let code = bytes.first_chunk().map(|code| u16::from_be_bytes(*code));
                    self.values.is_refusal |= code.is_some_and(|code| code == 1008 || code >= 3000);
                }
                (_, Opcode::Text | Opcode::Binary) => {
                    if !self.values.read("", &bytes) {
                        self.opaque = Some(key_of(&bytes));
                    }
                }
            }
        }
        Ok(())
    }

    pub fn is_success(&self) -> bool {
        (100..400).contains(&self.status) && !self.values.is_refusal && !self.leads_to_login()
    }

    fn leads_to_login(&self) -> bool {
        (300..400).contains(&self.status) && is_login_page(&self.location)
    }

    pub fn leads_to_hurdle(&self) -> bool {
        (300..400).contains(&self.status) && is_hurdle(&self.location)
    }

    /// Whether it asks for a login, where `usual` does not.
    pub fn asks_for_login(&self, usual: &Self) -> bool {
        self.status == 401
            || self.leads_to_login() && !usual.leads_to_login()
            || self.values.has_password_field && !usual.values.has_password_field
    }

    /// Whether its status, or its protocol's own, says that it is not allowed or not there.
    pub fn is_refusal(&self) -> bool {
        [401, 403, 404, 410].contains(&self.status) || self.values.is_refusal
    }

    /// Whether the target was in no state to decide, or has not done so yet.
    pub fn is_failure(&self) -> bool {
        self.status >= 500
            || [202, 408, 429].contains(&self.status)
            || self.values.is_failure && !self.is_refusal()
    }

    /// The two objects of one series that these answers to `url` lead to, if they do.
    pub(crate) fn sibling_of(&self, other: &Self, url: &Url) -> Option<(String, String)> {
        siblings(
            &url.join(&self.location).ok()?,
            &url.join(&other.location).ok()?,
        )
    }

    /// Whether it is JSON that has lists, and nothing in them.
    pub(crate) fn is_empty_list(&self) -> bool {
        self.media_type.contains("json")
            && self.values.has_array
            && !self.values.all.iter().any(|value| value.is_listed)
    }

    /// Whether both have one status, and neither refuses in another way.
    pub(crate) fn ends_like(&self, other: &Self) -> bool {
        self.status == other.status
            && self.is_success() == other.is_success()
            && !self.asks_for_login(other)
    }

    /// The keys of its values, of their tokens, and of an opaque body.
    pub(crate) fn keys(&self) -> &HashSet<u64> {
        self.keys
            .get_or_init(|| self.values.keys().chain(self.opaque).collect())
    }

    /// Whether one of its values holds this text.
    pub fn holds(&self, text: &str) -> bool {
        let text = values::normalised(text);
        !text.is_empty()
            && self
                .values
                .all
                .iter()
                .any(|value| value.text.contains(&text))
    }
}
