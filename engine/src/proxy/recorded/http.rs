//! Answering a request from the record.

use std::{io, sync::Arc};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, Full, Limited, StreamBody, combinators::UnsyncBoxBody};
use hyper::{
    Request, Response, StatusCode,
    body::{Frame, Incoming},
    header::{CONNECTION, HeaderName, HeaderValue, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use sakshi_journal::{ContextId, Failure, Seq};
use sakshi_projections::playback::{Asking, Choice, Fit, Reply, ReplyBody, ReplyEnd};
use tokio::io::DuplexStream;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use url::Url;

use super::{RecordedOrigin, socket};
use crate::proxy::{headers, request::ClientRequest};

const PIPE_BYTES: usize = 256 << 10;
const MAX_REQUEST_BYTES: usize = 256 << 20;

type ResponseBody = UnsyncBoxBody<Bytes, io::Error>;

fn unreadable(failure: Failure) -> io::Error {
    io::Error::other(failure.message)
}

impl RecordedOrigin {
    /// A connection for one request of `context`, to the origin of `url`.
    pub(in crate::proxy) fn connect(
        self: &Arc<Self>,
        context: ContextId,
        url: &Url,
    ) -> DuplexStream {
        let (client, server) = tokio::io::duplex(PIPE_BYTES);
        let origin = self.clone();
        let base = url.origin().ascii_serialization();
        let service =
            service_fn(move |request| origin.clone().answer(context, base.clone(), request));
        let serving = http1::Builder::new()
            .auto_date_header(false)
            .keep_alive(false)
            .max_headers(headers::MAX_LINES)
            .serve_connection(TokioIo::new(server), service);
        tokio::spawn(serving.with_upgrades());
        client
    }

    /// An error breaks the connection, as the recorded origin did.
    async fn answer(
        self: Arc<Self>,
        context: ContextId,
        base: String,
        mut request: Request<Incoming>,
    ) -> io::Result<Response<ResponseBody>> {
        let upgrade = hyper::upgrade::on(&mut request);
        let key = request.headers().get(SEC_WEBSOCKET_KEY).cloned();
        let (parts, body) = request.into_parts();
        let head = ClientRequest::received(parts, &base, Default::default()).head;
        let body = Limited::new(body, MAX_REQUEST_BYTES).collect().await;
        let body = body.map_err(io::Error::other)?.to_bytes();
        let asking = Asking {
            context,
            head: &head,
            body: &body,
            time: self.page_time(),
        };
        let mut moved = self.moved.subscribe();
        let reply = loop {
            let choice = self.read(|player, record| player.choose(record, &asking));
            match choice.map_err(unreadable)? {
                Choice::Answer(reply) => break reply,
                Choice::Miss(fit) => return not_recorded(fit),
                Choice::NotYet => moved.changed().await.map_err(io::Error::other)?,
            }
        };
        self.moved.send_replace(());
        let Reply {
            status,
            headers,
            body,
            end,
            news,
        } = reply;
        if let Some(news) = news.filter(|_| status.is_some()) {
            self.reach(news.head).await;
        }
        let Some(status) = status else {
            return Err(self
                .clone()
                .ending(end, news.map(|news| news.end))
                .await
                .unwrap_or_else(broken));
        };
        let mut response = Response::builder().status(status);
        for header in headers {
            // The proxy passes over a line that is not valid, too.
            if let (Ok(name), Ok(value)) = (
                HeaderName::try_from(header.name),
                HeaderValue::try_from(header.value),
            ) {
                response = response.header(name, value);
            }
        }
        let body = match body {
            ReplyBody::Rewritten(bytes) => whole(bytes),
            ReplyBody::Pieces(pieces) => self.in_pieces(pieces, end, news.map(|news| news.end)),
            ReplyBody::Socket(conversation) => {
                let key = key.as_ref().map_or(&[][..], HeaderValue::as_bytes);
                response = response
                    .header(CONNECTION, "Upgrade")
                    .header(SEC_WEBSOCKET_ACCEPT, derive_accept_key(key));
                tokio::spawn(socket::play(self, upgrade, conversation));
                whole(Vec::new())
            }
        };
        response.body(body).map_err(io::Error::other)
    }

    /// `news_end` is given if each piece waits for its step.
    fn in_pieces(
        self: Arc<Self>,
        pieces: Vec<Seq>,
        end: ReplyEnd,
        news_end: Option<Seq>,
    ) -> ResponseBody {
        let is_news = news_end.is_some();
        let ending = stream::once(self.clone().ending(end, news_end));
        let pieces = stream::iter(pieces).then(move |seq| {
            let origin = self.clone();
            async move {
                if is_news {
                    origin.reach(seq).await;
                }
                let piece = origin.read(|player, record| player.piece(record, seq, is_news));
                Ok(Frame::data(piece.map_err(unreadable)?.into()))
            }
        });
        let errors = ending.filter_map(async |error| error.map(Err));
        StreamBody::new(pieces.chain(errors)).boxed_unsync()
    }

    /// Returns when the recorded exchange ended, with an error if it broke off.
    async fn ending(self: Arc<Self>, end: ReplyEnd, news_end: Option<Seq>) -> Option<io::Error> {
        if let Some(seq) = news_end {
            self.reach(seq).await;
        }
        match end {
            ReplyEnd::Whole => None,
            ReplyEnd::Broken => Some(broken()),
            ReplyEnd::Open => std::future::pending().await,
        }
    }
}

fn broken() -> io::Error {
    io::Error::other("the recorded exchange broke off here")
}

fn whole(bytes: Vec<u8>) -> ResponseBody {
    Full::from(bytes).map_err(io::Error::other).boxed_unsync()
}

/// The status is that of a cache which may not ask its origin. A 404 would speak for the site.
fn not_recorded(fit: Fit) -> io::Result<Response<ResponseBody>> {
    let page = format!(
        "<!doctype html><meta charset=utf-8><title>Not in the recording</title>\
         <body style='font: 17px/1.5 sans-serif; max-width: 34em; margin: 15vh auto'>\
         <h1>Not in the recording</h1><p>This is Sakshi's playback, not the site: {fit}.\
         <p>It says nothing of what the site would have answered."
    );
    Response::builder()
        .status(StatusCode::GATEWAY_TIMEOUT)
        .header("content-type", "text/html")
        .header("cache-control", "no-store")
        .body(whole(page.into()))
        .map_err(io::Error::other)
}
