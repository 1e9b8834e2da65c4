//! A human's turn at the browser. Meanwhile the agent may read, and may not act.

use sakshi_journal::{command::*, model::*, *};
use serde_json::json;

use super::Takeover;
use crate::{
    Engine,
    run::{Done, Run},
};

impl Engine {
    pub(crate) fn check_no_takeover(&self) -> Result<(), Failure> {
        self.logins
            .takeover
            .lock()
            .as_ref()
            .map_or(Ok(()), |takeover| Err(active(takeover)))
    }

    pub(super) fn begin_takeover(
        &self,
        place: Place,
        reason: String,
    ) -> Result<TakeoverId, Failure> {
        let mut current = self.logins.takeover.lock();
        if let Some(takeover) = &*current {
            return Err(active(takeover));
        }
        let id = TakeoverId(
            self.services
                .journal
                .append(Kind::TakeoverStarted { place }.sealing(&reason)),
        );
        self.services.proxy.set_takeover(true);
        *current = Some(Takeover { id, place, reason });
        Ok(id)
    }

    /// The operator may have changed anything, so every ref goes stale.
    pub(crate) fn end_takeover(&self) {
        let Some(takeover) = self.logins.takeover.lock().take() else {
            return;
        };
        self.services.proxy.set_takeover(false);
        self.services.journal.append(Kind::TakeoverEnded {
            takeover: takeover.id,
        });
        let Some(browser) = self.browser() else {
            return;
        };
        browser.update(|state| {
            state
                .tabs
                .values()
                .flat_map(|tab| tab.documents())
                .for_each(|document| document.forget_refs());
            if let Some(tab) = state
                .screencast
                .take()
                .and_then(|cast| state.tabs.get(&cast.tab))
            {
                tab.session.tell("Page.stopScreencast", json!({}));
            }
            browser.check_cookies(state, takeover.place.context);
        });
    }

    pub(super) fn what_to_tell_the_operator(&self) -> String {
        let folder = self
            .settings
            .project
            .display()
            .to_string()
            .replace('\'', r"'\''");
        match self.settings.browser.headed {
            true => {
                "Work in the browser window that Sakshi has open, and say when you are done.".into()
            }
            false => format!(
                "Run `sakshi console --project '{folder}'`, open the address that it prints, work in the live view, and say when you are done."
            ),
        }
    }
}

fn active(takeover: &Takeover) -> Failure {
    Code::HumanTakeoverActive.because(format!("The operator has the browser ({}).", takeover.id))
}

pub(crate) fn start(run: &Run, TakeoverStart { reason, tab_id }: TakeoverStart) -> Done {
    let page = run.page(tab_id, 0)?;
    let takeover_id = run.engine.begin_takeover(page.place, reason)?;
    page.session.tell("Page.bringToFront", json!({}));
    Ok(Some(Detail::Takeover {
        takeover_id,
        active: true,
        tell_operator: Some(run.engine.what_to_tell_the_operator()),
    }))
}

pub(crate) fn complete(run: &Run, TakeoverComplete { takeover_id }: TakeoverComplete) -> Done {
    if run
        .engine
        .logins
        .takeover
        .lock()
        .as_ref()
        .is_none_or(|takeover| takeover.id != takeover_id)
    {
        return Err(Code::NotFound
            .because(format!("{takeover_id} is not the active takeover."))
            .then("See ogma_browser_human_takeover_status."));
    }
    run.engine.end_takeover();
    Ok(Some(Detail::Takeover {
        takeover_id,
        active: false,
        tell_operator: None,
    }))
}
