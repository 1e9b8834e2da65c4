//! What the data key protects, and what content costs.

use std::fs;

use redb::ReadableTableMetadata;

use super::{Fixture, get, noise, ranges, sample, sample_content, wait};
use crate::{
    CHUNK_BYTES, Draft, Error, Kind, Proof, Result, View,
    event::StoredEvent,
    kind,
    model::{ExportFormat, FileLabel, Purpose, ScopeRules},
    seal::DataKey,
    store::{CHUNKS, EVENTS},
};

fn holds(haystack: &[u8], needle: &[u8]) -> bool {
    haystack
        .windows(needle.len())
        .any(|window| window == needle)
}

#[test]
fn content_of_any_size_reads_back_the_same() {
    let fixture = Fixture::new();
    let journal = fixture.open();
    for size in [
        0,
        1,
        8192,
        8193,
        CHUNK_BYTES - 1,
        CHUNK_BYTES,
        CHUNK_BYTES + 1,
    ] {
        let content = noise(7, 1000).repeat(300)[..size].to_vec();
        let seq = journal.append(Kind::Unparsed {}.holding(content.clone()));
        wait(journal.durable(seq)).unwrap();
        let view = journal.store().view().unwrap();
        let event = view.known(seq).unwrap();
        assert!(event.size == size as u64 && view.content(&event).unwrap() == content);
        assert_eq!(event.has_payload(), (1..=8192).contains(&content.len()));
    }
}

#[test]
fn no_payload_or_chunk_is_readable_without_the_data_key() {
    let fixture = Fixture::with(6);
    let key = fs::read_to_string(fixture.project.key_file()).unwrap();
    fs::remove_file(fixture.project.key_file()).unwrap();
    let (file, view) = (
        fs::read(fixture.project.journal_file()).unwrap(),
        fixture.read().unwrap().view().unwrap(),
    );
    assert!(holds(&file, b"tool-6"), "envelopes are open");
    // zstd stores noise as it is, so this would show if it were compressed and not encrypted.
    let zstd_frame = [0x28, 0xb5, 0x2f, 0xfd];
    for needle in [
        &b"payload-"[..],
        &sample_content(1)[..16],
        &sample_content(3)[..16],
        &hex::decode(key.trim()).unwrap(),
    ] {
        assert!(!holds(&file, needle));
    }
    for event in view.events(1..=6).unwrap().map(Result::unwrap) {
        assert!(matches!(
            view.payload::<kind::Read>(&event),
            Err(Error::Sealed)
        ));
        assert!(matches!(view.content(&event), Err(Error::Sealed)));
    }
    fixture.edited(|edit| {
        let (event, chunk) = (get(edit, EVENTS, 1), get(edit, CHUNKS, 1));
        for sealed in [StoredEvent::split(&event).unwrap().sealed, &chunk] {
            assert!(
                !holds(sealed, &zstd_frame) && DataKey::new(&[0; 32], None).open(sealed).is_err()
            );
        }
    });
    assert_eq!(ranges(&fixture.integrity()), [(1, 6, Proof::Signed)]);
}

#[test]
fn equal_content_is_stored_once_even_across_restarts() {
    let (fixture, content) = (Fixture::new(), noise(1, 500).repeat(600));
    let label = FileLabel {
        layout: None,
        name: "file".into(),
        media_type: "text/plain".into(),
    };
    for _ in 0..2 {
        let journal = fixture.open();
        journal.append(Kind::Unparsed {}.holding(content.clone()));
        wait(journal.durable(journal.append(Kind::Unparsed {}.holding(content.clone())))).unwrap();
        assert_eq!(
            wait(journal.store_file(Purpose::Hosted, &label, &content[..]))
                .unwrap()
                .1,
            content.len() as u64
        );
    }
    let view = fixture.read().unwrap().view().unwrap();
    assert_eq!(
        view.snapshot()
            .unwrap()
            .transaction
            .open_table(CHUNKS)
            .unwrap()
            .len()
            .unwrap(),
        2
    );
    assert!(view.content(&view.known(8).unwrap()).unwrap() == content);
    assert!(view.content(&view.known(4).unwrap()).unwrap() == content[..CHUNK_BYTES]);
    assert_eq!(fixture.integrity().breach, None);
}

#[test]
fn a_shredded_project_verifies_and_is_neither_readable_nor_writable() {
    let fixture = Fixture::with(3);
    fixture.open().append(Kind::Shredded { path_key: None });
    crate::KeyFiles::find(&fixture.project)
        .unwrap()
        .destroy()
        .unwrap();
    let integrity = fixture.integrity();
    assert!(integrity.shredded && ranges(&integrity) == [(1, 4, Proof::Signed)]);
    assert!(matches!(fixture.try_open(), Err(Error::Shredded)));
    assert!(!fixture.read().unwrap().has_key() && !fixture.project.key_file().exists());
}

#[test]
fn a_small_closed_journal_takes_less_disk_than_its_text() {
    let (fixture, mut raw) = (Fixture::new(), 0);
    let journal = fixture.open();
    for page in 0..100 {
        let body: String = (0..100)
            .map(|row| format!("<tr><td><a href=\"/item/{page}/{row}\">Item</a></td></tr>\n"))
            .collect();
        raw += body.len();
        wait(journal.durable(journal.append(Kind::Unparsed {}.holding(body)))).unwrap();
    }
    journal.close();
    let stored = fs::metadata(fixture.project.journal_file()).unwrap().len();
    assert!(stored < raw as u64 / 2, "{stored} bytes for {raw}");
}

#[test]
fn paths_are_sealed_and_outlive_a_shredding_only_if_they_are_kept() {
    let scope = ScopeRules {
        include: vec!["10.0.0.0/8".into(), "https://clinic.test/".into()],
        exclude: vec!["https://clinic.test/patients/raj".into()],
        allow_hosts: Vec::new(),
        ..ScopeRules::default()
    };
    for keep_paths in [false, true] {
        let fixture = Fixture::new();
        let journal = fixture.open();
        journal.append(Draft::started(
            &scope,
            Default::default(),
            &Default::default(),
        ));
        journal.append(sample(2).at_path("/patients/ann".into()));
        wait(journal.flush()).unwrap();
        let read = |view: View| {
            let path = view.path(&view.known(2).unwrap()).unwrap();
            (view.scope(&view.known(1).unwrap()).unwrap(), path)
        };
        let whole = (scope.clone(), Some("/patients/ann".to_owned()));
        assert_eq!(read(journal.store().view().unwrap()), whole);

        journal.record_shredding(keep_paths);
        drop(journal);
        crate::KeyFiles::find(&fixture.project)
            .unwrap()
            .destroy()
            .unwrap();
        assert!(!holds(
            &fs::read(fixture.project.journal_file()).unwrap(),
            b"patients"
        ));
        assert!(fixture.integrity().shredded);
        let cut = ScopeRules {
            exclude: vec!["https://clinic.test/…".into()],
            ..scope.clone()
        };
        let left = if keep_paths { whole } else { (cut, None) };
        assert_eq!(read(fixture.read().unwrap().view().unwrap()), left);
    }
}

#[test]
fn a_payload_is_read_only_as_its_own_kind() {
    let view = Fixture::with(1).read().unwrap().view().unwrap();
    let event = view.known(1).unwrap();
    assert_eq!(view.payload::<kind::Read>(&event).unwrap(), "payload-1");
    assert!(view.payload::<kind::TraceNote>(&event).is_err());
}

#[test]
fn the_cache_is_sealed_and_only_the_writer_keeps_it() {
    let fixture = Fixture::with(1);
    let before = fixture.files();
    fixture.read().unwrap().write_cache(b"from a reader");
    assert_eq!(fixture.files(), before);

    fixture.open().store().write_cache(b"a learned token");
    assert_eq!(
        fixture.read().unwrap().read_cache().unwrap(),
        b"a learned token"
    );
    assert!(!holds(
        &fs::read(fixture.project.cache_file()).unwrap(),
        b"token"
    ));
    fs::write(fixture.project.cache_file(), "edited").unwrap();
    assert_eq!(fixture.read().unwrap().read_cache(), None);
}

#[test]
fn a_reader_that_was_open_before_a_shredding_opens_nothing_after_it() {
    let fixture = Fixture::with(1);
    let reader = fixture.read().unwrap();
    fixture.open().record_shredding(false);
    let view = reader.view().unwrap();
    assert!(matches!(
        view.content(&view.known(1).unwrap()),
        Err(Error::Sealed)
    ));
}

#[test]
fn an_exports_hash_outlives_a_shredding() {
    let fixture = Fixture::with(1);
    let exported = Kind::Exported {
        finding: None,
        trace: None,
        format: ExportFormat::Har,
        position: 1,
        revealed: false,
        unmasked: false,
        sha256: Some("ab".repeat(32)),
    };
    let journal = fixture.open();
    journal.append(exported.clone());
    journal.record_shredding(false);
    drop(journal);
    crate::KeyFiles::find(&fixture.project)
        .unwrap()
        .destroy()
        .unwrap();
    assert_eq!(fixture.view().known(2).unwrap().kind, exported);
}
