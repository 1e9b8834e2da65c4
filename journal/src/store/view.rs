//! A consistent reading of the journal up to one position.

use std::{
    ops::RangeInclusive,
    sync::{Arc, OnceLock},
};

use redb::ReadOnlyTable;

use super::{
    IndexCheck, Snapshot, Source, StoredIndex, index,
    recent::Recent,
    rows::Rows,
    verified::{FoldedIndex, Verified},
};
use crate::{
    Breach, Checkpoint, Error, Event, Fold, HasPayload, Integrity, Kind, Result, Seq,
    checkpoint::Title,
    event::{Digest, StoredEvent, StoredPath},
    model::ScopeRules,
    seal::{DataKey, PathKey, split_payload},
    verify::{Chain, Depth},
};

/// Cheap to clone. Every event, payload and chunk is checked against its hash as it is read.
///
/// In the writer's process, redb cannot reuse pages while one lives, so do not keep it for long.
#[derive(Clone)]
pub struct View {
    shared: Arc<Shared>,
    position: Seq,
}

struct Shared {
    contents: Contents,
    key: Option<Arc<DataKey>>,
    path_key: OnceLock<Option<PathKey>>,
    id: String,
    events: Recent<Event>,
    payloads: Recent<Vec<u8>>,
}

pub(super) struct Contents {
    source: Source,
    position: Seq,
    index: Index,
    state: Vec<u8>,
    damage: Option<Breach>,
    is_shredded: bool,
    /// What a whole check found, if one was made on opening.
    integrity: Option<Integrity>,
}

enum Index {
    Stored(ReadOnlyTable<u128, ()>),
    Folded(FoldedIndex),
}

impl Contents {
    pub fn stored(snapshot: Arc<Snapshot>) -> Result<Self> {
        Ok(Self {
            position: snapshot.last_event()?,
            index: Index::Stored(snapshot.transaction.open_table(index::INDEX)?),
            state: index::saved(&snapshot.transaction)?
                .unwrap_or_default()
                .state,
            source: Source::Fixed(snapshot),
            damage: None,
            is_shredded: false,
            integrity: None,
        })
    }

    pub fn verified(verified: &Verified, integrity: Option<Integrity>) -> Self {
        Self {
            source: verified.source(),
            position: verified.chain().position(),
            index: Index::Folded(verified.index()),
            state: verified.state(),
            damage: verified.chain().breach().cloned(),
            is_shredded: verified.chain().is_shredded(),
            integrity,
        }
    }

    pub fn is_shredded(&self) -> bool {
        self.is_shredded
    }
}

impl View {
    pub(super) fn new(contents: Contents, key: Option<Arc<DataKey>>, id: String) -> Self {
        Self {
            position: contents.position,
            shared: Arc::new(Shared {
                contents,
                key,
                path_key: OnceLock::new(),
                id,
                events: Recent::default(),
                payloads: Recent::default(),
            }),
        }
    }

    pub(crate) fn snapshot(&self) -> Result<Arc<Snapshot>> {
        self.shared.contents.source.snapshot()
    }

    /// What is wrong with the journal. The view ends before the first event that it concerns.
    pub fn damage(&self) -> Option<&Breach> {
        self.shared.contents.damage.as_ref()
    }

    pub fn journal_id(&self) -> &str {
        &self.shared.id
    }

    pub fn has_key(&self) -> bool {
        self.shared.key.is_some()
    }

    /// The last event that shows.
    pub fn position(&self) -> Seq {
        self.position
    }

    /// The journal as it stood at an earlier position. Only [`View::state`] does not go back with
    /// it.
    pub fn at(&self, position: Seq) -> Self {
        Self {
            shared: self.shared.clone(),
            position: position.min(self.position),
        }
    }

    /// The fold's state after the newest event.
    pub fn state(&self) -> &[u8] {
        &self.shared.contents.state
    }

    pub fn event(&self, seq: Seq) -> Result<Option<Event>> {
        if !(1..=self.position).contains(&seq) {
            return Ok(None);
        }
        let read = || self.snapshot()?.event(seq);
        let event = self.shared.events.get_or_read(seq, read, |_| true)?;
        Ok(Some(Event::clone(&event)))
    }

    /// An event that an index or another event names, and so must exist.
    pub fn known(&self, seq: Seq) -> Result<Event> {
        self.event(seq)?
            .ok_or_else(|| Error::in_event(seq, "it is missing"))
    }

    pub fn events(
        &self,
        range: RangeInclusive<Seq>,
    ) -> Result<Box<dyn DoubleEndedIterator<Item = Result<Event>> + Send>> {
        let range = self.clamp(range);
        let range = range.start.max(1).min(range.end)..range.end;
        Ok(match &self.shared.contents.source {
            Source::Fixed(snapshot) => Box::new(snapshot.events(range)?),
            // A cursor would hold its snapshot for as long as the reader stalls.
            Source::File(_) => {
                let view = self.clone();
                Box::new(range.map(move |seq| view.known(seq)))
            }
        })
    }

    /// The members of one of the fold's lists, in order.
    pub fn list(
        &self,
        list: u64,
        range: RangeInclusive<Seq>,
    ) -> Result<Box<dyn DoubleEndedIterator<Item = Result<Seq>> + Send>> {
        let range = self.clamp(range);
        let keys = index::key(list, range.start)..index::key(list, range.end);
        Ok(match &self.shared.contents.index {
            Index::Folded(index) => Box::new(index.keys(keys).map(|key| Ok(key as Seq))),
            Index::Stored(table) => {
                let rows = Rows::of(|| table.range_owned(keys))?;
                Box::new(rows.map(|row| Ok(row?.0.value() as Seq)))
            }
        })
    }

    /// Folds the events again, and compares the stored index with the result. Returns how many
    /// events and index entries there are too. `progress` gets the events done and their total.
    pub fn check_stored_index(
        &self,
        fold: &mut dyn Fold,
        progress: &mut dyn FnMut(Seq, Seq),
    ) -> Result<(StoredIndex, Seq, u64)> {
        if let Some(breach) = self.damage() {
            return Err(Error::Damaged(breach.clone()));
        }
        let mut check = IndexCheck::new(fold);
        for event in self.events(1..=self.position)? {
            let event = event?;
            check.add(&event);
            if event.seq.is_multiple_of(4096) {
                progress(event.seq, self.position);
            }
        }
        // A running server has taken its index further meanwhile.
        let snapshot = self.snapshot()?;
        let last = snapshot.last_event()?;
        for seq in self.position + 1..=last {
            check.add(&snapshot.event(seq)?);
        }
        Ok((check.compare(&snapshot), last, check.entries()))
    }

    /// Checks every event, chunk and signature up to this view's position. `progress` gets the
    /// events done and their total.
    pub fn verify(&self, progress: &mut dyn FnMut(Seq, Seq)) -> Result<Integrity> {
        let contents = &self.shared.contents;
        let mut integrity = match &contents.integrity {
            Some(known) => known.clone(),
            None => {
                let mut chain = Chain::new(self.journal_id(), Depth::Whole, None);
                chain.advance(&contents.source, self.position, &mut |_| {}, progress)?;
                chain.integrity()
            }
        };
        integrity.breach = integrity.breach.or_else(|| contents.damage.clone());
        Ok(integrity.within(1, self.position))
    }

    fn clamp(&self, range: RangeInclusive<Seq>) -> std::ops::Range<Seq> {
        let end = self.position.min(*range.end()).saturating_add(1);
        end.min(*range.start())..end
    }

    /// The path of an event's URL. It is absent if the event has none, or if the paths are sealed
    /// and their key is not at hand.
    pub fn path(&self, event: &Event) -> Result<Option<String>> {
        match &event.path {
            None => Ok(None),
            Some(StoredPath::Open(path)) => Ok(Some(path.clone())),
            Some(StoredPath::Sealed(path)) => self.path_key().map(|key| key.open(path)).transpose(),
        }
    }

    /// The rules of a `Started` or `Reloaded` event, with their paths if those can be read.
    pub fn scope(&self, event: &Event) -> Result<ScopeRules> {
        let (Kind::Started { scope, .. } | Kind::Reloaded { scope, .. }) = &event.kind else {
            return Err(misplaced(event));
        };
        match self.path(event)? {
            Some(whole) => serde_json::from_str(&whole).map_err(|_| misplaced(event)),
            None => Ok(scope.clone()),
        }
    }

    pub fn has_path_key(&self) -> bool {
        self.path_key().is_some()
    }

    /// From the data key, or else from a shredding that kept the paths.
    fn path_key(&self) -> Option<PathKey> {
        *self.shared.path_key.get_or_init(|| {
            if let Some(key) = &self.shared.key {
                return Some(key.path_key(self.journal_id()));
            }
            // Damage may hide the shredding from the view. A wrong key would open no path.
            let snapshot = self.snapshot().ok()?;
            let last = snapshot.event(snapshot.last_event().ok()?);
            let Kind::Shredded { path_key } = last.ok()?.kind else {
                return None;
            };
            let mut key = [0; 32];
            hex::decode_to_slice(path_key?, &mut key).ok()?;
            Some(PathKey(key))
        })
    }

    /// The sealed payload of an event of the kind `K`.
    pub fn payload<K: HasPayload>(&self, event: &Event) -> Result<K::Payload> {
        if !K::is(&event.kind) {
            return Err(misplaced(event));
        }
        let plain = self.unseal(event)?;
        let json = split_payload(&plain)?.0;
        serde_json::from_slice(if json.is_empty() { b"null" } else { json }).map_err(|error| {
            Error::Corrupt(format!(
                "the payload of event {} cannot be read ({error})",
                event.seq
            ))
        })
    }

    /// The sealed payload as it is stored. It is empty if there is none.
    pub fn payload_json(&self, event: &Event) -> Result<String> {
        Ok(String::from_utf8_lossy(split_payload(&self.unseal(event)?)?.0).into())
    }

    pub fn content(&self, event: &Event) -> Result<Vec<u8>> {
        if event.size == 0 {
            return Ok(Vec::new());
        }
        if event.chunks.is_empty() {
            return Ok(split_payload(&self.unseal(event)?)?.1.to_vec());
        }
        self.chunked_content(event)
            .map_err(Error::naming(event.seq))
    }

    fn chunked_content(&self, event: &Event) -> Result<Vec<u8>> {
        let key = self.key()?;
        let mut content = Vec::new();
        for chunk in &event.chunks {
            content.extend(
                self.snapshot()?
                    .with_chunk(*chunk, |sealed| key.open(sealed))??,
            );
        }
        Ok(content)
    }

    fn unseal(&self, event: &Event) -> Result<Arc<Vec<u8>>> {
        const KEPT_BYTES: usize = 16 << 10;
        if event.sealed.is_none() {
            return Ok(vec![0; 4].into());
        }
        let key = self.key()?;
        let open = |bytes: &[u8]| match StoredEvent::split(bytes) {
            Some(stored) if stored.payload_hash() == event.sealed => key.open(stored.sealed),
            _ => Err(Error::in_event(event.seq, "its sealed payload was changed")),
        };
        let read = || self.snapshot()?.with_known(event.seq, open);
        self.shared
            .payloads
            .get_or_read(event.seq, read, |plain| plain.len() <= KEPT_BYTES)
    }

    fn key(&self) -> Result<&DataKey> {
        self.shared.key.as_deref().ok_or(Error::Sealed)
    }

    /// A keyed hash: equal values look equal within a project, and cannot be guessed from outside
    /// it.
    pub fn fingerprint(&self, bytes: &[u8]) -> u64 {
        self.shared
            .key
            .as_ref()
            .map_or(0, |key| key.fingerprint(bytes))
    }

    /// The head of the chain as of this event, in hex.
    pub fn head_at(&self, seq: Seq) -> Result<String> {
        Ok(self.hash_at(seq)?.to_string())
    }

    pub(crate) fn hash_at(&self, seq: Seq) -> Result<Digest> {
        self.snapshot()?.with_known(seq, |bytes| {
            let stored =
                StoredEvent::checked(bytes).map_err(|cause| Error::in_event(seq, cause))?;
            Ok(stored.hash)
        })
    }

    pub fn latest_checkpoint(&self) -> Result<Option<Checkpoint>> {
        let Some((events, text)) = self.snapshot()?.checkpoint_up_to(self.position)? else {
            return Ok(None);
        };
        let head = self.hash_at(events)?;
        let checkpoint = Checkpoint::from_stored(Title::Checkpoint, &text)
            .filter(|read| read.head == head && read.is_authentic());
        let damaged = || Error::Corrupt(format!("the signature at event {events} is damaged"));
        checkpoint.map(Some).ok_or_else(damaged)
    }

    pub fn is_shredded(&self) -> Result<bool> {
        Ok(self
            .event(self.position)?
            .is_some_and(|event| matches!(event.kind, Kind::Shredded { .. })))
    }
}

fn misplaced(event: &Event) -> Error {
    Error::Corrupt(format!("event {} is not of the expected kind", event.seq))
}
