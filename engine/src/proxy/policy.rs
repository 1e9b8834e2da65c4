//! The proxy's settings, validated before any port is opened.

use std::{path::PathBuf, sync::Arc, time::Duration};

use hyper::header::{HeaderName, HeaderValue};
use sakshi_journal::{
    Code, Failure,
    model::{Header, ScopeRules},
};

use super::{
    Limits, RecordedOrigin,
    account::Account,
    headers,
    rate_limit::RateLimiter,
    upstream::{TlsPolicy, UpstreamProxy},
};
use crate::gate::Rules;

/// The proxy's settings as the operator wrote them.
#[derive(Clone, Debug, Default)]
pub struct WireSettings {
    pub scope: ScopeRules,
    pub insecure_hosts: Vec<String>,
    pub upstream_cas: Vec<PathBuf>,
    /// Each is `RULE=FILE`.
    pub client_certs: Vec<String>,
    pub client_cert_password: Option<String>,
    pub upstream_proxy: Option<String>,
    /// Each is `Name: value`.
    pub headers: Vec<String>,
    /// Requests a second to each host.
    pub max_rate: Option<f64>,
    /// Every account on this machine may use the shared listener, and so send requests with the
    /// operator's headers and client certificates. The browser's listeners stay the operator's.
    pub any_user: bool,
    /// It answers every request, and nothing is dialled.
    pub playback: Option<Arc<RecordedOrigin>>,
}

/// [`WireSettings`] that have been found usable.
pub struct Policy {
    pub(crate) rules: Arc<Rules>,
    pub(super) tls_policy: TlsPolicy,
    pub(super) upstream_proxy: Option<UpstreamProxy>,
    /// The lines of `--header`, which are added to in-scope requests.
    pub(super) operator_headers: Vec<Header>,
    pub(super) rate_limiter: RateLimiter,
    pub(super) limits: Limits,
    /// The only account whose connections are served.
    pub(super) operator: Account,
    /// Lifts that restriction from the shared listener.
    pub(super) shared_with_all_users: bool,
    pub(super) playback: Option<Arc<RecordedOrigin>>,
}

impl Policy {
    pub fn new(settings: &WireSettings) -> Result<Self, Failure> {
        Ok(Self {
            rules: Arc::new(Rules::new(&settings.scope)?),
            tls_policy: TlsPolicy::new(settings)?,
            upstream_proxy: settings
                .upstream_proxy
                .as_deref()
                .map(UpstreamProxy::new)
                .transpose()?,
            operator_headers: settings
                .headers
                .iter()
                .map(|line| parse_header(line))
                .collect::<Result<_, _>>()?,
            rate_limiter: RateLimiter::new(settings.max_rate.map(interval).transpose()?),
            limits: Limits::default(),
            operator: Account::current(),
            shared_with_all_users: settings.any_user,
            playback: settings.playback.clone(),
        })
    }
}

fn parse_header(line: &str) -> Result<Header, Failure> {
    let refuse = |why: &str| {
        Code::InvalidArgument
            .because(format!("--header: {why}."))
            .then("Write it like --header 'X-Engagement: acme-2026'.")
    };
    let (name, value) = line
        .split_once(':')
        .ok_or_else(|| refuse("there is no colon after the name"))?;
    let header = Header::new(name.trim(), value.trim());
    if HeaderName::try_from(&header.name).is_err() {
        return Err(refuse(&format!("{name:?} is not a header's name")));
    }
    if HeaderValue::from_bytes(&header.value).is_err() {
        return Err(refuse(&format!(
            "the value of {name} holds a line break or another control character"
        )));
    }
    if headers::is_hop_by_hop(&header.name) || headers::is_structural(&header.name) {
        return Err(refuse(&format!(
            "{name} steers the connection, so it cannot be a marker"
        )));
    }
    Ok(header)
}

fn interval(rate: f64) -> Result<Duration, Failure> {
    if !(rate.is_finite() && rate >= 0.001) {
        let failure = Code::InvalidArgument.because(format!(
            "--max-rate: {rate} is not a rate of 0.001 or more."
        ));
        return Err(failure.then("Give requests a second, like --max-rate 5 or --max-rate 0.5."));
    }
    Ok(Duration::from_secs_f64(rate.recip()))
}
