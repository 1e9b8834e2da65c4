//! `sakshi rerun`

use std::io::{IsTerminal, stdin};

use sakshi_engine::{
    rerun::{self, Against, Conclusion, Plan, RepeatedWrite, Rerun, StepResult},
    runtime::Runtime,
};
use sakshi_journal::TraceId;
use sakshi_projections::{Disclosure, Record, Redactor};

use super::playback;
use crate::{
    error::{CliError, Result},
    origin_map::OriginMap,
    output::{escape_controls, print},
    settings::ServeFlags,
    signals::stop_signal,
    workspace::Workspace,
};

pub const EXAMPLES: &str = "\
It takes the flags of `sakshi serve`, and exits with 0 only if the whole trace reproduces.
A target that is too slow or away gives 3.

Examples:
  sakshi rerun --trace trace_57 --dry-run
  sakshi rerun --trace trace_57 --offline
  sakshi rerun --trace trace_57 --allow-send-requests --scope https://shop.example";

#[derive(clap::Args)]
pub struct Flags {
    /// The trace to perform again
    #[arg(long, value_name = "ID")]
    trace: TraceId,
    /// Only say which writes it would repeat
    #[arg(long)]
    dry_run: bool,
    /// Perform it against the record: nothing is sent, and the project is not changed
    #[arg(long, conflicts_with_all = ["dry_run", "map"])]
    offline: bool,
    /// Repeat the writes without asking, on a terminal too
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    map: OriginMap,
    #[command(flatten)]
    serve: ServeFlags,
}

pub async fn run(workspace: &Workspace, flags: Flags) -> Result {
    let serve = flags.serve.resolve(workspace)?;
    if flags.offline {
        return playback::rerun_offline(workspace, flags.trace, &serve).await;
    }
    let plan = plan(workspace, flags.trace, &flags.map)?;
    if flags.dry_run {
        return print_plan(&plan);
    }
    // A rerun that would be refused half way must not make its first writes.
    let granted = serve.engine_settings(workspace).permissions;
    if granted.send_requests && plan.runs_scripts() && !granted.run_scripts {
        return Err(CliError::usage(
            "The trace runs scripts.",
            "Give --allow-scripts.",
        ));
    }
    if granted.send_requests {
        print_plan(&plan).map_err(unfinished)?;
        if !plan.writes.is_empty() && !flags.yes && stdin().is_terminal() {
            ask_to_go_on()?;
        }
    }
    let stop = stop_signal();
    let (runtime, redactor) = workspace
        .start_engine(&serve, &flags.map, "A rerun")
        .await?;
    let conclusion = run_and_print(&runtime, &redactor, &plan, stop).await;
    let stopped = runtime.stop().await;
    exit_status(conclusion.map_err(unfinished)?)?;
    Ok(stopped?)
}

/// A reader that left early must not turn an unfinished rerun into a success.
pub fn unfinished(error: CliError) -> CliError {
    match error {
        CliError::PipeClosed => CliError::AlreadyPrinted,
        other => other,
    }
}

pub fn exit_status(conclusion: Conclusion) -> Result {
    match conclusion {
        Conclusion::Reproduced => Ok(()),
        Conclusion::Inconclusive => Err(CliError::Undecided),
        _ => Err(CliError::AlreadyPrinted),
    }
}

fn plan(workspace: &Workspace, trace: TraceId, map: &OriginMap) -> Result<Plan> {
    let store = workspace.unsealed_store()?;
    let record = Record::of(&store)?;
    let shown = Redactor::new(store, Disclosure::Masked).at(record.position())?;
    Ok(Plan::of(
        &record,
        &shown,
        trace,
        Against::Target(map.pairs()),
    )?)
}

fn ask_to_go_on() -> Result {
    eprint!("Repeat these writes? [y/N] ");
    let mut answer = String::new();
    stdin().read_line(&mut answer).ok();
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(CliError::failed(
            "Nothing was sent.",
            "Answer `y`, or give --yes.",
        )),
    }
}

async fn run_and_print(
    runtime: &Runtime,
    redactor: &Redactor,
    plan: &Plan,
    stop: impl Future<Output = ()>,
) -> Result<Conclusion> {
    print("\n")?;
    let print_step = |result: &StepResult| print_lines(&result.lines());
    let running = rerun::run(
        runtime.journal(),
        runtime.engine(),
        redactor,
        plan,
        stop,
        print_step,
    );
    let Rerun {
        trace_id, summary, ..
    } = running.await?;
    print(format!("\n{summary}\nIt is recorded as {trace_id}.\n"))?;
    Ok(summary.conclusion())
}

fn print_plan(plan: &Plan) -> Result {
    let mut lines = vec![format!(
        "Rerun of {} \"{}\": {} steps.",
        plan.trace.trace_id,
        plan.trace.name,
        plan.step_count()
    )];
    if plan.writes.is_empty() {
        lines.push("It repeats no writes.".into());
    } else {
        lines.push("It repeats these writes:".into());
    }
    for RepeatedWrite { description, count } in &plan.writes {
        lines.push(match count {
            1 => format!("  {description}"),
            _ => format!("  {description} ({count} times)"),
        });
    }
    if let Some(takeover) = plan.takeover {
        lines.push(format!(
            "It stops at {takeover}, where a person had the browser."
        ));
    }
    print_lines(&lines)
}

pub fn print_lines(lines: &[String]) -> Result {
    let escaped = lines.iter().map(|line| escape_controls(line) + "\n");
    print(escaped.collect::<String>())
}
