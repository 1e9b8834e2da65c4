//! Whether a second run of a step did what the first did.

mod pages;
mod traffic;

pub use pages::page_differences;
use sakshi_journal::model::MatrixRow;
pub use traffic::Traffic;

use crate::Shown;

/// An access check reproduces only if each identity gets what it got before.
pub fn access_differences(old: &[MatrixRow], new: &[MatrixRow], shown: &Shown) -> Vec<String> {
    let got = |row: &MatrixRow| match row.status {
        Some(status) => format!("{status} {}", row.verdict),
        None => format!("no answer {}", row.verdict),
    };
    old.iter()
        .zip(new)
        .filter(|(old, new)| got(old) != got(new))
        .map(|(old, new)| {
            format!(
                "as {}: was {}, now {}",
                shown.text(&old.name),
                got(old),
                got(new)
            )
        })
        .collect()
}
