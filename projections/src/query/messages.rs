//! A WebSocket's messages, as they are shown.

use std::{borrow::Cow, ops::RangeInclusive};

use base64::{Engine, prelude::BASE64_STANDARD};
use sakshi_journal::{
    Event, ExchangeId, Kind, Seq, Time,
    model::{Direction, Opcode},
};
use serde::Serialize;

use super::clipped;
use crate::{
    BodyEncoding, Exchange, List, Result, Shown, ShownContent,
    credentials::names::is_id_name,
    fields::{Field, Place, Syntax},
    verdict::varying::steady_text,
};

/// A close frame is among a socket's last events.
const LAST_EVENTS: usize = 50;
const CLOSE_FRAME_BYTES: usize = 125;

pub struct SocketMessage {
    pub seq: Seq,
    pub time: Time,
    pub direction: Direction,
    pub opcode: Opcode,
    /// Only its start was recorded.
    pub cut: bool,
    pub content: ShownContent,
}

/// Who closed a WebSocket, and why.
#[derive(Debug, Serialize)]
pub struct Closing {
    /// `sent` if the client closed it.
    pub direction: Direction,
    pub code: Option<u16>,
    pub reason: String,
}

/// Part of some content, read as text.
pub struct MessageText {
    pub text: String,
    /// Bytes that are no text were left out, such as a protocol's frame around its JSON.
    pub is_lossy: bool,
}

impl ShownContent {
    pub fn bytes_from(&self, offset: u64, most: usize) -> Vec<u8> {
        let slice = self.slice(offset, most);
        match slice.encoding {
            BodyEncoding::Text => slice.data.into_bytes(),
            BodyEncoding::Base64 => BASE64_STANDARD.decode(slice.data).unwrap_or_default(),
        }
    }

    /// What it says, in few words: of JSON, the texts that are neither ids nor times.
    pub fn gist(&self) -> String {
        const READ_BYTES: usize = 8000;
        const GIST_BYTES: usize = 200;
        let Some(MessageText { text, .. }) = self.text_from(0, READ_BYTES) else {
            return "binary data".into();
        };
        let json = text.find(['{', '[']).map_or("", |start| &text[start..]);
        let telling = |field: Field| {
            let value = field.value();
            let is_text = field.place == Place::JsonString
                && steady_text(&value) == value
                && value.contains(char::is_alphabetic);
            let is_id =
                field.place == Place::JsonLiteral && is_id_name(&field.name) && value != "null";
            (is_text || is_id).then(|| {
                format!("{}={value}", field.name)
                    .trim_start_matches('=')
                    .to_owned()
            })
        };
        let words: Vec<_> = Syntax::Json
            .fields(json.as_bytes())
            .into_iter()
            .filter_map(telling)
            .collect();
        clipped(
            if words.is_empty() {
                text
            } else {
                words.join(" ")
            },
            GIST_BYTES,
        )
    }

    /// Absent unless most of it is text.
    pub fn text_from(&self, offset: u64, most: usize) -> Option<MessageText> {
        const SAMPLE_BYTES: usize = 1000;
        let bytes = self.bytes_from(offset, most.max(SAMPLE_BYTES));
        let whole = String::from_utf8_lossy(&bytes);
        let is_plain = matches!(whole, Cow::Borrowed(_)) && !bytes.contains(&0);
        let is_text = |character: &char| {
            is_plain
                || *character != char::REPLACEMENT_CHARACTER
                    && (!character.is_control() || character.is_whitespace())
        };
        let mut text: String = whole.chars().filter(is_text).collect();
        if text.len() * 4 < bytes.len() * 3 {
            return None;
        }
        let is_lossy = text.len() < whole.len();
        text.truncate(text.floor_char_boundary(most));
        Some(MessageText { text, is_lossy })
    }
}

impl SocketMessage {
    /// Pings, pongs and closes carry none of the application's data.
    pub fn is_data(&self) -> bool {
        matches!(self.opcode, Opcode::Text | Opcode::Binary)
    }
}

impl Shown {
    /// A WebSocket's messages within a range of events.
    pub fn messages(
        &self,
        socket: ExchangeId,
        range: RangeInclusive<Seq>,
    ) -> Result<impl Iterator<Item = Result<SocketMessage>> + use<>> {
        let shown = self.clone();
        let message = move |event: Event| {
            let Kind::Message {
                direction,
                opcode,
                cut,
                ..
            } = event.kind
            else {
                return None;
            };
            let content = shown.message(&event);
            Some(SocketMessage {
                seq: event.seq,
                time: event.time,
                direction,
                opcode,
                cut,
                content,
            })
        };
        let events = self.list(List::About(socket.0), range)?;
        Ok(events.filter_map(move |event| event.map(&message).transpose()))
    }

    /// By the first close frame, since the second only answers it.
    pub fn closing(&self, socket: &Exchange) -> Result<Option<Closing>> {
        if !socket.is_web_socket() {
            return Ok(None);
        }
        let mut closing = None;
        for event in self.about(socket.id.0)?.rev().take(LAST_EVENTS) {
            let event = event?;
            if let Kind::Message {
                direction,
                opcode: Opcode::Close,
                ..
            } = event.kind
            {
                let bytes = self.message(&event).bytes_from(0, CLOSE_FRAME_BYTES);
                let parts = bytes.split_first_chunk();
                closing = Some(Closing {
                    direction,
                    code: parts.map(|(code, _)| u16::from_be_bytes(*code)),
                    reason: parts
                        .map(|(_, reason)| String::from_utf8_lossy(reason).into())
                        .unwrap_or_default(),
                });
            }
        }
        Ok(closing)
    }
}
