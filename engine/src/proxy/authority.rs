//! The project's certificate authority, and the certificates that it shows to clients.

use std::{
    collections::HashMap,
    fmt::Display,
    sync::Arc,
    time::{Duration, UNIX_EPOCH},
};

use aws_lc_rs::digest::{SHA256, digest};
use base64::{Engine, prelude::BASE64_STANDARD};
use parking_lot::Mutex;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose, PublicKeyData, SerialNumber,
};
use rustls::{
    ConfigBuilder, ServerConfig,
    pki_types::{CertificateDer, PrivatePkcs8KeyDer, pem::PemObject},
    server::WantsServerCert,
};
use sakshi_journal::{Code, Failure, model::Authority};

use super::upstream::PROVIDER;

/// The size of the certificate cache. It is bounded because a page can name any number of hosts.
const CACHED_HOSTS: usize = 256;

/// Makes the authority of a new project.
pub fn new_authority() -> Result<Authority, Failure> {
    let key = KeyPair::generate().map_err(unusable)?;
    let certificate = authority_params(&key).self_signed(&key).map_err(unusable)?;
    Ok(Authority {
        certificate: certificate.pem(),
        key: key.serialize_pem(),
    })
}

/// Do not change the name made here: a stored authority has it as its subject, and each host's
/// certificate must give the same name as its issuer.
fn authority_params(key: &KeyPair) -> CertificateParams {
    let mut params = valid_for(20 * 365);
    let id = hex::encode(&digest(&SHA256, key.public_key_raw()).as_ref()[..4]);
    params
        .distinguished_name
        .push(DnType::CommonName, format!("Sakshi project authority {id}"));
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    params
}

fn valid_for(days: u32) -> CertificateParams {
    const DAY: Duration = Duration::from_secs(24 * 60 * 60);
    let now = rcgen::date_time_ymd(1970, 1, 1) + UNIX_EPOCH.elapsed().unwrap_or_default();
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.not_before = now - DAY;
    params.not_after = now + DAY * days;
    params
}

fn tls_server() -> ConfigBuilder<ServerConfig, WantsServerCert> {
    let versions =
        ServerConfig::builder_with_provider(PROVIDER.clone()).with_safe_default_protocol_versions();
    versions
        .expect("the default provider has the default versions")
        .with_no_client_auth()
}

fn unusable(error: impl Display) -> Failure {
    Code::Internal.because(format!(
        "The project's certificate authority cannot be used: {error}."
    ))
}

/// Issues a certificate for each host that a client asks for, signed by the project's authority.
pub(super) struct CertificateIssuer {
    issuer: Issuer<'static, KeyPair>,
    certificate: CertificateDer<'static>,
    leaf_key: KeyPair,
    issued: Mutex<HashMap<String, Arc<ServerConfig>>>,
}

impl CertificateIssuer {
    pub fn new(authority: &Authority) -> Result<Self, Failure> {
        let key = KeyPair::from_pem(&authority.key).map_err(unusable)?;
        Ok(Self {
            issuer: Issuer::new(authority_params(&key), key),
            certificate: CertificateDer::from_pem_slice(authority.certificate.as_bytes())
                .map_err(unusable)?,
            leaf_key: KeyPair::generate().map_err(unusable)?,
            issued: Mutex::default(),
        })
    }

    pub fn spki_hash(&self) -> String {
        BASE64_STANDARD.encode(digest(
            &SHA256,
            &self.issuer.key().subject_public_key_info(),
        ))
    }

    /// The TLS server that stands in for `host`, a name or an address without brackets.
    pub fn server_for(&self, host: &str) -> Result<Arc<ServerConfig>, Failure> {
        if let Some(config) = self.issued.lock().get(host) {
            return Ok(config.clone());
        }
        let config = Arc::new(self.issue(host)?);
        let mut issued = self.issued.lock();
        if issued.len() >= CACHED_HOSTS {
            issued.clear();
        }
        issued.insert(host.into(), config.clone());
        Ok(config)
    }

    fn issue(&self, host: &str) -> Result<ServerConfig, Failure> {
        let mut params = valid_for(365);
        params.subject_alt_names = CertificateParams::new([host.into()])
            .map_err(unusable)?
            .subject_alt_names;
        params
            .distinguished_name
            .push(DnType::OrganizationName, "Sakshi recording proxy");
        // By default rcgen derives the serial number from the key, which all hosts share.
        let mut serial = [0; 16];
        getrandom::fill(&mut serial).map_err(unusable)?;
        params.serial_number = Some(SerialNumber::from_slice(&serial));
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let leaf = params
            .signed_by(&self.leaf_key, &self.issuer)
            .map_err(unusable)?;
        // Chromium looks for the authority's key in the chain that it is shown.
        let chain = vec![leaf.der().clone(), self.certificate.clone()];
        let key = PrivatePkcs8KeyDer::from(self.leaf_key.serialize_der());
        let mut config = tls_server()
            .with_single_cert(chain, key.into())
            .map_err(unusable)?;
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into(), b"http/1.0".into()];
        Ok(config)
    }
}
