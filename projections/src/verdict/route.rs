//! What an address names: a route, and the objects on it.

use percent_encoding::percent_decode_str;
use url::Url;

use super::varying::is_generated_word;
use crate::credentials::names::{field_role, is_id_name};

/// Query fields whose only job is to get past a cache.
const CACHE_BUSTERS: [&str; 10] = [
    "_",
    "t",
    "ts",
    "_t",
    "timestamp",
    "cb",
    "nocache",
    "cachebust",
    "rand",
    "_rsc",
];

/// A number, a UUID or the like.
pub fn is_object_id(text: &str) -> bool {
    !text.is_empty() && (text.bytes().all(|byte| byte.is_ascii_digit()) || is_generated_word(text))
}

/// The segments of a URL's path, unescaped.
pub fn segments(url: &Url) -> Vec<String> {
    let written = url.path().split('/').filter(|segment| !segment.is_empty());
    written
        .map(|segment| percent_decode_str(segment).decode_utf8_lossy().into())
        .collect()
}

/// The id in a segment such as `17` or `17.pdf`.
pub fn id_in(segment: &str) -> Option<&str> {
    segment.split('.').next().filter(|stem| is_object_id(stem))
}

/// The segments in which two addresses differ, if they name two objects of one series, as
/// `/issue2` and `/issue3` do, or `/posts/hello` and `/posts/hello-2`.
pub fn siblings(one: &Url, other: &Url) -> Option<(String, String)> {
    let (one, other) = (segments(one), segments(other));
    let is_as_long = one.len() == other.len();
    let (one, other) = one
        .into_iter()
        .zip(other)
        .find(|(one, other)| one != other)?;
    let stem = |segment: &str| segment.replace(|character: char| !character.is_alphabetic(), "");
    let is_series = stem(&one) == stem(&other) || is_object_id(&one) && is_object_id(&other);
    (is_as_long && is_series).then_some((one, other))
}

/// The ids in a URL's path and query.
pub fn object_ids(url: &Url) -> Vec<String> {
    let in_path = segments(url)
        .into_iter()
        .filter_map(|segment| id_in(&segment).map(String::from));
    let in_query = url
        .query_pairs()
        .filter(|(name, value)| is_id_name(name) && !["", "undefined", "null"].contains(&&**value));
    in_path
        .chain(in_query.map(|(_, value)| value.into_owned()))
        .collect()
}

/// The path with `{id}` for each id, as in `/orders/{id}/edit`.
pub fn template(path: &str) -> String {
    let segment = |segment: &str| match id_in(segment) {
        Some(id) => segment.replacen(id, "{id}", 1),
        None => segment.to_owned(),
    };
    path.split('/').map(segment).collect::<Vec<_>>().join("/")
}

/// The same for every request of one thing: without credentials, cache busters and the fragment.
pub fn resource(url: &Url) -> String {
    let says_what = |(name, value): &(String, String)| {
        let is_time = value.len() >= 10
            && value
                .bytes()
                .all(|byte| byte.is_ascii_digit() || byte == b'.');
        let is_buster = CACHE_BUSTERS.contains(&name.as_str())
            && (is_time || name.len() > 2 || name == "_")
            || value.is_empty() && name.bytes().all(|byte| byte.is_ascii_digit());
        !is_buster && field_role(name, value, true).is_none()
    };
    let mut pairs: Vec<_> = url.query_pairs().into_owned().filter(says_what).collect();
    pairs.sort();
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(pairs)
        .finish();
    let host = &url[url::Position::BeforeHost..url::Position::AfterPort];
    format!("{host}{}?{query}", url.path().trim_end_matches('/'))
}
