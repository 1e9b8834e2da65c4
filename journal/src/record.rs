//! One stored event: `hash (32) | envelope length (4, little-endian) | envelope (JSON) | sealed
//! payload`.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{Error, FORMAT_VERSION, Kind, Result, Seq};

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
    /// The first event that a writer adds to a journal that already had some. The writer's
    /// signatures cover the earlier events too, but it has only found those, not seen them happen.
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

fn is_zero(size: &u64) -> bool {
    *size == 0
}

/// A stored event, split but not yet trusted.
pub(crate) struct Record<'a> {
    pub hash: Digest,
    pub envelope: &'a [u8],
    pub sealed: &'a [u8],
}

impl<'a> Record<'a> {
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

/// An event's open part. Its payload and content are read through a [`crate::View`].
#[derive(Clone, Debug)]
pub struct Event {
    pub seq: Seq,
    pub time: Time,
    pub kind: Kind,
    /// The length of its content in bytes.
    pub size: u64,
    pub(crate) chunks: Vec<ChunkRef>,
    pub(crate) sealed: bool,
}

impl Event {
    pub(crate) fn read(seq: Seq, bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            v: u32,
        }
        let damaged =
            |why: &dyn fmt::Display| Error::Corrupt(format!("event {seq} cannot be read ({why})"));
        let record = Record::split(bytes).ok_or_else(|| damaged(&"it is cut short"))?;
        match serde_json::from_slice::<Envelope<Kind>>(record.envelope) {
            Ok(Envelope {
                v: ..=FORMAT_VERSION,
                time,
                event: kind,
                size,
                chunks,
                sealed,
                ..
            }) => Ok(Self {
                seq,
                time,
                kind,
                size,
                chunks,
                sealed: sealed.is_some(),
            }),
            Ok(Envelope { v, .. }) => Err(Error::NewerFormat(v)),
            Err(error) => Err(match serde_json::from_slice(record.envelope) {
                Ok(Version { v }) if v > FORMAT_VERSION => Error::NewerFormat(v),
                _ => damaged(&error),
            }),
        }
    }

    pub fn has_payload(&self) -> bool {
        self.sealed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
            resumed: false,
            size: 0,
            chunks: vec![],
            sealed: None,
            prev,
        };
        let mut stored = Vec::new();
        let hash = Record::write(&envelope, b"", &mut stored);
        let json = format!(
            r#"{{"v":1,"seq":8,"time":5,"event":{{"response":{{"exchange":"http_7","status":200}}}},"prev":"{prev}"}}"#
        );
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
