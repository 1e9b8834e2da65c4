//! Why a command stops: a cause and a next step, printed in one place.

use std::{
    fmt::Display,
    io::{self, Write},
    path::Path,
};

use sakshi_journal::{Code, Failure};

use crate::output::escape_controls;

pub type Result<T = ()> = std::result::Result<T, CliError>;

#[derive(Debug)]
pub enum CliError {
    /// The check or the job failed.
    Failed { cause: String, next: String },
    /// The command line or the settings are wrong.
    Usage { cause: String, next: String },
    /// A check failed, and the command has printed its own result.
    AlreadyPrinted,
    /// The check neither held nor failed, as with an unknown signer. The command has said why.
    Undecided,
    /// Whoever read the output has stopped, as `head` does.
    PipeClosed,
}

impl CliError {
    pub fn failed(cause: impl Display, next: impl Display) -> Self {
        Self::Failed {
            cause: cause.to_string(),
            next: next.to_string(),
        }
    }

    pub fn usage(cause: impl Display, next: impl Display) -> Self {
        Self::Usage {
            cause: cause.to_string(),
            next: next.to_string(),
        }
    }

    /// For `map_err`, after an operation on the file at `path`.
    pub fn file(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| {
            sakshi_journal::Error::File {
                path: path.into(),
                source,
            }
            .into()
        }
    }

    pub fn cause(&self) -> &str {
        match self {
            Self::Failed { cause, .. } | Self::Usage { cause, .. } => cause,
            _ => "",
        }
    }

    /// The cause and the next step as one text, if this error has them.
    pub fn message(&self) -> String {
        match self {
            Self::Failed { cause, next } | Self::Usage { cause, next } => format!("{cause} {next}"),
            Self::AlreadyPrinted | Self::Undecided | Self::PipeClosed => String::new(),
        }
    }

    /// For an error that goes to another process.
    pub fn into_failure(self) -> Failure {
        match self {
            Self::Failed { cause, next } | Self::Usage { cause, next } => {
                Code::InvalidArgument.because(cause).then(next)
            }
            Self::AlreadyPrinted | Self::Undecided | Self::PipeClosed => {
                Code::Internal.because("It failed.")
            }
        }
    }

    pub fn print(&self) {
        if let Self::Failed { cause, next } | Self::Usage { cause, next } = self {
            let cause = escape_controls(cause);
            let next = escape_controls(next);
            writeln!(io::stderr(), "error: {cause}\n next: {next}").ok();
        }
    }

    pub fn exit_status(&self) -> i32 {
        match self {
            Self::PipeClosed => 0,
            Self::Failed { .. } | Self::AlreadyPrinted => 1,
            Self::Usage { .. } => 2,
            Self::Undecided => 3,
        }
    }
}

impl From<Failure> for CliError {
    fn from(failure: Failure) -> Self {
        let Failure {
            code,
            message,
            next,
        } = failure;
        match code {
            Code::InvalidArgument => Self::usage(message, next),
            Code::NotFound => Self::failed(message, "`sakshi log` shows the project's ids."),
            _ => Self::failed(message, next),
        }
    }
}

impl From<sakshi_journal::Error> for CliError {
    fn from(error: sakshi_journal::Error) -> Self {
        Self::failed(&error, error.next_step())
    }
}
