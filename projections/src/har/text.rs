//! A body as one JSON string, which is never held whole.

use std::{cell::Cell, fmt, ops::ControlFlow};

use base64::{display::Base64Display, prelude::BASE64_STANDARD};
use encoding_rs::{Decoder, UTF_8};
use sakshi_journal::Error;
use serde::{Serialize, Serializer, ser::Error as _};

use crate::{Answer, Content, MASK};

/// Decoded and masked content: text where all of it is text, else base64.
pub struct Text {
    content: Content,
    binary: bool,
    /// The decoded length.
    pub size: u64,
    /// Why decoding stopped early.
    pub flaw: Option<String>,
    /// Why the journal could not be read. `Display` has no way to say so.
    failure: Cell<Option<String>>,
}

impl Text {
    /// Reads the content once, since its encoding must be known before any of it is written.
    pub fn of(content: Content) -> Answer<Self> {
        let (mut text, mut decoder) = (
            !content.is_media(),
            UTF_8.new_decoder_without_bom_handling(),
        );
        let (size, flaw) = content.unmasked().scan(0..u64::MAX, |_, run, _| {
            text = text && !run.contains(&0) && decode(&mut decoder, run, false).1;
            ControlFlow::Continue(())
        });
        match flaw {
            Some(cause) if !content.is_transformed() => Err(Error::Corrupt(cause).into()),
            flaw => {
                let binary = size > 0 && !(text && decode(&mut decoder, &[], true).1);
                Ok(Self {
                    binary,
                    size,
                    flaw,
                    ..Self::declared(content, false)
                })
            }
        }
    }

    /// Content whose protocol says whether it is binary.
    pub fn declared(content: Content, binary: bool) -> Self {
        Self {
            size: content.stored_bytes(),
            content,
            binary,
            flaw: None,
            failure: Cell::default(),
        }
    }

    pub fn encoding(&self) -> Option<&'static str> {
        self.binary.then_some("base64")
    }
}

/// The characters that `bytes` completes, and whether they were valid.
fn decode(decoder: &mut Decoder, bytes: &[u8], last: bool) -> (String, bool) {
    let mut text = String::with_capacity(
        decoder
            .max_utf8_buffer_length(bytes.len())
            .unwrap_or_default(),
    );
    let (.., replaced) = decoder.decode_to_string(bytes, &mut text, last);
    (text, !replaced)
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut decoder, mut unwritten, mut written) =
            (UTF_8.new_decoder_without_bom_handling(), Vec::new(), Ok(()));
        let (_, flaw) = self.content.scan(0..u64::MAX, |_, run, secret| {
            written = if self.binary {
                // A binary format keeps its offsets, so the mask is as long as the secret.
                unwritten.extend(run.iter().map(|byte| if secret { b'*' } else { *byte }));
                let whole_groups = unwritten.drain(..unwritten.len() / 3 * 3);
                Base64Display::new(whole_groups.as_slice(), &BASE64_STANDARD).fmt(f)
            } else {
                f.write_str(
                    &decode(
                        &mut decoder,
                        if secret { MASK.as_bytes() } else { run },
                        false,
                    )
                    .0,
                )
            };
            if written.is_ok() {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        });
        self.failure.set(flaw.filter(|_| self.flaw.is_none()));
        written.and_then(|()| Base64Display::new(&unwritten, &BASE64_STANDARD).fmt(f))
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let written = serializer.collect_str(self)?;
        self.failure
            .take()
            .map_or(Ok(written), |cause| Err(S::Error::custom(cause)))
    }
}
