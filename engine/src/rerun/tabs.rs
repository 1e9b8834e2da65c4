//! Opens the contexts and tabs of a rerun, each in the state that its original had when the trace
//! began.

use sakshi_journal::{
    Code, ContextId, Kind, Seq, TabId,
    command::{ContextCreate, Navigate, NewTab},
    kind,
    model::{ActionResult, Address, PageState},
};
use sakshi_projections::{List, Record, Result, Trace};

use super::{
    plan::Step,
    runner::{Runner, time_limit_ms},
};

impl Runner<'_> {
    pub async fn open_context(&mut self, old: ContextId) -> Result<ContextId> {
        if let Some(new) = self.id_map.get(old.0) {
            return Ok(ContextId(new));
        }
        let record = self.record().await?;
        let create = ContextCreate {
            name: Some(record.payload::<kind::ContextOpened>(&record.known(old.0)?)?),
            identity: starting_identity(&record, &self.plan.trace, old)?,
            ..ContextCreate::default()
        };
        let page = opened_page(self.execute(create).await?)?;
        self.id_map.pair(old, page.context_id);
        self.id_map.spare_tabs.insert(old, page.tab_id);
        Ok(page.context_id)
    }

    /// Opens the tab that replaces `old`. With `load`, a tab that is older than the trace is sent
    /// to the address that it showed when the trace began.
    pub async fn open_tab(&mut self, old: TabId, step: &Step, load: bool) -> Result<()> {
        if self.id_map.get(old.0).is_some() {
            return Ok(());
        }
        let (context, opener) = tab_context_and_opener(&self.record().await?, old)?;
        if opener.is_some() && old.0 > self.plan.trace.from {
            let context = self.open_context(context).await?;
            let popup = self
                .poll(time_limit_ms(step.elapsed_ms), |record| {
                    self.new_popup(record, context)
                })
                .await?;
            let popup = popup.ok_or_else(|| {
                Code::TabClosed.because(format!("No popup opened in place of {old}."))
            })?;
            self.id_map.pair(old, popup);
            return self.wait_for_load(popup).await;
        }
        let context_id = Some(self.open_context(context).await?);
        let tab = match self.id_map.spare_tabs.remove(&context) {
            Some(spare) if !self.id_map.is_taken(spare) => spare,
            _ => {
                let new_tab = NewTab {
                    url: None,
                    context_id,
                };
                opened_page(self.execute(new_tab).await?)?.tab_id
            }
        };
        self.id_map.pair(old, tab);
        let url = address_before(&self.record().await?, old, self.plan.trace.from)?;
        let url = url.map(|url| self.text_here(&url));
        if load && url.is_some() {
            self.execute(Navigate {
                url,
                tab_id: Some(tab),
                ..Navigate::default()
            })
            .await?;
            self.wait_for_load(tab).await?;
        }
        Ok(())
    }

    /// The first popup of this context that does not replace a recorded tab yet.
    fn new_popup(&self, record: &Record, wanted: ContextId) -> Result<Option<TabId>> {
        for event in record.events(self.start_position..=Seq::MAX)? {
            let event = event?;
            if let Kind::TabOpened { context, opener } = event.kind
                && context == wanted
                && opener.is_some()
                && !self.id_map.is_taken(TabId(event.seq))
            {
                return Ok(Some(TabId(event.seq)));
            }
        }
        Ok(None)
    }
}

fn opened_page(result: ActionResult) -> Result<PageState> {
    result
        .page
        .ok_or_else(|| Code::TabClosed.because("The new tab closed at once."))
}

/// A tab's context, and the tab that opened it.
pub fn tab_context_and_opener(record: &Record, tab: TabId) -> Result<(ContextId, Option<TabId>)> {
    match record.known(tab.0)?.kind {
        Kind::TabOpened { context, opener } => Ok((context, opener)),
        _ => Err(Code::NotFound.because(format!("This project has no {tab}."))),
    }
}

/// The identity that was captured when the trace started. A trace that was started from an earlier
/// action has no such capture, so it gets the recorded cookies.
fn starting_identity(record: &Record, trace: &Trace, wanted: ContextId) -> Result<Option<Seq>> {
    if wanted.0 > trace.from {
        return Ok(None);
    }
    let is_capture = |kind: &Kind| match kind {
        Kind::IdentityCaptured { context, .. } => *context == Some(wanted),
        _ => false,
    };
    if let Some(captured) = record.last_about(trace.trace_id.0, is_capture)? {
        return Ok(Some(captured.seq));
    }
    // Cookies are recorded a moment after the action that set them, which can be after the next one
    // began.
    let first_request = record
        .list(List::Exchanges, trace.from..=trace.to)?
        .next()
        .transpose()?;
    let end = first_request.map_or(trace.to, |request| request.seq);
    for event in record.list(List::About(wanted.0), 0..=end)?.rev() {
        let event = event?;
        if let Kind::CookiesChanged { .. } = event.kind {
            return Ok(Some(event.seq));
        }
    }
    Ok(None)
}

fn address_before(record: &Record, tab: TabId, position: Seq) -> Result<Option<String>> {
    for event in record.events(tab.0.min(position)..=position)?.rev() {
        let event = event?;
        if matches!(event.kind, Kind::Navigated { place, .. } if place.tab == tab) {
            let Address(url) = record.payload::<kind::Navigated>(&event)?;
            return Ok(url.starts_with("http").then_some(url));
        }
    }
    Ok(None)
}
