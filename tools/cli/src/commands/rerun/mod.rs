//! `sakshi rerun`

mod pages;
mod places;
mod plan;
mod recast;
mod stage;
mod traffic;
mod varying;
mod verdict;

use sakshi_engine::Engine;
use sakshi_journal::{
    Command, Error, TraceId,
    command::{TraceNote, TraceStart, TraceStop},
    model::Permissions,
};

use self::{plan::Plan, stage::Stage, verdict::Verdict};
use crate::{
    output::{plain, print},
    owner::{self, Access, Owner},
    problem::{Problem, Result},
    settings::ServeFlags,
    site::Site,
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

pub async fn run(
    site: &Site,
    Flags {
        trace,
        dry_run,
        serve,
    }: Flags,
) -> Result {
    let (flags, plan) = (serve.over_file(site)?, Plan::of(&site.read()?, trace)?);
    if dry_run {
        return print(plan.announcement());
    }
    let settings = flags.engine(site);
    check_permissions(&plan, settings.permissions, flags.is_read_only())?;
    let (settings, stop) = (settings.check()?, super::serve::stop_signal());
    let Access::Own(journal) = owner::access(site).await? else {
        return Err(Error::InUse(site.project.folder().into()).into());
    };
    let engine = Engine::start(journal.clone(), settings, &flags.launch()).await?;
    let outcome = match (Owner {
        journal: journal.clone(),
        engine: Some(engine.clone()),
        server: None,
    })
    .listen(site)
    {
        Ok(_listening) => record(&plan, Stage::new(journal.clone(), &plan), stop).await,
        Err(problem) => Err(problem),
    };
    engine.shutdown().await;
    let signed = journal.checkpoint().await;
    journal.close();
    match outcome {
        Ok(true) => Ok(signed?),
        // A reader that left early must not turn an unfinished rerun into a success.
        Ok(false) | Err(Problem::PipeClosed) => Err(Problem::Reported),
        Err(problem) => Err(problem),
    }
}

/// A rerun that would be refused half way must not make its first writes.
fn check_permissions(plan: &Plan, granted: Permissions, read_only: bool) -> Result {
    let runs_scripts = plan
        .steps
        .iter()
        .any(|step| matches!(step.action.command, Command::ExecuteJs(_)));
    let (cause, next) = match granted {
        _ if read_only => (
            "A rerun sends requests and records them.",
            "Leave out --read-only, or give --dry-run.",
        ),
        Permissions {
            send_requests: false,
            ..
        } => (
            "A rerun sends requests.",
            "Give --allow-send-requests, or --dry-run to see its writes first.",
        ),
        Permissions {
            run_scripts: false, ..
        } if runs_scripts => ("The trace runs scripts.", "Give --allow-scripts."),
        _ => return Ok(()),
    };
    Err(Problem::usage(cause, next))
}

/// Performs the plan inside a trace of its own, which ends with the verdict. Returns whether it
/// reproduced.
async fn record(plan: &Plan, mut stage: Stage<'_>, stop: impl Future<Output = ()>) -> Result<bool> {
    print(plan.announcement() + "\n")?;
    // A running trace would take in its own rerun, and the next one would make every write twice.
    if plan.trace.stopped_at.is_none() {
        stage
            .must(TraceStop {
                trace_id: plan.trace.trace_id,
            })
            .await?;
    }
    let name = Some(format!(
        "Rerun of {}: {}",
        plan.trace.trace_id, plan.trace.name
    ));
    let trace_id = stage
        .start_trace(TraceStart {
            name,
            from_action_id: None,
        })
        .await?;
    let mut verdict = Verdict::new(plan);
    let performed = tokio::select! {
        performed = perform(plan, &mut stage, &mut verdict) => performed,
        () = stop => Ok(()),
    };
    stage
        .must(TraceNote {
            trace_id,
            note: verdict.note(),
        })
        .await?;
    stage.must(TraceStop { trace_id }).await?;
    performed?;
    print(format!(
        "\n{}\nIt is recorded as {trace_id}.\n",
        verdict.in_words()
    ))?;
    Ok(verdict.reproduced())
}

async fn perform(plan: &Plan, stage: &mut Stage<'_>, verdict: &mut Verdict<'_>) -> Result {
    for step in &plan.steps {
        let finding = stage.perform(step).await;
        let (lines, stops) = (finding.lines(step), finding.failure.is_some());
        verdict.add(step, &finding);
        print(
            lines
                .iter()
                .map(|line| plain(line) + "\n")
                .collect::<String>(),
        )?;
        // The later steps would act on a page that they were not meant for.
        if stops {
            break;
        }
    }
    Ok(())
}
