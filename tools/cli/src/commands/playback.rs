//! `sakshi playback`, and `sakshi rerun --offline`

use std::{path::PathBuf, pin::pin, sync::Arc};

use sakshi_engine::{
    BrowserSettings,
    playback::Playback,
    rerun::{Against, Conclusion, Plan, Rerun, StepResult},
};
use sakshi_journal::{ActionId, TraceId};
use sakshi_projections::{Disclosure, Record, Redactor};

use super::rerun::{exit_status, print_lines, unfinished};
use crate::{
    console::{Listener, LookingAround, playback_routes},
    error::{CliError, Result},
    settings::ServeFlags,
    signals::stop_signal,
    workspace::Workspace,
};

pub const EXAMPLES: &str = "\
It performs the trace against the record, up to the action, and prints an address for your browser.
Nothing is sent to the target, and the project is not changed.

Examples:
  sakshi playback --trace trace_57
  sakshi playback --trace trace_57 --at act_214";

#[derive(clap::Args)]
pub struct Flags {
    /// The trace to play
    #[arg(long, value_name = "ID")]
    trace: TraceId,
    /// Stop after this action [default: the trace's last]
    #[arg(long, value_name = "ACTION")]
    at: Option<ActionId>,
    /// The loopback port to listen on [default: a free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Which Chrome, Chromium or Edge to run
    #[arg(long, env = "SAKSHI_BROWSER", value_name = "PATH")]
    browser: Option<PathBuf>,
    /// Let a browser that has no sandbox, as under root, play pages from beyond loopback
    #[arg(long, env = "SAKSHI_NO_SANDBOX")]
    no_sandbox: bool,
}

pub async fn rerun_offline(workspace: &Workspace, trace: TraceId, serve: &ServeFlags) -> Result {
    let stop = stop_signal();
    let browser = serve.engine_settings(workspace).browser;
    let (playback, plan) = start(workspace, trace, None, browser).await?;
    let played = perform(&playback, &plan, stop).await;
    let stopped = playback.stop().await;
    exit_status(played.map_err(unfinished)?.summary.conclusion())?;
    Ok(stopped?)
}

pub async fn run(workspace: &Workspace, flags: Flags) -> Result {
    let mut stop = pin!(stop_signal());
    let listener = Listener::bind(flags.port).await?;
    // A visible window would have developer tools, which show every credential.
    let browser = BrowserSettings {
        path: flags.browser,
        headed: false,
        allow_no_sandbox: flags.no_sandbox,
    };
    let (playback, plan) = start(workspace, flags.trace, flags.at, browser).await?;
    let playback = Arc::new(playback);
    let look_around = async {
        let played = perform(&playback, &plan, &mut stop).await?;
        let conclusion = played.summary.conclusion();
        if played.summary.ended_early() {
            return exit_status(conclusion).and(Err(CliError::AlreadyPrinted));
        }
        playback.hand_over(&played).await?;
        let (step, time) = plan.last_step().unwrap_or_default();
        let routes = playback_routes(LookingAround {
            playback: playback.clone(),
            trace: format!("{} “{}”", plan.trace.trace_id, plan.trace.name),
            step,
            time,
            differs: conclusion != Conclusion::Reproduced,
        });
        let hint = "Open that address in your own browser. Ctrl-C ends the playback.";
        listener.serve(routes, hint, &mut stop).await
    };
    let looked = look_around.await;
    playback.stop().await?;
    looked
}

async fn start(
    workspace: &Workspace,
    trace: TraceId,
    at: Option<ActionId>,
    browser: BrowserSettings,
) -> Result<(Playback, Plan)> {
    let store = workspace.unsealed_store()?;
    workspace.check_undamaged()?;
    let redactor = Redactor::new(store.clone(), Disclosure::Masked);
    let plan = {
        let record = Record::of(&store)?;
        let shown = redactor.at(record.position())?;
        let mut plan = Plan::of(&record, &shown, trace, Against::Record)?;
        if let Some(action) = at {
            plan.end_with(&record, action)?;
        }
        plan
    };
    let playback = Playback::start(&workspace.project, store, redactor, &plan, browser).await?;
    Ok((playback, plan))
}

/// Prints each step, and then each miss and inexact match.
async fn perform(
    playback: &Playback,
    plan: &Plan,
    stop: impl Future<Output = ()>,
) -> Result<Rerun> {
    let heading = format!(
        "Playback of {} \"{}\": {} steps, against the record. Nothing is sent.",
        plan.trace.trace_id,
        plan.trace.name,
        plan.step_count()
    );
    print_lines(&[heading, String::new()])?;
    let print_step = |result: &StepResult| print_lines(&result.lines());
    let played = playback.perform(plan, stop, print_step).await?;
    let (totals, mut remarks) = playback.remarks()?;
    remarks.sort_by_key(|remark| !remark.fit.is_miss());
    let mut lines = vec![
        String::new(),
        format!(
            "Requests and messages: {} exact, {} inexact, {} missed.",
            totals.exact, totals.inexact, totals.misses
        ),
    ];
    for remark in &remarks {
        let label = if remark.fit.is_miss() {
            "MISS"
        } else {
            "inexact"
        };
        lines.push(format!("  {label:<8} {remark}"));
    }
    let listed: usize = remarks.iter().map(|remark| remark.count).sum();
    if let unlisted @ 1.. = totals.inexact + totals.misses - listed {
        lines.push(format!("  … and {unlisted} more."));
    }
    lines.extend([
        String::new(),
        played.summary.to_string(),
        "This says nothing of the target as it is today.".into(),
    ]);
    print_lines(&lines)?;
    Ok(played)
}
