//! One stored event: `hash (32) | envelope length (4, little-endian) | envelope (JSON) | sealed
//! payload`.

use std::{fmt, ops::Deref};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use serde_json::value::RawValue;
use strum::VariantNames;

use crate::{Error, FORMAT_VERSION, Kind, Result, Seq, upgrade::upgrade};

/// A BLAKE3 hash, written in hex.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Digest(pub [u8; 32]);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }

    /// What the first event names as its predecessor, which ties the chain to one journal.
    pub fn genesis(journal_id: &str) -> Self {
        Self::of(format!("sakshi journal {journal_id}").as_bytes())
    }

    pub fn parse(text: &str) -> Option<Self> {
        blake3::Hash::from_hex(text)
            .ok()
            .map(|hash| Self(hash.into()))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&blake3::Hash::from(self.0).to_hex())
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&blake3::Hash::from(self.0).to_hex())
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(<&str>::deserialize(deserializer)?)
            .ok_or_else(|| de::Error::custom("not a hash"))
    }
}

/// Microseconds since 1970, by the recorder's clock. Displays as RFC 3339.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Time(pub i64);

impl Time {
    pub fn now() -> Self {
        Self(jiff::Timestamp::now().as_microsecond())
    }

    pub fn millis_since(self, earlier: Self) -> f64 {
        self.0.saturating_sub(earlier.0) as f64 / 1000.0
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:.3}",
            jiff::Timestamp::from_microsecond(self.0).unwrap_or_default()
        )
    }
}

/// Where a chunk is stored, and the hash of its ciphertext.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct ChunkRef(pub u64, pub Digest);

/// The chained part of an event. `K` is [`Kind`], or raw JSON for a verifier that need not
/// understand it.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Envelope<K> {
    pub v: u32,
    pub seq: Seq,
    pub time: Time,
    pub event: K,
    /// In base64, sealed under the path key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The writer found the events before this one without its own commit signature. So its
    /// signatures, which cover them too, do not vouch for them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub resumed: bool,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub size: u64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub chunks: Vec<ChunkRef>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sealed: Option<Digest>,
    pub prev: Digest,
}

impl<K> Envelope<K> {
    pub fn holding<L>(self, event: L) -> Envelope<L> {
        Envelope {
            v: self.v,
            seq: self.seq,
            time: self.time,
            event,
            path: self.path,
            resumed: self.resumed,
            size: self.size,
            chunks: self.chunks,
            sealed: self.sealed,
            prev: self.prev,
        }
    }
}

fn is_zero(size: &u64) -> bool {
    *size == 0
}

/// A stored event, split but not yet trusted.
pub(crate) struct StoredEvent<'a> {
    pub hash: Digest,
    pub envelope: &'a [u8],
    pub sealed: &'a [u8],
}

impl<'a> StoredEvent<'a> {
    pub fn split(bytes: &'a [u8]) -> Option<Self> {
        let (hash, rest) = bytes.split_first_chunk::<32>()?;
        let (length, rest) = rest.split_first_chunk::<4>()?;
        let (envelope, sealed) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        Some(Self {
            hash: Digest(*hash),
            envelope,
            sealed,
        })
    }

    /// Splits an event whose envelope matches its hash, or says what is wrong with it.
    pub fn checked(bytes: &'a [u8]) -> Result<Self, &'static str> {
        let stored = Self::split(bytes).ok_or("it is cut short")?;
        if Digest::of(stored.envelope) != stored.hash {
            return Err("its envelope does not match its hash");
        }
        Ok(stored)
    }

    pub fn payload_hash(&self) -> Option<Digest> {
        (!self.sealed.is_empty()).then(|| Digest::of(self.sealed))
    }

    /// Replaces `out` with the stored form, and returns the event's hash.
    pub fn write(envelope: &Envelope<&Kind>, sealed: &[u8], out: &mut Vec<u8>) -> Digest {
        out.clear();
        out.extend([0; 36]);
        serde_json::to_writer(&mut *out, envelope).expect("an envelope is plain data");
        let (hash, length) = (Digest::of(&out[36..]), (out.len() - 36) as u32);
        out[..32].copy_from_slice(&hash.0);
        out[32..36].copy_from_slice(&length.to_le_bytes());
        out.extend(sealed);
        hash
    }
}

/// An event's path as the file has it.
#[derive(Clone, Debug)]
pub(crate) enum StoredPath {
    Sealed(String),
    /// Format 1 did not seal paths.
    Open(String),
}

/// An event's open part. Its path, payload and content are read through a [`crate::View`].
#[derive(Clone, Debug)]
pub struct Event {
    pub seq: Seq,
    pub time: Time,
    pub kind: Kind,
    /// The length of its content in bytes.
    pub size: u64,
    /// The format in which it was written.
    pub format: u32,
    pub(crate) path: Option<StoredPath>,
    pub(crate) chunks: Vec<ChunkRef>,
    pub(crate) sealed: Option<Digest>,
}

impl Event {
    /// Reads the event that is stored at `seq`, if it matches its hash and belongs there.
    pub(crate) fn read(seq: Seq, bytes: &[u8]) -> Result<Self> {
        let stored = StoredEvent::checked(bytes).map_err(|cause| Error::in_event(seq, cause))?;
        let event = match serde_json::from_slice::<Envelope<Kind>>(stored.envelope) {
            Ok(mut current) if current.v == FORMAT_VERSION => {
                let path = current.path.take().map(StoredPath::Sealed);
                Self::of(current, path)
            }
            _ => Self::understand(
                serde_json::from_slice::<Envelope<&RawValue>>(stored.envelope)
                    .map_err(|_| Error::in_event(seq, "its envelope cannot be read"))?,
            )?,
        };
        if event.seq != seq {
            return Err(Error::in_event(seq, "its place holds another event"));
        }
        Ok(event)
    }

    /// Reads the kind of an envelope that is whole, in whatever format it was written.
    pub(crate) fn understand(
        mut envelope: Envelope<impl Deref<Target = RawValue>>,
    ) -> Result<Self> {
        let path = envelope.path.take().map(StoredPath::Sealed);
        let json = envelope.event.get();
        let read = match envelope.v {
            FORMAT_VERSION => serde_json::from_str(json).map(|kind| (kind, path)),
            older @ ..FORMAT_VERSION => upgrade(older, json, path),
            newer => return Err(Error::NewerFormat(newer)),
        };
        let (kind, path) = read.map_err(|_| Error::UnknownEvent(envelope.seq))?;
        Ok(Self::of(envelope.holding(kind), path))
    }

    fn of(envelope: Envelope<Kind>, path: Option<StoredPath>) -> Self {
        Self {
            seq: envelope.seq,
            time: envelope.time,
            kind: envelope.event,
            size: envelope.size,
            format: envelope.v,
            path,
            chunks: envelope.chunks,
            sealed: envelope.sealed,
        }
    }

    pub fn has_payload(&self) -> bool {
        self.sealed.is_some()
    }
}

impl Kind {
    /// The name of every kind, as it is stored.
    pub const NAMES: &[&str] = Self::VARIANTS;
}

#[cfg(test)]
mod tests {
    use super::{Digest, Envelope, Kind, StoredEvent, Time};

    #[test]
    fn the_stored_form_is_pinned() {
        let kind = Kind::Response {
            exchange: crate::ExchangeId(7),
            status: 200,
        };
        let prev = Digest::genesis("00");
        let envelope = Envelope {
            v: 1,
            seq: 8,
            time: Time(5),
            event: &kind,
            path: None,
            resumed: false,
            size: 0,
            chunks: vec![],
            sealed: None,
            prev,
        };
        let mut stored = Vec::new();
        let hash = StoredEvent::write(&envelope, b"", &mut stored);
        let event = r#"{"response":{"exchange":"http_7","status":200}}"#;
        let json = format!(r#"{{"v":1,"seq":8,"time":5,"event":{event},"prev":"{prev}"}}"#);
        assert_eq!(
            stored,
            [
                &hash.0[..],
                &(json.len() as u32).to_le_bytes(),
                json.as_bytes()
            ]
            .concat()
        );
        assert_eq!(
            hash.to_string(),
            "05e3b54ad86139bd249292e6ebe9f4818b4494b1ad0487e30177c223de3708f0"
        );
    }
}
