//! What other programs do to the file while a writer has it: read it slowly, replace it, remove it.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use super::{Fixture, assert_shows_samples, sample, wait};
use crate::{Error, Journal, Result, Seq};

fn append_durably(journal: &Journal, seq: Seq) -> Result<()> {
    wait(journal.durable(journal.append(sample(seq))))
}

#[test]
fn a_stalled_reader_holds_no_pages_and_reads_on_afterwards() {
    let fixture = Fixture::with(6);
    let journal = fixture.open();
    let view = fixture.view();
    let mut events = view.events(1..=6).unwrap();
    let mut listed = view.list(1, 1..=6).unwrap();
    assert_eq!(
        (
            events.next().unwrap().unwrap().seq,
            listed.next().unwrap().unwrap()
        ),
        (1, 1)
    );
    let snapshot = Arc::downgrade(&view.snapshot().unwrap());
    let deadline = Instant::now() + Duration::from_secs(30);
    while snapshot.strong_count() > 0 {
        assert!(Instant::now() < deadline, "the reader keeps its snapshot");
        std::thread::yield_now();
    }

    for _ in 0..300 {
        append_durably(&journal, 1).unwrap();
    }
    let length = fs::metadata(fixture.project.journal_file()).unwrap().len();
    assert!(length < 3 << 20, "300 small events took {length} bytes");
    assert!(events.map(|event| event.unwrap().seq).eq(2..=6));
    assert!(listed.map(Result::unwrap).eq(2..=6));
}

#[test]
fn nothing_is_acknowledged_once_the_file_is_replaced_removed_or_overwritten() {
    let disturbances: [fn(&Path, &Path); 3] = [
        |file, older| fs::rename(older, file).unwrap(),
        |file, _| fs::remove_file(file).unwrap(),
        |file, older| _ = fs::copy(older, file).unwrap(),
    ];
    for disturb in disturbances {
        let fixture = Fixture::with(2);
        let older = fixture.copy();
        let older_bytes = fs::read(older.project.journal_file()).unwrap();
        let journal = fixture.open();
        append_durably(&journal, 3).unwrap();
        disturb(
            &fixture.project.journal_file(),
            &older.project.journal_file(),
        );
        assert!(matches!(
            append_durably(&journal, 4),
            Err(Error::FileLost(_))
        ));
        assert!(matches!(journal.check(), Err(Error::FileLost(_))));
        journal.close();
        if let Ok(now) = fs::read(fixture.project.journal_file()) {
            assert!(now == older_bytes, "the other file was written to");
        }
    }
}

#[test]
fn the_events_of_a_removed_file_are_saved_beside_it() {
    let fixture = Fixture::with(2);
    let journal = fixture.open();
    append_durably(&journal, 3).unwrap();
    fs::remove_file(fixture.project.journal_file()).unwrap();
    let error = append_durably(&journal, 4).unwrap_err().to_string();
    journal.close();
    let is_named = |name: &PathBuf| error.contains(name.to_str().unwrap());
    let saved = fixture.files().into_keys().find(is_named).unwrap();
    fs::rename(
        fixture.project.folder().join(saved),
        fixture.project.journal_file(),
    )
    .unwrap();
    assert_shows_samples(&fixture.view(), 3);
}

#[test]
fn a_tool_that_only_sets_the_files_times_stops_nothing() {
    let fixture = Fixture::with(2);
    let journal = fixture.open();
    let file = fs::File::open(fixture.project.journal_file()).unwrap();
    file.set_modified(std::time::UNIX_EPOCH).unwrap();
    append_durably(&journal, 3).unwrap();
}

#[test]
fn a_reader_follows_a_restored_copy_but_never_another_journal() {
    let fixture = Fixture::with(2);
    let older = fixture.copy();
    fixture.open().append(sample(3));
    let reader = fixture.read().unwrap();
    assert_shows_samples(&reader.view().unwrap(), 3);
    let file = fixture.project.journal_file();
    fs::rename(older.project.journal_file(), &file).unwrap();
    assert_shows_samples(&reader.view().unwrap(), 2);
    fs::rename(Fixture::with(5).project.journal_file(), &file).unwrap();
    assert!(reader.view().is_err() && reader.view().is_err());
}
