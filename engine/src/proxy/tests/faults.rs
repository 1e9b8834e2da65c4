//! Origins, journals and listeners that fail or end.

use std::time::Duration;

use sakshi_journal::{
    Code,
    model::{Decision, Fault, Part},
};
use tokio::net::{TcpSocket, TcpStream};

use super::harness::{CONTEXT, OK, Origin, RawConnection, TestProxy};
use crate::proxy::{Limits, WireSettings};

#[tokio::test]
async fn a_failed_origin_gets_a_marked_answer_and_no_response_event() {
    let proxy = TestProxy::new();
    let origin = Origin::new().await;
    let deaf = TcpSocket::new_v4().unwrap();
    deaf.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    for (response, fault, cause) in [
        (None, Fault::Connect, "refused"),
        (Some(""), Fault::ResponseCut, "gave no response"),
        (
            Some("220 mail ready\r\n"),
            Fault::Malformed,
            "220 mail ready",
        ),
        (
            Some("HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab"),
            Fault::Malformed,
            "malformed",
        ),
        (
            Some("HTTP/1.1 101 Switching\r\nUpgrade: other\r\n\r\n"),
            Fault::Malformed,
            "unasked",
        ),
    ] {
        let url = response.map_or_else(
            || format!("http://{}/", deaf.local_addr().unwrap()),
            |_| origin.url.clone(),
        );
        let mut client = proxy.get(&url).await;
        if let Some(response) = response {
            origin.answer(response).await;
        }
        let seen = client.message().await;
        assert_eq!(
            proxy.log.ended.lock().last(),
            Some(&proxy.newest()),
            "the watcher hears before the browser"
        );
        let recorded = proxy.ended().await;
        assert!(
            seen.starts_with("HTTP/1.1 502")
                && seen.contains("Proxy-Status: sakshi;")
                && seen.contains("no-store")
        );
        assert!(seen.contains(&format!("Set-Cookie2: x={}", recorded.exchange.id)));
        assert_eq!(
            (recorded.exchange.fault, recorded.code()),
            (Some(fault), Some(Code::NavigationFailed))
        );
        assert!(
            recorded.response.is_none() && recorded.ending().cause.unwrap().contains(cause),
            "{seen}"
        );
    }
    origin.assert_untouched().await;
}

#[tokio::test]
async fn a_cut_response_reaches_the_client_as_far_as_it_went_and_is_recorded_as_cut() {
    let proxy = TestProxy::new();
    let origin = Origin::new().await;
    for framing in [
        "Content-Length: 9\r\n\r\npart",
        "Transfer-Encoding: chunked\r\n\r\n4\r\npart\r\n",
    ] {
        let mut client = proxy.get(&origin.url).await;
        origin
            .answer(&format!("HTTP/1.1 200 OK\r\n{framing}"))
            .await;
        assert!(client.head().await.starts_with("HTTP/1.1 200"));
        assert_eq!(
            client.rest().await,
            framing.split_once("\r\n\r\n").unwrap().1.as_bytes()
        );
        let recorded = proxy.ended().await;
        assert_eq!(
            (recorded.exchange.fault, recorded.code()),
            (Some(Fault::ResponseCut), None)
        );
        assert_eq!(recorded.body(Part::Response), b"part");
    }
}

/// A client and the origin's end of a connection that the proxy has kept.
async fn kept_connection(proxy: &TestProxy, origin: &Origin) -> (RawConnection, RawConnection) {
    let mut client = proxy.get(&origin.url).await;
    let mut server = origin.accept().await;
    server.head().await;
    server.send(OK).await;
    client.message().await;
    proxy.ended().await;
    (client, server)
}

#[tokio::test]
async fn a_get_survives_a_kept_connection_that_closes_under_it() {
    let proxy = TestProxy::new();
    let origin = Origin::new().await;
    let (mut client, mut server) = kept_connection(&proxy, &origin).await;
    client
        .send(format!("GET {}/again HTTP/1.1\r\n\r\n", origin.url))
        .await;
    server.head().await;
    drop(server);
    assert!(origin.answer(OK).await.starts_with("GET /again"));
    assert!(client.message().await.ends_with("ok"));
    let recorded = proxy.ended().await;
    assert!(
        recorded.exchange.fault.is_none()
            && recorded.ending().cause.unwrap().contains("sent again")
    );
}

#[tokio::test]
async fn a_post_is_never_sent_twice() {
    let proxy = TestProxy::new();
    let origin = Origin::new().await;
    let (mut client, mut kept) = kept_connection(&proxy, &origin).await;
    client
        .send(format!(
            "POST {}/pay HTTP/1.1\r\nContent-Length: 0\r\n\r\n",
            origin.url
        ))
        .await;
    tokio::select! {
        _ = kept.head() => drop(kept),
        _ = origin.answer("") => {}
    }
    assert!(client.message().await.contains("may have reached it"));
    origin.assert_untouched().await;
}

#[tokio::test]
async fn contexts_share_no_connection() {
    let proxy = TestProxy::new();
    let origin = Origin::new().await;
    let _kept = kept_connection(&proxy, &origin).await;
    let other = proxy.inner.listen_for(CONTEXT, proxy.log.clone()).unwrap();
    let mut client = RawConnection::to(other.port()).await;
    client
        .send(format!("GET {}/other HTTP/1.1\r\n\r\n", origin.url))
        .await;
    assert!(origin.answer(OK).await.starts_with("GET /other"));
}

#[tokio::test]
async fn without_a_journal_nothing_passes() {
    let proxy = TestProxy::new();
    let origin = Origin::new().await;
    let mut streaming = proxy.get(&origin.url).await;
    let mut server = origin.accept().await;
    server.head().await;
    server.send("HTTP/1.1 200 OK\r\n\r\nbefore").await;
    streaming.until("before\r\n").await;

    proxy.journal.close();
    server.send("after").await;
    assert_eq!(streaming.rest().await, b"");
    let seen = proxy.get(&origin.url).await.message().await;
    assert!(
        seen.starts_with("HTTP/1.1 503") && seen.contains("journal_unavailable"),
        "{seen}"
    );
    origin.assert_untouched().await;
}

#[tokio::test]
async fn shutdown_closes_every_exchange_even_for_a_client_that_does_not_read() {
    let proxy = TestProxy::new();
    let origin = Origin::new().await;
    let mut waiting = proxy.get(&origin.url).await;
    let _silent = origin.accept().await;
    let _stuck = proxy.get(&origin.url).await;
    let mut server = origin.accept().await;
    server.head().await;
    server.send("HTTP/1.1 200 OK\r\n\r\n").await;
    tokio::select! {
        () = server.send(vec![0; 32 << 20]) => {}
        _ = proxy.once(|recorded| recorded.events.len() > 4) => {}
    }

    proxy.inner.shutdown().await;
    assert_eq!(proxy.log.ended.lock().len(), 2);
    for _ in 0..2 {
        assert_eq!(proxy.ended().await.exchange.fault, Some(Fault::Interrupted));
    }
    assert!(waiting.message().await.starts_with("HTTP/1.1 503"));
}

#[tokio::test]
async fn dropping_a_listener_closes_its_port_and_its_connections() {
    let mut proxy = TestProxy::new();
    let origin = Origin::new().await;
    let (mut idle, mut server) = kept_connection(&proxy, &origin).await;
    let mut tunnel = proxy.tunnel(&origin.host_port).await;
    let own = format!("http://127.0.0.1:{}/", proxy.port).parse().unwrap();
    proxy.listener = None;
    assert!(idle.has_ended().await && tunnel.has_ended().await && server.has_ended().await);
    assert_eq!(
        proxy.inner.decide(&own),
        Decision::InScope,
        "the port is free for a target now"
    );
    assert!(TcpStream::connect(("127.0.0.1", proxy.port)).await.is_err());
}

#[tokio::test]
async fn a_flood_past_the_limit_is_refused_and_recorded() {
    let limits = Limits {
        open_exchanges: 1,
        queueing: Duration::ZERO,
        ..Limits::default()
    };
    let proxy = TestProxy::limited(WireSettings::default(), limits);
    let origin = Origin::new().await;
    let _first = (proxy.get(&origin.url).await, origin.accept().await);
    assert!(
        proxy
            .get(&origin.url)
            .await
            .message()
            .await
            .contains("which is the limit")
    );
    assert_eq!(proxy.ended().await.exchange.fault, Some(Fault::TooLarge));
    origin.assert_untouched().await;
}
