//! Requests without a page. A form or a history entry becomes a session; a preview fixes one
//! request and gives a token for it; and sending goes through the proxy like any other traffic.

pub(crate) mod form;
pub(crate) mod matrix;
pub(crate) mod multipart;
mod overrides;
mod tokens;
mod verdict;

use std::{
    collections::HashMap,
    io::Read,
    time::{Duration, Instant},
};

use hyper::http::Method;
use parking_lot::Mutex;
use sakshi_journal::{command::*, model::*, *};
use sakshi_projections::{Exchange, Masker, NamedVariable, Projection};
use serde::Deserialize;
use url::Url;

use crate::{
    identity::{cookie_line, is_token_header, origin_of, variables},
    page::Page,
    proxy::Payload,
    run::{Done, Run},
};

const TOKEN_LIFE: Duration = Duration::from_secs(300);
const RESPONSE_PATIENCE: Duration = Duration::from_secs(30);
const MAX_BODY_BYTES: u64 = 8 << 20;
const MAX_PREVIEWS: usize = 100;

/// The requests that may be sent, by token. They live in memory, so they end with the server.
#[derive(Default)]
pub(crate) struct Previews(Mutex<HashMap<String, Previewed>>);

struct Previewed {
    head: RequestHead,
    body: Vec<u8>,
    from: Option<ExchangeId>,
    context: Option<ContextId>,
    made: Instant,
}

fn open_session(
    run: &Run,
    draft: &ReplayDraft,
    body: Vec<u8>,
    from: Option<ExchangeId>,
    context: Option<ContextId>,
) -> Done {
    Ok(Some(Detail::Session {
        session_id: SessionId(
            run.journal().append(
                Kind::ReplaySession { from, context }
                    .sealing(draft)
                    .holding(body),
            ),
        ),
    }))
}

/// A recorded request with its true bytes, less the headers that belonged to its connection.
fn recorded(now: &Projection, exchange: &Exchange) -> Result<(RequestHead, Vec<u8>), Failure> {
    let (mut head, _) = now.heads(exchange)?;
    if exchange.status == Some(101) || head.method == "CONNECT" {
        return Err(Code::InvalidArgument.because(format!(
            "{} opened a tunnel or a WebSocket, which cannot be replayed.",
            exchange.id
        )));
    }
    let content = now.body(exchange, Part::Request)?;
    if content.stored_bytes() > MAX_BODY_BYTES {
        return Err(Code::TooLarge
            .because(format!(
                "A replayed body is at most {} MiB.",
                MAX_BODY_BYTES >> 20
            ))
            .then("Send large files with ogma_multipart_upload."));
    }
    head.headers.retain(|header| {
        ![
            "connection",
            "proxy-connection",
            "proxy-authorization",
            "transfer-encoding",
            "content-length",
            "expect",
        ]
        .iter()
        .any(|name| header.is(name))
    });
    let mut body = Vec::new();
    content.stored().read_to_end(&mut body).map_err(|cause| {
        Code::JournalUnavailable.because(format!("The body cannot be read: {cause}."))
    })?;
    Ok((head, body))
}

pub(crate) async fn from_history(
    run: &Run,
    HistoryToReplay { entry_id, name }: HistoryToReplay,
) -> Done {
    let now = run.engine.read().await?;
    let exchange = now.exchange(entry_id)?;
    let (head, body) = recorded(&now, &exchange)?;
    open_session(
        run,
        &ReplayDraft { name, head },
        body,
        Some(entry_id),
        exchange.context,
    )
}

pub(crate) async fn preview(
    run: &Run,
    PreviewReplay {
        session_id,
        method,
        url,
        headers,
        body: new_body,
        fields,
    }: PreviewReplay,
) -> Done {
    let now = run.engine.read().await?;
    let ((event, ReplayDraft { mut head, .. }, mut body), known) =
        (now.replay_session(session_id)?, now.variables()?);
    if let Some(method) = method {
        Method::from_bytes(method.as_bytes())
            .ok()
            .filter(|method| method != Method::CONNECT)
            .ok_or_else(|| {
                Code::InvalidArgument.because("`method` is not one that can be sent.")
            })?;
        head.method = method;
    }
    if let Some(url) = url {
        let url = overrides::url(&url, &known)?;
        let (old, new) = (Url::parse(&head.url).ok(), in_scope(run, &url)?);
        // As in a browser, one site's credentials do not follow a request to another.
        let (same_host, same_origin) = (
            old.as_ref().is_some_and(|old| old.host() == new.host()),
            origin_of(&head.url) == origin_of(&url),
        );
        head.headers.retain(|header| {
            same_origin
                || !(header.is("host")
                    || is_token_header(&header.name)
                    || header.is("cookie") && !same_host)
        });
        // The path goes out as it was written, unless it holds what a request line cannot.
        head.url = if url.parse::<hyper::Uri>().is_ok() && url.is_ascii() {
            url
        } else {
            new.into()
        };
    }
    overrides::headers(&mut head, headers.unwrap_or_default(), &known)?;
    if let Some(text) = new_body {
        body = overrides::body(&mut head, &text, &known)?;
    }
    if let Some(fields) = fields {
        overrides::fields(&mut head, &mut body, fields, &known)?;
    }
    in_scope(run, &head.url)?;
    check_secrets(run, &known, &head, &body)?;
    let (from, context) = if let Kind::ReplaySession { from, context } = event.kind {
        (from, context)
    } else {
        (None, None)
    };
    let token = format!("send_{}", random_hex());
    let mut previews = run.engine.previews.0.lock();
    previews.retain(|_, previewed| previewed.made.elapsed() < TOKEN_LIFE);
    if previews.len() >= MAX_PREVIEWS {
        let oldest = previews.values().map(|previewed| previewed.made).min();
        previews.retain(|_, previewed| Some(previewed.made) != oldest);
    }
    previews.insert(
        token.clone(),
        Previewed {
            head: head.clone(),
            body: body.clone(),
            from,
            context,
            made: Instant::now(),
        },
    );
    Ok(Some(Detail::Preview {
        head,
        body,
        confirmation_token: token,
    }))
}

pub(crate) async fn send(run: &Run, SendReplay { confirmation_token }: SendReplay) -> Done {
    let previewed = run
        .engine
        .previews
        .0
        .lock()
        .remove(&confirmation_token)
        .filter(|previewed| previewed.made.elapsed() < TOKEN_LIFE);
    let spent = || {
        Code::TokenInvalid
            .because("The token is unknown, used, older than five minutes, or from before a restart. Nothing was sent.")
    };
    let Previewed {
        head,
        body,
        from,
        context,
        ..
    } = previewed.ok_or_else(spent)?;
    Ok(Some(Detail::Sent {
        ogma_history_id: transmit(run, head, Payload::Bytes(body.into()), context).await?,
        original: from,
    }))
}

async fn transmit(
    run: &Run,
    head: RequestHead,
    body: Payload,
    context: Option<ContextId>,
) -> Result<ExchangeId, Failure> {
    match run
        .engine
        .services
        .proxy
        .send(head, body, context, run.id, RESPONSE_PATIENCE)
        .await
    {
        (exchange, None) => Ok(exchange),
        (exchange, Some(failure)) => Err(Failure {
            message: format!("{} It is recorded as {exchange}.", failure.message),
            ..failure
        }),
    }
}

fn in_scope(run: &Run, url: &str) -> Result<Url, Failure> {
    let parsed = Url::parse(url)
        .ok()
        .filter(|url| ["http", "https"].contains(&url.scheme()));
    let url = parsed
        .ok_or_else(|| Code::InvalidArgument.because("`url` must be a whole http or https URL."))?;
    match run.engine.services.proxy.decide(&url) {
        Decision::InScope => Ok(url),
        other => Err(run.engine.services.proxy.refusal(&url, other)),
    }
}

/// However a secret got into a request, by a variable, a form or the history, its origins apply.
fn check_secrets(
    run: &Run,
    known: &[NamedVariable],
    head: &RequestHead,
    body: &[u8],
) -> Result<(), Failure> {
    let parts: Vec<_> = head
        .headers
        .iter()
        .map(Header::text)
        .chain([head.url.as_str().into(), String::from_utf8_lossy(body)])
        .collect();
    for secret in known
        .iter()
        .filter(|named| named.secret)
        .map(|named| &named.variable)
    {
        if let Err(refused) = variables::check_origin(run, secret, &head.url) {
            let masker = Masker::new(std::slice::from_ref(&secret.value));
            if parts.iter().any(|part| masker.text(part) != *part) {
                return Err(refused);
            }
        }
    }
    Ok(())
}

/// The cookies that the tab's context would send to `url` now, longest path first.
async fn live_cookies(page: &Page<'_>, url: &str) -> Result<Option<Header>, Failure> {
    #[derive(Deserialize)]
    struct Jar {
        cookies: Vec<Cookie>,
    }
    let mut jar: Jar = page
        .session
        .call("Network.getCookies", &serde_json::json!({"urls": [url]}))
        .await?;
    jar.cookies
        .sort_by_key(|cookie| std::cmp::Reverse(cookie.path.len()));
    Ok(cookie_line(&jar.cookies).map(|line| Header::new("Cookie", line)))
}

/// A request with what the tab's identity sends to that origin: its user agent, cookies and token
/// headers.
async fn request_as(page: &Page<'_>, method: &str, url: &str) -> Result<RequestHead, Failure> {
    let mut headers = vec![
        Header::new("User-Agent", &*page.browser.user_agent),
        Header::new("Accept", "*/*"),
    ];
    let (tokens, origin) = (
        page.browser
            .state()
            .context(page.place.context)?
            .tokens
            .clone(),
        origin_of(url),
    );
    headers.extend(
        tokens
            .into_iter()
            .filter(|token| token.origin == origin)
            .map(|token| Header::new(token.name, token.value)),
    );
    headers.extend(live_cookies(page, url).await?);
    Ok(RequestHead {
        method: method.into(),
        url: url.into(),
        protocol: "HTTP/1.1".into(),
        headers,
    })
}

/// Sends a GET as the tab's identity, and returns its status.
pub(crate) async fn get_as(run: &Run, page: &Page<'_>, url: &str) -> Result<Option<u16>, Failure> {
    let exchange = transmit(
        run,
        request_as(page, "GET", url).await?,
        Payload::Bytes(Default::default()),
        Some(page.place.context),
    )
    .await?;
    Ok(run.engine.read().await?.exchange(exchange)?.status)
}
