//! Lets a request through only if it names the console's own address, comes from the console's
//! page, and carries the operator's token.

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};

#[derive(Clone, Copy)]
pub struct Guard {
    pub port: u16,
    /// Hashes compare in constant time.
    pub token: blake3::Hash,
}

impl Guard {
    fn refusal(&self, path: &str, headers: &HeaderMap) -> Option<(StatusCode, &'static str)> {
        let text = |name| {
            headers
                .get(name)
                .map(|value| value.to_str().unwrap_or_default())
        };
        let host = text(header::HOST).unwrap_or_default();
        let (name, port) = host.rsplit_once(':').unwrap_or((host, "80"));
        if !["127.0.0.1", "localhost"].contains(&name) || port.parse() != Ok(self.port) {
            return Some((
                StatusCode::FORBIDDEN,
                "The console answers only at the address that it printed.",
            ));
        }
        if text(header::ORIGIN).is_some_and(|origin| origin.strip_prefix("http://") != Some(host)) {
            return Some((
                StatusCode::FORBIDDEN,
                "The console answers only its own page.",
            ));
        }
        // The page holds no data. It reads the token from the address's fragment, which no request
        // carries.
        let given = text(header::AUTHORIZATION)
            .and_then(|value| value.strip_prefix("Bearer "))
            .unwrap_or_default();
        (path != "/" && blake3::hash(given.as_bytes()) != self.token).then_some((
            StatusCode::UNAUTHORIZED,
            "The token is missing or wrong. Open the whole address that `sakshi console` printed.",
        ))
    }
}

pub async fn check_request(State(guard): State<Guard>, request: Request, next: Next) -> Response {
    let mut response = match guard.refusal(request.uri().path(), request.headers()) {
        Some(refusal) => refusal.into_response(),
        None => next.run(request).await,
    };
    for (name, value) in [
        (header::CACHE_CONTROL, "no-store"),
        (header::CONTENT_SECURITY_POLICY, "frame-ancestors 'none'"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ] {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}
