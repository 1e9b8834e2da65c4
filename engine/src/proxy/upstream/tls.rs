//! TLS with origins. It is OpenSSL's, since rustls has neither the older suites that Chromium accepts
//! nor renegotiation, by which some servers ask for a client certificate.

use std::{io, pin::Pin, sync::LazyLock};

use aws_lc_rs::digest::{SHA256, digest};
use base64::{Engine, prelude::BASE64_STANDARD};
use openssl::{
    error::ErrorStack,
    ssl::{Ssl, SslContext, SslMethod, SslMode, SslOptions, SslRef, SslVersion},
};
use rustls::{
    CertificateError,
    pki_types::{CertificateDer, ServerName},
};
use sakshi_journal::{Failure, model::Tls};
use tokio_openssl::SslStream;
use url::Url;
use x509_parser::parse_x509_certificate;

use super::{
    client_certificate::ClientCertificate, dial::Stream, issuers::MissingIssuers,
    trust::TrustAnchors,
};
use crate::{
    proxy::{Caller, WireSettings},
    scope::{CanonicalHost, Rule},
};

/// Those of Chromium for TLS 1.2, and their twins for ECDSA.
const SUITES: &str = "ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES+SHA1:\
    AES128-GCM-SHA256:AES256-GCM-SHA384:AES128-SHA:AES256-SHA";
/// `SSL_OP_LEGACY_SERVER_CONNECT`: Chromium too talks to a server that predates RFC 5746.
const LEGACY_SERVERS: SslOptions = SslOptions::from_bits_retain(4);
/// `SSL_OP_IGNORE_UNEXPECTED_EOF`: HTTP's own framing tells whether a body is whole.
const END_WITHOUT_NOTICE: SslOptions = SslOptions::from_bits_retain(0x80);

/// It checks no certificate: [`TlsPolicy::connect`] does, before any request is sent.
static CONTEXT: LazyLock<Result<SslContext, ErrorStack>> = LazyLock::new(|| {
    let mut context = SslContext::builder(SslMethod::tls_client())?;
    context.set_min_proto_version(Some(SslVersion::TLS1_2))?;
    context.set_cipher_list(SUITES)?;
    context.set_security_level(0);
    // With a ticket a renegotiation would resume the session, and show no client certificate.
    context.set_options(LEGACY_SERVERS | END_WITHOUT_NOTICE | SslOptions::NO_TICKET);
    context.set_mode(
        SslMode::AUTO_RETRY | SslMode::ACCEPT_MOVING_WRITE_BUFFER | SslMode::ENABLE_PARTIAL_WRITE,
    );
    Ok(context.build())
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
    identities: Vec<ClientCertificate>,
    anchors: TrustAnchors,
    missing_issuers: MissingIssuers,
}

pub(super) struct Secured {
    pub stream: Box<dyn Stream>,
    pub tls: Option<Tls>,
    pub h2: bool,
}

impl TlsPolicy {
    pub fn new(settings: &WireSettings) -> Result<Self, Failure> {
        let password = settings.client_cert_password.as_deref().unwrap_or_default();
        let identities = settings
            .client_certs
            .iter()
            .map(|text| ClientCertificate::load(text, password));
        Ok(Self {
            anchors: TrustAnchors::load(&settings.upstream_cas)?,
            insecure: Rule::parse_all("--insecure-host", &settings.insecure_hosts)?,
            identities: identities.collect::<Result<_, _>>()?,
            missing_issuers: MissingIssuers::default(),
        })
    }

    pub(super) fn tls_options(&self, url: &Url) -> TlsOptions {
        TlsOptions {
            verified: !self.insecure.iter().any(|rule| rule.matches(url)),
            identity: self
                .identities
                .iter()
                .position(|identity| identity.rule.matches(url)),
        }
    }

    /// With a `caller`, an issuer that the server has left out of its chain is fetched.
    pub(super) async fn connect(
        &self,
        stream: Box<dyn Stream>,
        host: &CanonicalHost,
        options: TlsOptions,
        offers_h2: bool,
        caller: Option<&Caller>,
    ) -> io::Result<Secured> {
        let mut ssl = Ssl::new(CONTEXT.as_ref().map_err(Clone::clone)?)?;
        ssl.set_alpn_protos(if offers_h2 {
            b"\x02h2\x08http/1.1"
        } else {
            b"\x08http/1.1"
        })?;
        if let Some(identity) = options
            .identity
            .and_then(|index| self.identities.get(index))
        {
            identity.present_in(&mut ssl)?;
        }
        let name = match host {
            CanonicalHost::Ip(ip) => ServerName::from(*ip),
            CanonicalHost::Name(name) => {
                ssl.set_hostname(name)?;
                ServerName::try_from(name.clone()).map_err(io::Error::other)?
            }
        };
        let mut stream = SslStream::new(ssl, stream)?;
        Pin::new(&mut stream)
            .connect()
            .await
            .map_err(io::Error::other)?;
        let sent = stream.ssl().peer_cert_chain().into_iter().flatten();
        let chain: Vec<_> = sent
            .map(|certificate| certificate.to_der().map(CertificateDer::from))
            .collect::<Result<_, _>>()?;
        let tls = chain
            .first()
            .and_then(|leaf| describe(stream.ssl(), leaf, options));
        if options.verified {
            self.verify(chain, &name, caller).await?;
        }
        Ok(Secured {
            tls,
            h2: stream.ssl().selected_alpn_protocol() == Some(b"h2"),
            stream: Box::new(stream),
        })
    }

    async fn verify(
        &self,
        mut chain: Vec<CertificateDer<'static>>,
        name: &ServerName<'_>,
        caller: Option<&Caller>,
    ) -> io::Result<()> {
        loop {
            let Err(error) = self.anchors.verify(&chain, name) else {
                return Ok(());
            };
            let asking = caller.filter(|_| error == CertificateError::UnknownIssuer.into());
            match asking {
                Some(caller) if self.missing_issuers.add_next(caller, &mut chain).await? => {}
                _ => return Err(io::Error::other(error)),
            }
        }
    }
}

fn describe(session: &SslRef, leaf: &[u8], options: TlsOptions) -> Option<Tls> {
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
        version: session.version_str().replace('v', " "),
        cipher: session.current_cipher()?.standard_name()?.into(),
        verified: options.verified,
        subject,
        issuer,
        not_after,
        sha256: hex::encode(digest(&SHA256, leaf)),
        certificate: BASE64_STANDARD.encode(leaf),
    })
}
