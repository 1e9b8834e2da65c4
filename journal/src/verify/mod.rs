//! Verification. It needs no data key and changes nothing.
//!
//! `sakshi verify`, readers and the writer all learn of damage from [`inspect`], so they agree.

mod chain;
mod integrity;
mod signers;

use std::sync::Arc;

pub(crate) use chain::{Chain, Visit};
pub use integrity::{Breach, Integrity, Proof, ProvenRange};
pub use signers::{Attribution, Expectations};

use crate::{
    Checkpoint, Error, Project, Result, Seq,
    store::{FileState, Meta, ReadOnlyFile, Source},
};

/// A file up to this size is checked whole whenever it is opened, since that takes only a moment.
const CHECKED_WHOLE_BYTES: u64 = 128 << 20;

const ATTEMPTS: usize = 3;

/// How much of a journal is checked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Depth {
    /// Every event with its payload, the chain, and the newest signatures. Chunks are left to be
    /// checked when they are read.
    Events,
    /// Also every page, chunk and signature.
    Whole,
}

impl Depth {
    pub fn for_opening(project: &Project) -> Self {
        match FileState::of(&project.journal_file()) {
            Some(file) if file.length > CHECKED_WHOLE_BYTES => Self::Events,
            _ => Self::Whole,
        }
    }
}

/// A journal that was opened read-only and checked.
pub(crate) struct Inspection {
    pub file: Arc<ReadOnlyFile>,
    pub meta: Meta,
    pub chain: Chain,
}

/// Checks every page, event, chunk and signature, and the checkpoint that was `kept` elsewhere.
/// `progress` gets the events done and their total.
pub fn verify(
    project: &Project,
    kept: Option<&Checkpoint>,
    progress: &mut dyn FnMut(Seq, Seq),
) -> Result<Integrity> {
    match inspect(project, Depth::Whole, kept, &mut |_| {}, progress) {
        Ok(inspection) => Ok(inspection.chain.integrity()),
        Err(Error::Corrupt(cause)) => Ok(Integrity {
            breach: Some(Breach::beside_events(
                0,
                format!("the file is damaged ({cause})"),
            )),
            ..Integrity::default()
        }),
        Err(error) => Err(error),
    }
}

/// Opens and checks a journal. `visit` may be taken through it again from the first event.
///
/// Damage is reported only by a whole check. That is repeated if the file changed meanwhile: a
/// crashed file is read without locks, and a server that starts on it would look like damage.
pub(crate) fn inspect(
    project: &Project,
    mut depth: Depth,
    kept: Option<&Checkpoint>,
    visit: Visit,
    progress: &mut dyn FnMut(Seq, Seq),
) -> Result<Inspection> {
    let path = project.journal_file();
    for _ in 1..ATTEMPTS {
        let before = FileState::of(&path);
        let found = inspect_once(project, depth, kept, visit, progress);
        let is_damaged = match &found {
            Ok(inspection) => inspection.chain.breach().is_some(),
            Err(error) => matches!(error, Error::Corrupt(_)),
        };
        if !is_damaged || depth == Depth::Whole && FileState::of(&path) == before {
            return found;
        }
        depth = Depth::Whole;
    }
    inspect_once(project, depth, kept, visit, progress)
}

fn inspect_once(
    project: &Project,
    depth: Depth,
    kept: Option<&Checkpoint>,
    visit: Visit,
    progress: &mut dyn FnMut(Seq, Seq),
) -> Result<Inspection> {
    let (file, has_bad_page) = match ReadOnlyFile::open(project, depth == Depth::Whole) {
        Err(Error::Corrupt(_)) => (ReadOnlyFile::open(project, false)?, true),
        opened => (opened?, false),
    };
    let source = Source::File(file.clone());
    let meta = if has_bad_page {
        Meta::salvage(&source)?
    } else {
        Meta::read(&file.snapshot()?.transaction)?
    };
    let mut chain = Chain::new(&meta.journal, depth, kept);
    if has_bad_page {
        chain.note_flaw("a page of the file does not match its checksum".into());
    }
    chain.advance(&source, Seq::MAX, visit, progress)?;
    if chain.breach().is_some() {
        // A panic on a damaged page may have left redb's locks poisoned.
        file.reopen()?;
    }
    Ok(Inspection { file, meta, chain })
}
