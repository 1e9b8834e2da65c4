//! Performs one step at a time, and compares it with its original.

use std::time::Duration;

use sakshi_journal::{
    Code, Command, Journal, Kind, Seq, TabId, TraceId,
    command::{Condition, HandleDialog, TraceStart, WaitFor},
    model::{ActionResult, Detail},
};
use sakshi_projections::{
    Action, Record, Redactor, Result, Shown,
    verdict::reproduction::{Traffic, access_differences, page_differences},
};
use tokio::time::Instant;

use super::{
    ids::IdMap,
    plan::{Plan, Step},
    results::{StepOutcome, StepResult},
};

/// How much longer than in the original run anything may take.
const EXTRA_TIME_MS: u64 = 3000;
/// A longer original time counts as this much.
const MAX_ORIGINAL_TIME_MS: u64 = 30_000;
const POLL_INTERVAL: Duration = Duration::from_millis(20);

pub fn time_limit_ms(original_ms: u64) -> u64 {
    original_ms.min(MAX_ORIGINAL_TIME_MS) + EXTRA_TIME_MS
}

pub struct Runner<'a> {
    journal: Journal,
    redactor: Redactor,
    pub plan: &'a Plan,
    pub id_map: IdMap,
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
            start_position: 0,
        }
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
        let outcome = self.run_and_compare(step).await.unwrap_or_else(|failure| {
            StepOutcome::Failed(match self.redactor.now() {
                Ok(shown) => shown.failure(failure),
                Err(unreadable) => unreadable,
            })
        });
        StepResult {
            action: step.action.id,
            title: step.title.clone(),
            outcome,
        }
    }

    async fn run_and_compare(&mut self, step: &Step) -> Result<StepOutcome> {
        let command = self.translate(step).await?;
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
        let request_differences = match (&step.result.detail, &result.detail) {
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
            // A journey may skip the login, so a rerun does not compare its requests.
            (_, Some(Detail::Ensured { .. })) => Vec::new(),
            (Some(Detail::Matrix { rows: old, .. }), Some(Detail::Matrix { rows: new, .. })) => {
                access_differences(old, new, &self.shown().await?)
            }
            _ => self.compare_traffic(step, &action, &result).await?,
        };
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
    ) -> Result<Vec<String>> {
        let traffic = |record: &Record| Traffic::of(record, action, Seq::MAX);
        let answered =
            |record: &Record| Ok(step.traffic.is_answered_by(&traffic(record)?).then_some(()));
        self.poll(time_limit_ms(step.traffic.took_ms()), answered)
            .await?;
        if let Some(page) = &result.page
            && step.traffic.required() > 0
        {
            self.wait_for_load(page.tab_id).await?;
        }
        let new = traffic(&self.record().await?)?;
        for (original, repeated) in step.traffic.counterparts(&new) {
            self.id_map.pair(original, repeated);
        }
        Ok(step.traffic.differences(&new, &self.shown().await?))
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
