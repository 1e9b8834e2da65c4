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
    Outbound, Relay,
    dial::Dialled,
    pool::Route,
    tap::{self, Heads, Tap},
};
use crate::proxy::{headers, stop::Stop};

pub(in crate::proxy) struct Link {
    sender: Sender,
    facts: Arc<Facts>,
    reused: bool,
}

enum Sender {
    Http1(http1::SendRequest<Body>, Heads),
    Http2(http2::SendRequest<Body>),
}

struct Facts {
    route: Route,
    peer: SocketAddr,
    tls: Option<Tls>,
    /// The upstream proxy, if it reads the requests and does not just tunnel them.
    relay: Option<Relay>,
    _driver: AbortOnDropHandle<hyper::Result<()>>,
}

pub(super) enum Unanswered {
    Unsendable(Stop),
    /// No byte left, and here is the body back.
    Unsent(Body, hyper::Error),
    /// With what came of the response's head.
    Failed(hyper::Error, Vec<u8>),
}

impl Link {
    pub(super) async fn over(route: Route, dialled: Dialled) -> hyper::Result<Self> {
        let Dialled {
            stream,
            peer,
            tls,
            h2,
            relay,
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
            let heads = Heads::default();
            // As lenient as a browser, which would have shown these responses.
            let (sender, connection) = http1::Builder::new()
                .preserve_header_case(true)
                .title_case_headers(true)
                .allow_spaces_after_header_name_in_responses(true)
                .allow_obsolete_multiline_headers_in_responses(true)
                .ignore_invalid_headers_in_responses(true)
                .max_headers(headers::MAX_LINES)
                .max_buf_size(headers::MAX_BYTES as usize)
                .handshake(TokioIo::new(Tap {
                    stream,
                    heads: heads.clone(),
                }))
                .await?;
            (
                Sender::Http1(sender, heads),
                tokio::spawn(connection.with_upgrades()),
            )
        };
        let facts = Arc::new(Facts {
            route,
            peer,
            tls,
            relay,
            _driver: AbortOnDropHandle::new(driver),
        });
        Ok(Self {
            sender,
            facts,
            reused: false,
        })
    }

    pub(super) fn route(&self) -> &Route {
        &self.facts.route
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

    /// An HTTP/1 connection is not while it still writes a body that was answered early.
    pub(super) fn is_ready(&self) -> bool {
        match &self.sender {
            Sender::Http1(sender, _) => sender.is_ready(),
            Sender::Http2(sender) => !sender.is_closed(),
        }
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.facts, &other.facts)
    }

    /// Another handle, if the connection carries many requests at once.
    pub(super) fn share(&self) -> Option<Self> {
        let Sender::Http2(sender) = &self.sender else {
            return None;
        };
        Some(Self {
            sender: Sender::Http2(sender.clone()),
            facts: self.facts.clone(),
            reused: true,
        })
    }

    pub(super) fn kept(self) -> Self {
        Self {
            reused: true,
            ..self
        }
    }

    pub(super) async fn send(
        &mut self,
        outbound: &Outbound<'_>,
        body: Body,
    ) -> Result<(Response<Incoming>, ResponseHead), Unanswered> {
        let (outcome, sent_headers, received) = match &mut self.sender {
            Sender::Http1(sender, heads) => {
                if let Err(error) = sender.ready().await {
                    return Err(Unanswered::Unsent(body, error));
                }
                let (request, rewrite) = outbound
                    .for_http1(body, self.facts.relay.as_ref())
                    .map_err(Unanswered::Unsendable)?;
                heads.expect(rewrite);
                let outcome = sender.try_send_request(request).await;
                let mut sent = heads.sent();
                // That is for the upstream proxy, and never reaches the origin.
                sent.retain(|line| !line.is("proxy-authorization"));
                (outcome, sent, Some(heads.take_received()))
            }
            Sender::Http2(sender) => {
                let request = outbound.for_http2(body).map_err(Unanswered::Unsendable)?;
                let sent = headers::lines(request.headers());
                (sender.try_send_request(request).await, sent, None)
            }
        };
        let response = match outcome {
            Ok(response) => response,
            Err(mut error) => {
                return Err(match error.take_message() {
                    Some(request) => Unanswered::Unsent(request.into_body(), error.into_error()),
                    None => Unanswered::Failed(error.into_error(), received.unwrap_or_default()),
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
                |head| tap::lines(&head),
            ),
            sent_headers,
            peer: Some(self.facts.peer.to_string()),
            tls: self.facts.tls.clone(),
        };
        Ok((response, head))
    }
}
