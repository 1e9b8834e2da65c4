//! The journal's guarantees, and the fixtures that they share.

mod backups;
mod commands;
mod damage;
mod disk;
mod faults;
mod indexes;
mod neighbours;
mod opening;
mod parsers;
mod sealing;
mod signing;
mod tampering;

use std::{collections::BTreeMap, fs, path::PathBuf};

use proptest::test_runner::{Config, RngSeed};
use redb::{ReadableTable, TableDefinition, WriteTransaction};

use crate::{
    Checkpoint, Draft, Fold, IndexEntry, Integrity, Journal, Kind, Project, Proof, Result, Seq,
    Signer, Store, View,
    checkpoint::Title,
    event::{Digest, StoredEvent},
    kind,
    store::{self, CHECKPOINTS, COMMIT_SIGNATURES, EVENTS},
    verify,
};

/// Lists every event and counts them, so that an event folded twice or never shows.
#[derive(Default)]
struct Count(u64);

impl Fold for Count {
    fn version(&self) -> u32 {
        1
    }

    fn restore(&mut self, state: Option<&[u8]>) -> bool {
        state
            .map_or(Ok([0; 8]), <[u8; 8]>::try_from)
            .map(|bytes| self.0 = u64::from_le_bytes(bytes))
            .is_ok()
    }

    fn apply(&mut self, seq: Seq, _: &Kind, entries: &mut Vec<IndexEntry>) {
        self.0 += 1;
        entries.push(IndexEntry { list: 1, seq });
    }

    fn save(&self) -> Vec<u8> {
        self.0.to_le_bytes().into()
    }
}

/// A project and a signer in a temporary folder.
struct Fixture {
    folder: tempfile::TempDir,
    project: Project,
    signer: Signer,
}

impl Fixture {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let signer = Signer::load(&folder.path().join("home")).unwrap();
        Self {
            project: Project::new(folder.path().join("project"), None),
            signer,
            folder,
        }
    }

    /// A closed project of `events` events, signed after every fourth and at the end.
    fn with(events: Seq) -> Self {
        let fixture = Self::new();
        let journal = fixture.open();
        for seq in 1..=events {
            journal.append(sample(seq));
            if seq % 4 == 0 {
                wait(journal.checkpoint()).unwrap();
            }
        }
        fixture
    }

    fn try_open(&self) -> Result<Journal> {
        Journal::open(
            &self.project,
            || Ok(self.signer.clone()),
            Box::new(Count::default()),
        )
    }

    fn open(&self) -> Journal {
        self.try_open().unwrap()
    }

    fn read(&self) -> Result<Store> {
        Store::open(&self.project, Box::new(Count::default()))
    }

    /// A copy of the files as they are now. Of an open journal, that is what a crash would leave.
    fn copy(&self) -> Self {
        let copy = Self {
            signer: self.signer.clone(),
            ..Self::new()
        };
        fs::create_dir(copy.project.folder()).unwrap();
        for (name, bytes) in self.files() {
            fs::write(copy.project.folder().join(name), bytes).unwrap();
        }
        copy
    }

    fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let entries = fs::read_dir(self.project.folder())
            .unwrap()
            .map(Result::unwrap);
        entries
            .map(|entry| (entry.file_name().into(), fs::read(entry.path()).unwrap()))
            .collect()
    }

    /// A copy that was changed through redb, so that all its page checksums are right.
    fn edited(&self, edit: impl FnOnce(&WriteTransaction)) -> Self {
        let copy = self.copy();
        let database = store::builder().open(copy.project.journal_file()).unwrap();
        let transaction = database.begin_write().unwrap();
        edit(&transaction);
        transaction.commit().unwrap();
        copy
    }

    fn verify(&self, kept: &Checkpoint) -> Integrity {
        verify(&self.project, Some(kept), &mut |_, _| {}).unwrap()
    }

    fn integrity(&self) -> Integrity {
        verify(&self.project, None, &mut |_, _| {}).unwrap()
    }

    fn view(&self) -> View {
        self.read().unwrap().view().unwrap()
    }

    fn latest_checkpoint(&self) -> Checkpoint {
        self.view().latest_checkpoint().unwrap().unwrap()
    }

    /// Changes a bit wherever the file holds `text`, as a bad disk would.
    fn flip_bit_in(&self, text: &[u8]) {
        let mut bytes = fs::read(self.project.journal_file()).unwrap();
        let places = Vec::from_iter((0..bytes.len()).filter(|&at| bytes[at..].starts_with(text)));
        assert!(!places.is_empty());
        for at in places {
            bytes[at + text.len() - 1] ^= 1;
        }
        fs::write(self.project.journal_file(), bytes).unwrap();
    }
}

fn wait<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap()
        .block_on(work)
}

/// Bytes that do not compress, the same for the same seed.
fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    blake3::Hasher::new()
        .update(&seed.to_le_bytes())
        .finalize_xof()
        .fill(&mut bytes);
    bytes
}

/// The event for a position: each has a payload, and every third a chunk of its own.
fn sample(seq: Seq) -> Draft {
    kind::Read {
        tool: format!("tool-{seq}"),
    }
    .sealing(&format!("payload-{seq}").into())
    .holding(sample_content(seq))
}

fn sample_content(seq: Seq) -> Vec<u8> {
    noise(seq, if seq.is_multiple_of(3) { 9000 } else { 40 })
}

fn ranges(integrity: &Integrity) -> Vec<(Seq, Seq, Proof)> {
    assert_eq!(integrity.breach, None);
    integrity
        .ranges
        .iter()
        .map(|range| (range.from, range.to, range.proof))
        .collect()
}

type Table = TableDefinition<'static, u64, &'static [u8]>;

fn get(transaction: &WriteTransaction, table: Table, key: u64) -> Vec<u8> {
    transaction
        .open_table(table)
        .unwrap()
        .get(key)
        .unwrap()
        .unwrap()
        .value()
        .to_vec()
}

fn put(transaction: &WriteTransaction, table: Table, key: u64, value: &[u8]) {
    transaction
        .open_table(table)
        .unwrap()
        .insert(key, value)
        .unwrap();
}

fn remove(transaction: &WriteTransaction, table: Table, keys: std::ops::RangeInclusive<u64>) {
    transaction
        .open_table(table)
        .unwrap()
        .retain(|key, _| !keys.contains(&key))
        .unwrap();
}

/// Rewrites an envelope, and gives the event the hash that goes with it.
fn rehash(
    transaction: &WriteTransaction,
    seq: Seq,
    change: impl FnOnce(&mut serde_json::Value),
) -> Digest {
    let stored = get(transaction, EVENTS, seq);
    let record = StoredEvent::split(&stored).unwrap();
    let mut envelope = serde_json::from_slice(record.envelope).unwrap();
    change(&mut envelope);
    let envelope = envelope.to_string().into_bytes();
    let (hash, length) = (Digest::of(&envelope), (envelope.len() as u32).to_le_bytes());
    put(
        transaction,
        EVENTS,
        seq,
        &[&hash.0[..], &length, &envelope, record.sealed].concat(),
    );
    hash
}

/// Changes the first event of a range and rebuilds the chain over the rest. Returns the new head.
fn forge(transaction: &WriteTransaction, events: std::ops::RangeInclusive<Seq>) -> Digest {
    let first = rehash(transaction, *events.start(), |envelope| {
        envelope["event"]["read"]["tool"] = "forged".into()
    });
    events.skip(1).fold(first, |prev, seq| {
        rehash(transaction, seq, |envelope| {
            envelope["prev"] = prev.to_string().into()
        })
    })
}

fn forge_unsigned(transaction: &WriteTransaction, events: std::ops::RangeInclusive<Seq>) -> Digest {
    remove(transaction, CHECKPOINTS, events.clone());
    remove(transaction, COMMIT_SIGNATURES, events.clone());
    forge(transaction, events)
}

/// A copy with the events from `first` on forged, and signed as `signer`'s writer would.
fn forged_by(signer: &Signer, fixture: &Fixture, first: Seq) -> Fixture {
    let Integrity {
        journal, events, ..
    } = fixture.integrity();
    fixture.edited(|edit| {
        let head = forge_unsigned(edit, first..=events);
        for (table, title) in [
            (CHECKPOINTS, Title::Checkpoint),
            (COMMIT_SIGNATURES, Title::Commit),
        ] {
            let signed = signer.sign_head(title, &journal, events, head);
            put(edit, table, events, signed.to_string().as_bytes());
        }
    })
}

/// Checks that the view shows the first `events` samples, and nothing else.
fn assert_shows_samples(view: &View, events: Seq) {
    assert_eq!(view.position(), events);
    for (seq, event) in (1..).zip(view.events(0..=Seq::MAX).unwrap()) {
        let event = event.unwrap();
        assert_eq!(
            event.kind,
            Kind::Read {
                tool: format!("tool-{seq}")
            }
        );
        assert_eq!(
            view.payload::<kind::Read>(&event).unwrap(),
            format!("payload-{seq}")
        );
        assert!(view.content(&event).unwrap() == sample_content(seq));
    }
    let listed = view.list(1, 0..=Seq::MAX).unwrap().map(Result::unwrap);
    assert!(listed.eq(1..=events));
    assert_eq!(view.state(), events.to_le_bytes());
}

/// Seeded, so a run can be repeated. `SAKSHI_CASES` and `SAKSHI_SEED` give the long form.
fn cases(usual: u32) -> Config {
    let number = |name| {
        std::env::var(name)
            .ok()
            .and_then(|text| text.parse::<u32>().ok())
    };
    let rng_seed = RngSeed::Fixed(number("SAKSHI_SEED").unwrap_or(1).into());
    Config {
        cases: number("SAKSHI_CASES").unwrap_or(usual),
        rng_seed,
        failure_persistence: None,
        ..Config::default()
    }
}
