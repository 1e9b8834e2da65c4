//! Keeping findings, and marking changes as undone.

use sakshi_journal::{
    Code, Command, ExchangeId, Failure, FindingId, Kind,
    command::{CreateFinding, MarkUndone, TextCheck, UpdateFinding},
    kind,
    model::{Access, Detail, Finding, FindingCheck, FindingStatus, Part},
};
use sakshi_projections::{Record, Shown};

use super::{Call, HandlerResult};

pub(super) async fn create(call: &Call, arguments: CreateFinding) -> HandlerResult {
    let CreateFinding {
        title,
        severity,
        description,
        evidence_ids,
        cwe,
        remedy,
        check,
    } = arguments;
    let build = move |record: &Record, shown: &Shown| {
        let mut checks = row_checks(record, shown, &evidence_ids)?;
        checks.extend(
            check
                .map(|check| text_check(record, shown, check))
                .transpose()?,
        );
        Ok(Finding {
            title,
            severity,
            status: FindingStatus::Open,
            description,
            evidence_ids,
            cwe,
            remedy,
            checks,
        })
    };
    let finding = call.server.conclude(build).await?;
    let seq = call
        .journal()
        .append(kind::FindingRecorded { replaces: None }.sealing(&finding));
    Ok(Some(Detail::Finding {
        finding_id: FindingId(seq),
    }))
}

pub(super) async fn update(call: &Call, changes: UpdateFinding) -> HandlerResult {
    /// Two changes at once must not lose one.
    static CHANGING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    let _changing = CHANGING.lock().await;
    let finding_id = changes.finding_id;
    let build = move |record: &Record, shown: &Shown| {
        let old = record.payload::<kind::FindingRecorded>(&record.latest_finding(finding_id)?)?;
        let (of_rows, of_text): (Vec<_>, Vec<_>) = old
            .checks
            .into_iter()
            .partition(|check| matches!(check, FindingCheck::Access { .. }));
        let mut checks = match &changes.evidence_ids {
            Some(ids) => row_checks(record, shown, ids)?,
            None => of_rows,
        };
        match changes.check {
            Some(check) => checks.push(text_check(record, shown, check)?),
            None => checks.extend(of_text),
        }
        Ok(Finding {
            title: changes.title.unwrap_or(old.title),
            severity: changes.severity.unwrap_or(old.severity),
            status: changes.status.unwrap_or(old.status),
            description: changes.description.unwrap_or(old.description),
            evidence_ids: changes.evidence_ids.unwrap_or(old.evidence_ids),
            cwe: changes.cwe.or(old.cwe),
            remedy: changes.remedy.or(old.remedy),
            checks,
        })
    };
    let finding = call.server.conclude(build).await?;
    call.journal().append(
        kind::FindingRecorded {
            replaces: Some(finding_id),
        }
        .sealing(&finding),
    );
    Ok(Some(Detail::Finding { finding_id }))
}

/// Makes sure that each id names something, and gives a check for each row among them that is not
/// `protected`. Such a row is only a comparison, and would pass for a fix.
fn row_checks(
    record: &Record,
    shown: &Shown,
    ids: &[String],
) -> Result<Vec<FindingCheck>, Failure> {
    let mut checks = Vec::new();
    for id in ids {
        let seq = id
            .rsplit('_')
            .next()
            .and_then(|number| number.parse().ok())
            .unwrap_or(0);
        let entry = shown.timeline_entry(seq)?;
        if entry.and_then(|entry| entry.id).as_ref() != Some(id) {
            return Err(Code::NotFound
                .because(format!("This project has no {id:?}."))
                .then("Give ids from replies, such as a row's ogma_history_id."));
        }
        let Ok(exchange) = id.parse::<ExchangeId>() else {
            continue;
        };
        let Some(event) = record.verdict_of(exchange)? else {
            continue;
        };
        let (Some(now), Kind::AccessJudged { check, .. }) =
            (shown.verdict_row(&event)?, &event.kind)
        else {
            continue;
        };
        if now.row.access == Some(Access::Protected) {
            continue;
        }
        let markers = match record.action(*check)?.command {
            Command::Matrix(asked) => asked.markers,
            Command::Review(asked) => asked.markers,
            _ => None,
        };
        checks.push(FindingCheck::Access {
            entry_id: now.entry_id,
            profile_id: now.row.profile_id,
            exposed: record
                .payload::<kind::AccessJudged>(&event)?
                .evidence
                .values,
            markers: markers.unwrap_or_default(),
        });
    }
    Ok(checks)
}

/// The text must show in the masked answer, or a check could test guesses at a credential.
fn text_check(
    record: &Record,
    shown: &Shown,
    TextCheck { entry_id, contains }: TextCheck,
) -> Result<FindingCheck, Failure> {
    let exchange = shown.exchange(entry_id)?;
    let headers = shown.heads(&exchange)?.response_headers();
    let shows = headers
        .iter()
        .any(|header| format!("{}: {}", header.name, header.text()).contains(&contains))
        || !shown
            .body(&exchange, Part::Response)?
            .search(&contains, 0, 1)
            .is_empty();
    if !shows || !record.answer_holds(entry_id, &contains)? {
        return Err(Code::InvalidArgument
            .because(format!(
                "The answer to {entry_id} does not hold that text, so a retest would call it fixed."
            ))
            .then("Copy the text from ogma_get_http_entry_body."));
    }
    Ok(FindingCheck::Text { entry_id, contains })
}

pub(super) async fn mark_undone(
    call: &Call,
    MarkUndone { change_ids, note }: MarkUndone,
) -> HandlerResult {
    let listed = call
        .server
        .conclude(|_, shown| shown.changes())
        .await?
        .changes;
    let find = |id: &String| {
        let change = listed.iter().find(|change| change.change_id == *id);
        change.map(|change| change.seq).ok_or_else(|| {
            Code::NotFound
                .because(format!("{id:?} is not a change."))
                .then("Use an id that ogma_list_changes gives.")
        })
    };
    let changes = change_ids.iter().map(find).collect::<Result<Vec<_>, _>>()?;
    let note = note.unwrap_or_default();
    for change in changes {
        call.journal()
            .append(kind::ChangeUndone { change }.sealing(&note));
    }
    Ok(None)
}
