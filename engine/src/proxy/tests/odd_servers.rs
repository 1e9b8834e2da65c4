//! Servers that Chromium accepts, and a strict client would not.

use std::pin::Pin;

use openssl::{
    pkcs12::Pkcs12,
    pkey::PKey,
    ssl::{Ssl, SslContext, SslMethod, SslVersion},
    x509::X509,
};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, CustomExtension, DnType, IsCa, KeyPair,
};
use sakshi_journal::model::{Fault, Part};
use tokio_openssl::SslStream;

use super::{
    certificates::{Issuer, acceptor, loopback},
    harness::{OK, Origin, RawConnection, TestProxy},
};
use crate::proxy::{Policy, WireSettings};

const ASKED: &str = "GET / HTTP/1.1\r\nHost: h\r\n\r\n";

#[tokio::test]
async fn sloppy_heads_and_chunks_give_their_body() {
    let proxy = TestProxy::new();
    for response in [
        "HTTP/1.1 200\nContent-Length: 2\n\nok",
        "\r\nhttp/1.1  200 OK\r\nContent-Length : 2\r\n\r\nok",
        "HTTP/1.1 200 OK\r\nno colon\r\nBad Name: x\r\nA: b\r\n folded\r\nContent-Length: 2\r\n\r\nok",
        "HTTP/1.1 200 OK\r\nContent-Length: many\r\n\r\nok",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2 \nok\n0\n\n",
    ] {
        let origin = Origin::new().await;
        let _client = proxy.get(&format!("http://{}/", origin.host_port)).await;
        origin.answer(response).await;
        let recorded = proxy.ended().await;
        assert_eq!(
            (recorded.exchange.status, recorded.exchange.fault),
            (Some(200), None),
            "{response:?}"
        );
        assert_eq!(recorded.body(Part::Response), b"ok", "{response:?}");
    }
}

#[tokio::test]
async fn an_answer_that_cannot_be_read_is_kept() {
    let (proxy, origin) = (TestProxy::new(), Origin::new().await);
    let response = "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nok";
    let mut client = proxy.get(&format!("http://{}/", origin.host_port)).await;
    origin.answer(response).await;
    assert!(client.head().await.starts_with("HTTP/1.1 502"));
    let recorded = proxy.ended().await;
    assert_eq!(recorded.exchange.fault, Some(Fault::Malformed));
    assert!(
        recorded
            .body(Part::Response)
            .starts_with(b"HTTP/1.1 200 OK\r\nContent-Length: 1")
    );
}

#[tokio::test]
async fn a_server_with_one_old_suite_and_no_closing_alert_is_read() {
    let issuer = Issuer::new();
    let pem = issuer.issue(&loopback());
    let mut context = SslContext::builder(SslMethod::tls_server()).unwrap();
    context
        .set_max_proto_version(Some(SslVersion::TLS1_2))
        .unwrap();
    context.set_cipher_list("ECDHE-ECDSA-AES128-SHA").unwrap();
    context
        .set_certificate(&X509::from_pem(pem.as_bytes()).unwrap())
        .unwrap();
    context
        .set_private_key(&PKey::private_key_from_pem(pem.as_bytes()).unwrap())
        .unwrap();
    let (proxy, origin) = (TestProxy::with(issuer.trusted()), Origin::new().await);
    let mut client = RawConnection::over(proxy.secure(&origin.host_port, "http/1.1").await);
    client.send(ASKED).await;
    let mut stream =
        SslStream::new(Ssl::new(&context.build()).unwrap(), origin.accept().await.0).unwrap();
    Pin::new(&mut stream).accept().await.unwrap();
    let mut server = RawConnection::over(stream);
    server.head().await;
    server.send("HTTP/1.0 200 OK\r\n\r\nall of it").await;
    drop(server);
    let recorded = proxy.ended().await;
    assert_eq!(recorded.exchange.fault, None);
    assert_eq!(recorded.body(Part::Response), b"all of it");
    assert!(
        recorded
            .response
            .unwrap()
            .tls
            .unwrap()
            .cipher
            .contains("CBC")
    );
}

#[tokio::test]
async fn a_client_certificate_is_read_from_pkcs12_with_its_password() {
    let issuer = Issuer::new();
    let pem = issuer.issue(&CertificateParams::default());
    let archive = Pkcs12::builder()
        .cert(&X509::from_pem(pem.as_bytes()).unwrap())
        .pkey(&PKey::private_key_from_pem(pem.as_bytes()).unwrap())
        .build2("open")
        .unwrap();
    let file = issuer.file("client.p12", archive.to_der().unwrap());
    let settings = |password: &str| WireSettings {
        client_certs: vec![format!("127.0.0.1={}", file.display())],
        client_cert_password: Some(password.into()),
        ..issuer.trusted()
    };
    assert!(
        Policy::new(&settings("shut"))
            .err()
            .unwrap()
            .message
            .contains("password")
    );
    let (proxy, origin) = (TestProxy::with(settings("open")), Origin::new().await);
    let mut client = RawConnection::over(proxy.secure(&origin.host_port, "http/1.1").await);
    client.send(ASKED).await;
    let demanding = acceptor(&issuer.issue(&loopback()), &[], Some(&issuer));
    let mut server = origin.accept().await.secured(&demanding).await.unwrap();
    assert_eq!(server.head().await, ASKED);
}

/// An Authority Information Access extension that names one place for the issuer's certificate.
fn issuer_at(url: &str) -> CustomExtension {
    const CA_ISSUERS: [u8; 10] = [6, 8, 0x2b, 6, 1, 5, 5, 7, 0x30, 2];
    let tagged = |tag: u8, content: &[u8]| [&[tag, content.len() as u8], content].concat();
    let place = tagged(
        0x30,
        &[&CA_ISSUERS[..], &tagged(0x86, url.as_bytes())].concat(),
    );
    CustomExtension::from_oid_content(&[1, 3, 6, 1, 5, 5, 7, 1, 1], tagged(0x30, &place))
}

#[tokio::test]
async fn a_missing_intermediate_is_fetched_on_the_record() {
    let (root, origin, store) = (Issuer::new(), Origin::new().await, Origin::new().await);
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
        .distinguished_name
        .push(DnType::CommonName, "Test intermediate");
    let middle =
        CertifiedIssuer::signed_by(params, KeyPair::generate().unwrap(), &root.issuer).unwrap();
    let (mut params, key) = (loopback(), KeyPair::generate().unwrap());
    params.custom_extensions = vec![issuer_at(&format!("http://{}/middle.der", store.host_port))];
    let leaf = params.signed_by(&key, &middle).unwrap().pem() + &key.serialize_pem();

    let proxy = TestProxy::with(root.trusted());
    let mut client = RawConnection::over(proxy.secure(&origin.host_port, "http/1.1").await);
    client.send(ASKED).await;
    let mut server = origin
        .accept()
        .await
        .secured(&acceptor(&leaf, &[], None))
        .await
        .unwrap();
    let mut giver = store.accept().await;
    assert!(giver.head().await.starts_with("GET /middle.der "));
    assert_eq!(proxy.durable().state().unwrap().exchanges, 2);
    giver
        .send(format!(
            "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n",
            middle.der().len()
        ))
        .await;
    giver.send(middle.der()).await;
    assert_eq!(server.head().await, ASKED);
    server.send(OK).await;
    assert!(client.head().await.starts_with("HTTP/1.1 200"));
}

#[tokio::test]
async fn a_socks_proxy_gets_the_name_and_the_login() {
    let relay = Origin::new().await;
    let proxy = TestProxy::with(WireSettings {
        upstream_proxy: Some(format!("socks5://me:pw@{}", relay.host_port)),
        ..WireSettings::default()
    });
    let mut client = proxy.get("http://shop.localhost:81/a").await;
    let mut server = relay.accept().await;
    assert_eq!(server.bytes(4).await, [5, 2, 0, 2]);
    server.send([5, 2]).await;
    assert_eq!(server.bytes(7).await, b"\x01\x02me\x02pw");
    server.send([1, 0]).await;
    assert_eq!(
        server.bytes(21).await,
        b"\x05\x01\x00\x03\x0eshop.localhost\x00\x51"
    );
    server.send([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await;
    assert!(server.head().await.starts_with("GET /a HTTP/1.1"));
    server.send(OK).await;
    assert!(client.head().await.starts_with("HTTP/1.1 200"));
}

#[tokio::test]
async fn an_upstream_proxy_can_be_reached_over_tls() {
    let (issuer, relay) = (Issuer::new(), Origin::new().await);
    let proxy = TestProxy::with(WireSettings {
        upstream_proxy: Some(format!("https://{}", relay.host_port)),
        ..issuer.trusted()
    });
    let _client = proxy.get("http://shop.localhost:81/a").await;
    let mut server = relay
        .accept()
        .await
        .secured(&issuer.server(&[]))
        .await
        .unwrap();
    assert!(
        server
            .head()
            .await
            .starts_with("GET http://shop.localhost:81/a ")
    );
}

#[tokio::test]
async fn a_stream_that_http2_refuses_is_sent_again() {
    let (issuer, origin) = (Issuer::new(), Origin::new().await);
    let (proxy, acceptor) = (
        TestProxy::with(issuer.trusted()),
        issuer.server(&["h2", "http/1.1"]),
    );
    let mut client = super::http2::client(&proxy, &origin.host_port).await;
    let request = hyper::Request::get(format!("https://{}/a", origin.host_port));
    let asking = tokio::spawn(client.send_request(request.body(Default::default()).unwrap()));
    for reason in [h2::Reason::REFUSED_STREAM, h2::Reason::HTTP_1_1_REQUIRED] {
        let stream = origin.accept().await.secured(&acceptor).await.unwrap().0;
        let mut server = h2::server::handshake(stream).await.unwrap();
        server.accept().await.unwrap().unwrap().1.send_reset(reason);
        tokio::spawn(async move { server.accept().await.is_none() });
    }
    let mut server = origin.accept().await.secured(&acceptor).await.unwrap();
    assert!(server.head().await.starts_with("GET /a HTTP/1.1"));
    server.send(OK).await;
    assert_eq!(asking.await.unwrap().unwrap().status(), 200);
}
