//! The journal as the viewer tells it: a light row for each thing that happened, and the detail
//! behind a row. Without the data key, rows hold what the envelopes say and there is no detail.

mod detail;
mod marks;
mod rows;

use std::{collections::BTreeSet, ops::RangeInclusive};

pub use rows::Row;
use sakshi_journal::*;
use serde_json::{Value, json};

use crate::{Answer, Projection};

/// A whole project, or one trace of it.
pub struct Story<'a> {
    now: &'a Projection,
    trace: Option<TraceId>,
    range: RangeInclusive<Seq>,
}

impl Projection {
    pub fn story(&self, trace: Option<TraceId>) -> Answer<Story<'_>> {
        let range = trace.map_or(Ok(1..=self.view.position()), |trace| {
            self.trace_range(trace)
        })?;
        Ok(Story {
            now: self,
            trace,
            range,
        })
    }
}

impl Story<'_> {
    /// What the story is of, and how much of it can be read.
    pub fn cover(&self) -> Answer<Value> {
        let (view, from, to) = (&self.now.view, *self.range.start(), *self.range.end());
        let time = |seq| Ok::<_, Error>(view.event(seq)?.map(|event| event.time.0 / 1000));
        Ok(json!({
            "journal": view.journal_id(),
            "trace": self.trace,
            "name": self.trace.map(|trace| self.text(&view.known(trace.0)?)).transpose()?,
            "from": from,
            "to": to,
            "began": time(from)?,
            "ended": time(to)?,
            "head": (to > 0).then(|| view.head_at(to)).transpose()?,
            "contents": match (view.is_shredded()?, view.has_key(), self.now.reveal) {
                (true, ..) => "shredded",
                (_, false, _) => "sealed",
                (.., true) => "revealed",
                _ => "masked",
            },
        }))
    }

    /// Checks the chain and the checkpoints up to the projection's position, and says what holds
    /// for the story's events.
    pub fn verdict(&self, progress: &mut dyn FnMut(Seq, Seq)) -> Answer<Verdict> {
        let (from, to) = (*self.range.start(), *self.range.end());
        let mut verdict = self.now.view.verify(&Expectations::default(), progress)?;
        verdict.events = to;
        verdict.ranges.retain_mut(|range| {
            (range.from, range.to) = (range.from.max(from), range.to.min(to));
            range.from <= range.to
        });
        verdict.adopted.retain_mut(|range| {
            *range = from.max(*range.start())..=to.min(*range.end());
            range.start() <= range.end()
        });
        Ok(verdict)
    }

    /// Every row, in order. A trace also has the terms under which it began.
    pub fn rows(&self) -> Answer<impl Iterator<Item = Answer<Row>>> {
        let from = *self.range.start();
        let terms = self.now.starts_for(&self.range)?.take(1);
        let terms =
            terms.filter(move |event| event.as_ref().map_or(true, |event| event.seq < from));
        let within = self
            .now
            .view
            .events(self.range.clone())?
            .map(|event| Ok(event?));
        Ok(terms
            .chain(within)
            .filter_map(|event| event.and_then(|event| self.row(&event)).transpose()))
    }

    /// For a reader who has the rows before these events: their rows, and the earlier rows that
    /// they change.
    pub fn news(&self, events: RangeInclusive<Seq>) -> Answer<Vec<Row>> {
        let (first, mut changed, mut rows) = (*events.start(), BTreeSet::new(), Vec::new());
        for event in self.now.view.events(events)? {
            let event = event?;
            rows.extend(self.row(&event)?);
            let earlier = match event.kind {
                Kind::Outcome { action, .. } => action.0,
                Kind::Response { exchange, .. }
                | Kind::Finished { exchange, .. }
                | Kind::Joined { exchange, .. } => exchange.0,
                Kind::TakeoverEnded { takeover } => takeover.0,
                _ => continue,
            };
            if earlier < first && changed.insert(earlier) {
                rows.extend(self.row(&self.now.view.known(earlier)?)?);
            }
        }
        Ok(rows)
    }

    fn is_readable(&self) -> bool {
        self.now.view.has_key()
    }

    /// An event's one piece of sealed text, or nothing without the key.
    fn text(&self, event: &Event) -> Answer<String> {
        if self.is_readable() {
            self.now.sealed_text(event)
        } else {
            Ok(String::new())
        }
    }
}

/// Cuts masked text to a length that suits a row or a line.
fn clipped(mut text: String, bytes: usize) -> String {
    if text.len() > bytes {
        text.truncate(text.floor_char_boundary(bytes));
        text.push('…');
    }
    text
}
