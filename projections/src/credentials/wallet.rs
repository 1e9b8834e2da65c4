//! All that one user sends to be recognised, and where each value travels.

use std::collections::{BTreeMap, HashSet};

use sakshi_journal::model::{Cookie, Header, Identity, RequestHead, TokenSource};
use url::Url;

use super::{
    Role, header_role, is_csrf_name, names,
    shapes::{is_distinctive, is_generated, is_identifier},
    slots::{self, Carrier, Slot},
};
use crate::fields::{self, Field, Syntax};

/// Where a credential travels, or is kept.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Spot {
    /// By its name in lower case.
    Header(String),
    /// In a query or a body.
    Field(String),
    /// The segment of a path that follows this start.
    Path(String),
    Cookie(String),
    Stored(String),
}

/// It holds true credentials, and is never shown.
#[derive(Clone, Default)]
pub struct Wallet {
    pub jar: Vec<Cookie>,
    /// The newest value at each spot of each origin. A header's has its scheme.
    held: BTreeMap<(String, Spot), String>,
    /// The values that tell who the user is, wherever they stand.
    pub(super) tokens: HashSet<String>,
    /// What the user logged in with.
    pub(super) passwords: HashSet<String>,
}

/// A WebSocket has the origin of its site.
pub(super) fn site_of(url: &str) -> String {
    let origin = Url::parse(url).map(|url| url.origin().ascii_serialization());
    let origin = origin.unwrap_or_default();
    origin
        .strip_prefix("ws")
        .map_or(origin.clone(), |rest| format!("http{rest}"))
}

/// The fields of a request's query, and those of its body.
pub(super) fn request_fields<'a>(head: &'a RequestHead, body: &'a [u8]) -> [Vec<Field<'a>>; 2] {
    let in_body = Syntax::of_request(head, body).map(|syntax| syntax.fields(body));
    [fields::query_fields(&head.url), in_body.unwrap_or_default()]
}

/// Each segment of a URL's path, with all that comes before it.
pub(super) fn path_segments(url: &str) -> impl Iterator<Item = (&str, &str)> {
    let address = &url[..slots::origin_and_path(url).end];
    address.match_indices('/').skip(2).map(move |(at, _)| {
        let (before, rest) = address.split_at(at + 1);
        (before, rest.split('/').next().unwrap_or_default())
    })
}

/// A header's value without a scheme such as `Bearer`.
pub(super) fn without_scheme(value: &str) -> &str {
    value.rsplit(' ').next().unwrap_or_default()
}

impl Wallet {
    /// Takes on what a capture holds.
    pub fn take_capture(&mut self, identity: &Identity) {
        self.jar.clone_from(&identity.cookies);
        slots::of_identity(identity, &mut |slot| {
            self.note_token(&slot);
            if slot.carrier == Carrier::Json {
                self.held.insert(
                    (String::new(), Spot::Stored(slot.name.into())),
                    slot.value.into(),
                );
            }
        });
        for token in &identity.tokens {
            let spot = match token.source {
                TokenSource::Header => Spot::Header(token.name.to_lowercase()),
                TokenSource::Field | TokenSource::Meta => Spot::Field(token.name.clone()),
            };
            self.held
                .insert((site_of(&token.origin), spot), token.value.clone());
        }
    }

    fn note_token(&mut self, slot: &Slot) {
        let Slot {
            carrier,
            name,
            value,
            ..
        } = *slot;
        let could_be_one = is_generated(value) && !is_identifier(value) && !names::is_id_name(name);
        let is_token = match slot.role() {
            Some(Role::Authenticates) if carrier == Carrier::Cookie => {
                could_be_one || names::is_session_cookie(name) && is_distinctive(value)
            }
            Some(Role::Authenticates) => is_distinctive(value),
            None => carrier == Carrier::Json && could_be_one,
            Some(_) => false,
        };
        if is_token {
            self.tokens.insert(value.into());
        }
    }

    /// Takes on what one of the user's own requests carried.
    pub fn take_request(&mut self, head: &RequestHead, body: &[u8], is_login: bool) {
        let site = site_of(&head.url);
        for header in head.headers.iter().filter(|header| !header.is("referer")) {
            let text = header.text();
            slots::of_header(Carrier::RequestHeader, &header.name, &text, &mut |slot| {
                self.note_token(&slot);
                if slot.carrier == Carrier::Cookie {
                    self.set_cookie(&head.url, slot.name, &text[slot.range]);
                }
            });
            if header_role(&header.name, &text).is_some()
                || names::is_party_header(&header.name)
                || self.tokens.contains(without_scheme(&text))
            {
                self.held.insert(
                    (site.clone(), Spot::Header(header.name.to_lowercase())),
                    text.into(),
                );
            }
        }
        let [in_query, in_body] = request_fields(head, body);
        let query_length = in_query.len();
        for (index, field) in in_query.iter().chain(&in_body).enumerate() {
            let value = field.value();
            let role = names::field_role(&field.name, &value, true);
            let is_callers = role == Some(Role::Authenticates)
                && (index < query_length || names::is_callers_token(&field.name));
            if role == Some(Role::Password) && is_login {
                self.passwords.insert(value.into());
            } else if is_callers || role == Some(Role::Csrf) || self.tokens.contains(&*value) {
                self.held.insert(
                    (site.clone(), Spot::Field(field.name.to_string())),
                    value.into(),
                );
            }
        }
        for (before, segment) in path_segments(&head.url) {
            if self.tokens.contains(segment) {
                self.held
                    .insert((site.clone(), Spot::Path(before.into())), segment.into());
            }
        }
    }

    /// Takes on the cookies that an answer set.
    pub fn take_cookies(&mut self, url: &str, headers: &[Header]) {
        for header in headers.iter().filter(|header| header.is("set-cookie")) {
            let text = header.text();
            slots::of_header(Carrier::ResponseHeader, &header.name, &text, &mut |slot| {
                if !slot.value.is_empty() {
                    self.note_token(&slot);
                    self.set_cookie(url, slot.name, &text[slot.range]);
                }
            });
        }
    }

    /// Takes on the CSRF tokens that a page gave.
    pub fn take_page(&mut self, url: &str, content_type: &str, body: &[u8]) {
        let Some(syntax) = Syntax::of(content_type, body) else {
            return;
        };
        slots::of_body(&syntax, body, &mut |slot| {
            if slot.role() == Some(Role::Csrf) && is_generated(slot.value) {
                self.held.insert(
                    (site_of(url), Spot::Field(slot.name.into())),
                    slot.value.into(),
                );
            }
        });
    }

    fn set_cookie(&mut self, url: &str, name: &str, value: &str) {
        let Ok(url) = Url::parse(url) else { return };
        let host = url.host_str().unwrap_or_default();
        let is_same = |cookie: &&mut Cookie| {
            cookie.name == name
                && format!(".{host}").ends_with(&cookie.domain)
                && url.path().starts_with(&cookie.path)
        };
        match self.jar.iter_mut().find(is_same) {
            Some(cookie) if cookie.value == value => {}
            Some(cookie) => {
                cookie.value = value.into();
                cookie.expires = -1.0;
            }
            None => self.jar.push(Cookie {
                name: name.into(),
                value: value.into(),
                domain: host.into(),
                path: "/".into(),
                expires: -1.0,
                http_only: false,
                secure: matches!(url.scheme(), "https" | "wss"),
                same_site: None,
                partition_key: None,
            }),
        }
    }

    /// Adds the tokens that the user sends to this origin in headers, where the request has none.
    pub fn add_token_headers(&self, head: &mut RequestHead) {
        let site = site_of(&head.url);
        for ((at, spot), value) in &self.held {
            if let Spot::Header(name) = spot
                && *at == site
                && !names::is_party_header(name)
                && Header::find(&head.headers, name).is_none()
            {
                head.headers.push(Header::new(name, &**value));
            }
        }
    }

    pub(super) fn get(&self, site: &str, spot: &Spot) -> Option<String> {
        match spot {
            Spot::Cookie(name) => {
                let cookie = self.jar.iter().find(|cookie| cookie.name == *name)?;
                Some(slots::cookie_value(&cookie.value).into())
            }
            Spot::Stored(_) => self.held.get(&(String::new(), spot.clone())).cloned(),
            _ => self.held.get(&(site.into(), spot.clone())).cloned(),
        }
    }

    /// Every spot at which the user has this value.
    pub(super) fn spots_of(&self, value: &str) -> Vec<Spot> {
        let cookies = self
            .jar
            .iter()
            .filter(|cookie| slots::cookie_value(&cookie.value) == value);
        let others = self
            .held
            .iter()
            .filter(|(_, held)| without_scheme(held) == value);
        cookies
            .map(|cookie| Spot::Cookie(cookie.name.clone()))
            .chain(others.map(|((_, spot), _)| spot.clone()))
            .collect()
    }

    /// Applications give a CSRF token under one name, and take it under another.
    pub(super) fn any_csrf_token(&self, site: &str) -> Option<String> {
        let named = |wanted: fn(&Spot) -> Option<&String>| {
            self.held.iter().find(|((at, spot), _)| {
                at == site && wanted(spot).is_some_and(|name| is_csrf_name(name))
            })
        };
        let of_page = named(|spot| {
            if let Spot::Field(name) = spot {
                Some(name)
            } else {
                None
            }
        });
        let of_header = named(|spot| {
            if let Spot::Header(name) = spot {
                Some(name)
            } else {
                None
            }
        });
        of_page.or(of_header).map(|(_, value)| value.clone())
    }
}
