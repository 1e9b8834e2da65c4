//! Checkpoints: short signed texts that vouch for a journal's first `events` events.

use std::{fmt, path::Path, str::FromStr};

use ed25519_dalek::{Signature, Signer as _, SigningKey, VerifyingKey};

use crate::{Error, Result, Seq, Time, keys, record::Digest};

const TITLE: &str = "sakshi checkpoint 1";

/// The user's signing key.
#[derive(Clone)]
pub struct Signer(SigningKey);

impl Signer {
    /// Loads `signing.key` from the user's Sakshi folder, making it on first use.
    pub fn load(home: &Path) -> Result<Self> {
        Ok(Self(SigningKey::from_bytes(&keys::read_or_create_key(
            &home.join("signing.key"),
        )?)))
    }

    pub fn key(&self) -> SignerKey {
        SignerKey(self.0.verifying_key().to_bytes())
    }

    /// The signature in hex. A message must begin with a line that says what it is.
    pub fn sign(&self, message: &[u8]) -> String {
        hex::encode(self.0.sign(message).to_bytes())
    }

    pub(crate) fn checkpoint(&self, journal: &str, events: Seq, head: Digest) -> Checkpoint {
        let (journal, time) = (journal.to_owned(), Time::now().to_string());
        let mut checkpoint = Checkpoint {
            journal,
            events,
            head,
            time,
            signer: self.key(),
            signature: String::new(),
        };
        checkpoint.signature = self.sign(checkpoint.statement().as_bytes());
        checkpoint
    }
}

/// An Ed25519 public key, written in hex.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SignerKey([u8; 32]);

impl SignerKey {
    pub fn has_signed(&self, message: &[u8], signature: &str) -> bool {
        let mut bytes = [0; 64];
        hex::decode_to_slice(signature, &mut bytes).is_ok()
            && VerifyingKey::from_bytes(&self.0).is_ok_and(|key| {
                key.verify_strict(message, &Signature::from_bytes(&bytes))
                    .is_ok()
            })
    }
}

impl fmt::Display for SignerKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl serde::Serialize for SignerKey {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl FromStr for SignerKey {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut key = [0; 32];
        hex::decode_to_slice(text.trim(), &mut key)
            .map_err(|_| "a signer is 64 hex digits, as on a checkpoint's `signer` line")?;
        Ok(Self(key))
    }
}

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Checkpoint {
    pub journal: String,
    pub events: Seq,
    pub(crate) head: Digest,
    pub time: String,
    pub signer: SignerKey,
    signature: String,
}

impl Checkpoint {
    fn statement(&self) -> String {
        let Self {
            journal,
            events,
            head,
            time,
            signer,
            ..
        } = self;
        format!(
            "{TITLE}\njournal {journal}\nevents {events}\nhead {head}\ntime {time}\nsigner {signer}\n"
        )
    }

    /// The hash of the last event that it signs, in hex.
    pub fn head(&self) -> String {
        self.head.to_string()
    }

    pub fn is_authentic(&self) -> bool {
        self.signer
            .has_signed(self.statement().as_bytes(), &self.signature)
    }
}

impl fmt::Display for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}signature {}", self.statement(), self.signature)
    }
}

/// Checkpoints travel by mail and chat, so line ends, spacing and letter case are free.
impl FromStr for Checkpoint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}').to_lowercase();
        let mut words = text.split_whitespace();
        if !words.by_ref().take(3).eq(TITLE.split(' ')) {
            return Err(Error::BadCheckpoint(format!(
                "it does not start with `{TITLE}`"
            )));
        }
        let bad =
            |name: &str| Error::BadCheckpoint(format!("its `{name}` line is missing or damaged"));
        let mut field = |name: &str| {
            words
                .next()
                .filter(|word| *word == name)
                .and_then(|_| words.next())
                .ok_or_else(|| bad(name))
        };
        let checkpoint = Self {
            journal: field("journal")?.into(),
            events: field("events")?.parse().map_err(|_| bad("events"))?,
            head: Digest::parse(field("head")?).ok_or_else(|| bad("head"))?,
            time: field("time")?.to_uppercase(),
            signer: field("signer")?.parse().map_err(|_| bad("signer"))?,
            signature: field("signature")?.into(),
        };
        match words.next() {
            None => Ok(checkpoint),
            Some(_) => Err(Error::BadCheckpoint(
                "more text follows its signature; keep one checkpoint in a file".into(),
            )),
        }
    }
}
