//! TLS with origins: which certificates to trust, which client certificate to present, and what to
//! record.

use std::{
    fmt::Display,
    io,
    path::Path,
    sync::{Arc, LazyLock},
};

use aws_lc_rs::digest::{SHA256, digest};
use base64::{Engine, prelude::BASE64_STANDARD};
use rustls::{
    CertificateError, ClientConfig, ClientConnection, DigitallySignedStruct, Error,
    InconsistentKeys, RootCertStore, SignatureScheme,
    client::{
        Resumption,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{
        CryptoProvider, aws_lc_rs::default_provider, verify_tls12_signature, verify_tls13_signature,
    },
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
    sign::{CertifiedKey, SingleCertAndKey},
};
use sakshi_journal::{Code, Failure, model::Tls};
use tokio_rustls::{TlsConnector, client::TlsStream};
use url::Url;
use x509_parser::{parse_x509_certificate, time::ASN1Time};

use super::{dial::Stream, pool::Route};
use crate::{
    proxy::WireSettings,
    scope::{CanonicalHost, Rule},
};

/// The parser's own errors quote the file, which may hold a private key.
const BROKEN_PEM: &str = "its PEM is cut short, or has lost its line breaks";

pub(in crate::proxy) static PROVIDER: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| default_provider().into());

/// Loaded on first use, because that takes tens of milliseconds and would slow the start.
static SYSTEM_ROOTS: LazyLock<RootCertStore> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots
});

/// What the operator's rules say about TLS with one URL.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct TlsOptions {
    verified: bool,
    /// Which of the client certificates is shown.
    identity: Option<usize>,
}

pub(in crate::proxy) struct TlsPolicy {
    insecure: Vec<Rule>,
    identities: Vec<(Rule, Arc<SingleCertAndKey>)>,
    anchors: Arc<TrustAnchors>,
}

/// The certificates of `--upstream-ca`.
#[derive(Debug)]
struct TrustAnchors {
    roots: RootCertStore,
    certificates: Vec<CertificateDer<'static>>,
}

impl TlsPolicy {
    pub fn new(settings: &WireSettings) -> Result<Self, Failure> {
        let mut anchors = TrustAnchors {
            roots: RootCertStore::empty(),
            certificates: Vec::new(),
        };
        for path in &settings.upstream_cas {
            anchors.add(path)?;
        }
        Ok(Self {
            insecure: Rule::parse_all("--insecure-host", &settings.insecure_hosts)?,
            identities: settings
                .client_certs
                .iter()
                .map(|text| load_client_certificate(text))
                .collect::<Result<_, _>>()?,
            anchors: Arc::new(anchors),
        })
    }

    pub(super) fn tls_options(&self, url: &Url) -> TlsOptions {
        TlsOptions {
            verified: !self.insecure.iter().any(|rule| rule.matches(url)),
            identity: self
                .identities
                .iter()
                .position(|(rule, _)| rule.matches(url)),
        }
    }

    pub(super) async fn connect<S: Stream>(
        &self,
        stream: S,
        route: &Route,
    ) -> io::Result<TlsStream<S>> {
        let verifier = Arc::new(Verifier(
            route.tls_options.verified.then(|| self.anchors.clone()),
        ));
        let builder = ClientConfig::builder_with_provider(PROVIDER.clone())
            .with_safe_default_protocol_versions();
        let builder = builder
            .map_err(io::Error::other)?
            .dangerous()
            .with_custom_certificate_verifier(verifier);
        let mut config = match route
            .tls_options
            .identity
            .and_then(|index| self.identities.get(index))
        {
            Some((_, identity)) => builder.with_client_cert_resolver(identity.clone()),
            None => builder.with_no_client_auth(),
        };
        // A resumed session presents no certificate, and each connection's is to be recorded.
        config.resumption = Resumption::disabled();
        config.alpn_protocols = route
            .offers_h2
            .then(|| b"h2".to_vec())
            .into_iter()
            .chain([b"http/1.1".to_vec()])
            .collect();
        let name = match &route.address.host {
            CanonicalHost::Name(name) => {
                ServerName::try_from(name.clone()).map_err(io::Error::other)?
            }
            CanonicalHost::Ip(ip) => ServerName::from(*ip),
        };
        TlsConnector::from(Arc::new(config))
            .connect(name, stream)
            .await
    }
}

impl TrustAnchors {
    fn add(&mut self, path: &Path) -> Result<(), Failure> {
        let refuse = |why: &dyn Display| {
            Code::InvalidArgument
                .because(format!(
                    "--upstream-ca: cannot use {}: {why}.",
                    path.display()
                ))
                .then("Give a file of certificates in PEM, or one certificate in DER.")
        };
        let bytes = std::fs::read(path).map_err(|why| refuse(&why))?;
        let mut found: Vec<_> = CertificateDer::pem_slice_iter(&bytes)
            .collect::<Result<_, _>>()
            .map_err(|_| refuse(&BROKEN_PEM))?;
        if found.is_empty() {
            // Burp exports its authority as DER.
            found.push(bytes.into());
        }
        for certificate in found {
            self.roots
                .add(certificate.clone())
                .map_err(|_| refuse(&"it holds no readable certificate"))?;
            self.certificates.push(certificate);
        }
        Ok(())
    }

    fn verify_chain(
        &self,
        leaf: &CertificateDer,
        chain: &[CertificateDer],
        now: UnixTime,
    ) -> Result<(), Error> {
        let (_, parsed) =
            parse_x509_certificate(leaf).map_err(|_| CertificateError::BadEncoding)?;
        // A self-signed certificate is usually marked as an authority, which rustls refuses as a
        // leaf. So one that the operator gave is accepted by comparing it.
        if self.certificates.contains(leaf) {
            let valid = ASN1Time::from_timestamp(now.as_secs() as i64)
                .is_ok_and(|now| parsed.validity.is_valid_at(now));
            return if valid {
                Ok(())
            } else {
                Err(CertificateError::Expired.into())
            };
        }
        if parsed.subject == parsed.issuer && parsed.is_ca() {
            return Err(CertificateError::UnknownIssuer.into());
        }
        let leaf = ParsedCertificate::try_from(leaf)?;
        let algorithms = PROVIDER.signature_verification_algorithms.all;
        let check =
            |roots| verify_server_cert_signed_by_trust_anchor(&leaf, roots, chain, now, algorithms);
        match check(&self.roots) {
            Err(Error::InvalidCertificate(CertificateError::UnknownIssuer)) => check(&SYSTEM_ROOTS),
            outcome => outcome,
        }
    }
}

fn load_client_certificate(text: &str) -> Result<(Rule, Arc<SingleCertAndKey>), Failure> {
    let refuse = |why: &dyn Display| {
        Code::InvalidArgument
            .because(format!("--client-cert: cannot use {text:?}: {why}."))
            .then(
                "Write it like --client-cert shop.example=client.pem, \
             where the file holds the certificate and its unencrypted key in PEM.",
            )
    };
    let (rule, path) = text
        .split_once('=')
        .ok_or_else(|| refuse(&"it is not RULE=FILE"))?;
    let rule = Rule::parse_for("--client-cert", rule)?;
    let bytes = std::fs::read(path).map_err(|why| refuse(&why))?;
    let chain: Vec<_> = CertificateDer::pem_slice_iter(&bytes)
        .collect::<Result<_, _>>()
        .map_err(|_| refuse(&BROKEN_PEM))?;
    if chain.is_empty() {
        return Err(refuse(&"the file holds no certificate"));
    }
    let key = PrivateKeyDer::from_pem_slice(&bytes)
        .map_err(|_| refuse(&"the file holds no private key"))?;
    let identity = CertifiedKey::new(
        chain,
        PROVIDER
            .key_provider
            .load_private_key(key)
            .map_err(|why| refuse(&why))?,
    );
    // Other errors mean only that rustls cannot read the certificate, as with X.509 v1. The origin
    // may.
    if identity.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
        return Err(refuse(&"the key is not the certificate's"));
    }
    Ok((rule, Arc::new(identity.into())))
}

/// Without anchors (`--insecure-host`) it does not parse the certificate, so that X.509 v1 and
/// short keys pass too.
#[derive(Debug)]
struct Verifier(Option<Arc<TrustAnchors>>);

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(anchors) = &self.0 {
            anchors.verify_chain(leaf, chain, now)?;
            verify_server_name(&ParsedCertificate::try_from(leaf)?, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.0 {
            Some(_) => verify_tls12_signature(
                message,
                leaf,
                signature,
                &PROVIDER.signature_verification_algorithms,
            ),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.0 {
            Some(_) => verify_tls13_signature(
                message,
                leaf,
                signature,
                &PROVIDER.signature_verification_algorithms,
            ),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER
            .signature_verification_algorithms
            .supported_schemes()
    }
}

pub(super) fn describe(session: &ClientConnection, tls_options: TlsOptions) -> Option<Tls> {
    let leaf = session.peer_certificates()?.first()?;
    let names = parse_x509_certificate(leaf).map(|(_, parsed)| {
        let not_after = jiff::Timestamp::from_second(parsed.validity.not_after.timestamp());
        (
            parsed.subject.to_string(),
            parsed.issuer.to_string(),
            not_after.map(|at| at.to_string()).unwrap_or_default(),
        )
    });
    let (subject, issuer, not_after) = names.unwrap_or_default();
    Some(Tls {
        version: session.protocol_version()?.as_str()?.replace("v1_", " 1."),
        cipher: session
            .negotiated_cipher_suite()?
            .suite()
            .as_str()?
            .replace("TLS13_", "TLS_"),
        verified: tls_options.verified,
        subject,
        issuer,
        not_after,
        sha256: hex::encode(digest(&SHA256, leaf)),
        certificate: BASE64_STANDARD.encode(leaf),
    })
}
