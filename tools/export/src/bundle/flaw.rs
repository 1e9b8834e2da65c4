//! The reasons for which a bundle is rejected.

use sakshi_journal::{Seq, SignerKey};
use zip::result::ZipError;

/// What is wrong with a bundle. A name comes from the bundle, so escape it for a terminal.
#[derive(Debug, thiserror::Error)]
pub enum Flaw {
    #[error("it is not a ZIP file of a bundle's shape ({0})")]
    NotABundle(ZipError),
    #[error("two of its files have the same name")]
    DuplicateName,
    #[error("its directory and its contents disagree ({0})")]
    InconsistentDirectory(String),
    #[error("its files overlap, or something was put in front of them")]
    BadLayout,
    #[error("its manifest cannot be read ({0})")]
    UnreadableManifest(#[from] serde_json::Error),
    #[error("it claims the format {0:.40}, which a newer release of Sakshi may read")]
    UnknownFormat(String),
    #[error("manifest.json was changed: its signature does not hold")]
    BadSignature,
    #[error("its manifest lists a file twice")]
    ListedTwice,
    #[error("{0:.200} was added")]
    Added(String),
    #[error("{0} is missing")]
    Missing(String),
    #[error("{0} was changed")]
    Changed(String),
    #[error("{0} is not a regular file")]
    NotAFile(String),
    #[error("{name} is damaged ({cause})")]
    Damaged { name: String, cause: String },
    #[error("the kept checkpoint has a bad signature")]
    CheckpointBadSignature,
    #[error("the kept checkpoint is of another journal")]
    CheckpointOtherJournal,
    #[error("the kept checkpoint is signed by another key, {0}")]
    CheckpointOtherSigner(Box<SignerKey>),
    #[error("the kept checkpoint signs other events up to {0}")]
    CheckpointOtherEvents(Seq),
}
