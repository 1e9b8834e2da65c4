//! Contexts and tabs for a rerun, each as its original was when the trace began.

use sakshi_journal::{command::*, model::*, *};
use sakshi_projections::{Answer, List, Projection, Trace};

use super::{
    plan::Step,
    stage::{Stage, patience_ms},
};

impl Stage<'_> {
    pub async fn open_context(&mut self, old: ContextId) -> Answer<ContextId> {
        if let Some(new) = self.stand_ins.of(old) {
            return Ok(new);
        }
        let now = self.now().await?;
        let (name, identity) = (
            Some(now.context_name(old)?),
            starting_identity(&now, &self.plan.trace, old)?,
        );
        let page = opened(
            self.must(ContextCreate {
                name,
                identity,
                ..ContextCreate::default()
            })
            .await?,
        )?;
        self.stand_ins.pair(old, page.context_id);
        self.stand_ins.spare_tabs.insert(old, page.tab_id);
        Ok(page.context_id)
    }

    /// With `load`, a tab from before the trace goes to the address that it then showed.
    pub async fn open_tab(&mut self, old: TabId, step: &Step, load: bool) -> Answer<()> {
        if self.stand_ins.of(old).is_some() {
            return Ok(());
        }
        let (context, opener) = opening_of(&self.now().await?, old)?;
        if opener.is_some() && old.0 > self.plan.trace.from {
            let context = self.open_context(context).await?;
            let popup = self
                .until(patience_ms(step.lead_ms), |now| {
                    self.new_popup(now, context)
                })
                .await?;
            let popup = popup.ok_or_else(|| {
                Code::TabClosed.because(format!("No popup opened in place of {old}."))
            })?;
            self.stand_ins.pair(old, popup);
            return self.let_load(popup).await;
        }
        let context_id = Some(self.open_context(context).await?);
        let tab = match self
            .stand_ins
            .spare_tabs
            .remove(&context)
            .filter(|spare| !self.stand_ins.is_taken(spare))
        {
            Some(spare) => spare,
            None => {
                opened(
                    self.must(NewTab {
                        url: None,
                        context_id,
                    })
                    .await?,
                )?
                .tab_id
            }
        };
        self.stand_ins.pair(old, tab);
        let url = address_before(&self.now().await?, old, self.plan.trace.from)?;
        if load && url.is_some() {
            self.must(Navigate {
                url,
                tab_id: Some(tab),
                ..Navigate::default()
            })
            .await?;
            self.let_load(tab).await?;
        }
        Ok(())
    }

    /// The first popup of this context that stands in for none yet.
    fn new_popup(&self, now: &Projection, wanted: ContextId) -> Answer<Option<TabId>> {
        for event in now.view().events(self.began..=Seq::MAX)? {
            let event = event?;
            if matches!(event.kind, Kind::TabOpened { context, opener: Some(_) } if context == wanted)
                && !self.stand_ins.is_taken(TabId(event.seq))
            {
                return Ok(Some(TabId(event.seq)));
            }
        }
        Ok(None)
    }
}

fn opened(report: Report) -> Answer<PageState> {
    report
        .page
        .ok_or_else(|| Code::TabClosed.because("The new tab closed at once."))
}

/// A tab's context, and the tab that opened it.
pub fn opening_of(now: &Projection, tab: TabId) -> Answer<(ContextId, Option<TabId>)> {
    match now.view().known(tab.0)?.kind {
        Kind::TabOpened { context, opener } => Ok((context, opener)),
        _ => Err(Code::NotFound.because(format!("This project has no {tab}."))),
    }
}

/// The identity that the trace's start captured. A trace that began in the past has only the
/// recorded cookies.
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
    for event in now
        .list(
            List::About(wanted.0),
            0..=first_request.map_or(trace.to, |request| request.seq),
        )?
        .rev()
    {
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
