//! The array of entries. Short ones are made on all cores, and a long one is never held whole.

use std::cell::RefCell;

use sakshi_journal::{Code, ExchangeId, Failure, Seq};
use sakshi_projections::{Result, Shown, read_all};
use serde::{
    Serialize, Serializer,
    ser::{Error as _, SerializeSeq},
};
use serde_json::value::{RawValue, to_raw_value};

use super::entry;

/// An entry is short if its bodies together are, both as stored and as decoded.
const SHORT_BYTES: u64 = 32 << 10;

/// It can be written once.
pub struct Entries<'a> {
    shown: &'a Shown,
    /// The export's first event.
    from: Seq,
    requests: RefCell<Box<dyn Iterator<Item = Result<Seq>> + 'a>>,
    progress: RefCell<&'a mut dyn FnMut(Seq)>,
}

impl<'a> Entries<'a> {
    pub fn new(
        shown: &'a Shown,
        from: Seq,
        requests: impl Iterator<Item = Result<Seq>> + 'a,
        progress: &'a mut dyn FnMut(Seq),
    ) -> Self {
        Self {
            shown,
            from,
            requests: RefCell::new(Box::new(requests)),
            progress: RefCell::new(progress),
        }
    }
}

fn unwritten(cause: impl ToString) -> Failure {
    Code::JournalUnavailable.because(cause.to_string())
}

/// Absent if it is long.
fn short_entry(shown: &Shown, request: Seq, from: Seq) -> Result<Option<Box<RawValue>>> {
    let exchange = shown.exchange(ExchangeId(request))?;
    let mut stored = exchange.request.size;
    let mut parts = shown.about(request)?;
    while let Some(part) = parts.next().filter(|_| stored <= SHORT_BYTES) {
        stored += part?.size;
    }
    if stored > SHORT_BYTES || exchange.is_web_socket() {
        return Ok(None);
    }
    let entry = entry(shown, &exchange, from)?;
    let sent = entry
        .request
        .post_data
        .as_ref()
        .map_or(0, |data| data.text.size);
    let is_short = sent + entry.response.content.size <= SHORT_BYTES;
    is_short
        .then(|| to_raw_value(&entry).map_err(unwritten))
        .transpose()
}

impl Serialize for Entries<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { shown, from, .. } = *self;
        let mut array = serializer.serialize_seq(None)?;
        let write = |(request, short): (Seq, Option<Box<RawValue>>)| {
            self.progress.borrow_mut()(request);
            let written = match short {
                Some(entry) => array.serialize_element(&entry),
                None => array.serialize_element(&entry(
                    shown,
                    &shown.exchange(ExchangeId(request))?,
                    from,
                )?),
            };
            written.map_err(unwritten)
        };
        let read = |request| Ok((request, short_entry(shown, request, from)?));
        read_all(&mut *self.requests.borrow_mut(), read, write)
            .map_err(|failure| S::Error::custom(failure.message))?;
        array.end()
    }
}
