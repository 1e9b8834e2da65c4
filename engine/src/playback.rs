//! Playing a trace against the record, and letting a person look around where it ends.
//!
//! It runs on a scratch copy of the journal, which is sealed with the project's own key and is
//! removed at the end. The project is only read.

use std::sync::Arc;

use base64::{Engine as _, prelude::BASE64_STANDARD};
use sakshi_journal::{
    Code, Error, Failure, Project, Store, back_up,
    command::TakeoverStart,
    model::{Launch, Permissions, ScopeRules},
};
use sakshi_projections::{
    Disclosure, Indexer, Record, Redactor,
    playback::{Player, Recording, Remark, Remarks},
};
use serde_json::Value;
use tempfile::TempDir;

use crate::{
    BrowserSettings, LiveInput, LiveView, Settings, WireSettings,
    origin::origin_of,
    proxy::RecordedOrigin,
    rerun::{self, Plan, Rerun, StepResult},
    runtime::{Runtime, StartOptions, open_journal},
};

#[must_use = "without `stop`, the browser's profile is left behind"]
pub struct Playback {
    runtime: Runtime,
    origin: Arc<RecordedOrigin>,
    /// Of the project. It masks all that a person is shown.
    redactor: Redactor,
    scratch_redactor: Redactor,
    scratch: TempDir,
}

impl Playback {
    /// `redactor` and `store` are those of `project`.
    pub async fn start(
        project: &Project,
        store: Arc<Store>,
        redactor: Redactor,
        plan: &Plan,
        browser: BrowserSettings,
    ) -> Result<Self, Failure> {
        let shown = redactor.now()?;
        let record = Record::of(&store)?.at(shown.position());
        let (from, to) = (plan.trace.from, plan.trace.to);
        let player = Player::new(Recording::of(&record, &shown)?, from..to);
        let time = record.known(from)?.time;
        // What was blocked is blocked again.
        let start = record.terms_for(&(from..=to))?.last().transpose()?;
        let scope = start.map(|start| record.scope(&start)).transpose()?;
        drop((record, shown));

        let scratch = TempDir::with_prefix("sakshi-playback-").map_err(|source| Error::File {
            path: std::env::temp_dir(),
            source,
        })?;
        let copy = Project::new(scratch.path(), Some(project.key_file().into()));
        back_up(project, &copy, &mut Indexer::default(), &mut |_, _| {})?;
        // The copy gets a signing key of its own, so nothing in it can pass for evidence.
        let journal = open_journal(&copy, &scratch.path().join("home"))?;

        let origin = Arc::new(RecordedOrigin::new(store, player, time));
        let settings = Settings {
            permissions: Permissions {
                send_requests: true,
                run_scripts: true,
                reveal_credentials: false,
            },
            wire: WireSettings {
                scope: ScopeRules {
                    approve_writes: Vec::new(),
                    windows: Vec::new(),
                    ..scope.unwrap_or_default()
                },
                playback: Some(origin.clone()),
                ..WireSettings::default()
            },
            browser,
            ..Settings::default()
        };
        let scratch_redactor = Redactor::new(journal.store().clone(), Disclosure::Masked);
        let options = StartOptions {
            settings: settings.check()?,
            redactor: scratch_redactor.clone(),
            launch: Launch::default(),
            forbidden_ports: Vec::new(),
            attach_handler: None,
            settings_reader: None,
        };
        Ok(Self {
            runtime: Runtime::start(&copy, journal, options).await?,
            origin,
            redactor,
            scratch_redactor,
            scratch,
        })
    }

    /// As [`rerun::run`]. Afterwards the record stays at the last step that was begun.
    pub async fn perform<E: From<Failure>>(
        &self,
        plan: &Plan,
        interrupt: impl Future<Output = ()>,
        on_step: impl FnMut(&StepResult) -> Result<(), E>,
    ) -> Result<Rerun, E> {
        let journal = self.runtime.journal();
        let engine = self.runtime.engine();
        let redactor = &self.scratch_redactor;
        let rerun = rerun::run(journal, engine, redactor, plan, interrupt, on_step).await;
        self.origin.stop();
        rerun
    }

    /// The totals, and each miss and inexact match, masked.
    pub fn remarks(&self) -> Result<(Remarks, Vec<Remark>), Failure> {
        let remarks = self.origin.player().remarks.clone();
        let listed = remarks.shown(&self.redactor.now()?.for_export()?);
        Ok((remarks, listed))
    }

    /// Gives the tab of the last step to a person.
    pub async fn hand_over(&self, rerun: &Rerun) -> Result<(), Failure> {
        let start = TakeoverStart {
            reason: "Playback".into(),
            tab_id: rerun.tab,
        };
        let journal = self.runtime.journal();
        let mut ticket = journal.submit(&start.into(), None, None)?;
        ticket.outcome().await?;
        let result = Record::of(journal.store())?.action(ticket.action)?.result;
        result.and_then(|result| result.failure).map_or(Ok(()), Err)
    }

    /// What the person sees, with credentials covered, and the name of the user whose pages these
    /// are. It waits briefly for a picture newer than `after`.
    pub async fn view(&self, after: u64) -> Result<(LiveView, Option<String>), Failure> {
        let closed = || {
            Code::TabClosed
                .because("The page has closed its tab.")
                .then("Start the playback again.")
        };
        let engine = self.runtime.engine();
        let tab = engine.watched_tab().map_err(|_| closed())?;
        let mut view = tab.view(after).await.ok_or_else(closed)?;
        // A live frame only says that the page has changed, since nothing tells where its text is.
        let picture = match view.frame.jpeg.take() {
            Some(_) => tab.picture().await,
            None => None,
        };
        let shown = self.redactor.now()?.for_export()?;
        match picture {
            Some(picture) => {
                let covered = shown.covered(picture.image, &picture.layout)?;
                view.frame.jpeg = Some(BASE64_STANDARD.encode(covered));
            }
            None if view.dialog.is_none() => view.frame.number = after,
            None => {}
        }
        let user = self.origin.player().user_at(&origin_of(&view.url));
        view.url = shown.url(&view.url);
        for tab in &mut view.tabs {
            tab.title = shown.text(&tab.title);
        }
        let options = view.picker.get_mut("options").and_then(Value::as_array_mut);
        for option in options.into_iter().flatten() {
            option["label"] = shown
                .text(option["label"].as_str().unwrap_or_default())
                .into();
        }
        if let Some(dialog) = &mut view.dialog {
            dialog.message = shown.text(&dialog.message);
            dialog.default_prompt = dialog.default_prompt.as_ref().map(|text| shown.text(text));
        }
        Ok((view, user.and_then(|login| shown.name_of(login))))
    }

    pub async fn input(&self, input: LiveInput) -> Result<(), Failure> {
        self.runtime.engine().live_input(input).await
    }

    /// Ends the browser, and removes the scratch copy.
    pub async fn stop(&self) -> Result<(), Error> {
        let stopped = self.runtime.stop().await;
        std::fs::remove_dir_all(self.scratch.path()).ok();
        stopped
    }
}
