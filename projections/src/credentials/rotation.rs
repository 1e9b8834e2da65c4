//! Bringing a saved login up to date. Some servers replace a token each time that it is used, and
//! end the user's session when they see a spent one again.

use sakshi_journal::{
    ContextId, Event, Kind, Seq, Time,
    model::{Cookie, Header, Identity, Part, RequestHead, Source},
};
use url::Url;

use super::{
    Role,
    shapes::is_distinctive,
    slots::{self, Slot},
};
use crate::{
    Exchange, List, Record, Result,
    fields::Syntax,
    patterns::patterns,
    verdict::intent::{is_login_page, is_logout_address},
};

/// An answer can arrive after a capture, to a request from before it.
const EARLIER_REQUESTS: usize = 32;
const TOKEN_ANSWER_BYTES: usize = 256 << 10;

patterns! {
    RENEWS = "(?i)refresh|renew|rotat|remember";
    /// A session that is replaced there may be somebody else's afterwards.
    CHANGES_USER = "(?i)impersonat|masquerad|hijack|switch|become|sudo|callback|[?&](code|ticket)=";
}

/// A saved login with the newest of its tokens.
pub struct Renewed {
    pub identity: Identity,
    /// The context that goes on spending its tokens. A copy of the login would undo that one.
    pub spender: Option<ContextId>,
}

impl Record {
    /// `capture` is the event that saved the identity.
    pub fn renewed(&self, capture: &Event, identity: Identity) -> Result<Renewed> {
        let mut has_refresh_token = false;
        slots::of_identity(&identity, &mut |slot| {
            has_refresh_token |=
                slot.name.to_lowercase().contains("refresh") && is_distinctive(slot.value);
        });
        let spender = match capture.kind {
            Kind::IdentityCaptured { context, .. } if has_refresh_token => context,
            _ => None,
        };
        let mut renewed = Renewed { identity, spender };
        let earlier = self
            .list(List::Exchanges, 0..=capture.seq)?
            .rev()
            .take(EARLIER_REQUESTS);
        let first = earlier
            .last()
            .transpose()?
            .map_or(capture.seq, |request| request.seq);
        for request in self.list(List::Exchanges, first..=self.position())? {
            let exchange = self.exchange_of(request?)?;
            if is_answered_after(&exchange, capture.seq)
                && self.renew(&mut renewed.identity, &exchange)?
            {
                renewed.spender = exchange
                    .context
                    .filter(|_| exchange.source != Source::Replay);
            }
        }
        Ok(renewed)
    }

    /// Takes on what this exchange gave for one of the identity's tokens. Says whether it did.
    fn renew(&self, identity: &mut Identity, exchange: &Exchange) -> Result<bool> {
        let heads = self.heads(exchange)?;
        let request = heads.request;
        let answer = heads.response.map(|head| head.headers).unwrap_or_default();
        let spent = self.spent_refresh_token(exchange, &request)?;
        let spent = spent.filter(|spent| holds(identity, spent));
        let mut is_renewed = false;
        if let Some(spent) = &spent
            && let Some(next) = self
                .issued_refresh_token(exchange)?
                .filter(|next| next != spent)
        {
            let values = identity.storage.iter_mut().map(|stored| &mut stored.data);
            for value in values.chain(identity.cookies.iter_mut().map(|cookie| &mut cookie.value)) {
                *value = value.replace(spent, &next);
            }
            is_renewed = true;
        }
        let set = set_cookies(&answer);
        let is_rotated = |cookie: &Cookie| {
            set.iter()
                .any(|new| new.name() == cookie.name && new.value() != cookie.value)
                && carries(&request, cookie)
                && is_mere_renewal(exchange, &request, cookie)
        };
        is_renewed |= identity.cookies.iter().any(is_rotated);
        if is_renewed {
            let time = exchange.response.as_ref().unwrap_or(&exchange.request).time;
            for new in &set {
                replace_cookie(identity, &request.url, new, time);
            }
        }
        Ok(is_renewed)
    }

    fn spent_refresh_token(
        &self,
        exchange: &Exchange,
        request: &RequestHead,
    ) -> Result<Option<String>> {
        let mut token = None;
        let each = &mut |slot: Slot| token = token.take().or(refresh_token_in(&slot));
        slots::of_url(&request.url, each);
        let renews = RENEWS.is_match(&request.url);
        for header in request.headers.iter().filter(|header| !header.is("cookie")) {
            slots::of_header(
                slots::Carrier::RequestHeader,
                &header.name,
                &header.text(),
                &mut |slot| {
                    let is_bearer = renews && header.is("authorization");
                    each(Slot {
                        name: if is_bearer { "refresh" } else { slot.name },
                        ..slot
                    })
                },
            );
        }
        if exchange.method != "GET" {
            let (_, body) = self.request_body(exchange)?;
            if let Some(syntax) = Syntax::of_request(request, &body) {
                slots::of_body(&syntax, &body, &mut |slot| {
                    let is_bare = renews && slot.role() == Some(Role::Authenticates);
                    each(Slot {
                        name: if is_bare { "refresh" } else { slot.name },
                        ..slot
                    })
                });
            }
        }
        Ok(token)
    }

    fn issued_refresh_token(&self, exchange: &Exchange) -> Result<Option<String>> {
        let body = self.body(exchange, Part::Response)?;
        let bytes = body.start(TOKEN_ANSWER_BYTES).bytes;
        let mut token = None;
        if let Some(syntax) = Syntax::of(body.content_type(), &bytes) {
            slots::of_body(&syntax, &bytes, &mut |slot| {
                token = token.take().or(refresh_token_in(&slot))
            });
        }
        Ok(token)
    }
}

fn is_answered_after(exchange: &Exchange, position: Seq) -> bool {
    exchange
        .response
        .as_ref()
        .is_some_and(|response| response.seq > position)
}

fn refresh_token_in(slot: &Slot) -> Option<String> {
    let name = slot.name.to_lowercase();
    let is_token =
        name.contains("refresh") && !name.contains("expir") && is_distinctive(slot.value);
    is_token.then(|| slot.value.into())
}

fn holds(identity: &Identity, token: &str) -> bool {
    identity
        .storage
        .iter()
        .any(|stored| stored.data.contains(token))
        || identity
            .cookies
            .iter()
            .any(|cookie| cookie.value.contains(token))
}

/// The cookies that an answer sets. One that it removes stays in a saved login, so that a tester
/// can try a session after its logout.
fn set_cookies(headers: &[Header]) -> Vec<cookie::Cookie<'static>> {
    let lines = headers.iter().filter(|header| header.is("set-cookie"));
    lines
        .filter_map(|line| cookie::Cookie::parse(line.text().into_owned()).ok())
        .filter(|cookie| is_distinctive(cookie.value()))
        .collect()
}

fn carries(request: &RequestHead, cookie: &Cookie) -> bool {
    let pair = format!("{}={}", cookie.name, cookie.value);
    let mut lines = request.headers.iter().filter(|header| header.is("cookie"));
    is_distinctive(&cookie.value)
        && lines.any(|line| line.text().split(';').any(|sent| sent.trim() == pair))
}

/// A login, a logout and the like replace a session too, but with another user's.
fn is_mere_renewal(exchange: &Exchange, request: &RequestHead, cookie: &Cookie) -> bool {
    let url = &request.url;
    let path = &url[slots::origin_and_path(url)];
    let is_credential =
        super::names::cookie_role(&cookie.name, &cookie.value) == Role::Authenticates;
    let is_read = exchange.method == "GET" && !is_login_page(url);
    let is_renewal = RENEWS.is_match(path) || RENEWS.is_match(&cookie.name) && !is_login_page(url);
    is_credential
        && (is_read || is_renewal)
        && !is_logout_address(url)
        && !CHANGES_USER.is_match(url)
}

fn replace_cookie(identity: &mut Identity, url: &str, new: &cookie::Cookie, time: Time) {
    let url = Url::parse(url).ok();
    let host = format!(
        ".{}",
        url.as_ref().and_then(Url::host_str).unwrap_or_default()
    );
    let is_same = |old: &&mut Cookie| {
        old.name == new.name()
            && host.ends_with(&old.domain)
            && new.path().is_none_or(|path| path == old.path)
    };
    let by_age = new
        .max_age()
        .map(|age| time.0 as f64 / 1e6 + age.as_seconds_f64());
    let by_date = new
        .expires_datetime()
        .map(|date| date.unix_timestamp() as f64);
    for old in identity.cookies.iter_mut().filter(is_same) {
        old.value = new.value().into();
        old.expires = by_age.or(by_date).unwrap_or(-1.0);
    }
}
