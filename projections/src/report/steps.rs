//! The steps that led to a request, in words. Each names its event.

use sakshi_journal::{ActionId, Command, Kind, command::Navigate};

use super::{ReportModel, rows::action_words};
use crate::{Action, Exchange, List, Result, VerdictRow, verdict::cause::Cause};

const MAX_STEPS: usize = 12;
/// How many actions back the opening of the page is looked for.
const ACTIONS_BACK: usize = 500;

impl ReportModel<'_> {
    /// For a row of an access check, they begin with the original user's.
    pub(super) fn steps_to(
        &self,
        exchange: &Exchange,
        verdict: Option<&VerdictRow>,
    ) -> Result<Vec<String>> {
        let Some(verdict) = verdict else {
            return self.steps_of_sender(exchange);
        };
        let mut steps = Vec::new();
        if self.range.contains(&verdict.entry_id.0) {
            steps = self.steps_of_sender(&self.shown.exchange(verdict.entry_id)?)?;
        }
        let how = match verdict.row.profile_id {
            Some(_) => format!("with the credentials of {}", verdict.row.name),
            None => "with no credentials".into(),
        };
        let request = match steps.is_empty() {
            true => self.request_line(exchange)?,
            false => "the same request".into(),
        };
        steps.push(format!("Send {request} {how}. {}", outcome(exchange)));
        Ok(steps)
    }

    fn steps_of_sender(&self, exchange: &Exchange) -> Result<Vec<String>> {
        let user = self.shown.sender(&exchange.request)?.sent_as;
        let mut steps = Vec::from_iter(user.map(|name| format!("Log in as {name}.")));
        let actions = self.actions_to(exchange)?;
        let left_out = actions.len().saturating_sub(MAX_STEPS);
        for (at, action) in actions.iter().enumerate() {
            if at == 0 || at > left_out {
                steps.push(self.step(action));
            } else if at == 1 {
                steps.push(format!(
                    "({left_out} more steps, from {} on, are in the timeline.)",
                    action.id
                ));
            }
        }
        let verb = if actions.is_empty() {
            "Send"
        } else {
            "That sends"
        };
        let request = self.request_line(exchange)?;
        steps.push(format!("{verb} {request}. {}", outcome(exchange)));
        Ok(steps)
    }

    fn request_line(&self, exchange: &Exchange) -> Result<String> {
        let url = self.shown.exchange_url(exchange)?;
        Ok(format!("{} {url}", exchange.method))
    }

    /// What was done in the tab from when a page was opened by its address, if that caused the
    /// request.
    fn actions_to(&self, exchange: &Exchange) -> Result<Vec<Action>> {
        let shown = self.shown;
        let fetch = shown.fetch_of(exchange.id)?.map(|fetch| fetch.kind);
        let Some(Kind::Fetch {
            place, evidence, ..
        }) = fetch
        else {
            return Ok(Vec::new());
        };
        let is_caused = Cause::of(shown, evidence)?.is_caused();
        let Some(cause) = evidence
            .action
            .filter(|id| is_caused && self.range.contains(&id.0))
        else {
            return Ok(Vec::new());
        };
        let mut actions = Vec::new();
        let earlier = shown.list(List::Actions, *self.range.start()..=cause.0)?;
        for event in earlier.rev().take(ACTIONS_BACK) {
            let action = shown.action(ActionId(event?.seq))?;
            let is_in_tab = action.result.as_ref().is_some_and(|result| {
                let tab = result.page.as_ref().map(|page| page.tab_id);
                result.failure.is_none() && tab == Some(place.tab)
            });
            if action.id != cause
                && !(is_in_tab && action.parent.is_none() && acts_on_page(&action.command))
            {
                continue;
            }
            let opens_page = matches!(
                action.command,
                Command::Navigate(Navigate { url: Some(_), .. })
                    | Command::NewTab(_)
                    | Command::JourneyEnsure(_)
            );
            actions.push(action);
            if opens_page {
                break;
            }
        }
        actions.reverse();
        Ok(actions)
    }

    pub(crate) fn step(&self, action: &Action) -> String {
        let tool = action.command.tool();
        let verb = match action.command {
            Command::Navigate(Navigate { url: Some(_), .. }) => "Open".into(),
            Command::Fill(_) => "Fill".into(),
            Command::JourneyEnsure(_) => "Log in by".into(),
            _ => {
                let name = tool
                    .trim_start_matches("ogma_")
                    .trim_start_matches("browser_");
                name[..1].to_uppercase() + &name[1..].replace('_', " ")
            }
        };
        let words: Vec<_> = [verb].into_iter().chain(action_words(action)).collect();
        format!("{} ({}).", words.join(" "), action.id)
    }
}

/// Whether it may change what a tab shows.
pub(super) fn acts_on_page(command: &Command) -> bool {
    command.effect().acts() && !command.needs_no_page()
}

fn outcome(exchange: &Exchange) -> String {
    match exchange.status {
        Some(status) => format!("It was answered with {status} ({}).", exchange.id),
        None => format!("It got no answer ({}).", exchange.id),
    }
}
