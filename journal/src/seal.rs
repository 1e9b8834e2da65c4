//! Sealing: zstd, then XChaCha20-Poly1305 under the project's data key.

use std::cell::RefCell;

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use parking_lot::Mutex;
use serde::Serialize;
use zstd::{
    bulk::Compressor,
    zstd_safe::{DCtx, get_frame_content_size},
};

use crate::{
    Error, Kind, Result,
    cipher::Cipher,
    event::Digest,
    kind,
    model::{Launch, Permissions, ScopeRules},
};

/// Content is cut at multiples of this, so equal content gives equal chunks. A sealed chunk stays
/// just under 256 KiB, because redb rounds large values up to a power of two.
pub const CHUNK_BYTES: usize = 260_000;

/// Content up to this size travels inside the payload: a chunk would cost more than it could save.
const INLINE_BYTES: usize = 8 * 1024;

/// Part of the format: payloads are small and alike, so they are compressed against this text.
const DICTIONARY: &[u8] = include_bytes!("dictionary.txt");

thread_local! {
    static PAYLOAD_PACKER: RefCell<Compressor<'static>> =
        RefCell::new(Compressor::with_dictionary(1, DICTIONARY).expect("any text is a dictionary"));
    static CHUNK_PACKER: RefCell<Compressor<'static>> =
        RefCell::new(Compressor::new(1).expect("the level is valid"));
    static UNPACKER: RefCell<DCtx<'static>> = RefCell::new({
        let mut context = DCtx::create();
        context.load_dictionary(DICTIONARY).expect("any text is a dictionary");
        context
    });
}

/// An event that has not been appended yet.
pub struct Draft {
    kind: Kind,
    path: Option<String>,
    payload: Vec<u8>,
    content: Bytes,
}

impl From<Kind> for Draft {
    fn from(kind: Kind) -> Self {
        Self {
            kind,
            path: None,
            payload: Vec::new(),
            content: Bytes::new(),
        }
    }
}

impl Kind {
    /// This event with sealed content.
    pub fn holding(self, content: impl Into<Bytes>) -> Draft {
        Draft::from(self).holding(content)
    }
}

impl Draft {
    pub(crate) fn with_payload(kind: Kind, payload: &impl Serialize) -> Self {
        let json = serde_json::to_vec(payload).expect("payloads are plain data");
        Self {
            payload: if json == b"null" { Vec::new() } else { json },
            ..kind.into()
        }
    }

    /// A server's start. If a rule has a path, the whole rules are sealed as the event's path.
    pub fn started(scope: &ScopeRules, permissions: Permissions, launch: &Launch) -> Self {
        let started = kind::Started {
            version: env!("CARGO_PKG_VERSION").into(),
            scope: scope.without_paths(),
            permissions,
        };
        started.sealing(launch).with_paths_of(scope)
    }

    pub fn reloaded(scope: &ScopeRules, permissions: Permissions, launch: &Launch) -> Self {
        let reloaded = kind::Reloaded {
            version: env!("CARGO_PKG_VERSION").into(),
            scope: scope.without_paths(),
            permissions,
        };
        reloaded.sealing(launch).with_paths_of(scope)
    }

    fn with_paths_of(self, scope: &ScopeRules) -> Self {
        let has_paths = scope.without_paths() != *scope;
        Self {
            path: has_paths.then(|| serde_json::json!(scope).to_string()),
            ..self
        }
    }

    /// This event with the path of its URL, which is sealed under a key of its own.
    pub fn at_path(self, path: String) -> Self {
        Self {
            path: Some(path),
            ..self
        }
    }

    pub fn holding(self, content: impl Into<Bytes>) -> Self {
        Self {
            content: content.into(),
            ..self
        }
    }
}

/// A draft after sealing, which the caller's thread does so that the one writer need not.
pub(crate) struct Sealed {
    pub kind: Kind,
    pub path: Option<String>,
    pub size: u64,
    pub payload: Vec<u8>,
    pub payload_hash: Option<Digest>,
    pub chunks: Vec<SealedChunk>,
}

pub(crate) struct SealedChunk {
    /// A keyed hash of the plain bytes, by which an equal chunk is found.
    pub name: u128,
    /// The ciphertext and its hash, unless an equal chunk is known to be stored.
    pub fresh: Option<(Vec<u8>, Digest)>,
}

/// The names of some chunks that are durable. Sites serve the same files again and again, and
/// sealing one costs far more than naming it.
pub(crate) struct StoredNames(Mutex<Vec<Option<u128>>>);

impl StoredNames {
    const SLOTS: usize = 1 << 13;

    pub fn new() -> Self {
        Self(Mutex::new(vec![None; Self::SLOTS]))
    }

    pub fn remember(&self, name: u128) {
        self.0.lock()[name as usize % Self::SLOTS] = Some(name);
    }

    fn holds(&self, name: u128) -> bool {
        self.0.lock()[name as usize % Self::SLOTS] == Some(name)
    }
}

impl Sealed {
    /// Roughly the memory that it holds.
    pub fn weight(&self) -> usize {
        512 + self.payload.len()
            + self.path.as_ref().map_or(0, String::len)
            + self
                .chunks
                .iter()
                .flat_map(|chunk| &chunk.fresh)
                .map(|(bytes, _)| bytes.len())
                .sum::<usize>()
    }
}

/// The keys derived from a project's data key.
pub(crate) struct DataKey {
    cipher: Cipher,
    cache: Cipher,
    /// From which each journal gets its path key.
    paths: [u8; 32],
    chunk_names: [u8; 32],
    fingerprints: [u8; 32],
    /// Stored in the open, to tell a wrong key from a corrupt journal.
    pub check: [u8; 32],
    /// A shared lock on the key's file.
    _in_use: Option<std::fs::File>,
}

impl DataKey {
    pub fn new(key: &[u8; 32], lock: Option<std::fs::File>) -> Self {
        Self {
            _in_use: lock,
            cipher: Cipher(blake3::derive_key("sakshi 1 sealing", key)),
            cache: Cipher(blake3::derive_key("sakshi 2 cache", key)),
            paths: blake3::derive_key("sakshi 2 paths", key),
            chunk_names: blake3::derive_key("sakshi 1 chunk names", key),
            fingerprints: blake3::derive_key("sakshi 1 fingerprints", key),
            check: blake3::derive_key("sakshi 1 key check", key),
        }
    }

    pub fn fingerprint(&self, bytes: &[u8]) -> u64 {
        keyed(&self.fingerprints, bytes) as u64
    }

    pub fn chunk_name(&self, plain: &[u8]) -> u128 {
        keyed(&self.chunk_names, plain)
    }

    /// Journals may share a data key, and one that keeps its paths must not open the others'.
    pub fn path_key(&self, journal_id: &str) -> PathKey {
        PathKey(blake3::keyed_hash(&self.paths, journal_id.as_bytes()).into())
    }

    pub fn seal(&self, draft: Draft, path_key: &PathKey, stored: &StoredNames) -> Sealed {
        let Draft {
            kind,
            path,
            payload: json,
            content,
        } = draft;
        let inline_bytes = if content.len() <= INLINE_BYTES {
            content.len()
        } else {
            0
        };
        let (inline, chunked) = content.split_at(inline_bytes);
        let mut payload = Vec::new();
        if !json.is_empty() || !inline.is_empty() {
            let plain = [&(json.len() as u32).to_le_bytes()[..], &json, inline].concat();
            payload = PAYLOAD_PACKER.with_borrow_mut(|packer| seal(&self.cipher, packer, &plain));
        }
        let chunks = chunked.chunks(CHUNK_BYTES).map(|plain| {
            let name = self.chunk_name(plain);
            let fresh = (!stored.holds(name)).then(|| {
                let bytes =
                    CHUNK_PACKER.with_borrow_mut(|packer| seal(&self.cipher, packer, plain));
                let hash = Digest::of(&bytes);
                (bytes, hash)
            });
            SealedChunk { name, fresh }
        });
        Sealed {
            kind,
            path: path.map(|path| path_key.seal(&path)),
            size: content.len() as u64,
            payload_hash: (!payload.is_empty()).then(|| Digest::of(&payload)),
            payload,
            chunks: chunks.collect(),
        }
    }

    /// Opens a payload or a chunk.
    pub fn open(&self, sealed: &[u8]) -> Result<Vec<u8>> {
        open(&self.cipher, sealed)
    }

    pub fn seal_cache(&self, plain: &[u8]) -> Vec<u8> {
        CHUNK_PACKER.with_borrow_mut(|packer| seal(&self.cache, packer, plain))
    }

    pub fn open_cache(&self, sealed: &[u8]) -> Result<Vec<u8>> {
        open(&self.cache, sealed)
    }
}

/// Opens the paths of one journal, and nothing else.
#[derive(Clone, Copy)]
pub(crate) struct PathKey(pub [u8; 32]);

impl PathKey {
    fn seal(&self, path: &str) -> String {
        BASE64_STANDARD.encode(Cipher(self.0).encrypt(path.as_bytes()))
    }

    pub fn open(&self, sealed: &str) -> Result<String> {
        let sealed = BASE64_STANDARD
            .decode(sealed)
            .map_err(|_| does_not_open())?;
        let path = Cipher(self.0).decrypt(&sealed).ok_or_else(does_not_open)?;
        String::from_utf8(path).map_err(|_| does_not_open())
    }
}

fn seal(cipher: &Cipher, packer: &mut Compressor, plain: &[u8]) -> Vec<u8> {
    let packed = packer
        .compress(plain)
        .expect("compressing into memory cannot fail");
    cipher.encrypt(&packed)
}

fn open(cipher: &Cipher, sealed: &[u8]) -> Result<Vec<u8>> {
    let packed = cipher.decrypt(sealed).ok_or_else(does_not_open)?;
    let length = get_frame_content_size(&packed)
        .ok()
        .flatten()
        .ok_or_else(does_not_open)?;
    let mut plain = Vec::new();
    plain
        .try_reserve_exact(length as usize)
        .map_err(|_| does_not_open())?;
    UNPACKER
        .with_borrow_mut(|context| context.decompress(&mut plain, &packed))
        .map_err(|_| does_not_open())?;
    Ok(plain)
}

fn does_not_open() -> Error {
    Error::Corrupt("sealed bytes do not open with the data key".into())
}

/// An opened payload's JSON and inline content.
pub(crate) fn split_payload(plain: &[u8]) -> Result<(&[u8], &[u8])> {
    plain
        .split_first_chunk::<4>()
        .and_then(|(length, rest)| rest.split_at_checked(u32::from_le_bytes(*length) as usize))
        .ok_or_else(|| Error::Corrupt("a payload is cut short".into()))
}

fn keyed(key: &[u8; 32], bytes: &[u8]) -> u128 {
    let hash = blake3::keyed_hash(key, bytes);
    u128::from_le_bytes(*hash.as_bytes().first_chunk().expect("a hash has 32 bytes"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_dictionary_is_pinned_because_stored_payloads_need_it() {
        assert_eq!(
            blake3::hash(super::DICTIONARY).to_string(),
            "f0678889deec00c39e9cb45ca12f71b44471aa625032356f873b6e9da0e4b9e8"
        );
    }
}
