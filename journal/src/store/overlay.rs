//! A storage backend that reads a file and keeps all writes in memory, so evidence stays untouched.

use std::{collections::BTreeMap, fs::File, io, os::unix::fs::FileExt, path::Path};

use parking_lot::RwLock;
use redb::{BackendError, StorageBackend};

const BLOCK: u64 = 4096;

#[derive(Debug)]
pub(super) struct Overlay {
    file: File,
    changes: RwLock<Changes>,
}

#[derive(Debug)]
struct Changes {
    length: u64,
    /// How much of the file still shows through; beyond it, unwritten bytes are zero.
    visible: u64,
    blocks: BTreeMap<u64, Vec<u8>>,
}

impl Overlay {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let length = file.metadata()?.len();
        Ok(Self {
            file,
            changes: RwLock::new(Changes {
                length,
                visible: length,
                blocks: BTreeMap::new(),
            }),
        })
    }

    fn read_under(&self, visible: u64, offset: u64, out: &mut [u8]) -> io::Result<()> {
        let shown = visible.saturating_sub(offset).min(out.len() as u64) as usize;
        out[shown..].fill(0);
        self.file.read_exact_at(&mut out[..shown], offset)
    }
}

/// For each block that a span touches: its number, where the span enters it, and that part of the
/// span.
fn pieces(
    offset: u64,
    length: usize,
) -> impl Iterator<Item = (u64, usize, std::ops::Range<usize>)> {
    let end = offset + length as u64;
    (offset / BLOCK..end.div_ceil(BLOCK)).map(move |block| {
        let (from, to) = (offset.max(block * BLOCK), end.min((block + 1) * BLOCK));
        (
            block,
            (from % BLOCK) as usize,
            (from - offset) as usize..(to - offset) as usize,
        )
    })
}

impl StorageBackend for Overlay {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.changes.read().length)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let changes = self.changes.read();
        if offset.saturating_add(out.len() as u64) > changes.length {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        self.read_under(changes.visible, offset, out)?;
        for (block, within, span) in pieces(offset, out.len()) {
            if let Some(written) = changes.blocks.get(&block) {
                out[span.clone()].copy_from_slice(&written[within..within + span.len()]);
            }
        }
        Ok(())
    }

    fn set_len(&self, length: u64) -> Result<(), BackendError> {
        let mut changes = self.changes.write();
        changes.length = length;
        changes.visible = changes.visible.min(length);
        changes.blocks.split_off(&length.div_ceil(BLOCK));
        Ok(())
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        let mut changes = self.changes.write();
        for (block, within, span) in pieces(offset, data.len()) {
            let mut bytes = changes.blocks.remove(&block).unwrap_or_default();
            if bytes.is_empty() {
                bytes.resize(BLOCK as usize, 0);
                self.read_under(changes.visible, block * BLOCK, &mut bytes)?;
            }
            bytes[within..within + span.len()].copy_from_slice(&data[span]);
            changes.blocks.insert(block, bytes);
        }
        Ok(())
    }
}
