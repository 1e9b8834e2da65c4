//! Chaining into an upstream proxy, which the test plays. The names here are never resolved.

use sakshi_journal::model::*;

use super::{rig::*, secure::*};
use crate::proxy::WireSettings;

const LOGIN: &str = "Basic bWU6cEBzcw==";

fn chained(relay: &Origin) -> Rig {
    Rig::with(WireSettings {
        scope: ScopeRules {
            include: strings(&["shop.test", "localhost"]),
            ..ScopeRules::default()
        },
        insecure_hosts: strings(&["shop.test"]),
        upstream_proxy: Some(format!("http://me:p%40ss@{}", relay.place)),
        ..WireSettings::default()
    })
}

#[tokio::test]
async fn plain_requests_go_in_absolute_form_and_the_login_stays_out_of_the_record() {
    let relay = Origin::new().await;
    let rig = chained(&relay);
    rig.get("http://elsewhere.test/").await.head().await;
    rig.ended().await;
    relay.assert_untouched().await;

    let _client = rig.get("http://shop.test/a/../b?c").await;
    let wanted = format!(
        "GET http://shop.test/a/../b?c HTTP/1.1\r\nHost: shop.test\r\nProxy-Authorization: {LOGIN}\r\n\r\n"
    );
    assert_eq!(relay.answer(OK).await, wanted);
    assert_eq!(
        spelled(&rig.ended().await.response.unwrap().sent_headers),
        ["Host: shop.test"]
    );
}

#[tokio::test]
async fn https_goes_through_a_tunnel_and_a_refused_one_is_sakshis_failure() {
    let relay = Origin::new().await;
    let rig = chained(&relay);
    let mut client = Wire::over(rig.secure("shop.test:443", "http/1.1").await);
    let request = "GET / HTTP/1.1\r\nHost: shop.test\r\n\r\n";
    client.say(request).await;
    relay
        .answer("HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n")
        .await;
    assert!(
        client
            .message()
            .await
            .contains("through the upstream proxy")
    );
    assert_eq!(rig.ended().await.exchange.fault, Some(Fault::Connect));

    client.say(request).await;
    let mut tunnel = relay.accept().await;
    let wanted = format!(
        "CONNECT shop.test:443 HTTP/1.1\r\nHost: shop.test:443\r\nProxy-Authorization: {LOGIN}\r\n\r\n"
    );
    assert_eq!(tunnel.head().await, wanted);
    tunnel.say("HTTP/1.1 200 OK\r\n\r\n").await;
    let mut server = tunnel.secured(&Issuer::new().server(&[])).await.unwrap();
    assert_eq!(server.head().await, request);
    server.say(OK).await;
    assert_eq!(rig.ended().await.request.url, "https://shop.test/");
}

#[tokio::test]
async fn the_upstream_proxy_cannot_be_sakshi_itself() {
    let relay = Origin::new().await;
    let rig = chained(&relay);
    rig.proxy.forbid_port(relay.port);
    assert!(
        rig.get("http://shop.test/")
            .await
            .message()
            .await
            .contains("own listener")
    );
    relay.assert_untouched().await;
}
