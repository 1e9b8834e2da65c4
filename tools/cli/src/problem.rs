//! Why a command stops: a cause and a next step, printed in one place.

use std::{
    fmt::Display,
    io::{self, Write},
    path::Path,
};

use sakshi_journal::{Code, Failure};

use crate::output::plain;

pub type Result<T = ()> = std::result::Result<T, Problem>;

#[derive(Debug)]
pub enum Problem {
    /// The check or the job failed.
    Failed { cause: String, next: String },
    /// The command line or the settings are wrong.
    Usage { cause: String, next: String },
    /// The check failed, and the command has said so itself.
    Reported,
    /// Whoever read the output has stopped, as `head` does.
    PipeClosed,
}

impl Problem {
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

    pub fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| {
            sakshi_journal::Error::File {
                path: path.into(),
                source,
            }
            .into()
        }
    }

    /// Prints the problem, and returns the exit status.
    pub fn report(&self) -> i32 {
        if let Self::Failed { cause, next } | Self::Usage { cause, next } = self {
            writeln!(
                io::stderr(),
                "error: {}\n next: {}",
                plain(cause),
                plain(next)
            )
            .ok();
        }
        match self {
            Self::PipeClosed => 0,
            Self::Failed { .. } | Self::Reported => 1,
            Self::Usage { .. } => 2,
        }
    }
}

impl From<Failure> for Problem {
    fn from(
        Failure {
            code,
            message,
            next,
        }: Failure,
    ) -> Self {
        match code {
            Code::InvalidArgument => Self::usage(message, next),
            Code::NotFound => Self::failed(message, "`sakshi log` shows the project's ids."),
            _ => Self::failed(message, next),
        }
    }
}

impl From<sakshi_journal::Error> for Problem {
    fn from(error: sakshi_journal::Error) -> Self {
        Self::failed(&error, error.next_step())
    }
}
