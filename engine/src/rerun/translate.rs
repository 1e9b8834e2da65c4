//! From a recorded command to one for this run: locators for its refs, and this run's ids for its
//! ids.

use std::{collections::HashMap, fmt::Display, str::FromStr};

use sakshi_journal::{
    Code, Command, ContextId, TabId,
    command::{DownloadWait, Navigate, PopupStep, Snapshot, WaitForPopup},
    model::{Detail, Report},
};
use sakshi_projections::Answer;
use serde_json::{Map, Value, json};

use super::{
    plan::Step,
    runner::{Runner, time_limit_ms},
};

/// What this run has in place of the trace's ids and tokens. Ids name their kind, so one map holds
/// them all.
#[derive(Default)]
pub struct IdMap {
    ids: HashMap<String, String>,
    /// The tab that came with a context, while no recorded tab has taken it.
    pub spare_tabs: HashMap<ContextId, TabId>,
}

impl IdMap {
    pub fn pair<T: Display>(&mut self, old: T, new: T) {
        self.ids.entry(old.to_string()).or_insert(new.to_string());
    }

    pub fn get<T: Display + FromStr>(&self, old: T) -> Option<T> {
        self.ids.get(&old.to_string())?.parse().ok()
    }

    pub fn is_taken(&self, new: impl Display) -> bool {
        let new = new.to_string();
        self.ids.values().any(|taken| *taken == new)
    }

    /// Pairs whatever the two runs of one step made.
    pub fn learn(&mut self, old: &Report, new: &Report) {
        if let Some((old, new)) = old.page.as_ref().zip(new.page.as_ref()) {
            self.pair(old.context_id, new.context_id);
            self.pair(old.tab_id, new.tab_id);
        }
        if let Some((old, new)) = old.popup.zip(new.popup) {
            self.pair(old, new);
        }
        if let Some((old, new)) = old.download.zip(new.download) {
            self.pair(old, new);
        }
        for (old, new) in created_ids(old).into_iter().zip(created_ids(new)) {
            self.pair(old, new);
        }
    }

    /// An id that is not in the map, such as a profile from before the trace, is kept.
    fn substitute(&self, id: &mut Value) {
        match id {
            Value::String(old) => self
                .ids
                .get(old)
                .into_iter()
                .for_each(|new| old.clone_from(new)),
            Value::Array(ids) => ids.iter_mut().for_each(|id| self.substitute(id)),
            _ => {}
        }
    }
}

fn created_ids(report: &Report) -> Vec<String> {
    match &report.detail {
        Some(Detail::Session { session_id }) => vec![session_id.to_string()],
        Some(Detail::Preview {
            confirmation_token, ..
        }) => vec![confirmation_token.clone()],
        Some(Detail::StateCaptured { auth_state_id, .. }) => vec![auth_state_id.to_string()],
        Some(Detail::ProfileCaptured { profile_id, .. }) => vec![profile_id.to_string()],
        Some(Detail::Download { download_id }) => vec![download_id.to_string()],
        Some(Detail::Matrix { rows, .. }) => rows
            .iter()
            .map(|row| row.ogma_history_id.to_string())
            .collect(),
        _ => Vec::new(),
    }
}

impl Runner<'_> {
    /// Commands name the same things by the same fields, so this works on their JSON form.
    pub async fn translate(&mut self, step: &Step) -> Answer<Command> {
        let mut command = match step.action.command.clone() {
            Command::Snapshot(_) => json!(Command::from(Snapshot::default())),
            Command::DownloadWait(wait) => {
                let download_id = wait.download_id.filter(|id| self.id_map.get(*id).is_some());
                json!(Command::from(DownloadWait {
                    download_id,
                    ..wait
                }))
            }
            other => json!(other),
        };
        if let Some(arguments) = command["arguments"].as_object_mut() {
            use_locators(arguments, step);
            self.fill_in_tab_and_context(arguments, step).await?;
            let is_id = |field: &str| {
                field.ends_with("_id") || field.ends_with("_ids") || field.ends_with("_token")
            };
            arguments
                .iter_mut()
                .filter(|(field, _)| is_id(field))
                .for_each(|(_, id)| self.id_map.substitute(id));
        }
        serde_json::from_value(command)
            .map_err(|cause| Code::Internal.because(format!("The step is lost: {cause}.")))
    }

    /// Names the tab and the context that the step had by default, and opens them if this is their
    /// first use.
    async fn fill_in_tab_and_context(
        &mut self,
        arguments: &mut Map<String, Value>,
        step: &Step,
    ) -> Answer<()> {
        let (now, page) = (self.now().await?, step.report.page.as_ref());
        let tab = match (&step.action.command, page) {
            (
                Command::WaitForPopup(WaitForPopup {
                    action: PopupStep::Wait,
                    ..
                }),
                Some(popup),
            ) => super::tabs::tab_context_and_opener(&now, popup.tab_id)?.1,
            _ => page.map(|page| page.tab_id),
        };
        let context = match &step.report.detail {
            Some(Detail::Sent {
                ogma_history_id, ..
            }) => now.exchange(*ogma_history_id)?.context,
            _ if arguments.get("isolated") == Some(&Value::Bool(true)) => None,
            _ => page.map(|page| page.context_id),
        };
        drop(now);
        for (field, usual) in [("tab_id", json!(tab)), ("context_id", json!(context))] {
            arguments
                .get_mut(field)
                .filter(|given| given.is_null())
                .into_iter()
                .for_each(|id| *id = usual.clone());
        }
        let id = |field: &str| {
            arguments
                .get(field)
                .and_then(Value::as_str)
                .unwrap_or_default()
        };
        for context in ["context_id", "clone_from_context_id"]
            .into_iter()
            .filter_map(|field| id(field).parse().ok())
        {
            self.open_context(context).await?;
        }
        if let Some(tab) = id("tab_id")
            .parse()
            .ok()
            .or(tab.filter(|tab| tab.0 < step.action.id.0))
        {
            let leaves_at_once = matches!(
                step.action.command,
                Command::Navigate(Navigate { url: Some(_), .. })
            );
            self.open_tab(tab, step, !leaves_at_once).await?;
        }
        Ok(())
    }
}

fn use_locators(arguments: &mut Map<String, Value>, step: &Step) {
    let elements = &step.report.elements;
    let ends = [
        ("element_ref", "locator", elements.first()),
        ("to_element_ref", "to_locator", elements.last()),
    ];
    for (by_ref, by_locator, element) in ends {
        if let Some(element) =
            element.filter(|_| arguments.get(by_ref).is_some_and(Value::is_string))
        {
            arguments.extend([
                (by_ref.into(), Value::Null),
                (by_locator.into(), json!(element.locator)),
            ]);
        }
    }
    arguments.shift_remove("snapshot_id");
    if let Some(timeout) = arguments
        .get_mut("timeout_ms")
        .filter(|_| !elements.is_empty())
    {
        *timeout = timeout
            .as_u64()
            .unwrap_or(0)
            .max(time_limit_ms(step.elapsed_ms))
            .into();
    }
}
