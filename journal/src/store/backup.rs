//! A whole, compact copy of a journal, which a server may be writing meanwhile.

use std::collections::BTreeMap;

use redb::{ReadableTable, WriteTransaction};

use super::{
    CHECKPOINTS, CHUNK_NAMES, CHUNKS, COMMIT_SIGNATURES, EVENTS, Meta, Snapshot, Source,
    begin_write, catch_up, create_with, guarded,
};
use crate::{
    Breach, Checkpoint, Error, Event, Fold, Project, Result, Seq,
    checkpoint::Title,
    event::ChunkRef,
    verify::{Depth, inspect, verify},
};

/// What a copy holds.
#[derive(Debug)]
pub struct Backup {
    pub events: Seq,
    /// Damage to the original that is in no event, and so is not in the copy.
    pub left_behind: Option<Breach>,
}

/// Copies the journal of `project` into the folder of `copy`, and verifies it there. It copies no
/// key. `progress` gets the events done and their total, once for each pass.
pub fn back_up(
    project: &Project,
    copy: &Project,
    fold: &mut dyn Fold,
    progress: &mut dyn FnMut(Seq, Seq),
) -> Result<Backup> {
    let original = inspect(
        project,
        Depth::for_opening(project),
        None,
        &mut |_| {},
        progress,
    )?;
    let left_behind = original.chain.breach().cloned();
    // A copy without the damaged events would pass for the whole record.
    if let Some(breach) = left_behind.clone().filter(|breach| breach.event.is_some()) {
        return Err(Error::Damaged(breach));
    }
    let source = Source::File(original.file);
    // The last commit's signature is replaced by the next one's, so the two are read together.
    let mut end = source.newest()?;
    let events = source
        .read_or_renew(&mut end, Snapshot::last_event)
        .unwrap_or(original.chain.position());
    let signatures = source
        .read_or_renew(&mut end, Snapshot::commit_signatures)
        .unwrap_or_default();
    drop(end);
    let mut meta = Meta::salvage(&source)?;
    if let Ok(Some(key)) = meta.data_key(project) {
        meta.key_check = key.check.into();
    }

    create_with(copy, &meta, |database| {
        let transaction = begin_write(database)?;
        let chunks = copy_events(&source, &transaction, events, progress)?;
        copy_signatures(&source, &transaction, events, signatures)?;
        // The names only save space, so a copy is whole without those that cannot be read.
        guarded(|| copy_chunk_names(&source, &transaction, chunks)).ok();
        transaction.commit()?;
        catch_up(database, fold)?;
        database.compact(redb::CompactionMode::Maximum)?;
        Ok(())
    })?;
    match verify(copy, None, progress)?.breach {
        Some(breach) => Err(Error::Damaged(breach)),
        None => Ok(Backup {
            events,
            left_behind,
        }),
    }
}

/// Returns the number of the last chunk that they name.
fn copy_events(
    source: &Source,
    copy: &WriteTransaction,
    last: Seq,
    progress: &mut dyn FnMut(Seq, Seq),
) -> Result<u64> {
    let mut events = copy.open_table(EVENTS)?;
    let mut chunks = copy.open_table(CHUNKS)?;
    let mut last_chunk = 0;
    for seq in 1..=last {
        let bytes = source
            .snapshot()?
            .with_known(seq, |bytes| Ok(bytes.to_vec()))?;
        events.insert(seq, &bytes[..])?;
        for chunk @ ChunkRef(number, _) in Event::read(seq, &bytes)?.chunks {
            if chunks.get(number)?.is_none() {
                let sealed = source.snapshot()?.with_chunk(chunk, <[u8]>::to_vec);
                chunks.insert(number, &sealed.map_err(Error::naming(seq))?[..])?;
                last_chunk = last_chunk.max(number);
            }
        }
        if seq.is_multiple_of(4096) {
            progress(seq, last);
        }
    }
    Ok(last_chunk)
}

/// Damaged signatures are left out. The copy verifies only if good ones cover their events.
fn copy_signatures(
    source: &Source,
    copy: &WriteTransaction,
    last: Seq,
    commit_signatures: BTreeMap<Seq, Vec<u8>>,
) -> Result<()> {
    let keep = |table, title, text: &[u8]| -> Result<()> {
        let read = Checkpoint::from_stored(title, text);
        if let Some(good) = read.filter(|read| read.events <= last && read.is_authentic()) {
            copy.open_table(table)?.insert(good.events, text)?;
        }
        Ok(())
    };
    let mut after = 0;
    while let Ok(Some((events, text))) = source.snapshot()?.checkpoint_after(after)
        && events > after
    {
        keep(CHECKPOINTS, Title::Checkpoint, &text)?;
        after = events;
    }
    for text in commit_signatures.values() {
        keep(COMMIT_SIGNATURES, Title::Commit, text)?;
    }
    Ok(())
}

fn copy_chunk_names(source: &Source, copy: &WriteTransaction, last_chunk: u64) -> Result<()> {
    let mut names = copy.open_table(CHUNK_NAMES)?;
    let snapshot = source.snapshot()?;
    for row in snapshot.transaction.open_table(CHUNK_NAMES)?.iter()? {
        let (name, chunk) = row?;
        if chunk.value().0 <= last_chunk {
            names.insert(name.value(), chunk.value())?;
        }
    }
    Ok(())
}
