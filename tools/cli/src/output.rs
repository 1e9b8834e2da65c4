//! Writing to terminals and files.

use std::{
    fmt::Display,
    fs::File,
    io::{self, BufWriter, Write},
    path::Path,
};

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use crate::{
    problem::{Problem, Result},
    site::Site,
};

#[derive(Clone, Copy, clap::Args)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

impl Format {
    /// Prints `value` as JSON, or else the text for people.
    pub fn show(self, value: &impl Serialize, text: impl FnOnce() -> String) -> Result {
        print(if self.json {
            format!("{:#}\n", serde_json::json!(value))
        } else {
            text()
        })
    }
}

pub fn print(text: impl Display) -> Result {
    write!(io::stdout().lock(), "{text}")
        .and_then(|()| io::stdout().flush())
        .map_err(unprintable)
}

pub fn unprintable(cause: io::Error) -> Problem {
    match cause.kind() {
        io::ErrorKind::BrokenPipe => Problem::PipeClosed,
        _ => Problem::failed(
            format!("The output cannot be written: {cause}."),
            "Check where it is redirected to.",
        ),
    }
}

/// Recorded text with nothing in it that a terminal would act on.
pub fn plain(text: &str) -> String {
    let acts = |character: char| {
        character.is_control()
            || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.chars()
        .map(|character| {
            if acts(character) {
                character.escape_default().to_string()
            } else {
                character.to_string()
            }
        })
        .collect()
}

/// A slip of the shell's completion must not replace the record or a key with an export.
pub fn check_output(site: &Site, out: &Path) -> Result {
    let own = [
        site.project.journal_file(),
        site.project.key_file().into(),
        site.home.join("signing.key"),
    ];
    if out.canonicalize().is_ok_and(|out| {
        own.iter()
            .any(|own| own.canonicalize().is_ok_and(|own| own == out))
    }) {
        return Err(Problem::usage(
            format!("{} is the journal or a key.", out.display()),
            "Give another --out.",
        ));
    }
    Ok(())
}

/// Writes a file whole or not at all, readable by its owner alone.
pub fn write_file<T>(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<&File>) -> Result<T>,
) -> Result<T> {
    let fill = |file: &File| {
        let mut out = BufWriter::new(file);
        write(&mut out).and_then(|written| out.flush().map(|()| written).map_err(Problem::at(path)))
    };
    // A device or a pipe, such as /dev/stdout, cannot be replaced.
    if path
        .symlink_metadata()
        .is_ok_and(|existing| !existing.is_file())
    {
        return fill(&File::create(path).map_err(Problem::at(path))?);
    }
    let folder = path
        .parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    let draft = tempfile::NamedTempFile::new_in(folder)
        .map_err(|cause| Problem::at(path)(cause.kind().into()))?;
    let written = fill(draft.as_file())?;
    draft
        .persist(path)
        .map_err(|lost| Problem::at(path)(lost.error))?;
    Ok(written)
}

/// Reads a small text file in whatever Unicode form an editor or a shell has saved it.
pub fn read_text(path: &Path) -> Result<String> {
    const MOST_BYTES: u64 = 1 << 20;
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| {
            io::Read::read_to_end(&mut io::Read::take(file, MOST_BYTES + 1), &mut bytes)
        })
        .map_err(Problem::at(path))?;
    match encoding_rs::UTF_8.decode(&bytes) {
        _ if bytes.len() as u64 > MOST_BYTES => Err(Problem::usage(
            format!("{} is larger than 1 MiB.", path.display()),
            "Check that it is the right file.",
        )),
        (_, _, true) => Err(Problem::usage(
            format!("{} is not UTF-8 text.", path.display()),
            "Save it as UTF-8.",
        )),
        (text, ..) => Ok(text.into_owned()),
    }
}

/// Runs long work with a progress bar, which shows only on a terminal. `work` reports what is done,
/// and the total.
pub fn with_progress<T>(what: &'static str, work: impl FnOnce(&mut dyn FnMut(u64, u64)) -> T) -> T {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {human_pos}/{human_len} events")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::no_length()
        .with_message(what)
        .with_style(style);
    let result = work(&mut |done, total| {
        bar.set_length(total);
        bar.set_position(done);
    });
    bar.finish_and_clear();
    result
}
