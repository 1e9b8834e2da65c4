//! Reading many events on all cores. The results are taken in order, so they do not depend on that.

use std::ops::ControlFlow;

use rayon::prelude::*;
use sakshi_journal::{Failure, Seq};

use crate::Result;

/// A reading that ends early has then read little in vain.
const FIRST_BATCH: usize = 16;
/// The results of two batches are held at a time.
const LARGEST_BATCH: usize = 512;

/// `read` runs on other threads, while `take` gets the earlier results on this one.
pub fn read_until<T: Send, E: From<Failure>>(
    mut positions: impl Iterator<Item = Result<Seq>>,
    read: impl Fn(Seq) -> Result<T> + Sync,
    mut take: impl FnMut(T) -> Result<ControlFlow<()>, E>,
) -> Result<(), E> {
    let mut results = Vec::<Result<T>>::new();
    let mut size = FIRST_BATCH;
    loop {
        let batch: Vec<_> = positions.by_ref().take(size).collect();
        if batch.is_empty() && results.is_empty() {
            return Ok(());
        }
        let ready = std::mem::take(&mut results);
        let flow = rayon::in_place_scope(|scope| {
            scope.spawn(|_| results = batch.into_par_iter().map(|seq| read(seq?)).collect());
            for result in ready {
                if take(result?)?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            Ok::<_, E>(ControlFlow::Continue(()))
        });
        if flow?.is_break() {
            return Ok(());
        }
        size = LARGEST_BATCH.min(size * 2);
    }
}

/// Like [`read_until`], to the end.
pub fn read_all<T: Send, E: From<Failure>>(
    positions: impl Iterator<Item = Result<Seq>>,
    read: impl Fn(Seq) -> Result<T> + Sync,
    mut take: impl FnMut(T) -> Result<(), E>,
) -> Result<(), E> {
    read_until(positions, read, |result| {
        take(result).map(ControlFlow::Continue)
    })
}
