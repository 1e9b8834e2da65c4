//! The certificates of `--client-cert`.

use std::{fmt::Display, sync::LazyLock};

use openssl::{
    error::ErrorStack,
    pkcs12::Pkcs12,
    pkey::{PKey, Private},
    provider::Provider,
    ssl::SslRef,
    x509::X509,
};
use sakshi_journal::{Code, Failure};

use super::trust::BROKEN_PEM;
use crate::scope::Rule;

/// Windows and older tools still write PKCS#12 with ciphers that OpenSSL has only on request.
static OLD_CIPHERS: LazyLock<Option<Provider>> =
    LazyLock::new(|| Provider::try_load(None, "legacy", true).ok());

pub(super) struct ClientCertificate {
    pub rule: Rule,
    /// Its own certificate comes first.
    chain: Vec<X509>,
    key: PKey<Private>,
}

impl ClientCertificate {
    /// `text` is `RULE=FILE`.
    pub fn load(text: &str, password: &str) -> Result<Self, Failure> {
        let refuse = |why: &dyn Display| {
            Code::InvalidArgument.because(format!("--client-cert: cannot use {text:?}: {why}.")).then(
                "Write it like --client-cert shop.example=client.p12. The file holds the certificate \
                 and its key, as PKCS#12 or PEM. If it is encrypted, give --client-cert-password.",
            )
        };
        let (rule, path) = text
            .split_once('=')
            .ok_or_else(|| refuse(&"it is not RULE=FILE"))?;
        let rule = Rule::parse_for("--client-cert", rule)?;
        let bytes = std::fs::read(path).map_err(|why| refuse(&why))?;
        let (chain, key) = read(&bytes, password).map_err(|why| refuse(&why))?;
        let own = chain
            .first()
            .ok_or_else(|| refuse(&"the file holds no certificate"))?;
        let key =
            key.ok_or_else(|| refuse(&"the file holds no private key, or the password is wrong"))?;
        if !own.public_key().is_ok_and(|public| public.public_eq(&key)) {
            return Err(refuse(&"the key is not the certificate's"));
        }
        Ok(Self { rule, chain, key })
    }

    pub fn present_in(&self, ssl: &mut SslRef) -> Result<(), ErrorStack> {
        ssl.set_certificate(&self.chain[0])?;
        ssl.set_private_key(&self.key)?;
        self.chain[1..]
            .iter()
            .try_for_each(|issuer| ssl.add_chain_cert(issuer.clone()))
    }
}

fn read(bytes: &[u8], password: &str) -> Result<(Vec<X509>, Option<PKey<Private>>), &'static str> {
    if password.contains('\0') {
        return Err("the password holds a NUL character");
    }
    let Ok(archive) = Pkcs12::from_der(bytes) else {
        let chain = X509::stack_from_pem(bytes).map_err(|_| BROKEN_PEM)?;
        return Ok((
            chain,
            PKey::private_key_from_pem_passphrase(bytes, password.as_bytes()).ok(),
        ));
    };
    LazyLock::force(&OLD_CIPHERS);
    let opened = archive
        .parse2(password)
        .map_err(|_| "the password is missing or wrong")?;
    let chain = opened
        .cert
        .into_iter()
        .chain(opened.ca.into_iter().flatten());
    Ok((chain.collect(), opened.pkey))
}
