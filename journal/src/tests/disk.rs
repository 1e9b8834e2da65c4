//! A disk in memory that fails when told to, and loses what was not synced.

use std::{fs, io, ops::Bound, sync::Arc};

use parking_lot::{Mutex, MutexGuard};
use redb::{BackendError, StorageBackend};

use super::{Count, Fixture, noise};
use crate::{Journal, Result, StoredIndex, seal::DataKey, store, writer::Opening};

#[derive(Clone, Debug, Default)]
pub struct Disk(Arc<Mutex<State>>);

#[derive(Debug, Default)]
pub struct State {
    /// What reads see.
    cached: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<Change>,
    /// Writes, resizes and syncs so far.
    pub steps: usize,
    pub plan: Option<(usize, Fault)>,
    pub full: bool,
    /// What the disk may hold after the planned power cut.
    pub remains: Vec<Vec<u8>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// One step fails. A write is half done; a sync forgets its writes, which stay readable, as on
    /// Linux.
    Error,
    PowerCut,
}

#[derive(Debug)]
enum Change {
    Write(usize, Vec<u8>),
    Resize(usize),
}

impl Change {
    fn apply(&self, image: &mut Vec<u8>) {
        match self {
            Self::Resize(length) if *length > image.len() => {
                image.extend_from_slice(&vec![0; length - image.len()])
            }
            Self::Resize(length) => image.truncate(*length),
            Self::Write(at, bytes) => {
                Self::Resize(image.len().max(at + bytes.len())).apply(image);
                image[*at..at + bytes.len()].copy_from_slice(bytes);
            }
        }
    }
}

impl State {
    fn step(&mut self) -> Result<(), BackendError> {
        self.steps += 1;
        match self.plan.filter(|(step, _)| *step == self.steps) {
            Some((_, Fault::Error)) => return Err(io::Error::other("injected").into()),
            Some((_, Fault::PowerCut)) => {
                // Of the unsynced writes: none, all, and those that a seeded coin picks.
                let coins = noise(self.steps as u64, self.unsynced.len());
                self.remains = [0, 256, 128]
                    .map(|odds| self.image(|at| u16::from(coins[at]) < odds))
                    .into();
                self.full = true;
            }
            None => {}
        }
        if self.full {
            Err(io::Error::from(io::ErrorKind::StorageFull).into())
        } else {
            Ok(())
        }
    }

    fn change(&mut self, change: Change) {
        change.apply(&mut self.cached);
        self.unsynced.push(change);
    }

    /// The synced bytes, with those of the later changes that `survives` picks.
    pub fn image(&self, survives: impl Fn(usize) -> bool) -> Vec<u8> {
        let mut image = self.durable.clone();
        self.unsynced
            .iter()
            .enumerate()
            .filter(|(at, _)| survives(*at))
            .for_each(|(_, change)| change.apply(&mut image));
        image
    }
}

impl Disk {
    pub fn holding(image: &[u8]) -> Self {
        Self(Arc::new(Mutex::new(State {
            cached: image.into(),
            durable: image.into(),
            ..State::default()
        })))
    }

    /// A disk with a copy of the fixture's journal.
    pub fn of(fixture: &Fixture) -> Self {
        Self::holding(&fs::read(fixture.project.journal_file()).unwrap())
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }

    pub fn start(&self, fixture: &Fixture) -> Result<Journal> {
        let (disk, key): (_, DataKey) = (self.clone(), fixture.project.data_key()?.unwrap());
        let reopen = Box::new(move || Ok(store::builder().create_with_backend(disk.clone())?));
        let opening = Opening {
            key: Arc::new(key),
            signer: fixture.signer.clone(),
            index: StoredIndex::Matches,
        };
        Journal::start(reopen, opening, Box::new(Count::default()), None)
    }
}

/// One process has this disk, so every lock is free.
macro_rules! locks {
    ($($name:ident -> $answer:ty = $value:expr;)*) => {$(
        fn $name(&self, _: Bound<u64>, _: Bound<u64>) -> Result<$answer, BackendError> {
            Ok($value)
        }
    )*};
}

impl StorageBackend for Disk {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.state().cached.len() as u64)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let state = self.state();
        let bytes = state
            .cached
            .get(offset as usize..offset as usize + out.len());
        out.copy_from_slice(bytes.ok_or(io::Error::from(io::ErrorKind::UnexpectedEof))?);
        Ok(())
    }

    fn set_len(&self, length: u64) -> Result<(), BackendError> {
        let mut state = self.state();
        state
            .step()
            .map(|()| state.change(Change::Resize(length as usize)))
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        let mut state = self.state();
        let outcome = state.step();
        for change in std::mem::take(&mut state.unsynced) {
            if outcome.is_ok() || matches!(change, Change::Resize(_)) {
                change.apply(&mut state.durable);
            }
        }
        outcome
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        let mut state = self.state();
        let outcome = state.step();
        // Sectors are written whole or not at all.
        let written = if outcome.is_ok() {
            data.len()
        } else {
            data.len() / 1024 * 512
        };
        state.change(Change::Write(offset as usize, data[..written].into()));
        outcome
    }

    locks! {
        try_lock_range -> bool = true;
        try_lock_shared_range -> bool = true;
        lock_range -> () = ();
        lock_shared_range -> () = ();
        unlock_range -> () = ();
        query_lock_range -> bool = false;
    }
}
