//! What the data key protects, and what content costs.

use redb::ReadableTableMetadata;

use super::*;
use crate::{
    model::{FileLabel, Purpose},
    seal::DataKey,
    store::CHUNKS,
};

fn holds(haystack: &[u8], needle: &[u8]) -> bool {
    haystack
        .windows(needle.len())
        .any(|window| window == needle)
}

#[test]
fn content_of_any_size_reads_back_the_same() {
    let site = Site::new();
    let journal = site.open();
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
        assert_eq!(view.payload::<Option<String>>(&event).unwrap(), None);
    }
}

#[test]
fn no_payload_or_chunk_is_readable_without_the_data_key() {
    let site = Site::with(6);
    let key = fs::read_to_string(site.project.key_file()).unwrap();
    fs::remove_file(site.project.key_file()).unwrap();
    let (file, view) = (
        fs::read(site.project.journal_file()).unwrap(),
        site.read().unwrap().view().unwrap(),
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
        assert!(matches!(view.payload::<String>(&event), Err(Error::Sealed)));
        assert!(matches!(view.content(&event), Err(Error::Sealed)));
    }
    site.edited(|edit| {
        let (event, chunk) = (get(edit, EVENTS, 1), get(edit, CHUNKS, 1));
        for sealed in [Record::split(&event).unwrap().sealed, &chunk] {
            assert!(!holds(sealed, &zstd_frame) && DataKey::new(&[0; 32]).open(sealed).is_err());
        }
    });
    assert_eq!(ranges(&site.verdict()), [(1, 6, Proof::Signed)]);
}

#[test]
fn equal_content_is_stored_once_even_across_restarts() {
    let (site, content) = (Site::new(), noise(1, 500).repeat(600));
    let label = FileLabel {
        name: "file".into(),
        media_type: "text/plain".into(),
    };
    for _ in 0..2 {
        let journal = site.open();
        journal.append(Kind::Unparsed {}.holding(content.clone()));
        wait(journal.durable(journal.append(Kind::Unparsed {}.holding(content.clone())))).unwrap();
        assert_eq!(
            wait(journal.store_file(Purpose::Hosted, &label, &content[..]))
                .unwrap()
                .1,
            content.len() as u64
        );
    }
    let view = site.read().unwrap().view().unwrap();
    assert_eq!(
        view.tables()
            .transaction
            .open_table(CHUNKS)
            .unwrap()
            .len()
            .unwrap(),
        2
    );
    assert!(view.content(&view.known(8).unwrap()).unwrap() == content);
    assert!(view.content(&view.known(4).unwrap()).unwrap() == content[..CHUNK_BYTES]);
    assert_eq!(site.verdict().breach, None);
}

#[test]
fn a_shredded_project_verifies_and_is_neither_readable_nor_writable() {
    let site = Site::with(3);
    site.open().append(Kind::Shredded {});
    site.project.destroy_key().unwrap();
    let verdict = site.verdict();
    assert!(verdict.shredded && ranges(&verdict) == [(1, 4, Proof::Signed)]);
    assert!(matches!(site.try_open(), Err(Error::Shredded)));
    assert!(!site.read().unwrap().has_key() && !site.project.key_file().exists());
}

#[test]
fn a_small_closed_journal_takes_less_disk_than_its_text() {
    let (site, mut raw) = (Site::new(), 0);
    let journal = site.open();
    for page in 0..100 {
        let body: String = (0..100)
            .map(|row| format!("<tr><td><a href=\"/item/{page}/{row}\">Item</a></td></tr>\n"))
            .collect();
        raw += body.len();
        wait(journal.durable(journal.append(Kind::Unparsed {}.holding(body)))).unwrap();
    }
    journal.close();
    let stored = fs::metadata(site.project.journal_file()).unwrap().len();
    assert!(stored < raw as u64 / 2, "{stored} bytes for {raw}");
}
