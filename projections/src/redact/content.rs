//! Reading a body or an artifact as it is shown: decoded, and masked before anything is sliced or
//! searched. Offsets count decoded bytes, as if nothing were masked.

use std::{
    io::Read,
    ops::{ControlFlow, Range},
    sync::{LazyLock, OnceLock},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use regex::bytes::Regex;
use schemars::JsonSchema;
use serde::Serialize;

use super::masker::{Mask, Masker, Span, Speaker, merged};
use crate::{Content, fields::Syntax, record::MAX_DECODED_BYTES};

pub(crate) const WINDOW: usize = 256 << 10;
/// This much of a body is read for fields that are masked by their place.
const REQUEST_FIELD_BYTES: usize = 8 << 20;
const RESPONSE_FIELD_BYTES: usize = 1 << 20;
/// So is this much of the end of a longer upload, where the fields after its files are.
const UPLOAD_END_BYTES: u64 = 256 << 10;
const CONTEXT_BYTES: usize = 60;

pub struct ShownContent {
    content: Content,
    speaker: Speaker,
    masker: Masker,
    fields: OnceLock<FieldMasks>,
}

/// What one reading of the content's start has found.
#[derive(Default)]
struct FieldMasks {
    spans: Vec<Span>,
    /// All of the decoded content, if the reading came to its end.
    whole: Option<Vec<u8>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BodyEncoding {
    Text,
    Base64,
}

/// Part of some content.
#[derive(Debug, Serialize)]
pub struct Slice {
    #[serde(skip)]
    pub data: String,
    pub encoding: BodyEncoding,
    pub offset: u64,
    pub total_bytes: u64,
    /// Where to go on, if there is more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_offset: Option<u64>,
    /// Why decoding stopped early.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decoding_stopped: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Match {
    pub offset: u64,
    pub context: String,
}

/// A stretch of content.
#[derive(Clone, Copy)]
pub enum Run<'a> {
    Plain(&'a [u8]),
    Masked { mask: Mask, length: usize },
}

/// How a scan ended.
pub struct Scanned {
    /// How far it read.
    pub end: u64,
    /// Why decoding stopped early.
    pub flaw: Option<String>,
}

impl ShownContent {
    pub(super) fn new(content: Content, speaker: Speaker, masker: &Masker) -> Self {
        Self {
            content,
            speaker,
            masker: masker.clone(),
            fields: OnceLock::new(),
        }
    }

    /// The length as it was on the wire.
    pub fn stored_bytes(&self) -> u64 {
        self.content.stored_bytes()
    }

    pub fn is_media(&self) -> bool {
        self.content.format.is_media()
    }

    /// Whether the decoded bytes differ from the stored ones.
    pub fn is_transformed(&self) -> bool {
        self.content.is_transformed()
    }

    fn field_masks(&self) -> &FieldMasks {
        static CREDENTIAL_WORDS: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new("(?i-u)pass|pw|otp|token|key|secret|sess|jwt|auth|bearer|credential")
                .expect("the pattern is valid")
        });
        self.fields.get_or_init(|| {
            if !self.masker.masks_secrets() || self.is_media() && self.speaker == Speaker::Target {
                return FieldMasks::default();
            }
            let is_answer = self.speaker == Speaker::Target;
            let start = self.content.start(if is_answer {
                RESPONSE_FIELD_BYTES
            } else {
                REQUEST_FIELD_BYTES
            });
            let syntax = Syntax::of(self.content.content_type(), &start.bytes).filter(|syntax| {
                let is_page = matches!(syntax, Syntax::Markup | Syntax::Script);
                let is_plain_text =
                    *syntax == Syntax::Json && memchr::memchr2(b'"', b'=', &start.bytes).is_none();
                !is_answer
                    || !is_plain_text
                        && (!is_page
                            || *syntax == Syntax::Markup && self.masker.knows_word_like_passwords())
                        && CREDENTIAL_WORDS.is_match(&start.bytes)
            });
            let mut spans = syntax
                .as_ref()
                .map(|syntax| {
                    self.masker
                        .by_place_in_body(syntax, &start.bytes, self.speaker)
                })
                .unwrap_or_default();
            if let Some(syntax @ Syntax::Multipart { .. }) =
                syntax.as_ref().filter(|_| !start.is_whole)
            {
                spans.extend(self.at_upload_end(syntax));
            }
            if self.speaker == Speaker::Operator && spans.is_empty() && !start.bytes.is_empty() {
                spans.push(Span {
                    range: 0..start.bytes.len(),
                    mask: Mask::Secret,
                });
            }
            FieldMasks {
                spans: merged(spans),
                whole: start.is_whole.then_some(start.bytes),
            }
        })
    }

    fn at_upload_end(&self, syntax: &Syntax) -> Vec<Span> {
        let (offset, mut reader) = self
            .content
            .stored_from(self.stored_bytes().saturating_sub(UPLOAD_END_BYTES));
        let mut end = Vec::new();
        if self.is_transformed() || reader.read_to_end(&mut end).is_err() {
            return Vec::new();
        }
        self.masker
            .by_place_in_body(syntax, &end, self.speaker)
            .into_iter()
            .map(|span| span.after(offset as usize))
            .collect()
    }

    /// The masks of a window that begins at `offset`, with ranges within it.
    fn masks_in(&self, window: &[u8], offset: usize) -> Vec<Span> {
        let placed = &self.field_masks().spans;
        let later = &placed[placed.partition_point(|span| span.range.end <= offset)..];
        let mut spans = self.masker.by_value(window);
        for Span { range, mask } in later
            .iter()
            .take_while(|span| span.range.start < offset + window.len())
        {
            let range = range.start.saturating_sub(offset)..window.len().min(range.end - offset);
            spans.push(Span { range, mask: *mask });
        }
        merged(spans)
    }

    /// Passes on the decoded content that is in `wanted`, as runs with their offsets. Transformed
    /// content is read to its end, since nothing else tells its length.
    pub fn scan(
        &self,
        wanted: Range<u64>,
        mut each: impl FnMut(u64, Run) -> ControlFlow<()>,
    ) -> Scanned {
        let reach = self.masker.reach() as u64;
        let whole = &self.field_masks().whole;
        let transformed = self.is_transformed();
        let (mut base, mut reader): (u64, Box<dyn Read>) = match whole {
            Some(whole) => (0, Box::new(&whole[..])),
            None if transformed => match self.content.decoded() {
                Ok(reader) => (0, reader),
                Err(error) => {
                    return Scanned {
                        end: 0,
                        flaw: Some(error.to_string()),
                    };
                }
            },
            None => {
                let (start, reader) = self.content.stored_from(wanted.start.saturating_sub(reach));
                (start, Box::new(reader))
            }
        };
        // `buffer` starts at `base`, and all before `done` has been passed on.
        let mut buffer = Vec::new();
        let mut done = wanted.start;
        loop {
            let needed = if transformed {
                u64::MAX
            } else {
                wanted.end.saturating_add(reach).saturating_sub(base)
            };
            let asked = needed.min(WINDOW as u64 + reach);
            let read = reader.by_ref().take(asked).read_to_end(&mut buffer);
            let ended = !matches!(read, Ok(length) if length as u64 == asked);
            let end = base + buffer.len() as u64;
            let until = wanted.end.min(if ended {
                end
            } else {
                end.saturating_sub(reach)
            });
            if done < until {
                let part = |range: Range<u64>| {
                    &buffer[(range.start - base) as usize..(range.end - base) as usize]
                };
                // A byte is judged with `reach` bytes on each side, so no window splits a secret.
                let from = done.saturating_sub(reach).max(base);
                let masks = self.masks_in(part(from..end.min(until + reach)), from as usize);
                let edges = masks
                    .iter()
                    .flat_map(|span| [(span.range.start, None), (span.range.end, Some(span.mask))]);
                for (edge, mask) in edges
                    .map(|(at, mask)| (from + at as u64, mask))
                    .chain([(until, None)])
                {
                    // A secret that began in this window is passed whole, so that it gets one mask.
                    let edge = edge.min(if mask.is_some() && done < until {
                        wanted.end
                    } else {
                        until
                    });
                    if done >= edge {
                        continue;
                    }
                    let run = match mask {
                        Some(mask) => Run::Masked {
                            mask,
                            length: (edge - done) as usize,
                        },
                        None => Run::Plain(part(done..edge)),
                    };
                    if each(done, run).is_break() {
                        return Scanned { end, flaw: None };
                    }
                    done = edge;
                }
            }
            if ended {
                let flaw = read.err().map(|error| {
                    format!("the content is cut or damaged after {end} bytes ({error})")
                });
                return Scanned { end, flaw };
            }
            if transformed && end >= MAX_DECODED_BYTES {
                let flaw = format!(
                    "it expands past the limit of {} MiB",
                    MAX_DECODED_BYTES >> 20
                );
                return Scanned {
                    end: end.saturating_sub(reach),
                    flaw: Some(flaw),
                };
            }
            if !transformed && done >= wanted.end {
                return Scanned { end, flaw: None };
            }
            let passed = buffer.len().saturating_sub(2 * reach as usize);
            buffer.drain(..passed);
            base += passed as u64;
        }
    }

    /// Up to `length` bytes from `offset`: text where they are text, else base64.
    pub fn slice(&self, offset: u64, length: usize) -> Slice {
        let end = offset.saturating_add(length as u64);
        let mut before = Vec::new();
        let mut text = Vec::new();
        // A binary format keeps its offsets, so there a mask is as long as its secret.
        let mut bytes = Vec::new();
        let scanned = self.scan(offset.saturating_sub(3)..end, |at, run| {
            let early = offset.saturating_sub(at) as usize;
            match run {
                Run::Plain(run) => {
                    let (early, wanted) = run.split_at(run.len().min(early));
                    before.extend(early);
                    text.extend(wanted);
                    bytes.extend(wanted);
                }
                Run::Masked { mask, length } if length > early => {
                    text.extend(mask.to_string().bytes());
                    bytes.resize(bytes.len() + length - early, b'*');
                }
                Run::Masked { .. } => {}
            }
            ControlFlow::Continue(())
        });
        let total_bytes = if self.is_transformed() {
            scanned.end
        } else {
            self.stored_bytes()
        };
        let more = end < total_bytes;
        // A slice may start or end inside a character.
        let lead = rest_of_character(&before, &text);
        let valid_up_to = match std::str::from_utf8(&text[lead..]) {
            Ok(_) => Some(text.len()),
            Err(error) if more && error.error_len().is_none() && error.valid_up_to() > 0 => {
                Some(lead + error.valid_up_to())
            }
            Err(_) => None,
        };
        let is_text = !self.is_media()
            && !text.contains(&0)
            && (valid_up_to.is_some() || self.content.format.is_declared_text());
        let used = valid_up_to.filter(|_| is_text).unwrap_or(text.len());
        Slice {
            data: match is_text {
                true => String::from_utf8_lossy(&text[lead..used]).into_owned(),
                false => BASE64_STANDARD.encode(bytes),
            },
            encoding: if is_text {
                BodyEncoding::Text
            } else {
                BodyEncoding::Base64
            },
            offset,
            total_bytes,
            next_offset: more.then(|| end - (text.len() - used) as u64),
            decoding_stopped: scanned.flaw,
        }
    }

    /// Where `query` occurs from `from` on, ignoring ASCII case, at most `limit` times. A
    /// credential never matches.
    pub fn search(&self, query: &str, from: u64, limit: usize) -> Vec<Match> {
        let needle = query.to_ascii_lowercase().into_bytes();
        let finder = memchr::memmem::Finder::new(&needle);
        let mut matches = Vec::<Match>::new();
        let mut carried = Vec::new();
        // The scan starts early, so that the first match has its context.
        self.scan(
            from.saturating_sub(CONTEXT_BYTES as u64)..u64::MAX,
            |at, run| {
                let Run::Plain(run) = run else {
                    carried.clear();
                    return ControlFlow::Continue(());
                };
                let searched = carried.len();
                let base = at - searched as u64;
                carried.extend(run);
                let is_new =
                    |start: &usize| start + needle.len() > searched && base + *start as u64 >= from;
                for start in finder
                    .find_iter(&carried.to_ascii_lowercase())
                    .filter(is_new)
                {
                    let around = start.saturating_sub(CONTEXT_BYTES)
                        ..carried.len().min(start + needle.len() + CONTEXT_BYTES);
                    matches.push(Match {
                        offset: base + start as u64,
                        context: String::from_utf8_lossy(&carried[around]).into_owned(),
                    });
                    if matches.len() >= limit {
                        return ControlFlow::Break(());
                    }
                }
                carried.drain(..carried.len().saturating_sub(needle.len() + CONTEXT_BYTES));
                ControlFlow::Continue(())
            },
        );
        matches.truncate(limit);
        matches
    }
}

/// How many bytes at the start of `text` finish a character that begins in `before`.
fn rest_of_character(before: &[u8], text: &[u8]) -> usize {
    let continues = |byte: &u8| byte & 0xc0 == 0x80;
    let rest = text
        .iter()
        .take(3)
        .take_while(|byte| continues(byte))
        .count();
    let start = before
        .iter()
        .rposition(|byte| !continues(byte))
        .unwrap_or(0);
    if std::str::from_utf8(&[&before[start..], &text[..rest]].concat()).is_ok() {
        rest
    } else {
        0
    }
}
