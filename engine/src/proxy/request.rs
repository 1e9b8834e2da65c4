//! A request as it enters the proxy, from a listener or from a resend.

use hyper::{
    Method, Uri, Version,
    http::{Extensions, request::Parts, uri::PathAndQuery},
    upgrade::OnUpgrade,
};
use sakshi_journal::model::{AuthScheme, Header, RequestHead};
use url::Url;

use super::{error::ExchangeError, headers, upstream::PinnedConnection};
use crate::scope::Address;

pub(super) struct ClientRequest {
    pub head: RequestHead,
    pub version: Version,
    pub header_case: HeaderCase,
    /// Yields the client's connection once a 101 response has been sent on it.
    pub upgrade: Option<ClientSocket>,
    /// Shared by the requests of one client connection.
    pub pinned: PinnedConnection,
}

pub(super) enum ClientSocket {
    Upgraded(OnUpgrade),
    /// The client is Sakshi itself.
    Local(tokio::io::DuplexStream),
}

/// Where the case of a request's header names is kept.
pub(super) enum HeaderCase {
    /// In the head's own lines.
    Exact,
    /// In an extension that only hyper can read. The head's names are in lower case.
    InExtensions(Extensions),
}

/// Where a request goes. The scope check and the dial both use `url`, so they cannot disagree.
pub(super) struct Target {
    pub method: Method,
    pub url: Url,
    pub address: Address,
    /// The path and query as the client wrote them, which parsing `url` may have normalised.
    pub path: PathAndQuery,
}

impl ClientRequest {
    /// `base` is the scheme and authority of a request that names only a path.
    pub fn received(mut request: Parts, base: &str, pinned: PinnedConnection) -> Self {
        let lines = headers::lines(&request.headers);
        let path = request
            .uri
            .path_and_query()
            .map_or("/", PathAndQuery::as_str);
        let slash = if path.starts_with('/') { "" } else { "/" };
        let mut url = match (request.uri.scheme(), request.uri.authority()) {
            (Some(scheme), Some(authority)) => format!("{scheme}://{authority}{slash}{path}"),
            _ => format!("{base}{slash}{path}"),
        };
        if asks_for_websocket(&lines) && url.starts_with("http") {
            url.replace_range(.."http".len(), "ws");
        }
        let protocol = headers::protocol(request.version).into();
        Self {
            head: RequestHead {
                method: request.method.to_string(),
                url,
                protocol,
                headers: lines,
            },
            version: request.version,
            pinned,
            upgrade: request.extensions.remove().map(ClientSocket::Upgraded),
            header_case: HeaderCase::InExtensions(request.extensions),
        }
    }

    pub fn auth_scheme(&self) -> Option<AuthScheme> {
        AuthScheme::of(Header::find(&self.head.headers, "authorization")?.as_bytes())
    }

    /// NTLM and Kerberos log in the connection, and with it every later request on it.
    pub fn logs_in_connection(&self) -> bool {
        let negotiates = |value: &str| value.to_lowercase().starts_with("negotiate ");
        self.auth_scheme() == Some(AuthScheme::Ntlm)
            || Header::find(&self.head.headers, "authorization")
                .is_some_and(|value| negotiates(&value))
    }

    pub fn is_websocket(&self) -> bool {
        self.version == Version::HTTP_11 && asks_for_websocket(&self.head.headers)
    }

    pub fn target(&self) -> Result<Target, ExchangeError> {
        let method = Method::try_from(&*self.head.method)
            .map_err(|_| ExchangeError::unsendable("its method is not valid"))?;
        if method == Method::CONNECT {
            return Err(ExchangeError::unsendable(
                "Sakshi opens no tunnel that it cannot read",
            ));
        }
        let url = Url::parse(&self.head.url)
            .map_err(|why| ExchangeError::unsendable(format_args!("its URL is bad ({why})")))?;
        let address = Address::of(&url)
            .ok_or_else(|| ExchangeError::unsendable("its URL is not http or https"))?;
        // What cannot stand in a request line, such as a space, is escaped as a browser would.
        let spelled = [&self.head.url, url.as_str()].into_iter().find_map(|text| {
            let path = Uri::try_from(text).ok()?.into_parts().path_and_query?;
            path.as_str().starts_with('/').then_some(path)
        });
        let path = spelled.ok_or_else(|| {
            ExchangeError::unsendable("its URL is too long, or cannot stand in a request line")
        })?;
        Ok(Target {
            method,
            url,
            address,
            path,
        })
    }
}

fn asks_for_websocket(lines: &[Header]) -> bool {
    lines
        .iter()
        .any(|line| line.is("upgrade") && line.value.eq_ignore_ascii_case(b"websocket"))
}
