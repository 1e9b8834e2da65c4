//! Reading a body or an artifact: decoded, masked before anything is sliced or searched, and never
//! held whole in memory. Offsets count decoded bytes, as if nothing were masked.

use std::{
    io::{self, BufRead, BufReader, Cursor, Read},
    ops::{ControlFlow, Range},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use encoding_rs::Encoding;
use sakshi_journal::{Seq, View, model::Header};
use serde::Serialize;

use crate::{MASK, Masker};

/// Decoding stops here, so a small body cannot expand without bound.
const MAX_DECODED_BYTES: u64 = 256 << 20;
const MAX_CODINGS: usize = 3;
/// A decoder holds its window in memory. Browsers take at most 8 MiB of zstd's and 16 MiB of
/// Brotli's.
const MAX_ZSTD_WINDOW_BITS: u32 = 24;
const BROTLI_LARGE_WINDOW: u8 = 0x11;
pub(crate) const WINDOW: usize = 256 << 10;
const CONTEXT_BYTES: usize = 60;

/// Stored bytes, and how to read them.
#[derive(Clone)]
pub struct Content {
    view: View,
    /// The events that hold the bytes, each with its length.
    pieces: Vec<(Seq, u64)>,
    /// Bytes that are not in the journal as content, such as a previewed body.
    loose: Vec<u8>,
    codings: Vec<String>,
    media_type: Option<mime::Mime>,
    masker: Masker,
}

/// Part of some content.
#[derive(Debug, Serialize)]
pub struct Slice {
    #[serde(skip)]
    pub data: String,
    /// `text` or `base64`.
    pub encoding: &'static str,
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

impl Content {
    pub(crate) fn new(
        view: &View,
        pieces: Vec<(Seq, u64)>,
        headers: &[Header],
        masker: Masker,
    ) -> Self {
        let declared = headers
            .iter()
            .filter(|header| header.is("content-encoding"))
            .map(|header| header.text().to_lowercase());
        let codings = declared.collect::<Vec<_>>().join(",");
        let codings = codings
            .split(',')
            .map(str::trim)
            .filter(|coding| !["", "identity"].contains(coding))
            .map(String::from)
            .collect();
        let media_type = Header::find(headers, "content-type").and_then(|value| value.parse().ok());
        Self {
            view: view.clone(),
            pieces,
            loose: Vec::new(),
            codings,
            media_type,
            masker,
        }
    }

    pub(crate) fn holding(self, loose: Vec<u8>) -> Self {
        Self { loose, ..self }
    }

    /// For measuring content, which is quicker without looking for secrets.
    pub(crate) fn unmasked(&self) -> Self {
        Self {
            masker: Masker::default(),
            ..self.clone()
        }
    }

    pub fn stored_bytes(&self) -> u64 {
        self.pieces.iter().map(|(_, size)| size).sum::<u64>() + self.loose.len() as u64
    }

    /// The true bytes: neither decoded nor masked.
    pub fn stored(&self) -> impl Read + Send + use<> {
        self.stored_from(0).1
    }

    /// A reader that starts at or before `offset`, and where it starts.
    fn stored_from(&self, offset: u64) -> (u64, Pieces) {
        let mut start = 0;
        let passed = self
            .pieces
            .iter()
            .take_while(|(_, size)| (start + size <= offset).then(|| start += size).is_some())
            .count();
        let rest: Vec<Seq> = self.pieces[passed..].iter().map(|(seq, _)| *seq).collect();
        (
            start,
            Pieces {
                view: self.view.clone(),
                rest: rest.into_iter(),
                current: Cursor::new(self.loose.clone()),
            },
        )
    }

    fn charset(&self) -> Option<&'static Encoding> {
        let label = self
            .media_type
            .as_ref()
            .filter(|kind| is_textual(kind))?
            .get_param(mime::CHARSET)?;
        Encoding::for_label_no_replacement(label.as_str().as_bytes())
            .filter(|encoding| *encoding != encoding_rs::UTF_8)
    }

    pub(crate) fn is_media(&self) -> bool {
        self.media_type.as_ref().is_some_and(|kind| {
            matches!(kind.type_().as_str(), "image" | "audio" | "video" | "font")
                && kind.suffix().is_none()
        })
    }

    pub(crate) fn is_transformed(&self) -> bool {
        self.stored_bytes() > 0 && (!self.codings.is_empty() || self.charset().is_some())
    }

    fn decoded(&self) -> io::Result<Box<dyn Read>> {
        if self.codings.len() > MAX_CODINGS {
            return Err(io::Error::other(format!(
                "more than {MAX_CODINGS} content codings"
            )));
        }
        let mut reader: Box<dyn Read> = Box::new(self.stored());
        for coding in self.codings.iter().rev() {
            let mut source = BufReader::new(reader.take(MAX_DECODED_BYTES));
            reader = match coding.as_str() {
                "gzip" | "x-gzip" => Box::new(flate2::bufread::MultiGzDecoder::new(source)),
                // Servers send both forms under this name, and browsers take both.
                "deflate"
                    if source
                        .fill_buf()?
                        .first()
                        .is_some_and(|byte| byte & 0x0f == 8) =>
                {
                    Box::new(flate2::bufread::ZlibDecoder::new(source))
                }
                "deflate" => Box::new(flate2::bufread::DeflateDecoder::new(source)),
                "br" if source.fill_buf()?.first() == Some(&BROTLI_LARGE_WINDOW) => {
                    return Err(io::Error::other(
                        "its Brotli window is larger than HTTP allows",
                    ));
                }
                "br" => Box::new(brotli::Decompressor::new(source, 32 << 10)),
                "zstd" => {
                    let mut decoder = zstd::Decoder::with_buffer(source)?;
                    decoder.window_log_max(MAX_ZSTD_WINDOW_BITS)?;
                    Box::new(decoder)
                }
                // As in a browser, an unknown coding leaves the bytes as they are.
                _ => Box::new(source),
            };
        }
        if let Some(encoding) = self.charset() {
            reader = Box::new(
                encoding_rs_io::DecodeReaderBytesBuilder::new()
                    .encoding(Some(encoding))
                    .build(reader),
            );
        }
        Ok(reader)
    }

    /// Passes on the decoded content that is in `wanted`, as runs of (offset, bytes, whether they
    /// are a secret). Returns how far it read, and why decoding stopped early, if it did.
    /// Transformed content is read to its end, since nothing else tells its length.
    pub(crate) fn scan(
        &self,
        wanted: Range<u64>,
        mut each: impl FnMut(u64, &[u8], bool) -> ControlFlow<()>,
    ) -> (u64, Option<String>) {
        let (reach, transformed) = (self.masker.reach() as u64, self.is_transformed());
        let (mut base, mut reader): (u64, Box<dyn Read>) = if transformed {
            match self.decoded() {
                Ok(reader) => (0, reader),
                Err(error) => return (0, Some(error.to_string())),
            }
        } else {
            let (start, reader) = self.stored_from(wanted.start.saturating_sub(reach));
            (start, Box::new(reader))
        };
        // `buffer` starts at `base`, and all before `done` has been passed on.
        let (mut buffer, mut done) = (Vec::new(), wanted.start);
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
                // A byte is judged with `reach` bytes on each side, so no boundary splits a secret,
                // or a field from its name.
                let from = done.saturating_sub(reach).max(base);
                let secrets = self.masker.spans(part(from..end.min(until + reach)));
                let edges = secrets
                    .iter()
                    .flat_map(|span| [(span.start, false), (span.end, true)]);
                for (edge, secret) in edges
                    .map(|(at, secret)| (from + at as u64, secret))
                    .chain([(until, false)])
                {
                    // A secret that began in this window is passed whole, so that it gets one mask.
                    let edge = edge.min(if secret && done < until {
                        wanted.end
                    } else {
                        until
                    });
                    if done < edge {
                        if each(done, part(done..edge), secret).is_break() {
                            return (end, None);
                        }
                        done = edge;
                    }
                }
            }
            if ended {
                return (
                    end,
                    read.err().map(|error| {
                        format!("the content is cut or damaged after {end} bytes ({error})")
                    }),
                );
            }
            if transformed && end >= MAX_DECODED_BYTES {
                let cause = format!(
                    "it expands past the limit of {} MiB",
                    MAX_DECODED_BYTES >> 20
                );
                return (end.saturating_sub(reach), Some(cause));
            }
            if !transformed && done >= wanted.end {
                return (end, None);
            }
            base += buffer
                .drain(..buffer.len().saturating_sub(2 * reach as usize))
                .len() as u64;
        }
    }

    /// Up to `length` bytes from `offset`: text where they are text, else base64.
    pub fn slice(&self, offset: u64, length: usize) -> Slice {
        let end = offset.saturating_add(length as u64);
        let (mut before, mut text, mut bytes) = (Vec::new(), Vec::new(), Vec::new());
        let (seen, decoding_stopped) =
            self.scan(offset.saturating_sub(3)..end, |at, run, secret| {
                let (early, wanted) =
                    run.split_at(run.len().min(offset.saturating_sub(at) as usize));
                if !secret {
                    before.extend(early);
                    text.extend(wanted);
                    bytes.extend(wanted);
                } else if !wanted.is_empty() {
                    text.extend(MASK.as_bytes());
                    bytes.resize(bytes.len() + wanted.len(), b'*');
                }
                ControlFlow::Continue(())
            });
        let total_bytes = if self.is_transformed() {
            seen
        } else {
            self.stored_bytes()
        };
        let more = end < total_bytes;
        // A slice may start or end inside a character.
        let lead = rest_of_character(&before, &text);
        let (whole, valid) = match std::str::from_utf8(&text[lead..]) {
            Ok(_) => (text.len(), true),
            Err(error) if more && error.error_len().is_none() && error.valid_up_to() > 0 => {
                (lead + error.valid_up_to(), true)
            }
            Err(_) => (text.len(), false),
        };
        let declared_text = self
            .media_type
            .as_ref()
            .is_some_and(|kind| kind.type_() == mime::TEXT);
        let (data, encoding, unused) =
            if !self.is_media() && !text.contains(&0) && (valid || declared_text) {
                (
                    String::from_utf8_lossy(&text[lead..whole]).into_owned(),
                    "text",
                    text.len() - whole,
                )
            } else {
                (BASE64_STANDARD.encode(bytes), "base64", 0)
            };
        Slice {
            data,
            encoding,
            offset,
            total_bytes,
            next_offset: more.then(|| end - unused as u64),
            decoding_stopped,
        }
    }

    /// Where `query` occurs from `from` on, ignoring ASCII case, at most `limit` times. A secret
    /// never matches.
    pub fn search(&self, query: &str, from: u64, limit: usize) -> Vec<Match> {
        let needle = query.to_ascii_lowercase().into_bytes();
        let finder = memchr::memmem::Finder::new(&needle);
        let (mut matches, mut carried) = (Vec::<Match>::new(), Vec::new());
        // The scan starts early, so that the first match has its context.
        self.scan(
            from.saturating_sub(CONTEXT_BYTES as u64)..u64::MAX,
            |at, run, secret| {
                if secret {
                    carried.clear();
                    return ControlFlow::Continue(());
                }
                let (old, base) = (carried.len(), at - carried.len() as u64);
                carried.extend(run);
                for start in finder
                    .find_iter(&carried.to_ascii_lowercase())
                    .filter(|start| start + needle.len() > old && base + *start as u64 >= from)
                {
                    let around = &carried[start.saturating_sub(CONTEXT_BYTES)
                        ..carried.len().min(start + needle.len() + CONTEXT_BYTES)];
                    matches.push(Match {
                        offset: base + start as u64,
                        context: String::from_utf8_lossy(around).into_owned(),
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

/// Servers add a charset to any type, PDF and ZIP included, and transcoding those would ruin them.
fn is_textual(kind: &mime::Mime) -> bool {
    let format = kind.suffix().unwrap_or(kind.subtype()).as_str();
    kind.type_() == mime::TEXT
        || ["json", "xml", "script", "urlencoded"]
            .iter()
            .any(|word| format.ends_with(word))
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

/// Reads the content of a run of events as one stream.
struct Pieces {
    view: View,
    rest: std::vec::IntoIter<Seq>,
    current: Cursor<Vec<u8>>,
}

impl Read for Pieces {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.current.read(out)?;
            if length > 0 || out.is_empty() {
                return Ok(length);
            }
            let Some(seq) = self.rest.next() else {
                return Ok(0);
            };
            let content = self
                .view
                .known(seq)
                .and_then(|event| self.view.content(&event));
            self.current = Cursor::new(content.map_err(io::Error::other)?);
        }
    }
}
