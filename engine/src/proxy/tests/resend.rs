//! Requests that the agent composes.

use std::time::Duration;

use sakshi_journal::{
    ActionId, CHUNK_BYTES, Code, ExchangeId,
    model::{Fault, Header, Part, RequestHead, ScopeRules, Source},
};

use super::{
    certificates::Issuer,
    harness::{CONTEXT, OK, Origin, Recorded, TestProxy, noise, spelled, strings},
};
use crate::proxy::{Payload, WireSettings};

const AMPLE: Duration = Duration::from_secs(600);

fn head(method: &str, url: &str, lines: &[(&str, &str)]) -> RequestHead {
    let headers = lines
        .iter()
        .map(|&(name, value)| Header::new(name, value))
        .collect();
    RequestHead {
        method: method.into(),
        url: url.into(),
        protocol: "HTTP/1.1".into(),
        headers,
    }
}

fn text(body: &'static str) -> Payload {
    Payload::Bytes(body.into())
}

async fn send(
    proxy: &TestProxy,
    head: RequestHead,
    body: Payload,
    time_limit: Duration,
) -> Recorded {
    proxy
        .read(
            proxy
                .inner
                .send(head, body, Some(CONTEXT), ActionId(1), time_limit)
                .await,
        )
        .await
}

#[tokio::test]
async fn a_resend_is_sent_as_written_with_a_true_length_and_follows_no_redirect() {
    let origin = Origin::new().await;
    let proxy = TestProxy::with(WireSettings {
        headers: strings(&["X-Mark: 1", "X-More: 2"]),
        ..WireSettings::default()
    });
    let lines = [
        ("a-A", "1"),
        ("x-mark", "1"),
        ("content-LENGTH", "99"),
        ("Transfer-Encoding", "chunked"),
        ("A-a", "2"),
    ];
    let serving = async {
        let mut server = origin.accept().await;
        let seen = server.message().await;
        server
            .send(format!(
                "HTTP/1.1 307 Go\r\nLocation: {}/next\r\nContent-Length: 2\r\n\r\ngo",
                origin.url
            ))
            .await;
        seen
    };
    let request = head(
        "POST",
        &format!("{}/a/../b?c='#fragment", origin.url),
        &lines,
    );
    let (recorded, seen) = tokio::join!(send(&proxy, request, text("body"), AMPLE), serving);
    let lines = format!(
        "Host: {}\r\na-A: 1\r\nx-mark: 1\r\ncontent-LENGTH: 4\r\nA-a: 2\r\nX-More: 2",
        origin.host_port
    );
    assert_eq!(
        seen,
        format!("POST /a/../b?c=' HTTP/1.1\r\n{lines}\r\n\r\nbody")
    );
    assert_eq!(
        spelled(&recorded.response.as_ref().unwrap().sent_headers).join("\r\n"),
        lines
    );
    assert_eq!(
        (
            recorded.exchange.source,
            recorded.exchange.status,
            recorded.code()
        ),
        (Source::Replay, Some(307), None)
    );
    assert_eq!(recorded.body(Part::Response), b"go");
    origin.assert_untouched().await;
}

#[tokio::test]
async fn a_url_is_escaped_only_if_it_cannot_stand_in_a_request_line() {
    let proxy = TestProxy::new();
    let origin = Origin::new().await;
    for (typed, sent) in [
        ("", "/"),
        ("?a", "/?a"),
        ("/a b", "/a%20b"),
        ("/é?é", "/é?é"),
    ] {
        let request = head("GET", &format!("{}{typed}", origin.url), &[("Host", "h")]);
        let (_, seen) = tokio::join!(send(&proxy, request, text(""), AMPLE), origin.answer(OK));
        assert_eq!(seen, format!("GET {sent} HTTP/1.1\r\nHost: h\r\n\r\n"));
    }
}

#[tokio::test]
async fn a_file_is_streamed_over_h2_if_the_original_was() {
    let issuer = Issuer::new();
    let origin = Origin::new().await;
    let body = noise(2 * CHUNK_BYTES + 5);
    let proxy = TestProxy::with(issuer.trusted());
    let request = RequestHead {
        protocol: "HTTP/2".into(),
        ..head("PUT", &format!("https://{}/", origin.host_port), &[])
    };
    let file = Payload::Reader {
        source: Box::new(std::io::Cursor::new(body.clone())),
        length: body.len() as u64,
    };
    let (recorded, ()) = tokio::join!(
        send(&proxy, request, file, AMPLE),
        super::http2::echo(&origin, &issuer)
    );
    assert!(recorded.body(Part::Request) == body && recorded.body(Part::Response) == body);
}

#[tokio::test]
async fn what_may_not_or_cannot_be_sent_is_recorded_and_goes_nowhere() {
    let target = Origin::new().await;
    let cdn = Origin::new().await;
    let scope = ScopeRules {
        include: vec![target.host_port.clone()],
        allow_hosts: vec![cdn.host_port.clone()],
        exclude: vec![],
        ..ScopeRules::default()
    };
    let proxy = TestProxy::with(WireSettings {
        scope,
        ..WireSettings::default()
    });
    let third_party = send(&proxy, head("GET", &cdn.url, &[]), text(""), AMPLE)
        .await
        .failure
        .unwrap();
    assert!(
        third_party.code == Code::OutOfScope
            && third_party.message.contains("never a replay target")
    );
    for request in [
        head("GET", &target.url, &[("A", "b\r\nC: d")]),
        head("GET", &target.url, &[("A\r\nB", "c")]),
        head("GET / HTTP/1.1\r\n", &target.url, &[]),
        head("CONNECT", &target.url, &[]),
        head("GET", "file:///etc/hostname", &[]),
        head("GET", "not a URL", &[]),
    ] {
        let recorded = send(&proxy, request, text(""), AMPLE).await;
        assert_eq!(
            (recorded.exchange.fault, recorded.code()),
            (Some(Fault::Malformed), Some(Code::NavigationFailed))
        );
    }
    target.assert_untouched().await;
    cdn.assert_untouched().await;
}

#[tokio::test]
async fn a_silent_origin_or_a_short_file_is_a_failure() {
    let proxy = TestProxy::new();
    let origin = Origin::new().await;
    let silent = send(
        &proxy,
        head("GET", &origin.url, &[]),
        text(""),
        Duration::ZERO,
    )
    .await;
    assert_eq!(silent.code(), Some(Code::Timeout));
    let short = Payload::Reader {
        source: Box::new(&b"abc"[..]),
        length: 4,
    };
    assert!(
        send(&proxy, head("PUT", &origin.url, &[]), short, AMPLE)
            .await
            .failure
            .unwrap()
            .message
            .contains("broke off")
    );
}

#[tokio::test]
async fn a_cancelled_resend_hangs_up() {
    let proxy = TestProxy::new();
    let origin = Origin::new().await;
    let mut server = tokio::select! {
        _ = send(&proxy, head("GET", &origin.url, &[]), text(""), AMPLE) => unreachable!(),
        server = origin.accept() => server,
    };
    server.rest().await;
    proxy.inner.shutdown().await;
    assert!(
        proxy
            .read((ExchangeId(CONTEXT.0 + 1), None))
            .await
            .exchange
            .finished
            .is_some()
    );
}
