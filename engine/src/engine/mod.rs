//! The command loop: it starts on a journal, runs each command that is committed to it, and stops.

mod learning;
mod queue;
mod recovery;

use std::{collections::HashMap, ops::Range, sync::Arc, time::Duration};

use parking_lot::Mutex;
use sakshi_journal::{
    ActionId, Code, ContextId, Draft, Failure, Instruction, Journal, Kind, Seq, Time, kind,
    model::{Authority, Launch, TakeoverEnd},
};
use sakshi_projections::{Record, Redactor};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    browser::{Recorder, profile::sweep_profiles},
    commands::{Call, ServerState},
    gate::Gate,
    identity::live::{LiveInput, LiveView, WatchedTab},
    proxy::{Proxy, WriteGuard},
    settings::CheckedSettings,
};

/// How long a stop waits for the browser to give its cookies.
const LAST_COOKIES_TIMEOUT: Duration = Duration::from_secs(1);

/// Runs the journal's commands. It says what happened only by appending events.
pub struct Engine {
    server: Arc<ServerState>,
    running: Mutex<HashMap<ActionId, CancellationToken>>,
    queue: queue::Queue,
    /// The running commands and the removal of old profiles. A stop waits for them.
    tasks: TaskTracker,
    stopping: CancellationToken,
}

impl Engine {
    /// Records the start, closes what a crash left open, and follows the journal from then on.
    pub async fn start(
        journal: Journal,
        redactor: Redactor,
        checked: CheckedSettings,
        launch: &Launch,
    ) -> Result<Arc<Self>, Failure> {
        let CheckedSettings {
            settings,
            policy,
            port,
        } = checked;
        let mut instructions = journal.follow();
        let past = Record::of(journal.store())?;
        journal.append(Draft::started(
            &settings.wire.scope,
            settings.permissions,
            launch,
        ));
        recovery::close_what_a_crash_left(&journal, &past)?;
        let proxy = Proxy::new(journal.clone(), policy, &authority(&journal)?)?;
        let server = ServerState::new(settings, Recorder { journal, proxy }, redactor)?;
        if let Some(port) = port {
            server.listen(port)?;
        }
        let engine = Arc::new(Self {
            server: Arc::new(server),
            running: Mutex::default(),
            queue: queue::Queue::default(),
            tasks: TaskTracker::new(),
            stopping: CancellationToken::new(),
        });
        engine
            .tasks
            .spawn_blocking(|| sweep_profiles(&std::env::temp_dir()));

        let learning = learning::learn_while_idle(engine.server.clone());
        tokio::spawn(engine.stopping.clone().run_until_cancelled_owned(learning));
        let proxy = engine.server.recorder.proxy.clone();
        let windows = async move { proxy.gate().follow_windows().await };
        tokio::spawn(engine.stopping.clone().run_until_cancelled_owned(windows));
        let follower = engine.clone();
        let follow = async move {
            while let Some(instruction) = instructions.recv().await {
                follower.follow(instruction);
            }
        };
        tokio::spawn(engine.stopping.clone().run_until_cancelled_owned(follow));
        engine.journal().flush().await?;
        Ok(engine)
    }

    fn journal(&self) -> &Journal {
        &self.server.recorder.journal
    }

    /// Instructions arrive here one at a time, in the journal's order.
    fn follow(self: &Arc<Self>, instruction: Instruction) {
        match instruction {
            Instruction::Run(id) => self.spawn_command(id),
            Instruction::Abandon(id) => {
                let failure = Code::JournalUnavailable
                    .because("The journal failed, so the command was not run.");
                self.close_unrun(id, failure);
            }
            Instruction::Cancel(id) => {
                if let Some(cancellation) = self.running.lock().get(&id) {
                    cancellation.cancel();
                }
            }
        }
    }

    fn close_unrun(&self, id: ActionId, failure: Failure) {
        self.journal().record_outcome(id, &failure.into());
    }

    fn spawn_command(self: &Arc<Self>, id: ActionId) {
        let (call, mut command) = match Call::load(self.server.clone(), id) {
            Ok(loaded) => loaded,
            Err(failure) => return self.close_unrun(id, failure),
        };
        let place = self.queue.enter(&call, &mut command);
        // A step ends with the command that it belongs to.
        let mut running = self.running.lock();
        let cancellation = match call.parent.map(|parent| running.get(&parent)) {
            None => self.stopping.child_token(),
            Some(Some(parent)) => parent.child_token(),
            Some(None) => {
                return self.close_unrun(id, Code::Cancelled.because("Its command had ended."));
            }
        };
        running.insert(id, cancellation.clone());
        let engine = self.clone();
        self.tasks.spawn(async move {
            call.execute(command, place.reach_front(), &cancellation)
                .await;
            engine.running.lock().remove(&id);
            cancellation.cancel();
        });
    }

    /// Ends every command, the browser and all traffic, and records the stop.
    pub async fn shutdown(&self) {
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
        self.server.takeovers.end_any(TakeoverEnd::ServerEnded);
        if let Some(browser) = self.server.browser() {
            let contexts: Vec<ContextId> = browser.state().contexts.keys().copied().collect();
            let recordings = contexts.into_iter().map(|id| browser.record_cookies(id));
            let all_recorded = futures_util::future::join_all(recordings);
            tokio::time::timeout(LAST_COOKIES_TIMEOUT, all_recorded)
                .await
                .ok();
            browser.close().await;
        }
        self.server.stop_listening();
        self.server.recorder.proxy.shutdown().await;
        // A command that arrived as the engine stopped was never begun.
        if let Ok(state) = self.server.read().await.and_then(|record| record.state()) {
            for action in state.open_actions {
                let failure = Code::Cancelled.because("The server stopped before the command ran.");
                self.close_unrun(action, failure);
            }
        }
        self.journal().append(Kind::Stopped {});
    }

    pub(crate) fn gate(&self) -> &Gate {
        self.server.recorder.proxy.gate()
    }

    /// Resolves when the operator has told the server to stop.
    pub async fn stop_asked(&self) {
        self.gate().stop_asked().await;
    }

    /// Records new terms, and goes on under them with the same tabs and logins.
    pub(crate) fn reload(&self, checked: CheckedSettings, launch: &Launch) {
        let CheckedSettings {
            settings, policy, ..
        } = checked;
        self.journal().append(Draft::reloaded(
            &settings.wire.scope,
            settings.permissions,
            launch,
        ));
        self.server.recorder.proxy.replace_policy(policy);
        self.server.replace_settings(settings);
    }

    /// Keeps the browser from one of Sakshi's own loopback ports, whatever the scope.
    pub fn forbid_port(&self, port: u16) {
        self.server.recorder.proxy.forbid_port(port);
    }

    pub(crate) fn guard_writes(&self, guard: WriteGuard) {
        self.server.recorder.proxy.guard_writes(guard);
    }

    /// In a playback, moves the record and the pages' clock on to a step.
    pub(crate) fn begin_recorded_step(
        &self,
        step: Range<Seq>,
        context: Option<ContextId>,
        time: Time,
    ) {
        if let Some(playback) = self.server.recorder.proxy.playback() {
            playback.begin_step(step, context);
        }
        if let Some(browser) = self.server.browser() {
            browser.advance_clock(time);
        }
    }

    /// Waits briefly for a picture newer than `after`. There is no view while no tab is open.
    pub async fn live_view(&self, after: u64) -> Option<LiveView> {
        // The tab can close, or another can take its place, while its picture is awaited.
        let mut view = match self.watched_tab().ok()?.view(after).await {
            Some(view) => view,
            None => self.watched_tab().ok()?.view(after).await?,
        };
        view.url = self.server.shown().await.ok()?.url(&view.url);
        Some(view)
    }

    pub async fn live_input(&self, input: LiveInput) -> Result<(), Failure> {
        self.watched_tab()?.send(input).await
    }

    pub(crate) fn watched_tab(&self) -> Result<WatchedTab, Failure> {
        let none = || {
            Code::TabClosed
                .because("No tab is open.")
                .then("Wait until the agent has opened a page.")
        };
        self.server
            .browser()
            .and_then(WatchedTab::find)
            .ok_or_else(none)
    }

    /// Gives the operator the tab that they see.
    pub(crate) fn take_over(&self) -> Result<(), Failure> {
        let tab = self.watched_tab()?.id;
        self.server
            .takeovers
            .begin(&self.server.running_browser()?, tab, None)
            .map(drop)
    }

    pub(crate) fn hand_back(&self) {
        self.server.takeovers.end_any(TakeoverEnd::ByOperator);
    }
}

/// The project's certificate authority, made and recorded on first use.
pub fn authority(journal: &Journal) -> Result<Authority, Failure> {
    if let Some(known) = Record::of(journal.store())?.authority()? {
        return Ok(known);
    }
    let authority = crate::proxy::new_authority()?;
    journal.append(kind::AuthorityCreated {}.sealing(&authority));
    Ok(authority)
}
