//! What can go wrong with a stored project.

use std::{io, path::PathBuf};

use crate::{Breach, Code, FORMAT_VERSION, Failure, Seq};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The message is the cause; [`Error::next_step`] says what to do.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("There is no journal in {}.", .0.display())]
    NoJournal(PathBuf),
    #[error("Cannot use {}: {source}.", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("Another process has the project {} open for writing.", .0.display())]
    InUse(PathBuf),
    #[error("The data key {} is missing.", .0.display())]
    KeyMissing(PathBuf),
    #[error("A running process has read the key {}, and would keep it.", .0.display())]
    KeyInUse(PathBuf),
    #[error("{} is not the key that is needed here.", .0.display())]
    WrongKey(PathBuf),
    #[error("The contents are sealed, and the data key is not at hand.")]
    Sealed,
    #[error("This project was shredded: its contents are gone and it is read-only.")]
    Shredded,
    #[error("The journal has format version {0}; this release reads up to {FORMAT_VERSION}.")]
    NewerFormat(u32),
    #[error("Event {0} is of a kind that this release does not know.")]
    UnknownEvent(Seq),
    #[error("The journal is corrupt: {0}.")]
    Corrupt(String),
    #[error("The journal is damaged{0}")]
    Damaged(Breach),
    #[error("Recording has stopped: {0}.")]
    FileLost(String),
    #[error("This is not a checkpoint: {0}.")]
    BadCheckpoint(String),
    #[error("The journal's storage failed: {0}.")]
    Unavailable(String),
    #[error("The action had begun, and its outcome could not be recorded: {0}.")]
    OutcomeUnknown(String),
}

impl Error {
    pub fn next_step(&self) -> &'static str {
        match self {
            Self::NoJournal(_) => {
                "Name the project's folder with --project, or start one with `sakshi serve`."
            }
            Self::File { .. } => {
                "Check that the path exists and that you may use it, or choose another."
            }
            Self::InUse(_) => "Stop that server first, or choose another folder with --project.",
            Self::KeyMissing(_) | Self::WrongKey(_) | Self::Sealed => {
                "Restore the key, or point to it with --key-file. \
                 `sakshi verify` and `sakshi log` work without it."
            }
            Self::KeyInUse(_) => {
                "Stop every `sakshi serve`, `console` and `log` that uses this key, and shred \
                 again."
            }
            Self::Shredded => {
                "`sakshi verify` and `sakshi log` still work. \
                 Start a new project with --project."
            }
            Self::NewerFormat(_) | Self::UnknownEvent(_) => "Upgrade Sakshi to open it.",
            Self::Corrupt(_) => {
                "Keep the file as it is, run `sakshi verify` to locate the damage, \
                 and restore a copy."
            }
            Self::Damaged(_) => {
                "Keep the file as it is, and restore a backup. If every event is intact, \
                 `sakshi backup` makes a sound copy."
            }
            Self::FileLost(_) => {
                "Stop the server, put the journal with the most events in place, and start again. \
                 Keep projects out of synced folders."
            }
            Self::BadCheckpoint(_) => "Give a file that holds the output of `sakshi checkpoint`.",
            Self::Unavailable(_) => {
                "Free some disk space or mend the storage; work goes on by itself."
            }
            Self::OutcomeUnknown(_) => {
                "It may have had effects. Once the journal works again, look before you repeat it."
            }
        }
    }

    pub(crate) fn in_event(seq: Seq, cause: &str) -> Self {
        Self::Corrupt(format!("event {seq} cannot be trusted, since {cause}"))
    }

    /// For `map_err`: says in which event some damage is.
    pub(crate) fn naming(seq: Seq) -> impl FnOnce(Self) -> Self {
        move |error| match error {
            Self::Corrupt(cause) => Self::in_event(seq, &cause),
            other => other,
        }
    }

    pub(crate) fn at(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        let path = path.into();
        move |source| Self::File { path, source }
    }
}

/// Why the writer takes no work.
#[derive(Clone, Debug)]
pub(crate) enum Outage {
    /// It ends when the storage works again.
    Storage(String),
    /// It lasts until the server is restarted.
    FileLost(String),
}

impl Outage {
    pub fn cause(&self) -> &str {
        let (Self::Storage(cause) | Self::FileLost(cause)) = self;
        cause
    }

    pub fn error(&self) -> Error {
        match self {
            Self::Storage(cause) => Error::Unavailable(cause.clone()),
            Self::FileLost(cause) => Error::FileLost(cause.clone()),
        }
    }
}

impl From<Error> for Outage {
    fn from(error: Error) -> Self {
        match error {
            Error::Unavailable(cause) => Self::Storage(cause),
            Error::FileLost(cause) => Self::FileLost(cause),
            other => Self::Storage(other.to_string()),
        }
    }
}

impl From<redb::Error> for Error {
    fn from(error: redb::Error) -> Self {
        match &error {
            redb::Error::Io(cause)
                if matches!(
                    cause.kind(),
                    io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof
                ) =>
            {
                Self::Corrupt(cause.to_string())
            }
            redb::Error::Io(cause) => Self::Unavailable(cause.to_string()),
            redb::Error::PreviousIo
            | redb::Error::DatabaseClosed
            | redb::Error::DatabaseAlreadyOpen => Self::Unavailable(error.to_string()),
            _ => Self::Corrupt(error.to_string()),
        }
    }
}

macro_rules! through_redb {
    ($($source:ident)*) => {$(
        impl From<redb::$source> for Error {
            fn from(error: redb::$source) -> Self {
                redb::Error::from(error).into()
            }
        }
    )*};
}

through_redb!(StorageError TableError TransactionError CommitError);
through_redb!(CursorError DatabaseError CompactionError);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Code::JournalUnavailable
            .because(error.to_string())
            .then(error.next_step())
    }
}
