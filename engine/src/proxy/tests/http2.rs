//! HTTP/2 on either leg.

use std::convert::Infallible;

use bytes::Bytes;
use futures_util::{future::join_all, stream};
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::{
    HeaderMap, Request, Response,
    body::{Frame, Incoming},
    client::conn::http2::{SendRequest, handshake},
    server::conn::http2::Builder,
    service::service_fn,
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use sakshi_journal::model::{Fault, Part, ScopeRules};

use super::{
    certificates::Issuer,
    harness::{Origin, TestProxy, noise, spelled},
};

pub async fn client(proxy: &TestProxy, host_port: &str) -> SendRequest<Full<Bytes>> {
    let (sender, connection) = handshake(
        TokioExecutor::new(),
        TokioIo::new(proxy.secure(host_port, "h2").await),
    )
    .await
    .unwrap();
    tokio::spawn(connection);
    sender
}

fn post(url: &str, body: impl Into<Bytes>) -> Request<Full<Bytes>> {
    let request = Request::post(url)
        .header("cookie", "a=1")
        .header("cookie", "b=2")
        .header("te", "trailers");
    request.body(Full::new(body.into())).unwrap()
}

/// Serves one connection. It answers each request with its body, and with what else it saw in
/// headers.
pub async fn echo(origin: &Origin, issuer: &Issuer) {
    let stream = origin
        .accept()
        .await
        .secured(&issuer.server(&["h2"]))
        .await
        .unwrap()
        .0;
    let service = service_fn(|request: Request<Incoming>| async {
        let (parts, body) = request.into_parts();
        let trailers = HeaderMap::from_iter([("grpc-status".parse().unwrap(), 0.into())]);
        let frames = [
            Frame::data(body.collect().await.unwrap().to_bytes()),
            Frame::trailers(trailers),
        ];
        Response::builder()
            .header("x-uri", parts.uri.to_string())
            .header("x-headers", format!("{:?}", parts.headers))
            .body(StreamBody::new(stream::iter(
                frames.map(Ok::<_, Infallible>),
            )))
    });
    tokio::spawn(
        Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(stream), service),
    );
}

#[tokio::test]
async fn many_streams_share_one_connection_to_an_h2_origin() {
    let issuer = Issuer::new();
    let origin = Origin::new().await;
    let proxy = TestProxy::with(issuer.trusted());
    let client = client(&proxy, &origin.host_port).await;
    let url = format!("https://{}/a?b=%2f", origin.host_port);
    let asking = (0..20).map(|number| {
        let mut client = client.clone();
        let url = &url;
        let body = noise(1 + number * 20_000);
        async move {
            let (parts, answer) = client
                .send_request(post(url, body.clone()))
                .await
                .unwrap()
                .into_parts();
            assert_eq!(parts.headers["x-uri"], url);
            let seen = format!(
                r#"{{"cookie": "a=1", "cookie": "b=2", "te": "trailers", "content-length": "{}"}}"#,
                body.len()
            );
            assert_eq!(parts.headers["x-headers"], seen);
            let answer = answer.collect().await.unwrap();
            assert_eq!(answer.trailers().unwrap()["grpc-status"], "0");
            assert!(answer.to_bytes() == body);
        }
    });
    tokio::join!(echo(&origin, &issuer), join_all(asking));
    origin.assert_untouched().await;

    let recorded = proxy.ended().await;
    assert_eq!(
        (
            &*recorded.request.protocol,
            &*recorded.response.as_ref().unwrap().protocol
        ),
        ("HTTP/2", "HTTP/2")
    );
    assert!(recorded.body(Part::Request) == recorded.body(Part::Response));
    assert_eq!(spelled(&recorded.ending().trailers), ["grpc-status: 0"]);
}

#[tokio::test]
async fn an_http1_origin_gets_a_host_and_one_cookie_line() {
    let issuer = Issuer::new();
    let origin = Origin::new().await;
    let proxy = TestProxy::with(issuer.trusted());
    let host_port = &origin.host_port;
    let answer = client(&proxy, host_port)
        .await
        .send_request(post(&format!("https://{host_port}/"), "x"));
    let mut server = origin
        .accept()
        .await
        .secured(&issuer.server(&["http/1.1"]))
        .await
        .unwrap();
    let wanted = format!(
        "POST / HTTP/1.1\r\nHost: {host_port}\r\nCookie: a=1; b=2\r\n\
         Te: trailers\r\nContent-Length: 1\r\n\r\nx"
    );
    assert_eq!(server.message().await, wanted);
    server
        .send(
            "HTTP/1.1 200 OK\r\nConnection: close\r\n\
        Transfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n",
        )
        .await;
    assert_eq!(
        answer.await.unwrap().collect().await.unwrap().to_bytes(),
        "ok"
    );
    let recorded = proxy.ended().await;
    assert_eq!(
        (
            &*recorded.request.protocol,
            &*recorded.response.unwrap().protocol
        ),
        ("HTTP/2", "HTTP/1.1")
    );
}

#[tokio::test]
async fn each_streams_authority_is_checked_not_the_tunnels() {
    let inside = Origin::new().await;
    let outside = Origin::new().await;
    let scope = ScopeRules {
        include: vec![inside.host_port.clone()],
        ..ScopeRules::default()
    };
    let proxy = TestProxy::with(crate::WireSettings {
        scope,
        ..Default::default()
    });
    let answer = client(&proxy, &inside.host_port)
        .await
        .send_request(post(&format!("https://{}/", outside.host_port), ""))
        .await;
    assert_eq!(answer.unwrap().status(), 403);
    inside.assert_untouched().await;
    outside.assert_untouched().await;
}

#[tokio::test]
async fn a_stream_that_the_client_resets_is_closed_at_the_origin() {
    let issuer = Issuer::new();
    let origin = Origin::new().await;
    let proxy = TestProxy::with(issuer.trusted());
    let mut client = client(&proxy, &origin.host_port).await;
    let answer = client.send_request(post(&format!("https://{}/", origin.host_port), ""));
    let mut server = origin
        .accept()
        .await
        .secured(&issuer.server(&[]))
        .await
        .unwrap();
    server.head().await;
    drop(answer);
    assert!(server.has_ended().await);
    let recorded = proxy.ended().await;
    assert_eq!(
        (recorded.exchange.fault, recorded.code()),
        (Some(Fault::ClientLeft), None)
    );
}
