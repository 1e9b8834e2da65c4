//! Why an exchange ends early, and what Sakshi says when it answers in the origin's place.

use std::{error::Error, fmt::Display, io};

use hudsucker::Body;
use hyper::{
    Response, StatusCode,
    header::{CACHE_CONTROL, CONTENT_TYPE, HeaderValue, X_CONTENT_TYPE_OPTIONS},
};
use sakshi_journal::{
    Code, Failure,
    model::{Decision, Fault},
};
use url::Url;

use super::account::Refusal;

/// How Sakshi names itself in `Proxy-Status` (RFC 9209).
pub(super) const PROXY_NAME: &str = "sakshi";

/// `fault` goes into the record, and `failure` is what the client and the agent are told.
#[derive(Clone, Debug)]
pub(super) struct ExchangeError {
    pub fault: Fault,
    pub failure: Failure,
}

impl ExchangeError {
    pub fn new(fault: Fault, message: impl Into<String>) -> Self {
        let code = if fault == Fault::Tls {
            Code::UpstreamTls
        } else {
            Code::NavigationFailed
        };
        Self {
            fault,
            failure: code.because(message),
        }
    }

    pub fn blocked(url: &Url, decision: Decision) -> Self {
        Self::refused(out_of_scope(url, decision))
    }

    pub fn refused(failure: Failure) -> Self {
        Self {
            fault: Fault::Blocked,
            failure,
        }
    }

    pub fn wrong_account(refusal: &Refusal) -> Self {
        let next = "Run the client as that account, or ask the operator to restart the server \
            with --proxy-any-user, which opens the shared listener to every local account.";
        Self {
            fault: Fault::Blocked,
            failure: Code::OutOfScope.because(refusal.to_string()).then(next),
        }
    }

    pub fn client_left() -> Self {
        Self::new(
            Fault::ClientLeft,
            "The client left before the exchange was complete.",
        )
    }

    pub fn interrupted() -> Self {
        Self::new(
            Fault::Interrupted,
            "Sakshi closed the listener before the exchange was complete.",
        )
    }

    pub fn too_large(what: &str, limit: u64) -> Self {
        Self::new(
            Fault::TooLarge,
            format!("{what} passed the limit of {limit} bytes, and was cut there."),
        )
    }

    pub fn unsendable(why: impl Display) -> Self {
        Self::new(
            Fault::Malformed,
            format!("The request cannot be sent: {why}."),
        )
    }

    pub fn tls(url: &Url, error: &(dyn Error + 'static)) -> Self {
        let why = match causes(error).find_map(|cause| cause.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer)) => {
                "its certificate is self-signed, or its issuer is not trusted".into()
            }
            _ => tls_reason(error).unwrap_or_else(|| explain(error)),
        };
        let host = url.host_str().unwrap_or_default();
        let next = format!(
            "The operator can restart the server with --upstream-ca FILE to trust its issuer, \
             --insecure-host {host} to skip the check, or --client-cert {host}=FILE \
             if it asks for a certificate."
        );
        let failure =
            Code::UpstreamTls.because(format!("TLS with {} failed: {why}.", host_and_port(url)));
        Self {
            fault: Fault::Tls,
            failure: failure.then(next),
        }
    }

    /// The answer in the origin's place. The connection is never just closed, because a browser
    /// would then send the request again.
    pub fn response(&self) -> Response<Body> {
        let (status, error) = match self.fault {
            Fault::Blocked | Fault::Held => (StatusCode::FORBIDDEN, "http_request_denied"),
            Fault::Connect => (StatusCode::BAD_GATEWAY, "destination_unavailable"),
            Fault::Tls => (StatusCode::BAD_GATEWAY, "tls_protocol_error"),
            Fault::Malformed => (StatusCode::BAD_GATEWAY, "http_protocol_error"),
            Fault::ResponseCut => (StatusCode::BAD_GATEWAY, "http_response_incomplete"),
            Fault::ClientLeft => (StatusCode::BAD_REQUEST, "http_request_error"),
            Fault::TooLarge => (StatusCode::SERVICE_UNAVAILABLE, "http_request_denied"),
            Fault::Journal | Fault::Interrupted => {
                (StatusCode::SERVICE_UNAVAILABLE, "proxy_internal_error")
            }
        };
        let Failure {
            code,
            message,
            next,
        } = &self.failure;
        let text = format!("This is Sakshi's proxy, not the site: {code}\n{message}\n{next}\n");
        let mut response = Response::new(Body::from(text));
        *response.status_mut() = status;
        let headers = response.headers_mut();
        headers.insert(
            CONTENT_TYPE,
            HeaderValue::from_static("text/plain; charset=utf-8"),
        );
        headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        if let Ok(value) =
            HeaderValue::try_from(format!("{PROXY_NAME}; error={error}; details=\"{code}\""))
        {
            headers.insert("proxy-status", value);
        }
        response
    }
}

impl From<sakshi_journal::Error> for ExchangeError {
    fn from(error: sakshi_journal::Error) -> Self {
        Self {
            fault: Fault::Journal,
            failure: error.into(),
        }
    }
}

/// OpenSSL's own text also has its codes and source lines.
fn tls_reason(error: &(dyn Error + 'static)) -> Option<String> {
    let error = causes(error).find_map(|cause| cause.downcast_ref::<openssl::ssl::Error>())?;
    Some(error.ssl_error()?.errors().first()?.reason()?.into())
}

/// How an operator gets Chromium's sandbox back.
pub const RESTORE_SANDBOX: &str = "Run Sakshi as another user than root, and allow unprivileged \
    user namespaces or install Chromium's setuid sandbox (Debian's chromium-sandbox).";

pub(super) fn out_of_scope(url: &Url, decision: Decision) -> Failure {
    let host = url.host_str().unwrap_or_default();
    let host_port = host_and_port(url);
    let (message, next) = match decision {
        _ if !matches!(url.scheme(), "http" | "https" | "ws" | "wss") => (
            format!("{}: URLs are never in scope.", url.scheme()),
            "Use an http or https URL.".into(),
        ),
        Decision::NoSandbox => (
            format!(
                "The browser has no sandbox here, so it loads only loopback, and not {host_port}."
            ),
            format!("{RESTORE_SANDBOX} To go on without it, restart the server with --no-sandbox."),
        ),
        Decision::OwnListener => (
            format!("{host_port} is one of Sakshi's own listeners."),
            "No flag allows it. Use the target's URL.".into(),
        ),
        Decision::Excluded => (
            format!("This URL on {host_port} is excluded from the scope."),
            "Leave it alone, or ask the operator to lift the --exclude rule that covers it.".into(),
        ),
        Decision::AllowedHost => (
            format!(
                "{host_port} is a third party: pages may load it, but it is never a replay target."
            ),
            format!(
                "If it is an authorised target, \
                 the operator can restart the server with --scope {host}."
            ),
        ),
        Decision::OutOfScope | Decision::InScope | Decision::Paused | Decision::OutsideWindow => (
            format!("This URL on {host_port} is out of scope."),
            format!(
                "The operator can restart the server with --scope {host} \
                 if it is an authorised target, \
                 or --allow-host {host} if pages only need to load from it."
            ),
        ),
    };
    Code::OutOfScope.because(message).then(next)
}

pub(super) fn host_and_port(url: &Url) -> String {
    format!(
        "{}:{}",
        url.host_str().unwrap_or_default(),
        url.port_or_known_default().unwrap_or_default()
    )
}

/// An error and its chain of causes. `io::Error` hides what it wraps from `source`.
pub(super) fn causes<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| {
        match error.downcast_ref::<io::Error>() {
            Some(error) => error.get_ref().map(|inner| inner as _),
            None => error.source(),
        }
    })
}

pub(super) fn explain(error: &(dyn Error + 'static)) -> String {
    let mut texts: Vec<_> = causes(error).map(ToString::to_string).collect();
    texts.dedup();
    texts.join(": ")
}
