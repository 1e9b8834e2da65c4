//! Rewriting a captured request so that it carries another identity's credentials and none of the
//! original's.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::bytes::{Captures, Regex};
use sakshi_journal::model::*;
use url::Url;

use crate::identity::{cookie_line, cookies_for, is_csrf_name, is_token_header};

/// A named value in a query or form, in JSON, and in a multipart body: what precedes it, its name,
/// and itself.
static FIELDS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    [
        r"(?-u)((?:^|[?&])([\w.%\[\]-]+)=)([^&#]*)",
        r#"(?-u)("([\w.-]+)"\s*:\s*")((?:[^"\\]|\\.)*)"#,
        r#"(?-u)(; name="([\w.\[\]-]+)"\r\n\r\n)([^\r]*)"#,
    ]
    .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
});

#[derive(Clone, Copy)]
enum Syntax {
    Form,
    Json,
    Multipart,
}

/// The request as `identity` would send it, or as nobody would. Also says whether it needs a CSRF
/// token that the identity does not have.
pub(super) fn as_identity(
    mut head: RequestHead,
    body: &[u8],
    url: &Url,
    identity: Option<&Identity>,
) -> (RequestHead, Vec<u8>, bool) {
    let (origin, nobody) = (url.origin().ascii_serialization(), Identity::default());
    let own = identity.unwrap_or(&nobody);
    let (cookies, tokens) = (
        cookies_for(&own.cookies, url),
        own.tokens
            .iter()
            .filter(|token| token.origin == origin)
            .collect::<Vec<_>>(),
    );
    // A CSRF cookie is no login. Without it and its token, an anonymous request would be stopped
    // before the access check.
    let original_cookies = head
        .headers
        .iter()
        .filter(|header| header.is("cookie"))
        .map(Header::text)
        .collect::<Vec<_>>()
        .join("; ");
    let csrf_cookies: Vec<&str> = original_cookies
        .split("; ")
        .filter(|pair| {
            identity.is_none() && is_csrf_name(pair.split('=').next().unwrap_or_default())
        })
        .collect();
    let cookie_header = cookie_line(cookies.iter().copied())
        .or((!csrf_cookies.is_empty()).then(|| csrf_cookies.join("; ")));

    let mut lacking = false;
    let mut replacement = |name: &str, original: &str, in_header: bool| -> Option<String> {
        let named = tokens
            .iter()
            .rfind(|token| token.name.eq_ignore_ascii_case(name))
            .map(|token| token.value.clone());
        if !(is_csrf_name(name)
            || ["_token", "_wpnonce"].contains(&name)
            || named.is_some() && !in_header)
        {
            let bearer = || {
                tokens.iter().find_map(|token| {
                    token
                        .value
                        .strip_prefix("Bearer ")
                        .filter(|_| !in_header)
                        .map(String::from)
                })
            };
            let is_credential =
                in_header || ["access_token", "auth_token", "api_key", "apikey"].contains(&name);
            return is_credential.then(|| named.or_else(bearer).unwrap_or_default());
        }
        if !csrf_cookies.is_empty() {
            return None;
        }
        // A token that mirrored a cookie must mirror this identity's cookie of that name.
        let decoded = |value: &str| percent_decode_str(value).decode_utf8_lossy().into_owned();
        let mirrored = original_cookies
            .split("; ")
            .filter_map(|pair| pair.split_once('='))
            .find(|(_, value)| decoded(value) == decoded(original));
        let from_cookie = |wanted: &dyn Fn(&str) -> bool| {
            cookies
                .iter()
                .find(|cookie| wanted(&cookie.name))
                .map(|cookie| decoded(&cookie.value))
        };
        let from_page = || {
            tokens
                .iter()
                .find(|token| token.source != TokenSource::Header || is_csrf_name(&token.name))
                .map(|token| token.value.clone())
        };
        let found = mirrored
            .and_then(|(cookie, _)| from_cookie(&|name| name == cookie))
            .or(named)
            .or_else(from_page)
            .or_else(|| from_cookie(&is_csrf_name));
        lacking |= found.is_none();
        Some(found.unwrap_or_default())
    };

    let mut headers = Vec::new();
    for header in head.headers {
        // A validator of the original's would turn the answer into an empty 304.
        if !["cookie", "if-none-match", "if-modified-since"]
            .iter()
            .any(|name| header.is(name))
        {
            match is_token_header(&header.name)
                .then(|| replacement(&header.name, &header.text(), true))
                .flatten()
            {
                None => headers.push(header),
                Some(value) => {
                    headers.extend((!value.is_empty()).then(|| Header::new(header.name, value)))
                }
            }
        }
    }
    let bearer = tokens
        .iter()
        .find(|token| token.name.eq_ignore_ascii_case("authorization"))
        .filter(|_| Header::find(&headers, "authorization").is_none());
    headers.extend(
        bearer
            .map(|token| Header::new("Authorization", &*token.value))
            .into_iter()
            .chain(cookie_header.map(|line| Header::new("Cookie", line))),
    );

    let mut rewrite = |text: &[u8], syntax: Syntax| {
        let field = |field: &Captures| {
            let value = replacement(
                &String::from_utf8_lossy(&field[2]),
                &String::from_utf8_lossy(&field[3]),
                false,
            )
            .map(|value| match syntax {
                Syntax::Form => form_urlencoded::byte_serialize(value.as_bytes()).collect(),
                Syntax::Json => value.replace('\\', r"\\").replace('"', "\\\""),
                Syntax::Multipart => value,
            });
            [
                &field[1],
                value.as_ref().map_or(&field[3], |value| value.as_bytes()),
            ]
            .concat()
        };
        FIELDS[syntax as usize]
            .replace_all(text, field)
            .into_owned()
    };
    head.url = String::from_utf8_lossy(&rewrite(head.url.as_bytes(), Syntax::Form)).into_owned();
    let body = match Header::find(&headers, "content-type")
        .unwrap_or_default()
        .to_lowercase()
    {
        kind if kind.contains("urlencoded") => rewrite(body, Syntax::Form),
        kind if kind.contains("multipart") => rewrite(body, Syntax::Multipart),
        _ => rewrite(body, Syntax::Json),
    };
    (RequestHead { headers, ..head }, body, lacking)
}
