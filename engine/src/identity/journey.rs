//! Journeys: logins that are defined once, and then done with the least that works. Each step is a
//! command of its own, so the record shows a login as it shows any other work.

use std::time::Duration;

use sakshi_journal::{command::*, model::*, *};
use serde::de::IgnoredAny;
use serde_json::json;
use url::Url;

use super::{
    Paused, is_for_host, origin_of,
    storage::{self, Reach},
};
use crate::{
    page::Wanted,
    replay,
    run::{Done, Run},
};

/// Accounts commonly lock at the third failure, so the same credentials are never tried a third time in a row.
const MAX_FAILURES: usize = 2;
const AFTER_LOGIN_MS: u64 = 5000;
const AFTER_LOAD_MS: u64 = 1000;

pub(crate) async fn record(run: &Run, journey: JourneyRecord) -> Done {
    let wrong = |why: &str| Err(Code::InvalidArgument.because(why));
    let now = run.engine.read().await?;
    now.variable(journey.username_env_var_id)?;
    if !now.variable(journey.password_env_var_id)?.secret {
        return wrong("`password_env_var_id` must name a secret variable.");
    }
    let Verification { url_contains, url_not_contains, selector, cookie_names, request } = &journey.verification;
    if [url_contains, url_not_contains, selector].iter().all(|text| text.as_deref().is_none_or(str::is_empty))
        && cookie_names.iter().flatten().next().is_none()
        && request.is_none()
    {
        return wrong("`verification` needs at least one check.");
    }
    let steps = journey.steps.iter().flatten();
    if steps.clone().any(|step| step.kind == StepKind::Wait && step.condition.is_none() && step.selector.is_none()) {
        return wrong("A `wait` step needs a `condition` or a `selector`.");
    }
    if steps.clone().filter(|step| step.kind == StepKind::FillPassword).count() > 1 {
        return wrong("A journey fills the password once.");
    }
    let base = Url::parse(&journey.login_url).ok().filter(|url| url.scheme().starts_with("http"));
    let mut others = steps.filter_map(|step| step.url.as_ref()).chain(request.iter().map(|probe| &probe.url));
    if !base.is_some_and(|base| others.all(|url| base.join(url).is_ok())) {
        return wrong("`login_url` must be a whole http or https URL, and the other URLs whole or relative to it.");
    }
    Ok(Some(Detail::Journey { journey_id: JourneyId(run.journal().append(Kind::JourneyDefined {}.sealing(&journey))) }))
}

pub(crate) async fn ensure(run: &Run, JourneyEnsure { journey_id, tab_id }: JourneyEnsure) -> Done {
    run.engine.read().await?.journey(journey_id)?;
    let turn = run.engine.logins.turns.lock().entry(journey_id).or_default().clone();
    let _turn = turn.lock().await;
    let attempt = Attempt::new(run, journey_id, run.tab_or_new(tab_id).await?).await?;
    let saved = {
        let now = run.engine.read().await?;
        let event = now.last_about(journey_id.0, |kind| matches!(kind, Kind::IdentityCaptured { .. }))?;
        event.map(|event| now.payload::<Identity>(&event).map(|identity| (event.seq, identity))).transpose()?
    };
    // Another journey's session on the same site would pass the checks as the wrong user.
    let someone_else =
        run.engine.logins.holders.lock().get(&attempt.holding()).is_some_and(|holder| *holder != journey_id);
    let landing = saved.as_ref().map(|(_, identity)| identity.url.as_str());
    let on_site = origin_of(&attempt.url()?) == attempt.holding().1;
    if !someone_else && (landing.is_some() || on_site) && attempt.holds(landing, LoginMethod::CurrentSession).await? {
        return attempt.succeed(LoginMethod::CurrentSession).await;
    }
    if let Some((seq, identity)) = &saved {
        attempt.adopt(identity).await?;
        run.journal().append(Kind::IdentityApplied { context: attempt.place.context, identity: *seq });
        if attempt.holds(landing, LoginMethod::RestoredState).await? {
            return attempt.succeed(LoginMethod::RestoredState).await;
        }
    } else if someone_else {
        attempt.adopt(&Identity::default()).await?;
    }
    attempt.check_not_locking_out().await?;
    attempt.log_in(0).await
}

pub(crate) async fn resume(run: &Run, JourneyResume { journey_id, takeover_id }: JourneyResume) -> Done {
    let paused = run
        .engine
        .logins
        .paused
        .lock()
        .take_if(|paused| (paused.journey, paused.takeover) == (journey_id, takeover_id));
    let none = || {
        Code::NotFound
            .because(format!("{journey_id} is not waiting in {takeover_id}."))
            .then("Use the ids that ogma_auth_journey_ensure returned, or call that again.")
    };
    let Paused { tab, next_step, .. } = paused.ok_or_else(none)?;
    if run.engine.logins.takeover.lock().as_ref().is_some_and(|takeover| takeover.id == takeover_id) {
        run.engine.end_takeover();
    }
    Attempt::new(run, journey_id, tab).await?.log_in(next_step).await
}

/// One journey in one tab.
struct Attempt<'a> {
    run: &'a Run,
    id: JourneyId,
    journey: JourneyRecord,
    login_url: Url,
    place: Place,
}

impl<'a> Attempt<'a> {
    async fn new(run: &'a Run, id: JourneyId, tab: TabId) -> Result<Self, Failure> {
        let journey = run.engine.read().await?.journey(id)?;
        let login_url = Url::parse(&journey.login_url)
            .map_err(|cause| Code::InvalidArgument.because(format!("The login URL is not a URL ({cause}).")))?;
        Ok(Self { run, id, journey, login_url, place: run.page(Some(tab), 0)?.place })
    }

    fn holding(&self) -> (ContextId, String) {
        (self.place.context, self.login_url.origin().ascii_serialization())
    }

    fn url(&self) -> Result<String, Failure> {
        self.run.page(Some(self.place.tab), 0)?.with(|tab| tab.url.clone())
    }

    fn whole(&self, url: &str) -> String {
        self.login_url.join(url).map_or(url.into(), String::from)
    }

    fn mark(&self, method: LoginMethod, stage: LoginStage) {
        self.run.journal().append(
            Kind::Login { journey: self.id, context: self.place.context, method, stage }
                .sealing(&self.url().unwrap_or_default()),
        );
    }

    async fn go(&self, url: &str, timeout_ms: Option<u64>) -> Result<Report, Failure> {
        self.run
            .step(Navigate {
                url: Some(self.whole(url)),
                timeout_ms,
                tab_id: Some(self.place.tab),
                ..Navigate::default()
            })
            .await
    }

    /// Replaces the context's cookies for this site, and leaves its logins to other sites alone.
    async fn adopt(&self, identity: &Identity) -> Result<(), Failure> {
        let page = self.run.turn(Some(self.place.tab), 20_000).await?;
        let mut kept = page.browser.cookies(self.place.context).await?;
        kept.retain(|cookie| {
            !is_for_host(cookie, &self.login_url) && identity.cookies.iter().all(|own| own.domain != cookie.domain)
        });
        page.session.tell(
            "Storage.clearDataForOrigin",
            json!({"origin": self.holding().1, "storageTypes": "local_storage,indexeddb"}),
        );
        page.guarded(async { storage::apply(&page.browser, self.place, identity, kept).await.map(|()| None) })
            .await
            .map(drop)
    }

    /// Whether the session is live, after loading `landing` if there is one.
    async fn holds(&self, landing: Option<&str>, method: LoginMethod) -> Result<bool, Failure> {
        if let Some(landing) = landing {
            self.go(landing, None).await?;
        }
        let live = self.unmet(if landing.is_some() { AFTER_LOAD_MS } else { 0 }, false).await?.is_none();
        if !live {
            self.mark(method, LoginStage::Failed);
        }
        Ok(live)
    }

    /// The first check that does not hold. A page can be slow to show a login, so `selector` is waited
    /// for; straight after a login, so are the others.
    async fn unmet(&self, timeout_ms: u64, just_submitted: bool) -> Result<Option<String>, Failure> {
        let checks = &self.journey.verification;
        let page = self.run.page(Some(self.place.tab), timeout_ms)?;
        let mut patience = page.patience();
        loop {
            let (url, cookies) = (self.url()?, page.browser.cookies(self.place.context).await?);
            let missing =
                checks.cookie_names.iter().flatten().find(|name| cookies.iter().all(|cookie| cookie.name != **name));
            let mut unmet = (checks
                .url_contains
                .as_ref()
                .filter(|part| !url.contains(*part))
                .map(|part| format!("the URL is {url}, which lacks {part:?}")))
            .or(checks
                .url_not_contains
                .as_ref()
                .filter(|part| url.contains(*part))
                .map(|part| format!("the URL is {url}, which holds {part:?}")))
            .or(missing.map(|name| format!("there is no cookie {name:?}")));
            let worth_waiting = just_submitted || unmet.is_none();
            if let Some(selector) = checks.selector.as_ref().filter(|_| unmet.is_none()) {
                let probe = async {
                    page.main_document()
                        .await
                        .ok()?
                        .ask::<serde_json::Value>("probe", json!(["element_visible", selector]))
                        .await
                        .ok()
                };
                let visible = tokio::time::timeout(Duration::from_secs(2), probe)
                    .await
                    .ok()
                    .flatten()
                    .is_some_and(|probed| probed["met"] == true);
                unmet = (!visible).then(|| format!("{selector:?} is not visible"));
            }
            match unmet {
                None => break,
                Some(_) if worth_waiting && patience.wait().await => {}
                unmet => return Ok(unmet),
            }
        }
        let Some(ProbeRequest { url, expect_status }) = &checks.request else { return Ok(None) };
        let (status, expected) =
            (replay::get_as(self.run, &page, &self.whole(url)).await?, expect_status.unwrap_or(200));
        Ok((status != Some(expected)).then(|| format!("{url} answered {}, not {expected}", status.unwrap_or_default())))
    }

    async fn check_not_locking_out(&self) -> Result<(), Failure> {
        let now = self.run.engine.read().await?;
        let changed =
            |id: VariableId| now.about(id.0)?.next_back().transpose().map(|event| event.map_or(0, |event| event.seq));
        let credentials_changed =
            changed(self.journey.username_env_var_id)?.max(changed(self.journey.password_env_var_id)?);
        let stages =
            now.about(self.id.0)?.rev().flatten().take_while(|event| event.seq > credentials_changed).filter_map(
                |event| match event.kind {
                    Kind::Login { method: LoginMethod::Login, stage, .. } => Some(stage),
                    _ => None,
                },
            );
        if stages
            .take_while(|stage| *stage != LoginStage::Verified)
            .filter(|stage| *stage == LoginStage::Failed)
            .count()
            < MAX_FAILURES
        {
            return Ok(());
        }
        Err(Code::AuthFailed
            .because(format!("The last {MAX_FAILURES} logins with these credentials failed, and another could lock the account. Nothing was submitted."))
            .then("Have the operator set the password again with `sakshi env set`, or record a corrected journey."))
    }

    async fn log_in(&self, first_step: usize) -> Done {
        if first_step == 0 {
            self.mark(LoginMethod::Login, LoginStage::Started);
        }
        let steps = self.journey.steps.as_deref().unwrap_or_default();
        if steps.is_empty() {
            self.usual_steps().await?;
        }
        for (index, step) in steps.iter().enumerate().skip(first_step) {
            if step.kind == StepKind::ManualMfa {
                let takeover = self.run.engine.begin_takeover(
                    self.place,
                    format!("The login \"{}\" needs its second factor.", self.journey.name),
                )?;
                *self.run.engine.logins.paused.lock() =
                    Some(Paused { journey: self.id, takeover, tab: self.place.tab, next_step: index + 1 });
                let tell_operator = Some(self.run.engine.what_to_tell_the_operator());
                return Ok(Some(Detail::Ensured {
                    status: EnsureStatus::MfaRequired,
                    method: LoginMethod::Login,
                    takeover_id: Some(takeover),
                    tell_operator,
                }));
            }
            if let Err(failure) = self.step(step).await {
                let submitted = steps[..index].iter().any(|step| step.kind == StepKind::FillPassword)
                    && step.kind == StepKind::Wait;
                let message = format!("Step {} ({}) of the login failed: {}", index + 1, step.kind, failure.message);
                return Err(if submitted { self.fail(message) } else { Failure { message, ..failure } });
            }
        }
        match self.unmet(AFTER_LOGIN_MS, true).await? {
            None => self.succeed(LoginMethod::Login).await,
            Some(unmet) => {
                Err(self.fail(format!("The credentials were submitted once, and the login does not verify: {unmet}.")))
            }
        }
    }

    fn fail(&self, message: String) -> Failure {
        self.mark(LoginMethod::Login, LoginStage::Failed);
        Code::AuthFailed.because(message)
    }

    async fn usual_steps(&self) -> Result<(), Failure> {
        let plain = |kind, timeout_ms| JourneyStep {
            kind,
            url: None,
            selector: None,
            condition: None,
            target: None,
            timeout_ms,
        };
        self.step(&plain(StepKind::Navigate, None)).await?;
        self.step(&plain(StepKind::FillUsername, None)).await?;
        if !self.shows(LoginControl::Password).await? {
            self.step(&plain(StepKind::Click, None)).await?;
        }
        self.step(&plain(StepKind::FillPassword, Some(10_000))).await?;
        self.step(&plain(StepKind::Click, None)).await
    }

    async fn shows(&self, control: LoginControl) -> Result<bool, Failure> {
        let page = self.run.page(Some(self.place.tab), 0)?;
        let (wanted, nothing) = (Wanted::Login(control), json!([]));
        Ok(tokio::time::timeout(
            Duration::from_secs(3),
            page.try_on_element::<IgnoredAny>(&wanted, "resolve", &nothing),
        )
        .await
        .is_ok_and(|found| found.is_ok()))
    }

    async fn step(&self, step: &JourneyStep) -> Result<(), Failure> {
        let (tab_id, timeout_ms) = (Some(self.place.tab), step.timeout_ms);
        let target = |control| Target { selector: step.selector.clone(), login: Some(control), ..Target::default() };
        let fill = |control, variable| Fill {
            target: target(control),
            value: None,
            value_env_var_id: Some(variable),
            timeout_ms,
            tab_id,
        };
        let command: Command = match step.kind {
            StepKind::Navigate => {
                return self.go(step.url.as_ref().unwrap_or(&self.journey.login_url), timeout_ms).await.map(drop);
            }
            StepKind::FillUsername => fill(LoginControl::Username, self.journey.username_env_var_id).into(),
            StepKind::FillPassword => fill(LoginControl::Password, self.journey.password_env_var_id).into(),
            StepKind::Click if step.selector.is_none() && !self.shows(LoginControl::Submit).await? => {
                PressKey { key: "Enter".into(), target: Target::default(), tab_id }.into()
            }
            StepKind::Click => {
                Click { target: target(LoginControl::Submit), timeout_ms, tab_id, ..Click::default() }.into()
            }
            StepKind::Wait | StepKind::ManualMfa => WaitFor {
                condition: step.condition.unwrap_or(Condition::ElementVisible),
                target: step.target.clone().or(step.selector.clone()),
                timeout_ms,
                tab_id,
            }
            .into(),
        };
        self.run.step(command).await.map(drop)
    }

    /// Keeps the session as it now is, since servers rotate what they hand out.
    async fn succeed(&self, method: LoginMethod) -> Done {
        let browser = self.run.engine.running_browser()?;
        let identity = Identity {
            name: self.journey.name.clone(),
            ..storage::capture(&browser, self.place.context, Some(self.place.tab), Reach::OpenTabs).await?
        };
        self.run.journal().append(
            Kind::IdentityCaptured { context: self.place.context, kept_as: KeptAs::Journey(self.id) }
                .sealing(&identity),
        );
        self.mark(method, LoginStage::Verified);
        self.run.engine.logins.holders.lock().insert(self.holding(), self.id);
        Ok(Some(Detail::Ensured {
            status: EnsureStatus::Authenticated,
            method,
            takeover_id: None,
            tell_operator: None,
        }))
    }
}
