//! The journal as the report and the console show it: an overview, a light row for each thing that
//! happened, and the detail behind a row. Without the data key, rows hold what the envelopes say and there is
//! no detail.

mod access;
mod curl;
mod detail;
mod exchange;
mod findings;
mod marks;
mod overview;
mod rows;
mod selection;
mod steps;
mod upload;
mod work;

use std::{collections::BTreeSet, ops::RangeInclusive, sync::OnceLock};

pub use access::{AccessTable, Attempt};
pub use findings::{FindingReport, Proof};
pub use overview::{ChangeLine, Overview, Results, counted};
pub use rows::Row;
use sakshi_journal::{Event, Failure, Integrity, Kind, Seq, TraceId, kind};
pub use selection::LeftOut;
use serde_json::{Value, json};
pub(crate) use upload::Upload;
pub use work::{Host, Work};

use crate::{Disclosure, Result, Showable, Shown};

/// A whole project, or one trace of it.
pub struct ReportModel<'a> {
    shown: &'a Shown,
    trace: Option<TraceId>,
    range: RangeInclusive<Seq>,
    body_limits: OnceLock<exchange::BodyLimits>,
}

impl Shown {
    pub fn report(&self, trace: Option<TraceId>) -> Result<ReportModel<'_>> {
        let range = self.range_of(trace)?;
        Ok(ReportModel {
            shown: self,
            trace,
            range,
            body_limits: OnceLock::new(),
        })
    }
}

impl ReportModel<'_> {
    /// What the report is of, and how much of it can be read.
    pub fn cover(&self) -> Result<Value> {
        let shown = self.shown;
        let (from, to) = self.range.clone().into_inner();
        let time = |seq| Ok::<_, Failure>(shown.event(seq)?.map(|event| event.time.0 / 1000));
        let name = |trace: TraceId| self.text::<kind::TraceStarted>(&shown.known(trace.0)?);
        let contents = match shown.disclosure() {
            _ if shown.is_shredded()? => "shredded",
            _ if !shown.has_key() => "sealed",
            Disclosure::Masked => "masked",
            Disclosure::Revealed => "revealed",
            Disclosure::Unmasked => "unmasked",
        };
        Ok(json!({
            "journal": shown.journal_id(),
            "trace": self.trace,
            "name": self.trace.map(name).transpose()?,
            "from": from,
            "to": to,
            "began": time(from)?,
            "ended": time(to)?,
            "head": (to > 0).then(|| shown.head_at(to)).transpose()?,
            "contents": contents,
            "masking": shown.has_key().then(|| shown.statement()),
            "has_format_1": shown.event(from)?.is_some_and(|first| first.format == 1),
        }))
    }

    /// Checks the chain and the checkpoints, and says what holds for the report's events.
    pub fn integrity(&self, progress: &mut dyn FnMut(Seq, Seq)) -> Result<Integrity> {
        let (from, to) = self.range.clone().into_inner();
        Ok(self.shown.verify(progress)?.within(from, to))
    }

    /// For a reader who has the rows before these events: their rows, and the earlier rows that
    /// they change.
    pub fn news(&self, events: RangeInclusive<Seq>) -> Result<Vec<Row>> {
        let first = *events.start();
        let mut changed = BTreeSet::new();
        let mut rows = Vec::new();
        for event in self.shown.events(events)? {
            let event = event?;
            rows.extend(self.row(&event)?);
            let earlier = match event.kind {
                Kind::Outcome { action, .. } => action.0,
                Kind::Response { exchange, .. }
                | Kind::Finished { exchange, .. }
                | Kind::AccessJudged { exchange, .. }
                | Kind::ApprovalAsked { exchange, .. }
                | Kind::ApprovalAnswered { exchange, .. }
                | Kind::Joined { exchange, .. } => exchange.0,
                Kind::TakeoverEnded { takeover, .. } => takeover.0,
                _ => continue,
            };
            if earlier < first && changed.insert(earlier) {
                rows.extend(self.row(&self.shown.known(earlier)?)?);
            }
        }
        Ok(rows)
    }

    fn is_readable(&self) -> bool {
        self.shown.has_key()
    }

    /// Some words from an event's payload, or none without the key.
    fn words<K: Showable>(
        &self,
        event: &Event,
        words: impl FnOnce(K::Payload) -> String,
    ) -> Result<String> {
        if !self.is_readable() {
            return Ok(String::new());
        }
        self.shown.payload::<K>(event).map(words)
    }

    fn text<K: Showable<Payload = String>>(&self, event: &Event) -> Result<String> {
        self.words::<K>(event, |text| text)
    }
}
