//! Performs one step at a time, and compares it with its original.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use sakshi_journal::{
    Code, Command, Failure, Journal, Kind, Seq, TabId, TraceId,
    command::{Condition, HandleDialog, TraceStart, WaitFor},
    model::{ActionResult, Detail},
};
use sakshi_projections::{
    Action, Record, Redactor, Result, Shown,
    verdict::reproduction::{
        Differences, Renaming, Traffic, access_differences, page_differences, review_differences,
    },
};
use tokio::time::Instant;

use super::{
    ids::IdMap,
    plan::{Plan, Step, Treatment},
    results::{StepOutcome, StepResult},
};
use crate::proxy::WriteGuard;

/// How much longer than in the original run anything may take.
const EXTRA_TIME_MS: u64 = 3000;
/// A longer original time counts as this much.
const MAX_ORIGINAL_TIME_MS: u64 = 30_000;
const POLL_INTERVAL: Duration = Duration::from_millis(20);

pub fn time_limit_ms(original_ms: u64) -> u64 {
    original_ms.min(MAX_ORIGINAL_TIME_MS) + EXTRA_TIME_MS
}

/// Whether a step failed because the target was slow or away, or the browser was. A wait that runs
/// out is different: what it waited for did not come.
fn says_nothing_of_target(command: &Command, code: Code) -> bool {
    match code {
        Code::Timeout => !matches!(
            command,
            Command::WaitFor(_) | Command::WaitForPopup(_) | Command::DownloadWait(_)
        ),
        Code::NavigationFailed | Code::UpstreamTls | Code::BrowserCrashed => true,
        _ => false,
    }
}

pub struct Runner<'a> {
    journal: Journal,
    redactor: Redactor,
    pub plan: &'a Plan,
    pub id_map: IdMap,
    pub renaming: Arc<Mutex<Renaming>>,
    /// Why the proxy has held back a write, if it has.
    stopped: Arc<Mutex<Option<String>>>,
    /// Where the rerun begins in the journal.
    pub start_position: Seq,
}

impl<'a> Runner<'a> {
    pub fn new(journal: Journal, redactor: Redactor, plan: &'a Plan) -> Self {
        Self {
            journal,
            redactor,
            plan,
            id_map: IdMap::default(),
            renaming: Arc::default(),
            stopped: Arc::default(),
            start_position: 0,
        }
    }

    /// Keeps every write of this run, by a page too, from the objects that the first run made.
    pub fn guard(&self) -> WriteGuard {
        let renaming = self.renaming.clone();
        let stopped = self.stopped.clone();
        Box::new(move |head, body| {
            let renaming = renaming.lock();
            let object = renaming.stale_object(head, body)?;
            let reason = format!(
                "The {} was not sent: it is to {} {}, which the first run made.",
                head.method, object.kind, object.id
            );
            Some(stopped.lock().insert(reason).clone())
        })
    }

    pub async fn record(&self) -> Result<Record> {
        self.journal.flush().await?;
        Record::of(self.journal.store())
    }

    pub async fn shown(&self) -> Result<Shown> {
        self.journal.flush().await?;
        self.redactor.now()
    }

    async fn submit(&self, command: impl Into<Command>) -> Result<(Action, ActionResult)> {
        let mut ticket = self.journal.submit(&command.into(), None, None)?;
        ticket.outcome().await?;
        let action = Record::of(self.journal.store())?.action(ticket.action)?;
        let result = action.result.clone().unwrap_or_default();
        Ok((action, result))
    }

    /// Runs a command that the rerun cannot do without, so its failure is an error.
    pub async fn execute(&self, command: impl Into<Command>) -> Result<ActionResult> {
        let (_, mut result) = self.submit(command).await?;
        result.failure.take().map_or(Ok(result), Err)
    }

    pub async fn start_trace(&mut self, start: TraceStart) -> Result<TraceId> {
        let Some(Detail::Trace { trace_id }) = self.execute(start).await?.detail else {
            return Err(Code::Internal.because("The rerun's own trace did not start."));
        };
        self.start_position = trace_id.0;
        Ok(trace_id)
    }

    /// Reads the journal again and again until `find` has an answer, or the time is up.
    pub async fn poll<T>(
        &self,
        ms: u64,
        find: impl Fn(&Record) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let deadline = Instant::now() + Duration::from_millis(ms);
        loop {
            match find(&self.record().await?)? {
                None if Instant::now() < deadline => tokio::time::sleep(POLL_INTERVAL).await,
                found => return Ok(found),
            }
        }
    }

    /// Pages finish loading while an agent thinks, and the next step may rely on that. A rerun has
    /// no such pause, so it waits.
    pub async fn wait_for_load(&self, tab: TabId) -> Result<()> {
        let wait = WaitFor {
            condition: Condition::NavigationComplete,
            target: None,
            timeout_ms: Some(EXTRA_TIME_MS),
            tab_id: Some(tab),
        };
        self.submit(wait).await?;
        Ok(())
    }

    pub async fn perform(&mut self, step: &Step) -> StepResult {
        let compared = self.run_and_compare(step).await;
        let stopped = self.stopped.lock().take();
        let masked = |failure| {
            self.redactor
                .now()
                .map_or_else(|unreadable| unreadable, |shown| shown.failure(failure))
        };
        let outcome = match (compared, stopped) {
            (_, Some(reason)) => {
                StepOutcome::Undecided(vec![masked(Code::PermissionDenied.because(reason)).message])
            }
            (Ok(outcome), None) => outcome,
            (Err(failure), None) if says_nothing_of_target(&step.action.command, failure.code) => {
                let Failure { code, message, .. } = masked(failure);
                StepOutcome::Undecided(vec![format!("{code}: {message}")])
            }
            (Err(failure), None) => StepOutcome::Failed(masked(failure)),
        };
        StepResult {
            action: step.action.id,
            title: step.title.clone(),
            outcome,
        }
    }

    async fn run_and_compare(&mut self, step: &Step) -> Result<StepOutcome> {
        if step.treatment == Treatment::Skipped {
            return Ok(StepOutcome::Skipped);
        }
        let mut command = self.translate(step).await?;
        if let Some(reason) = self.lacks_object(&mut command) {
            return Ok(StepOutcome::Undecided(vec![
                self.shown().await?.text(&reason),
            ]));
        }
        if let Command::HandleDialog(HandleDialog {
            tab_id: Some(tab), ..
        }) = command
        {
            self.poll(time_limit_ms(step.elapsed_ms), |record| {
                self.open_dialog(record, tab)
            })
            .await?;
        }
        let (action, result) = self.submit(command).await?;
        let original_code = step.result.failure.as_ref().map(|failure| failure.code);
        if let Some(failure) = &result.failure
            && Some(failure.code) != original_code
        {
            return Err(failure.clone());
        }
        self.id_map.learn(&step.result, &result);
        let Differences {
            certain: request_differences,
            undecided,
        } = match (&step.result.detail, &result.detail) {
            (
                _,
                Some(Detail::Ensured {
                    takeover_id: Some(_),
                    ..
                }),
            ) => {
                return Err(Code::HumanTakeoverActive
                    .because("The login now needs a person's second factor."));
            }
            _ if step.treatment == Treatment::CatchesUp => Differences::default(),
            // A journey may skip the login, so a rerun does not compare its requests.
            (_, Some(Detail::Ensured { .. })) => Differences::default(),
            (_, Some(Detail::Review { review_id, .. })) => {
                review_differences(&self.shown().await?, step.action.id, *review_id)?
            }
            (Some(Detail::Matrix { rows: old, .. }), Some(Detail::Matrix { rows: new, .. })) => {
                access_differences(old, new, &self.shown().await?)
            }
            _ => self.compare_traffic(step, &action, &result).await?,
        };
        if request_differences.is_empty() && !undecided.is_empty() {
            return Ok(StepOutcome::Undecided(undecided));
        }
        let page_differences = match (&step.result.detail, &result.detail) {
            (
                Some(Detail::Snapshot { snapshot_id: old }),
                Some(Detail::Snapshot { snapshot_id: new }),
            ) => page_differences(&self.shown().await?, *old, *new)?,
            _ => Vec::new(),
        };
        Ok(StepOutcome::Compared {
            request_differences,
            page_differences,
        })
    }

    async fn compare_traffic(
        &mut self,
        step: &Step,
        action: &Action,
        result: &ActionResult,
    ) -> Result<Differences> {
        let traffic = |record: &Record| {
            Traffic::of(record, action, Seq::MAX)
                .map(|traffic| traffic.ignoring(&self.plan.polling))
        };
        let old = step.traffic.renamed(&self.renaming.lock());
        let answered = |record: &Record| Ok(old.is_answered_by(&traffic(record)?).then_some(()));
        self.poll(time_limit_ms(step.traffic.took_ms()), answered)
            .await?;
        if let Some(page) = &result.page
            && step.traffic.required() > 0
        {
            self.wait_for_load(page.tab_id).await?;
        }
        let record = self.record().await?;
        let shown = self.shown().await?;
        let new = traffic(&record)?;
        let counterparts: HashMap<_, _> = old.counterparts(&new).into_iter().collect();
        let mut renaming = self.renaming.lock();
        // The record gives the same ids and tokens again.
        for original in old.exchanges().filter(|_| !self.plan.is_offline) {
            renaming.learn(&record, original, counterparts.get(&original).copied())?;
        }
        let old = step.traffic.renamed(&renaming);
        for (original, repeated) in old.counterparts(&new) {
            self.id_map.pair(original, repeated);
        }
        let mut differences = old.differences(&new, &shown);
        differences
            .certain
            .extend(old.other_outcomes(&new, &record, &shown, &renaming)?);
        Ok(differences)
    }

    fn open_dialog(&self, record: &Record, tab: TabId) -> Result<Option<()>> {
        for event in record.events(tab.0..=Seq::MAX)?.rev() {
            match event?.kind {
                Kind::DialogOpened { place, .. } if place.tab == tab => return Ok(Some(())),
                Kind::DialogClosed { place, .. } if place.tab == tab => break,
                _ => {}
            }
        }
        Ok(None)
    }
}
