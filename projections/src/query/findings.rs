//! Findings, each with its history and its evidence.

use std::collections::BTreeSet;

use sakshi_journal::{
    Event, ExchangeId, FindingId, Kind, Seq, kind,
    model::{CheckOutcome, Finding, RetestResult},
};
use serde::Serialize;

use crate::{Envelopes, List, Result, Shown, VerdictRow, record::ALL};

#[derive(Debug, Serialize)]
pub struct FindingEntry {
    pub finding_id: FindingId,
    /// As it stands now.
    #[serde(flatten)]
    pub finding: Finding,
    pub created_at: String,
    /// Every version, oldest first.
    pub history: Vec<FindingVersion>,
    pub retests: Vec<RetestEntry>,
}

#[derive(Debug, Serialize)]
pub struct FindingVersion {
    pub time: String,
    #[serde(flatten)]
    pub finding: Finding,
}

#[derive(Debug, Serialize)]
pub struct RetestEntry {
    pub time: String,
    pub result: RetestResult,
    pub checks: Vec<CheckOutcome>,
}

impl Envelopes {
    pub fn finding_ids(&self) -> Result<Vec<FindingId>> {
        self.list(List::Findings, ALL)?
            .map(|event| Ok(FindingId(event?.seq)))
            .collect()
    }

    /// The event that holds a finding as it stands now.
    pub fn latest_finding(&self, id: FindingId) -> Result<Event> {
        let first = self.introduced(id, |kind| {
            matches!(kind, Kind::FindingRecorded { replaces: None })
        })?;
        Ok(self
            .last_about(id.0, |kind| matches!(kind, Kind::FindingRecorded { .. }))?
            .unwrap_or(first))
    }
}

impl Shown {
    pub fn finding(&self, id: FindingId) -> Result<FindingEntry> {
        let finding = self.payload::<kind::FindingRecorded>(&self.latest_finding(id)?)?;
        let first = self.known(id.0)?;
        let mut entry = FindingEntry {
            finding_id: id,
            finding,
            created_at: first.time.to_string(),
            history: Vec::new(),
            retests: Vec::new(),
        };
        for event in std::iter::once(Ok(first)).chain(self.about(id.0)?) {
            let event = event?;
            let time = event.time.to_string();
            if let Kind::Retested { result, .. } = event.kind {
                entry.retests.push(RetestEntry {
                    time,
                    result,
                    checks: self.payload::<kind::Retested>(&event)?,
                });
            } else {
                entry.history.push(FindingVersion {
                    time,
                    finding: self.payload::<kind::FindingRecorded>(&event)?,
                });
            }
        }
        Ok(entry)
    }

    /// The most severe first.
    pub fn findings(&self) -> Result<Vec<FindingEntry>> {
        let mut findings = self
            .finding_ids()?
            .into_iter()
            .map(|id| self.finding(id))
            .collect::<Result<Vec<_>>>()?;
        findings.sort_by_key(|entry| std::cmp::Reverse(entry.finding.severity));
        Ok(findings)
    }

    /// The rows among a finding's evidence and retests.
    pub fn rows_of_finding(&self, entry: &FindingEntry) -> Result<Vec<VerdictRow>> {
        let mut rows = Vec::new();
        for exchange in entry.named_exchanges() {
            if let Some(event) = self.verdict_of(exchange)? {
                rows.extend(self.verdict_row(&event)?);
            }
        }
        Ok(rows)
    }

    /// The events that a finding rests on: what it names, the requests of an action that it names,
    /// and for a row the original and the controls too.
    pub fn evidence_of(&self, entry: &FindingEntry) -> Result<BTreeSet<Seq>> {
        let mut events: BTreeSet<Seq> = entry.named_exchanges().map(|id| id.0).collect();
        for VerdictRow { entry_id, row, .. } in self.rows_of_finding(entry)? {
            let requests = row
                .evidence
                .controls
                .into_iter()
                .chain(row.evidence.login_check);
            events.extend(requests.chain([entry_id]).map(|id| id.0));
        }
        for id in &entry.finding.evidence_ids {
            let Some(seq) = id.rsplit('_').next().and_then(|number| number.parse().ok()) else {
                continue;
            };
            events.insert(seq);
            match self.known(seq)?.kind {
                Kind::TraceStarted { .. } => {
                    for event in self.events(self.trace_range(sakshi_journal::TraceId(seq))?)? {
                        events.insert(event?.seq);
                    }
                }
                Kind::Command { .. } => {
                    for event in self.about(seq)? {
                        let event = event?;
                        events.insert(event.seq);
                        if let Kind::Fetch { .. } = event.kind {
                            events.extend(
                                self.fate_of(&event)?.exchange.map(|exchange| exchange.id.0),
                            );
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(events)
    }
}

impl FindingEntry {
    /// The requests that its evidence, its checks and its retests name.
    pub fn named_exchanges(&self) -> impl Iterator<Item = ExchangeId> {
        let evidence = self
            .finding
            .evidence_ids
            .iter()
            .filter_map(|id| id.parse().ok());
        let retested = self
            .retests
            .iter()
            .flat_map(|retest| &retest.checks)
            .filter_map(|check| check.ogma_history_id);
        let checked = self.finding.checks.iter().map(|check| check.entry_id());
        let mut seen = BTreeSet::new();
        evidence
            .chain(checked)
            .chain(retested)
            .filter(move |id| seen.insert(*id))
    }
}
