//! A damaged journal gives back what still verifies, and is never changed.

use std::{fs, os::unix::fs::FileExt, sync::Arc};

use super::{Count, Fixture, assert_shows_samples, cases, get, noise, put, remove};
use crate::{
    Error, Seq, Store,
    store::{self, CHUNKS, EVENTS},
    verify,
};

const LAST: Seq = 12;

#[test]
fn one_bad_bit_leaves_the_events_before_it_and_everyone_agrees_where_they_end() {
    let fixture = Fixture::with(LAST);
    fixture.flip_bit_in(b"tool-7");
    let before = fixture.files();
    let breach = fixture.integrity().breach.unwrap();
    assert_eq!((breach.event, breach.intact), (Some(7), 6));

    let whole = Store::open_whole(&fixture.project, Box::new(Count::default()), &mut |_, _| {});
    for view in [fixture.view(), whole.unwrap().view().unwrap()] {
        assert_shows_samples(&view, 6);
        assert_eq!(view.damage(), Some(&breach));
        assert_eq!(
            view.verify(&mut |_, _| {}).unwrap().breach.as_ref(),
            Some(&breach)
        );
    }
    assert!(matches!(fixture.try_open(), Err(Error::Damaged(found)) if found == breach));
    assert!(fixture.files() == before);
}

#[test]
fn no_bad_bit_anywhere_shows_a_false_event_and_few_hide_them_all() {
    let fixture = Fixture::with(LAST);
    let path = fixture.project.journal_file();
    let whole = fs::read(&path).unwrap();
    let file = fs::OpenOptions::new().write(true).open(&path).unwrap();
    let tries = cases(150).cases as usize;
    let mut unreadable = 0;
    for random in noise(1, 4 * tries).chunks(4) {
        let bit = u32::from_le_bytes(random.try_into().unwrap()) as usize % (8 * whole.len());
        let at = bit / 8;
        file.write_all_at(&[whole[at] ^ 1 << (bit % 8)], at as u64)
            .unwrap();
        let verified = verify(&fixture.project, None, &mut |_, _| {});
        let breach = verified
            .unwrap_or_else(|error| panic!("bit {bit}: {error}"))
            .breach;
        let intact = breach.as_ref().map_or(LAST, |breach| breach.intact);
        match fixture.read().and_then(|store| store.view()) {
            Ok(view) => {
                assert_eq!(view.damage(), breach.as_ref(), "bit {bit}");
                assert_shows_samples(&view, intact);
            }
            Err(error) => {
                assert_eq!(intact, 0, "bit {bit}: {error}");
            }
        }
        unreadable += usize::from(intact == 0);
        file.write_all_at(&whole[at..=at], at as u64).unwrap();
    }
    println!(
        "{unreadable} of {tries} bad bits in {} bytes hid every event",
        whole.len()
    );
    assert!(unreadable <= tries / 20);
}

#[test]
fn a_change_after_the_opening_is_found_when_the_event_or_its_content_is_read() {
    let fixture = Fixture::with(LAST);
    let reader = fixture.view();
    let database = Arc::new(
        store::builder()
            .open(fixture.project.journal_file())
            .unwrap(),
    );
    let edit = database.begin_write().unwrap();
    for (table, key, from_end) in [(EVENTS, 2, 200), (EVENTS, 4, 1), (CHUNKS, 2, 1)] {
        let mut bytes = get(&edit, table, key);
        *bytes.iter_mut().nth_back(from_end).unwrap() ^= 1;
        put(&edit, table, key, &bytes);
    }
    remove(&edit, EVENTS, 9..=9);
    edit.commit().unwrap();
    reader.verify(&mut |_, _| {}).unwrap().breach.unwrap();

    let key = Arc::new(fixture.project.data_key().unwrap().unwrap());
    let writer = Store::of_writer(database, key, None).unwrap();
    for view in [reader, writer.view().unwrap()] {
        for seq in 1..=LAST {
            let content = view.known(seq).and_then(|event| view.content(&event));
            assert_eq!(content.is_err(), [2, 4, 6, 9].contains(&seq), "event {seq}");
        }
        assert!(view.events(8..=10).unwrap().nth(1).unwrap().is_err());
    }
}

#[test]
fn reading_another_signers_record_changes_no_byte_of_it() {
    let fixture = Fixture::with(LAST);
    let before = fixture.files();
    let store = fixture.read().unwrap();
    assert_eq!(store.last_signer(), Some(fixture.signer.key()));
    assert_shows_samples(&store.view().unwrap(), LAST);
    store.write_cache(b"learned");
    drop(store);
    assert!(fixture.files() == before);
}
