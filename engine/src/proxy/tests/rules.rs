//! The rules of engagement, as the wire enforces them.

use std::time::Duration;

use sakshi_journal::{
    Code,
    model::{Decision, Fault, Part, ScopeRules},
};
use tokio::time::Instant;

use super::harness::{CONTEXT, OK, Origin, RawConnection, TestProxy, spelled, strings};
use crate::{
    proxy::{Policy, WireSettings, rate_limit::RateLimiter},
    scope::CanonicalHost,
};

fn scoped(include: &[&str], exclude: &[&str], allow_hosts: &[&str]) -> WireSettings {
    let scope = ScopeRules {
        include: strings(include),
        exclude: strings(exclude),
        allow_hosts: strings(allow_hosts),
        ..ScopeRules::default()
    };
    WireSettings {
        scope,
        ..WireSettings::default()
    }
}

#[tokio::test]
async fn a_blocked_request_is_recorded_with_its_body_and_names_the_flag() {
    let proxy = TestProxy::with(scoped(&["shop.test"], &[], &[]));
    let origin = Origin::new().await;
    let mut client = proxy.client().await;
    client
        .send(format!(
            "POST {}/beacon HTTP/1.1\r\nHost: shop.test\r\nContent-Length: 1\r\n\r\nx",
            origin.url
        ))
        .await;
    assert!(client.message().await.starts_with("HTTP/1.1 403"));
    let recorded = proxy.ended().await;
    assert_eq!(
        (recorded.exchange.decision, recorded.exchange.fault),
        (Decision::OutOfScope, Some(Fault::Blocked))
    );
    assert!(recorded.response.is_none() && recorded.body(Part::Request) == b"x");
    let failure = recorded.failure.unwrap();
    assert!(failure.code == Code::OutOfScope && failure.next.contains("--allow-host 127.0.0.1"));
    origin.assert_untouched().await;
}

#[tokio::test]
async fn other_spellings_are_no_way_round() {
    let origin = Origin::new().await;
    let proxy = TestProxy::with(scoped(&[], &["127.0.0.1/admin"], &[]));
    let port = origin.port;
    for host in [
        "127.0.0.1",
        "LOCALHOST.",
        "2130706433",
        "0x7f.1",
        "[::ffff:127.0.0.1]",
        "x@127.0.0.1",
    ] {
        for path in [
            "/admin",
            "/x/../admin",
            "/admin/../x",
            "//%41dmin;a",
            "/x/..%2fadmin",
        ] {
            assert!(
                proxy
                    .get(&format!("http://{host}:{port}{path}"))
                    .await
                    .head()
                    .await
                    .starts_with("HTTP/1.1 403")
            );
            assert_eq!(
                proxy.ended().await.exchange.decision,
                Decision::Excluded,
                "{host} {path}"
            );
        }
    }
    let mut client = proxy.tunnel("localhost:1").await;
    client
        .send(format!("GET {}/admin HTTP/1.1\r\n\r\n", origin.url))
        .await;
    assert_eq!(proxy.ended().await.exchange.decision, Decision::Excluded);
    origin.assert_untouched().await;
}

#[tokio::test]
async fn no_scope_opens_sakshis_own_listeners() {
    let proxy = TestProxy::with(scoped(&["*"], &[], &[]));
    let console = Origin::new().await;
    let dead_end = proxy.inner.dead_end().unwrap();
    proxy.inner.forbid_port(console.port);
    for port in [console.port, proxy.port, dead_end.port()] {
        for host in [
            "127.0.0.1",
            "127.0.0.2",
            "a.localhost",
            "0.0.0.0",
            "[::]",
            "[::ffff:7f00:1]",
        ] {
            proxy
                .get(&format!("http://{host}:{port}/"))
                .await
                .head()
                .await;
            assert_eq!(
                proxy.ended().await.exchange.decision,
                Decision::OwnListener,
                "{host}"
            );
        }
    }
    proxy.get("/addressed-to-the-listener").await.head().await;
    assert_eq!(proxy.ended().await.exchange.decision, Decision::OwnListener);
    console.assert_untouched().await;
}

/// The second check is the one that catches a name which resolves to this machine.
#[tokio::test]
async fn the_address_is_checked_again_when_it_is_dialled() {
    let proxy = TestProxy::new();
    let console = Origin::new().await;
    let inner = proxy.inner.clone();
    let port = console.port;
    *proxy.log.on_begin.lock() = Some(Box::new(move || inner.forbid_port(port)));
    assert!(
        proxy
            .get(&format!("http://localhost:{port}/"))
            .await
            .message()
            .await
            .contains("own listeners")
    );
    let recorded = proxy.ended().await;
    assert_eq!(
        (recorded.exchange.fault, recorded.code()),
        (Some(Fault::Blocked), Some(Code::OutOfScope))
    );
    console.assert_untouched().await;
}

#[tokio::test]
async fn a_dead_end_refuses_and_records_nothing() {
    let proxy = TestProxy::new();
    let origin = Origin::new().await;
    let dead_end = proxy.inner.dead_end().unwrap();
    for request in [
        format!("GET {}/", origin.url),
        format!("CONNECT {}", origin.host_port),
    ] {
        let mut client = RawConnection::to(dead_end.port()).await;
        client.send(format!("{request} HTTP/1.1\r\n\r\n")).await;
        assert!(client.head().await.starts_with("HTTP/1.1 403"));
    }
    proxy.journal.flush().await.unwrap();
    assert_eq!(proxy.durable().position(), CONTEXT.0);
    origin.assert_untouched().await;
}

#[tokio::test]
async fn the_operator_header_goes_to_targets_alone_and_a_page_cannot_change_it() {
    let target = Origin::new().await;
    let cdn = Origin::new().await;
    let settings = scoped(&[&target.host_port], &[], &[&cdn.host_port]);
    let proxy = TestProxy::with(WireSettings {
        headers: strings(&["x-ENGAGEMENT: acme"]),
        ..settings
    });
    for (origin, line) in [
        (&target, "x-ENGAGEMENT: acme"),
        (&cdn, "X-Engagement: none"),
    ] {
        let mut client = proxy.client().await;
        client
            .send(format!(
                "GET {}/ HTTP/1.1\r\nHost: h\r\nX-Engagement: none\r\n\r\n",
                origin.url
            ))
            .await;
        assert_eq!(
            origin.answer(OK).await,
            format!("GET / HTTP/1.1\r\nHost: h\r\n{line}\r\n\r\n")
        );
        assert_eq!(
            spelled(&proxy.ended().await.response.unwrap().sent_headers),
            ["Host: h", line]
        );
    }
}

/// A slow machine only makes the wait longer, so the bound cannot fail by chance.
#[tokio::test]
async fn the_rate_cap_spaces_the_requests_to_a_host() {
    let proxy = TestProxy::with(WireSettings {
        max_rate: Some(20.0),
        ..WireSettings::default()
    });
    let origin = Origin::new().await;
    let start = Instant::now();
    let mut clients = Vec::new();
    for _ in 0..4 {
        clients.push(proxy.get(&origin.url).await);
    }
    for next_slot in 0..4 {
        origin.answer("HTTP/1.0 204 No Content\r\n\r\n").await;
        assert!(start.elapsed() >= Duration::from_millis(50) * next_slot);
    }
}

#[tokio::test]
async fn one_hosts_queue_holds_up_no_other() {
    let rate_limiter = RateLimiter::new(Some(Duration::from_secs(1000)));
    let [busy, other] = ["busy.test", "other.test"].map(|name| CanonicalHost::Name(name.into()));
    rate_limiter.wait(&busy).await;
    tokio::select! {
        biased;
        () = rate_limiter.wait(&busy) => panic!("a second request went at once"),
        () = rate_limiter.wait(&other) => {}
    }
}

#[test]
fn a_bad_setting_is_refused_by_the_name_of_its_flag() {
    let base = WireSettings::default;
    let not_a_certificate = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");
    let headers = [
        "no colon",
        "A B: c",
        "A: b\r\nC: d",
        "Host: x",
        "Connection: close",
    ];
    let certificates = [
        "client.pem".into(),
        "a.test=missing.pem".into(),
        format!("a.test={not_a_certificate}"),
    ];
    let mut cases = vec![
        ("--exclude", scoped(&[], &["a b"], &[])),
        ("--allow-host", scoped(&[], &[], &["*cdn"])),
        (
            "--insecure-host",
            WireSettings {
                insecure_hosts: strings(&["a:b"]),
                ..base()
            },
        ),
        (
            "--upstream-ca",
            WireSettings {
                upstream_cas: vec![not_a_certificate.into()],
                ..base()
            },
        ),
        (
            "--upstream-proxy",
            WireSettings {
                upstream_proxy: Some("ftp://me:hunter2@a.test".into()),
                ..base()
            },
        ),
    ];
    cases.extend(headers.map(|line| {
        (
            "--header",
            WireSettings {
                headers: strings(&[line]),
                ..base()
            },
        )
    }));
    cases.extend(certificates.map(|text| {
        (
            "--client-cert",
            WireSettings {
                client_certs: vec![text],
                ..base()
            },
        )
    }));
    cases.extend([0.0, -1.0, f64::NAN].map(|rate| {
        (
            "--max-rate",
            WireSettings {
                max_rate: Some(rate),
                ..base()
            },
        )
    }));
    for (flag, settings) in cases {
        let failure = Policy::new(&settings).err().expect(flag);
        assert!(
            failure.message.starts_with(flag) && !failure.message.contains("hunter2"),
            "{failure}"
        );
    }
}

#[tokio::test]
async fn an_exclusion_is_refused_with_a_spelling_that_then_keeps_the_request_from_the_origin() {
    let origin = Origin::new().await;
    for (path, cause, escaped) in [
        ("/a,b", "as a list does", "/a%2Cb"),
        ("/a\u{200b}b", "U+200B", "/a%E2%80%8Bb"),
        ("/a$b", "like a pattern", "/a%24b"),
    ] {
        let excluding = |path| scoped(&[], &[&format!("{}{path}", origin.host_port)], &[]);
        let message = Policy::new(&excluding(path)).err().unwrap().message;
        assert!(
            message.starts_with("--exclude: ") && message.contains(cause),
            "{message}"
        );
        assert!(
            message.contains(escaped.trim_matches(['/', 'a', 'b'])),
            "{message}"
        );

        let proxy = TestProxy::with(excluding(escaped));
        let url = url::Url::parse(&format!("{}{path}", origin.url)).unwrap();
        assert!(
            proxy
                .get(url.as_str())
                .await
                .head()
                .await
                .starts_with("HTTP/1.1 403")
        );
        origin.assert_untouched().await;
    }
}
