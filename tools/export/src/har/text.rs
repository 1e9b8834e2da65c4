//! A body as one JSON string. A long one is never held whole.

use std::{borrow::Cow, cell::Cell, fmt, ops::ControlFlow};

use base64::{display::Base64Display, prelude::BASE64_STANDARD};
use encoding_rs::{Decoder, UTF_8};
use sakshi_journal::Error;
use sakshi_projections::{Result, Run, ShownContent};
use serde::{Serialize, Serializer, ser::Error as _};

/// Text up to this length is kept from the first reading, which spares masking it twice.
const KEPT_BYTES: usize = 4 << 20;

/// Decoded and masked content: text where all of it is text, else base64.
pub struct Text {
    content: ShownContent,
    binary: bool,
    /// All of the text, if it is short.
    kept: Option<String>,
    /// The decoded length.
    pub size: u64,
    /// Why decoding stopped early.
    pub flaw: Option<String>,
    /// Why the journal could not be read. `Display` has no way to say so.
    failure: Cell<Option<String>>,
}

impl Text {
    /// Reads the content once, since its encoding must be known before any of it is written.
    pub fn of(content: ShownContent) -> Result<Self> {
        let is_transformed = content.is_transformed();
        let mut is_text = !content.is_media();
        let mut kept = Some(String::new());
        let mut decoder = UTF_8.new_decoder_without_bom_handling();
        let scanned = content.scan(0..u64::MAX, |_, run| {
            if is_text {
                let (text, is_valid) = decode(&mut decoder, &as_text(run), false);
                is_text = is_valid && !text.contains('\0');
                kept.take_if(|kept| kept.len() + text.len() > KEPT_BYTES);
                if let Some(kept) = &mut kept {
                    kept.push_str(&text);
                }
            }
            // Only reading to the end tells the length of transformed content.
            if is_text || is_transformed {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        });
        if !is_transformed && let Some(cause) = scanned.flaw {
            return Err(Error::Corrupt(cause).into());
        }
        let size = if is_transformed {
            scanned.end
        } else {
            content.stored_bytes()
        };
        let (_, ends_whole) = decode(&mut decoder, &[], true);
        let binary = size > 0 && !(is_text && ends_whole);
        Ok(Self {
            kept: kept.filter(|_| !binary),
            size,
            flaw: scanned.flaw,
            ..Self::declared(content, binary)
        })
    }

    /// Content whose protocol says whether it is binary.
    pub fn declared(content: ShownContent, binary: bool) -> Self {
        Self {
            size: content.stored_bytes(),
            content,
            binary,
            kept: None,
            flaw: None,
            failure: Cell::default(),
        }
    }

    pub fn encoding(&self) -> Option<&'static str> {
        self.binary.then_some("base64")
    }

    fn write_text(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut decoder = UTF_8.new_decoder_without_bom_handling();
        self.for_each_run(|run| f.write_str(&decode(&mut decoder, &as_text(run), false).0))
    }

    fn write_base64(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut unwritten = Vec::new();
        self.for_each_run(|run| {
            match run {
                Run::Plain(bytes) => unwritten.extend(bytes),
                // A binary format keeps its offsets, so the mask is as long as the secret.
                Run::Masked { length, .. } => unwritten.resize(unwritten.len() + length, b'*'),
            }
            let whole_groups = unwritten.drain(..unwritten.len() / 3 * 3);
            write!(
                f,
                "{}",
                Base64Display::new(whole_groups.as_slice(), &BASE64_STANDARD)
            )
        })?;
        write!(f, "{}", Base64Display::new(&unwritten, &BASE64_STANDARD))
    }

    fn for_each_run(&self, mut write: impl FnMut(Run) -> fmt::Result) -> fmt::Result {
        let mut written = Ok(());
        let scanned = self.content.scan(0..u64::MAX, |_, run| {
            written = write(run);
            if written.is_ok() {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        });
        self.failure
            .set(scanned.flaw.filter(|_| self.flaw.is_none()));
        written
    }
}

fn as_text(run: Run<'_>) -> Cow<'_, [u8]> {
    match run {
        Run::Plain(bytes) => bytes.into(),
        Run::Masked { mask, .. } => mask.to_string().into_bytes().into(),
    }
}

/// The characters that `bytes` completes, and whether they were valid.
fn decode(decoder: &mut Decoder, bytes: &[u8], last: bool) -> (String, bool) {
    let capacity = decoder.max_utf8_buffer_length(bytes.len());
    let mut text = String::with_capacity(capacity.unwrap_or_default());
    let (.., replaced) = decoder.decode_to_string(bytes, &mut text, last);
    (text, !replaced)
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kept {
            Some(text) => f.write_str(text),
            None if self.binary => self.write_base64(f),
            None => self.write_text(f),
        }
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let written = serializer.collect_str(self)?;
        match self.failure.take() {
            Some(cause) => Err(S::Error::custom(cause)),
            None => Ok(written),
        }
    }
}
