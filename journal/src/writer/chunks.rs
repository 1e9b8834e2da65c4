//! Stores equal content once.

use redb::{ReadableTable, WriteTransaction};

use crate::{
    Error, Result,
    event::{ChunkRef, Digest},
    seal::{DataKey, SealedChunk},
    store::{CHUNK_NAMES, CHUNKS},
};

/// Stores a chunk unless an equal one is there already.
pub(super) fn write_chunk(
    transaction: &WriteTransaction,
    key: &DataKey,
    chunk: &SealedChunk,
) -> Result<ChunkRef> {
    let mut names = transaction.open_table(CHUNK_NAMES)?;
    let named = names.get(chunk.name)?.map(|row| {
        let (number, hash) = row.value();
        ChunkRef(number, Digest(*hash))
    });
    let Some((bytes, hash)) = &chunk.fresh else {
        // This writer has stored or checked it before.
        return named.ok_or_else(|| Error::Corrupt("a stored chunk has gone".into()));
    };
    let mut chunks = transaction.open_table(CHUNKS)?;
    // The names are unsigned. One that led to other content would put that into a signed event.
    if let Some(named @ ChunkRef(number, hash)) = named
        && let Some(stored) = chunks.get(number)?
        && Digest::of(stored.value()) == hash
        && key
            .open(stored.value())
            .is_ok_and(|plain| key.chunk_name(&plain) == chunk.name)
    {
        return Ok(named);
    }
    let number = chunks.last()?.map_or(1, |(number, _)| number.value() + 1);
    chunks.insert(number, &bytes[..])?;
    names.insert(chunk.name, (number, &hash.0))?;
    Ok(ChunkRef(number, *hash))
}
