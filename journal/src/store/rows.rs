//! Scans of a table that survive a damaged page.

use std::ops::Range;

use super::guarded;
use crate::{Result, Seq};

/// A table's rows, which end with the first error: redb may panic on a damaged page, or fail on it
/// for ever.
pub(super) struct Rows<I>(Option<I>);

impl<T, I: DoubleEndedIterator<Item = redb::Result<T>>> Rows<I> {
    pub fn of(open: impl FnOnce() -> redb::Result<I>) -> Result<Self> {
        guarded(|| Ok(Self(Some(open()?))))
    }

    fn step(&mut self, step: impl FnOnce(&mut I) -> Option<I::Item>) -> Option<Result<T>> {
        let rows = self.0.as_mut()?;
        guarded(|| Ok(step(rows).transpose()?))
            .inspect_err(|_| self.0 = None)
            .transpose()
    }
}

impl<T, I: DoubleEndedIterator<Item = redb::Result<T>>> Iterator for Rows<I> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Self::Item> {
        self.step(I::next)
    }
}

impl<T, I: DoubleEndedIterator<Item = redb::Result<T>>> DoubleEndedIterator for Rows<I> {
    fn next_back(&mut self) -> Option<Self::Item> {
        self.step(I::next_back)
    }
}

/// Pairs each position of a range with the row that a scan finds for it, from either end.
pub(super) struct Numbered<I> {
    pub positions: Range<Seq>,
    pub rows: I,
}

impl<I: Iterator> Iterator for Numbered<I> {
    type Item = (Seq, Option<I::Item>);

    fn next(&mut self) -> Option<Self::Item> {
        Some((self.positions.next()?, self.rows.next()))
    }
}

impl<I: DoubleEndedIterator> DoubleEndedIterator for Numbered<I> {
    fn next_back(&mut self) -> Option<Self::Item> {
        Some((self.positions.next_back()?, self.rows.next_back()))
    }
}
