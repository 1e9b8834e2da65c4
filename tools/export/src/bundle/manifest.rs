//! `manifest.json`. Its first line holds the signature of all the lines after it, so a change to
//! any byte of the file is detected.

use std::io::{self, Write};

use aws_lc_rs::digest::{Context, SHA256};
use sakshi_journal::{Seq, Signer, SignerKey, TraceId};
use serde::{Deserialize, Serialize};

use super::Flaw;

pub const FORMAT: &str = "sakshi-bundle/1";

/// Precedes the signed bytes, so that the signature is valid for nothing but a manifest.
const SIGNATURE_DOMAIN: &str = "sakshi bundle 1\n";

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format: String,
    /// The release of Sakshi that rebuilds the same bytes.
    pub version: String,
    pub signer: String,
    pub journal: String,
    /// Absent for the whole project.
    pub trace: Option<TraceId>,
    pub from: Seq,
    pub to: Seq,
    /// The hash of event `to`.
    pub head: String,
    /// The journal's length when the bundle was made, and the hash of that event.
    pub position: Seq,
    pub position_head: String,
    pub credentials_revealed: bool,
    pub files: Vec<FileEntry>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct FileEntry {
    pub name: String,
    pub size: u64,
    pub sha256: String,
}

impl Manifest {
    pub(super) fn to_signed_json(&self, signer: &Signer) -> String {
        let json = format!("{:#}\n", serde_json::json!(self));
        let rest = json.trim_start_matches("{\n");
        format!(
            "{}\n{rest}",
            first_line(&signer.sign([SIGNATURE_DOMAIN, rest].concat().as_bytes()))
        )
    }

    /// Checks the signature, and returns the manifest with the key that signed it.
    pub(super) fn from_signed_json(bytes: &[u8]) -> Result<(Self, SignerKey), Flaw> {
        #[derive(Deserialize)]
        struct SignatureFields {
            format: String,
            signer: String,
            signature: String,
        }
        let SignatureFields {
            format,
            signer,
            signature,
        } = serde_json::from_slice(bytes)?;
        if format != FORMAT {
            return Err(Flaw::UnknownFormat(format));
        }
        let rest = bytes.strip_prefix((first_line(&signature.to_lowercase()) + "\n").as_bytes());
        match (signer.parse::<SignerKey>(), rest) {
            (Ok(key), Some(rest))
                if key.has_signed(&[SIGNATURE_DOMAIN.as_bytes(), rest].concat(), &signature) =>
            {
                Ok((serde_json::from_slice(bytes)?, key))
            }
            _ => Err(Flaw::BadSignature),
        }
    }
}

fn first_line(signature: &str) -> String {
    format!("{{ \"signature\": \"{signature}\",")
}

/// Measures and hashes what passes through it.
pub struct HashingWriter<W> {
    out: W,
    hash: Context,
    size: u64,
}

impl<W> HashingWriter<W> {
    pub fn new(out: W) -> Self {
        Self {
            out,
            hash: Context::new(&SHA256),
            size: 0,
        }
    }

    pub fn into_entry(self, name: &str) -> FileEntry {
        FileEntry {
            name: name.into(),
            size: self.size,
            sha256: hex::encode(self.hash.finish()),
        }
    }
}

impl<W: Write> Write for HashingWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.out.write(bytes)?;
        self.hash.update(&bytes[..length]);
        self.size += length as u64;
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
