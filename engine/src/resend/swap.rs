//! A request as another party would send it, or aimed at another origin.

use sakshi_journal::{
    command::OriginPair,
    model::{Header, RequestHead},
};
use sakshi_projections::credentials::{Party, Swapped, Wallet, swap};
use url::Url;

use crate::identity::cookies::cookies_for;

/// `original` is the wallet of the request's own user.
pub(crate) fn as_party(
    head: &RequestHead,
    body: &[u8],
    original: &Wallet,
    party: Party,
) -> Swapped {
    let cookies = match (party.wallet(), Url::parse(&head.url)) {
        (Some(wallet), Ok(url)) => cookies_for(&wallet.jar, &url),
        _ => Vec::new(),
    };
    swap(head, body, original, party, &cookies)
}

/// The URL at its new origin, if it has one. A WebSocket moves with its site.
pub(crate) fn mapped_url(map: &[OriginPair], url: &str) -> String {
    let socket = url.strip_prefix("ws");
    let site = socket.map_or(url.into(), |rest| format!("http{rest}"));
    let moved = map.iter().find_map(|OriginPair { old, new }| {
        let rest = site
            .strip_prefix(old)
            .filter(|rest| rest.is_empty() || rest.starts_with(['/', '?', '#']))?;
        Some(format!("{new}{rest}"))
    });
    match moved {
        Some(moved) if socket.is_some() => moved.replacen("http", "ws", 1),
        Some(moved) => moved,
        None => url.into(),
    }
}

pub(crate) fn mapped_request(map: &[OriginPair], mut head: RequestHead) -> RequestHead {
    let url = mapped_url(map, &head.url);
    if url != head.url {
        head.url = url;
        head.headers.retain(|header| !header.is("host"));
        for header in head
            .headers
            .iter_mut()
            .filter(|header| header.is("origin") || header.is("referer"))
        {
            *header = Header::new(&header.name, mapped_url(map, &header.text()));
        }
    }
    head
}
