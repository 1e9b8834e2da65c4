//! Opening and closing browser contexts, and capturing and applying their identities.

use std::collections::BTreeMap;

use sakshi_journal::{
    Code, ContextId, Failure, Kind, ProfileId, Seq, StateId, TabId, Time,
    command::{
        ContextClose, ContextCreate, ProfileApply, ProfileCapture, StateApply, StateCapture,
    },
    kind,
    model::{
        Cookie, CookieExpiry, Detail, Header, Identity, KeptAs, Place, RequestHead, Token,
        TokenSource,
    },
};
use sakshi_projections::NamedVariable;

use super::{Call, HandlerResult};
use crate::{
    identity::{
        forget::forget,
        storage::{self, CaptureExtent},
    },
    origin::origin_of,
    resend::{self, overrides},
};

const APPLY_MS: u64 = 20_000;

/// A new context with one tab, which becomes the active one.
async fn open(call: &Call, name: &str) -> Result<Place, Failure> {
    let browser = call.server.launched_browser().await?;
    let place = browser
        .open_blank_tab(browser.open_context(name).await?)
        .await?;
    call.activate(&browser, place);
    Ok(place)
}

pub(super) async fn create(
    call: &Call,
    ContextCreate {
        name,
        clone_from_context_id,
        identity,
    }: ContextCreate,
) -> HandlerResult {
    let identity = match (clone_from_context_id, identity) {
        (Some(source), _) => Some(Identity {
            cookies: call.server.running_browser()?.cookies(source).await?,
            ..Identity::default()
        }),
        (None, Some(seq)) => {
            let record = call.server.read().await?;
            let event = record.known(seq)?;
            Some(match event.kind {
                Kind::CookiesChanged { .. } => Identity {
                    cookies: record.payload::<kind::CookiesChanged>(&event)?.jar,
                    ..Identity::default()
                },
                _ => renewed(call, seq, record.payload::<kind::IdentityCaptured>(&event)?).await?,
            })
        }
        (None, None) => None,
    };
    let place = open(call, &name.unwrap_or_default()).await?;
    let page = call.page(Some(place.tab), 0)?;
    if let Some(identity) = identity {
        storage::apply(&page.browser, page.place, &identity, Vec::new()).await?;
    }
    Ok(None)
}

pub(super) async fn close(call: &Call, ContextClose { context_id }: ContextClose) -> HandlerResult {
    let browser = call.server.running_browser()?;
    call.check_not_taken_over(|tab| tab.context == context_id)?;
    browser.record_cookies(context_id).await?;
    browser.close_context(context_id).await?;
    Ok(None)
}

pub(super) async fn capture_state(
    call: &Call,
    StateCapture {
        name,
        context_id,
        tab_id,
    }: StateCapture,
) -> HandlerResult {
    let captured = capture(call, context_id, tab_id).await?;
    Ok(Some(keep(call, captured, name, KeptAs::State)))
}

pub(super) async fn capture_profile(call: &Call, arguments: ProfileCapture) -> HandlerResult {
    let ProfileCapture {
        name,
        headers,
        url,
        context_id,
        tab_id,
    } = arguments;
    let tokens = match (headers, url) {
        (Some(headers), Some(url)) => given_tokens(call, headers, url).await?,
        (None, None) => Vec::new(),
        _ => return Err(Code::InvalidArgument.because("Give `headers` and `url` together.")),
    };
    let mut captured = match tokens.is_empty() || context_id.is_some() || tab_id.is_some() {
        true => capture(call, context_id, tab_id).await?,
        false => Captured::default(),
    };
    captured.identity.tokens.extend(tokens);
    Ok(Some(keep(call, captured, name, KeptAs::Profile)))
}

async fn given_tokens(
    call: &Call,
    headers: BTreeMap<String, String>,
    url: String,
) -> Result<Vec<Token>, Failure> {
    let known = call.server.read().await?.variables()?;
    resend::url_in_scope(call.proxy(), &url)?;
    let origin = origin_of(&url);
    let build = |known: &[NamedVariable]| {
        let mut head = RequestHead {
            method: "GET".into(),
            url: url.clone(),
            protocol: String::new(),
            headers: Vec::new(),
        };
        overrides::headers(&mut head, headers.clone(), known)?;
        Ok((head, Vec::new()))
    };
    resend::check_word_like_secrets(&known, build)?;
    let (head, _) = build(&known)?;
    resend::check_secrets(call.proxy(), &known, &head, &[])?;
    let token = |header: &Header| Token {
        origin: origin.clone(),
        source: TokenSource::Header,
        name: header.name.clone(),
        value: header.text().into(),
    };
    Ok(head.headers.iter().map(token).collect())
}

#[derive(Default)]
struct Captured {
    context: Option<ContextId>,
    identity: Identity,
    not_kept: Vec<String>,
}

async fn capture(
    call: &Call,
    context: Option<ContextId>,
    tab: Option<TabId>,
) -> Result<Captured, Failure> {
    let browser = call.server.running_browser()?;
    let tab = tab.or(context.and_then(|context| call.tab_in(context)));
    let page = if tab.is_none() && context.is_some() {
        None
    } else {
        Some(call.page(tab, 0)?)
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
    let tab = page.as_ref().map(|page| page.place.tab);
    let (identity, not_kept) =
        storage::capture(&browser, context, tab, CaptureExtent::Everywhere).await?;
    Ok(Captured {
        context: Some(context),
        identity,
        not_kept,
    })
}

fn keep(call: &Call, captured: Captured, name: Option<String>, kept_as: KeptAs) -> Detail {
    let Captured {
        context,
        mut identity,
        not_kept,
    } = captured;
    identity.name = name.unwrap_or_default();
    let seq = call
        .journal()
        .append(kind::IdentityCaptured { context, kept_as }.sealing(&identity));
    let expiry = |cookie: &Cookie| {
        let expires =
            (cookie.expires > 0.0).then(|| Time((cookie.expires * 1e6) as i64).to_string());
        CookieExpiry {
            name: cookie.name.clone(),
            domain: cookie.domain.clone(),
            expires,
        }
    };
    let cookies = identity.cookies.iter().map(expiry).collect();
    let origins = identity
        .storage
        .into_iter()
        .map(|stored| stored.origin)
        .collect();
    let tokens = identity
        .tokens
        .iter()
        .map(|token| format!("{} {} at {}", token.source, token.name, token.origin))
        .collect();
    match kept_as {
        KeptAs::Profile => Detail::ProfileCaptured {
            profile_id: ProfileId(seq),
            not_kept,
            cookies,
            origins,
            tokens,
        },
        _ => Detail::StateCaptured {
            auth_state_id: StateId(seq),
            not_kept,
            cookies,
            origins,
        },
    }
}

pub(super) async fn apply_state(
    call: &Call,
    StateApply {
        auth_state_id: id,
        context_id,
        isolated,
    }: StateApply,
) -> HandlerResult {
    let identity = call.server.read().await?.identity(id, KeptAs::State)?;
    apply(call, id.0, identity, context_id, isolated == Some(true)).await
}

pub(super) async fn apply_profile(
    call: &Call,
    ProfileApply {
        profile_id: id,
        context_id,
        isolated,
    }: ProfileApply,
) -> HandlerResult {
    let identity = call.server.read().await?.identity(id, KeptAs::Profile)?;
    apply(call, id.0, identity, context_id, isolated == Some(true)).await
}

/// The identity that was saved at `seq`, with the tokens that have replaced its own since.
async fn renewed(call: &Call, seq: Seq, identity: Identity) -> Result<Identity, Failure> {
    let capture = call.server.read().await?.known(seq)?;
    Ok(call
        .server
        .read_past()
        .await?
        .renewed(&capture, identity)?
        .identity)
}

async fn apply(
    call: &Call,
    seq: Seq,
    identity: Identity,
    context: Option<ContextId>,
    isolated: bool,
) -> HandlerResult {
    let tab = match (context, isolated) {
        (Some(_), true) => {
            return Err(Code::InvalidArgument.because("Give `context_id` or `isolated`, not both."));
        }
        (None, true) => open(call, &identity.name).await?.tab,
        (None, false) => call.tab_or_new(None).await?,
        (Some(context), false) => {
            let browser = call.server.running_browser()?;
            let existing = call.tab_in(context);
            match existing {
                Some(tab) => tab,
                None => browser.open_blank_tab(context).await?.tab,
            }
        }
    };
    let page = call.turn(Some(tab), APPLY_MS).await?;
    call.check_not_taken_over(|tab| tab.context == page.place.context)?;
    call.check_no_http_login(page.place.context, |_, _| true)?;
    let identity = renewed(call, seq, identity).await?;
    page.until_interrupted(async {
        forget(&page.browser, page.place, |_| true).await?;
        storage::apply(&page.browser, page.place, &identity, Vec::new()).await?;
        call.server.logins.forget_context(page.place.context);
        call.journal().append(Kind::IdentityApplied {
            context: page.place.context,
            identity: seq,
        });
        Ok(None)
    })
    .await
}
