//! One connection to an origin.

use std::{net::SocketAddr, sync::Arc};

use hudsucker::Body;
use hyper::{
    Response,
    body::Incoming,
    client::conn::{http1, http2},
    ext::ReasonPhrase,
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use sakshi_journal::model::{ResponseHead, Tls};
use tokio_util::task::AbortOnDropHandle;

use super::{
    OutboundRequest, UpstreamProxy,
    dial::Dialled,
    head_recorder::{HeadRecorder, Received, RecordedHeads},
    lenient,
    pool::Route,
};
use crate::proxy::{error::ExchangeError, headers};

pub(in crate::proxy) struct OriginConnection {
    sender: Sender,
    info: Arc<ConnectionInfo>,
    reused: bool,
    /// Somebody has begun to log in on it, so it is theirs alone.
    pub(super) is_private: bool,
}

enum Sender {
    Http1(http1::SendRequest<Body>, RecordedHeads),
    Http2(http2::SendRequest<Body>),
}

struct ConnectionInfo {
    route: Route,
    peer: Option<SocketAddr>,
    tls: Option<Tls>,
    /// The upstream proxy, if it reads the requests and does not just tunnel them.
    upstream_proxy: Option<UpstreamProxy>,
    _driver: AbortOnDropHandle<hyper::Result<()>>,
}

pub(super) enum SendError {
    Unsendable(ExchangeError),
    /// Nothing was sent, so the body is returned for another attempt.
    Unsent(Body, hyper::Error),
    /// The request may have been sent. Holds the part of the response's head that arrived.
    Failed(hyper::Error, Received),
}

impl OriginConnection {
    pub(super) async fn over(route: Route, dialled: Dialled) -> hyper::Result<Self> {
        let Dialled {
            stream,
            peer,
            tls,
            h2,
            upstream_proxy,
        } = dialled;
        let (sender, driver) = if h2 {
            let (sender, connection) = http2::Builder::new(TokioExecutor::new())
                .max_header_list_size(headers::MAX_BYTES)
                // A stream that the page does not read keeps its window, and must not starve the
                // others.
                .initial_stream_window_size(256 << 10)
                .initial_connection_window_size(32 << 20)
                .handshake(TokioIo::new(stream))
                .await?;
            (Sender::Http2(sender), tokio::spawn(connection))
        } else {
            let heads = RecordedHeads::default();
            let (sender, connection) = http1::Builder::new()
                .preserve_header_case(true)
                .title_case_headers(true)
                .max_headers(headers::MAX_LINES)
                .max_buf_size(headers::MAX_BYTES as usize)
                .handshake(TokioIo::new(HeadRecorder::new(stream, heads.clone())))
                .await?;
            (
                Sender::Http1(sender, heads),
                tokio::spawn(connection.with_upgrades()),
            )
        };
        let info = Arc::new(ConnectionInfo {
            route,
            peer,
            tls,
            upstream_proxy,
            _driver: AbortOnDropHandle::new(driver),
        });
        Ok(Self {
            sender,
            info,
            reused: false,
            is_private: false,
        })
    }

    pub(super) fn route(&self) -> &Route {
        &self.info.route
    }

    pub(super) fn is_reused(&self) -> bool {
        self.reused
    }

    pub(super) fn is_closed(&self) -> bool {
        match &self.sender {
            Sender::Http1(sender, _) => sender.is_closed(),
            Sender::Http2(sender) => sender.is_closed(),
        }
    }

    /// Whether it can take a request. An HTTP/1 connection cannot while it still writes a body that
    /// the origin answered early.
    pub(super) fn is_ready(&self) -> bool {
        match &self.sender {
            Sender::Http1(sender, _) => sender.is_ready(),
            Sender::Http2(sender) => !sender.is_closed(),
        }
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.info, &other.info)
    }

    /// Another handle, if the connection carries many requests at once.
    pub(super) fn share(&self) -> Option<Self> {
        let Sender::Http2(sender) = &self.sender else {
            return None;
        };
        Some(Self {
            sender: Sender::Http2(sender.clone()),
            info: self.info.clone(),
            is_private: false,
            reused: true,
        })
    }

    pub(super) fn into_reused(self) -> Self {
        Self {
            reused: true,
            ..self
        }
    }

    pub(super) async fn send(
        &mut self,
        outbound: &OutboundRequest<'_>,
        body: Body,
    ) -> Result<(Response<Incoming>, ResponseHead), SendError> {
        let (outcome, sent_headers, received) = match &mut self.sender {
            Sender::Http1(sender, heads) => {
                if let Err(error) = sender.ready().await {
                    return Err(SendError::Unsent(body, error));
                }
                let (request, rewrite) = outbound
                    .for_http1(body, self.info.upstream_proxy.as_ref())
                    .map_err(SendError::Unsendable)?;
                heads.expect(rewrite);
                let outcome = sender.try_send_request(request).await;
                let mut sent = heads.sent();
                // That is for the upstream proxy, and never reaches the origin.
                sent.retain(|line| !line.is("proxy-authorization"));
                (outcome, sent, Some(heads.take_received()))
            }
            Sender::Http2(sender) => {
                let request = outbound.for_http2(body).map_err(SendError::Unsendable)?;
                let sent = headers::lines(request.headers());
                (sender.try_send_request(request).await, sent, None)
            }
        };
        let response = match outcome {
            Ok(response) => response,
            Err(mut error) => {
                return Err(match error.take_message() {
                    Some(request) => SendError::Unsent(request.into_body(), error.into_error()),
                    None => SendError::Failed(error.into_error(), received.unwrap_or_default()),
                });
            }
        };
        // hyper keeps a reason only if it is not the usual one, and HTTP/2 has none.
        let usual = received
            .as_ref()
            .and(response.status().canonical_reason())
            .unwrap_or_default();
        let reason = response
            .extensions()
            .get()
            .map_or(usual.as_bytes(), ReasonPhrase::as_bytes);
        let head = ResponseHead {
            protocol: headers::protocol(response.version()).into(),
            reason: String::from_utf8_lossy(reason).into(),
            headers: received.map_or_else(
                || headers::lines(response.headers()),
                |head| lenient::lines(&head.bytes),
            ),
            sent_headers,
            peer: self.info.peer.map(|peer| peer.to_string()),
            tls: self.info.tls.clone(),
        };
        Ok((response, head))
    }
}
