//! The proxy of `--upstream-proxy`: HTTP, HTTP over TLS, or SOCKS5.

use std::io;

use base64::{Engine, prelude::BASE64_STANDARD};
use hudsucker::Body;
use hyper::{
    Request,
    client::conn::http1,
    header::{HOST, HeaderValue, PROXY_AUTHORIZATION},
};
use hyper_util::rt::TokioIo;
use percent_encoding::percent_decode_str;
use sakshi_journal::{Code, Failure};
use tokio_socks::{TargetAddr, tcp::Socks5Stream};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::{TlsPolicy, dial::Stream, pool::Route};
use crate::{
    proxy::error::host_and_port,
    scope::{Address, CanonicalHost},
};

const SOCKS_PORT: u16 = 1080;

#[derive(Clone)]
pub(in crate::proxy) struct UpstreamProxy {
    pub(super) address: Address,
    pub(super) name: String,
    url: Url,
    is_socks: bool,
    /// The user and the password.
    login: Option<(String, String)>,
    credentials: Option<HeaderValue>,
}

impl UpstreamProxy {
    pub fn new(text: &str) -> Result<Self, Failure> {
        // The text is not repeated, since it may hold a password.
        let refuse = || {
            Code::InvalidArgument.because("--upstream-proxy: this is not the URL of an HTTP, HTTPS or SOCKS5 proxy.").then(
                "Write it like http://127.0.0.1:8081, https://user:password@proxy.example, or socks5://127.0.0.1:1080.",
            )
        };
        let given = Url::parse(text.trim()).map_err(|_| refuse())?;
        let is_socks = ["socks5", "socks5h"].contains(&given.scheme());
        if !(is_socks || ["http", "https"].contains(&given.scheme())) || given.path().len() > 1 {
            return Err(refuse());
        }
        let scheme = if is_socks { "http" } else { given.scheme() };
        let host = given.host_str().ok_or_else(refuse)?;
        let port = given.port_or_known_default().unwrap_or(SOCKS_PORT);
        let url = Url::parse(&format!("{scheme}://{host}:{port}/")).map_err(|_| refuse())?;
        let [user, password] = [given.username(), given.password().unwrap_or_default()]
            .map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned());
        let login = Some((user, password))
            .filter(|(user, password)| !user.is_empty() || !password.is_empty());
        let basic = login.as_ref().map(|(user, password)| {
            format!(
                "Basic {}",
                BASE64_STANDARD.encode(format!("{user}:{password}"))
            )
        });
        Ok(Self {
            address: Address::of(&url).ok_or_else(refuse)?,
            name: format!("the upstream proxy {}", host_and_port(&url)),
            credentials: basic.and_then(|basic| HeaderValue::try_from(basic).ok()),
            url,
            is_socks,
            login,
        })
    }

    pub(super) fn credentials(&self) -> Option<&HeaderValue> {
        self.credentials.as_ref()
    }

    /// Whether it reads this route's requests, and does not just tunnel them.
    pub(super) fn reads(&self, route: &Route) -> bool {
        !self.is_socks && !route.address.secure && !route.websocket
    }

    /// Turns a connection to this proxy into one that the route's requests can be sent on.
    pub(super) async fn open(
        &self,
        mut stream: Box<dyn Stream>,
        tls: &TlsPolicy,
        url: &Url,
        route: &Route,
    ) -> io::Result<Box<dyn Stream>> {
        if self.address.secure {
            stream = tls
                .connect(
                    stream,
                    &self.address.host,
                    tls.tls_options(&self.url),
                    false,
                    None,
                )
                .await?
                .stream;
        }
        if self.reads(route) {
            Ok(stream)
        } else if self.is_socks {
            self.socks_tunnel(stream, &route.address)
                .await
                .map_err(io::Error::other)
        } else {
            self.http_tunnel(stream, &host_and_port(url)).await
        }
    }

    async fn socks_tunnel(
        &self,
        stream: Box<dyn Stream>,
        to: &Address,
    ) -> tokio_socks::Result<Box<dyn Stream>> {
        let target = match &to.host {
            CanonicalHost::Ip(ip) => TargetAddr::Ip((*ip, to.port).into()),
            CanonicalHost::Name(name) => TargetAddr::Domain(name.into(), to.port),
        };
        let tunnel = match &self.login {
            Some((user, password)) => {
                Socks5Stream::connect_with_password_and_socket(stream, target, user, password)
                    .await?
            }
            None => Socks5Stream::connect_with_socket(stream, target).await?,
        };
        Ok(tunnel.into_inner())
    }

    async fn http_tunnel(
        &self,
        stream: Box<dyn Stream>,
        host_port: &str,
    ) -> io::Result<Box<dyn Stream>> {
        let mut request = Request::connect(host_port).header(HOST, host_port);
        if let Some(credentials) = &self.credentials {
            request = request.header(PROXY_AUTHORIZATION, credentials);
        }
        let request = request.body(Body::empty()).map_err(io::Error::other)?;
        let handshake = http1::Builder::new()
            .title_case_headers(true)
            .handshake(TokioIo::new(stream));
        let (mut sender, connection) = handshake.await.map_err(io::Error::other)?;
        let _driver = AbortOnDropHandle::new(tokio::spawn(connection.with_upgrades()));
        let response = sender
            .send_request(request)
            .await
            .map_err(io::Error::other)?;
        if !response.status().is_success() {
            return Err(io::Error::other(format!(
                "it answered {}",
                response.status()
            )));
        }
        Ok(Box::new(TokioIo::new(
            hyper::upgrade::on(response)
                .await
                .map_err(io::Error::other)?,
        )))
    }
}
