//! What the operator keeps out of exports. Replies to the agent, and verdicts, are not affected.

use std::{collections::HashSet, sync::Arc};

use regex::bytes::Regex;
use sakshi_journal::{
    ActionId, ArtifactId, Code, ExchangeId, Kind, Seq, kind,
    model::{Detail, Part, Redacted, Redaction},
};

use super::{
    Mask, Shown,
    masker::Span,
    typed::{LONGEST_SPELLED, WIDEST_BYTE, expression},
};
use crate::{List, Record, Result, record::ALL};

/// A shorter text turns up inside too many others.
const SHORTEST_CHARS: usize = 3;

#[derive(Default)]
pub(crate) struct Redactions {
    texts: Vec<Regex>,
    /// The most bytes that one of the texts can take.
    pub widest: usize,
    bodies: HashSet<(ExchangeId, Part)>,
    /// The events of pictures and files.
    contents: HashSet<Seq>,
    /// What an export says of each.
    declared: Vec<String>,
}

/// A redaction in words that do not give it away. Its reason is masked already.
pub(crate) fn declared(redaction: &Redaction) -> String {
    let subject = match &redaction.subject {
        Redacted::Text(_) => "a text".into(),
        Redacted::Answer(id) => format!("the answer of {id} and its repeats"),
        Redacted::RequestBody(id) => format!("what {id} sent"),
        Redacted::Pictures(id) => format!("the pictures of {id}"),
        Redacted::File(id) => format!("the file {id}"),
    };
    match &redaction.reason {
        Some(reason) => format!("{subject} ({reason})"),
        None => subject,
    }
}

impl Redactions {
    pub fn find(&self, text: &[u8]) -> impl Iterator<Item = Span> {
        let hits = self.texts.iter().flat_map(|known| known.find_iter(text));
        hits.map(|hit| Span {
            range: hit.range(),
            mask: Mask::Redacted,
        })
    }

    pub fn has_texts(&self) -> bool {
        !self.texts.is_empty()
    }

    pub fn holds_body(&self, exchange: ExchangeId, part: Part) -> bool {
        self.bodies.contains(&(exchange, part))
    }

    pub fn holds_content(&self, seq: Seq) -> bool {
        self.contents.contains(&seq)
    }

    fn add(&mut self, record: &Record, subject: &Redacted) -> Result<()> {
        match subject {
            Redacted::Text(text) => self.add_text(text),
            Redacted::RequestBody(id) => _ = self.bodies.insert((*id, Part::Request)),
            Redacted::Answer(id) => {
                for repeat in same_answers(record, *id)? {
                    self.bodies.insert((repeat, Part::Response));
                    // A verdict quotes from the answer.
                    if let Some(event) = record.verdict_of(repeat)? {
                        let row = record.payload::<kind::AccessJudged>(&event)?;
                        for value in &row.evidence.values {
                            self.add_text(value.trim_matches('…'));
                        }
                    }
                }
            }
            Redacted::Pictures(_) | Redacted::File(_) => {
                self.contents.extend(contents_of(record, subject)?)
            }
        }
        Ok(())
    }

    fn add_text(&mut self, text: &str) {
        if text.chars().count() >= SHORTEST_CHARS {
            self.widest = self.widest.max(text.len() * WIDEST_BYTE);
            self.texts.push(expression([text].into_iter()));
        }
    }
}

/// The exchanges with the method, URL and status of this one.
fn same_answers(record: &Record, id: ExchangeId) -> Result<Vec<ExchangeId>> {
    let named = record.exchange(id)?;
    let url = record.payload::<kind::Request>(&named.request)?.url;
    let mut same = Vec::new();
    for event in record.list(List::Exchanges, ALL)? {
        let other = record.exchange_of(event?)?;
        if (&other.method, &other.origin, other.status)
            == (&named.method, &named.origin, named.status)
            && record.payload::<kind::Request>(&other.request)?.url == url
        {
            same.push(other.id);
        }
    }
    Ok(same)
}

/// The events of the pictures or the file.
fn contents_of(record: &Record, subject: &Redacted) -> Result<Vec<Seq>> {
    let (action, file) = match *subject {
        Redacted::Pictures(action) => (Some(action), None),
        Redacted::File(file) => (None, Some(record.file(file)?.id)),
        Redacted::Text(_) | Redacted::Answer(_) | Redacted::RequestBody(_) => (None, None),
    };
    let mut contents = Vec::from_iter(file.map(|id| id.0));
    // A large screenshot is kept twice, and both are named after their action.
    let of_file = file.map(|id| screenshot_action(record, id)).transpose()?;
    let Some(action) = action.or(of_file.flatten()) else {
        return Ok(contents);
    };
    if let Some(Detail::Screenshot {
        artifact_id,
        inline_id,
        ..
    }) = record.action(action)?.detail()
    {
        contents.extend(inline_id.iter().chain([artifact_id]).map(|id| id.0));
    }
    for event in record.about(action.0)? {
        let event = event?;
        if let Kind::Picture { .. } = event.kind {
            contents.push(event.seq);
        }
    }
    Ok(contents)
}

fn screenshot_action(record: &Record, id: ArtifactId) -> Result<Option<ActionId>> {
    let label = record.file(id)?.label;
    let stem = label.name.split('.').next().unwrap_or_default();
    Ok(stem.parse().ok().filter(|_| label.layout.is_some()))
}

impl Record {
    /// Fails unless the record holds what a redaction names. A text may still come to stand in it.
    pub fn check_redaction(&self, subject: &Redacted) -> Result<()> {
        let refuse = |why: String, next: &str| Err(Code::InvalidArgument.because(why).then(next));
        match subject {
            Redacted::Text(text) if text.chars().count() < SHORTEST_CHARS => refuse(
                format!("A text to redact has at least {SHORTEST_CHARS} characters."),
                "Add the words around it, or redact the body.",
            ),
            Redacted::Text(text) if text.len() > LONGEST_SPELLED => refuse(
                format!("A text to redact has at most {LONGEST_SPELLED} bytes."),
                "Give it in parts, or redact the body.",
            ),
            Redacted::Text(_) => Ok(()),
            Redacted::Answer(id) | Redacted::RequestBody(id) => self.exchange(*id).map(drop),
            Redacted::Pictures(id) if contents_of(self, subject)?.is_empty() => refuse(
                format!("{id} has no picture."),
                "A picture in the report names its action.",
            ),
            Redacted::Pictures(_) | Redacted::File(_) => contents_of(self, subject).map(drop),
        }
    }
}

impl Shown {
    /// The same, without what the operator has redacted. Only unmasked does all of it show.
    pub fn for_export(&self) -> Result<Self> {
        let mut export = self.clone();
        if self.masker.redactions.is_some() || !self.masker.masks_secrets() || !self.has_key() {
            return Ok(export);
        }
        let events = self.list(List::Redactions, ALL)?;
        let events = events.collect::<Result<Vec<_>>>()?;
        let mut redactions = Redactions::default();
        for event in &events {
            let redaction = self.record.payload::<kind::Redacted>(event)?;
            redactions.add(&self.record, &redaction.subject)?;
        }
        // A reason may repeat the text.
        let texts = Redactions {
            texts: redactions.texts.clone(),
            ..Redactions::default()
        };
        export.masker.redactions = Some(Arc::new(texts));
        for event in &events {
            let redaction = export.payload::<kind::Redacted>(event)?;
            redactions.declared.push(declared(&redaction));
        }
        export.masker.redactions = Some(Arc::new(redactions));
        Ok(export)
    }

    /// Whether the operator has redacted something since a position.
    pub fn is_redacted_after(&self, position: Seq) -> Result<bool> {
        let mut later = self.list(List::Redactions, position.saturating_add(1)..=Seq::MAX)?;
        Ok(self.masker.masks_secrets() && later.next().is_some())
    }

    /// What the operator has left out of this export, in words.
    pub fn redactions(&self) -> &[String] {
        let redactions = self.masker.redactions.as_deref();
        redactions.map_or(&[], |all| &all.declared)
    }

    /// What an export says of itself: what is masked and redacted in it, and what cannot be.
    pub fn statement(&self) -> String {
        let masked = self.disclosure().statement();
        match self.redactions() {
            [] => masked.into(),
            redacted => format!(
                "{masked} The operator has had these replaced by [redacted]: {}.",
                redacted.join("; ")
            ),
        }
    }

    pub(super) fn is_redacted(&self, is_named: impl Fn(&Redactions) -> bool) -> bool {
        self.masker.redactions.as_deref().is_some_and(is_named)
    }
}
