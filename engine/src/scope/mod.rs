//! Which URLs the operator has authorised. Nothing here resolves a name.

mod characters;
mod path;
mod rule;
mod syntax;
#[cfg(test)]
mod tests;

use std::net::IpAddr;

pub use rule::Rule;
use sakshi_journal::{
    Failure,
    model::{Decision, ScopeRules},
};
use url::{Host, Url};

/// The parsed rules of an engagement.
#[derive(Debug)]
pub(crate) struct Scope {
    include: Vec<Rule>,
    exclude: Vec<Rule>,
    allow_hosts: Vec<Rule>,
    approve_writes: Vec<Rule>,
}

impl Scope {
    pub fn new(rules: &ScopeRules) -> Result<Self, Failure> {
        Ok(Self {
            include: Rule::parse_all("--scope", &rules.include)?,
            exclude: Rule::parse_all("--exclude", &rules.exclude)?,
            allow_hosts: Rule::parse_all("--allow-host", &rules.allow_hosts)?,
            approve_writes: Rule::parse_all("--approve-writes", &rules.approve_writes)?,
        })
    }

    pub fn guards_writes(&self) -> bool {
        !self.approve_writes.is_empty()
    }

    /// Whether some server could take the URL for one where writes wait for the operator.
    pub fn guards_writes_to(&self, url: &Url, sent_path: &str) -> bool {
        let covers = |rule: &Rule| {
            Address::of(url)
                .is_some_and(|address| rule.may_cover(&address, &[url.path(), sent_path]))
        };
        self.approve_writes.iter().any(covers)
    }

    /// `sent_path` is the path as the origin will get it, which may differ from the normalised one
    /// in `url`.
    pub fn decide(&self, url: &Url, sent_path: &str) -> Decision {
        let Some(address) = Address::of(url) else {
            return Decision::OutOfScope;
        };
        let paths = [url.path(), sent_path];
        let paths = &paths[..if url.path() == sent_path { 1 } else { 2 }];
        let granted = |rules: &[Rule]| rules.iter().any(|rule| rule.surely_covers(&address, paths));
        if self
            .exclude
            .iter()
            .any(|rule| rule.may_cover(&address, paths))
        {
            Decision::Excluded
        } else if granted(&self.include) || self.include.is_empty() && address.host.is_loopback() {
            Decision::InScope
        } else if granted(&self.allow_hosts) {
            Decision::AllowedHost
        } else {
            Decision::OutOfScope
        }
    }
}

/// The scheme, host and port of a URL, normalised so that equal addresses compare equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    pub secure: bool,
    pub host: CanonicalHost,
    pub port: u16,
}

impl Address {
    pub fn of(url: &Url) -> Option<Self> {
        Some(Self {
            secure: is_secure(url.scheme())?,
            host: url.host()?.into(),
            port: url.port_or_known_default()?,
        })
    }
}

/// A WebSocket begins as an HTTP request, so its schemes count as HTTP's.
fn is_secure(scheme: &str) -> Option<bool> {
    match scheme {
        "http" | "ws" => Some(false),
        "https" | "wss" => Some(true),
        _ => None,
    }
}

/// A host without its final dot, and an IPv4 address as such even when it was written as IPv6.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum CanonicalHost {
    Name(String),
    Ip(IpAddr),
}

impl CanonicalHost {
    pub fn is_loopback(&self) -> bool {
        match self {
            Self::Name(name) => name == "localhost" || name.ends_with(".localhost"),
            Self::Ip(ip) => ip.is_loopback(),
        }
    }
}

impl<S: AsRef<str>> From<Host<S>> for CanonicalHost {
    fn from(host: Host<S>) -> Self {
        match host {
            Host::Domain(name) => Self::Name(name.as_ref().trim_end_matches('.').into()),
            Host::Ipv4(ip) => Self::Ip(ip.into()),
            Host::Ipv6(ip) => Self::Ip(ip.to_canonical()),
        }
    }
}
