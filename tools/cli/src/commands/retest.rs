//! `sakshi retest` and `sakshi overrule`

use clap::builder::NonEmptyStringValueParser;
use sakshi_engine::control::{Overrule, RetestFinding};
use sakshi_journal::{
    ActionId, ExchangeId, FindingId,
    command::Retest,
    model::{Access, CheckOutcome, Detail, FindingStatus, RetestResult},
};
use sakshi_projections::Shown;
use serde_json::json;

use crate::{
    error::{CliError, Result},
    origin_map::OriginMap,
    output::{escape_controls, print},
    settings::ServeFlags,
    signals::stop_signal,
    workspace::Workspace,
};

pub const EXAMPLES: &str = "\
A running server does it, under its own terms. Otherwise it takes the flags of `sakshi serve`.
It exits with 0 if all are fixed, 1 if one is open, and 3 if none is open and one is inconclusive.

Examples:
  sakshi retest --allow-send-requests
  sakshi retest finding_57 --map https://staging.shop.example=https://shop.example";

#[derive(clap::Args)]
pub struct Flags {
    /// The finding [default: all that are not withdrawn or accepted]
    finding: Option<FindingId>,
    /// Also run the checks that are writes
    #[arg(long)]
    allow_state_change: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    map: OriginMap,
    #[command(flatten)]
    serve: ServeFlags,
}

pub async fn run(workspace: &Workspace, flags: Flags) -> Result {
    let shown = workspace.read()?;
    let mut findings = match flags.finding {
        Some(id) => vec![shown.finding(id)?],
        None => shown.findings()?,
    };
    drop(shown);
    findings.retain(|entry| {
        flags.finding.is_some()
            || matches!(
                entry.finding.status,
                FindingStatus::Open | FindingStatus::Fixed
            )
    });
    if findings.is_empty() {
        return Err(CliError::usage(
            "The project has no finding to retest.",
            "The agent records them with ogma_create_finding.",
        ));
    }
    let request = |finding_id| {
        RetestFinding(Retest {
            finding_id,
            allow_state_change: Some(flags.allow_state_change),
            map: Some(flags.map.pairs()),
        })
    };
    let ids: Vec<_> = findings.iter().map(|entry| entry.finding_id).collect();
    let mut actions = Vec::new();
    if let Some(mut owner) = workspace.connect().await {
        for id in &ids {
            actions.push(owner.request(request(*id)).await?);
        }
    } else {
        let stop = stop_signal();
        let serve = flags.serve.resolve(workspace)?;
        let (runtime, _) = workspace
            .start_engine(&serve, &flags.map, "A retest")
            .await?;
        let work = async {
            for id in &ids {
                actions.push(request(*id).run(runtime.journal()).await?);
            }
            Ok::<_, CliError>(())
        };
        let done = tokio::select! {
            done = work => done,
            () = stop => Ok(()),
        };
        runtime.stop().await?;
        done?;
    }

    let shown = workspace.read()?;
    let mut results = Vec::new();
    let mut listed = Vec::new();
    for (at, entry) in findings.iter().enumerate() {
        let (result, reasons) = outcome(&shown, actions.get(at).copied())?;
        results.push(result);
        listed.push(json!({
            "finding_id": entry.finding_id,
            "title": entry.finding.title,
            "result": result,
            "reasons": reasons,
        }));
        if !flags.json {
            print(
                escape_controls(&format!(
                    "{:<13} {}  {}",
                    result.to_string(),
                    entry.finding_id,
                    entry.finding.title
                )) + "\n",
            )?;
            for reason in reasons {
                print(format!("{:14}{}\n", "", escape_controls(&reason)))?;
            }
        }
    }
    if flags.json {
        print(format!("{:#}\n", json!(listed)))?;
    }
    if results.contains(&RetestResult::Open) {
        Err(CliError::AlreadyPrinted)
    } else if results.contains(&RetestResult::Inconclusive) {
        Err(CliError::Undecided)
    } else {
        Ok(())
    }
}

/// A retest that could not be made is inconclusive.
fn outcome(shown: &Shown, action: Option<ActionId>) -> Result<(RetestResult, Vec<String>)> {
    let result = action
        .map(|id| shown.action(id))
        .transpose()?
        .and_then(|action| action.result)
        .unwrap_or_default();
    let Some(Detail::Retested { result, checks, .. }) = result.detail else {
        let cause = result
            .failure
            .map_or("It was interrupted.".into(), |failure| failure.message);
        return Ok((RetestResult::Inconclusive, vec![cause]));
    };
    let line = |check: CheckOutcome| match check.ogma_history_id {
        Some(id) => format!("{} ({id})", check.reason),
        None => check.reason,
    };
    Ok((result, checks.into_iter().map(line).collect()))
}

#[derive(clap::Args)]
pub struct OverruleFlags {
    /// The row: the history id of the request that it sent
    row: ExchangeId,
    /// What is true
    #[arg(value_parser = ["exposed", "protected", "unclear"], ignore_case = true)]
    access: String,
    /// How you know
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    reason: String,
}

pub async fn overrule(
    workspace: &Workspace,
    OverruleFlags {
        row,
        access,
        reason,
    }: OverruleFlags,
) -> Result {
    let access = match access.to_lowercase().as_str() {
        "exposed" => Access::Exposed,
        "protected" => Access::Protected,
        _ => Access::Unclear,
    };
    drop(workspace.unsealed_store()?);
    workspace
        .write(Overrule {
            exchange: row,
            access,
            reason,
        })
        .await?;
    print(format!(
        "{row} is now {access}. The record keeps both your word and Sakshi's.\n"
    ))
}
