//! Parses a rule.
//!
//! An exclusion that matches nothing lets through what the operator forbade, and nobody notices. So
//! text that was probably meant as something else, such as a list or a pattern, is refused.

use std::{
    net::{IpAddr, Ipv4Addr},
    str::FromStr,
};

use ipnet::{IpNet, Ipv4Net};
use sakshi_journal::{Code, Failure};
use url::{Host, Url};

use super::{
    CanonicalHost, characters, is_secure,
    rule::{Hosts, Rule},
};

const EXAMPLES: &str = "Write a rule like shop.example, '*.shop.example', shop.example:8443, \
    https://shop.example/app, 10.0.0.0/24 or '*'.";

/// Why a text is not a rule.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum Mistake {
    #[error("it is empty")]
    Empty,
    #[error("it holds a space; give each rule by itself, and write a space in a path as %20")]
    Space,
    #[error(
        "it holds {0:?}, as a list does; give each rule by itself{hint}",
        hint = escape_hint(*.0)
    )]
    List(char),
    #[error(
        "it holds the quotation mark {0}; leave that out{hint}",
        hint = escape_hint(*.0)
    )]
    Quote(char),
    #[error(
        "it holds the invisible or unusual character {}; type it anew{}",
        code_point(*.0), escape_hint(*.0)
    )]
    UnusualCharacter(char),
    #[error(
        "it holds {}, which looks like another character; type it anew{}",
        code_point(*.0), escape_hint(*.0)
    )]
    LookAlike(char),
    #[error("it has an accent as a separate character; type it anew, or percent-encode the path")]
    SeparateAccent,
    #[error("a rule has no query or fragment")]
    QueryOrFragment,
    #[error("its scheme is not http, https, ws or wss")]
    Scheme,
    #[error("a scheme needs a colon before its two slashes, and a path begins with one slash")]
    DoubleSlash,
    #[error("it holds a second URL; give each rule by itself")]
    SecondUrl,
    #[error("a rule has no user name or password")]
    UserInfo,
    #[error("it has no host; write */path for a path on every host")]
    NoHost,
    #[error("its host is not a name or an address")]
    Host,
    #[error("a star stands only alone, or first as in *.host")]
    StarInHost,
    #[error("an address has no subdomains")]
    SubdomainsOfAddress,
    #[error("an IPv4 address has four decimal parts, and a range is written as a CIDR block")]
    Ipv4,
    #[error("an IPv6 address needs brackets before a port, as in [::1]:8080")]
    Ipv6Port,
    #[error("a CIDR block is an address and a valid prefix length, with no scheme, port or path")]
    Block,
    #[error("its port is not from 1 to 65535")]
    Port,
    #[error("a path is a prefix already, and takes no star")]
    StarInPath,
    #[error(
        "a path is a plain prefix, and {0} makes it look like a pattern{hint}",
        hint = escape_hint(*.0)
    )]
    Pattern(char),
    #[error("a % in its path begins no escape; write the character itself as %25")]
    Escape,
    #[error("its path cannot be read")]
    Path,
}

fn code_point(character: char) -> String {
    format!("U+{:04X}", u32::from(character))
}

/// How to write a character that really is part of a path.
fn escape_hint(character: char) -> String {
    let text = character.to_string();
    let escaped = percent_encoding::utf8_percent_encode(&text, percent_encoding::NON_ALPHANUMERIC);
    format!(" (if a path really has it, write {escaped})")
}

impl FromStr for Rule {
    type Err = Failure;

    fn from_str(text: &str) -> Result<Self, Failure> {
        parse(text.trim()).map_err(|mistake| {
            Code::InvalidArgument
                .because(format!("{text:?} is not a rule: {mistake}."))
                .then(EXAMPLES)
        })
    }
}

pub(super) fn parse(text: &str) -> Result<Rule, Mistake> {
    if text.is_empty() {
        return Err(Mistake::Empty);
    }
    characters::check(text)?;
    if let Some(hosts) = parse_bare_address(text)? {
        return Ok(Rule {
            secure: None,
            hosts,
            port: None,
            prefix: String::new(),
        });
    }
    let (secure, rest) = match text.split_once("://") {
        Some((scheme, _)) if scheme.contains('/') => return Err(Mistake::SecondUrl),
        Some((scheme, rest)) => {
            let secure = is_secure(&scheme.to_ascii_lowercase()).ok_or(Mistake::Scheme)?;
            (Some(secure), rest)
        }
        None => (None, text),
    };
    if rest.contains("://") {
        return Err(Mistake::SecondUrl);
    }
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    if authority.contains('@') {
        return Err(Mistake::UserInfo);
    }
    let (host, port) = match authority.rsplit_once(':') {
        Some((host, port)) if !authority.ends_with(']') => (host, Some(parse_port(port)?)),
        _ => (authority, None),
    };
    let hosts = parse_hosts(host)?;
    if let Hosts::One(CanonicalHost::Ip(ip)) = hosts
        && looks_like_block(ip, port, path)
    {
        return Err(Mistake::Block);
    }
    let default_port = secure.map(|secure| if secure { 443 } else { 80 });
    Ok(Rule {
        secure,
        hosts,
        port: port.or(default_port),
        prefix: parse_prefix(path)?,
    })
}

/// A CIDR block, or an address with no brackets and nothing after it.
fn parse_bare_address(text: &str) -> Result<Option<Hosts>, Mistake> {
    if let Ok(block) = text.parse() {
        return Ok(Some(Hosts::Block(canonical_block(block))));
    }
    match text.parse::<IpAddr>() {
        // A valid address, but meant as the loopback address and a port.
        Ok(_) if text.starts_with("::1:") => Err(Mistake::Ipv6Port),
        Ok(ip) => Ok(Some(Hosts::One(CanonicalHost::Ip(ip.to_canonical())))),
        Err(_) => Ok(None),
    }
}

/// A URL's `::ffff:10.0.0.7` is compared as `10.0.0.7`, so a block of such addresses must be IPv4
/// too.
fn canonical_block(block: IpNet) -> IpNet {
    if let IpAddr::V4(address) = block.addr().to_canonical()
        && let Some(length) = block.prefix_len().checked_sub(96)
        && let Ok(ipv4) = Ipv4Net::new(address, length)
    {
        return ipv4.into();
    }
    block
}

/// Whether what follows an address was meant as a prefix length or a netmask. After a port, a
/// number is taken for a path unless the address is the first of such a block.
fn looks_like_block(ip: IpAddr, port: Option<u16>, path: &str) -> bool {
    let first_segment = path.split(['/', ':']).nth(1).unwrap_or_default();
    if first_segment.starts_with("255.") && first_segment.parse::<Ipv4Addr>().is_ok() {
        return true;
    }
    if port.is_none() {
        return first_segment.parse::<u64>().is_ok();
    }
    let block = first_segment
        .parse()
        .ok()
        .and_then(|length| IpNet::new(ip, length).ok());
    block.is_some_and(|block| block.network() == ip)
}

fn parse_port(text: &str) -> Result<u16, Mistake> {
    match text.parse() {
        Ok(0) | Err(_) => Err(Mistake::Port),
        Ok(port) => Ok(port),
    }
}

fn parse_hosts(text: &str) -> Result<Hosts, Mistake> {
    match text {
        "" => return Err(Mistake::NoHost),
        "*" => return Ok(Hosts::Any),
        _ => {}
    }
    let below = text.starts_with("*.");
    let host = text.strip_prefix("*.").unwrap_or(text);
    if host.contains('*') {
        return Err(Mistake::StarInHost);
    }
    // A URL parser reads 10.0.1 as 10.0.0.1, 010.0.0.1 as 8.0.0.1, and 10.0.0.1-9 as a name.
    let is_numeric = host.starts_with(|c: char| c.is_ascii_digit())
        && host.contains('.')
        && host
            .chars()
            .all(|c| c.is_ascii_digit() || ".-xX".contains(c));
    let is_ipv4 = host.parse::<Ipv4Addr>().is_ok();
    if is_numeric && !is_ipv4 {
        return Err(Mistake::Ipv4);
    }
    match Host::parse(host).map_err(|_| Mistake::Host)?.into() {
        CanonicalHost::Name(name) if !is_host_name(&name) => Err(Mistake::Host),
        CanonicalHost::Name(name) if below => Ok(Hosts::Below(format!(".{name}"))),
        CanonicalHost::Ip(_) if below => Err(Mistake::SubdomainsOfAddress),
        CanonicalHost::Ip(_) if !host.starts_with('[') && !is_ipv4 => Err(Mistake::Ipv4),
        host => Ok(Hosts::One(host)),
    }
}

/// A leading hyphen is a stray flag or the bullet of a list.
fn is_host_name(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    !name.starts_with('-')
        && name
            .split('.')
            .all(|label| !label.is_empty() && label.bytes().all(is_allowed))
}

fn parse_prefix(path: &str) -> Result<String, Mistake> {
    if path.contains('*') {
        return Err(Mistake::StarInPath);
    }
    if path.starts_with("//") {
        return Err(Mistake::DoubleSlash);
    }
    if let Some(character) = path.chars().find(|&c| r"^$()[]{}<>\".contains(c)) {
        return Err(Mistake::Pattern(character));
    }
    for (pattern, character) in [("/:", ':'), (".+", '+'), ("...", '.')] {
        if path.contains(pattern) {
            return Err(Mistake::Pattern(character));
        }
    }
    let begins_with_byte = |text: &str| {
        text.get(..2)
            .is_some_and(|digits| hex::decode(digits).is_ok())
    };
    if !path.split('%').skip(1).all(begins_with_byte) {
        return Err(Mistake::Escape);
    }
    let url = Url::parse(&format!("http://host{path}")).map_err(|_| Mistake::Path)?;
    Ok(url.path().trim_end_matches('/').into())
}
