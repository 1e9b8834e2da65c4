//! Stored projections: an index of lists of events, and a small state with its version and
//! position. They are unsigned: only the writer reads them, and it checks them on opening.

use std::ops::Bound;

use redb::{
    Database, ReadTransaction, ReadableDatabase, ReadableTable, TableDefinition, TableError,
    WriteTransaction,
};

use super::{EVENTS, begin_write};
use crate::{Event, Fold, IndexEntry, Result, Seq};

/// The key is the list in the high 64 bits and the event in the low 64.
pub(super) const INDEX: TableDefinition<u128, ()> = TableDefinition::new("projection_index");
const STATE: TableDefinition<(), (u32, u64, &[u8])> = TableDefinition::new("projection_state");

const REBUILD_BATCH: usize = 20_000;

pub(super) fn key(list: u64, seq: Seq) -> u128 {
    u128::from(list) << 64 | u128::from(seq)
}

#[derive(Default)]
pub(super) struct Saved {
    pub version: u32,
    pub position: Seq,
    pub state: Vec<u8>,
}

pub(super) fn saved(transaction: &ReadTransaction) -> Result<Option<Saved>> {
    let table = match transaction.open_table(STATE) {
        Err(TableError::Storage(error)) => return Err(error.into()),
        Err(_) => return Ok(None),
        Ok(table) => table,
    };
    Ok(table.get(())?.map(|row| {
        let (version, position, state) = row.value();
        Saved {
            version,
            position,
            state: state.to_vec(),
        }
    }))
}

pub(crate) fn save_projections(
    transaction: &WriteTransaction,
    fold: &dyn Fold,
    position: Seq,
    entries: &[IndexEntry],
) -> Result<()> {
    let mut index = transaction.open_table(INDEX)?;
    let mut keys: Vec<_> = entries
        .iter()
        .map(|entry| key(entry.list, entry.seq))
        .collect();
    keys.sort_unstable();
    keys.dedup();
    // New entries fall in a few gaps, at the ends of their lists. A cursor fills each with one
    // descent.
    let mut keys = keys.into_iter().peekable();
    while let Some(&first) = keys.peek() {
        let mut gap = index.lower_bound_mut(Bound::Included(first))?;
        let next = gap.peek_next()?.map(|(key, _)| key.value());
        while let Some(key) = keys.next_if(|key| next.is_none_or(|next| *key < next)) {
            gap.insert_before(key, ())?;
        }
        keys.next_if(|key| Some(*key) == next);
        gap.close()?;
    }
    transaction
        .open_table(STATE)?
        .insert((), (fold.version(), position, &fold.save()[..]))?;
    Ok(())
}

pub(crate) fn discard_projections(database: &Database) -> Result<()> {
    let transaction = begin_write(database)?;
    transaction.delete_table(INDEX)?;
    transaction.delete_table(STATE)?;
    Ok(transaction.commit()?)
}

/// Brings `fold` and the stored projections to the last event, from scratch if they are of another
/// version.
pub(crate) fn catch_up(database: &Database, fold: &mut dyn Fold) -> Result<()> {
    // Each reading is short, since one that spanned the rebuild would keep redb from reusing pages.
    let events = || -> Result<_> { Ok(database.begin_read()?.open_table(EVENTS)?) };
    let last = events()?.last()?.map_or(0, |(seq, _)| seq.value());
    let usable = saved(&database.begin_read()?)?.filter(|saved| {
        saved.version == fold.version()
            && saved.position <= last
            && fold.restore(Some(&saved.state))
    });
    let mut position = match usable {
        Some(saved) => saved.position,
        None => {
            fold.restore(None);
            discard_projections(database)?;
            let transaction = begin_write(database)?;
            save_projections(&transaction, fold, 0, &[])?;
            transaction.commit()?;
            0
        }
    };
    while position < last {
        let mut entries = Vec::new();
        for row in events()?.range_owned(position + 1..)?.take(REBUILD_BATCH) {
            let (seq, bytes) = row?;
            position = seq.value();
            fold.apply(
                position,
                &Event::read(position, bytes.value())?.kind,
                &mut entries,
            );
        }
        let transaction = begin_write(database)?;
        save_projections(&transaction, fold, position, &entries)?;
        transaction.commit()?;
    }
    Ok(())
}
