//! Responses that hyper reads but would refuse to write. A browser whose connection closes without
//! an answer sends its request again, so each of these must reach the client.

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{Request, client::conn::http1};
use hyper_util::rt::TokioIo;

use super::{
    certificates::Issuer,
    harness::{Origin, TestProxy, spelled},
    http2,
};

struct Case {
    method: &'static str,
    status: u16,
    /// The origin's header lines and body.
    response: &'static str,
    /// The `Content-Length` that the client gets.
    length: Option<&'static str>,
    body: &'static str,
}

fn cases() -> Vec<Case> {
    let case = |method, status, response, length, body| Case {
        method,
        status,
        response,
        length,
        body,
    };
    let post = |response, length| case("POST", 200, response, length, "ok");
    let head = |response, length| case("HEAD", 200, response, length, "");
    vec![
        post("Content-Length: 2, 2\r\n\r\nok", Some("2")),
        post("Content-Length: 2,\t02\r\n\r\nok", Some("2")),
        post(
            "Content-Length: 2\r\nContent-Length: 2,2\r\n\r\nok",
            Some("2"),
        ),
        post(
            "Content-Length: 2\r\nContent-Length: 2\r\n\r\nok",
            Some("2"),
        ),
        post("Content-Length: 2,\r\n 2\r\n\r\nok", Some("2")),
        post(
            "Content-Length: x\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n",
            None,
        ),
        post(
            "Transfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\nConnection: close\r\n\r\n",
            None,
        ),
        post(
            "Transfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\nTE: gzip\r\nA: 1\r\n\r\n",
            None,
        ),
        head("Content-Length: 2\r\nContent-Length: 2\r\n\r\n", Some("2")),
        head("Content-Length: 2\r\nContent-Length: 3\r\n\r\n", None),
        head("Content-Length: unknown\r\n\r\n", None),
        case("POST", 200, "Content-Length: 0, 0\r\n\r\n", Some("0"), ""),
        case("POST", 204, "Content-Length: 2\r\n\r\n", None, ""),
        case("POST", 304, "Content-Length: -1\r\n\r\n", None, ""),
    ]
}

#[tokio::test]
async fn odd_framing_is_answered_on_both_protocols_and_the_origin_is_asked_once() {
    let issuer = Issuer::new();
    let acceptor = issuer.server(&["http/1.1"]);
    let proxy = TestProxy::with(issuer.trusted());
    for case in cases() {
        for protocol in ["http/1.1", "h2"] {
            let about = format!("{protocol}: {:?}", case.response);
            let origin = Origin::new().await;
            let request = Request::builder()
                .method(case.method)
                .uri(format!("https://{}/pay", origin.host_port))
                .body(Full::<Bytes>::default())
                .unwrap();
            let asking = async {
                if protocol == "h2" {
                    let mut client = http2::client(&proxy, &origin.host_port).await;
                    return client.send_request(request).await;
                }
                let stream = proxy.secure(&origin.host_port, protocol).await;
                let (mut client, connection) = http1::handshake(TokioIo::new(stream)).await?;
                tokio::spawn(connection);
                client.send_request(request).await
            };
            let answering = async {
                let mut server = origin.accept().await.secured(&acceptor).await.unwrap();
                let received = server.head().await;
                assert!(received.starts_with(&format!("{} /pay ", case.method)));
                server
                    .send(format!("HTTP/1.1 {} Odd\r\n{}", case.status, case.response))
                    .await;
                server
            };
            let (response, _server) = tokio::join!(asking, answering);
            let (head, body) = response.expect(&about).into_parts();
            let lengths: Vec<_> = head.headers.get_all("content-length").iter().collect();
            assert_eq!(head.status, case.status, "{about}");
            assert_eq!(lengths, case.length.as_slice(), "{about}");
            assert_eq!(
                body.collect().await.expect(&about).to_bytes(),
                case.body,
                "{about}"
            );
            assert_eq!(proxy.ended().await.exchange.fault, None, "{about}");
            origin.assert_untouched().await;
        }
    }
}

#[tokio::test]
async fn the_record_keeps_the_length_as_the_origin_wrote_it() {
    let proxy = TestProxy::new();
    let origin = Origin::new().await;
    let mut client = proxy.get(&origin.url).await;
    origin
        .answer("HTTP/1.1 200 OK\r\ncontent-LENGTH: 2, 2\r\nA: 1\r\n\r\nok")
        .await;
    assert!(
        client
            .message()
            .await
            .contains("\r\ncontent-LENGTH: 2\r\nA: 1\r\n")
    );
    let recorded = proxy.ended().await.response.unwrap();
    assert_eq!(spelled(&recorded.headers), ["content-LENGTH: 2, 2", "A: 1"]);
}
