//! Rewriting a captured request so that it carries another identity's credentials, and none of the
//! original's.

use percent_encoding::percent_decode_str;
use sakshi_journal::model::{Cookie, Header, Identity, RequestHead, Token, TokenSource, is_write};
use sakshi_projections::{
    credentials::{Role, header_role, is_csrf_name},
    fields::{self, Field, Place, Syntax},
};
use url::Url;

use crate::identity::cookies::{cookie_line, cookies_for};

/// A request as another identity would send it.
pub(crate) struct Swapped {
    pub head: RequestHead,
    pub body: Vec<u8>,
    /// It needs a CSRF token that the identity does not have.
    pub lacks_csrf_token: bool,
}

/// One identity's credentials for one URL, and those of the original request.
struct Swap<'a> {
    cookies: Vec<&'a Cookie>,
    tokens: Vec<&'a Token>,
    original_cookies: Vec<(String, String)>,
    /// A CSRF cookie is no login. Without it and its token, an anonymous request would be stopped
    /// before the access check.
    keeps_csrf_pair: bool,
    lacks_csrf_token: bool,
}

/// Without an identity, the request is sent as nobody.
pub(crate) fn as_identity(
    head: &RequestHead,
    body: &[u8],
    url: &Url,
    identity: Option<&Identity>,
) -> Swapped {
    let origin = url.origin().ascii_serialization();
    let nobody = Identity::default();
    let own = identity.unwrap_or(&nobody);
    let original_cookies = cookies_of(&head.headers);
    let mut swap = Swap {
        cookies: cookies_for(&own.cookies, url),
        tokens: own
            .tokens
            .iter()
            .filter(|token| token.origin == origin)
            .collect(),
        keeps_csrf_pair: identity.is_none()
            && original_cookies.iter().any(|(name, _)| is_csrf_name(name)),
        original_cookies,
        lacks_csrf_token: false,
    };
    let body_fields = Syntax::of_request(head, body).map(|syntax| syntax.fields(body));
    let url = swap.fields(head.url.as_bytes(), fields::query_fields(&head.url));
    Swapped {
        head: RequestHead {
            url: String::from_utf8_lossy(&url).into(),
            headers: swap.headers(head),
            ..head.clone()
        },
        body: swap.fields(body, body_fields.unwrap_or_default()),
        lacks_csrf_token: swap.lacks_csrf_token,
    }
}

fn cookies_of(headers: &[Header]) -> Vec<(String, String)> {
    let mut cookies = Vec::new();
    for line in headers
        .iter()
        .filter(|header| header.is("cookie"))
        .map(Header::text)
    {
        let pairs = line
            .split(';')
            .filter_map(|pair| pair.trim().split_once('='));
        cookies.extend(pairs.map(|(name, value)| (name.into(), value.into())));
    }
    cookies
}

fn decoded(cookie: &str) -> String {
    percent_decode_str(cookie).decode_utf8_lossy().into_owned()
}

impl Swap<'_> {
    fn headers(&mut self, head: &RequestHead) -> Vec<Header> {
        // On a read, the original's validator would turn the answer into an empty 304. On a write
        // it is a condition, such as "only if this does not exist yet", and must stay.
        let is_validator = |header: &Header| {
            !is_write(&head.method)
                && (header.is("if-none-match") || header.is("if-modified-since"))
        };
        let mut headers = Vec::new();
        for header in head
            .headers
            .iter()
            .filter(|header| !header.is("cookie") && !is_validator(header))
        {
            let value = match header_role(&header.name, &header.text()) {
                None | Some(Role::Identifies) => None,
                Some(Role::Csrf) => self.csrf_token(&header.name, &header.text()),
                Some(Role::Authenticates | Role::Password) => {
                    Some(self.named(&header.name).unwrap_or_default())
                }
            };
            match value {
                None => headers.push(header.clone()),
                Some(value) if value.is_empty() => {}
                Some(value) => headers.push(Header::new(&header.name, value)),
            }
        }
        if Header::find(&headers, "authorization").is_none() {
            headers.extend(
                self.named("authorization")
                    .map(|value| Header::new("Authorization", value)),
            );
        }
        headers.extend(self.cookie_header().map(|line| Header::new("Cookie", line)));
        headers
    }

    fn cookie_header(&self) -> Option<String> {
        if !self.keeps_csrf_pair {
            return cookie_line(self.cookies.iter().copied());
        }
        let kept = self
            .original_cookies
            .iter()
            .filter(|(name, _)| is_csrf_name(name));
        Some(
            kept.map(|(name, value)| format!("{name}={value}"))
                .collect::<Vec<_>>()
                .join("; "),
        )
    }

    fn fields(&mut self, bytes: &[u8], fields: Vec<Field>) -> Vec<u8> {
        let holds_text = |field: &&Field| {
            matches!(
                field.place,
                Place::Pair | Place::JsonString | Place::Markup | Place::Verbatim
            )
        };
        let edits = fields
            .iter()
            .filter(holds_text)
            .filter_map(|field| Some(field.set(&self.field(field)?)));
        fields::splice(bytes, edits.collect())
    }

    /// The field's new value, if it holds a credential.
    fn field(&mut self, field: &Field) -> Option<String> {
        let name = &field.name;
        // The page that the profile was captured on says which other fields hold its tokens.
        if is_csrf_name(name) || self.named(name).is_some() {
            return self.csrf_token(name, &field.value());
        }
        // In a body, such a name is as likely to be what the request is about, as when it makes a
        // webhook with a secret. Only these are how APIs take the caller's own token.
        let is_callers = ["accesstoken", "authtoken", "apikey"]
            .contains(&&*name.replace(['_', '-'], "").to_lowercase());
        let bearer = self
            .tokens
            .iter()
            .find_map(|token| token.value.strip_prefix("Bearer "));
        is_callers.then(|| bearer.unwrap_or_default().to_owned())
    }

    fn named(&self, name: &str) -> Option<String> {
        let token = self
            .tokens
            .iter()
            .rfind(|token| token.name.eq_ignore_ascii_case(name))?;
        Some(token.value.clone())
    }

    /// The identity's token in place of `original`, or none if the original stays.
    fn csrf_token(&mut self, name: &str, original: &str) -> Option<String> {
        if self.keeps_csrf_pair {
            return None;
        }
        let cookie = |is_wanted: &dyn Fn(&str) -> bool| {
            let cookie = self.cookies.iter().find(|cookie| is_wanted(&cookie.name))?;
            Some(decoded(&cookie.value))
        };
        // A token that mirrored a cookie must mirror this identity's cookie of that name.
        let mirrored = self
            .original_cookies
            .iter()
            .find(|(_, value)| decoded(value) == decoded(original));
        let is_of_page =
            |token: &&&Token| token.source != TokenSource::Header || is_csrf_name(&token.name);
        let found = mirrored
            .and_then(|(mirrored, _)| cookie(&|name| name == mirrored))
            .or_else(|| self.named(name))
            .or_else(|| Some(self.tokens.iter().find(is_of_page)?.value.clone()))
            .or_else(|| cookie(&is_csrf_name));
        self.lacks_csrf_token |= found.is_none();
        Some(found.unwrap_or_default())
    }
}
