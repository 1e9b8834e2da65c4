//! `multipart/form-data` bodies as Chromium writes them, streamed from artifacts.

use std::io::{self, Cursor, Read};

use sakshi_journal::{command::*, model::*, *};

use crate::{
    proxy::Payload,
    run::{Done, Run},
};

pub(super) struct Multipart {
    boundary: String,
    pieces: Vec<Box<dyn Read + Send>>,
    length: u64,
}

impl Multipart {
    pub fn new() -> Self {
        Self {
            boundary: format!("----WebKitFormBoundary{}", &random_hex()[..16]),
            pieces: Vec::new(),
            length: 0,
        }
    }

    pub fn content_type(&self) -> String {
        format!("multipart/form-data; boundary={}", self.boundary)
    }

    pub fn field(&mut self, name: &[u8], value: &[u8]) {
        self.text(&[
            self.opening(name),
            b"\r\n\r\n".into(),
            value.into(),
            b"\r\n".into(),
        ]);
    }

    pub fn file(
        &mut self,
        name: &[u8],
        filename: &str,
        media_type: &str,
        content: impl Read + Send + 'static,
        length: u64,
    ) {
        self.text(&[
            self.opening(name),
            b"; filename=".into(),
            quoted(filename.as_bytes()),
            format!("\r\nContent-Type: {media_type}\r\n\r\n").into(),
        ]);
        self.pieces.push(Box::new(content));
        self.length += length;
        self.text(&[b"\r\n".into()]);
    }

    fn opening(&self, name: &[u8]) -> Vec<u8> {
        [
            format!(
                "--{}\r\nContent-Disposition: form-data; name=",
                self.boundary
            )
            .into_bytes(),
            quoted(name),
        ]
        .concat()
    }

    fn text(&mut self, parts: &[Vec<u8>]) {
        let bytes = parts.concat();
        self.length += bytes.len() as u64;
        self.pieces.push(Box::new(Cursor::new(bytes)));
    }

    fn finish(mut self) -> (Joined, u64) {
        self.text(&[format!("--{}--\r\n", self.boundary).into()]);
        self.pieces.reverse();
        (Joined(self.pieces), self.length)
    }

    pub fn into_bytes(self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.finish().0.read_to_end(&mut bytes).ok();
        bytes
    }
}

/// Readers in reverse order, read as one.
struct Joined(Vec<Box<dyn Read + Send>>);

impl Read for Joined {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while let Some(piece) = self.0.last_mut().filter(|_| !out.is_empty()) {
            match piece.read(out)? {
                0 => self.0.pop(),
                length => return Ok(length),
            };
        }
        Ok(0)
    }
}

fn quoted(name: &[u8]) -> Vec<u8> {
    let escaped = name.iter().flat_map(|byte| {
        if b"\"\r\n".contains(byte) {
            format!("%{byte:02X}").into_bytes()
        } else {
            vec![*byte]
        }
    });
    [b'"'].into_iter().chain(escaped).chain([b'"']).collect()
}

pub(crate) async fn upload(
    run: &Run,
    MultipartUpload {
        url,
        fields,
        files,
        headers,
        context_id,
    }: MultipartUpload,
) -> Done {
    let url = String::from(super::in_scope(run, &url)?);
    let now = run.engine.read().await?;
    let (known, mut parts, mut values) = (now.variables()?, Multipart::new(), String::new());
    for FormField { name, value } in fields.unwrap_or_default() {
        let value = super::overrides::expand(&value, &known, str::to_owned)?;
        parts.field(name.as_bytes(), value.as_bytes());
        values.extend([&value, "\n"]);
    }
    for FormFile {
        name,
        artifact_id,
        filename,
        content_type,
    } in files.unwrap_or_default()
    {
        let artifact = now.artifact(artifact_id)?;
        let media_type = content_type.unwrap_or(artifact.media_type.clone());
        if media_type.contains(['\r', '\n']) {
            return Err(Code::InvalidArgument.because("`content_type` holds a line break."));
        }
        parts.file(
            name.as_bytes(),
            filename.as_ref().unwrap_or(&artifact.name),
            &media_type,
            now.artifact_content(&artifact)?.stored(),
            artifact.size,
        );
    }
    let tab = match context_id {
        Some(context) => {
            let browser = run.engine.running_browser()?;
            browser.state().context(context)?;
            Some(browser.state().tab_in(context).ok_or_else(|| {
                Code::TabClosed
                    .because(format!("{context} has no open tab."))
                    .then("Open one with ogma_browser_new_tab.")
            })?)
        }
        None => run
            .engine
            .browser()
            .and_then(|browser| browser.state().active_tab),
    };
    let page = tab.map(|tab| run.page(Some(tab), 0)).transpose()?;
    let mut head = match &page {
        Some(page) => super::request_as(page, "POST", &url).await?,
        None => RequestHead {
            method: "POST".into(),
            url: url.clone(),
            protocol: "HTTP/1.1".into(),
            headers: Vec::new(),
        },
    };
    head.headers.extend([
        Header::new("Origin", crate::identity::origin_of(&url)),
        Header::new("Content-Type", parts.content_type()),
    ]);
    super::overrides::headers(&mut head, headers.unwrap_or_default(), &known)?;
    super::check_secrets(run, &known, &head, values.as_bytes())?;
    let (source, length) = parts.finish();
    let sent = super::transmit(
        run,
        head,
        Payload::Reader {
            source: Box::new(source),
            length,
        },
        page.as_ref().map(|page| page.place.context),
    )
    .await?;
    Ok(Some(Detail::Sent {
        ogma_history_id: sent,
        original: None,
    }))
}
