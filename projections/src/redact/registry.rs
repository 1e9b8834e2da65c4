//! The credentials of one journal and the index of its URLs, kept up with it as it grows.
//!
//! The fold has no key, so they cannot be in the index. The journal's writer keeps them in a sealed
//! cache with their position, and whoever finds none that fits reads the journal from its start.

use sakshi_journal::{Kind, Seq, Store, kind};
use serde::{Deserialize, Serialize};

use super::masker::KnownValues;
use crate::{Record, Result, credentials::Learner, query::url_index::UrlIndex};

/// Raise this whenever what is learned changes: older caches are then passed over.
const RULES: u32 = 4;
/// A long reading is cut into short ones, since the store reuses no page while one lasts.
const EVENTS_AT_ONCE: Seq = 10_000;
/// A cache is worth writing again once it would save the reading of this many events.
const WORTH_SAVING: Seq = 2_000;

#[derive(Default, Serialize, Deserialize)]
struct Learned {
    rules: u32,
    position: Seq,
    /// The hash of the event at `position`, which ties all this to one history.
    head: String,
    learner: Learner,
    urls: UrlIndex,
}

#[derive(Default)]
pub(super) struct Registry {
    learned: Learned,
    known: KnownValues,
    /// How many of the learned credentials are in `known`.
    indexed: usize,
    /// The same for the facts about their owners.
    indexed_facts: usize,
    saved_at: Seq,
}

impl Learned {
    fn is_of(&self, record: &Record) -> bool {
        self.rules == RULES
            && record
                .head_at(self.position)
                .is_ok_and(|head| head == self.head)
    }
}

impl Registry {
    /// The journal as it stood at `position` or, if that is later, as it stands now, with the
    /// credentials that were known by then.
    pub fn read(&mut self, store: &Store, position: Seq) -> Result<(Record, KnownValues)> {
        let mut record = Record::of(store)?;
        let position = position.min(record.position());
        if !record.has_key() {
            return Ok((record.at(position), KnownValues::default()));
        }
        if !self.learned.is_of(&record) {
            *self = Self::from_cache(store, &record);
        }
        while self.learned.position < position {
            self.learn(
                &record,
                position.min(self.learned.position + EVENTS_AT_ONCE),
            )?;
            if self.learned.position < position {
                record = Record::of(store)?;
            }
        }
        let all = &self.learned.learner.credentials;
        let count = all.partition_point(|credential| credential.learned_at <= position);
        let facts = &self.learned.learner.logins.facts;
        let fact_count = facts.partition_point(|(learned_at, _)| *learned_at <= position);
        if count < self.indexed || fact_count < self.indexed_facts {
            let mut earlier = KnownValues::default();
            earlier.extend(&all[..count]);
            earlier.extend_owners(&facts[..fact_count]);
            return Ok((record.at(position), earlier));
        }
        self.known.extend(&all[self.indexed..count]);
        self.known
            .extend_owners(&facts[self.indexed_facts..fact_count]);
        self.indexed = count;
        self.indexed_facts = fact_count;
        Ok((record.at(position), self.known.clone()))
    }

    /// It serves any position, also an earlier one.
    pub fn urls(&self) -> UrlIndex {
        self.learned.urls.clone()
    }

    fn from_cache(store: &Store, record: &Record) -> Self {
        let cached = store
            .read_cache()
            .and_then(|bytes| serde_json::from_slice::<Learned>(&bytes).ok());
        let learned = cached.filter(|learned| learned.is_of(record));
        let learned = learned.unwrap_or(Learned {
            rules: RULES,
            ..Learned::default()
        });
        Self {
            saved_at: learned.position,
            learned,
            ..Self::default()
        }
    }

    fn learn(&mut self, record: &Record, up_to: Seq) -> Result<()> {
        // If this fails half way, the head no longer fits, and the next reading starts afresh.
        self.learned.head.clear();
        for event in record.events(self.learned.position + 1..=up_to)? {
            let event = event?;
            self.learned.learner.learn(record, &event)?;
            if let Kind::Request { .. } = event.kind {
                let url = record.payload::<kind::Request>(&event)?.url;
                self.learned.urls.add(event.seq, &url);
            }
        }
        self.learned.position = up_to;
        self.learned.head = record.head_at(up_to)?;
        Ok(())
    }

    pub fn save(&mut self, store: &Store) {
        if self.learned.position >= self.saved_at + WORTH_SAVING
            && store.keeps_cache()
            && let Ok(bytes) = serde_json::to_vec(&self.learned)
        {
            store.write_cache(&bytes);
            self.saved_at = self.learned.position;
        }
    }
}
