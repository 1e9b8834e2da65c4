//! `sakshi rerun`

use sakshi_engine::{
    rerun::{self, Conclusion, Plan, RepeatedWrite, Rerun, StepResult},
    runtime::{Access, Runtime, StartOptions},
};
use sakshi_journal::{Journal, TraceId, model::Permissions};
use sakshi_projections::{Disclosure, Record, Redactor};

use crate::{
    error::{CliError, Result},
    output::{escape_controls, print},
    settings::ServeFlags,
    signals::stop_signal,
    workspace::Workspace,
};

pub const EXAMPLES: &str = "\
It takes the flags of `sakshi serve`, and exits with 0 only if the whole trace reproduces.

Examples:
  sakshi rerun --trace trace_57 --dry-run
  sakshi rerun --trace trace_57 --allow-send-requests --scope https://shop.example";

#[derive(clap::Args)]
pub struct Flags {
    /// The trace to perform again
    #[arg(long, value_name = "ID")]
    trace: TraceId,
    /// Only say which writes it would repeat
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    serve: ServeFlags,
}

pub async fn run(workspace: &Workspace, flags: Flags) -> Result {
    let serve = flags.serve.resolve(workspace)?;
    let plan = plan(workspace, flags.trace)?;
    if flags.dry_run {
        return print_plan(&plan);
    }
    let settings = serve.engine_settings(workspace);
    check_permissions(&plan, settings.permissions, serve.is_read_only())?;
    let settings = settings.check()?;
    let stop = stop_signal();
    let Access::Local(journal) = workspace.open_for_writing().await? else {
        return Err(workspace.in_use_error());
    };
    let redactor = Redactor::new(journal.store().clone(), Disclosure::Masked);
    let options = StartOptions {
        settings,
        redactor: redactor.clone(),
        launch: serve.launch(),
        forbidden_ports: Vec::new(),
        attach_handler: None,
    };
    let runtime = Runtime::start(&workspace.project, journal, options).await?;
    let conclusion = run_and_print(runtime.journal(), &redactor, &plan, stop).await;
    let stopped = runtime.stop().await;
    match conclusion {
        Ok(Conclusion::Reproduced) => Ok(stopped?),
        // A reader that left early must not turn an unfinished rerun into a success.
        Ok(_) | Err(CliError::PipeClosed) => Err(CliError::AlreadyPrinted),
        Err(error) => Err(error),
    }
}

fn plan(workspace: &Workspace, trace: TraceId) -> Result<Plan> {
    let store = workspace.unsealed_store()?;
    let record = Record::of(&store)?;
    let shown = Redactor::new(store, Disclosure::Masked).at(record.position())?;
    Ok(Plan::of(&record, &shown, trace)?)
}

/// A rerun that would be refused half way must not make its first writes.
fn check_permissions(plan: &Plan, granted: Permissions, read_only: bool) -> Result {
    if read_only {
        return Err(CliError::usage(
            "A rerun sends requests and records them.",
            "Leave out --read-only, or give --dry-run.",
        ));
    }
    if !granted.send_requests {
        return Err(CliError::usage(
            "A rerun sends requests.",
            "Give --allow-send-requests, or --dry-run to see its writes first.",
        ));
    }
    if plan.runs_scripts() && !granted.run_scripts {
        return Err(CliError::usage(
            "The trace runs scripts.",
            "Give --allow-scripts.",
        ));
    }
    Ok(())
}

async fn run_and_print(
    journal: &Journal,
    redactor: &Redactor,
    plan: &Plan,
    stop: impl Future<Output = ()>,
) -> Result<Conclusion> {
    print_plan(plan)?;
    print("\n")?;
    let print_step = |result: &StepResult| print_lines(&result.lines());
    let Rerun { trace_id, summary } = rerun::run(journal, redactor, plan, stop, print_step).await?;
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

fn print_lines(lines: &[String]) -> Result {
    let escaped = lines.iter().map(|line| escape_controls(line) + "\n");
    print(escaped.collect::<String>())
}
