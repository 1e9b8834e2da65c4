//! Writing to the terminal.

use std::{
    fmt::Display,
    io::{self, Write},
};

use indicatif::{ProgressBar, ProgressStyle};
use sakshi_export::{Phase, Progress};
use serde::Serialize;

use crate::error::{CliError, Result};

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
        .map_err(stdout_error)
}

pub fn stdout_error(cause: io::Error) -> CliError {
    match cause.kind() {
        io::ErrorKind::BrokenPipe => CliError::PipeClosed,
        _ => CliError::failed(
            format!("The output cannot be written: {cause}."),
            "Check where it is redirected to.",
        ),
    }
}

/// Escapes the characters that a terminal would act on. Use it for all recorded text.
pub fn escape_controls(text: &str) -> String {
    let is_control = |character: char| {
        character.is_control()
            || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.chars()
        .map(|character| {
            if is_control(character) {
                character.escape_default().to_string()
            } else {
                character.to_string()
            }
        })
        .collect()
}

/// Runs long work with a progress bar, which shows only on a terminal. `work` reports how many
/// events it has covered, and their total.
pub fn with_progress<T>(
    label: &'static str,
    work: impl FnOnce(&mut dyn FnMut(u64, u64)) -> T,
) -> T {
    let bar = progress_bar().with_message(label);
    let result = work(&mut |done, total| {
        bar.set_length(total);
        bar.set_position(done);
    });
    bar.finish_and_clear();
    result
}

/// Like [`with_progress`], for an export, which has several phases.
pub fn with_export_progress<T>(work: impl FnOnce(Progress) -> T) -> T {
    let bar = progress_bar();
    let result = work(&mut |phase, done, total| {
        bar.set_message(match phase {
            Phase::Verifying => "verifying",
            Phase::WritingTraffic => "writing the traffic",
            Phase::WritingReport => "writing the report",
        });
        bar.set_length(total);
        bar.set_position(done);
    });
    bar.finish_and_clear();
    result
}

fn progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {human_pos}/{human_len} events")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::no_length().with_style(style)
}
