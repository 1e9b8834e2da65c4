//! What a client asks first. The report's front page and the Markdown export both show this.

use std::collections::BTreeMap;

use sakshi_journal::{
    Event, Kind, kind,
    model::{Engagement, FindingStatus},
};
use serde::Serialize;

use super::{AccessTable, FindingReport, ReportModel, Row, Work};
use crate::{ChangeEntry, Endpoint, Result, read_all, redact::Survey, verdict::outcome::Outcome};

#[derive(Serialize)]
pub struct Overview {
    pub engagement: Engagement,
    #[serde(flatten)]
    pub work: Work,
    /// Absent without the data key.
    pub results: Option<Results>,
    pub redactions: Vec<String>,
}

#[derive(Serialize)]
pub struct Results {
    /// A sentence on each of the parts below.
    pub headlines: Headlines,
    /// The most severe first, and those that were withdrawn last.
    pub findings: Vec<FindingReport>,
    pub access: AccessTable,
    /// The endpoints that were called, and never tried as another identity.
    pub untried: Vec<Endpoint>,
    /// The links and forms that were seen, and never followed.
    pub never_followed: Vec<String>,
    pub changes: Vec<ChangeLine>,
    /// The paths of the POSTs that are no changes only by their names.
    pub taken_as_reads: Vec<String>,
}

#[derive(Serialize)]
pub struct Headlines {
    pub findings: String,
    pub access: String,
    pub coverage: String,
    pub changes: String,
}

#[derive(Serialize)]
pub struct ChangeLine {
    #[serde(flatten)]
    pub change: ChangeEntry,
    pub identity: Option<String>,
}

/// As in `1 finding` and `2 findings`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl ReportModel<'_> {
    pub fn overview(&self) -> Result<Overview> {
        self.overview_with(|_| Ok(()), Ok)
    }

    /// Gives `take` every row, in order, from the same reading. A trace also has the terms under
    /// which it began.
    pub fn overview_and_rows(&self, mut take: impl FnMut(Row) -> Result<()>) -> Result<Overview> {
        let mut take = |row: Option<Row>| row.map_or(Ok(()), &mut take);
        let terms = self.shown.terms_for(&self.range)?.next().transpose()?;
        if let Some(terms) = terms.filter(|terms| terms.seq < *self.range.start()) {
            take(self.row(&terms)?)?;
        }
        self.overview_with(|event| self.row(event), take)
    }

    /// `take` gets what `read` makes of each event.
    fn overview_with<T: Send>(
        &self,
        read: impl Fn(&Event) -> Result<T> + Sync,
        mut take: impl FnMut(T) -> Result<()>,
    ) -> Result<Overview> {
        let shown = self.shown;
        let mut tally = self.begin_tally()?;
        let mut survey = self
            .is_readable()
            .then(|| shown.begin_survey(&self.range))
            .transpose()?;
        let read = |seq| {
            let event = shown.known(seq)?;
            let visit = if self.is_readable() {
                shown.visit_of(&event)?
            } else {
                None
            };
            Ok((
                read(&event)?,
                visit.map(Box::new),
                self.counts_of(&event)?,
                event,
            ))
        };
        read_all(
            self.range.clone().map(Ok),
            read,
            |(own, visit, counts, event)| {
                tally.add(&event, counts);
                if let (Some(survey), Some(visit)) = (&mut survey, visit) {
                    survey.add(*visit);
                }
                take(own)
            },
        )?;
        let description = self.shown.last_description()?;
        let description = description.filter(|_| self.is_readable());
        let engagement =
            description.map(|event| self.shown.payload::<kind::EngagementDescribed>(&event));
        Ok(Overview {
            engagement: engagement.transpose()?.unwrap_or_default(),
            work: self.end_tally(tally)?,
            results: survey.map(|survey| self.results(survey)).transpose()?,
            redactions: self.shown.redactions().into(),
        })
    }

    fn results(&self, survey: Survey) -> Result<Results> {
        let findings = self.findings()?;
        let access = self.access_table()?;
        let (list, sitemap) = self.shown.end_survey(survey)?;
        let mut changes = Vec::new();
        for change in list.changes {
            let identity = self.identity_of(&self.shown.known(change.seq)?)?;
            changes.push(ChangeLine { change, identity });
        }
        let endpoints = sitemap.endpoints.len();
        let mut untried = sitemap.endpoints;
        untried.retain(|endpoint| !endpoint.reviewed);
        let never_followed: Vec<_> = sitemap
            .never_followed
            .into_iter()
            .map(|(origin, path, method)| format!("{method} {origin}{path}"))
            .collect();
        let coverage = format!(
            "{} of the {} that were called had a request tried as another identity. \
             Links and forms that were seen and never followed: {}.",
            endpoints - untried.len(),
            counted(endpoints, "endpoint"),
            never_followed.len()
        );
        Ok(Results {
            headlines: Headlines {
                findings: findings_headline(&findings),
                access: access.headline(),
                coverage,
                changes: changes_headline(&changes),
            },
            findings,
            access,
            untried,
            never_followed,
            changes,
            taken_as_reads: list.taken_as_reads.into_iter().collect(),
        })
    }

    /// The agent's notes, oldest first.
    pub fn notes(&self) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        for event in self.shown.events(self.range.clone())? {
            let event = event?;
            if matches!(event.kind, Kind::TraceNote { trace } if self.trace.is_none_or(|own| own == trace))
            {
                notes.push(self.text::<kind::TraceNote>(&event)?);
            }
        }
        Ok(notes)
    }
}

/// As in `2 high, 1 low`.
fn tallied<T: Ord + std::fmt::Display>(items: impl Iterator<Item = T>) -> Vec<String> {
    let mut counts = BTreeMap::<T, usize>::new();
    for item in items {
        *counts.entry(item).or_default() += 1;
    }
    let line = |(item, count)| format!("{count} {item}");
    counts.into_iter().map(line).collect()
}

fn findings_headline(findings: &[FindingReport]) -> String {
    let all = findings.iter().map(|report| &report.entry.finding);
    let (withdrawn, standing): (Vec<_>, Vec<_>) =
        all.partition(|finding| finding.status == FindingStatus::Withdrawn);
    let mut severities = tallied(standing.iter().map(|finding| finding.severity));
    severities.reverse();
    let mut headline = match standing.len() {
        0 => "No finding stands. That says nothing of what was not covered.".into(),
        count => format!(
            "{}: {}. By status: {}.",
            counted(count, "finding"),
            severities.join(", "),
            tallied(standing.iter().map(|finding| finding.status)).join(", ")
        ),
    };
    let last_retests = findings
        .iter()
        .filter(|report| report.entry.finding.status != FindingStatus::Withdrawn)
        .filter_map(|report| Some(report.entry.retests.last()?.result));
    let retested = tallied(last_retests);
    if !retested.is_empty() {
        headline += &format!(" At their last retest: {}.", retested.join(", "));
    }
    if !withdrawn.is_empty() {
        headline += &format!(" Withdrawn: {}.", withdrawn.len());
    }
    headline
}

fn changes_headline(changes: &[ChangeLine]) -> String {
    if changes.is_empty() {
        return "No request or message is known to have changed a target.".into();
    }
    let count = |wanted: fn(&ChangeEntry) -> bool| {
        changes.iter().filter(|line| wanted(&line.change)).count()
    };
    format!(
        "{}: {} accepted by the target, {} of unknown outcome. Not known to be undone: {}.",
        counted(changes.len(), "change"),
        count(|change| change.outcome == Outcome::Succeeded),
        count(|change| change.outcome == Outcome::Unknown),
        count(|change| !change.undone)
    )
}
