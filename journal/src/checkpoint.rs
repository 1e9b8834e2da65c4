//! Checkpoints: short signed texts that vouch for a journal's first `events` events.

use std::{fmt, path::Path, str::FromStr};

use ed25519_dalek::{Signature, Signer as _, SigningKey, VerifyingKey};

use crate::{Error, Result, Seq, Time, event::Digest, keys};

const KEY_FILE: &str = "signing.key";

/// The first line of a signed text, which keeps one sort from passing for the other.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub(crate) enum Title {
    /// Signs only what is durable, so it can be handed to someone else.
    #[strum(to_string = "sakshi checkpoint 1")]
    Checkpoint,
    /// Written with the events that it signs, so that a crash leaves none unsigned. It never leaves
    /// the file: if its commit were lost, it would accuse an honest journal.
    #[strum(to_string = "sakshi commit 1")]
    Commit,
}

/// The user's signing key.
#[derive(Clone)]
pub struct Signer(SigningKey);

impl Signer {
    /// Loads `signing.key` from the user's Sakshi folder, making it on first use.
    pub fn load(home: &Path) -> Result<Self> {
        Ok(Self(SigningKey::from_bytes(&keys::read_or_create_key(
            &home.join(KEY_FILE),
        )?)))
    }

    /// Loads the key if this user has one.
    pub fn find(home: &Path) -> Result<Option<Self>> {
        let seed = keys::read_key(&home.join(KEY_FILE))?;
        Ok(seed.map(|seed| Self(SigningKey::from_bytes(&seed))))
    }

    /// A key that is stored nowhere, and so is nobody's word.
    pub fn disposable() -> Self {
        Self(SigningKey::from_bytes(&keys::random()))
    }

    pub fn key(&self) -> SignerKey {
        SignerKey(self.0.verifying_key().to_bytes())
    }

    /// The signature in hex. A message must begin with a line that says what it is.
    pub fn sign(&self, message: &[u8]) -> String {
        hex::encode(self.0.sign(message).to_bytes())
    }

    pub(crate) fn sign_head(
        &self,
        title: Title,
        journal: &str,
        events: Seq,
        head: Digest,
    ) -> Checkpoint {
        let mut checkpoint = Checkpoint {
            title,
            journal: journal.into(),
            events,
            head,
            time: Time::now().to_string(),
            signer: self.key(),
            signature: String::new(),
        };
        checkpoint.signature = self.sign(checkpoint.statement().as_bytes());
        checkpoint
    }
}

/// An Ed25519 public key, written in hex.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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

impl<'de> serde::Deserialize<'de> for SignerKey {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(serde::de::Error::custom)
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
    #[serde(skip)]
    title: Title,
    pub journal: String,
    pub events: Seq,
    pub(crate) head: Digest,
    pub time: String,
    pub signer: SignerKey,
    signature: String,
}

impl Checkpoint {
    /// Reads a text exactly as the writer stores it.
    pub(crate) fn from_stored(title: Title, stored: &[u8]) -> Option<Self> {
        let text = std::str::from_utf8(stored).ok()?;
        let fields = text
            .strip_prefix(&title.to_string())?
            .replace([' ', '\n'], "");
        let read = Self::from_fields(title, &fields).ok()?;
        (read.to_string() == text).then_some(read)
    }

    /// Reads what follows the title, with no white space in it. Fails with the name of a field.
    fn from_fields(title: Title, fields: &str) -> Result<Self, &'static str> {
        let mut rest = fields.strip_prefix("journal").ok_or("journal")?;
        let mut up_to = |next: &'static str| {
            let (value, after) = rest.split_once(next).ok_or(next)?;
            rest = after;
            Ok::<_, &'static str>(value)
        };
        Ok(Self {
            title,
            journal: up_to("events")?.into(),
            events: up_to("head")?.parse().map_err(|_| "events")?,
            head: Digest::parse(up_to("time")?).ok_or("head")?,
            time: up_to("signer")?.to_uppercase(),
            signer: up_to("signature")?.parse().map_err(|_| "signer")?,
            signature: rest
                .get(..2 * Signature::BYTE_SIZE)
                .filter(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()))
                .ok_or("signature")?
                .into(),
        })
    }

    fn statement(&self) -> String {
        format!(
            "{}\njournal {}\nevents {}\nhead {}\ntime {}\nsigner {}\n",
            self.title, self.journal, self.events, self.head, self.time, self.signer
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

/// Finds the checkpoint in a text, as it comes back from mail or chat: quoted, wrapped, in any
/// letter case, and with other text around it. The signature tells whether it was read rightly.
impl FromStr for Checkpoint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let title = Title::Checkpoint;
        let text = without_layout(text);
        let mut found: Option<Self> = None;
        for fields in text.split(&without_layout(&title.to_string())).skip(1) {
            // The text around it may speak of a checkpoint too.
            if !fields.starts_with("journal") {
                continue;
            }
            let read = Self::from_fields(title, fields).map_err(|name| {
                Error::BadCheckpoint(format!("its `{name}` line is missing or damaged"))
            })?;
            if found.as_ref().is_some_and(|earlier| *earlier != read) {
                let cause = "it holds several different ones, so keep only the newest";
                return Err(Error::BadCheckpoint(cause.into()));
            }
            found = Some(read);
        }
        found.ok_or_else(|| {
            Error::BadCheckpoint(format!(
                "it has no line `{title}` with a `journal` line after it"
            ))
        })
    }
}

/// Only the characters that a checkpoint's words are made of, in lower case.
fn without_layout(text: &str) -> String {
    /// White space and quote marks, as quoted-printable, HTML and JSON spell them.
    const SPELLED: [&str; 10] = [
        "=20", "=09", "=0d", "=0a", "=c2=a0", "=3e", "&gt;", "&nbsp;", "\\r", "\\n",
    ];
    let mut text = without_tags(text).to_ascii_lowercase();
    for spelling in SPELLED {
        text = text.replace(spelling, "");
    }
    text.retain(|character| character.is_ascii_alphanumeric() || "-:.".contains(character));
    text
}

/// Drops what stands between `<` and `>` on one line, as HTML's tags do.
fn without_tags(text: &str) -> String {
    let mut pieces = text.split('<');
    let mut plain = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        plain += match piece.split_once('>') {
            Some((tag, after)) if !tag.contains('\n') => after,
            _ => piece,
        };
    }
    plain
}
