//! Encoding a form as the browser would submit it.

use encoding_rs::Encoding;
use sakshi_journal::{
    Code, Failure,
    model::{Header, RequestHead},
};
use sakshi_projections::{MASK, credentials::is_csrf_name};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::multipart::Multipart;

/// What the page script says a form would send.
#[derive(Deserialize)]
pub(crate) struct Submission {
    method: String,
    action: String,
    enctype: String,
    charset: String,
    page_url: String,
    pub referrer_policy: String,
    entries: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    #[serde(default)]
    value: String,
    #[serde(default)]
    password: bool,
    file: Option<File>,
}

#[derive(Deserialize)]
struct File {
    name: String,
}

/// What the form would send, for the agent to read. `form` is its entry in the list of forms.
pub(crate) fn template(submission: Submission, form: &Value) -> Value {
    let Submission {
        method,
        action,
        enctype,
        entries,
        ..
    } = submission;
    let field = |entry: &Entry| match &entry.file {
        Some(file) => json!({"name": entry.name, "file": file.name}),
        None => {
            let secret = entry.password && !entry.value.is_empty();
            let value = if secret { MASK } else { &entry.value };
            json!({"name": entry.name, "value": value})
        }
    };
    let hidden = |name: &str| {
        form["fields"]
            .as_array()
            .into_iter()
            .flatten()
            .any(|field| field["name"] == name && field["type"] == "hidden")
    };
    let is_token = |entry: &&Entry| {
        is_csrf_name(&entry.name)
            || hidden(&entry.name)
                && ["token", "nonce"]
                    .iter()
                    .any(|part| entry.name.to_lowercase().contains(part))
    };
    let mut template = json!({
        "action": action,
        "method": method,
        "content_type": enctype,
        "fields": entries.iter().map(field).collect::<Vec<_>>(),
        "submit_controls": form["submitters"],
        "token_candidates": entries.iter().filter(is_token).map(field).collect::<Vec<_>>(),
    });
    if enctype == "multipart/form-data" {
        template["note"] = "To send files, pass these fields to ogma_multipart_upload.".into();
    }
    template
}

impl Submission {
    pub fn passwords(&self) -> impl Iterator<Item = &str> {
        self.entries
            .iter()
            .filter(|entry| entry.password)
            .map(|entry| entry.value.as_str())
    }

    /// The page script gives a `_charset_` field the label that the page wrote, such as `latin1`.
    /// The browser would send the encoding's standard name.
    pub fn normalize_charset_field(&mut self) {
        let standard_name = self.encoding().name();
        for entry in &mut self.entries {
            if entry.name.eq_ignore_ascii_case("_charset_") && entry.value == self.charset {
                entry.value = standard_name.into();
            }
        }
    }

    fn encoding(&self) -> &'static Encoding {
        Encoding::for_label(self.charset.as_bytes())
            .unwrap_or(encoding_rs::UTF_8)
            .output_encoding()
    }

    pub fn request(&self) -> Result<(RequestHead, Vec<u8>), Failure> {
        let nowhere = || {
            Code::InvalidArgument
                .because("This form sends no HTTP request.")
                .then("Submit it in the browser, and replay the request from the history.")
        };
        let mut url = Url::parse(&self.action)
            .ok()
            .filter(|url| url.scheme().starts_with("http") && self.method != "DIALOG")
            .ok_or_else(nowhere)?;
        url.set_fragment(None);
        let encoding = self.encoding();
        let bytes = |text: &str| {
            encoding
                .encode(&text.replace("\r\n", "\n").replace(['\r', '\n'], "\r\n"))
                .0
                .into_owned()
        };
        let pairs = || {
            self.entries.iter().map(|entry| {
                (
                    bytes(&entry.name),
                    bytes(entry.file.as_ref().map_or(&entry.value, |file| &file.name)),
                )
            })
        };
        let escaped = |bytes: &[u8]| form_urlencoded::byte_serialize(bytes).collect::<String>();
        let query = || {
            pairs()
                .map(|(name, value)| format!("{}={}", escaped(&name), escaped(&value)))
                .collect::<Vec<_>>()
                .join("&")
        };
        let (content_type, body) = match (self.method.as_str(), self.enctype.as_str()) {
            ("GET", _) => {
                url.set_query(Some(&query()));
                (None, Vec::new())
            }
            (_, "multipart/form-data") => {
                let mut parts = Multipart::new();
                for entry in &self.entries {
                    match &entry.file {
                        None => parts.field(&bytes(&entry.name), &bytes(&entry.value)),
                        Some(file) if file.name.is_empty() => parts.file(
                            &bytes(&entry.name),
                            "",
                            "application/octet-stream",
                            std::io::empty(),
                            0,
                        ),
                        Some(_) => {
                            return Err(Code::InvalidArgument
                                .because("This form holds a file.")
                                .then("Send it with ogma_multipart_upload."));
                        }
                    }
                }
                (Some(parts.content_type()), parts.into_bytes())
            }
            (_, "text/plain") => (
                Some(self.enctype.clone()),
                pairs()
                    .flat_map(|(name, value)| [&name[..], b"=", &value, b"\r\n"].concat())
                    .collect(),
            ),
            _ => (Some(self.enctype.clone()), query().into_bytes()),
        };
        let (origin, referer) = self.origin_and_referer(&url);
        let headers = [
            ("Origin", content_type.as_ref().map(|_| origin)),
            ("Content-Type", content_type),
            ("Referer", referer),
        ];
        let headers = headers
            .into_iter()
            .filter_map(|(name, value)| Some(Header::new(name, value?)))
            .collect();
        Ok((
            RequestHead {
                method: self.method.clone(),
                url: url.into(),
                protocol: "HTTP/1.1".into(),
                headers,
            },
            body,
        ))
    }

    /// `Origin` and `Referer`, under the page's referrer policy.
    fn origin_and_referer(&self, to: &Url) -> (String, Option<String>) {
        let Some(mut from) = Url::parse(&self.page_url)
            .ok()
            .filter(|url| url.scheme().starts_with("http"))
        else {
            return ("null".into(), None);
        };
        from.set_fragment(None);
        from.set_password(None).and(from.set_username("")).ok();
        let origin = from.origin().ascii_serialization();
        let same = from.origin() == to.origin();
        let downgrade = from.scheme() == "https" && to.scheme() == "http";
        let whole = Some(from.to_string());
        let short = Some(format!("{origin}/"));
        let referer = match self.referrer_policy.as_str() {
            "no-referrer" => None,
            "same-origin" => whole.filter(|_| same),
            "origin" => short,
            "unsafe-url" => whole,
            "origin-when-cross-origin" if !same => short,
            _ if downgrade => None,
            "strict-origin" => short,
            "no-referrer-when-downgrade" => whole,
            _ if same => whole,
            _ => short,
        };
        (
            if referer.is_some() {
                origin
            } else {
                "null".into()
            },
            referer,
        )
    }
}
