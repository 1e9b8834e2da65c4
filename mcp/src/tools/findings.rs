//! Findings and retests.

use sakshi_journal::{
    FindingId,
    command::{CreateFinding, Retest, UpdateFinding},
    model::{Detail, FindingStatus, Severity},
};
use sakshi_projections::{Action, FindingEntry, Result, Shown};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{
    action::action_fields,
    reply::{BUDGET, Reply, within},
    tool::Tool,
};

#[derive(Deserialize, JsonSchema)]
struct Search {
    /// This one in full, with its history and retests.
    finding_id: Option<FindingId>,
    severity: Option<Severity>,
    status: Option<FindingStatus>,
    /// In the title or description.
    contains: Option<String>,
    /// The last reply's next_cursor.
    cursor: Option<usize>,
}

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::command_with::<CreateFinding>("Record a finding with its evidence.", recorded),
        Tool::command_with::<UpdateFinding>("Change a finding. Its history is kept.", recorded),
        Tool::query(
            "ogma_search_findings",
            "The findings, most severe first.",
            search,
        ),
        Tool::command::<Retest>(
            "Run a finding's checks again: open, fixed or inconclusive. Journeys log in as needed.",
        ),
    ]
}

fn recorded(shown: &Shown, action: &Action) -> Result<Reply> {
    let mut fields = action_fields(shown, action)?;
    if let Some(Detail::Finding { finding_id }) = action.detail() {
        let checks = shown.finding(*finding_id)?.finding.checks.len();
        fields.insert("can_be_retested".into(), (checks > 0).into());
    }
    Ok(Reply::of(fields))
}

fn search(shown: &Shown, query: Search) -> Result<Reply> {
    if let Some(id) = query.finding_id {
        return Ok(Reply::of(
            json!({"findings": [shown.finding(id)?], "total": 1}),
        ));
    }
    let text = query.contains.unwrap_or_default().to_lowercase();
    let mut findings = shown.findings()?;
    findings.retain(|FindingEntry { finding, .. }| {
        query
            .severity
            .is_none_or(|severity| severity == finding.severity)
            && query.status.is_none_or(|status| status == finding.status)
            && format!("{} {}", finding.title, finding.description)
                .to_lowercase()
                .contains(&text)
    });
    let summary = |entry: &FindingEntry| {
        json!({
            "finding_id": entry.finding_id,
            "title": entry.finding.title,
            "severity": entry.finding.severity,
            "status": entry.finding.status,
            "evidence_ids": entry.finding.evidence_ids,
            "created_at": entry.created_at,
            "versions": entry.history.len(),
            "last_retest": entry.retests.last().map(|retest| retest.result),
        })
    };
    let start = query.cursor.unwrap_or(0);
    let listed = within(findings.iter().skip(start).map(summary), BUDGET);
    let next = start + listed.len();
    Ok(Reply::of(json!({
        "findings": listed,
        "total": findings.len(),
        "next_cursor": (next < findings.len()).then_some(next),
    })))
}
