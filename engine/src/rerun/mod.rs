//! Performs a recorded trace again against the target or the record, and compares the two runs.
//!
//! A rerun is a client of the journal, like an agent: it submits ordinary commands and reads
//! projections. An engine must be running on that journal.

mod ids;
mod plan;
mod results;
mod runner;
mod tabs;
mod translate;

pub use plan::{Against, Plan, RepeatedWrite};
pub use results::{Conclusion, StepOutcome, StepResult, Summary};
use runner::Runner;
use sakshi_journal::{
    Failure, Journal, TabId, TraceId,
    command::{TraceNote, TraceStart, TraceStop},
};
use sakshi_projections::Redactor;

use crate::Engine;

/// A rerun that has ended.
pub struct Rerun {
    /// The trace that records the rerun itself.
    pub trace_id: TraceId,
    pub summary: Summary,
    /// The tab of its last step that had one.
    pub(crate) tab: Option<TabId>,
}

/// Performs the plan inside a new trace, whose last note is the summary.
///
/// `on_step` receives each result as soon as it is known. The rerun ends early if a step fails,
/// `on_step` returns an error, or `interrupt` resolves. Its trace is noted and stopped even then.
pub async fn run<E: From<Failure>>(
    journal: &Journal,
    engine: &Engine,
    redactor: &Redactor,
    plan: &Plan,
    interrupt: impl Future<Output = ()>,
    mut on_step: impl FnMut(&StepResult) -> Result<(), E>,
) -> Result<Rerun, E> {
    let mut runner = Runner::new(journal.clone(), redactor.clone(), plan);
    engine.guard_writes(runner.guard());
    let original = &plan.trace;
    // A trace that is still running would come to include its own rerun, and the rerun after that
    // would make every write twice.
    if original.stopped_at.is_none() {
        let trace_id = original.trace_id;
        runner.execute(TraceStop { trace_id }).await?;
    }
    let start = TraceStart {
        name: Some(format!("Rerun of {}: {}", original.trace_id, original.name)),
        from_action_id: None,
    };
    let trace_id = runner.start_trace(start).await?;

    let mut summary = Summary::new(plan);
    let mut tab = None;
    let perform_steps = async {
        for step in &plan.steps {
            let page = step.result.page.as_ref();
            let context = page.map(|page| page.context_id);
            engine.begin_recorded_step(step.action.id.0..step.end, context, step.action.time);
            let result = runner.perform(step).await;
            let own_tab = page.and_then(|page| runner.id_map.get(page.tab_id.0));
            tab = own_tab.map(TabId).or(tab);
            summary.add(step, &result);
            on_step(&result)?;
            // The later steps would act on a page that they were not meant for.
            if let StepOutcome::Failed(_) | StepOutcome::Undecided(_) = result.outcome {
                break;
            }
        }
        Ok::<(), E>(())
    };
    let performed = tokio::select! {
        performed = perform_steps => performed,
        () = interrupt => Ok(()),
    };

    let note = summary.note();
    runner.execute(TraceNote { trace_id, note }).await?;
    runner.execute(TraceStop { trace_id }).await?;
    performed?;
    Ok(Rerun {
        trace_id,
        summary,
        tab,
    })
}
