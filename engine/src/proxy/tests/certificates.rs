//! TLS for both sides of the proxy under test.

use std::{path::PathBuf, sync::Arc};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::{
    ClientConfig, RootCertStore, ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
    server::WebPkiClientVerifier,
    sign::{CertifiedKey, SingleCertAndKey},
};
use tempfile::TempDir;
use tokio::{io::BufReader, net::TcpStream};
use tokio_rustls::{TlsAcceptor, TlsConnector, client, server};

use super::harness::{RawConnection, TestProxy, strings};
use crate::proxy::{WireSettings, upstream::PROVIDER};

/// An authority of the target's own.
pub struct Issuer {
    pub issuer: CertifiedIssuer<'static, KeyPair>,
    folder: TempDir,
}

impl Issuer {
    pub fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params
            .distinguished_name
            .push(DnType::CommonName, "Test issuer");
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        Self {
            issuer,
            folder: tempfile::tempdir().unwrap(),
        }
    }

    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder.path().join(name);
        std::fs::write(&path, content).unwrap();
        path
    }

    pub fn trusted(&self) -> WireSettings {
        WireSettings {
            upstream_cas: vec![self.file("ca.pem", self.issuer.pem())],
            ..WireSettings::default()
        }
    }

    /// A certificate and its key, in PEM.
    pub fn issue(&self, params: &CertificateParams) -> String {
        let key = KeyPair::generate().unwrap();
        params.signed_by(&key, &self.issuer).unwrap().pem() + &key.serialize_pem()
    }

    pub fn server(&self, protocols: &[&str]) -> TlsAcceptor {
        acceptor(&self.issue(&loopback()), protocols, None)
    }
}

pub fn loopback() -> CertificateParams {
    let mut params = CertificateParams::new(strings(&["localhost", "127.0.0.1"])).unwrap();
    params
        .distinguished_name
        .push(DnType::CommonName, "Test origin");
    params
}

fn roots(certificate: &str) -> Arc<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots
        .add(CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap())
        .unwrap();
    roots.into()
}

/// A server that shows the certificate in `pem`, and demands one from `clients` if that is given.
pub fn acceptor(pem: &str, protocols: &[&str], clients: Option<&Issuer>) -> TlsAcceptor {
    let verifier = clients.map_or_else(WebPkiClientVerifier::no_client_auth, |clients| {
        WebPkiClientVerifier::builder_with_provider(roots(&clients.issuer.pem()), PROVIDER.clone())
            .build()
            .unwrap()
    });
    let key = PROVIDER
        .key_provider
        .load_private_key(PrivateKeyDer::from_pem_slice(pem.as_bytes()).unwrap())
        .unwrap();
    let identity = CertifiedKey::new(
        vec![CertificateDer::from_pem_slice(pem.as_bytes()).unwrap()],
        key,
    );
    let builder = ServerConfig::builder_with_provider(PROVIDER.clone())
        .with_safe_default_protocol_versions()
        .unwrap();
    let mut config = builder
        .with_client_cert_verifier(verifier)
        .with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)));
    config.alpn_protocols = protocols.iter().map(|&protocol| protocol.into()).collect();
    Arc::new(config).into()
}

pub type ClientStream = client::TlsStream<BufReader<TcpStream>>;

impl TestProxy {
    /// A client that trusts the project's authority alone.
    pub async fn secure(&self, host_port: &str, protocol: &str) -> ClientStream {
        self.trusting(&self.authority.certificate, host_port, protocol)
            .await
            .unwrap()
    }

    pub async fn trusting(
        &self,
        certificate: &str,
        host_port: &str,
        protocol: &str,
    ) -> std::io::Result<ClientStream> {
        let builder = ClientConfig::builder_with_provider(PROVIDER.clone())
            .with_safe_default_protocol_versions();
        let mut config = builder
            .unwrap()
            .with_root_certificates(roots(certificate))
            .with_no_client_auth();
        config.alpn_protocols = vec![protocol.into()];
        let name = ServerName::try_from(host_port.rsplit_once(':').unwrap().0.to_owned()).unwrap();
        TlsConnector::from(Arc::new(config))
            .connect(name, self.tunnel(host_port).await.0)
            .await
    }
}

impl RawConnection {
    pub async fn secured(
        self,
        acceptor: &TlsAcceptor,
    ) -> std::io::Result<RawConnection<server::TlsStream<BufReader<TcpStream>>>> {
        acceptor.accept(self.0).await.map(RawConnection::over)
    }
}
