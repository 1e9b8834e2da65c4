//! TLS on both legs.

use base64::{Engine, prelude::BASE64_STANDARD};
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use sakshi_journal::{Code, model::Fault};
use tokio_rustls::TlsAcceptor;

use super::{
    certificates::{Issuer, acceptor, loopback},
    harness::{OK, Origin, RawConnection, Recorded, TestProxy, strings},
};
use crate::proxy::{Policy, WireSettings, new_authority};

/// One HTTPS request to a server at `host`.
async fn visit(settings: WireSettings, host: &str, acceptor: &TlsAcceptor) -> Recorded {
    let proxy = TestProxy::with(settings);
    let origin = Origin::new().await;
    let mut client = RawConnection::over(
        proxy
            .secure(&format!("{host}:{}", origin.port), "http/1.1")
            .await,
    );
    client.send("GET /a?b HTTP/1.1\r\nhOST: h\r\n\r\n").await;
    if let Ok(mut server) = origin.accept().await.secured(acceptor).await
        && server.has_more().await
    {
        assert_eq!(server.head().await, "GET /a?b HTTP/1.1\r\nhOST: h\r\n\r\n");
        server.send(OK).await;
    }
    client.message().await;
    let recorded = proxy.ended().await;
    assert_eq!(
        recorded.request.url,
        format!("https://{host}:{}/a?b", origin.port)
    );
    recorded
}

fn insecure() -> WireSettings {
    WireSettings {
        insecure_hosts: strings(&["localhost"]),
        ..WireSettings::default()
    }
}

fn assert_refused(recorded: Recorded, cause: &str) {
    assert!(recorded.response.is_none() && recorded.exchange.fault == Some(Fault::Tls));
    let failure = recorded.failure.unwrap();
    assert!(
        failure.code == Code::UpstreamTls && failure.message.contains(cause),
        "{failure}"
    );
    assert!(failure.next.contains("--insecure-host") && failure.next.contains("--upstream-ca"));
}

#[tokio::test]
async fn a_trusted_origin_is_reached_by_name_and_by_address_and_its_certificate_is_recorded() {
    let issuer = Issuer::new();
    let pem = issuer.issue(&loopback());
    for host in ["localhost", "127.0.0.1"] {
        let response = visit(
            issuer.trusted(),
            host,
            &acceptor(&pem, &["h2", "http/1.1"], None),
        )
        .await
        .response
        .unwrap();
        assert_eq!(
            response.protocol, "HTTP/1.1",
            "h2 is offered only for a client that spoke it"
        );
        let tls = response.tls.unwrap();
        assert_eq!(
            (&*tls.version, &*tls.subject, &*tls.issuer),
            ("TLS 1.3", "CN=Test origin", "CN=Test issuer")
        );
        assert_eq!(
            tls.certificate,
            BASE64_STANDARD.encode(CertificateDer::from_pem_slice(pem.as_bytes()).unwrap())
        );
        assert!(tls.verified && tls.not_after.starts_with("4096-") && tls.sha256.len() == 64);
    }
}

#[tokio::test]
async fn a_bad_certificate_is_refused_unless_its_host_is_insecure() {
    let issuer = Issuer::new();
    let stranger = rcgen::generate_simple_self_signed(strings(&["localhost"])).unwrap();
    let mut expired = loopback();
    expired.not_after = rcgen::date_time_ymd(2001, 1, 1);
    for (pem, cause) in [
        (
            stranger.cert.pem() + &stranger.signing_key.serialize_pem(),
            "self-signed",
        ),
        (issuer.issue(&expired), "expired"),
        (
            issuer.issue(&CertificateParams::new(strings(&["other.test"])).unwrap()),
            "not valid for name",
        ),
        (include_str!("x509-v1.pem").into(), "UnsupportedCertVersion"),
    ] {
        let server = acceptor(&pem, &[], None);
        assert_refused(visit(issuer.trusted(), "localhost", &server).await, cause);
        assert!(
            !visit(insecure(), "localhost", &server)
                .await
                .response
                .unwrap()
                .tls
                .unwrap()
                .verified
        );
    }
    assert_refused(
        visit(insecure(), "127.0.0.1", &issuer.server(&[])).await,
        "not trusted",
    );
}

#[tokio::test]
async fn a_self_signed_certificate_can_be_its_own_authority_in_pem_or_der() {
    let files = Issuer::new();
    let key = KeyPair::generate().unwrap();
    let mut params = loopback();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let certificate = params.self_signed(&key).unwrap();
    let server = acceptor(&(certificate.pem() + &key.serialize_pem()), &[], None);
    assert_refused(
        visit(WireSettings::default(), "localhost", &server).await,
        "self-signed",
    );
    for file in [
        files.file("own.pem", certificate.pem()),
        files.file("own.der", certificate.der()),
    ] {
        let settings = WireSettings {
            upstream_cas: vec![file],
            ..WireSettings::default()
        };
        assert_refused(
            visit(settings.clone(), "a.localhost", &server).await,
            "not valid for name",
        );
        assert!(
            visit(settings, "localhost", &server)
                .await
                .response
                .unwrap()
                .tls
                .unwrap()
                .verified
        );
    }
}

#[tokio::test]
async fn a_client_certificate_is_shown_only_where_its_rule_says() {
    let issuer = Issuer::new();
    let server = acceptor(&issuer.issue(&loopback()), &[], Some(&issuer));
    let showing = |pem: &str| {
        let client_certs = vec![format!(
            "localhost={}",
            issuer.file("client.pem", pem).display()
        )];
        WireSettings {
            client_certs,
            ..issuer.trusted()
        }
    };
    let pem = issuer.issue(&CertificateParams::default());
    assert_eq!(
        visit(showing(&pem), "localhost", &server)
            .await
            .exchange
            .status,
        Some(200)
    );
    assert_refused(
        visit(showing(&pem), "127.0.0.1", &server).await,
        "certificate required",
    );

    assert!(Policy::new(&showing(include_str!("x509-v1.pem"))).is_ok());
    let mismatched = KeyPair::generate().unwrap().serialize_pem() + &pem;
    assert!(
        Policy::new(&showing(&mismatched))
            .err()
            .unwrap()
            .message
            .contains("not the certificate's")
    );
}

#[tokio::test]
async fn a_client_that_does_not_trust_the_authority_is_recorded() {
    let proxy = TestProxy::new();
    let origin = Origin::new().await;
    assert!(
        proxy
            .trusting(
                &new_authority().unwrap().certificate,
                &origin.host_port,
                "h2"
            )
            .await
            .is_err()
    );
    assert!(
        proxy
            .ended()
            .await
            .ending()
            .cause
            .unwrap()
            .contains("sakshi ca")
    );
    origin.assert_untouched().await;
}

#[tokio::test]
async fn the_hash_for_chromium_is_that_of_a_key_in_the_chain() {
    let proxy = TestProxy::new();
    let client = proxy.secure("shop.test:443", "h2").await;
    let shown = client
        .get_ref()
        .1
        .peer_certificates()
        .unwrap()
        .last()
        .unwrap();
    let (_, authority) = x509_parser::parse_x509_certificate(shown).unwrap();
    let hash = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, authority.public_key().raw);
    assert_eq!(proxy.inner.spki_hash(), BASE64_STANDARD.encode(hash));
}
