//! Which header lines cross the proxy.

use hyper::{
    HeaderMap, Version,
    header::{CONNECTION, CONTENT_LENGTH, HeaderName, HeaderValue, TRANSFER_ENCODING, UPGRADE},
};
use sakshi_journal::{ExchangeId, model::Header};

use super::stop::{PROXY_NAME, Stop};

/// The most header lines in one HTTP/1 message.
pub(super) const MAX_LINES: usize = 500;

/// The most bytes in one head, which is also what Chromium accepts.
pub(super) const MAX_BYTES: u32 = 256 << 10;

/// Chromium reports this header to its debugger, and hides it from pages and from its cache.
const MARK: HeaderName = HeaderName::from_static("set-cookie2");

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

fn ends_at_the_proxy<'a>(name: &str, mut connection: impl Iterator<Item = &'a [u8]>) -> bool {
    is_hop_by_hop(name) || !is_structural(name) && connection.any(|value| lists(value, name))
}

pub(super) fn lines(map: &HeaderMap) -> Vec<Header> {
    map.iter()
        .map(|(name, value)| Header::new(name.as_str(), value.as_bytes()))
        .collect()
}

pub(super) fn map<'a>(lines: impl IntoIterator<Item = &'a Header>) -> Result<HeaderMap, Stop> {
    let mut map = HeaderMap::new();
    for line in lines {
        let bad = || Stop::unsendable(format_args!("the header {:?} is not valid", line.name));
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

/// The client's lines that go on to the origin, and the markers that are still to be added.
/// A marker replaces a line of its name, so a page cannot disguise it.
pub(super) fn for_origin(
    sent: &[Header],
    markers: &[Header],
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
        let replaced = markers.iter().any(|marker| marker.is(&line.name));
        !ends_at_the_proxy(&line.name, connection.iter().copied())
            && (!replaced || markers.iter().any(|marker| same(marker, line)))
    };
    let lines: Vec<_> = sent.iter().filter(passes).cloned().collect();
    let missing = markers
        .iter()
        .filter(|marker| !lines.iter().any(|line| same(marker, line)))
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
    let mut joined = Some(cookies.join(&b"; "[..]));
    lines.retain_mut(|line| {
        !line.is("cookie") || joined.take().map(|value| line.value = value).is_some()
    });
}

/// The origin's headers that go on to the client. The map is rebuilt, since removing from one
/// reorders it.
pub(super) fn for_client(
    received: &HeaderMap,
    client: Version,
    upgraded: bool,
    marked: bool,
) -> HeaderMap {
    let chunked = received.contains_key(TRANSFER_ENCODING);
    let passes = |name: &HeaderName, value: &HeaderValue| match *name {
        CONNECTION | UPGRADE if upgraded => true,
        TRANSFER_ENCODING => client == Version::HTTP_11,
        CONTENT_LENGTH => !chunked,
        _ if name == MARK => !marked,
        _ if name == "proxy-status" => !speaks_as_sakshi(value.as_bytes()),
        _ => !ends_at_the_proxy(
            name.as_str(),
            received
                .get_all(CONNECTION)
                .iter()
                .map(HeaderValue::as_bytes),
        ),
    };
    let mut passed = HeaderMap::with_capacity(received.len() + 1);
    for (name, value) in received.iter().filter(|(name, value)| passes(name, value)) {
        passed.append(name, value.clone());
    }
    passed
}

fn speaks_as_sakshi(proxy_status: &[u8]) -> bool {
    let mut words = proxy_status.split(|byte| b",; \t\"".contains(byte));
    words.any(|word| word.eq_ignore_ascii_case(PROXY_NAME.as_bytes()))
}

/// Tells the browser's debugger which exchange a response belongs to.
pub(super) fn mark(headers: &mut HeaderMap, exchange: ExchangeId) {
    if let Ok(value) = HeaderValue::try_from(format!("x={exchange}")) {
        headers.insert(MARK, value);
    }
}
