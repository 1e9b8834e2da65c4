//! A recorded answer, as it is given again.

use sakshi_journal::{
    Event, Seq,
    model::{Fault, Header, Part, RequestHead},
};

use super::{
    Conversation, Player,
    recording::{LONG_POLL_MS, Recorded},
};
use crate::{Exchange, Record, Result};

/// A longer body is given as it is, without this run's values.
const REWRITTEN_BYTES: usize = 8 << 20;
const CONDITIONS: [&str; 2] = ["if-none-match", "if-modified-since"];
/// These belong to the recorded connection.
const DROPPED_HEADERS: [&str; 5] = [
    "connection",
    "keep-alive",
    "transfer-encoding",
    "sec-websocket-accept",
    "sec-websocket-extensions",
];

pub struct Reply {
    /// Absent if no answer came.
    pub status: Option<u16>,
    pub headers: Vec<Header>,
    pub body: ReplyBody,
    pub end: ReplyEnd,
    pub news: Option<News>,
}

/// The events at which a stream or a long poll is answered, and ends. No part of it comes before
/// its step.
#[derive(Clone, Copy)]
pub struct News {
    pub head: Seq,
    pub end: Seq,
}

pub enum ReplyBody {
    /// The events that hold it.
    Pieces(Vec<Seq>),
    Rewritten(Vec<u8>),
    Socket(Conversation),
}

#[derive(Clone, Copy, PartialEq)]
pub enum ReplyEnd {
    Whole,
    /// The origin broke off.
    Broken,
    /// The page left, or the record ends, before the origin was done.
    Open,
}

impl Player {
    /// Absent for a 304 whose body the record lacks.
    pub(super) fn reply(
        &self,
        record: &Record,
        recorded: &Recorded,
        asked: &RequestHead,
    ) -> Result<Option<Reply>> {
        let heads = record.heads(&recorded.exchange)?;
        let has_own_copy = CONDITIONS.iter().any(|name| {
            let condition = Header::find(&asked.headers, name);
            condition.is_some() && condition == Header::find(&heads.request.headers, name)
        });
        let mut headers = heads.response_headers();
        let mut exchange = &recorded.exchange;
        if exchange.status == Some(304) && !has_own_copy {
            let Some(stored) = self.cached_answer(recorded) else {
                return Ok(None);
            };
            exchange = stored;
            headers = freshened(record.heads(stored)?.response_headers(), headers);
        }
        headers.retain(|header| !DROPPED_HEADERS.iter().any(|name| header.is(name)));
        let end = match exchange.fault {
            None if exchange.finished.is_some() => ReplyEnd::Whole,
            None | Some(Fault::ClientLeft | Fault::Interrupted) => ReplyEnd::Open,
            Some(_) => ReplyEnd::Broken,
        };
        let body = if exchange.is_web_socket() {
            ReplyBody::Socket(Conversation::of(record, recorded, &self.recording.given)?)
        } else if let Some(body) = self.rewritten(record, recorded, exchange)? {
            let label = Header::find(&headers, "content-type").unwrap_or_default();
            let label = format!(
                "{}; charset=utf-8",
                label.split(';').next().unwrap_or_default()
            );
            headers.retain(|header| !describes_body(header));
            headers.push(Header::new("content-type", label));
            ReplyBody::Rewritten(body)
        } else {
            ReplyBody::Pieces(record.body(exchange, Part::Response)?.events())
        };
        let seq_of = |event: &Option<Event>| event.as_ref().map_or(Seq::MAX, |event| event.seq);
        // A stream opens at once, and only a long poll's head is news.
        let is_long_poll = exchange
            .response
            .as_ref()
            .is_none_or(|head| head.time.millis_since(exchange.request.time) > LONG_POLL_MS);
        let head = match is_long_poll && !exchange.is_web_socket() {
            true => seq_of(&exchange.response),
            false => 0,
        };
        Ok(Some(Reply {
            status: exchange.status,
            headers,
            body,
            end,
            news: recorded.brings_news.then(|| News {
                head,
                end: seq_of(&exchange.finished),
            }),
        }))
    }

    /// The answer that the recorded page had in its cache.
    fn cached_answer(&self, recorded: &Recorded) -> Option<&Exchange> {
        let same_url = self
            .recording
            .shaped_like(&recorded.exchange.method, &recorded.url);
        let stored = same_url.filter(|other| {
            other.url == recorded.url
                && other.context == recorded.context
                && other.seq() < recorded.seq()
                && other.exchange.status == Some(200)
                && other.exchange.fault.is_none()
        });
        stored.last().map(|stored| &stored.exchange)
    }

    /// The decoded body with this run's values, if it repeats one that the page made up.
    fn rewritten(
        &self,
        record: &Record,
        recorded: &Recorded,
        exchange: &Exchange,
    ) -> Result<Option<Vec<u8>>> {
        if self.renames.is_empty() || recorded.brings_news {
            return Ok(None);
        }
        let body = record.body(exchange, Part::Response)?;
        if body.format.is_media() {
            return Ok(None);
        }
        let start = body.start(REWRITTEN_BYTES);
        let renamed = self.renames.apply(&start.bytes);
        Ok((start.is_whole && renamed != start.bytes).then(|| renamed.into()))
    }

    /// One of [`ReplyBody::Pieces`]. That of a stream gets this run's values.
    pub fn piece(&self, record: &Record, seq: Seq, is_stream: bool) -> Result<Vec<u8>> {
        let piece = record.whole_content(&record.known(seq)?)?;
        Ok(match is_stream {
            true => self.renames.apply(&piece).into(),
            false => piece,
        })
    }
}

fn describes_body(header: &Header) -> bool {
    ["content-length", "content-encoding", "content-type"]
        .iter()
        .any(|name| header.is(name))
}

/// A stored answer's headers, updated by those of a 304.
fn freshened(mut stored: Vec<Header>, mut fresh: Vec<Header>) -> Vec<Header> {
    fresh.retain(|header| !describes_body(header));
    stored.retain(|old| !old.is("set-cookie") && !fresh.iter().any(|new| new.is(&old.name)));
    stored.extend(fresh);
    stored
}
