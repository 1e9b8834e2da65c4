//! A finding as a client reads it: each proof with its steps, and what decided it.

use sakshi_journal::{
    ActionId, ExchangeId, FindingId,
    model::{Access, FindingCheck, FindingStatus, Part},
};
use serde::Serialize;

use super::{ReportModel, curl::curl_line};
use crate::{BodyEncoding, FindingEntry, Result, ShownContent, VerdictRow};

const EXCERPTS: usize = 5;
/// Of an answer in which no value is marked.
const START_BYTES: usize = 400;
const MARGIN_BYTES: usize = 80;

#[derive(Serialize)]
pub struct FindingReport {
    #[serde(flatten)]
    pub entry: FindingEntry,
    pub proofs: Vec<Proof>,
    /// The actions among its evidence.
    pub steps: Vec<String>,
    /// The ids of the evidence that is neither a request nor an action, or is outside the report.
    pub other_evidence: Vec<String>,
    /// Each retest, and each change of its severity or status, oldest first.
    pub course: Vec<Development>,
}

#[derive(Serialize)]
pub struct Proof {
    pub ogma_history_id: ExchangeId,
    pub time: String,
    pub identity: Option<String>,
    pub method: String,
    pub url: String,
    pub status: Option<u16>,
    /// If it is a row of an access check.
    pub access: Option<Access>,
    pub reason: Option<String>,
    /// The values that decided it.
    pub values: Vec<String>,
    /// Parts of the answer. Each cut is marked with `…`.
    pub excerpts: Vec<String>,
    pub steps: Vec<String>,
    /// A WebSocket has none.
    pub curl: Option<String>,
}

#[derive(Serialize)]
pub struct Development {
    pub time: String,
    pub text: String,
}

impl FindingEntry {
    /// The texts that its checks look for in the answer to this request.
    pub(super) fn marked_texts(&self, id: ExchangeId) -> impl Iterator<Item = String> {
        self.finding
            .checks
            .iter()
            .filter_map(move |check| match check {
                FindingCheck::Text { entry_id, contains } if *entry_id == id => {
                    Some(contains.clone())
                }
                FindingCheck::Text { .. } | FindingCheck::Access { .. } => None,
            })
    }

    fn course(&self) -> Vec<Development> {
        let mut course = Vec::new();
        let mut before = None;
        for version in &self.history {
            let standing = (version.finding.severity, version.finding.status);
            let verb = if before.is_none() {
                "Recorded as"
            } else {
                "Changed to"
            };
            if before.replace(standing) != Some(standing) {
                course.push(Development {
                    time: version.time.clone(),
                    text: format!("{verb} {}, {}.", standing.0, standing.1),
                });
            }
        }
        for retest in &self.retests {
            let mut text = format!("Retest: {}.", retest.result);
            for check in &retest.checks {
                let request = check.ogma_history_id.map(|id| format!(" ({id})"));
                let request = request.unwrap_or_default();
                text += &format!(
                    " At {}{request}, {}.",
                    check.origin,
                    check.reason.trim_end_matches('.')
                );
            }
            course.push(Development {
                time: retest.time.clone(),
                text,
            });
        }
        course.sort_by(|one, other| one.time.cmp(&other.time));
        course
    }
}

impl ReportModel<'_> {
    /// A trace has the findings that were recorded in it, or that rest on one of its events.
    pub(super) fn finding_entries(&self) -> Result<Vec<FindingEntry>> {
        let mut entries = self.shown.findings()?;
        entries.retain(|entry| {
            let evidence = entry.finding.evidence_ids.iter();
            let mut events = evidence.filter_map(|id| id.rsplit('_').next()?.parse().ok());
            self.range.contains(&entry.finding_id.0) || events.any(|seq| self.range.contains(&seq))
        });
        entries.sort_by_key(|entry| entry.finding.status == FindingStatus::Withdrawn);
        Ok(entries)
    }

    pub(super) fn findings(&self) -> Result<Vec<FindingReport>> {
        let entries = self.finding_entries()?.into_iter();
        entries.map(|entry| self.finding_report(entry)).collect()
    }

    pub fn finding(&self, id: FindingId) -> Result<FindingReport> {
        self.finding_report(self.shown.finding(id)?)
    }

    fn finding_report(&self, entry: FindingEntry) -> Result<FindingReport> {
        let mut proofs = Vec::new();
        let mut steps = Vec::new();
        let mut other_evidence = Vec::new();
        for id in &entry.finding.evidence_ids {
            if let Ok(request) = id.parse::<ExchangeId>()
                && self.range.contains(&request.0)
            {
                proofs.push(self.proof(&entry, request)?);
            } else if let Ok(action) = id.parse::<ActionId>()
                && self.range.contains(&action.0)
            {
                steps.push(self.step(&self.shown.action(action)?));
            } else {
                other_evidence.push(id.clone());
            }
        }
        Ok(FindingReport {
            course: entry.course(),
            entry,
            proofs,
            steps,
            other_evidence,
        })
    }

    pub(super) fn verdict_on(&self, id: ExchangeId) -> Result<Option<VerdictRow>> {
        let verdict = self.shown.verdict_of(id)?;
        verdict.map_or(Ok(None), |event| self.shown.verdict_row(&event))
    }

    fn proof(&self, entry: &FindingEntry, id: ExchangeId) -> Result<Proof> {
        let shown = self.shown;
        let exchange = shown.exchange(id)?;
        let verdict = self.verdict_on(id)?;
        let mut values: Vec<_> = entry.marked_texts(id).collect();
        values.extend(
            verdict
                .iter()
                .flat_map(|row| row.row.evidence.values.clone()),
        );
        let head = shown.heads(&exchange)?.request;
        let sent = shown.body(&exchange, Part::Request)?;
        Ok(Proof {
            ogma_history_id: id,
            time: exchange.request.time.to_string(),
            identity: self.identity_of(&exchange.request)?,
            method: exchange.method.clone(),
            url: head.url.clone(),
            status: exchange.status,
            access: verdict.as_ref().and_then(|row| row.row.access),
            reason: verdict.as_ref().map(reason_of),
            excerpts: excerpts(&shown.body(&exchange, Part::Response)?, &values),
            steps: self.steps_to(&exchange, verdict.as_ref())?,
            curl: head
                .url
                .starts_with("http")
                .then(|| curl_line(id, &head, &sent)),
            values,
        })
    }
}

pub(super) fn reason_of(verdict: &VerdictRow) -> String {
    match &verdict.overruled {
        Some(overruled) => format!(
            "By the operator's word: {} Sakshi said {}: {}",
            overruled.reason, overruled.was, verdict.row.reason
        ),
        None => verdict.row.reason.clone(),
    }
}

/// The text around each value, or else the start.
fn excerpts(body: &ShownContent, values: &[String]) -> Vec<String> {
    let mut places = Vec::new();
    for value in values.iter().map(|value| value.trim_matches('…')) {
        for hit in body.search(value, 0, 1) {
            let start = hit.offset.saturating_sub(MARGIN_BYTES as u64);
            places.push(start..hit.offset + (value.len() + MARGIN_BYTES) as u64);
        }
    }
    places.sort_by_key(|place| place.start);
    places.dedup_by(|next, kept| {
        let overlaps = next.start <= kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    if places.is_empty() {
        places.push(0..START_BYTES as u64);
    }
    let excerpt = |place: std::ops::Range<u64>| {
        let slice = body.slice(place.start, (place.end - place.start) as usize);
        let before = if place.start > 0 { "…" } else { "" };
        let after = if slice.next_offset.is_some() {
            "…"
        } else {
            ""
        };
        let lines: Vec<_> = slice
            .data
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .collect();
        let is_text = slice.encoding == BodyEncoding::Text && !lines.is_empty();
        is_text.then(|| format!("{before}{}{after}", lines.join("\n")))
    };
    places
        .into_iter()
        .take(EXCERPTS)
        .filter_map(excerpt)
        .collect()
}
