//! Bodies that are long, slow or endless.

use sakshi_journal::{
    CHUNK_BYTES, Kind,
    model::{Fault, Part},
};
use tokio::io::AsyncWriteExt;

use super::harness::{Origin, TestProxy, noise};
use crate::proxy::{Limits, WireSettings};

#[tokio::test]
async fn a_stream_passes_live_and_can_be_read_while_it_is_open() {
    let proxy = TestProxy::new();
    let origin = Origin::new().await;
    let mut client = proxy.get(&origin.url).await;
    let mut server = origin.accept().await;
    server.head().await;
    server
        .send("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
        .await;
    client.head().await;
    server.send("data: tick\n\n").await;
    client.until("data: tick\n\n").await;
    assert!(
        proxy
            .once(|recorded| recorded.body(Part::Response) == b"data: tick\n\n")
            .await
            .exchange
            .finished
            .is_none()
    );

    drop(client);
    assert!(server.has_ended().await);
    let recorded = proxy.ended().await;
    assert_eq!(
        (recorded.exchange.fault, recorded.code()),
        (Some(Fault::ClientLeft), None)
    );
}

#[tokio::test]
async fn a_short_body_is_recorded_though_the_client_left_after_the_head() {
    let proxy = TestProxy::new();
    let origin = Origin::new().await;
    let mut client = proxy.get(&origin.url).await;
    let mut server = origin.accept().await;
    server.head().await;
    server
        .send("HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n")
        .await;
    client.head().await;
    drop(client);
    // The proxy shares this thread, and needs some turns to notice.
    for _ in 0..200 {
        tokio::task::yield_now().await;
    }
    server.send("late").await;
    assert_eq!(proxy.ended().await.body(Part::Response), b"late");
}

#[tokio::test]
async fn each_piece_of_an_upload_is_durable_before_the_origin_has_it() {
    let proxy = TestProxy::new();
    let origin = Origin::new().await;
    let mut client = proxy.client().await;
    client
        .send(format!(
            "PUT {}/ HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n",
            origin.url
        ))
        .await;
    let mut server = origin.accept().await;
    let mut sent = String::new();
    assert!(
        server
            .head()
            .await
            .contains("Transfer-Encoding: chunked\r\n")
    );
    for piece in ["one", "two", "six"] {
        client.send(format!("3\r\n{piece}\r\n")).await;
        server.until(piece).await;
        sent += piece;
        assert_eq!(
            proxy
                .read_durable((proxy.newest(), None))
                .body(Part::Request),
            sent.as_bytes()
        );
    }
    // A body that breaks off must not reach the origin as a whole one.
    drop(client);
    assert!(!server.rest().await.ends_with(b"0\r\n\r\n"));
    assert_eq!(proxy.ended().await.exchange.fault, Some(Fault::ClientLeft));
}

#[tokio::test]
async fn large_bodies_pass_whole_and_are_cut_at_chunk_boundaries() {
    let proxy = TestProxy::new();
    let origin = Origin::new().await;
    let body = noise(3 * CHUNK_BYTES + 77);
    let mut client = proxy.client().await;
    let length = format!("Content-Length: {}\r\n\r\n", body.len());
    client
        .send(format!("POST {}/ HTTP/1.1\r\n{length}", origin.url))
        .await;
    let serving = async {
        let mut server = origin.accept().await;
        server.head().await;
        assert!(server.bytes(body.len()).await == body);
        server
            .send(
                [
                    format!("HTTP/1.1 200 OK\r\n{length}").as_bytes(),
                    &body[..10],
                ]
                .concat(),
            )
            .await;
        // A pause cuts one piece short, and must not shift the later ones.
        proxy
            .once(|recorded| recorded.body(Part::Response).len() == 10)
            .await;
        server.send(&body[10..]).await;
    };
    let asking = async {
        client.send(&body).await;
        client.head().await;
        assert!(client.bytes(body.len()).await == body);
    };
    tokio::join!(serving, asking);

    let recorded = proxy.ended().await;
    assert!(recorded.body(Part::Request) == body && recorded.body(Part::Response) == body);
    let mut end = 0;
    let ends: Vec<_> = (recorded.events.iter())
        .filter(|event| {
            matches!(
                event.kind,
                Kind::Body {
                    part: Part::Response,
                    ..
                }
            )
        })
        .map(|event| {
            end += event.size as usize;
            end
        })
        .collect();
    assert!(
        (1..=3).all(|count| ends.contains(&(count * CHUNK_BYTES))),
        "{ends:?}"
    );
}

#[tokio::test]
async fn an_endless_body_is_cut_at_the_limit_and_never_looks_whole() {
    let proxy = TestProxy::limited(
        WireSettings::default(),
        Limits {
            stream_bytes: 100_000,
            ..Limits::default()
        },
    );
    let origin = Origin::new().await;
    let mut client = proxy.get(&origin.url).await;
    let mut server = origin.accept().await;
    server.head().await;
    server.send("HTTP/1.1 200 OK\r\n\r\n").await;
    let (seen, ()) = tokio::join!(client.rest(), async {
        while server.0.write_all(&[b'a'; 4096]).await.is_ok() {}
    });
    assert!(seen.len() < 110_000 && !seen.ends_with(b"0\r\n\r\n"));
    assert_eq!(proxy.ended().await.exchange.fault, Some(Fault::TooLarge));
}

#[tokio::test]
async fn an_answer_that_comes_before_the_upload_ends_reaches_a_client_that_first_sends_all() {
    let proxy = TestProxy::new();
    let origin = Origin::new().await;
    let body = vec![0; 16 << 20];
    let mut client = proxy.client().await;
    client
        .send(format!(
            "POST {}/ HTTP/1.1\r\nContent-Length: {}\r\n\r\n",
            origin.url,
            body.len()
        ))
        .await;
    let mut server = origin.accept().await;
    server.head().await;
    server
        .send("HTTP/1.1 413 Too Big\r\nContent-Length: 2\r\n\r\nno")
        .await;
    client.send(&body).await;
    assert!(client.message().await.starts_with("HTTP/1.1 413 Too Big"));

    client
        .send(format!(
            "POST http://elsewhere.test/ HTTP/1.1\r\nContent-Length: {}\r\n\r\n",
            body.len()
        ))
        .await;
    client.send(&body).await;
    assert!(client.message().await.starts_with("HTTP/1.1 403"));
}
