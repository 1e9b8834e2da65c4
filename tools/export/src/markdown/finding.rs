//! One finding, as Markdown.

use sakshi_projections::report::{FindingReport, Proof};

use super::text::{code, code_block, inline, list, moment, numbered, paragraphs};

/// `level` is the marks of its heading.
pub fn blocks(report: &FindingReport, level: &str) -> Vec<String> {
    let finding = &report.entry.finding;
    let mut facts = vec![
        format!("**Severity:** {}", finding.severity),
        format!("**Status:** {}", finding.status),
    ];
    facts.extend(
        finding
            .cwe
            .map(|number| format!("**Weakness:** CWE-{number}")),
    );
    facts.push(format!("**Id:** {}", report.entry.finding_id));
    let mut blocks = vec![
        format!("{level} {}", inline(&finding.title)),
        list(facts),
        paragraphs(&finding.description),
    ];
    if !report.steps.is_empty() {
        blocks.extend([format!("{level}# Steps"), numbered(&report.steps)]);
    }
    for proof in &report.proofs {
        blocks.push(format!("{level}# Proof {}", proof.ogma_history_id));
        blocks.extend(proof_blocks(proof));
    }
    if !report.other_evidence.is_empty() {
        let ids = inline(&report.other_evidence.join(", "));
        blocks.push(format!("Other evidence in the journal: {ids}."));
    }
    if let Some(remedy) = &finding.remedy {
        blocks.extend([format!("{level}# Remedy"), paragraphs(remedy)]);
    }
    let course = report.course.iter();
    let mut course: Vec<_> = course
        .map(|entry| format!("{}: {}", moment(&entry.time), inline(&entry.text)))
        .collect();
    if report.entry.retests.is_empty() {
        course.push("It has not been retested.".into());
    }
    blocks.extend([format!("{level}# History"), list(course)]);
    blocks
}

fn proof_blocks(proof: &Proof) -> Vec<String> {
    let mut blocks = vec![numbered(&proof.steps)];
    if let Some(reason) = &proof.reason {
        let access = proof.access.map(|access| format!("**{access}:** "));
        blocks.push(access.unwrap_or_default() + &inline(reason));
    }
    if !proof.values.is_empty() {
        let values: Vec<_> = proof.values.iter().map(|value| code(value)).collect();
        blocks.push(format!("Deciding values: {}", values.join(", ")));
    }
    if !proof.excerpts.is_empty() {
        blocks.push("From the answer:".into());
        blocks.extend(proof.excerpts.iter().map(|text| code_block("text", text)));
    }
    if let Some(curl) = &proof.curl {
        blocks.push("To repeat it, put live credentials in place of the masks in brackets:".into());
        blocks.push(code_block("sh", curl));
    }
    blocks
}
