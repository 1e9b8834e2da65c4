//! The walk along the chain of events, and the signatures that it meets.

use std::collections::{BTreeMap, HashMap};

use serde_json::value::RawValue;

use super::{Breach, Depth, Integrity, Proof, ProvenRange};
use crate::{
    Checkpoint, Error, FORMAT_VERSION, Result, Seq, SignerKey,
    checkpoint::Title,
    event::{ChunkRef, Digest, Envelope, StoredEvent},
    store::{Snapshot, Source, read_format},
};

/// Content that many events share is hashed once, as long as it stays among this many chunks.
const REMEMBERED_CHUNKS: usize = 1 << 14;

/// From this format on, every commit is signed.
const SIGNED_COMMITS_FORMAT: u32 = 2;

/// Gets each event that follows from the one before. Its signature has not been reached yet.
pub(crate) type Visit<'a> = &'a mut dyn FnMut(Envelope<&RawValue>);

/// How far a journal has been verified. It can be taken further as the journal grows.
pub(crate) struct Chain {
    journal: String,
    depth: Depth,
    kept: Option<Checkpoint>,
    /// The last event that passed, its hash and its format.
    seq: Seq,
    head: Digest,
    format: u32,
    shredded: bool,
    /// The last event that the file claims to hold.
    stored: Seq,
    ranges: Vec<ProvenRange>,
    checked_chunks: HashMap<u64, Digest>,
    /// Damage that is in no event, and so does not end the walk.
    flaw: Option<String>,
    breach: Option<Breach>,
}

/// The end of the journal, read at one moment since a writer may be adding to it.
struct End {
    format: u32,
    /// Absent if damage hides it.
    last_event: Option<Seq>,
    last_checkpoint: Option<(Seq, Vec<u8>)>,
    commit_signatures: BTreeMap<Seq, Vec<u8>>,
}

enum Stop {
    Breach(Breach),
    Error(Error),
}

fn breach(event: Seq, cause: impl Into<String>) -> Stop {
    Stop::Breach(Breach::at(event, cause))
}

impl Chain {
    pub fn new(journal: &str, depth: Depth, kept: Option<&Checkpoint>) -> Self {
        Self {
            journal: journal.into(),
            depth,
            kept: kept.cloned(),
            seq: 0,
            head: Digest::genesis(journal),
            format: 1,
            shredded: false,
            stored: 0,
            ranges: Vec::new(),
            checked_chunks: HashMap::new(),
            flaw: None,
            breach: None,
        }
    }

    /// The last event that verifies.
    pub fn position(&self) -> Seq {
        self.breach
            .as_ref()
            .map_or(self.seq, |breach| breach.intact)
    }

    pub fn breach(&self) -> Option<&Breach> {
        self.breach.as_ref()
    }

    pub fn is_shredded(&self) -> bool {
        self.shredded
    }

    pub fn last_signer(&self) -> Option<SignerKey> {
        self.ranges.iter().rev().find_map(|range| range.signer)
    }

    pub fn integrity(&self) -> Integrity {
        let mut ranges = self.ranges.clone();
        if self.covered() < self.position() {
            ranges.push(ProvenRange {
                from: self.covered() + 1,
                to: self.position(),
                proof: Proof::Unsigned,
                signer: None,
            });
        }
        Integrity {
            journal: self.journal.clone(),
            events: self.stored,
            ranges,
            shredded: self.shredded,
            breach: self.breach.clone(),
        }
    }

    pub fn note_flaw(&mut self, cause: String) {
        self.flaw.get_or_insert(cause);
    }

    /// Walks on to the first signature at or after `goal`, or to the journal's end or a breach.
    pub fn advance(
        &mut self,
        source: &Source,
        goal: Seq,
        visit: Visit,
        progress: &mut dyn FnMut(Seq, Seq),
    ) -> Result<()> {
        self.breach = match self.walk(source, goal, visit, progress) {
            Ok(()) => self
                .flaw
                .as_ref()
                .map(|flaw| Breach::beside_events(self.seq, flaw)),
            Err(Stop::Breach(breach)) => Some(breach),
            Err(Stop::Error(error)) => return Err(error),
        };
        self.shredded &= self.position() == self.seq;
        Ok(())
    }

    fn walk(
        &mut self,
        source: &Source,
        goal: Seq,
        visit: Visit,
        progress: &mut dyn FnMut(Seq, Seq),
    ) -> Result<(), Stop> {
        let end = self.read_end(source)?;
        self.stored = end.last_event.unwrap_or(0);
        if let Some(cause) = self.kept.as_ref().and_then(|kept| self.fault_of(kept)) {
            let cause = format!("the kept checkpoint {cause}");
            return Err(Stop::Breach(Breach::beside_events(0, cause)));
        }
        let mut checkpoint = self.next_checkpoint(source)?;
        while self.covered() < goal && end.last_event.is_none_or(|last| self.seq < last) {
            self.next_event(source, end.format, visit)?;
            if let Some((_, text)) = checkpoint.take_if(|(events, _)| *events <= self.seq) {
                let is_last = end
                    .last_checkpoint
                    .as_ref()
                    .is_none_or(|last| last.0 <= self.seq);
                self.signature(Title::Checkpoint, &text, is_last)?;
                checkpoint = self.next_checkpoint(source)?;
            }
            if let Some(text) = end.commit_signatures.get(&self.seq) {
                self.signature(Title::Commit, text, true)?;
            }
            self.match_kept()?;
            if self.seq.is_multiple_of(4096) {
                progress(self.seq, self.stored);
            }
        }
        if self.covered() < goal {
            self.check_end(&end)?;
        }
        Ok(())
    }

    fn read_end(&mut self, source: &Source) -> Result<End, Stop> {
        let snapshot = &mut source.newest().map_err(Stop::Error)?;
        let format = source.read_or_renew(snapshot, |tables| read_format(&tables.transaction));
        let last_event = source.read_or_renew(snapshot, Snapshot::last_event);
        let checkpoint = source.read_or_renew(snapshot, |tables| tables.checkpoint_up_to(Seq::MAX));
        let signatures = source.read_or_renew(snapshot, Snapshot::commit_signatures);
        Ok(End {
            format: format.unwrap_or(FORMAT_VERSION),
            last_event: self.despite_damage(last_event.map(Some))?,
            last_checkpoint: self.despite_damage(checkpoint)?,
            commit_signatures: self.despite_damage(signatures)?,
        })
    }

    fn next_checkpoint(&mut self, source: &Source) -> Result<Option<(Seq, Vec<u8>)>, Stop> {
        let snapshot = &mut source.snapshot().map_err(Stop::Error)?;
        let next = source.read_or_renew(snapshot, |tables| tables.checkpoint_after(self.seq));
        self.despite_damage(next)
    }

    fn despite_damage<T: Default>(&mut self, read: Result<T>) -> Result<T, Stop> {
        match read {
            Err(Error::Corrupt(cause)) => {
                self.note_flaw(format!("a table cannot be read ({cause})"));
                Ok(T::default())
            }
            read => read.map_err(Stop::Error),
        }
    }

    fn next_event(&mut self, source: &Source, format: u32, visit: Visit) -> Result<(), Stop> {
        let seq = self.seq + 1;
        let snapshot = source.snapshot().map_err(Stop::Error)?;
        match snapshot.with_event(seq, |bytes| self.event(&snapshot, bytes, format, visit)) {
            Ok(Some(checked)) => checked,
            Ok(None) => Err(breach(seq, "it is missing")),
            Err(Error::Corrupt(_)) => Err(breach(seq, "its page of the file is damaged")),
            Err(error) => Err(Stop::Error(error)),
        }
    }

    fn event(
        &mut self,
        snapshot: &Snapshot,
        bytes: &[u8],
        journal_format: u32,
        visit: Visit,
    ) -> Result<(), Stop> {
        let seq = self.seq + 1;
        let stored = StoredEvent::checked(bytes).map_err(|cause| breach(seq, cause))?;
        let envelope: Envelope<&RawValue> = serde_json::from_slice(stored.envelope)
            .map_err(|_| breach(seq, "its envelope cannot be read"))?;
        // A newer writer raises the journal's format first, so this is no reason to upgrade.
        if !(self.format..=journal_format).contains(&envelope.v) {
            let cause = format!("it claims format {}, which cannot stand here", envelope.v);
            return Err(breach(seq, cause));
        }
        if envelope.seq != seq {
            return Err(breach(
                seq,
                format!("its place holds event {}", envelope.seq),
            ));
        }
        if envelope.prev != self.head {
            // This event is whole, so the suspect is the one before, unless that one is signed.
            return Err(if self.covered() == self.seq {
                breach(seq, "it does not follow from the signed events before it")
            } else {
                breach(
                    self.seq,
                    format!("it is not the event that event {seq} was chained to"),
                )
            });
        }
        if envelope.sealed != stored.payload_hash() {
            return Err(breach(seq, "its sealed payload was changed"));
        }
        if self.depth == Depth::Whole {
            for chunk in &envelope.chunks {
                self.chunk(snapshot, *chunk)?;
            }
        }
        if envelope.resumed {
            self.require_signature()?;
            self.cover(Proof::Unproven, None);
        }
        self.shredded = envelope.event.get().starts_with(r#"{"shredded":"#);
        self.seq = seq;
        self.head = stored.hash;
        self.format = envelope.v;
        self.stored = self.stored.max(seq);
        visit(envelope);
        Ok(())
    }

    fn chunk(&mut self, snapshot: &Snapshot, chunk: ChunkRef) -> Result<(), Stop> {
        let ChunkRef(number, hash) = chunk;
        if self.checked_chunks.get(&number) == Some(&hash) {
            return Ok(());
        }
        match snapshot.with_chunk(chunk, |_| ()) {
            Ok(()) => {}
            Err(Error::Corrupt(cause)) => return Err(breach(self.seq + 1, cause)),
            Err(error) => return Err(Stop::Error(error)),
        }
        if self.checked_chunks.len() == REMEMBERED_CHUNKS {
            self.checked_chunks.clear();
        }
        self.checked_chunks.insert(number, hash);
        Ok(())
    }

    /// Takes in what is stored as a signature of the events so far. One that is itself damaged
    /// condemns no event, since a later one may cover them.
    fn signature(&mut self, title: Title, text: &[u8], is_last: bool) -> Result<(), Stop> {
        let to = self.seq;
        let must_hold = is_last || self.depth == Depth::Whole;
        let signature = Checkpoint::from_stored(title, text)
            .filter(|read| read.events == to && read.journal == self.journal)
            .filter(|read| !must_hold || read.is_authentic());
        match signature {
            None => self.note_flaw(format!("the signature at event {to} is damaged")),
            Some(good) if good.head == self.head => self.cover(Proof::Signed, Some(good.signer)),
            Some(_) => {
                // If another signature of this same event held, the two contradict each other.
                let from = if self.covered() < to {
                    self.covered() + 1
                } else {
                    1
                };
                self.ranges.retain(|range| range.to < from);
                let cause = format!(
                    "events {from} to {to} are not those that were signed: one of them was \
                     changed, and the chain after it was rebuilt"
                );
                return Err(breach(from, cause));
            }
        }
        Ok(())
    }

    fn match_kept(&mut self) -> Result<(), Stop> {
        let Some(kept) = self.kept.take_if(|kept| kept.events == self.seq) else {
            return Ok(());
        };
        if kept.head != self.head {
            self.ranges.clear();
            let cause = format!(
                "events 1 to {} are not those that the kept checkpoint signs",
                self.seq
            );
            return Err(breach(1, cause));
        }
        self.cover(Proof::Signed, Some(kept.signer));
        // Each range keeps its own signer: the kept checkpoint's may only have found those events.
        for range in &mut self.ranges {
            if range.proof == Proof::Signed {
                range.proof = Proof::Matched;
            }
        }
        Ok(())
    }

    fn check_end(&mut self, end: &End) -> Result<(), Stop> {
        let mut promised = self.kept.as_ref().map_or(0, |kept| kept.events);
        let last_checkpoint = end
            .last_checkpoint
            .as_ref()
            .map(|(events, text)| (events, text));
        for (title, row) in [
            (Title::Checkpoint, last_checkpoint),
            (Title::Commit, end.commit_signatures.last_key_value()),
        ] {
            let Some((_, text)) = row.filter(|(events, _)| **events > self.seq) else {
                continue;
            };
            match Checkpoint::from_stored(title, text) {
                Some(read) if read.events > self.seq && self.fault_of(&read).is_none() => {
                    promised = promised.max(read.events);
                }
                _ => self.note_flaw("the last signature is damaged".into()),
            }
        }
        if promised > self.seq {
            let cause = format!(
                "the journal ends at event {}, but a signature covers {promised} events",
                self.seq
            );
            return Err(breach(self.seq + 1, cause));
        }
        if end.last_event.is_some_and(|last| last < self.seq) {
            return Err(breach(self.stored + 1, "it has gone from the file"));
        }
        self.require_signature()
    }

    /// Where a writer stopped, its last commit must be signed, unless it wrote format 1.
    fn require_signature(&self) -> Result<(), Stop> {
        let from = self.covered() + 1;
        if from > self.seq || self.format < SIGNED_COMMITS_FORMAT {
            return Ok(());
        }
        let cause = format!(
            "the signature of events {from} to {} is gone or damaged",
            self.seq
        );
        Err(breach(from, cause))
    }

    fn fault_of(&self, checkpoint: &Checkpoint) -> Option<&'static str> {
        if !checkpoint.is_authentic() {
            Some("has a bad signature")
        } else if checkpoint.journal != self.journal {
            Some("is of another journal")
        } else {
            None
        }
    }

    /// The last event that is in a range.
    fn covered(&self) -> Seq {
        self.ranges.last().map_or(0, |range| range.to)
    }

    /// Puts the events since the last range into one.
    fn cover(&mut self, proof: Proof, signer: Option<SignerKey>) {
        let from = self.covered() + 1;
        let to = self.seq;
        match self.ranges.last_mut() {
            _ if from > to => {}
            Some(last) if last.proof == proof && last.signer == signer => last.to = to,
            _ => self.ranges.push(ProvenRange {
                from,
                to,
                proof,
                signer,
            }),
        }
    }
}
