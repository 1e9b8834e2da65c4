//! Opens the contexts and tabs of a rerun, each in the state that its original had when the trace
//! began.

use sakshi_journal::{
    Code, ContextId, Kind, Seq, TabId,
    command::{ContextCreate, Navigate, NewTab},
    model::{PageState, Report},
};
use sakshi_projections::{Answer, List, Projection, Trace};

use super::{
    plan::Step,
    runner::{Runner, time_limit_ms},
};

impl Runner<'_> {
    pub async fn open_context(&mut self, old: ContextId) -> Answer<ContextId> {
        if let Some(new) = self.id_map.get(old) {
            return Ok(new);
        }
        let now = self.now().await?;
        let create = ContextCreate {
            name: Some(now.context_name(old)?),
            identity: starting_identity(&now, &self.plan.trace, old)?,
            ..ContextCreate::default()
        };
        let page = opened_page(self.execute(create).await?)?;
        self.id_map.pair(old, page.context_id);
        self.id_map.spare_tabs.insert(old, page.tab_id);
        Ok(page.context_id)
    }

    /// Opens the tab that replaces `old`. With `load`, a tab that is older than the trace is sent
    /// to the address that it showed when the trace began.
    pub async fn open_tab(&mut self, old: TabId, step: &Step, load: bool) -> Answer<()> {
        if self.id_map.get(old).is_some() {
            return Ok(());
        }
        let (context, opener) = tab_context_and_opener(&self.now().await?, old)?;
        if opener.is_some() && old.0 > self.plan.trace.from {
            let context = self.open_context(context).await?;
            let popup = self
                .poll(time_limit_ms(step.elapsed_ms), |now| {
                    self.new_popup(now, context)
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
        let url = address_before(&self.now().await?, old, self.plan.trace.from)?;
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
    fn new_popup(&self, now: &Projection, wanted: ContextId) -> Answer<Option<TabId>> {
        for event in now.view().events(self.start_position..=Seq::MAX)? {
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

fn opened_page(report: Report) -> Answer<PageState> {
    report
        .page
        .ok_or_else(|| Code::TabClosed.because("The new tab closed at once."))
}

/// A tab's context, and the tab that opened it.
pub fn tab_context_and_opener(now: &Projection, tab: TabId) -> Answer<(ContextId, Option<TabId>)> {
    match now.view().known(tab.0)?.kind {
        Kind::TabOpened { context, opener } => Ok((context, opener)),
        _ => Err(Code::NotFound.because(format!("This project has no {tab}."))),
    }
}

/// The identity that was captured when the trace started. A trace that was started from an earlier
/// action has no such capture, so it gets the recorded cookies.
fn starting_identity(now: &Projection, trace: &Trace, wanted: ContextId) -> Answer<Option<Seq>> {
    if wanted.0 > trace.from {
        return Ok(None);
    }
    let is_capture =
        |kind: &Kind| matches!(kind, Kind::IdentityCaptured { context, .. } if *context == wanted);
    if let Some(captured) = now.last_about(trace.trace_id.0, is_capture)? {
        return Ok(Some(captured.seq));
    }
    // Cookies are recorded a moment after the action that set them, which can be after the next one
    // began.
    let first_request = now
        .list(List::Exchanges, trace.from..=trace.to)?
        .next()
        .transpose()?;
    let end = first_request.map_or(trace.to, |request| request.seq);
    for event in now.list(List::About(wanted.0), 0..=end)?.rev() {
        let event = event?;
        if let Kind::CookiesChanged { .. } = event.kind {
            return Ok(Some(event.seq));
        }
    }
    Ok(None)
}

fn address_before(now: &Projection, tab: TabId, position: Seq) -> Answer<Option<String>> {
    for event in now.view().events(tab.0.min(position)..=position)?.rev() {
        let event = event?;
        if matches!(event.kind, Kind::Navigated { place, .. } if place.tab == tab) {
            return Ok(Some(now.payload::<String>(&event)?).filter(|url| url.starts_with("http")));
        }
    }
    Ok(None)
}
