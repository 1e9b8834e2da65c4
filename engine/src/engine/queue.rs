//! The order in which commands run. Each takes its place before its task is spawned, and waits for
//! the earlier ones that may be for the same tab.

use std::time::Duration;

use parking_lot::Mutex;
use sakshi_journal::{
    ClientId, Code, Command, Failure, TabId,
    command::{Argument, Declared, Effect},
};
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::commands::Call;

const ACTION_WAITS: Duration = Duration::from_secs(60);
/// A read then goes ahead, since a stuck action is just when the page needs looking at.
const READ_WAITS: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct Queue(Mutex<Vec<Entry>>);

#[derive(Clone)]
struct Entry {
    aim: Aim,
    entered: Instant,
    ended: CancellationToken,
}

/// What a command is for, as far as that is known before the earlier ones have run.
#[derive(Clone, Copy)]
struct Aim {
    client: Option<ClientId>,
    /// The tab that it names, or else its client's active tab at this moment.
    tab: Option<TabId>,
    reach: Reach,
    /// It may make another tab the active one.
    selects: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Named,
    /// It reads or sets its client's active tab.
    Active,
    /// It may concern any of its client's tabs.
    Any,
}

/// A command's place. Dropping it lets the later ones go.
#[derive(Default)]
pub(super) struct Place {
    earlier: Vec<Entry>,
    acts: bool,
    _ends: Option<DropGuard>,
}

enum Queueing {
    /// It neither waits nor is waited for.
    Skips,
    /// It waits, but a later command may be what it then waits for, or may race it on purpose.
    Follows,
    Holds,
}

impl Queueing {
    fn of(call: &Call, command: &Command, tab: Option<TabId>) -> Self {
        match command {
            // A step runs in the place of its command.
            _ if call.parent.is_some() => Self::Skips,
            Command::Recover(_) => Self::Skips,
            Command::HandleDialog(_) | Command::DialogStatus(_) if call.has_dialog(tab) => {
                Self::Skips
            }
            // These use no tab.
            Command::SendReplay(_)
            | Command::PreviewReplay(_)
            | Command::HistoryToReplay(_)
            | Command::HttpRequest(_)
            | Command::SendSocketMessage(_) => Self::Skips,
            Command::WaitFor(_)
            | Command::WaitForPopup(_)
            | Command::DownloadWait(_)
            | Command::MultipartUpload(_)
            | Command::Matrix(_)
            | Command::Review(_)
            | Command::Retest(_)
            | Command::TraceExport(_) => Self::Follows,
            _ => Self::Holds,
        }
    }
}

impl Aim {
    fn of(call: &Call, command: &mut Command) -> Self {
        let mut argument = None;
        command.visit(&mut |found| {
            if let Argument::Tab(tab) = found {
                argument = Some(*tab);
            }
        });
        let opens_a_tab = matches!(
            command,
            Command::NewTab(_) | Command::ContextCreate(_) | Command::SelectTab(_)
        );
        let (tab, reach) = match argument {
            _ if opens_a_tab => (None, Reach::Active),
            Some(Some(named)) => (Some(named), Reach::Named),
            Some(None) => (call.active_tab(), Reach::Active),
            None => (call.active_tab(), Reach::Any),
        };
        Self {
            client: call.client,
            tab,
            reach,
            selects: opens_a_tab || matches!(command, Command::CloseTab(_)),
        }
    }

    fn may_meet(self, later: Self) -> bool {
        let reaches = [self.reach, later.reach];
        let shares_with_own = reaches.contains(&Reach::Any)
            || later.reach == Reach::Active && (self.reach == Reach::Active || self.selects);
        self.tab.is_some() && self.tab == later.tab
            || self.client == later.client && shares_with_own
    }
}

impl Queue {
    pub fn enter(&self, call: &Call, command: &mut Command) -> Place {
        let mut aim = Aim::of(call, command);
        let named = aim.tab.filter(|_| aim.reach == Reach::Named);
        let queueing = Queueing::of(call, command, named);
        if matches!(queueing, Queueing::Skips) {
            return Place::default();
        }
        let mut entries = self.0.lock();
        entries.retain(|entry| !entry.ended.is_cancelled());
        let changes_active_tab =
            |entry: &Entry| entry.aim.client == aim.client && entry.aim.selects;
        if aim.reach == Reach::Active && entries.iter().any(changes_active_tab) {
            aim.reach = Reach::Any;
        }
        let earlier = entries
            .iter()
            .filter(|entry| entry.aim.may_meet(aim))
            .cloned()
            .collect();
        let ends = matches!(queueing, Queueing::Holds).then(|| {
            let ended = CancellationToken::new();
            entries.push(Entry {
                aim,
                entered: Instant::now(),
                ended: ended.clone(),
            });
            ended.drop_guard()
        });
        Place {
            earlier,
            acts: !matches!(command.effect(), Effect::Observes | Effect::Notes),
            _ends: ends,
        }
    }
}

impl Place {
    /// The limit is for each earlier command, so a long line that moves never times out.
    pub async fn reach_front(&self) -> Result<(), Failure> {
        let limit = if self.acts { ACTION_WAITS } else { READ_WAITS };
        let mut moved_at = None;
        for earlier in &self.earlier {
            let since = moved_at
                .or((!self.acts).then_some(earlier.entered))
                .unwrap_or_else(Instant::now);
            match timeout_at(since + limit, earlier.ended.cancelled()).await {
                Ok(()) => moved_at = Some(Instant::now()),
                Err(_) if self.acts => {
                    return Err(Code::Timeout
                        .because("An earlier action has kept the tab busy for a minute.")
                        .then("Nothing was done. Call again when it has ended."));
                }
                Err(_) => break,
            }
        }
        Ok(())
    }
}
