//! Which of a trace's actions are performed again, and what each did the first time.

use std::collections::HashMap;

use sakshi_journal::{
    ActionId, Code, Command, Failure, Kind, Ref, Seq, TabId, TakeoverId, TraceId,
    command::{ContextCreate, Effect, Navigate, WaitFor},
    model::{Detail, Element, Report},
};
use sakshi_projections::{Action, Answer, List, Projection, Trace};

use super::traffic::Traffic;

/// What a rerun of a trace will do. Making a plan sends nothing.
pub struct Plan {
    pub trace: Trace,
    pub(super) steps: Vec<Step>,
    /// The first takeover. What a person did is not recorded, so the steps end before it.
    pub takeover: Option<TakeoverId>,
    /// In the order of their first occurrence.
    pub writes: Vec<RepeatedWrite>,
}

/// A request that may change the target, and that the rerun will send again.
pub struct RepeatedWrite {
    /// Masked, as in `POST https://shop.example/cart`.
    pub description: String,
    pub count: usize,
}

pub(super) struct Step {
    pub action: Action,
    pub report: Report,
    pub traffic: Traffic,
    /// From the start of the step before to this one's end: the time that the page had to get
    /// ready.
    pub elapsed_ms: u64,
    /// Masked.
    pub title: String,
}

impl Plan {
    pub fn of(now: &Projection, id: TraceId) -> Answer<Self> {
        let trace = now.trace(id)?;
        let takeover = first_takeover(now, &trace)?;
        let end = takeover.map_or(trace.to, |(at, _)| at);
        let actions = repeated_actions(now, trace.from, end)?;
        let mut steps = Vec::<Step>::new();
        let mut writes = Vec::new();
        for (at, action) in actions.iter().enumerate() {
            let Some((ended, report)) = action.outcome.clone() else {
                continue;
            };
            let next_start = actions.get(at + 1).map_or(end, |next| next.id.0);
            let traffic = Traffic::of(now, action, next_start)?;
            if let Command::JourneyEnsure(ensure) = &action.command {
                let url = now.shown_url(&now.journey(ensure.journey_id)?.login_url);
                writes.push(format!("a login at {url}, if its session has ended"));
            } else {
                writes.extend(traffic.writes());
            }
            let previous_start = steps.last().map_or(action.time, |step| step.action.time);
            let elapsed_ms = ended.millis_since(previous_start) as u64;
            steps.push(Step {
                title: title(now, action, &report),
                action: action.clone(),
                report,
                traffic,
                elapsed_ms,
            });
        }
        if steps.is_empty() && takeover.is_none() {
            return Err(Code::InvalidArgument
                .because(format!(
                    "{id} holds no action that could be performed again."
                ))
                .then("`sakshi log --kind trace_started` lists the traces."));
        }
        Ok(Self {
            trace,
            steps,
            takeover: takeover.map(|(_, id)| id),
            writes: count_writes(writes),
        })
    }

    pub fn step_count(&self) -> usize {
        self.steps.len()
    }

    /// Whether the rerun needs the permission to run scripts.
    pub fn runs_scripts(&self) -> bool {
        self.steps
            .iter()
            .any(|step| matches!(step.action.command, Command::ExecuteJs(_)))
    }
}

fn count_writes(descriptions: Vec<String>) -> Vec<RepeatedWrite> {
    let mut writes = Vec::new();
    let mut indexes = HashMap::new();
    for description in descriptions {
        let index = *indexes.entry(description.clone()).or_insert(writes.len());
        if index == writes.len() {
            writes.push(RepeatedWrite {
                description,
                count: 0,
            });
        }
        writes[index].count += 1;
    }
    writes
}

/// Where the first takeover shows in the trace. One that began before the trace shows by its end.
fn first_takeover(now: &Projection, trace: &Trace) -> Answer<Option<(Seq, TakeoverId)>> {
    for event in now.view().events(trace.from..=trace.to)? {
        let event = event?;
        match event.kind {
            Kind::TakeoverStarted { .. } => return Ok(Some((event.seq, TakeoverId(event.seq)))),
            Kind::TakeoverEnded { takeover } => return Ok(Some((event.seq, takeover))),
            _ => {}
        }
    }
    Ok(None)
}

fn repeated_actions(now: &Projection, from: Seq, to: Seq) -> Answer<Vec<Action>> {
    let mut actions = Vec::<Action>::new();
    for event in now.list(List::Actions, from..=to)? {
        let action = now.action(ActionId(event?.seq))?;
        let Some(report) = action.report() else {
            continue;
        };
        let starts_takeover = matches!(
            report.detail,
            Some(Detail::Ensured {
                takeover_id: Some(_),
                ..
            })
        );
        // An action that failed and sent nothing did not affect the target.
        let had_no_effect = || {
            Ok::<_, Failure>(report.failure.is_some() && Traffic::of(now, &action, 0)?.is_empty())
        };
        // An action with a parent is a step of a login, which repeats its own steps.
        if action.parent.is_some()
            || starts_takeover
            || !is_repeated(now, &action)?
            || had_no_effect()?
        {
            continue;
        }
        // Of consecutive snapshots of one tab, only the last is kept: the agent acted on it.
        actions.pop_if(|last| {
            snapshot_tab(last).is_some() && snapshot_tab(last) == snapshot_tab(&action)
        });
        actions.push(action);
    }
    Ok(actions)
}

fn snapshot_tab(action: &Action) -> Option<TabId> {
    match action.command {
        Command::Snapshot(_) => Some(action.report()?.page.as_ref()?.tab_id),
        _ => None,
    }
}

fn is_repeated(now: &Projection, action: &Action) -> Answer<bool> {
    Ok(match &action.command {
        Command::Snapshot(snapshot) => snapshot.cursor.is_none(),
        // A wait for a ref cannot be repeated, because only an action records the locator of a ref.
        // That action gets the time of the wait instead.
        Command::WaitFor(wait) => wait
            .target
            .as_ref()
            .is_none_or(|target| target.parse::<Ref>().is_err()),
        // Do not overwrite what the operator has set since, such as a new password.
        Command::SetVariable(set) => now
            .variables()?
            .iter()
            .all(|known| !(known.by_operator && known.variable.name == set.name)),
        Command::WaitForPopup(_)
        | Command::DownloadWait(_)
        | Command::StateCapture(_)
        | Command::ProfileCapture(_) => true,
        Command::TakeoverStart(_) => false,
        other => matches!(other.effect(), Effect::Acts | Effect::RunsScript),
    })
}

/// As in `click button "Save"`.
fn title(now: &Projection, action: &Action, report: &Report) -> String {
    let verb = action
        .command
        .tool()
        .trim_start_matches("ogma_")
        .trim_start_matches("browser_");
    let object = match (&action.command, report.elements.first()) {
        (_, Some(Element { locator, .. })) => {
            format!("{} \"{}\"", locator.role, now.mask(&locator.name))
        }
        (Command::Navigate(Navigate { url: Some(url), .. }), _) => now.shown_url(url),
        (
            Command::Navigate(Navigate {
                history: Some(step),
                ..
            }),
            _,
        ) => step.to_string(),
        (
            Command::WaitFor(WaitFor {
                condition, target, ..
            }),
            _,
        ) => {
            format!(
                "{condition} {}",
                now.mask(target.as_deref().unwrap_or_default())
            )
        }
        (
            Command::ContextCreate(ContextCreate {
                name: Some(name), ..
            }),
            _,
        ) => now.mask(name),
        _ => String::new(),
    };
    format!("{verb} {object}").trim_end().into()
}
