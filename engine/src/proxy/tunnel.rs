//! `CONNECT`. A tunnel ends at the proxy, which reads the requests inside and checks the scope of
//! each.
//!
//! Nothing is dialled for the tunnel itself, so it is granted whatever its host: a refusal inside
//! it can be recorded with its URL, and a browser shows it.

use std::{convert::Infallible, io, sync::Arc, time::Duration};

use bytes::Bytes;
use hudsucker::Body;
use hyper::{Request, Response, body::Incoming, service::service_fn, upgrade::Upgraded};
use hyper_util::rt::TokioIo;
use sakshi_journal::model::{Decision, Fault, RequestHead, Source};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader},
    time::timeout,
};
use tokio_rustls::{LazyConfigAcceptor, server::TlsStream};
use url::Url;

use super::{
    Caller, CallerKind,
    error::{ExchangeError, causes, explain},
    headers, listener,
    recorder::{ExchangeRecorder, ExchangeSummary},
    upstream::PinnedConnection,
};

/// How long a client may take over its first bytes, and over its TLS handshake.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(60);

const TLS_HANDSHAKE: u8 = 0x16;

type Stream = BufReader<TokioIo<Upgraded>>;

pub(super) fn open(caller: Arc<Caller>, mut request: Request<Body>) -> Response<Body> {
    let authority = request
        .uri()
        .authority()
        .map_or("", |authority| authority.as_str())
        .to_owned();
    let upgrade = hyper::upgrade::on(&mut request);
    caller.proxy.tasks.clone().spawn(async move {
        let mut tunnel = Tunnel {
            caller: &caller,
            authority,
            scheme: "http",
            first_line: Bytes::new(),
        };
        let served = async {
            let Ok(client) = upgrade.await else { return };
            if let Err(error) = tunnel.serve(BufReader::new(TokioIo::new(client))).await
                && caller.proxy.journal.wait_for_capacity().await.is_ok()
            {
                tunnel.record_refusal(&request, &error);
            }
        };
        caller.cancellation.run_until_cancelled(served).await;
    });
    Response::new(Body::empty())
}

struct Tunnel<'a> {
    caller: &'a Arc<Caller>,
    authority: String,
    scheme: &'static str,
    /// What the client began with, inside TLS if it used that. Later lines may hold credentials.
    first_line: Bytes,
}

impl Tunnel<'_> {
    /// Fails if the proxy refused the client. A client that just leaves, as after a preconnect, is
    /// no error.
    async fn serve(&mut self, mut client: Stream) -> Result<(), ExchangeError> {
        let Ok(Ok(&[first, ..])) = timeout(HANDSHAKE_TIMEOUT, client.fill_buf()).await else {
            return Ok(());
        };
        if first != TLS_HANDSHAKE {
            return self.serve_http(client).await;
        }
        self.scheme = "https";
        match timeout(HANDSHAKE_TIMEOUT, self.accept_tls(client)).await {
            Ok(Ok(client)) => self.serve_http(client).await,
            Ok(Err(error)) if error.kind() == io::ErrorKind::InvalidData => {
                let message = format!("The client's TLS handshake with Sakshi failed: {error}.");
                Err(ExchangeError::new(
                    Fault::Tls,
                    message + " It must trust the certificate that `sakshi ca` prints.",
                ))
            }
            _ => Ok(()),
        }
    }

    async fn accept_tls(&self, client: Stream) -> io::Result<TlsStream<Stream>> {
        let start = LazyConfigAcceptor::new(Default::default(), client).await?;
        let host = self
            .authority
            .rsplit_once(':')
            .map_or(&*self.authority, |(host, _)| host)
            .trim_matches(['[', ']']);
        let name = start
            .client_hello()
            .server_name()
            .unwrap_or(host)
            .to_owned();
        let config = self
            .caller
            .proxy
            .issuer
            .server_for(&name)
            .map_err(|failure| io::Error::new(io::ErrorKind::InvalidData, failure.message))?;
        start.into_stream(config).await
    }

    async fn serve_http<S>(&mut self, mut client: S) -> Result<(), ExchangeError>
    where
        S: AsyncBufReadExt + AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let Ok(first_bytes) = client.fill_buf().await else {
            return Ok(());
        };
        let line = first_bytes
            .split_inclusive(|&byte| byte == b'\n')
            .next()
            .unwrap_or_default();
        self.first_line = Bytes::copy_from_slice(&line[..line.len().min(1024)]);
        let caller = self.caller.clone();
        let base = Arc::<str>::from(self.base());
        let pinned = PinnedConnection::default();
        let service = service_fn(move |request: Request<Incoming>| {
            let pinned = pinned.clone();
            let caller = caller.clone();
            let base = base.clone();
            async move {
                Ok::<_, Infallible>(
                    listener::respond(caller, request.map(Body::from), &base, pinned).await,
                )
            }
        });
        let served = listener::server()
            .serve_connection_with_upgrades(TokioIo::new(client), service)
            .await;
        match served {
            Err(error)
                if causes(&*error)
                    .any(|cause| cause.downcast_ref().is_some_and(hyper::Error::is_parse)) =>
            {
                let message = format!(
                    "The tunnel carried something other than HTTP ({}).",
                    explain(&*error)
                );
                Err(ExchangeError::new(
                    Fault::Blocked,
                    message + " None of that was passed on.",
                ))
            }
            _ => Ok(()),
        }
    }

    /// The origin as a browser writes it, without a default port.
    fn base(&self) -> String {
        let default_port = if self.scheme == "https" {
            ":443"
        } else {
            ":80"
        };
        format!(
            "{}://{}",
            self.scheme,
            self.authority
                .strip_suffix(default_port)
                .unwrap_or(&self.authority)
        )
    }

    /// Records a refused tunnel as an exchange of its own.
    fn record_refusal(&self, request: &Request<Body>, error: &ExchangeError) {
        let head = RequestHead {
            method: request.method().to_string(),
            url: self.base() + "/",
            protocol: headers::protocol(request.version()).into(),
            headers: headers::lines(request.headers()),
        };
        let decision =
            Url::parse(&head.url).map_or(Decision::OutOfScope, |url| self.caller.decide(&url, "/"));
        let summary = ExchangeSummary {
            request_bytes: self.first_line.len() as u64,
            ..ExchangeSummary::default()
        };
        // A tunnel that carried no request has nothing that an operator could have entered.
        let source = match self.caller.kind {
            CallerKind::Client => Source::Client,
            _ => Source::Browser,
        };
        ExchangeRecorder::open(
            self.caller,
            source,
            &head,
            decision,
            self.first_line.clone(),
        )
        .finish(summary.stopped(error), None);
    }
}
