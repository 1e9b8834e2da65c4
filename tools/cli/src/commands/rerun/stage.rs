//! Performing steps again. Like an agent's calls, they are commands in the journal.

use std::time::Duration;

use sakshi_journal::{command::*, model::*, *};
use sakshi_projections::{Action, Answer, Projection, Projector};
use tokio::time::Instant;

use super::{
    pages,
    plan::{Plan, Step},
    recast::StandIns,
    traffic::Traffic,
    verdict::{Finding, access_differences},
};

/// How much longer than the first time anything may take, and the most that the first time counts
/// for.
const GRACE_MS: u64 = 3000;
const LONGEST_MS: u64 = 30_000;
const LOOK_EVERY: Duration = Duration::from_millis(20);

pub fn patience_ms(first_time_ms: u64) -> u64 {
    first_time_ms.min(LONGEST_MS) + GRACE_MS
}

pub struct Stage<'a> {
    journal: Journal,
    projector: Projector,
    pub plan: &'a Plan,
    pub stand_ins: StandIns,
    /// Where the rerun begins in the journal.
    pub began: Seq,
}

impl<'a> Stage<'a> {
    pub fn new(journal: Journal, plan: &'a Plan) -> Self {
        let projector = Projector::new(journal.store().clone(), false);
        Self {
            journal,
            projector,
            plan,
            stand_ins: StandIns::default(),
            began: 0,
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

    pub async fn must(&self, command: impl Into<Command>) -> Answer<Report> {
        let (_, mut report) = self.submit(command).await?;
        report.failure.take().map_or(Ok(report), Err)
    }

    pub async fn start_trace(&mut self, start: TraceStart) -> Answer<TraceId> {
        let Some(Detail::Trace { trace_id }) = self.must(start).await?.detail else {
            return Err(Code::Internal.because("The rerun's own trace did not start."));
        };
        self.began = trace_id.0;
        Ok(trace_id)
    }

    /// Follows the journal until `find` has an answer, or the time is up.
    pub async fn until<T>(
        &self,
        ms: u64,
        find: impl Fn(&Projection) -> Answer<Option<T>>,
    ) -> Answer<Option<T>> {
        let deadline = Instant::now() + Duration::from_millis(ms);
        loop {
            match find(&self.now().await?)? {
                None if Instant::now() < deadline => tokio::time::sleep(LOOK_EVERY).await,
                found => return Ok(found),
            }
        }
    }

    /// An agent is slow enough for a page to finish loading, and the next step may count on that.
    pub async fn let_load(&self, tab: TabId) -> Answer<()> {
        let (condition, timeout_ms) = (Condition::NavigationComplete, Some(GRACE_MS));
        self.submit(WaitFor {
            condition,
            target: None,
            timeout_ms,
            tab_id: Some(tab),
        })
        .await
        .map(drop)
    }

    pub async fn perform(&mut self, step: &Step) -> Finding {
        self.attempt(step).await.unwrap_or_else(|failure| {
            let shown = self
                .projector
                .now()
                .map_or_else(|unreadable| unreadable, |now| now.shown_failure(&failure));
            Finding {
                failure: Some(shown),
                ..Finding::default()
            }
        })
    }

    async fn attempt(&mut self, step: &Step) -> Answer<Finding> {
        let command = self.recast(step).await?;
        if let Command::HandleDialog(HandleDialog {
            tab_id: Some(tab), ..
        }) = command
        {
            self.until(patience_ms(step.lead_ms), |now| self.open_dialog(now, tab))
                .await?;
        }
        let (action, report) = self.submit(command).await?;
        let first_code = step.report.failure.as_ref().map(|failure| failure.code);
        if let Some(failure) = report
            .failure
            .clone()
            .filter(|failure| Some(failure.code) != first_code)
        {
            return Err(failure);
        }
        self.stand_ins.learn(&step.report, &report);
        let requests = match (&step.report.detail, &report.detail) {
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
            // It does the least that works, so its requests are its own affair.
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
        let page = match (&step.report.detail, &report.detail) {
            (
                Some(Detail::Snapshot { snapshot_id: old }),
                Some(Detail::Snapshot { snapshot_id: new }),
            ) => pages::differences(&self.now().await?, *old, *new)?,
            _ => Vec::new(),
        };
        Ok(Finding {
            failure: None,
            requests,
            page,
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
        self.until(patience_ms(step.traffic.took_ms()), answered)
            .await?;
        if let Some(page) = report.page.as_ref().filter(|_| step.traffic.required() > 0) {
            self.let_load(page.tab_id).await?;
        }
        let new = traffic(&self.now().await?)?;
        step.traffic
            .counterparts(&new)
            .into_iter()
            .for_each(|(old, new)| self.stand_ins.pair(old, new));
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
