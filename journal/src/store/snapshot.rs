//! The tables as one commit left them. Every read here survives a damaged page.

use std::{
    collections::BTreeMap,
    ops::{Bound, Range},
    sync::Arc,
};

use redb::{ReadOnlyTable, ReadTransaction, ReadableTable, TableError};

use super::{
    CHECKPOINTS, CHUNKS, COMMIT_SIGNATURES, EVENTS, ReadOnlyFile,
    file::Recovered,
    guarded,
    rows::{Numbered, Rows},
};
use crate::{
    Error, Event, Result, Seq,
    event::{ChunkRef, Digest},
};

/// While one lives, in any process, redb reuses no page, and a writer makes the file grow.
pub(crate) struct Snapshot {
    pub transaction: ReadTransaction,
    events: ReadOnlyTable<u64, &'static [u8]>,
    /// Unlike a read-only database, this one would close under its transactions.
    _recovered: Option<Arc<Recovered>>,
}

/// Where snapshots come from. Events never change, so any later snapshot serves as well.
#[derive(Clone)]
pub(crate) enum Source {
    Fixed(Arc<Snapshot>),
    File(Arc<ReadOnlyFile>),
}

impl Source {
    /// For one read. It is at least as new as any that this source gave before.
    pub fn snapshot(&self) -> Result<Arc<Snapshot>> {
        match self {
            Self::Fixed(snapshot) => Ok(snapshot.clone()),
            Self::File(file) => file.snapshot(),
        }
    }

    pub fn newest(&self) -> Result<Arc<Snapshot>> {
        match self {
            Self::Fixed(snapshot) => Ok(snapshot.clone()),
            Self::File(file) => file.newest(),
        }
    }

    /// Reads from `snapshot`, and replaces it if the read meets damage: after a page that points
    /// past the file's end, redb refuses every read until it is reopened.
    pub fn read_or_renew<T>(
        &self,
        snapshot: &mut Arc<Snapshot>,
        read: impl FnOnce(&Snapshot) -> Result<T>,
    ) -> Result<T> {
        let outcome = read(snapshot);
        if let (Err(Error::Corrupt(_)), Self::File(file)) = (&outcome, self) {
            file.reopen()?;
            *snapshot = file.newest()?;
        }
        outcome
    }
}

impl Snapshot {
    pub(super) fn new(
        transaction: ReadTransaction,
        recovered: Option<Arc<Recovered>>,
    ) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            events: transaction.open_table(EVENTS)?,
            transaction,
            _recovered: recovered,
        }))
    }

    pub fn last_event(&self) -> Result<Seq> {
        guarded(|| Ok(self.events.last()?.map_or(0, |(seq, _)| seq.value())))
    }

    /// Gives `read` the stored bytes of an event, which nothing has checked yet.
    pub fn with_event<T>(&self, seq: Seq, read: impl FnOnce(&[u8]) -> T) -> Result<Option<T>> {
        guarded(|| Ok(self.events.get(seq)?.map(|bytes| read(bytes.value()))))
    }

    /// Like [`Snapshot::with_event`], for an event that must exist.
    pub fn with_known<T>(&self, seq: Seq, read: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        self.with_event(seq, read)?
            .unwrap_or_else(|| Err(Error::in_event(seq, "it is missing")))
    }

    pub fn event(&self, seq: Seq) -> Result<Event> {
        self.with_known(seq, |bytes| Event::read(seq, bytes))
    }

    /// The events at these positions, which must all exist.
    pub fn events(
        &self,
        positions: Range<Seq>,
    ) -> Result<impl DoubleEndedIterator<Item = Result<Event>> + Send + use<>> {
        let rows = Rows::of(|| self.events.range_owned(positions.clone()))?;
        Ok(Numbered { positions, rows }.map(|(seq, row)| {
            let (_, bytes) = row.ok_or_else(|| Error::in_event(seq, "it is missing"))??;
            guarded(|| Event::read(seq, bytes.value()))
        }))
    }

    /// Gives `read` the sealed bytes of a chunk, if they are those that its event names.
    pub fn with_chunk<T>(&self, chunk: ChunkRef, read: impl FnOnce(&[u8]) -> T) -> Result<T> {
        let ChunkRef(number, hash) = chunk;
        let fault = |what| Error::Corrupt(format!("chunk {number} of its content {what}"));
        guarded(|| match self.transaction.open_table(CHUNKS)?.get(number)? {
            Some(stored) if Digest::of(stored.value()) == hash => Ok(read(stored.value())),
            Some(_) => Err(fault("was changed")),
            None => Err(fault("is missing")),
        })
    }

    /// The first checkpoint of more than `seq` events, as its key and text.
    pub fn checkpoint_after(&self, seq: Seq) -> Result<Option<(Seq, Vec<u8>)>> {
        guarded(|| {
            let table = self.transaction.open_table(CHECKPOINTS)?;
            let row = table
                .range((Bound::Excluded(seq), Bound::Unbounded))?
                .next()
                .transpose()?;
            Ok(row.map(|(events, text)| (events.value(), text.value().to_vec())))
        })
    }

    /// The last checkpoint of at most `seq` events, as its key and text.
    pub fn checkpoint_up_to(&self, seq: Seq) -> Result<Option<(Seq, Vec<u8>)>> {
        guarded(|| {
            let table = self.transaction.open_table(CHECKPOINTS)?;
            let row = table.range(..=seq)?.next_back().transpose()?;
            Ok(row.map(|(events, text)| (events.value(), text.value().to_vec())))
        })
    }

    /// There is one for each time that the signing key changed, and one for the last commit.
    pub fn commit_signatures(&self) -> Result<BTreeMap<Seq, Vec<u8>>> {
        guarded(|| {
            let table = match self.transaction.open_table(COMMIT_SIGNATURES) {
                Err(TableError::TableDoesNotExist(_)) => return Ok(BTreeMap::new()),
                table => table?,
            };
            let mut signatures = BTreeMap::new();
            for row in table.iter()? {
                let (events, text) = row?;
                signatures.insert(events.value(), text.value().to_vec());
            }
            Ok(signatures)
        })
    }
}
