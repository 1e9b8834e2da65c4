//! What a reader shows: the events that it has verified, and an index that it has folded from them.
//!
//! The stored index is unsigned, so a reader never looks at it.

use std::{
    collections::BTreeSet,
    ops::{Deref, Range},
    sync::{Arc, mpsc::sync_channel},
};

use parking_lot::RwLock;
use serde_json::value::RawValue;

use super::{Meta, Source, index};
use crate::{
    Error, Event, Fold, IndexEntry, Project, Result, Seq,
    event::Envelope,
    verify::{Chain, Depth, Inspection, inspect},
};

pub(super) struct Verified {
    project: Project,
    inspection: Inspection,
    folding: Folding,
    /// New events did not follow from the known ones. The file was damaged or replaced, and only a
    /// whole check tells which.
    must_start_again: bool,
}

struct Folding {
    fold: Box<dyn Fold>,
    index: FoldedIndex,
    entries: Vec<IndexEntry>,
    /// An event that means nothing here. It counts only once a signature shows it to be no damage.
    unknown: Option<Seq>,
}

/// The keys of the index. Views share it as it grows, and each reads up to its own position.
#[derive(Clone, Default)]
pub(super) struct FoldedIndex(Arc<RwLock<BTreeSet<u128>>>);

impl Verified {
    pub fn open(
        project: &Project,
        fold: Box<dyn Fold>,
        depth: Depth,
        progress: &mut dyn FnMut(Seq, Seq),
    ) -> Result<Self> {
        let mut folding = Folding {
            fold,
            index: FoldedIndex::default(),
            entries: Vec::new(),
            unknown: None,
        };
        Ok(Self {
            inspection: folding.fold_from_start(project, depth, progress)?,
            project: project.clone(),
            folding,
            must_start_again: false,
        })
    }

    /// Takes in the events that were written since the last call.
    pub fn catch_up(&mut self) -> Result<()> {
        if self.chain().breach().is_none() {
            let source = self.source();
            let visit = &mut |envelope: Envelope<&RawValue>| self.folding.visit(envelope);
            self.inspection
                .chain
                .advance(&source, Seq::MAX, visit, &mut |_, _| {})?;
            self.must_start_again = self.chain().breach().is_some();
        }
        if self.must_start_again {
            let found =
                self.folding
                    .fold_from_start(&self.project, Depth::Whole, &mut |_, _| {})?;
            if found.meta.journal != self.meta().journal {
                return Err(Error::Corrupt("another journal has taken its place".into()));
            }
            self.inspection = found;
            self.must_start_again = false;
        }
        self.folding
            .unknown
            .map_or(Ok(()), |seq| Err(Error::UnknownEvent(seq)))
    }

    pub fn chain(&self) -> &Chain {
        &self.inspection.chain
    }

    pub fn meta(&self) -> &Meta {
        &self.inspection.meta
    }

    pub fn source(&self) -> Source {
        Source::File(self.inspection.file.clone())
    }

    pub fn index(&self) -> FoldedIndex {
        self.folding.index.clone()
    }

    pub fn state(&self) -> Vec<u8> {
        self.folding.fold.save()
    }
}

impl Folding {
    fn fold_from_start(
        &mut self,
        project: &Project,
        depth: Depth,
        progress: &mut dyn FnMut(Seq, Seq),
    ) -> Result<Inspection> {
        self.restart();
        let inspection = self.inspect_and_fold(project, depth, progress)?;
        if let Some(breach) = inspection.chain.breach() {
            // The walk may have passed events that a signature then condemned.
            self.restart();
            for seq in 1..=breach.intact {
                self.apply(&inspection.file.snapshot()?.event(seq)?);
            }
        }
        Ok(inspection)
    }

    /// One thread checks the events, while another reads and folds those that have passed.
    fn inspect_and_fold(
        &mut self,
        project: &Project,
        depth: Depth,
        progress: &mut dyn FnMut(Seq, Seq),
    ) -> Result<Inspection> {
        const BATCH: usize = 1024;
        let (sender, batches) = sync_channel::<Vec<Envelope<Box<RawValue>>>>(4);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                batches
                    .into_iter()
                    .flatten()
                    .for_each(|envelope| self.visit(envelope))
            });
            let mut batch = Vec::new();
            let mut pass_on = |envelope: Envelope<&RawValue>| {
                let event = envelope.event.to_owned();
                batch.push(envelope.holding(event));
                if batch.len() == BATCH {
                    sender.send(std::mem::take(&mut batch)).ok();
                }
            };
            let inspection = inspect(project, depth, None, &mut pass_on, progress);
            sender.send(batch).ok();
            drop(sender);
            inspection
        })
    }

    fn restart(&mut self) {
        self.fold.restore(None);
        self.index = FoldedIndex::default();
        self.unknown = None;
    }

    fn visit(&mut self, envelope: Envelope<impl Deref<Target = RawValue>>) {
        let seq = envelope.seq;
        if seq == 1 {
            self.restart();
        }
        match Event::understand(envelope) {
            Ok(event) => self.apply(&event),
            Err(_) => self.unknown = self.unknown.or(Some(seq)),
        }
    }

    fn apply(&mut self, event: &Event) {
        self.fold.apply(event.seq, &event.kind, &mut self.entries);
        let keys = self
            .entries
            .drain(..)
            .map(|entry| index::key(entry.list, entry.seq));
        self.index.0.write().extend(keys);
    }
}

impl FoldedIndex {
    pub fn keys(&self, range: Range<u128>) -> Keys {
        Keys {
            index: self.clone(),
            range,
        }
    }
}

/// It takes the index's lock for each step, so that the index can grow meanwhile.
pub(super) struct Keys {
    index: FoldedIndex,
    range: Range<u128>,
}

impl Iterator for Keys {
    type Item = u128;

    fn next(&mut self) -> Option<u128> {
        let key = *self.index.0.read().range(self.range.clone()).next()?;
        self.range.start = key + 1;
        Some(key)
    }
}

impl DoubleEndedIterator for Keys {
    fn next_back(&mut self) -> Option<u128> {
        let key = *self.index.0.read().range(self.range.clone()).next_back()?;
        self.range.end = key;
        Some(key)
    }
}
