//! Findings as SARIF 2.1.0.

use std::io::Write;

use sakshi_journal::{
    ExchangeId, FindingId,
    model::{FindingStatus, RetestResult, Severity},
};
use sakshi_projections::{FindingEntry, HttpEntry, Result, Shown, write_document};
use serde_json::{Value, json};

use crate::har::valid_url;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

/// Writes one finding, or all that are not withdrawn.
pub fn write_sarif(shown: &Shown, only: Option<FindingId>, out: &mut dyn Write) -> Result<()> {
    let shown = &shown.for_export()?;
    let mut findings = match only {
        Some(id) => vec![shown.finding(id)?],
        None => shown.findings()?,
    };
    findings.retain(|entry| only.is_some() || entry.finding.status != FindingStatus::Withdrawn);
    let results = findings
        .iter()
        .enumerate()
        .map(|(index, entry)| result(shown, index, entry));
    let run = json!({
        "tool": {"driver": {
            "name": "Sakshi",
            "version": env!("CARGO_PKG_VERSION"),
            "rules": findings.iter().map(rule).collect::<Vec<_>>(),
        }},
        "results": results.collect::<Result<Vec<_>>>()?,
        "properties": {
            "journal": shown.journal_id(),
            "position": shown.position(),
            "head": shown.head_at(shown.position())?,
            "masking": shown.statement(),
        },
    });
    let log = json!({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]});
    write_document("SARIF file", &log, out)
}

/// A message's braces are placeholders, and its brackets are links, unless they are escaped.
fn message(text: &str) -> Value {
    let text = text
        .replace('\\', "\\\\")
        .replace('[', "\\[")
        .replace(']', "\\]");
    json!({"text": text.replace('{', "{{").replace('}', "}}")})
}

/// The level, and the score by which code hosts sort security results.
fn rank(severity: Severity) -> (&'static str, &'static str) {
    match severity {
        Severity::Info => ("note", "0.0"),
        Severity::Low => ("note", "2.0"),
        Severity::Medium => ("warning", "5.5"),
        Severity::High => ("error", "8.0"),
        Severity::Critical => ("error", "9.5"),
    }
}

/// A finding was made by a tester and not by a rule, so each is its own.
fn rule(entry: &FindingEntry) -> Value {
    let finding = &entry.finding;
    let (level, score) = rank(finding.severity);
    let cwe = finding
        .cwe
        .map(|number| format!("external/cwe/cwe-{number}"));
    let tags: Vec<_> = ["security".into()].into_iter().chain(cwe).collect();
    let mut rule = json!({
        "id": entry.finding_id,
        "shortDescription": message(&finding.title),
        "defaultConfiguration": {"level": level},
        "properties": {"security-severity": score, "tags": tags},
    });
    if let Some(remedy) = &finding.remedy {
        rule["help"] = message(remedy);
    }
    rule
}

fn result(shown: &Shown, rule_index: usize, entry: &FindingEntry) -> Result<Value> {
    let finding = &entry.finding;
    let requests = finding
        .evidence_ids
        .iter()
        .filter_map(|id| id.parse::<ExchangeId>().ok());
    let requests = requests
        .map(|id| shown.http_entry(id))
        .collect::<Result<Vec<_>>>()?;
    let location = |entry: &HttpEntry| {
        let method = &entry.request.method;
        let sender = entry
            .sender
            .sent_as
            .as_ref()
            .map_or(String::new(), |name| format!(" as {name}"));
        json!({
            "physicalLocation": {"artifactLocation": {"uri": valid_url(&entry.request.url)}},
            "message": message(&format!("{method}{sender}, {}", entry.ogma_history_id)),
        })
    };
    let fingerprint = format!("{}/{}", shown.journal_id(), entry.finding_id);
    let mut result = json!({
        "ruleId": entry.finding_id,
        "ruleIndex": rule_index,
        "level": rank(finding.severity).0,
        "message": message(format!("{}\n\n{}", finding.title, finding.description).trim_end()),
        "locations": requests.iter().map(location).collect::<Vec<_>>(),
        "partialFingerprints": {"sakshiFinding/v1": fingerprint},
        "properties": {
            "severity": finding.severity,
            "status": finding.status,
            "evidence_ids": finding.evidence_ids,
            "rows": shown.rows_of_finding(entry)?,
            "retests": entry.retests,
        },
    });
    if let Some(first) = requests.first() {
        result["webRequest"] =
            json!({"method": first.request.method, "target": valid_url(&first.request.url)});
        if let Some(response) = &first.response {
            result["webResponse"] = json!({"statusCode": response.status});
        }
    }
    let last_retest = entry
        .retests
        .iter()
        .rfind(|retest| retest.result != RetestResult::Inconclusive);
    if last_retest.is_some_and(|retest| retest.result == RetestResult::Fixed) {
        result["baselineState"] = "absent".into();
    }
    if matches!(
        finding.status,
        FindingStatus::Accepted | FindingStatus::Withdrawn
    ) {
        result["suppressions"] = json!([{"kind": "external", "justification": finding.status}]);
    }
    Ok(result)
}
