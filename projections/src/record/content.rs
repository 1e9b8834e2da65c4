//! The true bytes of a body, a message or an artifact, read as a stream and never held whole.

use std::{
    io::{self, BufRead, BufReader, Cursor, Read},
    sync::OnceLock,
};

use data_url::mime::Mime;

use sakshi_journal::{Seq, View, model::Header};
use serde::{Deserialize, Serialize};

use super::charset::{charset, is_textual};

/// Decoding stops here, so a small body cannot expand without bound.
pub(crate) const MAX_DECODED_BYTES: u64 = 256 << 20;
const MAX_CODINGS: usize = 3;
/// A decoder holds its window in memory. Browsers take at most 8 MiB of zstd's and 16 MiB of
/// Brotli's.
const MAX_ZSTD_WINDOW_BITS: u32 = 24;
const BROTLI_LARGE_WINDOW: u8 = 0x11;
/// A page's declaration of its charset is looked for this far.
const DECLARATION_BYTES: u64 = 4096;

/// How a body's headers say that it is to be read.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct BodyFormat {
    pub content_type: String,
    codings: Vec<String>,
    /// It is only a range of a coded body, which cannot be decoded.
    #[serde(default)]
    is_coded_range: bool,
}

impl BodyFormat {
    pub fn of(headers: &[Header]) -> Self {
        let mut codings = Vec::new();
        for header in headers
            .iter()
            .filter(|header| header.is("content-encoding"))
        {
            codings.extend(
                header
                    .text()
                    .split(',')
                    .map(|coding| coding.trim().to_lowercase()),
            );
        }
        codings.retain(|coding| !["", "identity"].contains(&coding.as_str()));
        let content_type = Header::find(headers, "content-type")
            .unwrap_or_default()
            .into_owned();
        let is_range =
            Header::find(headers, "content-range").is_some_and(|range| !is_whole_range(&range));
        let is_coded_range = is_range && !codings.is_empty();
        if is_coded_range {
            codings.clear();
        }
        Self {
            content_type,
            codings,
            is_coded_range,
        }
    }

    fn media_type(&self) -> Option<Mime> {
        self.content_type
            .parse()
            .ok()
            .filter(|_| !self.is_coded_range)
    }

    pub fn is_media(&self) -> bool {
        self.media_type().is_some_and(|kind| {
            matches!(&*kind.type_, "image" | "audio" | "video" | "font")
                && !kind.subtype.contains('+')
        })
    }

    pub fn is_declared_text(&self) -> bool {
        self.media_type().is_some_and(|kind| kind.type_ == "text")
    }

    /// Whether it may go on for ever, and each piece can be read on its own.
    pub fn is_stream(&self) -> bool {
        self.codings.is_empty()
            && ["event-stream", "ndjson"]
                .iter()
                .any(|kind| self.content_type.contains(kind))
    }
}

/// As in `bytes 0-99/100`.
fn is_whole_range(range: &str) -> bool {
    let numbers: Vec<u64> = range
        .split([' ', '-', '/'])
        .filter_map(|part| part.parse().ok())
        .collect();
    matches!(numbers[..], [0, last, length] if last.checked_add(1) == Some(length))
}

/// Stored bytes, and how to read them.
#[derive(Clone)]
pub struct Content {
    view: View,
    /// The events that hold the bytes, each with its length.
    pieces: Vec<(Seq, u64)>,
    /// Bytes that are not in the journal as content, such as a previewed body.
    loose: Vec<u8>,
    pub(crate) format: BodyFormat,
    /// It is text in another charset than UTF-8. Its start tells.
    is_transcoded: OnceLock<bool>,
}

/// The first decoded bytes of some content.
pub(crate) struct Start {
    pub bytes: Vec<u8>,
    pub is_whole: bool,
}

impl Content {
    pub(super) fn new(view: &View, pieces: Vec<(Seq, u64)>, format: BodyFormat) -> Self {
        Self {
            view: view.clone(),
            pieces,
            loose: Vec::new(),
            format,
            is_transcoded: OnceLock::new(),
        }
    }

    /// These bytes in place of the stored ones.
    pub(crate) fn holding(self, loose: Vec<u8>) -> Self {
        Self {
            pieces: Vec::new(),
            loose,
            is_transcoded: OnceLock::new(),
            ..self
        }
    }

    /// This content as the body of a message with these headers.
    pub(crate) fn read_as(self, headers: &[Header]) -> Self {
        Self {
            format: BodyFormat::of(headers),
            is_transcoded: OnceLock::new(),
            ..self
        }
    }

    pub fn content_type(&self) -> &str {
        &self.format.content_type
    }

    pub fn stored_bytes(&self) -> u64 {
        self.pieces.iter().map(|(_, size)| size).sum::<u64>() + self.loose.len() as u64
    }

    /// The events that hold the bytes.
    pub(crate) fn events(&self) -> Vec<Seq> {
        self.pieces.iter().map(|(seq, _)| *seq).collect()
    }

    /// The bytes as they were on the wire.
    pub fn stored(&self) -> impl Read + Send + use<> {
        self.stored_from(0).1
    }

    /// Where a reader starts, at or before `offset`, and the reader.
    pub(crate) fn stored_from(&self, offset: u64) -> (u64, impl Read + Send + use<>) {
        let mut start = 0;
        let mut pieces = self.pieces.iter().peekable();
        while let Some((_, size)) = pieces.next_if(|(_, size)| start + size <= offset) {
            start += size;
        }
        let reader = Pieces {
            view: self.view.clone(),
            rest: pieces.map(|(seq, _)| *seq).collect::<Vec<_>>().into_iter(),
            current: Cursor::new(self.loose.clone()),
        };
        (start, reader)
    }

    /// Whether the decoded bytes differ from the stored ones.
    pub fn is_transformed(&self) -> bool {
        if self.stored_bytes() == 0 || !self.format.codings.is_empty() {
            return self.stored_bytes() > 0;
        }
        if self.is_transcoded.get().is_none() {
            self.decoded().ok();
        }
        self.is_transcoded.get() == Some(&true)
    }

    /// As much as can be decoded, up to `most` bytes.
    pub(crate) fn start(&self, most: usize) -> Start {
        let mut bytes = Vec::with_capacity(most.min(self.stored_bytes() as usize + 1));
        let read = self
            .decoded()
            .and_then(|reader| reader.take(most as u64).read_to_end(&mut bytes));
        Start {
            is_whole: read.is_ok_and(|length| length < most),
            bytes,
        }
    }

    /// The bytes without their content codings, and in UTF-8 if they are text in another charset.
    pub(crate) fn decoded(&self) -> io::Result<Box<dyn Read>> {
        if self.format.codings.len() > MAX_CODINGS {
            return Err(io::Error::other(format!(
                "more than {MAX_CODINGS} content codings"
            )));
        }
        let mut reader: Box<dyn Read> = Box::new(self.stored());
        for coding in self.format.codings.iter().rev() {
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
        let Some(kind) = self.format.media_type().filter(is_textual) else {
            self.is_transcoded.set(false).ok();
            return Ok(reader);
        };
        let mut start = Vec::with_capacity(DECLARATION_BYTES as usize);
        let read = reader
            .by_ref()
            .take(DECLARATION_BYTES)
            .read_to_end(&mut start);
        let encoding = charset(&kind, &start);
        self.is_transcoded.set(encoding.is_some()).ok();
        if let Err(error) = read {
            reader = Box::new(Broken(Some(error)));
        }
        let whole = Cursor::new(start).chain(reader);
        Ok(match encoding {
            Some(_) => Box::new(
                encoding_rs_io::DecodeReaderBytesBuilder::new()
                    .encoding(encoding)
                    .build(whole),
            ),
            None => Box::new(whole),
        })
    }
}

/// Gives an error that was met while reading ahead, in its place.
struct Broken(Option<io::Error>);

impl Read for Broken {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0.take().map_or(Ok(0), Err)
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
