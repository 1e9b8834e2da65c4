//! One rule: its syntax, and what it covers.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    str::FromStr,
};

use ipnet::IpNet;
use sakshi_journal::{Code, Failure};
use url::{Host, Url};

use super::{Address, Machine, is_secure, path::Reading};

const EXAMPLES: &str = "Write a rule like shop.example, '*.shop.example', shop.example:8443, \
    https://shop.example/app, 10.0.0.0/24 or '*'.";

/// `host`, `*.host`, `host:port`, `scheme://host:port/path-prefix`, a CIDR block or `*`.
#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    secure: Option<bool>,
    hosts: Hosts,
    port: Option<u16>,
    /// Without a final slash, so empty for a whole host.
    prefix: String,
}

#[derive(Clone, Debug, PartialEq)]
enum Hosts {
    Any,
    One(Machine),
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

    pub(super) fn surely_covers(&self, address: &Address, paths: &[&str]) -> bool {
        self.covers_service(address)
            && self.hosts.hold(&address.machine)
            && (self.prefix.is_empty()
                || self
                    .readings(paths)
                    .all(|(prefix, path)| path.starts_with(&prefix)))
    }

    /// Whether some server could take the URL for one that is covered.
    pub(super) fn may_cover(&self, address: &Address, paths: &[&str]) -> bool {
        let begins = |(prefix, path): (Vec<Vec<u8>>, Vec<Vec<u8>>)| {
            path.len() >= prefix.len()
                && prefix
                    .iter()
                    .zip(&path)
                    .all(|(a, b)| a.eq_ignore_ascii_case(b))
        };
        self.covers_service(address)
            && self.hosts.may_hold(&address.machine)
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
    fn hold(&self, machine: &Machine) -> bool {
        match (self, machine) {
            (Self::Any, _) => true,
            (Self::One(one), _) => one == machine,
            (Self::Below(suffix), Machine::Name(name)) => name.ends_with(suffix),
            (Self::Block(block), Machine::Ip(ip)) => block.contains(ip),
            _ => false,
        }
    }

    /// `localhost`, `127.0.0.1`, `[::1]` and `0.0.0.0` usually reach the same server.
    fn may_hold(&self, machine: &Machine) -> bool {
        let aliases = || {
            let ips: [IpAddr; 4] = [
                Ipv4Addr::LOCALHOST.into(),
                Ipv6Addr::LOCALHOST.into(),
                Ipv4Addr::UNSPECIFIED.into(),
                Ipv6Addr::UNSPECIFIED.into(),
            ];
            ips.map(Machine::Ip)
                .into_iter()
                .chain([Machine::Name("localhost".into())])
        };
        let is_alias = match machine {
            Machine::Name(_) => machine.is_loopback(),
            Machine::Ip(_) => aliases().any(|alias| alias == *machine),
        };
        self.hold(machine) || is_alias && aliases().any(|alias| self.hold(&alias))
    }

    fn parse(text: &str) -> Result<Self, &'static str> {
        if text == "*" {
            return Ok(Self::Any);
        }
        let (below, host) = text
            .strip_prefix("*.")
            .map_or((false, text), |rest| (true, rest));
        if host.contains('*') {
            return Err("a star stands only alone, or first as in *.host");
        }
        let is_label = |label: &str| {
            !label.is_empty()
                && label
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        match Host::parse(host)
            .map_err(|_| "its host is not a name or an address")?
            .into()
        {
            Machine::Name(name) if !name.split('.').all(is_label) => {
                Err("its host is not a name or an address")
            }
            Machine::Name(name) if below => Ok(Self::Below(format!(".{name}"))),
            Machine::Ip(_) if below => Err("an address has no subdomains"),
            // A URL parser reads 10.0.1 as 10.0.0.1, and 010.0.0.1 as 8.0.0.1.
            Machine::Ip(_) if !host.starts_with('[') && host.parse::<Ipv4Addr>().is_err() => {
                Err("an IPv4 address has four decimal parts")
            }
            machine => Ok(Self::One(machine)),
        }
    }
}

impl FromStr for Rule {
    type Err = Failure;

    fn from_str(text: &str) -> Result<Self, Failure> {
        parse(text.trim()).map_err(|why| {
            Code::InvalidArgument
                .because(format!("{text:?} is not a rule: {why}."))
                .then(EXAMPLES)
        })
    }
}

fn parse(text: &str) -> Result<Rule, &'static str> {
    let whole = |hosts| Rule {
        secure: None,
        hosts,
        port: None,
        prefix: String::new(),
    };
    if let Ok(block) = text.parse::<IpNet>() {
        return Ok(whole(Hosts::Block(block)));
    }
    if let Ok(ip) = text.parse::<IpAddr>() {
        return Ok(whole(Hosts::One(Machine::Ip(ip.to_canonical()))));
    }
    if text.contains(|c: char| c.is_whitespace() || c.is_control()) {
        return Err("it holds a space; give each rule with a flag of its own");
    }
    if text.contains(['?', '#']) {
        return Err("a rule has no query or fragment");
    }
    let (secure, rest) = match text.split_once("://") {
        Some((scheme, rest)) => (
            Some(
                is_secure(&scheme.to_ascii_lowercase())
                    .ok_or("its scheme is not http, https, ws or wss")?,
            ),
            rest,
        ),
        None => (None, text),
    };
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let (host, port) = match authority
        .rsplit_once(':')
        .filter(|_| !authority.ends_with(']'))
    {
        Some((host, port)) => (
            host,
            Some(
                port.parse()
                    .ok()
                    .filter(|&port| port != 0)
                    .ok_or("its port is not from 1 to 65535")?,
            ),
        ),
        None => (
            authority,
            secure.map(|secure| if secure { 443 } else { 80 }),
        ),
    };
    let hosts = Hosts::parse(host)?;
    if path.contains('*') {
        return Err("a path is a prefix already, and takes no star");
    }
    if path.starts_with("//") {
        return Err("a scheme needs a colon before its two slashes");
    }
    let is_length = path.len() > 1 && path.bytes().skip(1).all(|byte| byte.is_ascii_digit());
    if is_length && port.is_none() && matches!(hosts, Hosts::One(Machine::Ip(_))) {
        return Err("its prefix length is too great for a CIDR block");
    }
    let path = Url::parse(&format!("http://host{path}")).map_err(|_| "its path cannot be read")?;
    Ok(Rule {
        secure,
        hosts,
        port,
        prefix: path.path().trim_end_matches('/').into(),
    })
}
