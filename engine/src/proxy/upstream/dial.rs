//! Resolving and connecting, directly or through the operator's upstream proxy.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    time::Duration,
};

use futures_util::{StreamExt, stream::FuturesUnordered};
use sakshi_journal::model::{Decision, Fault, Tls};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpStream, lookup_host},
    time::timeout,
};
use url::Url;

use super::{UpstreamProxy, pool::Route, tls::Secured};
use crate::{
    proxy::{
        Caller,
        error::{ExchangeError, explain, host_and_port},
    },
    scope::{Address, CanonicalHost},
};

/// How long one of a host's addresses is tried alone (RFC 8305).
const HEAD_START: Duration = Duration::from_millis(250);

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

pub(super) struct Dialled {
    pub stream: Box<dyn Stream>,
    /// A playback has none.
    pub peer: Option<SocketAddr>,
    pub tls: Option<Tls>,
    pub h2: bool,
    /// The upstream proxy, if it reads the requests and does not just tunnel them.
    pub upstream_proxy: Option<UpstreamProxy>,
}

pub(super) async fn dial(
    caller: &Caller,
    url: &Url,
    route: &Route,
) -> Result<Dialled, ExchangeError> {
    let proxy = &caller.proxy;
    if let Some(recorded) = &proxy.playback {
        let no_page = || ExchangeError::unsendable("a playback answers only its pages");
        return Ok(Dialled {
            stream: Box::new(recorded.connect(caller.context().ok_or_else(no_page)?, url)),
            peer: None,
            tls: None,
            h2: false,
            upstream_proxy: None,
        });
    }
    let policy = proxy.policy();
    let upstream_proxy = policy.upstream_proxy.as_ref();
    let host_port = host_and_port(url);
    let failed = |error: io::Error| {
        let via = upstream_proxy.map_or_else(String::new, |upstream_proxy| {
            format!(" through {}", upstream_proxy.name)
        });
        ExchangeError::new(
            Fault::Connect,
            format!("Cannot connect to {host_port}{via}: {}.", explain(&error)),
        )
    };
    let is_own = |addresses: &[SocketAddr]| {
        addresses
            .iter()
            .any(|at| proxy.listens_at(at.ip(), at.port()))
    };
    // The addresses that are checked are the ones dialled, so a name cannot change in between.
    let addresses =
        resolve(upstream_proxy.map_or(&route.address, |upstream_proxy| &upstream_proxy.address))
            .await
            .map_err(failed)?;
    if upstream_proxy.is_some() && is_own(&addresses) {
        return Err(failed(io::Error::other("that is Sakshi's own listener")));
    }
    // An upstream proxy resolves names itself, and is often on this machine.
    let leads_back = match upstream_proxy {
        Some(_) => {
            proxy.listens_on(route.address.port)
                && resolve(&route.address)
                    .await
                    .is_ok_and(|found| is_own(&found))
        }
        None => is_own(&addresses),
    };
    if leads_back {
        return Err(ExchangeError::blocked(url, Decision::OwnListener));
    }

    let stream = connect(addresses).await.map_err(failed)?;
    stream.set_nodelay(true).map_err(failed)?;
    let peer = Some(stream.peer_addr().map_err(failed)?);
    let mut stream: Box<dyn Stream> = Box::new(stream);
    let tls_policy = &policy.tls_policy;
    if let Some(upstream_proxy) = upstream_proxy {
        stream = upstream_proxy
            .open(stream, tls_policy, url, route)
            .await
            .map_err(failed)?;
    }
    let Secured { stream, tls, h2 } = match route.address.secure {
        true => tls_policy
            .connect(
                stream,
                &route.address.host,
                route.tls_options,
                route.offers_h2,
                Some(caller),
            )
            .await
            .map_err(|error| ExchangeError::tls(url, &error))?,
        false => Secured {
            stream,
            tls: None,
            h2: false,
        },
    };
    Ok(Dialled {
        stream,
        peer,
        tls,
        h2,
        upstream_proxy: upstream_proxy.filter(|relay| relay.reads(route)).cloned(),
    })
}

async fn resolve(Address { host, port, .. }: &Address) -> io::Result<Vec<SocketAddr>> {
    Ok(match host {
        CanonicalHost::Ip(ip) => vec![(*ip, *port).into()],
        // The default scope trusts these names to mean this machine, so no resolver is asked.
        CanonicalHost::Name(_) if host.is_loopback() => [
            IpAddr::from(Ipv4Addr::LOCALHOST),
            Ipv6Addr::LOCALHOST.into(),
        ]
        .map(|ip| (ip, *port).into())
        .into(),
        CanonicalHost::Name(name) => lookup_host((name.as_str(), *port)).await?.collect(),
    })
}

/// The first of the addresses to answer. If none does, the error is that of the first to fail.
async fn connect(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    let mut untried = addresses.into_iter();
    let mut attempts = FuturesUnordered::new();
    let mut failure = None;
    loop {
        attempts.extend(untried.next().map(TcpStream::connect));
        match timeout(HEAD_START, attempts.next()).await {
            Ok(Some(Ok(stream))) => return Ok(stream),
            Ok(Some(Err(error))) => failure = failure.or(Some(error)),
            Ok(None) => {
                return Err(failure.unwrap_or_else(|| io::Error::other("the name has no address")));
            }
            Err(_) => {}
        }
    }
}
