//! `multipart/form-data` bodies as Chromium writes them, streamed from artifacts.

use std::io::{self, Cursor, Read};

use sakshi_journal::random_hex;

pub(crate) struct Multipart {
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

    /// The whole body, and its length.
    pub fn finish(mut self) -> (impl Read + Send + use<>, u64) {
        self.text(&[format!("--{}--\r\n", self.boundary).into()]);
        self.pieces.reverse();
        (ChainedReader(self.pieces), self.length)
    }

    pub fn into_bytes(self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.finish().0.read_to_end(&mut bytes).ok();
        bytes
    }
}

/// Readers in reverse order, read as one.
struct ChainedReader(Vec<Box<dyn Read + Send>>);

impl Read for ChainedReader {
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
