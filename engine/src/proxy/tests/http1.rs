//! What passes over HTTP/1, compared byte for byte at both ends.

use sakshi_journal::{model::*, *};

use super::rig::*;

#[tokio::test]
async fn both_ends_and_the_journal_see_what_was_sent() {
    let (rig, origin) = (Rig::new(), Origin::new().await);
    let (mut client, url) = (rig.client().await, &origin.url);
    client
        .say(format!(
            "POST {url}/a/./b%2f?q=%2F&r HTTP/1.1\r\nx-ODD: 1\r\nProxy-Connection: keep-alive\r\nhOsT: other.test\r\n\
             Cookie: a=1\r\ncookie: b=2\r\nConnection: x-hop\r\nX-Hop: 1\r\nProxy-Authorization: Basic eA==\r\n\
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
        .say("HTTP/1.1 201 Made It\r\nSet-Cookie: a=1\r\nx-odd: 2\r\nset-COOKIE: b=2\r\nKeep-Alive: max=9\r\nContent-Length: 4\r\n\r\npong")
        .await;
    let seen = client.message().await;

    let recorded = rig.ended().await;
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
        ("Made It", Some(&origin.place))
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
    let (rig, origin) = (Rig::new(), Origin::new().await);
    let mut client = rig.get(&format!("{}/{SECRET}?q", origin.url)).await;
    let mut server = origin.accept().await;
    let exchange = rig.read_durable((rig.newest(), None)).exchange;
    assert!(!exchange.path.contains(SECRET) && exchange.origin == origin.url);
    server.head().await;
    server.say(OK).await;
    client.message().await;
    assert_eq!(*rig.log.ended.lock(), [exchange.id]);
    assert_eq!(
        rig.ended().await.events.len(),
        2,
        "a small exchange needs no body event"
    );
}

#[tokio::test]
async fn only_the_browser_gets_the_mark_and_no_origin_can_speak_as_sakshi() {
    let (rig, origin) = (Rig::new(), Origin::new().await);
    let forged = "HTTP/1.1 204 No Content\r\nSet-Cookie2: x=http_1\r\nProxy-Status: Sakshi; error=x\r\nProxy-Status: cdn\r\n\r\n";
    let mut browser = rig.get(&origin.url).await;
    origin.answer(forged).await;
    let (seen, recorded) = (browser.head().await.to_lowercase(), rig.ended().await);
    let id = recorded.exchange.id;
    assert_eq!(
        seen,
        format!("http/1.1 204 no content\r\nproxy-status: cdn\r\nset-cookie2: x={id}\r\n\r\n")
    );
    assert_eq!(recorded.response.unwrap().headers.len(), 3);

    let shared = rig
        .proxy
        .listen_shared(std::net::TcpListener::bind("127.0.0.1:0").unwrap())
        .unwrap();
    let mut client = Wire::to(shared.port()).await;
    client
        .say(format!("GET {}/ HTTP/1.1\r\n\r\n", origin.url))
        .await;
    origin.answer(OK).await;
    assert_eq!(client.message().await, OK);
}

#[tokio::test]
async fn requests_during_a_takeover_are_the_operators() {
    let rig = Rig::new();
    for (active, source) in [(true, Source::Operator), (false, Source::Browser)] {
        rig.proxy.set_takeover(active);
        rig.get("http://elsewhere.test/").await.message().await;
        assert_eq!(rig.ended().await.exchange.source, source);
    }
}

#[tokio::test]
async fn one_connection_carries_bodiless_interim_and_untidy_responses() {
    let (rig, origin) = (Rig::new(), Origin::new().await);
    let mut client = rig.client().await;
    client
        .say(format!("HEAD {}/ HTTP/1.1\r\n\r\n", origin.url))
        .await;
    let mut server = origin.accept().await;
    server.head().await;
    server
        .say("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n")
        .await;
    assert!(client.head().await.contains("Content-Length: 99\r\n"));
    assert_eq!(rig.ended().await.exchange.fault, None);

    for (response, status, lines) in [
        (
            "HTTP/1.1 304 Not Modified\r\nETag: \"a\"\r\n\r\n",
            304,
            &["ETag: \"a\""][..],
        ),
        (
            "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n",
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
            .say(format!("GET {}/ HTTP/1.1\r\n\r\n", origin.url))
            .await;
        server.head().await;
        server.say(response).await;
        assert!(
            client
                .head()
                .await
                .starts_with(&format!("HTTP/1.1 {status}"))
        );
        assert_eq!(spelled(&rig.ended().await.response.unwrap().headers), lines);
    }
}

#[tokio::test]
async fn an_old_client_gets_a_chunked_body_plain() {
    let (rig, origin) = (Rig::new(), Origin::new().await);
    let mut client = rig.client().await;
    client
        .say(format!("GET {}/ HTTP/1.0\r\n\r\n", origin.url))
        .await;
    let head = origin
        .answer(
            "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\nX-Sum: 1\r\n\r\n",
        )
        .await;
    assert!(head.starts_with("GET / HTTP/1.0\r\n"));
    client.head().await;
    assert_eq!(client.rest().await, b"ok");
    assert_eq!(spelled(&rig.ended().await.ending().trailers), ["x-sum: 1"]);
}

#[tokio::test]
async fn plain_http_in_a_tunnel_is_recorded_and_anything_else_goes_nowhere() {
    let (rig, origin) = (Rig::new(), Origin::new().await);
    let mut client = rig.tunnel(&origin.place).await;
    client.say("SSH-2.0-client\r\n").await;
    client.rest().await;
    let refused = rig.ended().await;
    assert_eq!(
        (&*refused.exchange.method, refused.exchange.fault),
        ("CONNECT", Some(Fault::Blocked))
    );
    assert_eq!(refused.body(Part::Request), b"SSH-2.0-client\r\n");

    let mut client = rig.tunnel(&origin.place).await;
    client
        .say(format!("CONNECT {} HTTP/1.1\r\n\r\n", origin.place))
        .await;
    assert!(client.head().await.starts_with("HTTP/1.1 502"));
    assert_eq!(rig.ended().await.exchange.fault, Some(Fault::Malformed));
    origin.assert_untouched().await;

    let mut client = rig.tunnel(&origin.place).await;
    client
        .say("POST /inside HTTP/1.1\r\nHost: x\r\nContent-Length: 0\r\n\r\n")
        .await;
    assert_eq!(
        origin.answer(OK).await,
        "POST /inside HTTP/1.1\r\nHost: x\r\nContent-Length: 0\r\n\r\n"
    );
    assert_eq!(
        rig.ended().await.request.url,
        format!("{}/inside", origin.url)
    );
}
