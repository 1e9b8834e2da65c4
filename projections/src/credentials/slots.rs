//! The named values of a header, a URL or a body, each of which may be a credential's place.

use std::{collections::BTreeMap, ops::Range};

use percent_encoding::percent_decode_str;
use sakshi_journal::model::{Identity, TokenSource};
use serde::Deserialize;

use super::{Role, names};
use crate::fields::{self, Field, Place, Syntax};

/// JSON within a form within JSON is as far as applications go.
const MAX_NESTING: usize = 3;

/// What holds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Carrier {
    Cookie,
    RequestHeader,
    ResponseHeader,
    /// The `user:password@` of a URL.
    UserInfo,
    /// A `;name=value` within a URL's path.
    PathParameter,
    /// A query, a fragment or a form.
    Pair,
    Json,
    /// Markup or a script.
    Page,
}

#[derive(Clone, Debug)]
pub(crate) struct Slot<'a> {
    pub carrier: Carrier,
    pub name: &'a str,
    /// Unescaped.
    pub value: &'a str,
    /// Where the value stands, as it is written.
    pub range: Range<usize>,
}

pub(crate) type EachSlot<'e> = dyn FnMut(Slot<'_>) + 'e;

impl Slot<'_> {
    /// The role that the value has by standing here.
    pub fn role(&self) -> Option<Role> {
        let Self { name, value, .. } = *self;
        if ["", "true", "false", "null", "undefined"].contains(&value) {
            return None;
        }
        match self.carrier {
            Carrier::Cookie => Some(names::cookie_role(name, value)),
            Carrier::RequestHeader => names::header_role(name, value),
            Carrier::ResponseHeader => names::named_header_role(name),
            Carrier::UserInfo => Some(Role::Password),
            Carrier::Pair | Carrier::PathParameter => names::field_role(name, value, true),
            Carrier::Json | Carrier::Page => names::field_role(name, value, false),
        }
    }

    /// Whether it is part of a query or a body.
    pub fn is_field(&self) -> bool {
        matches!(self.carrier, Carrier::Pair | Carrier::Json | Carrier::Page)
    }

    /// Whether it is a cookie that only holds a preference, such as a theme.
    pub fn is_preference(&self) -> bool {
        self.carrier == Carrier::Cookie && names::is_preference_cookie(self.name, self.value)
    }
}

/// Whether a header's value is a URL.
pub(crate) fn holds_url(header: &str) -> bool {
    ["referer", "location", "content-location"]
        .iter()
        .any(|name| header.eq_ignore_ascii_case(name))
}

/// `carrier` says whether it is a header of a request or of a response.
pub(crate) fn of_header(carrier: Carrier, name: &str, value: &str, each: &mut EachSlot) {
    let is = |wanted: &str| name.eq_ignore_ascii_case(wanted);
    if is("cookie") {
        of_cookies(value, usize::MAX, each);
    } else if is("set-cookie") {
        of_cookies(value, 1, each);
    } else if holds_url(name) || is("refresh") {
        of_url(value, each);
    } else {
        // The scheme, such as `Bearer`, stays readable.
        let scheme = value.split_once(' ').filter(|(word, _)| {
            is("authorization") || is("proxy-authorization") || word.eq_ignore_ascii_case("bearer")
        });
        let token = scheme.map_or(value, |(_, token)| token.trim_start());
        each(Slot {
            carrier,
            name,
            value: token,
            range: value.len() - token.len()..value.len(),
        });
    }
}

fn of_cookies(line: &str, most: usize, each: &mut EachSlot) {
    let mut start = 0;
    for pair in line.split(';').take(most) {
        let (name, value) = pair.split_once('=').unwrap_or(("", pair));
        let end = start + pair.len();
        each(Slot {
            carrier: Carrier::Cookie,
            name: name.trim(),
            value: &cookie_value(value),
            range: end - value.trim_start().len()..end,
        });
        start = end + 1;
    }
}

/// A cookie's value as the application reads it.
pub(crate) fn cookie_value(written: &str) -> std::borrow::Cow<'_, str> {
    percent_decode_str(written.trim().trim_matches('"')).decode_utf8_lossy()
}

/// Where a URL's user-info ends, and where its path does. The URL may be relative.
pub(crate) fn origin_and_path(url: &str) -> Range<usize> {
    let end = url.find(['?', '#']).unwrap_or(url.len());
    // A `://` within a path begins no authority.
    let scheme_end = url[..end]
        .find("://")
        .filter(|at| !url[..*at].contains('/'));
    let Some(authority) = scheme_end.map(|at| at + 3) else {
        return 0..end;
    };
    let host_end = url[authority..end]
        .find('/')
        .map_or(end, |at| authority + at);
    url[authority..host_end]
        .rfind('@')
        .map_or(0, |at| authority + at + 1)..end
}

pub(crate) fn of_url(url: &str, each: &mut EachSlot) {
    of_nested_url(url, 0, each);
}

fn of_nested_url(url: &str, nesting: usize, each: &mut EachSlot) {
    let address = origin_and_path(url);
    if let Some((_, user_info)) = url[..address.start.saturating_sub(1)].split_once("://") {
        // Without a password, the user is a token or else only a name.
        let written = user_info.split_once(':').map(|(_, password)| password);
        let written = written.or(Some(user_info).filter(|user| super::shapes::is_generated(user)));
        let written = written.unwrap_or_default();
        each(Slot {
            carrier: Carrier::UserInfo,
            name: "",
            value: &percent_decode_str(written).decode_utf8_lossy(),
            range: address.start - 1 - written.len()..address.start - 1,
        });
    }
    for (at, _) in url[..address.end].match_indices(';') {
        let parameter = url[at + 1..address.end]
            .split([';', '/'])
            .next()
            .unwrap_or_default();
        if let Some((name, value)) = parameter.split_once('=') {
            let end = at + 1 + parameter.len();
            each(Slot {
                carrier: Carrier::PathParameter,
                name,
                value,
                range: end - value.len()..end,
            });
        }
    }
    // A fragment may be a route with a query of its own, as in `#/reset?token=…`.
    let fragment = url.find('#').map_or(url.len(), |at| at + 1);
    let route = url[fragment..].split_once('?').map(|(route, _)| route);
    let route = route.filter(|route| !route.contains('='));
    let fragment = fragment + route.map_or(0, |route| route.len() + 1);
    for pairs in [fields::query_range(url), fragment..url.len()] {
        fields::read_pairs(url.as_bytes(), pairs, &mut |field| {
            of_field(url.as_bytes(), &field, nesting, each)
        });
    }
}

/// What an identity keeps in its local and session storage.
pub(crate) fn of_storage(identity: &Identity, each: &mut EachSlot) {
    /// The part of an origin's storage that is plain names and values.
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct WebStorage {
        local: BTreeMap<String, String>,
        session: BTreeMap<String, String>,
    }

    for origin in &identity.storage {
        let storage: WebStorage = serde_json::from_str(&origin.data).unwrap_or_default();
        for (name, value) in storage.local.iter().chain(&storage.session) {
            let value = value.trim_matches('"');
            each(Slot {
                carrier: Carrier::Json,
                name,
                value,
                range: 0..0,
            });
        }
    }
}

/// An identity's cookies, token headers and storage, with the fields of any JSON in that.
pub(crate) fn of_identity(identity: &Identity, each: &mut EachSlot) {
    for cookie in &identity.cookies {
        let value = &cookie_value(&cookie.value);
        each(Slot {
            carrier: Carrier::Cookie,
            name: &cookie.name,
            value,
            range: 0..0,
        });
    }
    for token in &identity.tokens {
        if token.source == TokenSource::Header {
            of_header(Carrier::RequestHeader, &token.name, &token.value, each);
        }
    }
    of_storage(
        identity,
        &mut |slot| match slot.value.starts_with(['{', '[']) {
            true => of_body(&Syntax::Json, slot.value.as_bytes(), each),
            false => each(slot),
        },
    );
}

pub(crate) fn of_body(syntax: &Syntax, body: &[u8], each: &mut EachSlot) {
    syntax.read(body, &mut |field| of_field(body, &field, 0, each));
}

fn of_field(body: &[u8], field: &Field, nesting: usize, each: &mut EachSlot) {
    let carrier = match field.place {
        Place::Pair | Place::Verbatim => Carrier::Pair,
        Place::JsonString | Place::JsonLiteral => Carrier::Json,
        Place::Markup | Place::ScriptString => Carrier::Page,
        Place::BareName | Place::JsonContainer | Place::File => return,
    };
    let value = field.value();
    each(Slot {
        carrier,
        name: &field.name,
        value: &value,
        range: field.range.clone(),
    });
    if nesting == MAX_NESTING || !value.contains(['"', '=']) {
        return;
    }
    let written = &body[field.range.clone()];
    let is_plain = written == value.as_bytes();
    let mut searched = 0;
    let inner = &mut |slot: Slot| {
        let within = match is_plain {
            true => slot.range.clone(),
            false => find_escaped(written, &slot, &mut searched).unwrap_or(0..written.len()),
        };
        let range = field.range.start + within.start..field.range.start + within.end;
        each(Slot { range, ..slot });
    };
    let syntax = match value.trim_start().chars().next() {
        Some('{' | '[') => Syntax::Json,
        _ if value.contains('"') => Syntax::Script,
        _ => return of_nested_url(&value, nesting + 1, inner),
    };
    let bytes = value.as_bytes();
    syntax.read(bytes, &mut |field| {
        of_field(bytes, &field, nesting + 1, inner)
    });
}

/// Where an inner value stands within an outer one that is escaped. Only one that needs no escapes
/// itself is found, soon after its name. `searched` is how far earlier ones have come.
fn find_escaped(written: &[u8], slot: &Slot, searched: &mut usize) -> Option<Range<usize>> {
    slot.role()?;
    let find = |text: &str, range: Range<usize>| {
        let start = range.start + memchr::memmem::find(written.get(range)?, text.as_bytes())?;
        Some(start..start + text.len())
    };
    let name = find(slot.name, *searched..written.len());
    *searched = name.as_ref().map_or(written.len(), |name| name.end);
    let reach = written.len().min(*searched + slot.value.len() + 24);
    // A short value could be found within an escape, such as the `22` of `%22`.
    find(slot.value, name?.end..reach).filter(|_| slot.value.len() > 3)
}
