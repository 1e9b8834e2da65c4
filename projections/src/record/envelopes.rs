//! What the open envelopes and the index say. None of it is sealed, so none of it needs a mask.

use std::ops::RangeInclusive;

use sakshi_journal::{
    ActionId, Breach, Checkpoint, ContextId, Error, Event, ExchangeId, Id, Integrity, Kind, Seq,
    TraceId, View, model::ExportFormat,
};

use crate::{List, Result, State, fold::subject};

pub(crate) const ALL: RangeInclusive<Seq> = 0..=Seq::MAX;

/// The journal up to one position, without its payloads, paths and content.
#[derive(Clone)]
pub struct Envelopes {
    pub(super) view: View,
}

impl Envelopes {
    /// The last event that shows.
    pub fn position(&self) -> Seq {
        self.view.position()
    }

    pub fn journal_id(&self) -> &str {
        self.view.journal_id()
    }

    /// Whether payloads and content can be opened.
    pub fn has_key(&self) -> bool {
        self.view.has_key()
    }

    pub fn has_path_key(&self) -> bool {
        self.view.has_path_key()
    }

    pub fn is_shredded(&self) -> Result<bool> {
        Ok(self.view.is_shredded()?)
    }

    /// The head of the chain as of this event, in hex.
    pub fn head_at(&self, seq: Seq) -> Result<String> {
        Ok(self.view.head_at(seq)?)
    }

    pub fn latest_checkpoint(&self) -> Result<Option<Checkpoint>> {
        Ok(self.view.latest_checkpoint()?)
    }

    /// What keeps later events from showing, or is wrong beside them.
    pub fn damage(&self) -> Option<&Breach> {
        self.view.damage()
    }

    /// Checks the chain and the checkpoints. `progress` gets the events done and their total.
    pub fn verify(&self, progress: &mut dyn FnMut(Seq, Seq)) -> Result<Integrity> {
        Ok(self.view.verify(progress)?)
    }

    /// What is open after the newest event, whatever this handle's position.
    pub fn state(&self) -> Result<State> {
        serde_json::from_slice(self.view.state()).map_err(|error| {
            Error::Corrupt(format!("its projections cannot be read ({error})")).into()
        })
    }

    pub fn event(&self, seq: Seq) -> Result<Option<Event>> {
        Ok(self.view.event(seq)?)
    }

    /// An event that an index or another event names, and so must exist.
    pub fn known(&self, seq: Seq) -> Result<Event> {
        Ok(self.view.known(seq)?)
    }

    pub fn events(
        &self,
        range: RangeInclusive<Seq>,
    ) -> Result<impl DoubleEndedIterator<Item = Result<Event>> + use<>> {
        Ok(self.view.events(range)?.map(|event| Ok(event?)))
    }

    pub fn list(
        &self,
        list: List,
        range: RangeInclusive<Seq>,
    ) -> Result<impl DoubleEndedIterator<Item = Result<Event>> + use<>> {
        let view = self.view.clone();
        Ok(self
            .view
            .list(list.number(), range)?
            .map(move |seq| Ok(view.known(seq?)?)))
    }

    /// Where the members of a list stand. None of them is read.
    pub fn positions(
        &self,
        list: List,
        range: RangeInclusive<Seq>,
    ) -> Result<impl DoubleEndedIterator<Item = Result<Seq>> + use<>> {
        Ok(self.view.list(list.number(), range)?.map(|seq| Ok(seq?)))
    }

    pub(crate) fn has_any(&self, list: List) -> Result<bool> {
        Ok(self.view.list(list.number(), ALL)?.next().is_some())
    }

    /// The events that continue, end or are tied to the one at `seq`.
    pub fn about(
        &self,
        seq: Seq,
    ) -> Result<impl DoubleEndedIterator<Item = Result<Event>> + use<>> {
        self.list(List::About(seq), ALL)
    }

    /// The newest event about `seq` of the wanted kind.
    pub fn last_about(&self, seq: Seq, wanted: impl Fn(&Kind) -> bool) -> Result<Option<Event>> {
        self.about(seq)?
            .rfind(|event| event.as_ref().map_or(true, |event| wanted(&event.kind)))
            .transpose()
    }

    /// The event that introduced `id`, which must be of the wanted kind.
    pub fn introduced(&self, id: impl Id, wanted: impl Fn(&Kind) -> bool) -> Result<Event> {
        self.event(id.seq())?
            .filter(|event| wanted(&event.kind))
            .ok_or_else(|| id.not_found())
    }

    pub fn outcome_of(&self, action: ActionId) -> Result<Option<Event>> {
        self.last_about(action.0, |kind| matches!(kind, Kind::Outcome { .. }))
    }

    /// The actions that a crash left without an outcome, newest first.
    pub fn interrupted(&self) -> Result<impl Iterator<Item = Result<ActionId>>> {
        let outcomes = self.list(List::Interrupted, ALL)?.rev();
        Ok(outcomes.map(|outcome| Ok(ActionId(subject(&outcome?.kind).unwrap_or_default()))))
    }

    /// The browser's request that an exchange was joined to.
    pub fn fetch_of(&self, exchange: ExchangeId) -> Result<Option<Event>> {
        let joined = self.last_about(exchange.0, |kind| matches!(kind, Kind::Joined { .. }))?;
        let Some(Kind::Joined { fetch, .. }) = joined.map(|event| event.kind) else {
            return Ok(None);
        };
        Ok(self
            .event(fetch)?
            .filter(|event| matches!(event.kind, Kind::Fetch { .. })))
    }

    /// The context that an event belongs to.
    pub fn context_of(&self, event: &Event) -> Result<Option<ContextId>> {
        let earlier = match event.kind {
            Kind::ContextOpened {} => return Ok(Some(ContextId(event.seq))),
            Kind::Request { context, .. }
            | Kind::ReplaySession { context, .. }
            | Kind::IdentityCaptured { context, .. } => {
                return Ok(context);
            }
            Kind::ContextClosed { context }
            | Kind::TabOpened { context, .. }
            | Kind::CookiesChanged { context }
            | Kind::IdentityApplied { context, .. }
            | Kind::Login { context, .. } => return Ok(Some(context)),
            Kind::TabClosed { place }
            | Kind::TabCrashed { place }
            | Kind::Navigated { place, .. }
            | Kind::Fetch { place, .. }
            | Kind::Console { place, .. }
            | Kind::DialogOpened { place, .. }
            | Kind::LinkRefused { place, .. }
            | Kind::DialogClosed { place, .. }
            | Kind::Snapshot { place, .. }
            | Kind::Picture { place, .. }
            | Kind::TakeoverStarted { place, .. } => return Ok(Some(place.context)),
            Kind::Outcome { place, .. }
            | Kind::DownloadStarted { place, .. }
            | Kind::Cut { place, .. } => {
                return Ok(place.map(|place| place.context));
            }
            Kind::Command { .. } => self.outcome_of(ActionId(event.seq))?,
            _ => self.subject_of(event)?,
        };
        earlier.map_or(Ok(None), |event| self.context_of(&event))
    }

    /// The earlier event that this one continues, ends or is tied to.
    pub(crate) fn subject_of(&self, event: &Event) -> Result<Option<Event>> {
        subject(&event.kind)
            .filter(|seq| *seq < event.seq)
            .map(|seq| self.known(seq))
            .transpose()
    }

    /// The events of a trace, or of the whole project.
    pub fn range_of(&self, trace: Option<TraceId>) -> Result<RangeInclusive<Seq>> {
        trace.map_or(Ok(1..=self.position()), |trace| self.trace_range(trace))
    }

    pub fn trace_range(&self, id: TraceId) -> Result<RangeInclusive<Seq>> {
        let Kind::TraceStarted { from } = self.introduced(id, |_| true)?.kind else {
            return Err(id.not_found());
        };
        Ok(from..=self
            .trace_stop(id)?
            .map_or(self.position(), |stop| stop.seq))
    }

    pub(crate) fn trace_stop(&self, id: TraceId) -> Result<Option<Event>> {
        self.last_about(id.0, |kind| matches!(kind, Kind::TraceStopped { .. }))
    }

    /// The newest export of the trace in this format.
    pub fn last_export(&self, id: TraceId, wanted: ExportFormat) -> Result<Option<Event>> {
        self.last_about(
            id.0,
            |kind| matches!(kind, Kind::Exported { format, .. } if *format == wanted),
        )
    }

    /// The operator's latest word on the engagement.
    pub fn last_description(&self) -> Result<Option<Event>> {
        self.list(List::Descriptions, ALL)?.next_back().transpose()
    }

    /// The starts and reloads whose terms hold somewhere in a range.
    pub fn terms_for(
        &self,
        range: &RangeInclusive<Seq>,
    ) -> Result<impl Iterator<Item = Result<Event>> + use<>> {
        let before = self
            .list(List::Terms, 0..=range.start().saturating_sub(1))?
            .next_back();
        Ok(before
            .into_iter()
            .chain(self.list(List::Terms, range.clone())?))
    }

    /// A keyed hash: equal values look equal within a project, and cannot be guessed from outside.
    pub fn fingerprint(&self, value: &str) -> u64 {
        self.view.fingerprint(value.as_bytes())
    }
}
