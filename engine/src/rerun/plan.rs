//! Which of a trace's actions are performed again, and what each did the first time.

use std::collections::HashMap;

use sakshi_journal::{
    ActionId, Code, Command, Failure, Kind, Ref, Seq, TabId, TakeoverId, TraceId,
    command::{ContextCreate, Navigate, OriginPair, WaitFor},
    model::{ActionResult, Detail, Element, PageState},
};
use sakshi_projections::{
    Action, List, Record, Result, Shown, Trace,
    verdict::reproduction::{Polling, Traffic, sent_messages},
};

use crate::resend::swap::mapped_url;

/// What a rerun of a trace will do. Making a plan sends nothing.
pub struct Plan {
    pub trace: Trace,
    pub(super) steps: Vec<Step>,
    /// The first takeover. What a person did is not recorded, so the steps end before it.
    pub takeover: Option<TakeoverId>,
    /// In the order of their first occurrence.
    pub writes: Vec<RepeatedWrite>,
    pub(super) polling: Polling,
    /// The origins that it is aimed at instead of the recorded ones.
    pub(super) map: Vec<OriginPair>,
    pub(super) is_offline: bool,
}

/// What answers the requests of a rerun.
pub enum Against {
    /// The target, at these origins in place of the recorded ones.
    Target(Vec<OriginPair>),
    Record,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Treatment {
    Compared,
    /// In a playback, a step that a person took. It only loads the page at which they ended.
    CatchesUp,
    /// In a playback, a step whose requests no page sent.
    Skipped,
}

/// A request or a message that may change the target, and that the rerun will send again.
pub struct RepeatedWrite {
    /// Masked, as in `POST https://shop.example/cart`.
    pub description: String,
    pub count: usize,
}

pub(super) struct Step {
    pub action: Action,
    pub result: ActionResult,
    pub traffic: Traffic,
    pub treatment: Treatment,
    /// Where the next step begins or, if that is later, where this one's requests end.
    pub end: Seq,
    /// From the start of the step before to this one's end: the time that the page had to get
    /// ready.
    pub elapsed_ms: u64,
    /// Masked.
    pub title: String,
}

impl Plan {
    /// The steps come from `record`, and all that describes them from `shown`.
    pub fn of(record: &Record, shown: &Shown, id: TraceId, against: Against) -> Result<Self> {
        let trace = shown.trace(id)?;
        let is_offline = matches!(against, Against::Record);
        let (map, takeover) = match against {
            Against::Target(map) => (map, first_takeover(record, &trace)?),
            Against::Record => (Vec::new(), None),
        };
        let end = takeover.map_or(trace.to, |(at, _)| at);
        let actions = repeated_actions(record, trace.from, end, is_offline)?;
        let polling = Polling::of(record, trace.from..=end)?;
        let mut steps = Vec::<Step>::new();
        let mut writes = Vec::new();
        for (at, action) in actions.iter().enumerate() {
            let Some((ended, result)) = action.ended.zip(action.result.clone()) else {
                continue;
            };
            let next_start = actions.get(at + 1).map_or(end, |next| next.id.0);
            let traffic = Traffic::of(record, action, next_start)?.ignoring(&polling);
            if let Command::JourneyEnsure(ensure) = &action.command {
                let url = shown.url(&record.journey(ensure.journey_id)?.login_url);
                writes.push(format!("a login at {url}, if its session has ended"));
            } else {
                writes.extend(traffic.writes(shown));
            }
            writes.extend(sent_messages(record, shown, action.id.0..=next_start)?);
            let previous_start = steps.last().map_or(action.time, |step| step.action.time);
            let elapsed_ms = ended.millis_since(previous_start) as u64;
            let title = mapped_words(&map, &title(shown, action, &result));
            let mut action = action.clone();
            let mut treatment = Treatment::Compared;
            if let Some(page) = page_after_takeover(&action) {
                action.command = Command::Navigate(Navigate {
                    url: Some(page.url.clone()),
                    ..Navigate::default()
                });
                treatment = Treatment::CatchesUp;
            } else if is_offline && action.command.needs_no_page() {
                treatment = Treatment::Skipped;
            }
            steps.push(Step {
                title,
                action,
                treatment,
                end: next_start.max(traffic.last_required().map_or(0, |id| id.0 + 1)),
                result,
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
            writes: count_writes(
                writes
                    .iter()
                    .map(|write| mapped_words(&map, write))
                    .collect(),
            ),
            polling,
            map,
            is_offline,
        })
    }

    /// Ends the plan with the state that this action left.
    pub fn end_with(&mut self, record: &Record, id: ActionId) -> Result<()> {
        let action = record.action(id)?;
        let trace = self.trace.trace_id;
        let refuse = |why: String, next: String| Err(Code::InvalidArgument.because(why).then(next));
        let listed = format!("`sakshi log --trace {trace} --kind command` lists its actions.");
        if !(self.trace.from..=self.trace.to).contains(&id.0) {
            return refuse(format!("{id} is not in {trace}."), listed);
        }
        if let Some(parent) = action.parent {
            return refuse(
                format!("{id} is a part of {parent}, which is played as a whole."),
                format!("Give --at {parent}."),
            );
        }
        self.steps.retain(|step| step.action.id <= id);
        if self.steps.iter().all(|step| step.result.page.is_none()) {
            return refuse(format!("{trace} shows no page by {id}."), listed);
        }
        Ok(())
    }

    /// Its id and title, and its time.
    pub fn last_step(&self) -> Option<(String, String)> {
        let Step { action, title, .. } = self.steps.last()?;
        Some((format!("{}, {title}", action.id), action.time.to_string()))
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

fn mapped_words(map: &[OriginPair], text: &str) -> String {
    let words: Vec<_> = text.split(' ').map(|word| mapped_url(map, word)).collect();
    words.join(" ")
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
fn first_takeover(record: &Record, trace: &Trace) -> Result<Option<(Seq, TakeoverId)>> {
    for event in record.events(trace.from..=trace.to)? {
        let event = event?;
        match event.kind {
            Kind::TakeoverStarted { .. } => return Ok(Some((event.seq, TakeoverId(event.seq)))),
            Kind::TakeoverEnded { takeover, .. } => return Ok(Some((event.seq, takeover))),
            _ => {}
        }
    }
    Ok(None)
}

/// The page that the operator handed back with this action.
fn page_after_takeover(action: &Action) -> Option<&PageState> {
    let result = action.result.as_ref()?;
    let hands_back = matches!(
        action.command,
        Command::TakeoverComplete(_) | Command::JourneyResume(_)
    );
    result
        .page
        .as_ref()
        .filter(|page| hands_back && result.failure.is_none() && page.url.starts_with("http"))
}

fn repeated_actions(record: &Record, from: Seq, to: Seq, is_offline: bool) -> Result<Vec<Action>> {
    let mut actions = Vec::<Action>::new();
    for event in record.list(List::Actions, from..=to)? {
        let action = record.action(ActionId(event?.seq))?;
        let Some(result) = action.result.as_ref() else {
            continue;
        };
        let starts_takeover = matches!(
            result.detail,
            Some(Detail::Ensured {
                takeover_id: Some(_),
                ..
            })
        );
        // An action that failed and sent nothing did not affect the target.
        let had_no_effect = || {
            Ok::<_, Failure>(
                result.failure.is_some() && Traffic::of(record, &action, 0)?.is_empty(),
            )
        };
        // An action with a parent is a step of a login, which repeats its own steps.
        if action.parent.is_some()
            || starts_takeover
            || !(is_repeated(record, &action)?
                || is_offline && page_after_takeover(&action).is_some())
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
        Command::Snapshot(_) => Some(action.result.as_ref()?.page.as_ref()?.tab_id),
        _ => None,
    }
}

fn is_repeated(record: &Record, action: &Action) -> Result<bool> {
    Ok(match &action.command {
        Command::Snapshot(snapshot) => snapshot.cursor.is_none(),
        // A wait for a ref cannot be repeated, because only an action records the locator of a ref.
        // That action gets the time of the wait instead.
        Command::WaitFor(wait) => wait
            .target
            .as_ref()
            .is_none_or(|target| target.parse::<Ref>().is_err()),
        // Do not overwrite what the operator has set since, such as a new password.
        Command::SetVariable(set) => record
            .variables()?
            .iter()
            .all(|known| !(known.by_operator && known.variable.name == set.name)),
        Command::NewTab(_)
        | Command::SelectTab(_)
        | Command::CloseTab(_)
        | Command::Navigate(_)
        | Command::Click(_)
        | Command::Fill(_)
        | Command::SelectOption(_)
        | Command::Check(_)
        | Command::PressKey(_)
        | Command::TypeText(_)
        | Command::Focus(_)
        | Command::Hover(_)
        | Command::Scroll(_)
        | Command::Drag(_)
        | Command::Emulate(_)
        | Command::WaitForPopup(_)
        | Command::HandleDialog(_)
        | Command::ExecuteJs(_)
        | Command::FileUpload(_)
        | Command::DownloadWait(_)
        | Command::FormToReplay(_)
        | Command::HistoryToReplay(_)
        | Command::PreviewReplay(_)
        | Command::SendReplay(_)
        | Command::MultipartUpload(_)
        | Command::ContextCreate(_)
        | Command::ContextClose(_)
        | Command::StateCapture(_)
        | Command::StateApply(_)
        | Command::ProfileCapture(_)
        | Command::ProfileApply(_)
        | Command::Matrix(_)
        | Command::Review(_)
        | Command::HttpRequest(_)
        | Command::SendSocketMessage(_)
        | Command::JourneyEnsure(_) => true,
        // These only look, label the record, mend the browser, or need a person.
        Command::LaunchBrowser(_)
        | Command::Recover(_)
        | Command::GetTabs(_)
        | Command::Screenshot(_)
        | Command::DialogStatus(_)
        | Command::GetForms(_)
        | Command::GetSource(_)
        | Command::JourneyRecord(_)
        | Command::JourneyResume(_)
        | Command::TakeoverStart(_)
        | Command::TakeoverComplete(_)
        | Command::TraceStart(_)
        | Command::TraceNote(_)
        | Command::TraceStop(_)
        | Command::TraceExport(_)
        | Command::Retest(_)
        | Command::CreateFinding(_)
        | Command::UpdateFinding(_)
        | Command::MarkUndone(_)
        | Command::SnapshotSave(_) => false,
    })
}

/// As in `click button "Save"`.
fn title(shown: &Shown, action: &Action, result: &ActionResult) -> String {
    let verb = action
        .command
        .tool()
        .trim_start_matches("ogma_")
        .trim_start_matches("browser_");
    let object = match (&action.command, result.elements.first()) {
        (_, Some(Element { locator, .. })) => {
            format!("{} \"{}\"", locator.role, shown.text(&locator.name))
        }
        (Command::Navigate(Navigate { url: Some(url), .. }), _) => shown.url(url),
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
                shown.text(target.as_deref().unwrap_or_default())
            )
        }
        (
            Command::ContextCreate(ContextCreate {
                name: Some(name), ..
            }),
            _,
        ) => shown.text(name),
        _ => String::new(),
    };
    format!("{verb} {object}").trim_end().into()
}
