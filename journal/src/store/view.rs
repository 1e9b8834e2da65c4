//! A consistent reading of the journal up to one position.

use std::{ops::RangeInclusive, sync::Arc};

use redb::{Database, ReadOnlyTable, ReadTransaction, ReadableTable};
use serde::de::DeserializeOwned;

use super::{CHECKPOINTS, CHUNKS, EVENTS, guarded, index};
use crate::{
    Checkpoint, Error, Event, Fold, IndexEntry, Kind, Result, Seq,
    record::{Digest, Record},
    seal::{DataKey, split_payload},
};

/// Cheap to clone. While one lives, redb cannot reuse pages, so do not keep it for long.
#[derive(Clone)]
pub struct View {
    tables: Arc<Tables>,
    position: Seq,
}

pub(crate) struct Tables {
    pub transaction: ReadTransaction,
    pub events: ReadOnlyTable<u64, &'static [u8]>,
    index: Option<ReadOnlyTable<u128, ()>>,
    saved: index::Saved,
    key: Option<Arc<DataKey>>,
    id: String,
    /// Unlike a read-only file, an overlay would close with its store, under a view that outlives
    /// that.
    _overlay: Option<Arc<Database>>,
}

impl View {
    pub(super) fn new(
        transaction: ReadTransaction,
        overlay: Option<Arc<Database>>,
        key: Option<Arc<DataKey>>,
        id: String,
    ) -> Result<Self> {
        let events = transaction.open_table(EVENTS)?;
        let position = events.last()?.map_or(0, |(seq, _)| seq.value());
        let (index, saved) = (
            transaction.open_table(index::INDEX).ok(),
            index::saved(&transaction)?.unwrap_or_default(),
        );
        Ok(Self {
            tables: Arc::new(Tables {
                transaction,
                events,
                index,
                saved,
                key,
                id,
                _overlay: overlay,
            }),
            position,
        })
    }

    pub(crate) fn tables(&self) -> &Tables {
        &self.tables
    }

    pub(super) fn has_projections_of(&self, fold: &mut dyn Fold) -> bool {
        let saved = &self.tables.saved;
        saved.version == fold.version()
            && saved.position == self.position
            && fold.restore(Some(&saved.state))
    }

    pub fn journal_id(&self) -> &str {
        &self.tables.id
    }

    pub fn has_key(&self) -> bool {
        self.tables.key.is_some()
    }

    /// The last event that shows.
    pub fn position(&self) -> Seq {
        self.position
    }

    /// The journal as it stood at an earlier position. Only [`View::state`] does not go back with
    /// it.
    pub fn at(&self, position: Seq) -> Self {
        Self {
            tables: self.tables.clone(),
            position: position.min(self.position),
        }
    }

    /// The fold's state after the newest event.
    pub fn state(&self) -> &[u8] {
        &self.tables.saved.state
    }

    pub fn event(&self, seq: Seq) -> Result<Option<Event>> {
        if seq > self.position {
            return Ok(None);
        }
        guarded(|| {
            self.tables
                .events
                .get(seq)?
                .map(|bytes| Event::read(seq, bytes.value()))
                .transpose()
        })
    }

    /// An event that an index or another event names, and so must exist.
    pub fn known(&self, seq: Seq) -> Result<Event> {
        self.event(seq)?.ok_or_else(|| missing(seq))
    }

    pub fn events(
        &self,
        range: RangeInclusive<Seq>,
    ) -> Result<impl DoubleEndedIterator<Item = Result<Event>> + use<>> {
        let rows = Rows::of(|| self.tables.events.range_owned(self.clamp(range)))?;
        Ok(rows.map(|row| row.and_then(|(seq, bytes)| Event::read(seq.value(), bytes.value()))))
    }

    /// The members of one of the fold's lists, in order.
    pub fn list(
        &self,
        list: u64,
        range: RangeInclusive<Seq>,
    ) -> Result<impl DoubleEndedIterator<Item = Result<Seq>> + use<>> {
        let (range, table) = (self.clamp(range), self.index()?);
        let rows = Rows::of(|| {
            table.range_owned(index::key(list, range.start)..index::key(list, range.end))
        })?;
        Ok(rows.map(|row| Ok(row?.0.value() as Seq)))
    }

    /// Every stored index entry.
    pub fn index_entries(&self) -> Result<impl Iterator<Item = Result<IndexEntry>>> {
        let table = self.index()?;
        Ok(Rows::of(|| table.iter())?.map(|row| {
            let key = row?.0.value();
            Ok(IndexEntry {
                list: (key >> 64) as u64,
                seq: key as Seq,
            })
        }))
    }

    fn index(&self) -> Result<&ReadOnlyTable<u128, ()>> {
        self.tables
            .index
            .as_ref()
            .ok_or_else(|| Error::Corrupt("its projections are missing".into()))
    }

    fn clamp(&self, range: RangeInclusive<Seq>) -> std::ops::Range<Seq> {
        let end = self.position.min(*range.end()).saturating_add(1);
        end.min(*range.start())..end
    }

    /// An event's sealed payload. One that has none reads as JSON `null`, so ask for an `Option`.
    pub fn payload<T: DeserializeOwned>(&self, event: &Event) -> Result<T> {
        let plain = self.unseal(event)?;
        let json = split_payload(&plain)?.0;
        serde_json::from_slice(if json.is_empty() { b"null" } else { json }).map_err(|error| {
            Error::Corrupt(format!(
                "the payload of event {} cannot be read ({error})",
                event.seq
            ))
        })
    }

    pub fn content(&self, event: &Event) -> Result<Vec<u8>> {
        if event.size == 0 {
            return Ok(Vec::new());
        }
        if event.chunks.is_empty() {
            return Ok(split_payload(&self.unseal(event)?)?.1.to_vec());
        }
        guarded(|| self.chunked_content(event))
    }

    fn chunked_content(&self, event: &Event) -> Result<Vec<u8>> {
        let (key, chunks) = (self.key()?, self.tables.transaction.open_table(CHUNKS)?);
        let mut content = Vec::new();
        for chunk in &event.chunks {
            let sealed = chunks.get(chunk.0)?.ok_or_else(|| {
                Error::Corrupt(format!("a chunk of event {} is missing", event.seq))
            })?;
            content.extend(key.open(sealed.value())?);
        }
        Ok(content)
    }

    fn unseal(&self, event: &Event) -> Result<Vec<u8>> {
        if !event.sealed {
            return Ok(vec![0; 4]);
        }
        self.with_record(event.seq, |record| self.key()?.open(record.sealed))
    }

    fn with_record<T>(&self, seq: Seq, read: impl FnOnce(Record) -> Result<T>) -> Result<T> {
        guarded(|| {
            let bytes = self.tables.events.get(seq)?.ok_or_else(|| missing(seq))?;
            read(Record::split(bytes.value()).ok_or_else(|| missing(seq))?)
        })
    }

    fn key(&self) -> Result<&DataKey> {
        self.tables.key.as_deref().ok_or(Error::Sealed)
    }

    /// A keyed hash: equal values look equal within a project, and cannot be guessed from outside
    /// it.
    pub fn fingerprint(&self, bytes: &[u8]) -> u64 {
        self.tables
            .key
            .as_ref()
            .map_or(0, |key| key.fingerprint(bytes))
    }

    /// The head of the chain as of this event, in hex.
    pub fn head_at(&self, seq: Seq) -> Result<String> {
        self.with_record(seq, |record| Ok(record.hash.to_string()))
    }

    pub fn latest_checkpoint(&self) -> Result<Option<Checkpoint>> {
        self.checkpoint_up_to(self.position)
    }

    fn checkpoint_up_to(&self, position: Seq) -> Result<Option<Checkpoint>> {
        guarded(|| {
            let table = self.tables.transaction.open_table(CHECKPOINTS)?;
            let row = table.range(..=position)?.next_back().transpose()?;
            let checkpoint = row
                .map(|(_, text)| String::from_utf8_lossy(text.value()).parse())
                .transpose();
            checkpoint.map_err(|_| Error::Corrupt("one of its checkpoints cannot be read".into()))
        })
    }

    /// The last event's hash and the last signed position. Writing on from an end that is damaged,
    /// cut or rewritten would bury the evidence of that, so it is an error.
    pub(crate) fn chain_end(&self) -> Result<(Digest, Seq)> {
        let hash_at = |seq| {
            self.with_record(seq, |record| {
                match Digest::of(record.envelope) == record.hash {
                    true => Ok(record.hash),
                    false => Err(Error::Corrupt(format!(
                        "event {seq} does not match its hash"
                    ))),
                }
            })
        };
        let signed = match self.checkpoint_up_to(Seq::MAX)? {
            Some(last) if hash_at(last.events)? == last.head => last.events,
            Some(_) => {
                return Err(Error::Corrupt(
                    "its last checkpoint signs other events".into(),
                ));
            }
            None => 0,
        };
        Ok((
            if self.position == 0 {
                Digest::genesis(self.journal_id())
            } else {
                hash_at(self.position)?
            },
            signed,
        ))
    }

    pub fn is_shredded(&self) -> Result<bool> {
        Ok(self
            .event(self.position)?
            .is_some_and(|event| matches!(event.kind, Kind::Shredded {})))
    }
}

/// A table's rows, which end with the first error: redb may panic on a damaged page, or fail on it
/// for ever.
struct Rows<I>(Option<I>);

impl<T, I: DoubleEndedIterator<Item = redb::Result<T>>> Rows<I> {
    fn of(open: impl FnOnce() -> redb::Result<I>) -> Result<Self> {
        guarded(|| Ok(Self(Some(open()?))))
    }

    fn step(&mut self, step: impl FnOnce(&mut I) -> Option<I::Item>) -> Option<Result<T>> {
        let rows = self.0.as_mut()?;
        guarded(|| Ok(step(rows).transpose()?))
            .inspect_err(|_| self.0 = None)
            .transpose()
    }
}

impl<T, I: DoubleEndedIterator<Item = redb::Result<T>>> Iterator for Rows<I> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Self::Item> {
        self.step(I::next)
    }
}

impl<T, I: DoubleEndedIterator<Item = redb::Result<T>>> DoubleEndedIterator for Rows<I> {
    fn next_back(&mut self) -> Option<Self::Item> {
        self.step(I::next_back)
    }
}

fn missing(seq: Seq) -> Error {
    Error::Corrupt(format!("event {seq} is missing"))
}
