//! Which header lines cross the proxy.

use hyper::{
    HeaderMap, StatusCode, Version,
    header::{
        CONNECTION, CONTENT_LENGTH, HeaderName, HeaderValue, TRANSFER_ENCODING, UPGRADE,
        WWW_AUTHENTICATE,
    },
};
use sakshi_journal::{
    ExchangeId,
    model::{AuthScheme, Header},
};

use super::error::{ExchangeError, PROXY_NAME};

/// The most header lines in one HTTP/1 message.
pub(super) const MAX_LINES: usize = 500;

/// The most bytes in one head, which is also what Chromium accepts.
pub(super) const MAX_BYTES: u32 = 256 << 10;

/// Chromium reports this header to its debugger, and hides it from pages and from its cache.
const EXCHANGE_ID_HEADER: HeaderName = HeaderName::from_static("set-cookie2");

pub(super) fn is_hop_by_hop(name: &str) -> bool {
    [
        "connection",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "upgrade",
    ]
    .iter()
    .any(|known| name.eq_ignore_ascii_case(known))
}

/// These say where a message goes and where it ends, so `Connection` cannot have them dropped.
pub(super) fn is_structural(name: &str) -> bool {
    ["host", "content-length", "transfer-encoding"]
        .iter()
        .any(|known| name.eq_ignore_ascii_case(known))
}

/// Whether a comma-separated value has this item.
pub(super) fn lists(value: &[u8], item: &str) -> bool {
    value
        .split(|&byte| byte == b',')
        .any(|listed| listed.trim_ascii().eq_ignore_ascii_case(item.as_bytes()))
}

fn is_for_this_hop<'a>(name: &str, mut connection: impl Iterator<Item = &'a [u8]>) -> bool {
    is_hop_by_hop(name) || !is_structural(name) && connection.any(|value| lists(value, name))
}

pub(super) fn lines(map: &HeaderMap) -> Vec<Header> {
    map.iter()
        .map(|(name, value)| Header::new(name.as_str(), value.as_bytes()))
        .collect()
}

pub(super) fn map<'a>(
    lines: impl IntoIterator<Item = &'a Header>,
) -> Result<HeaderMap, ExchangeError> {
    let mut map = HeaderMap::new();
    for line in lines {
        let bad =
            || ExchangeError::unsendable(format_args!("the header {:?} is not valid", line.name));
        let name = HeaderName::try_from(&line.name).map_err(|_| bad())?;
        map.try_append(
            name,
            HeaderValue::from_bytes(&line.value).map_err(|_| bad())?,
        )
        .map_err(|_| bad())?;
    }
    Ok(map)
}

pub(super) fn protocol(version: Version) -> &'static str {
    match version {
        Version::HTTP_10 => "HTTP/1.0",
        Version::HTTP_2 => "HTTP/2",
        _ => "HTTP/1.1",
    }
}

/// Returns the client's lines that go on to the origin, and the operator's `--header` lines that
/// are still to be added. The operator's line replaces any other of its name, so a page cannot
/// override it.
pub(super) fn for_origin(
    sent: &[Header],
    operator_headers: &[Header],
    websocket: bool,
) -> (Vec<Header>, Vec<Header>) {
    let connection: Vec<_> = sent
        .iter()
        .filter(|line| line.is("connection"))
        .map(|line| &line.value[..])
        .collect();
    let same = |a: &Header, b: &Header| a.is(&b.name) && a.value == b.value;
    let passes = |line: &&Header| {
        if websocket && (line.is("connection") || line.is("upgrade"))
            || line.is("te") && line.value == b"trailers"
        {
            return true;
        }
        let replaced = operator_headers.iter().any(|added| added.is(&line.name));
        !is_for_this_hop(&line.name, connection.iter().copied())
            && (!replaced || operator_headers.iter().any(|added| same(added, line)))
    };
    let lines: Vec<_> = sent.iter().filter(passes).cloned().collect();
    let missing = operator_headers
        .iter()
        .filter(|added| !lines.iter().any(|line| same(added, line)))
        .cloned()
        .collect();
    (lines, missing)
}

/// HTTP/2 splits cookies over many lines, and an HTTP/1 server expects one.
pub(super) fn join_cookies(lines: &mut Vec<Header>) {
    let cookies: Vec<_> = lines
        .iter()
        .filter(|line| line.is("cookie"))
        .map(|line| &line.value[..])
        .collect();
    let joined = cookies.join(&b"; "[..]);
    replace_lines(lines, "cookie", joined);
}

/// Gives `value` to the first line called `name`, and removes the others of that name. Returns
/// whether there was such a line.
pub(super) fn replace_lines(lines: &mut Vec<Header>, name: &str, mut value: Vec<u8>) -> bool {
    let mut found = false;
    lines.retain_mut(|line| {
        if !line.is(name) {
            return true;
        }
        if found {
            return false;
        }
        found = true;
        line.value = std::mem::take(&mut value);
        true
    });
    found
}

/// The origin's headers that go on to the client. The map is rebuilt, since removing from one
/// reorders it.
///
/// hyper reads some heads that it refuses to write, and then closes the client's connection. A
/// browser answers that by sending its request again, a POST too. So the result has only framing
/// that hyper will write: `Transfer-Encoding`, or one plain `Content-Length`.
pub(super) fn for_client(
    received: &HeaderMap,
    status: StatusCode,
    client: Version,
    for_browser: bool,
) -> HeaderMap {
    let upgraded = status == StatusCode::SWITCHING_PROTOCOLS;
    let has_length = !received.contains_key(TRANSFER_ENCODING) && status != StatusCode::NO_CONTENT;
    let mut length = content_length(received).filter(|_| has_length);
    let passes = |name: &HeaderName, value: &HeaderValue| match *name {
        CONNECTION | UPGRADE if upgraded => true,
        TRANSFER_ENCODING => client == Version::HTTP_11,

        _ if name == EXCHANGE_ID_HEADER => !for_browser,
        _ if name == "proxy-status" => !names_sakshi(value.as_bytes()),
        _ => !is_for_this_hop(
            name.as_str(),
            received
                .get_all(CONNECTION)
                .iter()
                .map(HeaderValue::as_bytes),
        ),
    };
    let mut passed = HeaderMap::with_capacity(received.len() + 1);
    for (name, value) in received {
        if name == CONTENT_LENGTH {
            if let Some(length) = length.take() {
                passed.append(name, length);
            }
        } else if passes(name, value) {
            passed.append(name, value.clone());
        }
    }
    passed
}

/// The one number that all `Content-Length` lines agree on. They may repeat it, also as a list (RFC
/// 9110, section 8.6).
fn content_length(received: &HeaderMap) -> Option<HeaderValue> {
    let mut lengths = received
        .get_all(CONTENT_LENGTH)
        .iter()
        .flat_map(|value| value.as_bytes().split(|&byte| byte == b','))
        .map(|item| str::from_utf8(item).ok()?.trim().parse::<u64>().ok());
    let first = lengths.next()??;
    lengths
        .all(|length| length == Some(first))
        .then(|| first.into())
}

/// The origin's trailers that go on to the client. HTTP/2 forbids fields about the connection, and
/// hyper resets a stream that ends with one.
pub(super) fn trailers_for_client(received: &HeaderMap) -> HeaderMap {
    let mut passed = HeaderMap::new();
    for (name, value) in received {
        if !is_hop_by_hop(name.as_str()) && !is_structural(name.as_str()) {
            passed.append(name, value.clone());
        }
    }
    passed
}

fn names_sakshi(proxy_status: &[u8]) -> bool {
    let mut words = proxy_status.split(|byte| b",; \t\"".contains(byte));
    words.any(|word| word.eq_ignore_ascii_case(PROXY_NAME.as_bytes()))
}

/// Tells the browser's debugger which exchange a response belongs to.
pub(super) fn add_exchange_id(headers: &mut HeaderMap, exchange: ExchangeId) {
    if let Ok(value) = HeaderValue::try_from(format!("x={exchange}")) {
        headers.insert(EXCHANGE_ID_HEADER, value);
    }
}

/// Turns `Basic` into `x-Basic`, and so on. A browser that knows no scheme gives the page its 401.
pub(super) fn disguise_challenges(headers: &mut HeaderMap) {
    for (name, value) in headers {
        if name == WWW_AUTHENTICATE
            && AuthScheme::of(value.as_bytes()).is_some()
            && let Ok(disguised) = HeaderValue::from_bytes(&[b"x-", value.as_bytes()].concat())
        {
            *value = disguised;
        }
    }
}
