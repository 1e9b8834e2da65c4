//! Telling whether two files have the same content, though each says when it was made.

use std::io::Cursor;

use zip::ZipArchive;

use super::key_of;
use crate::patterns::patterns;

patterns! {
    bytes:
    STAMPS = r"(?x-u) /(CreationDate|ModDate)\s*\([^)]*\) | /ID\s*\[[^\]]*\]
        | <xmp(MM)?:\w+(Date|ID)>[^<]*";
}

/// Equal for equal files, for ZIP archives of equal entries, and for PDFs that differ only in their
/// dates and ids. Nothing is extracted.
pub(super) fn content_key(file: &[u8]) -> u64 {
    if file.starts_with(b"%PDF") {
        return key_of(&*STAMPS.replace_all(file, b""));
    }
    let archive = file
        .starts_with(b"PK")
        .then(|| ZipArchive::new(Cursor::new(file)).ok());
    let Some(mut archive) = archive.flatten() else {
        return key_of(file);
    };
    let mut entries = Vec::new();
    for index in 0..archive.len() {
        // Office documents keep their dates and authors there.
        if let Ok(entry) = archive.by_index_raw(index)
            && !entry.name_raw().starts_with(b"docProps/")
        {
            entries.push((entry.crc32(), entry.size()));
        }
    }
    entries.sort_unstable();
    key_of(&entries)
}
