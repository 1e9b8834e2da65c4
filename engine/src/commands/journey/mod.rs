//! A journey is a login that is defined once and repeated on demand. `ensure` tries the cheapest
//! way first: the current session, then the saved one, and only then the credentials. Each step is
//! a command of its own, so the record shows a login as it shows any other work.

mod checks;
mod define;
mod lockout;
mod login;
mod prompts;

pub(super) use define::record;
pub(crate) use define::{MappedJourney, mapped_journey};

use sakshi_journal::{
    Code, Event, Failure, JourneyId, Kind, TabId,
    command::{JourneyEnsure, JourneyRecord, JourneyResume, Navigate},
    kind,
    model::{
        Address, Detail, EnsureStatus, Identity, KeptAs, LoginMethod, LoginStage, Place,
        TakeoverEnd,
    },
};
use sakshi_projections::credentials::Renewed;
use url::Url;

use super::{Call, HandlerResult};
use crate::{
    identity::{
        cookies::is_for_host,
        forget::forget,
        logins::{LoginSite, PausedLogin},
        storage::{self, CaptureExtent},
    },
    origin::origin_of,
};

pub(super) async fn ensure(
    call: &Call,
    JourneyEnsure { journey_id, tab_id }: JourneyEnsure,
) -> HandlerResult {
    call.server.read().await?.journey(journey_id)?;
    let _running = call.server.logins.lock(journey_id).await;
    let mut run = JourneyRun::new(call, journey_id, call.tab_or_new(tab_id).await?).await?;
    let saved = {
        let record = call.server.read_past().await?;
        let event = record.last_about(journey_id.0, |kind| {
            matches!(kind, Kind::IdentityCaptured { .. })
        })?;
        let renew = |event: Event| {
            let identity = record.payload::<kind::IdentityCaptured>(&event)?;
            Ok::<_, Failure>((event.seq, record.renewed(&event, identity)?))
        };
        event.map(renew).transpose()?
    };
    let own = run
        .http_user(run.journey.username_env_var_id, false)
        .await?;
    call.check_no_http_login(run.place.context, |origin, user| {
        origin == run.site().1 && *user != own
    })?;
    // Another user's session on the same site would pass the checks as the wrong user.
    run.warning = run.other_user().await?.map(|name| {
        format!(
            "{} held the session of {name}, which this login replaces. Give each user a context.",
            run.place.context
        )
    });
    let someone_else = run.warning.is_some()
        || call
            .server
            .logins
            .last_journey_at(&run.site())
            .is_some_and(|last| last != journey_id);
    let landing = saved.as_ref().map(|(_, saved)| saved.identity.url.as_str());
    let on_site = origin_of(&run.url()?) == run.site().1;
    if !someone_else
        && (landing.is_some() || on_site)
        && run
            .is_logged_in(landing, LoginMethod::CurrentSession)
            .await?
    {
        return run.record_success(LoginMethod::CurrentSession).await;
    }
    // Two contexts with one rotating token would each present what the other has spent.
    let browser = call.server.running_browser()?;
    let is_in_use = |saved: &Renewed| {
        saved.spender.is_some_and(|other| {
            other != run.place.context && browser.state().contexts.contains_key(&other)
        })
    };
    if let Some((seq, saved)) = saved.as_ref().filter(|(_, saved)| !is_in_use(saved)) {
        run.restore_identity(&saved.identity).await?;
        call.journal().append(Kind::IdentityApplied {
            context: run.place.context,
            identity: *seq,
        });
        if run
            .is_logged_in(landing, LoginMethod::RestoredState)
            .await?
        {
            return run.record_success(LoginMethod::RestoredState).await;
        }
    } else if someone_else {
        run.restore_identity(&Identity::default()).await?;
    }
    run.check_not_locking_out().await?;
    run.log_in(0).await
}

pub(super) async fn resume(
    call: &Call,
    JourneyResume {
        journey_id,
        takeover_id,
    }: JourneyResume,
) -> HandlerResult {
    let paused = call.server.logins.take_paused(journey_id, takeover_id);
    let none = || {
        Code::NotFound
            .because(format!("{journey_id} is not waiting in {takeover_id}."))
            .then("Use the ids that ogma_auth_journey_ensure returned, or call that again.")
    };
    let PausedLogin { tab, next_step, .. } = paused.ok_or_else(none)?;
    call.server.takeovers.end(takeover_id, TakeoverEnd::ByAgent);
    JourneyRun::new(call, journey_id, tab)
        .await?
        .log_in(next_step)
        .await
}

/// One journey in one tab.
struct JourneyRun<'a> {
    call: &'a Call,
    id: JourneyId,
    journey: JourneyRecord,
    login_url: Url,
    place: Place,
    /// Says whose session this run replaces.
    warning: Option<String>,
}

impl<'a> JourneyRun<'a> {
    async fn new(call: &'a Call, id: JourneyId, tab: TabId) -> Result<Self, Failure> {
        let journey = call.server.read().await?.journey(id)?;
        let login_url = Url::parse(&journey.login_url).map_err(|cause| {
            Code::InvalidArgument.because(format!("The login URL is not a URL ({cause})."))
        })?;
        Ok(Self {
            call,
            id,
            journey,
            login_url,
            warning: None,
            place: call.page(Some(tab), 0)?.place,
        })
    }

    /// The user whose cookies the context has for this site, if that is known to be another.
    async fn other_user(&self) -> Result<Option<String>, Failure> {
        let mut cookies = self
            .call
            .server
            .running_browser()?
            .cookies(self.place.context)
            .await?;
        cookies.retain(|cookie| is_for_host(cookie, &self.login_url));
        let journey = self.journey.clone();
        let find = self.call.server.conclude(move |record, shown| {
            let user = journey
                .username_env_var_id
                .map(|id| record.variable(id))
                .transpose()?;
            let user = user.as_ref().map(|user| user.variable.value.as_str());
            let login = shown.login_of(
                &Identity {
                    cookies,
                    ..Identity::default()
                },
                record.position(),
            );
            let other = login.filter(|login| shown.is_someone_else(*login, &journey.name, user));
            Ok(other.and_then(|login| shown.name_of(login)))
        });
        find.await
    }

    fn site(&self) -> LoginSite {
        (
            self.place.context,
            self.login_url.origin().ascii_serialization(),
        )
    }

    fn url(&self) -> Result<String, Failure> {
        self.call
            .page(Some(self.place.tab), 0)?
            .with_tab(|tab| tab.url.clone())
    }

    fn absolute_url(&self, url: &str) -> String {
        self.login_url.join(url).map_or(url.into(), String::from)
    }

    fn record_stage(&self, method: LoginMethod, stage: LoginStage) {
        self.call.journal().append(
            kind::Login {
                journey: self.id,
                context: self.place.context,
                method,
                stage,
            }
            .sealing(&Address(self.url().unwrap_or_default())),
        );
    }

    async fn navigate(&self, url: &str, timeout_ms: Option<u64>) -> Result<(), Failure> {
        self.call
            .step(Navigate {
                url: Some(self.absolute_url(url)),
                timeout_ms,
                tab_id: Some(self.place.tab),
                ..Navigate::default()
            })
            .await?;
        self.pass_shared_prompt().await
    }

    /// Replaces the context's cookies for this site, and leaves its logins to other sites alone.
    async fn restore_identity(&self, identity: &Identity) -> Result<(), Failure> {
        let page = self.call.turn(Some(self.place.tab), 20_000).await?;
        let mut kept = page.browser.cookies(self.place.context).await?;
        kept.retain(|cookie| {
            !is_for_host(cookie, &self.login_url)
                && identity
                    .cookies
                    .iter()
                    .all(|own| own.domain != cookie.domain)
        });
        self.call
            .check_not_taken_over(|tab| tab.context == self.place.context)?;
        let (_, site) = self.site();
        let is_of_login = |origin: &str| {
            origin == site
                || identity
                    .storage
                    .iter()
                    .any(|stored| stored.origin == origin)
        };
        page.until_interrupted(async {
            forget(&page.browser, self.place, is_of_login).await?;
            storage::apply(&page.browser, self.place, identity, kept).await?;
            Ok(None)
        })
        .await
        .map(drop)
    }

    /// Saves the session again after every success, since servers rotate cookies and tokens.
    async fn record_success(&self, method: LoginMethod) -> HandlerResult {
        let browser = self.call.server.running_browser()?;
        let identity = Identity {
            name: self.journey.name.clone(),
            ..storage::capture(
                &browser,
                self.place.context,
                Some(self.place.tab),
                CaptureExtent::OpenTabs,
            )
            .await?
            .0
        };
        self.call.journal().append(
            kind::IdentityCaptured {
                context: Some(self.place.context),
                kept_as: KeptAs::Journey(self.id),
            }
            .sealing(&identity),
        );
        self.record_stage(method, LoginStage::Verified);
        self.call.server.logins.record_login(self.site(), self.id);
        Ok(Some(Detail::Ensured {
            status: EnsureStatus::Authenticated,
            method,
            takeover_id: None,
            tell_operator: None,
            warning: self.warning.clone(),
        }))
    }
}
