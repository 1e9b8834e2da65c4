//! A server's demand for an HTTP login.

use serde::{Deserialize, Serialize};

use super::{Header, words};

words! {
    /// The schemes that a user name and a password can answer, weakest first.
    AuthScheme { Basic, Digest, Ntlm }
}

impl AuthScheme {
    /// The scheme of an `Authorization` or `WWW-Authenticate` value.
    pub fn of(value: &[u8]) -> Option<Self> {
        let word = value
            .trim_ascii()
            .split(|byte| b" \t,".contains(byte))
            .next()?;
        match &word.to_ascii_lowercase()[..] {
            b"basic" => Some(Self::Basic),
            b"digest" => Some(Self::Digest),
            b"ntlm" => Some(Self::Ntlm),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Challenge {
    pub scheme: AuthScheme,
    /// NTLM has none.
    pub realm: String,
    /// It is the next step of a handshake, and no refusal.
    #[serde(skip)]
    pub goes_on: bool,
}

impl Challenge {
    /// The one that Chromium would answer: the strongest. It reads one from each line.
    pub fn strongest(headers: &[Header]) -> Option<Self> {
        let lines = headers.iter().filter(|line| line.is("www-authenticate"));
        lines
            .rev()
            .filter_map(Self::of)
            .max_by_key(|challenge| challenge.scheme)
    }

    fn of(line: &Header) -> Option<Self> {
        let scheme = AuthScheme::of(&line.value)?;
        let text = line.text();
        let parameter = |name: &str| {
            let value = &text[text.to_ascii_lowercase().find(name)? + name.len()..];
            match value.strip_prefix('"') {
                Some(quoted) => quoted.split('"').next(),
                None => value.split([',', ' ']).next(),
            }
        };
        let goes_on = match scheme {
            AuthScheme::Basic => false,
            AuthScheme::Digest => {
                parameter("stale=").is_some_and(|value| value.eq_ignore_ascii_case("true"))
            }
            AuthScheme::Ntlm => text.trim().contains(' '),
        };
        Some(Self {
            scheme,
            realm: parameter("realm=").unwrap_or_default().into(),
            goes_on,
        })
    }
}
