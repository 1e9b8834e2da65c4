//! Appending: sealing, chaining, folding and committing, against redb alone.

use std::{fs, os::unix::fs::MetadataExt, time::Instant};

use super::{Result, Subject, bare, measure::Stopwatch, mix::Mix};

/// Fills the project, waiting for each batch to be durable, and prints one row.
pub fn compare(subject: &Subject, events: u64, batch: u64) -> Result<()> {
    let journal = subject.open()?;
    let mut mix = Mix::new();
    let mut watch = Stopwatch::default();
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    let mut sealing = 0.0;
    for done in (0..events).step_by(batch as usize) {
        let drafts: Vec<_> = mix
            .by_ref()
            .take(batch.min(events - done) as usize)
            .collect();
        watch.time(|| {
            let start = Instant::now();
            for draft in drafts {
                journal.append(draft);
            }
            sealing += start.elapsed().as_secs_f64();
            runtime.block_on(journal.flush())
        })?;
    }
    journal.close();
    let file = subject.project.journal_file();
    let floor = |shared| -> Result<String> {
        let bare = bare::write(&file, batch, shared)?;
        Ok(format!(
            "{:.0} ({:.2})",
            events as f64 / bare.wall,
            bare.wall / watch.wall
        ))
    };
    // redb grows its file ahead of need, and the file system stores none of that.
    let disk = fs::metadata(&file)?.blocks() as f64 * 512.0;
    println!(
        "{events:>9} {batch:>6} {:>9.0} {:>17} {:>17} {:>7.0} µs {:>7.1} µs {:>13.2}  ({:.1} MB)",
        events as f64 / watch.wall,
        floor(false)?,
        floor(true)?,
        watch.cpu * 1e6 / events as f64,
        sealing * 1e6 / events as f64,
        disk / mix.traffic_bytes as f64,
        disk / 1e6,
    );
    Ok(())
}
