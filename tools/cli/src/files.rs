//! Reading the files that the user names.

use std::{fs::File, io::Read, path::Path};

use crate::error::{CliError, Result};

const MAX_TEXT_BYTES: u64 = 1 << 20;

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
