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
    let lines = ["x-ODD: 1", "hOsT: other.test", "Cookie: a=1", "cookie: b=2", "content-length: 4", "Z:"];
    assert_eq!(
        server.message().await,
        format!("POST /a/./b%2f?q=%2F&r HTTP/1.1\r\n{}\r\n\r\nping", lines.join("\r\n"))
    );
    server
        .say("HTTP/1.1 201 Made It\r\nSet-Cookie: a=1\r\nx-odd: 2\r\nset-COOKIE: b=2\r\nKeep-Alive: max=9\r\nContent-Length: 4\r\n\r\npong")
        .await;
    let seen = client.message().await;

    let recorded = rig.ended().await;
    let id = recorded.exchange.id;
    let passed = "Set-Cookie: a=1\r\nset-COOKIE: b=2\r\nx-odd: 2\r\nContent-Length: 4";
    assert_eq!(seen, format!("HTTP/1.1 201 Made It\r\n{passed}\r\nSet-Cookie2: x={id}\r\n\r\npong"));
    assert_eq!(recorded.request.url, format!("{url}/a/./b%2f?q=%2F&r"));
    assert_eq!((recorded.exchange.source, recorded.exchange.context), (Source::Browser, Some(CONTEXT)));
    let response = recorded.response.as_ref().unwrap();
    assert_eq!(spelled(&response.sent_headers).iter().map(|line| line.trim()).collect::<Vec<_>>(), lines);
    assert_eq!(
        spelled(&response.headers),
        ["Set-Cookie: a=1", "x-odd: 2", "set-COOKIE: b=2", "Keep-Alive: max=9", "Content-Length: 4"]
    );
    assert_eq!((&*response.reason, response.peer.as_ref()), ("Made It", Some(&origin.place)));
    assert_eq!((recorded.body(Part::Request), recorded.body(Part::Response)), (b"ping".into(), b"pong".into()));
    assert!(matches!(
        recorded.events.last().unwrap().kind,
        Kind::Finished { fault: None, request_bytes: 4, response_bytes: 4, .. }
    ));
}
