//! The report's front page as Markdown, to be edited.

mod finding;
mod text;

use std::io::Write;

use sakshi_journal::{Code, Failure, FindingId, Integrity, Proof, TraceId};
use sakshi_projections::{
    Result, Shown,
    report::{AccessTable, Attempt, ChangeLine, Host, Overview, Results, Work, counted},
    verdict::outcome::Outcome,
};
use text::{code, inline, list, moment, paragraphs, table};

use crate::{Phase, Progress};

/// Writes the report of a trace, or of the whole project.
pub fn write_markdown(
    shown: &Shown,
    trace: Option<TraceId>,
    out: &mut dyn Write,
    progress: Progress,
) -> Result<()> {
    let shown = &shown.for_export()?;
    let report = shown.report(trace)?;
    let integrity = report.integrity(&mut |done, total| progress(Phase::Verifying, done, total))?;
    let overview = report.overview()?;
    let mut blocks = head(shown, trace, &overview, &integrity)?;
    blocks.extend(tested(&overview.work));
    blocks.extend(overview.results.iter().flat_map(results));
    let notes = report.notes()?;
    if !notes.is_empty() {
        blocks.push("## Notes".into());
        blocks.extend(notes.iter().map(|note| paragraphs(note)));
    }
    blocks.extend(about_the_record(shown, trace, &overview.work, &integrity)?);
    write_blocks(blocks, out)
}

pub fn write_finding_markdown(shown: &Shown, id: FindingId, out: &mut dyn Write) -> Result<()> {
    let shown = &shown.for_export()?;
    let mut blocks = finding::blocks(&shown.report(None)?.finding(id)?, "#");
    blocks.extend(["## Masking".into(), inline(&shown.statement())]);
    write_blocks(blocks, out)
}

fn write_blocks(mut blocks: Vec<String>, out: &mut dyn Write) -> Result<()> {
    blocks.retain(|block| !block.is_empty());
    writeln!(out, "{}", blocks.join("\n\n")).map_err(|cause| {
        Code::Internal
            .because(format!("The Markdown file cannot be written: {cause}."))
            .then("Check the disk, and write it again.")
    })
}

fn head(
    shown: &Shown,
    trace: Option<TraceId>,
    overview: &Overview,
    integrity: &Integrity,
) -> Result<Vec<String>> {
    let engagement = &overview.engagement;
    let mut blocks = vec!["# Security test report".to_owned()];
    if let Some(breach) = &integrity.breach {
        blocks.push(format!(
            "**VERIFICATION FAILED.** {} This shows only the {} before that.",
            inline(&format!("The record is damaged{breach}")),
            counted(breach.intact as usize, "event")
        ));
    }
    let time = |seq| {
        Ok::<_, Failure>(
            shown
                .event(seq)?
                .map(|event| moment(&event.time.to_string())),
        )
    };
    let range = shown.range_of(trace)?;
    let period = time(*range.start())?.zip(time(*range.end())?);
    let trace = trace.map(|id| shown.trace(id)).transpose()?;
    let facts = [
        ("Client", engagement.client.clone()),
        ("Tester", engagement.tester.clone()),
        ("Authorisation", engagement.authorisation.clone()),
        (
            "Tested",
            overview
                .work
                .tested
                .as_ref()
                .map(|[from, to]| format!("{} to {} UTC", moment(from), moment(to))),
        ),
        (
            "Recorded",
            period.map(|(from, to)| format!("{from} to {to} UTC")),
        ),
        (
            "Only the trace",
            trace.map(|trace| format!("{} {}", trace.trace_id, trace.name)),
        ),
    ];
    let fact =
        |(name, value): (&str, Option<String>)| Some(format!("**{name}:** {}", inline(&value?)));
    blocks.push(list(facts.into_iter().filter_map(fact)));
    blocks.push("## Summary".into());
    blocks.extend(engagement.summary.as_deref().map(paragraphs));
    if let Some(Results { headlines, .. }) = &overview.results {
        let lines = [
            &headlines.findings,
            &headlines.access,
            &headlines.coverage,
            &headlines.changes,
        ];
        blocks.push(list(lines.map(|line| inline(line))));
    }
    Ok(blocks)
}

fn cells<const N: usize>(names: [&str; N]) -> Vec<String> {
    names.map(String::from).into()
}

fn tested(work: &Work) -> Vec<String> {
    let host = |host: &Host| {
        vec![
            code(&format!(
                "{}{}",
                host.origin,
                host.path.as_deref().unwrap_or_default()
            )),
            host.decision.to_string().replace('_', " ")
                + if host.is_blocked { ", blocked" } else { "" },
            host.requests.to_string(),
            host.undelivered.to_string(),
            host.messages.to_string(),
        ]
    };
    let identities = work.identities.iter().map(|identity| {
        vec![
            inline(&identity.name),
            identity.actions.to_string(),
            identity.requests.to_string(),
        ]
    });
    let mut blocks = vec![
        "## What was tested".into(),
        table(
            &cells([
                "Host",
                "Scope",
                "Requests",
                "Held or unreachable",
                "Socket messages",
            ]),
            work.hosts.iter().map(host),
        ),
        table(&cells(["Identity", "Actions", "Requests"]), identities),
    ];
    for terms in &work.terms {
        let facts = terms.facts.iter();
        blocks.push(format!("Terms from {} UTC:", moment(&terms.since)));
        blocks.push(list(
            facts.map(|(name, value)| format!("{name}: {}", inline(value))),
        ));
    }
    if !work.interventions.is_empty() {
        let lines = work.interventions.iter();
        blocks.push("### Pauses, approvals and windows".into());
        blocks.push(list(
            lines.map(|one| format!("{}: {}", moment(&one.time), inline(&one.text))),
        ));
    }
    blocks
}

fn results(results: &Results) -> Vec<String> {
    let headlines = &results.headlines;
    let mut blocks = vec!["## Findings".into(), inline(&headlines.findings)];
    for report in &results.findings {
        blocks.extend(finding::blocks(report, "###"));
    }
    blocks.extend(["## Who could reach what".into(), inline(&headlines.access)]);
    if !results.access.rows.is_empty() {
        blocks.push(access_table(&results.access));
    }
    blocks.extend([
        "## What was not covered".into(),
        inline(&headlines.coverage),
    ]);
    let untried = results.untried.iter();
    let untried = untried.map(|one| format!("{} {}{}", one.method, one.origin, one.path));
    blocks.extend(addresses(
        "Called, and never tried as another identity:",
        untried,
    ));
    let never_followed = results.never_followed.iter().cloned();
    blocks.extend(addresses("Seen, and never followed:", never_followed));
    blocks.extend(["## What was changed".into(), inline(&headlines.changes)]);
    if !results.changes.is_empty() {
        let head = cells(["Id", "Time (UTC)", "As", "Request", "Outcome", "Undone"]);
        blocks.push(table(&head, results.changes.iter().map(change_cells)));
    }
    let reads = results.taken_as_reads.iter().cloned();
    blocks.extend(addresses(
        "These POSTs were taken for reads, by their names:",
        reads,
    ));
    blocks
}

fn addresses(heading: &str, addresses: impl Iterator<Item = String>) -> Vec<String> {
    match list(addresses.map(|address| code(&address))) {
        items if items.is_empty() => Vec::new(),
        items => vec![heading.into(), items],
    }
}

fn access_table(access: &AccessTable) -> String {
    let mut head = cells(["Request", "Made by"]);
    head.extend(
        access
            .identities
            .iter()
            .map(|name| format!("As {}", inline(name))),
    );
    let attempt = |attempt: &Attempt| {
        let remark = inline(attempt.remark.as_deref().unwrap_or_default());
        format!(
            "{} ({}) {remark}",
            attempt.standing, attempt.ogma_history_id
        )
        .trim_end()
        .to_owned()
    };
    let rows = access.rows.iter().map(|row| {
        let operation = row.operation.as_deref().unwrap_or_default();
        let request = format!("{} {} {operation}", row.method, row.url);
        let mut cells = vec![
            code(request.trim_end()),
            inline(row.owner.as_deref().unwrap_or_default()),
        ];
        for column in 0..access.identities.len() {
            let tried = row.attempts.get(column).and_then(Option::as_ref);
            cells.push(tried.map_or("not tried".into(), attempt));
        }
        cells
    });
    table(&head, rows)
}

fn change_cells(ChangeLine { change, identity }: &ChangeLine) -> Vec<String> {
    let mut request = vec![code(&format!("{} {}", change.method, change.url))];
    request.extend(
        change
            .operation
            .iter()
            .chain(&change.message)
            .map(|text| code(text)),
    );
    request.extend(change.messages.map(|count| counted(count, "message")));
    request.extend(
        change
            .created
            .iter()
            .map(|object| format!("created {}", code(object))),
    );
    let outcome = match change.outcome {
        Outcome::Succeeded => "accepted",
        Outcome::Unknown => "unknown",
    };
    let undone = match (change.undone, &change.undone_how) {
        (true, Some(how)) => format!("yes: {}", inline(how)),
        (true, None) => "yes".into(),
        (false, _) => "no".into(),
    };
    vec![
        change.change_id.clone(),
        moment(&change.time),
        inline(identity.as_deref().unwrap_or_default()),
        request.join(", "),
        outcome.into(),
        undone,
    ]
}

fn about_the_record(
    shown: &Shown,
    trace: Option<TraceId>,
    work: &Work,
    integrity: &Integrity,
) -> Result<Vec<String>> {
    let end = *shown.range_of(trace)?.end();
    let mut lines = vec![format!("Journal {}.", code(shown.journal_id()))];
    for range in &integrity.ranges {
        let proof = match (range.signer, range.proof) {
            (Some(signer), _) => format!("are signed by {}", code(&signer.to_string())),
            (None, Proof::Unproven) => {
                "are UNSIGNED, and no later signature vouches for them".into()
            }
            (None, _) => "are UNSIGNED".into(),
        };
        lines.push(format!("Events {} to {} {proof}.", range.from, range.to));
    }
    if end > 0 {
        lines.push(format!(
            "The chain's head at event {end} is {}.",
            code(&shown.head_at(end)?)
        ));
    }
    for time in &work.killed_at {
        lines.push(format!(
            "A server was killed or crashed after {} UTC.",
            moment(time)
        ));
    }
    if work.has_open_end {
        lines.push(
            "The record ends without a stop: the server was killed, or was still running.".into(),
        );
    }
    let unfinished = work.unfinished.iter();
    lines.extend(unfinished.map(|id| format!("{id} is unfinished, and may have had effects.")));
    lines.push(inline(&shown.statement()));
    lines.push("This file is not signed. A bundle is, and `sakshi verify` checks it.".into());
    Ok(vec!["## About this record".into(), list(lines)])
}
