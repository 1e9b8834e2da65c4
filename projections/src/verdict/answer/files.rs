//! Telling whether two files have the same content, though each says when it was made.

use std::{io::Cursor, sync::LazyLock};

use regex::bytes::Regex;
use zip::ZipArchive;

use super::key_of;

/// Equal for equal files, for ZIP archives of equal entries, and for PDFs that differ only in their
/// dates and ids. Nothing is extracted.
pub(super) fn content_key(file: &[u8]) -> u64 {
    static STAMPS: LazyLock<Regex> = LazyLock::new(|| {
        let stamps = r"(?-u)/(CreationDate|ModDate)\s*\([^)]*\)|/ID\s*\[[^\]]*\]|<xmp(MM)?:\w+(Date|ID)>[^<]*";
        Regex::new(stamps).expect("the pattern is valid")
    });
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
