//! The journal's guarantees, and the fixtures that they share.

mod commands;
mod disk;
mod faults;
mod opening;
mod parsers;
mod sealing;
mod tampering;

use std::{collections::BTreeMap, fs, path::PathBuf};

use proptest::test_runner::{Config, RngSeed};
use redb::{ReadableTable, TableDefinition, WriteTransaction};

use crate::{
    record::{Digest, Record},
    store::{CHECKPOINTS, EVENTS},
    *,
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
struct Site {
    folder: tempfile::TempDir,
    project: Project,
    signer: Signer,
}

impl Site {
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
        let site = Self::new();
        let journal = site.open();
        for seq in 1..=events {
            journal.append(sample(seq));
            if seq % 4 == 0 {
                wait(journal.checkpoint()).unwrap();
            }
        }
        site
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
        Store::open(&self.project, &mut Count::default())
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

    fn verify(&self, expected: &Expectations) -> Verdict {
        verify(&self.project, expected, &mut |_, _| {}).unwrap()
    }

    fn verdict(&self) -> Verdict {
        self.verify(&Expectations::default())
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
    Kind::Read {
        tool: format!("tool-{seq}"),
    }
    .sealing(&format!("payload-{seq}"))
    .holding(sample_content(seq))
}

fn sample_content(seq: Seq) -> Vec<u8> {
    noise(seq, if seq.is_multiple_of(3) { 9000 } else { 40 })
}

fn ranges(verdict: &Verdict) -> Vec<(Seq, Seq, Proof)> {
    assert_eq!(verdict.breach, None);
    verdict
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
    let record = Record::split(&stored).unwrap();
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
    forge(transaction, events)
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
