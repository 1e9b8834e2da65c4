//! Sending a request without a page. A form or a history entry becomes a session, which is an
//! editable request. A preview fixes the request and gives a token for it. Sending goes through the
//! proxy like any other traffic. The tools and the stored events call this "replay".

pub(crate) mod form;
pub(crate) mod multipart;
pub(crate) mod overrides;
mod previews;
pub(crate) mod swap;

pub(crate) use previews::{PendingResend, Previews};

use std::{io::Read, time::Duration};

use sakshi_journal::{
    ActionId, Code, ContextId, ExchangeId, Failure,
    model::{Cookie, Decision, Header, Part, RequestHead},
};
use sakshi_projections::{
    Exchange, NamedVariable, Record,
    credentials::{is_distinctive_secret, is_masked_by_place},
    holds_secret,
};
use serde::Deserialize;
use url::Url;

use crate::{
    gate::awaiting_approval,
    identity::{cookies::cookie_line, variables},
    origin::origin_of,
    page::Page,
    proxy::{Payload, Proxy},
};

const RESPONSE_TIMEOUT: Duration = Duration::from_secs(30);
const APPROVAL_PATIENCE: Duration = Duration::from_secs(5);
const MAX_BODY_BYTES: u64 = 8 << 20;

/// A recorded request with its true bytes, less the headers that belonged to its connection.
pub(crate) fn recorded_request(
    record: &Record,
    exchange: &Exchange,
) -> Result<(RequestHead, Vec<u8>), Failure> {
    let mut head = record.heads(exchange)?.request;
    if head.method == "CONNECT" {
        return Err(Code::InvalidArgument.because(format!(
            "{} opened a tunnel, which cannot be replayed.",
            exchange.id
        )));
    }
    let content = record.body(exchange, Part::Request)?;
    if content.stored_bytes() > MAX_BODY_BYTES {
        return Err(Code::TooLarge
            .because(format!(
                "A replayed body is at most {} MiB.",
                MAX_BODY_BYTES >> 20
            ))
            .then("Send large files with ogma_multipart_upload."));
    }
    let length =
        Header::find(&head.headers, "content-length").and_then(|length| length.parse().ok());
    if length.is_some_and(|length: u64| length > content.stored_bytes()) {
        return Err(Code::InvalidArgument
            .because(format!(
                "Only the start of the body of {} was recorded.",
                exchange.id
            ))
            .then("Send the request again, and use that entry."));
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

/// Sends the request through the proxy. A failure names the exchange that records it.
pub(crate) async fn send(
    proxy: &Proxy,
    action: ActionId,
    head: RequestHead,
    body: Payload,
    context: Option<ContextId>,
) -> Result<ExchangeId, Failure> {
    let sender = proxy.clone();
    let sending = async move {
        sender
            .send(head, body, context, action, RESPONSE_TIMEOUT)
            .await
    };
    answered(proxy, action, sending).await
}

/// The exchange, or its failure, which then names it. A write that waits for the operator goes on
/// waiting after the agent has been told so.
pub(crate) async fn answered(
    proxy: &Proxy,
    action: ActionId,
    sending: impl Future<Output = (ExchangeId, Option<Failure>)> + Send + 'static,
) -> Result<ExchangeId, Failure> {
    let mut sending = Box::pin(sending);
    let (exchange, failure) = tokio::select! {
        sent = &mut sending => sent,
        exchange = proxy.gate().approvals.kept_waiting(action, APPROVAL_PATIENCE) => {
            tokio::spawn(sending);
            return Err(awaiting_approval(exchange));
        }
    };
    match failure {
        None => Ok(exchange),
        Some(failure) => Err(Failure {
            message: format!("{} It is recorded as {exchange}.", failure.message),
            ..failure
        }),
    }
}

pub(crate) fn url_in_scope(proxy: &Proxy, url: &str) -> Result<Url, Failure> {
    let parsed = Url::parse(url)
        .ok()
        .filter(|url| ["http", "https", "ws", "wss"].contains(&url.scheme()));
    let url = parsed
        .ok_or_else(|| Code::InvalidArgument.because("`url` must be a whole http or https URL."))?;
    match proxy.decide(&url) {
        Decision::InScope => Ok(url),
        other => Err(proxy.refusal(&url, other)),
    }
}

/// However a secret got into a request, by a variable, a form or the history, its origins apply.
pub(crate) fn check_secrets(
    proxy: &Proxy,
    known: &[NamedVariable],
    head: &RequestHead,
    body: &[u8],
) -> Result<(), Failure> {
    let headers: Vec<_> = head.headers.iter().map(Header::text).collect();
    let mut parts = vec![head.url.as_bytes(), body];
    parts.extend(headers.iter().map(|header| header.as_bytes()));
    for secret in known
        .iter()
        .filter(|named| named.secret)
        .map(|named| &named.variable)
    {
        if let Err(refused) = variables::check_origin(proxy, secret, &head.url)
            && parts.iter().any(|part| holds_secret(&secret.value, part))
        {
            return Err(refused);
        }
    }
    Ok(())
}

/// A word-like secret is masked only by its place, so it may go nowhere else. `build` makes the
/// request from a set of variables. It is tried with a marker in place of each such secret, since
/// the same word may also stand in the request by chance.
pub(crate) fn check_word_like_secrets(
    known: &[NamedVariable],
    build: impl Fn(&[NamedVariable]) -> Result<(RequestHead, Vec<u8>), Failure>,
) -> Result<(), Failure> {
    const MARKER: &str = "wordlikesecret";
    for (index, named) in known.iter().enumerate() {
        let secret = &named.variable;
        if !named.secret || is_distinctive_secret(&secret.value) {
            continue;
        }
        let mut marked = known.to_vec();
        marked[index].variable.value = MARKER.into();
        let (head, body) = build(&marked)?;
        if !is_masked_by_place(MARKER, secret.any_field, &head, &body) {
            let name = &secret.name;
            return Err(Code::SecretNotAllowed
                .because(format!(
                    "The secret {name} is short or like a word, so it could not be masked there."
                ))
                .then(format!(
                    "Give it as the whole value of a password or token field. The operator can \
                     allow any field: sakshi env set {name} --secret --any-field"
                )));
        }
    }
    Ok(())
}

/// The cookies that the tab's context would send to `url` now, longest path first.
pub(crate) async fn live_cookies(page: &Page<'_>, url: &str) -> Result<Option<Header>, Failure> {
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
pub(crate) async fn request_as(
    page: &Page<'_>,
    method: &str,
    url: &str,
) -> Result<RequestHead, Failure> {
    let mut headers = vec![
        Header::new("User-Agent", &*page.browser.user_agent),
        Header::new("Accept", "*/*"),
    ];
    let tokens = page
        .browser
        .state()
        .context(page.place.context)?
        .tokens
        .clone();
    let origin = origin_of(url);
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
