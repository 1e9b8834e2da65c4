//! Which certificates of origins are trusted.

use std::{
    fmt::Display,
    path::Path,
    sync::{Arc, LazyLock},
};

use rustls::{
    CertificateError, Error, RootCertStore,
    client::{verify_server_cert_signed_by_trust_anchor, verify_server_name},
    crypto::{CryptoProvider, aws_lc_rs::default_provider},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use sakshi_journal::{Code, Failure};
use x509_parser::{parse_x509_certificate, time::ASN1Time};

/// The parser's own errors quote the file, which may hold a private key.
pub(super) const BROKEN_PEM: &str = "its PEM is cut short, or has lost its line breaks";

pub(in crate::proxy) static PROVIDER: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| default_provider().into());

/// Loaded on first use, because that takes tens of milliseconds and would slow the start.
static SYSTEM_ROOTS: LazyLock<RootCertStore> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots
});

/// The certificates of `--upstream-ca`.
pub(super) struct TrustAnchors {
    roots: RootCertStore,
    certificates: Vec<CertificateDer<'static>>,
}

impl TrustAnchors {
    pub fn load(paths: &[std::path::PathBuf]) -> Result<Self, Failure> {
        let mut anchors = Self {
            roots: RootCertStore::empty(),
            certificates: Vec::new(),
        };
        for path in paths {
            anchors.add(path)?;
        }
        Ok(anchors)
    }

    /// `chain` begins with the server's own certificate.
    pub fn verify(&self, chain: &[CertificateDer], name: &ServerName) -> Result<(), Error> {
        let (leaf, issuers) = chain.split_first().ok_or(Error::NoCertificatesPresented)?;
        self.verify_chain(leaf, issuers, UnixTime::now())?;
        verify_server_name(&ParsedCertificate::try_from(leaf)?, name)
    }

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
