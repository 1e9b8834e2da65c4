//! Which stored cookies go with a request.

use sakshi_journal::{Time, model::Cookie};
use url::{Host, Url};

pub(crate) fn is_for_host(cookie: &Cookie, url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    cookie.domain == host
        || cookie.domain.starts_with('.') && format!(".{host}").ends_with(&cookie.domain)
}

/// Whether Chromium sends Secure cookies there.
fn is_trustworthy(url: &Url) -> bool {
    matches!(url.scheme(), "https" | "wss")
        || match url.host() {
            Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        }
}

/// Those of the cookies that a browser would send to `url`, longest path first.
pub(crate) fn cookies_for<'a>(cookies: &'a [Cookie], url: &Url) -> Vec<&'a Cookie> {
    let now = Time::now().0 as f64 / 1e6;

    let on_path = |cookie: &Cookie| {
        url.path().strip_prefix(&cookie.path).is_some_and(|rest| {
            rest.is_empty() || rest.starts_with('/') || cookie.path.ends_with('/')
        })
    };
    let sent = |cookie: &&Cookie| {
        is_for_host(cookie, url)
            && on_path(cookie)
            && (!cookie.secure || is_trustworthy(url))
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

/// The `Cookie` header of a request that was for `old`, and is sent to `new` instead. `jar` has the
/// cookies of its time. One that is not there stays only with its host, and never leaves TLS.
pub(crate) fn moved_cookie_line(
    line: &str,
    jar: &[Cookie],
    old: &Url,
    new: &Url,
) -> Option<String> {
    let (for_old, for_new) = (cookies_for(jar, old), cookies_for(jar, new));
    let is_among = |cookie: &Cookie, others: &[&Cookie]| {
        others.iter().any(|other| std::ptr::eq(*other, cookie))
    };
    let unknown_stays = old.host() == new.host() && (is_trustworthy(new) || !is_trustworthy(old));
    let stays = |pair: &&str| {
        let (name, value) = pair.split_once('=').unwrap_or(("", pair));
        let named = for_old.iter().filter(|cookie| cookie.name == name);
        match named.max_by_key(|cookie| cookie.value == value) {
            Some(cookie) => is_among(cookie, &for_new),
            None => unknown_stays,
        }
    };
    let pairs = line
        .split(';')
        .map(str::trim)
        .filter(|pair| !pair.is_empty());
    // A request that left its cookies out, as `credentials: "omit"` does, gains none.
    let left_out = line.is_empty() && !for_old.is_empty();
    let gained = for_new.iter().copied().filter(|cookie| {
        !left_out && cookie.partition_key.is_none() && !is_among(cookie, &for_old)
    });
    let gained = cookie_line(gained);
    let all: Vec<_> = gained
        .as_deref()
        .into_iter()
        .chain(pairs.filter(stays))
        .collect();
    (!all.is_empty()).then(|| all.join("; "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cookie_leaves_tls_only_if_it_is_known_not_to_be_secure() {
        let cookie = |name: &str, secure| Cookie {
            name: name.into(),
            value: "1".into(),
            domain: ".shop.test".into(),
            path: "/".into(),
            expires: -1.0,
            http_only: false,
            secure,
            same_site: None,
            partition_key: None,
        };
        let jar = [cookie("session", true), cookie("theme", false)];
        let old = "https://shop.test/".parse().unwrap();
        for (new, sent) in [
            ("https://shop.test/a", Some("session=1; theme=1; unknown=1")),
            ("https://api.shop.test/", Some("session=1; theme=1")),
            ("http://shop.test/", Some("theme=1")),
            ("https://other.test/", None),
        ] {
            let line = "session=1; theme=1; unknown=1";
            assert_eq!(
                moved_cookie_line(line, &jar, &old, &new.parse().unwrap()).as_deref(),
                sent,
                "{new}"
            );
        }
    }
}
