//! The routes that a trace's pages ask for by themselves, again and again.

use std::{
    collections::{HashMap, HashSet},
    ops::RangeInclusive,
};

use sakshi_journal::{Kind, Seq};

use crate::{
    List, Record, Result,
    verdict::{cause::Cause, varying::steady_address},
};

/// Whether such a request falls within a step is chance.
#[derive(Default)]
pub struct Polling(pub(super) HashSet<(String, String)>);

impl Polling {
    pub fn of(record: &Record, range: RangeInclusive<Seq>) -> Result<Self> {
        let mut counts = HashMap::<_, usize>::new();
        for event in record.list(List::Fetches, range)? {
            let event = event?;
            if let Kind::Fetch {
                method,
                evidence,
                resource_type,
                ..
            } = &event.kind
                && resource_type != "Document"
                && !Cause::of(record, *evidence)?.is_caused()
            {
                let route = steady_address(&record.path(&event)?.unwrap_or_default());
                *counts.entry((method.clone(), route)).or_default() += 1;
            }
        }
        Ok(Self(
            counts
                .into_iter()
                .filter(|(_, count)| *count > 1)
                .map(|(route, _)| route)
                .collect(),
        ))
    }
}
