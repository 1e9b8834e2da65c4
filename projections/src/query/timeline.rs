//! The journal as a timeline: every event with its open fields and, where the key is at hand, its
//! masked contents.

use std::ops::{ControlFlow, RangeInclusive};

use sakshi_journal::{
    ActionId, ArtifactId, Code, ContextId, DownloadId, Event, ExchangeId, Failure, FindingId,
    JourneyId, Kind, ProfileId, Seq, SessionId, SnapshotId, StateId, TabId, TakeoverId, Time,
    TraceId, VariableId, kind,
    model::{ActionResult, KeptAs, Launch, RequestHead},
};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::without_nulls;
use crate::{Disclosure, Result, Shown, ShownHeader, read_until};

/// The words that the entries of an exchange add to what their events store.
const ADDED_WORDS: &str = "seq time kind id http path content bytes contents name value sent as \
    url protocol headers cause secret redacted";
/// The letters of the times and fingerprints that they add.
const ADDED_LETTERS: &str = "abcdeftz";

/// All that are given must hold.
#[derive(Clone, Debug, Default)]
pub struct TimelineFilter {
    pub since: Option<Time>,
    pub until: Option<Time>,
    pub kinds: Vec<String>,
    pub context: Option<ContextId>,
    pub action: Option<ActionId>,
    pub trace: Option<TraceId>,
    /// Text in the masked entry, in any letter case.
    pub contains: Option<String>,
    pub newest_first: bool,
}

#[derive(Debug, Serialize)]
pub struct TimelineEntry {
    pub seq: Seq,
    pub time: String,
    pub kind: String,
    /// The id that the event introduces.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(flatten)]
    pub open: Map<String, Value>,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub contents: Value,
}

impl TimelineFilter {
    /// Like [`TimelineFilter::time`] for the end of a period, where a date means all of that day.
    pub fn end_time(text: &str) -> Result<Time> {
        Self::time(&format!("{text}T23:59:59.999999Z")).or_else(|_| Self::time(text))
    }

    /// Reads an RFC 3339 time, or a date, which means its start in UTC.
    pub fn time(text: &str) -> Result<Time> {
        let date = || {
            text.parse::<jiff::civil::DateTime>()
                .and_then(|civil| jiff::tz::TimeZone::UTC.to_timestamp(civil))
        };
        let time = text.parse::<jiff::Timestamp>().or_else(|_| date());
        let wrong = |_| {
            Code::InvalidArgument
                .because(format!("{text:?} is not a time."))
                .then("Write it like 2027-01-31T14:05:00Z, or as a date.")
        };
        time.map(|time| Time(time.as_microsecond())).map_err(wrong)
    }
}

impl Shown {
    /// Gives `take` the entries that match, until it has had enough.
    pub fn timeline<E: From<Failure>>(
        &self,
        filter: &TimelineFilter,
        range: RangeInclusive<Seq>,
        mut take: impl FnMut(TimelineEntry) -> Result<ControlFlow<()>, E>,
    ) -> Result<(), E> {
        let mut range = self.timeline_range(filter, range)?;
        let positions = std::iter::from_fn(|| match filter.newest_first {
            true => range.next_back(),
            false => range.next(),
        });
        let word = filter
            .contains
            .as_ref()
            .and_then(|text| self.stored_word(text));
        let read = |seq| {
            let event = self.known(seq)?;
            // Most events are of these kinds.
            let is_traffic = matches!(
                event.kind,
                Kind::Request { .. } | Kind::Response { .. } | Kind::Finished { .. }
            );
            match word.as_ref().filter(|_| is_traffic) {
                Some(word) if !self.may_store_word(&event, word)? => Ok(None),
                _ => self.entry(&event, filter),
            }
        };
        read_until(positions.map(Ok), read, |entry| {
            entry.map_or(Ok(ControlFlow::Continue(())), &mut take)
        })
    }

    /// The longest word of a text that an exchange's entry can have only if its event stores it.
    fn stored_word(&self, text: &str) -> Option<String> {
        let names = self.owners().all_names().map(str::to_lowercase);
        let added: Vec<_> = names.chain([ADDED_WORDS.into()]).collect();
        let is_telling = |mark: char| mark.is_ascii_alphabetic() && !ADDED_LETTERS.contains(mark);
        text.to_lowercase()
            .split(|mark: char| !mark.is_ascii_alphanumeric())
            .filter(|word| word.contains(is_telling))
            .filter(|word| !added.iter().any(|added| added.contains(word)))
            .max_by_key(|word| word.len())
            .map(String::from)
    }

    pub fn timeline_entry(&self, seq: Seq) -> Result<Option<TimelineEntry>> {
        let everything = TimelineFilter::default();
        self.event(seq)?
            .map_or(Ok(None), |event| self.entry(&event, &everything))
    }

    /// Checks the filter, and narrows the range to where it can hold.
    fn timeline_range(
        &self,
        filter: &TimelineFilter,
        range: RangeInclusive<Seq>,
    ) -> Result<RangeInclusive<Seq>> {
        if let Some(unknown) = filter
            .kinds
            .iter()
            .find(|kind| !Kind::NAMES.contains(&kind.as_str()))
        {
            return Err(Code::InvalidArgument
                .because(format!("There is no kind of event {unknown:?}."))
                .then(format!("The kinds are: {}.", Kind::NAMES.join(", "))));
        }
        // A mistyped id must not read as "nothing happened".
        if let Some(id) = filter.action {
            self.introduced(id, |kind| matches!(kind, Kind::Command { .. }))?;
        }
        if let Some(id) = filter.context {
            self.introduced(id, |kind| matches!(kind, Kind::ContextOpened {}))?;
        }
        let (mut from, mut to) = range.into_inner();
        if let Some(trace) = filter.trace {
            let range = self.trace_range(trace)?;
            from = from.max(*range.start());
            to = to.min(*range.end());
        }
        from = from
            .max(filter.action.map_or(0, |action| action.0))
            .max(filter.context.map_or(0, |context| context.0));
        Ok(from.max(1)..=to.min(self.position()))
    }

    fn entry(&self, event: &Event, filter: &TimelineFilter) -> Result<Option<TimelineEntry>> {
        // Times are shown to the millisecond, and `until` with an event's shown time includes that
        // event.
        let shown = Time(event.time.0 - event.time.0.rem_euclid(1000));
        if filter.since.is_some_and(|since| event.time < since)
            || filter.until.is_some_and(|until| shown > until)
        {
            return Ok(None);
        }
        let Value::Object(tagged) = without_nulls(json!(event.kind)) else {
            return Ok(None);
        };
        let Some((kind, Value::Object(mut open))) = tagged.into_iter().next() else {
            return Ok(None);
        };
        if !filter.kinds.is_empty() && !filter.kinds.contains(&kind) {
            return Ok(None);
        }
        if filter.context.is_some() && self.context_of(event)? != filter.context
            || filter.action.is_some() && !self.is_of_action(event, filter.action)?
        {
            return Ok(None);
        }
        if let Kind::Started { .. } | Kind::Reloaded { .. } = event.kind {
            open.insert("scope".into(), json!(self.scope(event)?));
        } else if let Some(path) = self.path(event)? {
            open.insert("path".into(), path.into());
        }
        if event.size > 0 {
            open.insert("content_bytes".into(), event.size.into());
        }
        let contents = if self.has_key() && event.has_payload() {
            without_nulls(self.contents(event)?)
        } else {
            Value::Null
        };
        let entry = TimelineEntry {
            seq: event.seq,
            time: event.time.to_string(),
            kind,
            id: introduced_id(event),
            open,
            contents,
        };
        let holds = |text: &String| {
            serde_json::to_string(&entry)
                .is_ok_and(|line| line.to_lowercase().contains(&text.to_lowercase()))
        };
        Ok(filter.contains.as_ref().is_none_or(holds).then_some(entry))
    }

    fn is_of_action(&self, event: &Event, action: Option<ActionId>) -> Result<bool> {
        if Some(ActionId(event.seq)) == action {
            return Ok(true);
        }
        let parent = match event.kind {
            Kind::Request { action: None, .. } => self.fetch_of(ExchangeId(event.seq))?,
            _ => self.subject_of(event)?,
        };
        parent.map_or(Ok(false), |parent| self.is_of_action(&parent, action))
    }

    fn contents(&self, event: &Event) -> Result<Value> {
        let request = |head: RequestHead| {
            let headers = ShownHeader::list(&head.headers);
            json!({"url": head.url, "protocol": head.protocol, "headers": headers})
        };
        let flags = |launch: Launch| {
            let names = launch.settings.into_iter().map(|(name, _)| name);
            json!({"settings": names.collect::<Vec<_>>()})
        };
        let shows_secrets = self.disclosure() == Disclosure::Unmasked;
        Ok(match &event.kind {
            Kind::Started { .. } => flags(self.payload::<kind::Started>(event)?),
            Kind::Reloaded { .. } => flags(self.payload::<kind::Reloaded>(event)?),
            Kind::Paused {} => json!({"text": self.payload::<kind::Paused>(event)?}),
            Kind::Command { .. } => self.action(ActionId(event.seq))?.arguments(),
            Kind::Outcome { .. } => {
                let ActionResult {
                    failure,
                    page,
                    elements,
                    dialog,
                    pending,
                    ..
                } = self.payload::<kind::Outcome>(event)?;
                json!({
                    "error": failure,
                    "url": page.map(|page| page.url),
                    "locator": elements.first().map(|element| &element.locator),
                    "dialog": dialog,
                    "pending": (!pending.is_empty()).then_some(pending),
                })
            }
            Kind::Refused { .. } => {
                let refusal = self.payload::<kind::Refused>(event)?;
                json!({"arguments": refusal.arguments, "error": refusal.failure})
            }
            Kind::Read { .. } => self.payload::<kind::Read>(event)?,
            Kind::Request { .. } => {
                let mut contents = request(self.payload::<kind::Request>(event)?);
                contents["sent_as"] = json!(self.sender(event)?.sent_as);
                contents
            }
            Kind::ReplaySession { .. } => request(self.session_request(SessionId(event.seq))?.0),
            Kind::Response { .. } => {
                let head = self.payload::<kind::Response>(event)?;
                json!({"protocol": head.protocol, "headers": ShownHeader::list(&head.headers)})
            }
            Kind::Finished { .. } => {
                let ending = self.payload::<kind::Finished>(event)?;
                json!({"cause": ending.and_then(|ending| ending.cause)})
            }
            Kind::ContextOpened {} => json!({"name": self.payload::<kind::ContextOpened>(event)?}),
            Kind::Navigated { .. } => json!({"url": self.payload::<kind::Navigated>(event)?}),
            Kind::LinkRefused { .. } => json!({"url": self.payload::<kind::LinkRefused>(event)?}),
            Kind::Fetch { .. } => json!({"url": self.network_entry(event)?.url}),
            Kind::FetchEnded { .. } => json!({"text": self.payload::<kind::FetchEnded>(event)?}),
            Kind::Console { .. } => {
                let entry = self.console_entry(event)?;
                json!({"text": entry.text, "url": entry.url, "line": entry.line})
            }
            Kind::DialogOpened { .. } => json!(self.payload::<kind::DialogOpened>(event)?),
            Kind::Snapshot { .. } => json!(self.payload::<kind::Snapshot>(event)?),
            Kind::SnapshotNamed { .. } => {
                json!({"name": self.payload::<kind::SnapshotNamed>(event)?})
            }
            Kind::DownloadStarted { .. } => json!(self.payload::<kind::DownloadStarted>(event)?),
            Kind::ArtifactOpened { .. } => json!(self.payload::<kind::ArtifactOpened>(event)?),
            Kind::TraceStarted { .. } => {
                json!({"name": self.payload::<kind::TraceStarted>(event)?})
            }
            Kind::TraceNote { .. } => json!({"text": self.payload::<kind::TraceNote>(event)?}),
            Kind::SecretTyped {} if shows_secrets => {
                json!({"value": self.payload::<kind::SecretTyped>(event)?})
            }
            Kind::ValueEntered {} if shows_secrets => {
                json!({"value": self.payload::<kind::ValueEntered>(event)?})
            }
            Kind::VariableSet { secret, .. } => {
                let variable = self.payload::<kind::VariableSet>(event)?;
                let value = (!secret || shows_secrets).then_some(variable.value);
                json!({"name": variable.name, "value": value})
            }
            Kind::CookiesChanged { .. } => {
                let change = self.payload::<kind::CookiesChanged>(event)?;
                json!({"set": change.set, "removed": change.removed})
            }
            Kind::IdentityCaptured { .. } => {
                json!({"name": self.payload::<kind::IdentityCaptured>(event)?.name})
            }
            Kind::JourneyDefined {} => json!(self.payload::<kind::JourneyDefined>(event)?),
            Kind::Login { .. } => json!({"url": self.payload::<kind::Login>(event)?}),
            Kind::TakeoverStarted { .. } => {
                json!({"text": self.payload::<kind::TakeoverStarted>(event)?})
            }
            Kind::AccessJudged { .. } => json!(self.verdict_row(event)?),
            Kind::EngagementDescribed {} => {
                json!(self.payload::<kind::EngagementDescribed>(event)?)
            }
            Kind::Redacted {} => json!(self.payload::<kind::Redacted>(event)?),
            Kind::Overruled { .. } => json!({"text": self.payload::<kind::Overruled>(event)?}),
            Kind::ChangeUndone { .. } => {
                json!({"text": self.payload::<kind::ChangeUndone>(event)?})
            }
            Kind::FindingRecorded { .. } => json!(self.payload::<kind::FindingRecorded>(event)?),
            Kind::Retested { .. } => json!({"checks": self.payload::<kind::Retested>(event)?}),
            Kind::SecretTyped {}
            | Kind::ValueEntered {}
            | Kind::CodeUsed {}
            | Kind::Stopped {}
            | Kind::ApprovalAsked { .. }
            | Kind::ApprovalAnswered { .. }
            | Kind::Resumed {}
            | Kind::StopAsked {}
            | Kind::WindowChanged { .. }
            | Kind::Shredded { .. }
            | Kind::Cancelled { .. }
            | Kind::AuthorityCreated {}
            | Kind::Listening { .. }
            | Kind::Body { .. }
            | Kind::Message { .. }
            | Kind::BrowserLaunched { .. }
            | Kind::BrowserFrozen { .. }
            | Kind::BrowserExited { .. }
            | Kind::ContextClosed { .. }
            | Kind::TabOpened { .. }
            | Kind::TabClosed { .. }
            | Kind::TabCrashed { .. }
            | Kind::Joined { .. }
            | Kind::DialogClosed { .. }
            | Kind::Picture { .. }
            | Kind::DownloadEnded { .. }
            | Kind::Cut { .. }
            | Kind::Unparsed {}
            | Kind::ArtifactData { .. }
            | Kind::ArtifactClosed { .. }
            | Kind::TraceStopped { .. }
            | Kind::Exported { .. }
            | Kind::IdentityApplied { .. }
            | Kind::TakeoverEnded { .. } => Value::Null,
        })
    }
}

fn introduced_id(event: &Event) -> Option<String> {
    let seq = event.seq;
    Some(match event.kind {
        Kind::Command { .. } => ActionId(seq).to_string(),
        Kind::Request { .. } => ExchangeId(seq).to_string(),
        Kind::ContextOpened {} => ContextId(seq).to_string(),
        Kind::TabOpened { .. } => TabId(seq).to_string(),
        Kind::Snapshot { .. } => SnapshotId(seq).to_string(),
        Kind::DownloadStarted { .. } => DownloadId(seq).to_string(),
        Kind::ArtifactOpened { .. } => ArtifactId(seq).to_string(),
        Kind::TraceStarted { .. } => TraceId(seq).to_string(),
        Kind::VariableSet { replaces: None, .. } => VariableId(seq).to_string(),
        Kind::IdentityCaptured {
            kept_as: KeptAs::State,
            ..
        } => StateId(seq).to_string(),
        Kind::IdentityCaptured {
            kept_as: KeptAs::Profile,
            ..
        } => ProfileId(seq).to_string(),
        Kind::JourneyDefined {} => JourneyId(seq).to_string(),
        Kind::TakeoverStarted { .. } => TakeoverId(seq).to_string(),
        Kind::ReplaySession { .. } => SessionId(seq).to_string(),
        Kind::FindingRecorded { replaces: None } => FindingId(seq).to_string(),
        _ => return None,
    })
}
