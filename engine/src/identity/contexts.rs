//! Commands that make contexts, and capture and apply who they are.

use sakshi_journal::{command::*, model::*, *};

use super::storage::{self, Reach};
use crate::run::{Done, Run};

const APPLY_MS: u64 = 20_000;

/// A new context with one tab, which becomes the active one.
async fn open(run: &Run, name: &str) -> Result<Place, Failure> {
    let browser = run.engine.launched_browser().await?;
    let place = browser
        .open_blank_tab(browser.open_context(name).await?)
        .await?;
    browser.state().activate(place);
    Ok(place)
}

pub(crate) async fn create(
    run: &Run,
    ContextCreate {
        name,
        clone_from_context_id,
        identity,
    }: ContextCreate,
) -> Done {
    let identity = match (clone_from_context_id, identity) {
        (Some(source), _) => Some(Identity {
            cookies: run.engine.running_browser()?.cookies(source).await?,
            ..Identity::default()
        }),
        (None, Some(seq)) => {
            let now = run.engine.read().await?;
            let event = now.view().known(seq)?;
            Some(match event.kind {
                Kind::CookiesChanged { .. } => Identity {
                    cookies: now.payload::<CookieChange>(&event)?.jar,
                    ..Identity::default()
                },
                _ => now.payload(&event)?,
            })
        }
        (None, None) => None,
    };
    let page = run.page(Some(open(run, &name.unwrap_or_default()).await?.tab), 0)?;
    if let Some(identity) = identity {
        storage::apply(&page.browser, page.place, &identity, Vec::new()).await?;
    }
    Ok(None)
}

pub(crate) async fn close(run: &Run, ContextClose { context_id }: ContextClose) -> Done {
    let browser = run.engine.running_browser()?;
    browser.record_cookies(context_id).await?;
    browser.close_context(context_id).await.map(|()| None)
}

pub(crate) async fn capture(
    run: &Run,
    name: Option<String>,
    context: Option<ContextId>,
    tab: Option<TabId>,
    kept_as: KeptAs,
) -> Done {
    let browser = run.engine.running_browser()?;
    let tab = tab.or(context.and_then(|context| browser.state().tab_in(context)));
    let page = if tab.is_none() && context.is_some() {
        None
    } else {
        Some(run.page(tab, 0)?)
    };
    let context = match (context, page.as_ref().map(|page| page.place)) {
        (Some(context), Some(place)) if place.context != context => {
            return Err(
                Code::InvalidArgument.because(format!("{} is not a tab of {context}.", place.tab))
            );
        }
        (context, place) => context
            .or(place.map(|place| place.context))
            .ok_or_else(|| Code::TabClosed.because("No tab is open."))?,
    };
    let identity = Identity {
        name: name.unwrap_or_default(),
        ..storage::capture(
            &browser,
            context,
            page.as_ref().map(|page| page.place.tab),
            Reach::Everywhere,
        )
        .await?
    };
    let seq = run
        .journal()
        .append(Kind::IdentityCaptured { context, kept_as }.sealing(&identity));
    let expiry = |cookie: &Cookie| {
        let expires =
            (cookie.expires > 0.0).then(|| Time((cookie.expires * 1e6) as i64).to_string());
        CookieExpiry {
            name: cookie.name.clone(),
            domain: cookie.domain.clone(),
            expires,
        }
    };
    let (cookies, origins) = (
        identity.cookies.iter().map(expiry).collect(),
        identity
            .storage
            .into_iter()
            .map(|stored| stored.origin)
            .collect(),
    );
    let tokens = identity
        .tokens
        .iter()
        .map(|token| format!("{} {} at {}", token.source, token.name, token.origin))
        .collect();
    Ok(Some(match kept_as {
        KeptAs::Profile => Detail::ProfileCaptured {
            profile_id: ProfileId(seq),
            cookies,
            origins,
            tokens,
        },
        _ => Detail::StateCaptured {
            auth_state_id: StateId(seq),
            cookies,
            origins,
        },
    }))
}

pub(crate) async fn apply_state(
    run: &Run,
    StateApply {
        auth_state_id: id,
        context_id,
        isolated,
    }: StateApply,
) -> Done {
    let identity = run.engine.read().await?.identity(id.0, id, KeptAs::State)?;
    apply(run, id.0, identity, context_id, isolated == Some(true)).await
}

pub(crate) async fn apply_profile(
    run: &Run,
    ProfileApply {
        profile_id: id,
        context_id,
        isolated,
    }: ProfileApply,
) -> Done {
    let identity = run
        .engine
        .read()
        .await?
        .identity(id.0, id, KeptAs::Profile)?;
    apply(run, id.0, identity, context_id, isolated == Some(true)).await
}

async fn apply(
    run: &Run,
    seq: Seq,
    identity: Identity,
    context: Option<ContextId>,
    isolated: bool,
) -> Done {
    let tab = match (context, isolated) {
        (Some(_), true) => {
            return Err(Code::InvalidArgument.because("Give `context_id` or `isolated`, not both."));
        }
        (None, true) => open(run, &identity.name).await?.tab,
        (None, false) => run.tab_or_new(None).await?,
        (Some(context), false) => {
            let browser = run.engine.running_browser()?;
            let existing = browser.state().tab_in(context);
            match existing {
                Some(tab) => tab,
                None => browser.open_blank_tab(context).await?.tab,
            }
        }
    };
    let page = run.turn(Some(tab), APPLY_MS).await?;
    page.guarded(async {
        // Nothing of whoever the context was before may stay.
        let visited = page
            .browser
            .state()
            .context(page.place.context)?
            .origins
            .clone();
        for origin in visited {
            page.session.tell(
                "Storage.clearDataForOrigin",
                serde_json::json!({"origin": origin, "storageTypes": "local_storage,indexeddb"}),
            );
        }
        storage::apply(&page.browser, page.place, &identity, Vec::new()).await?;
        run.engine
            .logins
            .holders
            .lock()
            .retain(|(context, _), _| *context != page.place.context);
        run.journal().append(Kind::IdentityApplied {
            context: page.place.context,
            identity: seq,
        });
        Ok(None)
    })
    .await
}
