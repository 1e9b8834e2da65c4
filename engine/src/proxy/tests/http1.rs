//! What passes over HTTP/1, compared byte for byte at both ends.

use sakshi_journal::{
    Kind,
    model::{Fault, Part, Source},
};

use super::harness::{CONTEXT, OK, Origin, RawConnection, TestProxy, spelled};

#[tokio::test]
async fn both_ends_and_the_journal_see_what_was_sent() {
    let proxy = TestProxy::new();
    let origin = Origin::new().await;
    let mut client = proxy.client().await;
    let url = &origin.url;
    client
        .send(format!(
            "POST {url}/a/./b%2f?q=%2F&r HTTP/1.1\r\nx-ODD: 1\r\n\
             Proxy-Connection: keep-alive\r\nhOsT: other.test\r\n\
             Cookie: a=1\r\ncookie: b=2\r\nConnection: x-hop\r\nX-Hop: 1\r\n\
             Proxy-Authorization: Basic eA==\r\n\
             content-length: 4\r\nZ:\r\n\r\nping"
        ))
        .await;
    let mut server = origin.accept().await;
    let lines = [
        "x-ODD: 1",
        "hOsT: other.test",
        "Cookie: a=1",
        "cookie: b=2",
        "content-length: 4",
        "Z:",
    ];
    assert_eq!(
        server.message().await,
        format!(
            "POST /a/./b%2f?q=%2F&r HTTP/1.1\r\n{}\r\n\r\nping",
            lines.join("\r\n")
        )
    );
    server
        .send(
            "HTTP/1.1 201 Made It\r\nSet-Cookie: a=1\r\nx-odd: 2\r\n\
            set-COOKIE: b=2\r\nKeep-Alive: max=9\r\nContent-Length: 4\r\n\r\npong",
        )
        .await;
    let seen = client.message().await;

    let recorded = proxy.ended().await;
    let id = recorded.exchange.id;
    let passed = "Set-Cookie: a=1\r\nset-COOKIE: b=2\r\nx-odd: 2\r\nContent-Length: 4";
    assert_eq!(
        seen,
        format!("HTTP/1.1 201 Made It\r\n{passed}\r\nSet-Cookie2: x={id}\r\n\r\npong")
    );
    assert_eq!(recorded.request.url, format!("{url}/a/./b%2f?q=%2F&r"));
    assert_eq!(
        (recorded.exchange.source, recorded.exchange.context),
        (Source::Browser, Some(CONTEXT))
    );
    let response = recorded.response.as_ref().unwrap();
    assert_eq!(
        spelled(&response.sent_headers)
            .iter()
            .map(|line| line.trim())
            .collect::<Vec<_>>(),
        lines
    );
    assert_eq!(
        spelled(&response.headers),
        [
            "Set-Cookie: a=1",
            "x-odd: 2",
            "set-COOKIE: b=2",
            "Keep-Alive: max=9",
            "Content-Length: 4"
        ]
    );
    assert_eq!(
        (&*response.reason, response.peer.as_ref()),
        ("Made It", Some(&origin.host_port))
    );
    assert_eq!(
        (recorded.body(Part::Request), recorded.body(Part::Response)),
        (b"ping".into(), b"pong".into())
    );
    assert!(matches!(
        recorded.events.last().unwrap().kind,
        Kind::Finished {
            fault: None,
            request_bytes: 4,
            response_bytes: 4,
            ..
        }
    ));
}

#[tokio::test]
async fn a_request_is_durable_before_the_origin_is_dialled_and_finished_before_the_client_is_done()
{
    let proxy = TestProxy::new();
    let origin = Origin::new().await;
    let mut client = proxy.get(&format!("{}/path?q", origin.url)).await;
    let mut server = origin.accept().await;
    let exchange = proxy.read_durable((proxy.newest(), None)).exchange;
    assert_eq!(exchange.origin, origin.url);
    server.head().await;
    server.send(OK).await;
    client.message().await;
    assert_eq!(*proxy.log.ended.lock(), [exchange.id]);
    assert_eq!(
        proxy.ended().await.events.len(),
        2,
        "a small exchange needs no body event"
    );
}

#[tokio::test]
async fn only_the_browser_gets_the_exchange_id_and_no_origin_can_speak_as_sakshi() {
    let proxy = TestProxy::new();
    let origin = Origin::new().await;
    let forged = "HTTP/1.1 204 No Content\r\nSet-Cookie2: x=http_1\r\n\
        Proxy-Status: Sakshi; error=x\r\nProxy-Status: cdn\r\n\r\n";
    let mut browser = proxy.get(&origin.url).await;
    origin.answer(forged).await;
    let seen = browser.head().await.to_lowercase();
    let recorded = proxy.ended().await;
    let id = recorded.exchange.id;
    assert_eq!(
        seen,
        format!("http/1.1 204 no content\r\nproxy-status: cdn\r\nset-cookie2: x={id}\r\n\r\n")
    );
    assert_eq!(recorded.response.unwrap().headers.len(), 3);

    let shared = proxy
        .inner
        .listen_shared(std::net::TcpListener::bind("127.0.0.1:0").unwrap())
        .unwrap();
    let mut client = RawConnection::to(shared.port()).await;
    client
        .send(format!("GET {}/ HTTP/1.1\r\n\r\n", origin.url))
        .await;
    origin.answer(OK).await;
    assert_eq!(client.message().await, OK);
}

#[tokio::test]
async fn one_connection_carries_bodiless_interim_and_untidy_responses() {
    let proxy = TestProxy::new();
    let origin = Origin::new().await;
    let mut client = proxy.client().await;
    client
        .send(format!("HEAD {}/ HTTP/1.1\r\n\r\n", origin.url))
        .await;
    let mut server = origin.accept().await;
    server.head().await;
    server
        .send("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n")
        .await;
    assert!(client.head().await.contains("Content-Length: 99\r\n"));
    assert_eq!(proxy.ended().await.exchange.fault, None);

    for (response, status, lines) in [
        (
            "HTTP/1.1 304 Not Modified\r\nETag: \"a\"\r\n\r\n",
            304,
            &["ETag: \"a\""][..],
        ),
        (
            "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 200 OK\r\n\
             Content-Length: 0\r\n\r\n",
            200,
            &["Content-Length: 0"],
        ),
        (
            "HTTP/1.1 204\nA : 1\nB: 2\n\t3\nC D: 4\n\n",
            204,
            &["A: 1", "B: 2 3", "C D: 4"],
        ),
    ] {
        client
            .send(format!("GET {}/ HTTP/1.1\r\n\r\n", origin.url))
            .await;
        server.head().await;
        server.send(response).await;
        assert!(
            client
                .head()
                .await
                .starts_with(&format!("HTTP/1.1 {status}"))
        );
        assert_eq!(
            spelled(&proxy.ended().await.response.unwrap().headers),
            lines
        );
    }
}

#[tokio::test]
async fn an_old_client_gets_a_chunked_body_plain() {
    let proxy = TestProxy::new();
    let origin = Origin::new().await;
    let mut client = proxy.client().await;
    client
        .send(format!("GET {}/ HTTP/1.0\r\n\r\n", origin.url))
        .await;
    let head = origin
        .answer(
            "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\nX-Sum: 1\r\n\r\n",
        )
        .await;
    assert!(head.starts_with("GET / HTTP/1.0\r\n"));
    client.head().await;
    assert_eq!(client.rest().await, b"ok");
    assert_eq!(
        spelled(&proxy.ended().await.ending().trailers),
        ["x-sum: 1"]
    );
}

#[tokio::test]
async fn plain_http_in_a_tunnel_is_recorded_and_anything_else_goes_nowhere() {
    let proxy = TestProxy::new();
    let origin = Origin::new().await;
    let mut client = proxy.tunnel(&origin.host_port).await;
    client.send("SSH-2.0-client\r\n").await;
    client.rest().await;
    let refused = proxy.ended().await;
    assert_eq!(
        (&*refused.exchange.method, refused.exchange.fault),
        ("CONNECT", Some(Fault::Blocked))
    );
    assert_eq!(refused.body(Part::Request), b"SSH-2.0-client\r\n");

    let mut client = proxy.tunnel(&origin.host_port).await;
    client
        .send(format!("CONNECT {} HTTP/1.1\r\n\r\n", origin.host_port))
        .await;
    assert!(client.head().await.starts_with("HTTP/1.1 502"));
    assert_eq!(proxy.ended().await.exchange.fault, Some(Fault::Malformed));
    origin.assert_untouched().await;

    let mut client = proxy.tunnel(&origin.host_port).await;
    client
        .send("POST /inside HTTP/1.1\r\nHost: x\r\nContent-Length: 0\r\n\r\n")
        .await;
    assert_eq!(
        origin.answer(OK).await,
        "POST /inside HTTP/1.1\r\nHost: x\r\nContent-Length: 0\r\n\r\n"
    );
    assert_eq!(
        proxy.ended().await.request.url,
        format!("{}/inside", origin.url)
    );
}
