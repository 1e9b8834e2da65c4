//! Chaining into an upstream proxy, which the test plays. The names here are never resolved.

use sakshi_journal::model::{Fault, ScopeRules};

use super::{
    certificates::Issuer,
    harness::{OK, Origin, RawConnection, TestProxy, spelled, strings},
};
use crate::proxy::WireSettings;

const LOGIN: &str = "Basic bWU6cEBzcw==";

fn chained(upstream_proxy: &Origin) -> TestProxy {
    TestProxy::with(WireSettings {
        scope: ScopeRules {
            include: strings(&["shop.test", "localhost"]),
            ..ScopeRules::default()
        },
        insecure_hosts: strings(&["shop.test"]),
        upstream_proxy: Some(format!("http://me:p%40ss@{}", upstream_proxy.host_port)),
        ..WireSettings::default()
    })
}

#[tokio::test]
async fn plain_requests_go_in_absolute_form_and_the_login_stays_out_of_the_record() {
    let upstream_proxy = Origin::new().await;
    let proxy = chained(&upstream_proxy);
    proxy.get("http://elsewhere.test/").await.head().await;
    proxy.ended().await;
    upstream_proxy.assert_untouched().await;

    let _client = proxy.get("http://shop.test/a/../b?c").await;
    let wanted = format!(
        "GET http://shop.test/a/../b?c HTTP/1.1\r\nHost: shop.test\r\n\
         Proxy-Authorization: {LOGIN}\r\n\r\n"
    );
    assert_eq!(upstream_proxy.answer(OK).await, wanted);
    assert_eq!(
        spelled(&proxy.ended().await.response.unwrap().sent_headers),
        ["Host: shop.test"]
    );
}

#[tokio::test]
async fn https_goes_through_a_tunnel_and_a_refused_one_is_sakshis_failure() {
    let upstream_proxy = Origin::new().await;
    let proxy = chained(&upstream_proxy);
    let mut client = RawConnection::over(proxy.secure("shop.test:443", "http/1.1").await);
    let request = "GET / HTTP/1.1\r\nHost: shop.test\r\n\r\n";
    client.send(request).await;
    upstream_proxy
        .answer("HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n")
        .await;
    assert!(
        client
            .message()
            .await
            .contains("through the upstream proxy")
    );
    assert_eq!(proxy.ended().await.exchange.fault, Some(Fault::Connect));

    client.send(request).await;
    let mut tunnel = upstream_proxy.accept().await;
    let wanted = format!(
        "CONNECT shop.test:443 HTTP/1.1\r\nHost: shop.test:443\r\n\
         Proxy-Authorization: {LOGIN}\r\n\r\n"
    );
    assert_eq!(tunnel.head().await, wanted);
    tunnel.send("HTTP/1.1 200 OK\r\n\r\n").await;
    let mut server = tunnel.secured(&Issuer::new().server(&[])).await.unwrap();
    assert_eq!(server.head().await, request);
    server.send(OK).await;
    assert_eq!(proxy.ended().await.request.url, "https://shop.test/");
}

#[tokio::test]
async fn the_upstream_proxy_cannot_be_sakshi_itself() {
    let upstream_proxy = Origin::new().await;
    let proxy = chained(&upstream_proxy);
    proxy.inner.forbid_port(upstream_proxy.port);
    assert!(
        proxy
            .get("http://shop.test/")
            .await
            .message()
            .await
            .contains("own listener")
    );
    upstream_proxy.assert_untouched().await;
}
