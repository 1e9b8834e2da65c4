//! Forms: listing them, and encoding one as the browser would submit it.

use encoding_rs::Encoding;
use sakshi_journal::{command::*, model::*, *};
use sakshi_projections::MASK;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::multipart::Multipart;
use crate::{
    identity::is_csrf_name,
    page::{ELEMENT_WAIT_MS, Page},
    run::{Done, Run},
};

const ACCEPT: &str = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8";

/// What the page script says a form would send.
#[derive(Deserialize)]
struct Submission {
    method: String,
    action: String,
    enctype: String,
    charset: String,
    page_url: String,
    referrer_policy: String,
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

pub(crate) async fn list(
    run: &Run,
    GetForms {
        include_templates,
        tab_id,
    }: GetForms,
) -> Done {
    let page = run.page(tab_id, ELEMENT_WAIT_MS)?;
    page.guarded(async {
        let document = page.main_document().await?;
        let mut forms = document.ask::<Value>("forms", json!([])).await?["forms"].take();
        for form in forms
            .as_array_mut()
            .into_iter()
            .flatten()
            .filter(|_| include_templates == Some(true))
        {
            if let Ok(submission) = document
                .ask::<Submission>("submission", json!([form["form_selector"], null]))
                .await
            {
                form["template"] = template(submission, form);
            }
        }
        Ok(Some(Detail::Forms { forms }))
    })
    .await
}

fn template(
    Submission {
        method,
        action,
        enctype,
        entries,
        ..
    }: Submission,
    form: &Value,
) -> Value {
    let field = |entry: &Entry| match &entry.file {
        Some(file) => json!({"name": entry.name, "file": file.name}),
        None => {
            json!({"name": entry.name, "value": if entry.password && !entry.value.is_empty() { MASK } else { &entry.value }})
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

pub(crate) async fn to_session(
    run: &Run,
    FormToReplay {
        form_selector,
        submitter_selector,
        name,
        tab_id,
    }: FormToReplay,
) -> Done {
    let page = run.page(tab_id, ELEMENT_WAIT_MS)?;
    page.guarded(async {
        let mut submission: Submission = page
            .main_document()
            .await?
            .ask("submission", json!([form_selector, submitter_selector]))
            .await?;
        submission
            .entries
            .iter()
            .filter(|entry| entry.password)
            .for_each(|entry| run.keep_secret(&entry.value));
        if submission.referrer_policy.is_empty() {
            submission.referrer_policy = declared_referrer_policy(&page).await?.unwrap_or_default();
        }
        // The page knows the charset by the label that it was given, and the browser sends its
        // proper name.
        let (label, name_of_charset) = (submission.charset.clone(), submission.encoding().name());
        for entry in &mut submission.entries {
            if entry.name.eq_ignore_ascii_case("_charset_") && entry.value == label {
                entry.value = name_of_charset.into();
            }
        }
        let (mut head, body) = submission.request()?;
        head.headers.splice(
            0..0,
            [
                Header::new("User-Agent", &*page.browser.user_agent),
                Header::new("Accept", ACCEPT),
            ],
        );
        head.headers
            .extend(super::live_cookies(&page, &head.url).await?);
        super::open_session(
            run,
            &ReplayDraft { name, head },
            body,
            None,
            Some(page.place.context),
        )
    })
    .await
}

/// The policy in the document's response headers, which the page script cannot see.
async fn declared_referrer_policy(page: &Page<'_>) -> Result<Option<String>, Failure> {
    let loader = page.with(|tab| tab.loader().to_owned())?;
    let Some(exchange) = page.browser.state().network.load(&loader).exchange else {
        return Ok(None);
    };
    let now = page.run.engine.read().await?;
    let headers = now
        .heads(&now.exchange(exchange)?)?
        .1
        .map(|head| head.headers)
        .unwrap_or_default();
    Ok(Header::find(&headers, "referrer-policy")
        .and_then(|list| Some(list.rsplit(',').next()?.trim().to_lowercase())))
}

impl Submission {
    fn encoding(&self) -> &'static Encoding {
        Encoding::for_label(self.charset.as_bytes())
            .unwrap_or(encoding_rs::UTF_8)
            .output_encoding()
    }

    fn request(&self) -> Result<(RequestHead, Vec<u8>), Failure> {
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
        let (origin, referer) = self.provenance(&url);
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
    fn provenance(&self, to: &Url) -> (String, Option<String>) {
        let Some(mut from) = Url::parse(&self.page_url)
            .ok()
            .filter(|url| url.scheme().starts_with("http"))
        else {
            return ("null".into(), None);
        };
        from.set_fragment(None);
        from.set_password(None).and(from.set_username("")).ok();
        let (origin, same, downgrade) = (
            from.origin().ascii_serialization(),
            from.origin() == to.origin(),
            from.scheme() == "https" && to.scheme() == "http",
        );
        let (whole, short) = (Some(from.to_string()), Some(format!("{origin}/")));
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
