//! Whether a second run of a step did what the first did.

mod outcome;
mod pages;
mod polling;
mod renaming;
mod request;
mod traffic;

pub use pages::page_differences;
pub use polling::Polling;
pub use renaming::Renaming;
use sakshi_journal::{
    ActionId,
    model::{Access, MatrixRow},
};
pub use traffic::{Differences, Traffic, sent_messages};

use super::varying::steady_address;
use crate::{Result, Shown, VerdictRow};

/// An access check reproduces only if each identity gets what it got before.
pub fn access_differences(old: &[MatrixRow], new: &[MatrixRow], shown: &Shown) -> Differences {
    let mut differences = Differences::default();
    for (old, new) in old.iter().zip(new) {
        differences.add_rows(&format!("as {}", shown.text(&old.name)), old, new);
    }
    differences
}

/// The same for two reviews, whose rows are matched by their routes.
pub fn review_differences(shown: &Shown, old: ActionId, new: ActionId) -> Result<Differences> {
    let title = |row: &VerdictRow| {
        format!(
            "{} {} as {}",
            row.method,
            steady_address(&row.path),
            row.row.name
        )
    };
    let mut differences = Differences::default();
    let mut free = shown.verdict_rows(new)?;
    for old in shown.verdict_rows_of_call(old)? {
        if let Some(at) = free.iter().position(|new| title(new) == title(&old)) {
            differences.add_rows(&title(&old), &old.row, &free.remove(at).row);
        }
    }
    Ok(differences)
}

impl Differences {
    fn add_rows(&mut self, title: &str, old: &MatrixRow, new: &MatrixRow) {
        let got = |row: &MatrixRow| {
            let status = row
                .status
                .map_or("no answer".into(), |status| status.to_string());
            // A row of release 0.1 has only its verdict.
            match old.access.and(row.access) {
                Some(access) => format!("{status} {access}"),
                None => format!("{status} {}", row.verdict),
            }
        };
        if got(old) != got(new) {
            let is_undecided = new.access == Some(Access::Unclear) && old.access.is_some();
            let list = if is_undecided {
                &mut self.undecided
            } else {
                &mut self.certain
            };
            list.push(format!("{title}: was {}, now {}", got(old), got(new)));
        }
    }
}
