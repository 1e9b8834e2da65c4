//! Closing, at a start, what the last run left open when it crashed.

use sakshi_journal::{
    Code, Failure, Journal, Kind,
    model::{Fault, Part},
};
use sakshi_projections::Record;

/// A command that has no outcome may or may not have run, so it is reported and never run again.
pub(super) fn close_what_a_crash_left(journal: &Journal, past: &Record) -> Result<(), Failure> {
    let state = past.state()?;
    for action in state.open_actions {
        journal.record_outcome(
            action,
            &Code::Interrupted
                .because("The server stopped while this command was under way.")
                .into(),
        );
    }
    for id in state.open_exchanges {
        let exchange = past.exchange(id)?;
        let size = |part| past.body(&exchange, part).map(|body| body.stored_bytes());
        journal.append(Kind::Finished {
            exchange: id,
            fault: Some(Fault::Interrupted),
            request_bytes: size(Part::Request)?,
            response_bytes: size(Part::Response)?,
        });
    }
    for download in state.open_downloads {
        journal.append(Kind::DownloadEnded {
            download,
            artifact: None,
        });
    }
    if let Some((takeover, _)) = state.takeover {
        journal.append(Kind::TakeoverEnded {
            takeover,
            how: Some(sakshi_journal::model::TakeoverEnd::ServerEnded),
        });
    }
    Ok(())
}
