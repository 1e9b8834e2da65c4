//! `manifest.json`. Its first line holds the signature of all the lines after it, so no byte is
//! left free.

use std::io::{self, Write};

use aws_lc_rs::digest::{Context, SHA256};
use sakshi_journal::{Seq, Signer, SignerKey, TraceId};
use serde::{Deserialize, Serialize};

pub const FORMAT: &str = "sakshi-bundle/1";

/// Signed before the manifest, so that the signature cannot pass for one of anything else.
const TITLE: &str = "sakshi bundle 1\n";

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
    pub files: Vec<Listed>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Listed {
    pub name: String,
    pub size: u64,
    pub sha256: String,
}

impl Manifest {
    pub fn signed_by(&self, signer: &Signer) -> String {
        let json = format!("{:#}\n", serde_json::json!(self));
        let rest = json.trim_start_matches("{\n");
        format!(
            "{}\n{rest}",
            first_line(&signer.sign([TITLE, rest].concat().as_bytes()))
        )
    }

    /// The manifest and the key that signed it, or what is wrong with it.
    pub fn open(bytes: &[u8]) -> Result<(Self, SignerKey), String> {
        #[derive(Deserialize)]
        struct Seal {
            format: String,
            signer: String,
            signature: String,
        }
        let unreadable =
            |cause: serde_json::Error| format!("its manifest cannot be read ({cause})");
        let Seal {
            format,
            signer,
            signature,
        } = serde_json::from_slice(bytes).map_err(unreadable)?;
        if format != FORMAT {
            return Err(format!(
                "it claims the format {format:.40}, which a newer release of Sakshi may read"
            ));
        }
        let rest = bytes.strip_prefix((first_line(&signature.to_lowercase()) + "\n").as_bytes());
        match (signer.parse::<SignerKey>(), rest) {
            (Ok(key), Some(rest))
                if key.has_signed(&[TITLE.as_bytes(), rest].concat(), &signature) =>
            {
                Ok((serde_json::from_slice(bytes).map_err(unreadable)?, key))
            }
            _ => Err("manifest.json was changed: its signature does not hold".into()),
        }
    }
}

fn first_line(signature: &str) -> String {
    format!("{{ \"signature\": \"{signature}\",")
}

/// Measures and hashes what passes through it.
pub struct Tally<W> {
    out: W,
    hash: Context,
    size: u64,
}

impl<W> Tally<W> {
    pub fn new(out: W) -> Self {
        Self {
            out,
            hash: Context::new(&SHA256),
            size: 0,
        }
    }

    pub fn listed_as(self, name: &str) -> Listed {
        Listed {
            name: name.into(),
            size: self.size,
            sha256: hex::encode(self.hash.finish()),
        }
    }
}

impl<W: Write> Write for Tally<W> {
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
