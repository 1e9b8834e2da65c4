//! Completing a chain that lacks an intermediate, as Chromium does. A certificate says where its
//! issuer's is. That request passes the gate and is recorded, like any other.

use std::{collections::HashMap, io, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use http_body_util::{BodyExt, Limited};
use hudsucker::Body;
use hyper::Version;
use openssl::{pkcs7::Pkcs7, x509::X509};
use parking_lot::Mutex;
use rustls::pki_types::CertificateDer;
use sakshi_journal::model::RequestHead;
use tokio::sync::oneshot;

use crate::proxy::{
    Caller, CallerKind, Proxy, exchange,
    request::{ClientRequest, HeaderCase},
    upload::Upload,
};

const LONGEST_CHAIN: usize = 8;
const MOST_KEPT: usize = 100;
const MOST_BYTES: usize = 64 << 10;
const TIME_LIMIT: Duration = Duration::from_secs(10);

/// The issuers that have been fetched, by their address. They are not trusted for that.
#[derive(Default)]
pub(super) struct MissingIssuers(Mutex<HashMap<String, Vec<CertificateDer<'static>>>>);

impl MissingIssuers {
    /// Adds the issuer of the last certificate whose issuer is missing. Says whether there was one.
    pub async fn add_next(
        &self,
        caller: &Caller,
        chain: &mut Vec<CertificateDer<'static>>,
    ) -> io::Result<bool> {
        let Some(url) = missing_address(chain).filter(|_| chain.len() < LONGEST_CHAIN) else {
            return Ok(false);
        };
        let known = self.0.lock().get(&url).cloned();
        let mut issuers = match known {
            Some(issuers) => issuers,
            None => fetch(Proxy(caller.proxy.clone()), url.clone())
                .await
                .map_err(|why| {
                    io::Error::other(format!(
                        "its chain lacks an issuer, and {url} did not give that. {why}"
                    ))
                })?,
        };
        let mut kept = self.0.lock();
        if kept.len() == MOST_KEPT {
            kept.clear();
        }
        kept.insert(url, issuers.clone());
        issuers.retain(|issuer| !chain.contains(issuer));
        chain.extend_from_slice(&issuers);
        Ok(!issuers.is_empty())
    }
}

/// Only plain HTTP is asked, so that no fetch needs a chain of its own.
fn missing_address(chain: &[CertificateDer]) -> Option<String> {
    let all: Vec<_> = chain
        .iter()
        .filter_map(|der| X509::from_der(der).ok())
        .collect();
    let has_issuer = |one: &&X509| {
        all.iter()
            .any(|other| other.subject_name_hash() == one.issuer_name_hash())
    };
    let places = all.iter().find(|one| !has_issuer(one))?.authority_info()?;
    let issuers = places
        .iter()
        .filter(|place| place.method().nid() == openssl::nid::Nid::AD_CA_ISSUERS);
    let mut urls = issuers.filter_map(|place| place.location().uri());
    urls.find(|url| url.starts_with("http://"))
        .map(String::from)
}

/// Boxed, since an exchange that dials starts another.
fn fetch(
    proxy: Proxy,
    url: String,
) -> BoxFuture<'static, Result<Vec<CertificateDer<'static>>, String>> {
    async move {
        let request = ClientRequest {
            head: RequestHead {
                method: "GET".into(),
                url,
                protocol: "HTTP/1.1".into(),
                headers: Vec::new(),
            },
            version: Version::HTTP_11,
            header_case: HeaderCase::Exact,
            upgrade: None,
            pinned: Default::default(),
        };
        let caller = proxy.new_caller(CallerKind::Proxy);
        let (reply, replied) = oneshot::channel();
        let sending = proxy.0.tasks.spawn(async move {
            exchange::run(
                &caller,
                request,
                &mut Upload::new(Body::empty()),
                reply,
                Some(TIME_LIMIT),
            )
            .await
        });
        let mut bytes = Default::default();
        if let Ok(response) = replied.await
            && let Ok(body) = Limited::new(response.into_body(), MOST_BYTES)
                .collect()
                .await
        {
            bytes = body.to_bytes();
        }
        if let Ok((_, Some(failure))) = sending.await {
            return Err(format!(
                "{} {}",
                failure.message,
                failure.next.trim_end_matches('.')
            ));
        }
        certificates_in(&bytes).ok_or_else(|| "Its answer holds no certificate".into())
    }
    .boxed()
}

fn certificates_in(bytes: &[u8]) -> Option<Vec<CertificateDer<'static>>> {
    let all: Vec<X509> = match Pkcs7::from_der(bytes) {
        Ok(bundle) => bundle
            .signed()?
            .certificates()?
            .iter()
            .map(ToOwned::to_owned)
            .collect(),
        Err(_) => vec![
            X509::from_der(bytes)
                .or_else(|_| X509::from_pem(bytes))
                .ok()?,
        ],
    };
    all.iter()
        .map(|one| one.to_der().ok().map(CertificateDer::from))
        .collect()
}
