//! `manifest.json`. Its first line holds the signature of all the lines after it, so a change to
//! any byte of the file is detected.

use sakshi_journal::{FindingId, HashingWriter, ProvenRange, Seq, Signer, SignerKey, TraceId};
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
    /// Present if it holds only this finding, with its evidence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finding: Option<FindingId>,
    pub from: Seq,
    pub to: Seq,
    /// The hash of event `to`.
    pub head: String,
    /// The journal's length when the bundle was made, and the hash of that event.
    pub position: Seq,
    pub position_head: String,
    /// Cookies and tokens show.
    pub credentials_revealed: bool,
    /// Passwords and secret variables show too. Release 0.1 made no such bundles.
    #[serde(default)]
    pub unmasked: bool,
    /// What is masked, and what cannot be. Absent in a bundle of release 0.1.
    pub masking: Option<String>,
    /// Who signed the events themselves, which may be another than the bundle's signer, or nobody.
    /// Empty in a bundle of release 0.1.
    #[serde(default)]
    pub ranges: Vec<ProvenRange>,
    pub files: Vec<FileEntry>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct FileEntry {
    pub name: String,
    pub size: u64,
    pub sha256: String,
}

impl FileEntry {
    pub(super) fn of<W>(name: &str, written: HashingWriter<W>) -> Self {
        let (size, sha256) = written.finish();
        Self {
            name: name.into(),
            size,
            sha256,
        }
    }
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
