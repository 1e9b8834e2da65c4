//! Which of a trace's actions are performed again, and what each did the first time.

use std::collections::BTreeMap;

use sakshi_journal::{command::*, model::*, *};
use sakshi_projections::{Action, Answer, List, Projection, Trace};

use super::traffic::Traffic;
use crate::output::plain;

pub struct Plan {
    pub trace: Trace,
    pub steps: Vec<Step>,
    /// The first takeover. What a person did is not recorded, so the steps end before it.
    pub takeover: Option<TakeoverId>,
    writes: Vec<String>,
}

pub struct Step {
    pub action: Action,
    pub report: Report,
    pub traffic: Traffic,
    /// From the start of the step before to this one's end: the time that the page had to get
    /// ready.
    pub lead_ms: u64,
    /// Masked.
    pub title: String,
}

impl Plan {
    pub fn of(now: &Projection, id: TraceId) -> Answer<Self> {
        let trace = now.trace(id)?;
        let takeover = first_takeover(now, &trace)?;
        let end = takeover.map_or(trace.to, |(at, _)| at);
        let actions = repeated_actions(now, trace.from, end)?;
        let (mut steps, mut writes) = (Vec::<Step>::new(), Vec::new());
        for (at, action) in actions.iter().enumerate() {
            let Some((ended, report)) = action.outcome.clone() else {
                continue;
            };
            let traffic = Traffic::of(
                now,
                action,
                actions.get(at + 1).map_or(end, |next| next.id.0),
            )?;
            if let Command::JourneyEnsure(ensure) = &action.command {
                let url = now.shown_url(&now.journey(ensure.journey_id)?.login_url);
                writes.push(format!("a login at {url}, if its session has ended"));
            } else {
                writes.extend(traffic.writes());
            }
            let lead_ms = ended.millis_since(
                steps
                    .last()
                    .map_or(action.time, |before| before.action.time),
            ) as u64;
            steps.push(Step {
                title: title(now, action, &report),
                action: action.clone(),
                report,
                traffic,
                lead_ms,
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
            writes,
        })
    }

    pub fn announcement(&self) -> String {
        let mut counts = BTreeMap::<&str, (usize, usize)>::new();
        for (at, write) in self.writes.iter().enumerate() {
            counts.entry(write).or_insert((at, 0)).1 += 1;
        }
        let mut writes = Vec::from_iter(counts);
        writes.sort_by_key(|(_, (first, _))| *first);
        let Trace { trace_id, name, .. } = &self.trace;
        let mut lines = vec![format!(
            "Rerun of {trace_id} \"{name}\": {} steps.",
            self.steps.len()
        )];
        lines.push(
            if writes.is_empty() {
                "It repeats no writes."
            } else {
                "It repeats these writes:"
            }
            .into(),
        );
        lines.extend(writes.into_iter().map(|(write, (_, count))| match count {
            1 => format!("  {write}"),
            _ => format!("  {write} ({count} times)"),
        }));
        lines.extend(
            self.takeover
                .map(|id| format!("It stops at {id}, where a person had the browser.")),
        );
        lines.iter().map(|line| plain(line) + "\n").collect()
    }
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
        let hands_over = matches!(
            report.detail,
            Some(Detail::Ensured {
                takeover_id: Some(_),
                ..
            })
        );
        // An attempt that failed and sent nothing was only the agent finding its way.
        let was_idle = || {
            Ok::<_, Failure>(report.failure.is_some() && Traffic::of(now, &action, 0)?.is_empty())
        };
        // A login's steps come with the login.
        if action.parent.is_some() || hands_over || !is_repeated(now, &action)? || was_idle()? {
            continue;
        }
        // Of several looks at one page, the last is the one that the agent went on from.
        actions.pop_if(|last| looked_at(last).is_some() && looked_at(last) == looked_at(&action));
        actions.push(action);
    }
    Ok(actions)
}

fn looked_at(action: &Action) -> Option<TabId> {
    matches!(action.command, Command::Snapshot(_))
        .then(|| Some(action.report()?.page.as_ref()?.tab_id))?
}

fn is_repeated(now: &Projection, action: &Action) -> Answer<bool> {
    Ok(match &action.command {
        Command::Snapshot(snapshot) => snapshot.cursor.is_none(),
        // A ref has no locator until it is acted on, and that action waits as long instead.
        Command::WaitFor(wait) => wait
            .target
            .as_ref()
            .is_none_or(|target| target.parse::<Ref>().is_err()),
        // What the operator has set since, such as a new password, stands.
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
