//! A request as the origin gets it.

use hudsucker::Body;
use hyper::{Request, Uri, Version, body::Body as _, header::HeaderValue};
use sakshi_journal::model::Header;
use url::Position;

use super::{Relay, tap::Rewrite};
use crate::proxy::{
    call::{Call, Spelling, Target},
    headers,
    stop::Stop,
};

pub(in crate::proxy) struct Outbound<'a> {
    call: &'a Call,
    pub(super) target: &'a Target,
    pub(super) websocket: bool,
    lines: Vec<Header>,
    markers: Vec<Header>,
}

impl<'a> Outbound<'a> {
    pub fn new(call: &'a Call, target: &'a Target, markers: &[Header]) -> Result<Self, Stop> {
        if let Spelling::Exact = call.spelling {
            // These lines did not come through a parser, and are written as they are.
            headers::map(&call.head.headers)?;
        }
        let websocket = call.is_websocket();
        let (lines, markers) = headers::for_origin(&call.head.headers, markers, websocket);
        Ok(Self {
            call,
            target,
            websocket,
            lines,
            markers,
        })
    }

    /// A client that spoke HTTP/1 means its header case and order to arrive.
    pub(super) fn offers_h2(&self) -> bool {
        self.call.version == Version::HTTP_2 && self.target.address.secure
    }

    fn authority(&self) -> &str {
        &self.target.url[Position::BeforeHost..Position::AfterPort]
    }

    /// `relay` is the proxy that reads this request, if one does.
    pub(super) fn for_http1(
        &self,
        body: Body,
        relay: Option<&Relay>,
    ) -> Result<(Request<Body>, Rewrite), Stop> {
        let mut lines = self.lines.clone();
        let has = |lines: &[Header], name| lines.iter().any(|line| line.is(name));
        if self.call.version == Version::HTTP_2 {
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
        let uri = match relay {
            Some(_) => self.absolute("http", self.authority())?,
            None => self.target.path.clone().into(),
        };
        let version = if self.call.version == Version::HTTP_10 {
            Version::HTTP_10
        } else {
            Version::HTTP_11
        };
        let mut request = self.request(uri, version, &lines, body)?;
        let mut added = self.markers.clone();
        let credentials = relay
            .and_then(Relay::credentials)
            .map(HeaderValue::as_bytes);
        added.extend(credentials.map(|value| Header::new("Proxy-Authorization", value)));
        let rewrite = match &self.call.spelling {
            Spelling::Exact => Rewrite::Replace([lines, added].concat()),
            Spelling::Hidden(extensions) => {
                *request.extensions_mut() = extensions.clone();
                Rewrite::Append(added)
            }
        };
        Ok((request, rewrite))
    }

    pub(super) fn for_http2(&self, body: Body) -> Result<Request<Body>, Stop> {
        let host = Header::find(&self.lines, "host");
        let uri = self.absolute("https", host.as_deref().unwrap_or(self.authority()))?;
        let lines = self
            .lines
            .iter()
            .filter(|line| !line.is("host") && !line.is("transfer-encoding"));
        self.request(uri, Version::HTTP_2, lines.chain(&self.markers), body)
    }

    fn absolute(&self, scheme: &str, authority: &str) -> Result<Uri, Stop> {
        let uri = Uri::builder()
            .scheme(scheme)
            .authority(authority)
            .path_and_query(self.target.path.clone());
        uri.build().map_err(Stop::unsendable)
    }

    fn request<'h>(
        &self,
        uri: Uri,
        version: Version,
        lines: impl IntoIterator<Item = &'h Header>,
        body: Body,
    ) -> Result<Request<Body>, Stop> {
        let mut request = Request::new(body);
        *request.method_mut() = self.target.method.clone();
        *request.uri_mut() = uri;
        *request.version_mut() = version;
        *request.headers_mut() = headers::map(lines)?;
        Ok(request)
    }
}
