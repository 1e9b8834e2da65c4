//! The index and the chunks' names are unsigned, so nothing rests on their word.

use std::fs;

use redb::{ReadableTable, TableDefinition, WriteTransaction};

use super::{Count, Fixture, Table, assert_shows_samples, get, put, sample, sample_content};
use crate::{
    Seq, StoredIndex,
    event::Digest,
    store::{self, CHUNK_NAMES, CHUNKS},
};

const LAST: Seq = 6;

fn drop_index_entry(edit: &WriteTransaction) {
    let index = TableDefinition::<u128, ()>::new("projection_index");
    edit.open_table(index)
        .unwrap()
        .remove(1 << 64 | 3)
        .unwrap()
        .unwrap();
}

fn change_state(edit: &WriteTransaction) {
    let state = TableDefinition::<(), (u32, u64, &[u8])>::new("projection_state");
    edit.open_table(state)
        .unwrap()
        .insert((), (1, LAST, &[9; 8][..]))
        .unwrap();
}

fn stored_index(fixture: &Fixture) -> StoredIndex {
    let check = fixture
        .view()
        .check_stored_index(&mut Count::default(), &mut |_, _| {});
    check.unwrap().0
}

#[test]
fn an_edited_index_misleads_no_reader_and_the_next_writer_rebuilds_it() {
    for edit in [drop_index_entry, change_state] {
        let fixture = Fixture::with(LAST).edited(edit);
        assert_shows_samples(&fixture.view(), LAST);
        assert_eq!(stored_index(&fixture), StoredIndex::Differs);
        assert_shows_samples(&fixture.open().store().view().unwrap(), LAST);
        assert_eq!(stored_index(&fixture), StoredIndex::Matches);
    }
}

#[test]
fn a_large_journal_is_checked_again_unless_it_is_as_this_key_closed_it() {
    let fixture = Fixture::with(LAST);
    // Sealing is slow unoptimised, so the file is made large with a table of another kind.
    let filler = Table::new("filler");
    let fixture = fixture.edited(|edit| put(edit, filler, 1, &vec![1; 9 << 20]));
    fixture.open().close();
    let stamp = fs::read_to_string(fixture.project.stamp_file()).unwrap();
    assert!(stamp.starts_with(&fixture.signer.key().to_string()));

    let database = store::builder()
        .open(fixture.project.journal_file())
        .unwrap();
    let edit = database.begin_write().unwrap();
    drop_index_entry(&edit);
    edit.commit().unwrap();
    drop(database);
    assert_shows_samples(&fixture.open().store().view().unwrap(), LAST);
}

#[test]
fn an_edited_chunk_name_puts_no_other_content_into_a_signed_event() {
    let fixture = Fixture::with(LAST).edited(|edit| {
        let other = Digest::of(&get(edit, CHUNKS, 2));
        let mut names = edit.open_table(CHUNK_NAMES).unwrap();
        let all = Vec::from_iter(names.iter().unwrap().map(|row| row.unwrap().0.value()));
        for name in all {
            names.insert(name, (2, &other.0)).unwrap();
        }
    });
    let seq = fixture.open().append(sample(3));
    let view = fixture.view();
    assert!(view.content(&view.known(seq).unwrap()).unwrap() == sample_content(3));
}
