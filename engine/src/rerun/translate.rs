//! From a recorded command to one for this run: locators for its refs, and this run's ids for its
//! ids.

use sakshi_journal::{
    Code, Command, ContextId, IdKind, JourneyId, TabId,
    command::{
        Argument, Declared, Navigate, PopupStep, ProfileApply, Snapshot, StateApply, TextUse,
        WaitForPopup,
    },
    model::Detail,
};
use sakshi_projections::{Record, Result};

use super::{
    plan::Step,
    runner::{Runner, time_limit_ms},
    tabs::tab_context_and_opener,
};
use crate::{
    commands::{MappedJourney, mapped_journey},
    resend::swap::mapped_url,
};

impl Runner<'_> {
    pub async fn translate(&mut self, step: &Step) -> Result<Command> {
        let mut command = step.action.command.clone();
        match &mut command {
            Command::Snapshot(snapshot) => *snapshot = Snapshot::default(),
            Command::DownloadWait(wait) => {
                wait.download_id = wait
                    .download_id
                    .filter(|id| self.id_map.get(id.0).is_some());
            }
            _ => {}
        }
        use_locators(&mut command, step);
        if let Command::JourneyEnsure(ensure) = &mut command {
            ensure.journey_id = self.journey_here(ensure.journey_id).await?;
        }
        self.open_tab_and_contexts(&mut command, step).await?;
        let is_password = step
            .result
            .elements
            .first()
            .is_some_and(|element| element.password);
        // An id that is not in the map, such as a profile from before the trace, is kept.
        command.visit(&mut |argument| match argument {
            Argument::Id(IdKind::Element, _) => {}
            Argument::Id(_, id) => *id = self.id_map.get(*id).unwrap_or(*id),
            Argument::Text(TextUse::Confirmation, token) => {
                if let Some(new) = self.id_map.token(token) {
                    token.clone_from(new);
                }
            }
            // A single key is no id, and a password is never one.
            Argument::Text(TextUse::Key, _) => {}
            Argument::Text(TextUse::Typed, _) if is_password => {}
            Argument::Text(_, text) | Argument::Header { value: text, .. } => {
                *text = self.text_here(text)
            }
            Argument::Field { name, value } => {
                let renamed = self.text_here(&format!("{name}={value}"));
                if let Some(new) = renamed.strip_prefix(&format!("{name}=")) {
                    *value = new.into();
                }
            }
            Argument::Tab(_)
            | Argument::Context(_)
            | Argument::Target(_)
            | Argument::Timeout(_) => {}
        });
        Ok(command)
    }

    /// Says so if the command names an object of the first run, for which this run has made none.
    pub fn lacks_object(&self, command: &mut Command) -> Option<String> {
        let renaming = self.renaming.lock();
        let mut reason = None;
        command.visit(&mut |argument| {
            if let Argument::Text(_, text) = argument
                && let Some(object) = renaming.unmapped_in(text)
            {
                reason = Some(format!(
                    "This run made nothing in place of {} {}.",
                    object.kind, object.id
                ));
            }
        });
        reason
    }

    /// With this run's origin, ids and tokens.
    pub fn text_here(&self, text: &str) -> String {
        mapped_url(&self.plan.map, &self.renaming.lock().apply(text))
    }

    async fn journey_here(&self, id: JourneyId) -> Result<JourneyId> {
        let mapped = mapped_journey(&self.record().await?, id, &self.plan.map)?;
        match mapped {
            MappedJourney::Known(id) => Ok(id),
            MappedJourney::New(journey) => match self.execute(*journey).await?.detail {
                Some(Detail::Journey { journey_id }) => Ok(journey_id),
                _ => {
                    Err(Code::Internal.because("The journey was not recorded for the new origin."))
                }
            },
        }
    }

    /// Names the tab and the context that the step had by default, and opens them if this is their
    /// first use.
    async fn open_tab_and_contexts(&mut self, command: &mut Command, step: &Step) -> Result<()> {
        let record = self.record().await?;
        let default_tab = default_tab(&record, step)?;
        let default_context = default_context(&record, step)?;
        drop(record);
        // A tab that is younger than the step was opened by it.
        let mut tab = default_tab.filter(|tab| tab.0 < step.action.id.0);
        let mut contexts = Vec::new();
        command.visit(&mut |argument| match argument {
            Argument::Tab(given) => *given = given.or(default_tab),
            Argument::Context(given) => *given = given.or(default_context),
            Argument::Id(IdKind::Tab, id) => tab = Some(TabId(*id)),
            Argument::Id(IdKind::Context, id) => contexts.push(ContextId(*id)),
            _ => {}
        });
        for context in contexts {
            self.open_context(context).await?;
        }
        if let Some(tab) = tab {
            let leaves_at_once =
                matches!(command, Command::Navigate(Navigate { url: Some(_), .. }));
            self.open_tab(tab, step, !leaves_at_once).await?;
        }
        Ok(())
    }
}

fn default_tab(record: &Record, step: &Step) -> Result<Option<TabId>> {
    let Some(page) = &step.result.page else {
        return Ok(None);
    };
    match step.action.command {
        // Its result is the popup, and it ran in the popup's opener.
        Command::WaitForPopup(WaitForPopup {
            action: PopupStep::Wait,
            ..
        }) => Ok(tab_context_and_opener(record, page.tab_id)?.1),
        _ => Ok(Some(page.tab_id)),
    }
}

fn default_context(record: &Record, step: &Step) -> Result<Option<ContextId>> {
    if let Some(Detail::Sent {
        ogma_history_id, ..
    }) = step.result.detail
    {
        return Ok(record.exchange(ogma_history_id)?.context);
    }
    Ok(match step.action.command {
        Command::StateApply(StateApply {
            isolated: Some(true),
            ..
        })
        | Command::ProfileApply(ProfileApply {
            isolated: Some(true),
            ..
        }) => None,
        _ => step.result.page.as_ref().map(|page| page.context_id),
    })
}

fn use_locators(command: &mut Command, step: &Step) {
    let elements = &step.result.elements;
    command.visit(&mut |argument| match argument {
        Argument::Target(target) => {
            target.snapshot_id = None;
            if let Some(element) = elements.first()
                && target.element_ref.take().is_some()
            {
                target.locator = Some(element.locator.clone());
            }
        }
        Argument::Timeout(timeout) if !elements.is_empty() => {
            *timeout = Some(timeout.unwrap_or(0).max(time_limit_ms(step.elapsed_ms)));
        }
        _ => {}
    });
    if let Command::Drag(drag) = command
        && let Some(element) = elements.last()
        && drag.to_element_ref.take().is_some()
    {
        drag.to_locator = Some(element.locator.clone());
    }
}
