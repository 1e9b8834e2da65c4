//! Identities: secrets, what makes a context somebody, logins, and a human's turn at the browser.

pub(crate) mod contexts;
pub(crate) mod journey;
pub(crate) mod live;
pub(crate) mod storage;
pub(crate) mod takeover;
pub(crate) mod variables;

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use sakshi_journal::{
    model::{Cookie, Place},
    *,
};
use url::Url;

/// What the engine remembers of logins while it runs.
#[derive(Default)]
pub(crate) struct Logins {
    takeover: Mutex<Option<Takeover>>,
    /// The journey that waits for the operator, and the step at which it goes on.
    paused: Mutex<Option<Paused>>,
    /// Which journey last logged a context in to an origin.
    holders: Mutex<HashMap<(ContextId, String), JourneyId>>,
    /// A journey runs once at a time, so that two calls cannot both submit its credentials.
    turns: Mutex<HashMap<JourneyId, Arc<tokio::sync::Mutex<()>>>>,
}

#[derive(Clone)]
struct Takeover {
    id: TakeoverId,
    place: Place,
    reason: String,
}

#[derive(Clone, Copy)]
struct Paused {
    journey: JourneyId,
    takeover: TakeoverId,
    tab: TabId,
    next_step: usize,
}

/// Whether a field, header or cookie of this name holds a CSRF token.
pub(crate) fn is_csrf_name(name: &str) -> bool {
    let name: String = name
        .chars()
        .filter(char::is_ascii_alphanumeric)
        .collect::<String>()
        .to_ascii_lowercase();
    [
        "csrf",
        "xsrf",
        "authenticitytoken",
        "verificationtoken",
        "antiforgery",
    ]
    .iter()
    .any(|part| name.contains(part))
}

/// Whether a request header of this name says who is asking.
pub(crate) fn is_token_header(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    is_csrf_name(name)
        || lower == "authorization"
        || ["token", "api-key", "apikey", "x-auth", "x-session"]
            .iter()
            .any(|part| lower.contains(part))
}

pub(crate) fn origin_of(url: &str) -> String {
    Url::parse(url)
        .map(|url| url.origin().ascii_serialization())
        .unwrap_or_default()
}

pub(crate) fn is_for_host(cookie: &Cookie, url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    cookie.domain == host
        || cookie.domain.starts_with('.') && format!(".{host}").ends_with(&cookie.domain)
}

/// Those of the cookies that a browser would send to `url`, longest path first.
pub(crate) fn cookies_for<'a>(cookies: &'a [Cookie], url: &Url) -> Vec<&'a Cookie> {
    let now = Time::now().0 as f64 / 1e6;
    let local = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
    let on_path = |cookie: &Cookie| {
        url.path().strip_prefix(&cookie.path).is_some_and(|rest| {
            rest.is_empty() || rest.starts_with('/') || cookie.path.ends_with('/')
        })
    };
    let sent = |cookie: &&Cookie| {
        is_for_host(cookie, url)
            && on_path(cookie)
            && (!cookie.secure || local || url.scheme() == "https")
            && !(0.0..now).contains(&cookie.expires)
    };
    let mut sent: Vec<_> = cookies.iter().filter(sent).collect();
    sent.sort_by_key(|cookie| std::cmp::Reverse(cookie.path.len()));
    sent
}

/// The value of a `Cookie` header, if there are any.
pub(crate) fn cookie_line<'a>(cookies: impl IntoIterator<Item = &'a Cookie>) -> Option<String> {
    let pairs: Vec<_> = cookies
        .into_iter()
        .map(|cookie| {
            if cookie.name.is_empty() {
                cookie.value.clone()
            } else {
                format!("{}={}", cookie.name, cookie.value)
            }
        })
        .collect();
    (!pairs.is_empty()).then(|| pairs.join("; "))
}
