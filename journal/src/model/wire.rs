//! HTTP exchanges as the proxy saw them.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::words;

words! {
    /// Who sent a request: a page, a page during a takeover, another client of the shared listener,
    /// a replay tool, or the proxy itself, for a certificate that a chain lacks.
    Source { Browser, Operator, Client, Replay, Proxy }
    /// What the gate said.
    Decision {
        InScope, AllowedHost, OutOfScope, Excluded, OwnListener, NoSandbox, Paused, OutsideWindow,
    }
    /// How a write's wait for the operator ended.
    Approval { Approved, Denied, Unanswered }
    /// What answered a page in the network's place.
    ServedBy { Cache, ServiceWorker }
    Part { Request, Response }
    /// `Sent` is from the client to the origin.
    Direction { Sent, Received }
    Opcode { Text, Binary, Close, Ping, Pong }
    /// Why an exchange did not complete. One that is `Held` was recorded, and not sent.
    Fault {
        Blocked, Connect, Tls, Malformed, ResponseCut, ClientLeft, TooLarge, Journal, Interrupted,
        Held,
    }
}

impl Decision {
    pub fn passes(self) -> bool {
        matches!(self, Self::InScope | Self::AllowedHost)
    }
}

/// One header line, with its name as spelled and its value's true bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct Header {
    pub name: String,
    pub value: Vec<u8>,
}

impl Header {
    pub fn new(name: impl Into<String>, value: impl Into<Vec<u8>>) -> Self {
        Self {
            name: name.into(),
            value: value.into(),
        }
    }

    pub fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.value)
    }

    /// The value of the first header of this name.
    pub fn find<'a>(headers: &'a [Self], name: &str) -> Option<std::borrow::Cow<'a, str>> {
        headers
            .iter()
            .find(|header| header.is(name))
            .map(Self::text)
    }
}

// Stored as `[name, value]`, where the value is a string, or an array of bytes if it is not UTF-8.
impl Serialize for Header {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match std::str::from_utf8(&self.value) {
            Ok(text) => (&self.name, text).serialize(serializer),
            Err(_) => (&self.name, &self.value).serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Header {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Stored {
            Text(String),
            Bytes(Vec<u8>),
        }
        Ok(match <(String, Stored)>::deserialize(deserializer)? {
            (name, Stored::Text(text)) => Self::new(name, text),
            (name, Stored::Bytes(bytes)) => Self::new(name, bytes),
        })
    }
}

/// A request as the client sent it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RequestHead {
    pub method: String,
    /// The whole URL, with its path and query exactly as sent.
    pub url: String,
    /// The client's leg: `HTTP/1.0`, `HTTP/1.1` or `HTTP/2`.
    pub protocol: String,
    pub headers: Vec<Header>,
}

/// Whether a request of this method is meant to change something at the target.
pub fn is_write(method: &str) -> bool {
    !["GET", "HEAD", "OPTIONS"].contains(&method)
}

/// A response as the origin sent it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ResponseHead {
    /// The origin's leg.
    pub protocol: String,
    pub reason: String,
    pub headers: Vec<Header>,
    /// The request's header lines exactly as they went to the origin.
    pub sent_headers: Vec<Header>,
    pub peer: Option<String>,
    pub tls: Option<Tls>,
}

/// The TLS session with the origin.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tls {
    pub version: String,
    pub cipher: String,
    /// False where `--insecure-host` switched the check off.
    pub verified: bool,
    pub subject: String,
    pub issuer: String,
    pub not_after: String,
    pub sha256: String,
    /// The origin's own certificate: DER, in base64.
    pub certificate: String,
}

/// The close of an exchange.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ending {
    pub cause: Option<String>,
    pub trailers: Vec<Header>,
}

/// The project's certificate authority, in PEM.
#[derive(Clone, Serialize, Deserialize)]
pub struct Authority {
    pub certificate: String,
    pub key: String,
}

/// A request that is ready to be previewed and sent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ResendDraft {
    pub name: Option<String>,
    pub head: RequestHead,
}
