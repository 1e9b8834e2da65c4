//! Reading and writing the files that the user names.

use std::{
    fs::File,
    io::{BufWriter, Read, Write},
    path::Path,
};

use crate::error::{CliError, Result};

const MAX_TEXT_BYTES: u64 = 1 << 20;

/// Writes a file whole or not at all, readable by its owner alone.
pub fn write_file<T>(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<&File>) -> Result<T>,
) -> Result<T> {
    let fill = |file: &File| {
        let mut out = BufWriter::new(file);
        let written = write(&mut out)?;
        out.flush().map_err(CliError::file(path))?;
        Ok(written)
    };
    // A device or a pipe, such as /dev/stdout, cannot be replaced.
    if path
        .symlink_metadata()
        .is_ok_and(|existing| !existing.is_file())
    {
        return fill(&File::create(path).map_err(CliError::file(path))?);
    }
    let folder = path
        .parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    // Only the error's kind is kept, because its text names the temporary file.
    let temporary = tempfile::NamedTempFile::new_in(folder)
        .map_err(|cause| CliError::file(path)(cause.kind().into()))?;
    let written = fill(temporary.as_file())?;
    temporary
        .persist(path)
        .map_err(|failed| CliError::file(path)(failed.error))?;
    Ok(written)
}

/// Reads a small text file in whatever Unicode form an editor or a shell has saved it.
pub fn read_text(path: &Path) -> Result<String> {
    let file = File::open(path).map_err(CliError::file(path))?;
    let mut bytes = Vec::new();
    file.take(MAX_TEXT_BYTES + 1)
        .read_to_end(&mut bytes)
        .map_err(CliError::file(path))?;
    if bytes.len() as u64 > MAX_TEXT_BYTES {
        return Err(CliError::usage(
            format!("{} is larger than 1 MiB.", path.display()),
            "Check that it is the right file.",
        ));
    }
    let (text, _encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        return Err(CliError::usage(
            format!("{} is not UTF-8 text.", path.display()),
            "Save it as UTF-8.",
        ));
    }
    Ok(text.into_owned())
}
