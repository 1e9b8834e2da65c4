//! A request as the origin gets it.

use hudsucker::Body;
use hyper::{Request, Uri, Version, body::Body as _, header::HeaderValue};
use sakshi_journal::model::Header;
use url::Position;

use super::{UpstreamProxy, head_recorder::Rewrite};
use crate::proxy::{
    error::ExchangeError,
    headers,
    request::{ClientRequest, HeaderCase, Target},
};

pub(in crate::proxy) struct OutboundRequest<'a> {
    pub(super) request: &'a ClientRequest,
    pub(super) target: &'a Target,
    pub(super) websocket: bool,
    lines: Vec<Header>,
    operator_headers: Vec<Header>,
}

impl<'a> OutboundRequest<'a> {
    pub fn new(
        request: &'a ClientRequest,
        target: &'a Target,
        operator_headers: &[Header],
    ) -> Result<Self, ExchangeError> {
        if let HeaderCase::Exact = request.header_case {
            // These lines did not come through a parser, and are written as they are.
            headers::map(&request.head.headers)?;
        }
        let websocket = request.is_websocket();
        let (lines, operator_headers) =
            headers::for_origin(&request.head.headers, operator_headers, websocket);
        Ok(Self {
            request,
            target,
            websocket,
            lines,
            operator_headers,
        })
    }

    /// Only for a client that spoke HTTP/2, which would lose the header case of an HTTP/1 client.
    pub(super) fn offers_h2(&self) -> bool {
        self.request.version == Version::HTTP_2
            && self.target.address.secure
            && !self.request.logs_in_connection()
    }

    fn authority(&self) -> &str {
        &self.target.url[Position::BeforeHost..Position::AfterPort]
    }

    /// `upstream_proxy` is the proxy that reads this request, if one does.
    pub(super) fn for_http1(
        &self,
        body: Body,
        upstream_proxy: Option<&UpstreamProxy>,
    ) -> Result<(Request<Body>, Rewrite), ExchangeError> {
        let mut lines = self.lines.clone();
        let has = |lines: &[Header], name| lines.iter().any(|line| line.is(name));
        if self.request.version == Version::HTTP_2 {
            headers::join_cookies(&mut lines);
        }
        if !has(&lines, "host") {
            lines.insert(0, Header::new("Host", self.authority()));
        }
        if has(&lines, "transfer-encoding") {
            lines.retain(|line| !line.is("content-length"));
        } else if !body.is_end_stream() && !has(&lines, "content-length") {
            lines.push(Header::new("Transfer-Encoding", "chunked"));
        }
        let uri = match upstream_proxy {
            Some(_) => self.absolute("http", self.authority())?,
            None => self.target.path.clone().into(),
        };
        let version = if self.request.version == Version::HTTP_10 {
            Version::HTTP_10
        } else {
            Version::HTTP_11
        };
        let mut request = self.build(uri, version, &lines, body)?;
        let mut added = self.operator_headers.clone();
        let credentials = upstream_proxy
            .and_then(UpstreamProxy::credentials)
            .map(HeaderValue::as_bytes);
        added.extend(credentials.map(|value| Header::new("Proxy-Authorization", value)));
        let rewrite = match &self.request.header_case {
            HeaderCase::Exact => Rewrite::Replace([lines, added].concat()),
            HeaderCase::InExtensions(extensions) => {
                *request.extensions_mut() = extensions.clone();
                Rewrite::Append(added)
            }
        };
        Ok((request, rewrite))
    }

    pub(super) fn for_http2(&self, body: Body) -> Result<Request<Body>, ExchangeError> {
        let host = Header::find(&self.lines, "host");
        let uri = self.absolute("https", host.as_deref().unwrap_or(self.authority()))?;
        let lines = self
            .lines
            .iter()
            .filter(|line| !line.is("host") && !line.is("transfer-encoding"));
        self.build(
            uri,
            Version::HTTP_2,
            lines.chain(&self.operator_headers),
            body,
        )
    }

    fn absolute(&self, scheme: &str, authority: &str) -> Result<Uri, ExchangeError> {
        let uri = Uri::builder()
            .scheme(scheme)
            .authority(authority)
            .path_and_query(self.target.path.clone());
        uri.build().map_err(ExchangeError::unsendable)
    }

    fn build<'h>(
        &self,
        uri: Uri,
        version: Version,
        lines: impl IntoIterator<Item = &'h Header>,
        body: Body,
    ) -> Result<Request<Body>, ExchangeError> {
        let mut request = Request::new(body);
        *request.method_mut() = self.target.method.clone();
        *request.uri_mut() = uri;
        *request.version_mut() = version;
        *request.headers_mut() = headers::map(lines)?;
        Ok(request)
    }
}
