//! Performs one step at a time, and compares it with its original.

use std::time::Duration;

use sakshi_journal::{
    Code, Command, Journal, Kind, Seq, TabId, TraceId,
    command::{Condition, HandleDialog, TraceStart, WaitFor},
    model::{Detail, MatrixRow, Report},
};
use sakshi_projections::{Action, Answer, Projection, Projector};
use tokio::time::Instant;

use super::{
    pages,
    plan::{Plan, Step},
    results::{StepOutcome, StepResult},
    traffic::Traffic,
    translate::IdMap,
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
    projector: Projector,
    pub plan: &'a Plan,
    pub id_map: IdMap,
    /// Where the rerun begins in the journal.
    pub start_position: Seq,
}

impl<'a> Runner<'a> {
    pub fn new(journal: Journal, plan: &'a Plan) -> Self {
        let projector = Projector::new(journal.store().clone(), false);
        Self {
            journal,
            projector,
            plan,
            id_map: IdMap::default(),
            start_position: 0,
        }
    }

    pub async fn now(&self) -> Answer<Projection> {
        self.journal.flush().await?;
        self.projector.now()
    }

    async fn submit(&self, command: impl Into<Command>) -> Answer<(Action, Report)> {
        let mut ticket = self.journal.submit(&command.into(), None)?;
        ticket.outcome().await?;
        let action = self.projector.now()?.action(ticket.action)?;
        let report = action.report().cloned().unwrap_or_default();
        Ok((action, report))
    }

    /// Runs a command that the rerun cannot do without, so its failure is an error.
    pub async fn execute(&self, command: impl Into<Command>) -> Answer<Report> {
        let (_, mut report) = self.submit(command).await?;
        report.failure.take().map_or(Ok(report), Err)
    }

    pub async fn start_trace(&mut self, start: TraceStart) -> Answer<TraceId> {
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
        find: impl Fn(&Projection) -> Answer<Option<T>>,
    ) -> Answer<Option<T>> {
        let deadline = Instant::now() + Duration::from_millis(ms);
        loop {
            match find(&self.now().await?)? {
                None if Instant::now() < deadline => tokio::time::sleep(POLL_INTERVAL).await,
                found => return Ok(found),
            }
        }
    }

    /// Pages finish loading while an agent thinks, and the next step may rely on that. A rerun has
    /// no such pause, so it waits.
    pub async fn wait_for_load(&self, tab: TabId) -> Answer<()> {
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
            StepOutcome::Failed(match self.projector.now() {
                Ok(now) => now.shown_failure(&failure),
                Err(unreadable) => unreadable,
            })
        });
        StepResult {
            action: step.action.id,
            title: step.title.clone(),
            outcome,
        }
    }

    async fn run_and_compare(&mut self, step: &Step) -> Answer<StepOutcome> {
        let command = self.translate(step).await?;
        if let Command::HandleDialog(HandleDialog {
            tab_id: Some(tab), ..
        }) = command
        {
            self.poll(time_limit_ms(step.elapsed_ms), |now| {
                self.open_dialog(now, tab)
            })
            .await?;
        }
        let (action, report) = self.submit(command).await?;
        let original_code = step.report.failure.as_ref().map(|failure| failure.code);
        if let Some(failure) = &report.failure
            && Some(failure.code) != original_code
        {
            return Err(failure.clone());
        }
        self.id_map.learn(&step.report, &report);
        let request_differences = match (&step.report.detail, &report.detail) {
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
                let now = self.now().await?;
                access_differences(old, new)
                    .iter()
                    .map(|line| now.mask(line))
                    .collect()
            }
            _ => self.compare_traffic(step, &action, &report).await?,
        };
        let page_differences = match (&step.report.detail, &report.detail) {
            (
                Some(Detail::Snapshot { snapshot_id: old }),
                Some(Detail::Snapshot { snapshot_id: new }),
            ) => pages::differences(&self.now().await?, *old, *new)?,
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
        report: &Report,
    ) -> Answer<Vec<String>> {
        let traffic = |now: &Projection| Traffic::of(now, action, Seq::MAX);
        let answered =
            |now: &Projection| Ok(step.traffic.is_answered_by(&traffic(now)?).then_some(()));
        self.poll(time_limit_ms(step.traffic.took_ms()), answered)
            .await?;
        if let Some(page) = &report.page
            && step.traffic.required() > 0
        {
            self.wait_for_load(page.tab_id).await?;
        }
        let new = traffic(&self.now().await?)?;
        for (original, repeated) in step.traffic.counterparts(&new) {
            self.id_map.pair(original, repeated);
        }
        Ok(step.traffic.differences(&new))
    }

    fn open_dialog(&self, now: &Projection, tab: TabId) -> Answer<Option<()>> {
        for event in now.view().events(tab.0..=Seq::MAX)?.rev() {
            match event?.kind {
                Kind::DialogOpened { place, .. } if place.tab == tab => return Ok(Some(())),
                Kind::DialogClosed { place, .. } if place.tab == tab => break,
                _ => {}
            }
        }
        Ok(None)
    }
}

/// An access check reproduces only if each identity gets what it got before.
fn access_differences(old: &[MatrixRow], new: &[MatrixRow]) -> Vec<String> {
    let got = |row: &MatrixRow| match row.status {
        Some(status) => format!("{status} {}", row.verdict),
        None => format!("no answer {}", row.verdict),
    };
    old.iter()
        .zip(new)
        .filter(|(old, new)| got(old) != got(new))
        .map(|(old, new)| format!("as {}: was {}, now {}", old.name, got(old), got(new)))
        .collect()
}
