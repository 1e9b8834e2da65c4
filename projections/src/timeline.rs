//! The journal as a timeline: every event with its open fields and, where the key is at hand, its
//! masked contents.

use std::ops::RangeInclusive;

use sakshi_journal::{model::*, *};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::{Answer, Projection, action::without_nulls, fold::subject};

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

/// The name of every kind of event.
pub fn event_kinds() -> &'static [&'static str] {
    /// serde hands an enum's variant names to any deserializer that it meets.
    struct Names<'a>(&'a mut &'static [&'static str]);
    impl<'de> serde::Deserializer<'de> for Names<'_> {
        type Error = serde::de::value::Error;
        fn deserialize_any<V: serde::de::Visitor<'de>>(
            self,
            _: V,
        ) -> Result<V::Value, Self::Error> {
            Err(serde::de::Error::custom("only the names are wanted"))
        }
        fn deserialize_enum<V: serde::de::Visitor<'de>>(
            self,
            _: &str,
            names: &'static [&'static str],
            visitor: V,
        ) -> Result<V::Value, Self::Error> {
            *self.0 = names;
            self.deserialize_any(visitor)
        }
        serde::forward_to_deserialize_any! {
            bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
            newtype_struct seq tuple tuple_struct map struct identifier ignored_any
        }
    }
    let mut names: &[&str] = &[];
    <Kind as serde::Deserialize>::deserialize(Names(&mut names)).ok();
    names
}

impl TimelineFilter {
    /// Like [`TimelineFilter::time`] for the end of a period, where a date means all of that day.
    pub fn end_time(text: &str) -> Answer<Time> {
        Self::time(&format!("{text}T23:59:59.999999Z")).or_else(|_| Self::time(text))
    }

    /// Reads an RFC 3339 time, or a date, which means its start in UTC.
    pub fn time(text: &str) -> Answer<Time> {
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

impl Projection {
    pub fn timeline<'a>(
        &'a self,
        filter: &'a TimelineFilter,
        range: RangeInclusive<Seq>,
    ) -> Answer<impl DoubleEndedIterator<Item = Answer<TimelineEntry>> + 'a> {
        if let Some(unknown) = filter
            .kinds
            .iter()
            .find(|kind| !event_kinds().contains(&kind.as_str()))
        {
            return Err(Code::InvalidArgument
                .because(format!("There is no kind of event {unknown:?}."))
                .then(format!("The kinds are: {}.", event_kinds().join(", "))));
        }
        // A mistyped id must not read as "nothing happened".
        if let Some(id) = filter.action {
            self.introduced(id.0, id, |kind| matches!(kind, Kind::Command { .. }))?;
        }
        if let Some(id) = filter.context {
            self.introduced(id.0, id, |kind| matches!(kind, Kind::ContextOpened {}))?;
        }
        let (mut from, mut to) = range.into_inner();
        if let Some(trace) = filter.trace {
            let range = self.trace_range(trace)?;
            (from, to) = (from.max(*range.start()), to.min(*range.end()));
        }
        from = from
            .max(filter.action.map_or(0, |action| action.0))
            .max(filter.context.map_or(0, |context| context.0));
        Ok(self.view.events(from..=to)?.filter_map(move |event| {
            event
                .map_err(Failure::from)
                .and_then(|event| self.entry(&event, filter))
                .transpose()
        }))
    }

    fn entry(&self, event: &Event, filter: &TimelineFilter) -> Answer<Option<TimelineEntry>> {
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
        // A secret that was learned later is still in the path as it was recorded.
        if let Some(path) = open.get_mut("path") {
            self.masker.json(path);
        }
        if event.size > 0 {
            open.insert("content_bytes".into(), event.size.into());
        }
        let contents = if self.view.has_key() && event.has_payload() {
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
            json!(entry)
                .to_string()
                .to_lowercase()
                .contains(&text.to_lowercase())
        };
        Ok(filter.contains.as_ref().is_none_or(holds).then_some(entry))
    }

    /// The identity that an event belongs to.
    pub fn context_of(&self, event: &Event) -> Answer<Option<ContextId>> {
        Ok(match event.kind {
            Kind::ContextOpened {} => Some(ContextId(event.seq)),
            Kind::Request { context, .. } | Kind::ReplaySession { context, .. } => context,
            Kind::ContextClosed { context }
            | Kind::TabOpened { context, .. }
            | Kind::CookiesChanged { context }
            | Kind::IdentityCaptured { context, .. }
            | Kind::IdentityApplied { context, .. }
            | Kind::Login { context, .. } => Some(context),
            Kind::TabClosed { place }
            | Kind::TabCrashed { place }
            | Kind::Navigated { place, .. }
            | Kind::Fetch { place, .. }
            | Kind::Console { place, .. }
            | Kind::DialogOpened { place, .. }
            | Kind::DialogClosed { place, .. }
            | Kind::Snapshot { place, .. }
            | Kind::Picture { place, .. }
            | Kind::TakeoverStarted { place } => Some(place.context),
            Kind::Outcome { place, .. }
            | Kind::DownloadStarted { place, .. }
            | Kind::Cut { place, .. } => place.map(|place| place.context),
            Kind::Command { .. } => {
                match self.last_about(event.seq, |kind| matches!(kind, Kind::Outcome { .. }))? {
                    Some(outcome) => self.context_of(&outcome)?,
                    None => None,
                }
            }
            _ => match subject(&event.kind).filter(|seq| *seq < event.seq) {
                Some(seq) => self.context_of(&self.view.known(seq)?)?,
                None => None,
            },
        })
    }

    fn is_of_action(&self, event: &Event, action: Option<ActionId>) -> Answer<bool> {
        if Some(ActionId(event.seq)) == action {
            return Ok(true);
        }
        let parent = match event.kind {
            Kind::Request { action: None, .. } => self.fetch_of(ExchangeId(event.seq))?,
            _ => subject(&event.kind)
                .filter(|seq| *seq < event.seq)
                .map(|seq| self.view.known(seq))
                .transpose()?,
        };
        parent.map_or(Ok(false), |parent| self.is_of_action(&parent, action))
    }

    /// The browser's request that an exchange was joined to.
    pub fn fetch_of(&self, exchange: ExchangeId) -> Answer<Option<Event>> {
        match self
            .last_about(exchange.0, |kind| matches!(kind, Kind::Joined { .. }))?
            .map(|event| event.kind)
        {
            Some(Kind::Joined { fetch, .. }) => Ok(self
                .view
                .event(fetch)?
                .filter(|event| matches!(event.kind, Kind::Fetch { .. }))),
            _ => Ok(None),
        }
    }

    /// Only what is named here is shown: the payload of any other kind stays sealed.
    fn contents(&self, event: &Event) -> Answer<Value> {
        let request = |head: RequestHead| json!({"url": self.shown_url(&head.url), "protocol": head.protocol, "headers": self.shown_headers(&head.headers)});
        let mut contents = match &event.kind {
            Kind::Command { .. } => {
                return Ok(self.shown_arguments(&self.action(ActionId(event.seq))?));
            }
            Kind::Request { .. } => return Ok(request(self.payload(event)?)),
            Kind::ReplaySession { .. } => {
                return Ok(request(self.payload::<ReplayDraft>(event)?.head));
            }
            Kind::Response { .. } => {
                let head: ResponseHead = self.payload(event)?;
                return Ok(
                    json!({"protocol": head.protocol, "headers": self.shown_headers(&head.headers)}),
                );
            }
            Kind::Fetch { .. } | Kind::Navigated { .. } | Kind::Login { .. } => {
                return Ok(json!({"url": self.shown_url(&self.payload::<String>(event)?)}));
            }
            Kind::Console { .. } => {
                let entry = self.console_entry(event)?;
                return Ok(json!({"text": entry.text, "url": entry.url, "line": entry.line}));
            }
            Kind::Outcome { .. } => {
                let Report {
                    failure,
                    page,
                    elements,
                    dialog,
                    pending,
                    ..
                } = self.payload(event)?;
                let locator = elements.first().map(|element| &element.locator);
                json!({"error": failure, "url": page.map(|page| page.url), "locator": locator, "dialog": dialog, "pending": (!pending.is_empty()).then_some(pending)})
            }
            Kind::Refused { .. } => {
                // The values may hold a password that no field ever took, and that is therefore not
                // known as one.
                let Refusal { arguments, failure } = self.payload(event)?;
                json!({"arguments": arguments.as_object().map(|given| given.keys().collect::<Vec<_>>()), "error": failure})
            }
            Kind::Started { .. } => {
                json!({"settings": self.payload::<Launch>(event)?.settings.into_iter().map(|(name, _)| name).collect::<Vec<_>>()})
            }
            Kind::Finished { .. } => {
                json!({"cause": self.payload::<Option<Ending>>(event)?.and_then(|ending| ending.cause)})
            }
            Kind::VariableSet { secret, .. } => {
                let Variable { name, value, .. } = self.payload(event)?;
                json!({"name": name, "value": (!secret).then_some(value)})
            }
            Kind::CookiesChanged { .. } => {
                let CookieChange { set, removed, .. } = self.payload(event)?;
                json!({"set": set, "removed": removed})
            }
            Kind::IdentityCaptured { .. } => json!({"name": self.payload::<Identity>(event)?.name}),
            Kind::ContextOpened {} | Kind::SnapshotNamed { .. } | Kind::TraceStarted { .. } => {
                json!({"name": self.payload::<Value>(event)?})
            }
            Kind::TraceNote { .. } | Kind::TakeoverStarted { .. } | Kind::FetchEnded { .. } => {
                json!({"text": self.payload::<Value>(event)?})
            }
            Kind::Read { .. }
            | Kind::DialogOpened { .. }
            | Kind::Snapshot { .. }
            | Kind::DownloadStarted { .. }
            | Kind::ArtifactOpened { .. }
            | Kind::JourneyDefined {} => self.payload(event)?,
            _ => Value::Null,
        };
        self.masker.json(&mut contents);
        Ok(contents)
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
        _ => return None,
    })
}
