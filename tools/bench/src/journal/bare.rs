//! The floors: redb alone, with the journal's stored bytes and the journal's cache size.

use std::path::Path;

use redb::{Builder, ConcurrencyMode, ReadableDatabase, ReadableTable, TableDefinition};

use super::{Result, measure::Stopwatch};

const TABLES: [TableDefinition<u64, &[u8]>; 2] = [
    TableDefinition::new("events"),
    TableDefinition::new("chunks"),
];

fn builder(shared: bool) -> Builder {
    let mut builder = Builder::new();
    builder.set_cache_size(4 << 20);
    builder.set_concurrency_mode(if shared {
        ConcurrencyMode::SingleWriter
    } else {
        ConcurrencyMode::ExclusiveWriter
    });
    builder
}

/// Copies a journal's events in durable batches, with its chunks spread evenly over them.
pub fn write(journal: &Path, batch: u64, shared: bool) -> Result<Stopwatch> {
    let source = builder(true)
        .set_cache_size(0)
        .open_read_only(journal)?
        .begin_read()?;
    let tables = [source.open_table(TABLES[0])?, source.open_table(TABLES[1])?];
    let last = |table: usize| -> Result<u64> {
        Ok(tables[table].last()?.map_or(0, |(key, _)| key.value()))
    };
    let lengths = [last(0)?, last(1)?];
    let file =
        tempfile::NamedTempFile::new_in(journal.parent().ok_or("the journal has no folder")?)?;
    let (target, mut watch) = (builder(shared).create(file.path())?, Stopwatch::default());
    for done in (0..lengths[0]).step_by(batch as usize) {
        let rows = |table: usize| {
            let share = |events| events * lengths[table] / lengths[0];
            tables[table]
                .range(share(done) + 1..=share(done + batch))?
                .collect::<redb::Result<Vec<_>>>()
        };
        let rows = [rows(0)?, rows(1)?];
        watch.time(|| -> Result<()> {
            let mut transaction = target.begin_write()?;
            transaction.set_quick_repair(shared);
            for (table, rows) in TABLES
                .into_iter()
                .zip(&rows)
                .filter(|(_, rows)| !rows.is_empty())
            {
                let mut table = transaction.open_table(table)?;
                for (key, value) in rows {
                    table.insert(key.value(), value.value())?;
                }
            }
            Ok(transaction.commit()?)
        })?;
    }
    Ok(watch)
}

/// Reads every row of the events table.
pub fn scan(journal: &Path) -> Result<()> {
    let reading = builder(true).open_read_only(journal)?.begin_read()?;
    for row in reading.open_table(TABLES[0])?.iter()? {
        std::hint::black_box(row?.1.value());
    }
    Ok(())
}
