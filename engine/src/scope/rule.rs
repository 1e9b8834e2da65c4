//! One rule, and the URLs that it covers.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use sakshi_journal::Failure;
use url::Url;

use super::{Address, CanonicalHost, path::Reading};

/// `host`, `*.host`, `host:port`, `scheme://host:port/path-prefix`, a CIDR block or `*`.
#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    pub(super) secure: Option<bool>,
    pub(super) hosts: Hosts,
    pub(super) port: Option<u16>,
    /// Without a final slash, so empty for a whole host.
    pub(super) prefix: String,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Hosts {
    Any,
    One(CanonicalHost),
    /// The names that end in this, which begins with a dot.
    Below(String),
    Block(IpNet),
}

impl Rule {
    /// Whether the URL is covered, however a server reads its path.
    pub fn matches(&self, url: &Url) -> bool {
        Address::of(url).is_some_and(|address| self.surely_covers(&address, &[url.path()]))
    }

    pub(crate) fn parse_for(flag: &str, text: &str) -> Result<Self, Failure> {
        text.parse().map_err(|failure: Failure| Failure {
            message: format!("{flag}: {}", failure.message),
            ..failure
        })
    }

    pub(crate) fn parse_all(flag: &str, texts: &[String]) -> Result<Vec<Self>, Failure> {
        texts
            .iter()
            .map(|text| Self::parse_for(flag, text))
            .collect()
    }

    /// Whether every server takes the URL for one that is covered. Rules that grant use this.
    pub(super) fn surely_covers(&self, address: &Address, paths: &[&str]) -> bool {
        self.covers_service(address)
            && self.hosts.contains(&address.host)
            && (self.prefix.is_empty()
                || self
                    .readings(paths)
                    .all(|(prefix, path)| path.starts_with(&prefix)))
    }

    /// Whether some server could take the URL for one that is covered. Exclusions use this.
    pub(super) fn may_cover(&self, address: &Address, paths: &[&str]) -> bool {
        let begins = |(prefix, path): (Vec<Vec<u8>>, Vec<Vec<u8>>)| {
            path.len() >= prefix.len()
                && prefix
                    .iter()
                    .zip(&path)
                    .all(|(a, b)| a.eq_ignore_ascii_case(b))
        };
        self.covers_service(address)
            && self.hosts.may_contain(&address.host)
            && (self.prefix.is_empty() || self.readings(paths).any(begins))
    }

    fn covers_service(&self, address: &Address) -> bool {
        self.secure.is_none_or(|secure| secure == address.secure)
            && self.port.is_none_or(|port| port == address.port)
    }

    /// The segments of the prefix and of a path, for each reading of each path.
    fn readings(&self, paths: &[&str]) -> impl Iterator<Item = (Vec<Vec<u8>>, Vec<Vec<u8>>)> {
        paths.iter().flat_map(move |path| {
            let plain = [path, self.prefix.as_str()]
                .into_iter()
                .all(Reading::all_agree_on);
            let readings = Reading::all().take(if plain { 1 } else { usize::MAX });
            readings.map(move |reading| (reading.segments(&self.prefix), reading.segments(path)))
        })
    }
}

impl Hosts {
    fn contains(&self, host: &CanonicalHost) -> bool {
        match (self, host) {
            (Self::Any, _) => true,
            (Self::One(one), _) => one == host,
            (Self::Below(suffix), CanonicalHost::Name(name)) => name.ends_with(suffix),
            (Self::Block(block), CanonicalHost::Ip(ip)) => block.contains(ip),
            _ => false,
        }
    }

    /// `localhost`, `127.0.0.1`, `[::1]` and `0.0.0.0` usually reach the same server.
    fn may_contain(&self, host: &CanonicalHost) -> bool {
        let aliases = || {
            let ips: [IpAddr; 4] = [
                Ipv4Addr::LOCALHOST.into(),
                Ipv6Addr::LOCALHOST.into(),
                Ipv4Addr::UNSPECIFIED.into(),
                Ipv6Addr::UNSPECIFIED.into(),
            ];
            ips.map(CanonicalHost::Ip)
                .into_iter()
                .chain([CanonicalHost::Name("localhost".into())])
        };
        let is_alias = match host {
            CanonicalHost::Name(_) => host.is_loopback(),
            CanonicalHost::Ip(_) => aliases().any(|alias| alias == *host),
        };
        self.contains(host) || is_alias && aliases().any(|alias| self.contains(&alias))
    }
}
