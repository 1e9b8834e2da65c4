//! Journeys: logins that are defined once, and then done with the least that works. Each step is a
//! command of its own, so the record shows a login as it shows any other work.

mod checks;
mod login;

use sakshi_journal::{command::*, model::*, *};
use serde_json::json;
use url::Url;

use super::{
    Paused, is_for_host, origin_of,
    storage::{self, Reach},
};
use crate::run::{Done, Run};

pub(crate) async fn record(run: &Run, journey: JourneyRecord) -> Done {
    let wrong = |why: &str| Err(Code::InvalidArgument.because(why));
    let now = run.engine.read().await?;
    now.variable(journey.username_env_var_id)?;
    if !now.variable(journey.password_env_var_id)?.secret {
        return wrong("`password_env_var_id` must name a secret variable.");
    }
    let Verification {
        url_contains,
        url_not_contains,
        selector,
        cookie_names,
        request,
    } = &journey.verification;
    if [url_contains, url_not_contains, selector]
        .iter()
        .all(|text| text.as_deref().is_none_or(str::is_empty))
        && cookie_names.iter().flatten().next().is_none()
        && request.is_none()
    {
        return wrong("`verification` needs at least one check.");
    }
    let steps = journey.steps.iter().flatten();
    if steps.clone().any(|step| {
        step.kind == StepKind::Wait && step.condition.is_none() && step.selector.is_none()
    }) {
        return wrong("A `wait` step needs a `condition` or a `selector`.");
    }
    if steps
        .clone()
        .filter(|step| step.kind == StepKind::FillPassword)
        .count()
        > 1
    {
        return wrong("A journey fills the password once.");
    }
    let base = Url::parse(&journey.login_url)
        .ok()
        .filter(|url| url.scheme().starts_with("http"));
    let mut others = steps
        .filter_map(|step| step.url.as_ref())
        .chain(request.iter().map(|probe| &probe.url));
    if !base.is_some_and(|base| others.all(|url| base.join(url).is_ok())) {
        return wrong(
            "`login_url` must be a whole http or https URL, and the other URLs whole or relative to it.",
        );
    }
    Ok(Some(Detail::Journey {
        journey_id: JourneyId(
            run.journal()
                .append(Kind::JourneyDefined {}.sealing(&journey)),
        ),
    }))
}

pub(crate) async fn ensure(run: &Run, JourneyEnsure { journey_id, tab_id }: JourneyEnsure) -> Done {
    run.engine.read().await?.journey(journey_id)?;
    let turn = run
        .engine
        .logins
        .turns
        .lock()
        .entry(journey_id)
        .or_default()
        .clone();
    let _turn = turn.lock().await;
    let attempt = Attempt::new(run, journey_id, run.tab_or_new(tab_id).await?).await?;
    let saved = {
        let now = run.engine.read().await?;
        let event = now.last_about(journey_id.0, |kind| {
            matches!(kind, Kind::IdentityCaptured { .. })
        })?;
        event
            .map(|event| {
                now.payload::<Identity>(&event)
                    .map(|identity| (event.seq, identity))
            })
            .transpose()?
    };
    // Another journey's session on the same site would pass the checks as the wrong user.
    let someone_else = run
        .engine
        .logins
        .holders
        .lock()
        .get(&attempt.holding())
        .is_some_and(|holder| *holder != journey_id);
    let landing = saved.as_ref().map(|(_, identity)| identity.url.as_str());
    let on_site = origin_of(&attempt.url()?) == attempt.holding().1;
    if !someone_else
        && (landing.is_some() || on_site)
        && attempt.holds(landing, LoginMethod::CurrentSession).await?
    {
        return attempt.succeed(LoginMethod::CurrentSession).await;
    }
    if let Some((seq, identity)) = &saved {
        attempt.adopt(identity).await?;
        run.journal().append(Kind::IdentityApplied {
            context: attempt.place.context,
            identity: *seq,
        });
        if attempt.holds(landing, LoginMethod::RestoredState).await? {
            return attempt.succeed(LoginMethod::RestoredState).await;
        }
    } else if someone_else {
        attempt.adopt(&Identity::default()).await?;
    }
    attempt.check_not_locking_out().await?;
    attempt.log_in(0).await
}

pub(crate) async fn resume(
    run: &Run,
    JourneyResume {
        journey_id,
        takeover_id,
    }: JourneyResume,
) -> Done {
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
    if run
        .engine
        .logins
        .takeover
        .lock()
        .as_ref()
        .is_some_and(|takeover| takeover.id == takeover_id)
    {
        run.engine.end_takeover();
    }
    Attempt::new(run, journey_id, tab)
        .await?
        .log_in(next_step)
        .await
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
        let login_url = Url::parse(&journey.login_url).map_err(|cause| {
            Code::InvalidArgument.because(format!("The login URL is not a URL ({cause})."))
        })?;
        Ok(Self {
            run,
            id,
            journey,
            login_url,
            place: run.page(Some(tab), 0)?.place,
        })
    }

    fn holding(&self) -> (ContextId, String) {
        (
            self.place.context,
            self.login_url.origin().ascii_serialization(),
        )
    }

    fn url(&self) -> Result<String, Failure> {
        self.run
            .page(Some(self.place.tab), 0)?
            .with(|tab| tab.url.clone())
    }

    fn whole(&self, url: &str) -> String {
        self.login_url.join(url).map_or(url.into(), String::from)
    }

    fn mark(&self, method: LoginMethod, stage: LoginStage) {
        self.run.journal().append(
            Kind::Login {
                journey: self.id,
                context: self.place.context,
                method,
                stage,
            }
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
            !is_for_host(cookie, &self.login_url)
                && identity
                    .cookies
                    .iter()
                    .all(|own| own.domain != cookie.domain)
        });
        page.session.tell(
            "Storage.clearDataForOrigin",
            json!({"origin": self.holding().1, "storageTypes": "local_storage,indexeddb"}),
        );
        page.guarded(async {
            storage::apply(&page.browser, self.place, identity, kept)
                .await
                .map(|()| None)
        })
        .await
        .map(drop)
    }

    /// Keeps the session as it now is, since servers rotate what they hand out.
    async fn succeed(&self, method: LoginMethod) -> Done {
        let browser = self.run.engine.running_browser()?;
        let identity = Identity {
            name: self.journey.name.clone(),
            ..storage::capture(
                &browser,
                self.place.context,
                Some(self.place.tab),
                Reach::OpenTabs,
            )
            .await?
        };
        self.run.journal().append(
            Kind::IdentityCaptured {
                context: self.place.context,
                kept_as: KeptAs::Journey(self.id),
            }
            .sealing(&identity),
        );
        self.mark(method, LoginStage::Verified);
        self.run
            .engine
            .logins
            .holders
            .lock()
            .insert(self.holding(), self.id);
        Ok(Some(Detail::Ensured {
            status: EnsureStatus::Authenticated,
            method,
            takeover_id: None,
            tell_operator: None,
        }))
    }
}
