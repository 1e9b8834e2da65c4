//! Stored records, checkpoints and key files, as people save them and as nobody should.

use std::fs;

use proptest::prelude::*;

use super::{Fixture, cases};
use crate::{
    Checkpoint, Error, Event, Signer,
    checkpoint::Title,
    event::{Digest, Envelope},
    random_hex, seal,
};

/// What editors, mail and chat do to a text.
fn as_saved(text: &str) -> [String; 7] {
    [
        text.replace('\n', "\r\n"),
        format!("\u{feff}{text}"),
        text.to_uppercase(),
        format!("\n\n{}\n", text.replace('\n', "\n\n")),
        text.trim_end().into(),
        text.replace(' ', "\t ").replace('\n', "  \n    "),
        text.replace(' ', "\u{a0}"),
    ]
}

fn checkpoint() -> &'static Checkpoint {
    static SIGNED: std::sync::OnceLock<Checkpoint> = std::sync::OnceLock::new();
    SIGNED.get_or_init(|| {
        Fixture::new()
            .signer
            .sign_head(Title::Checkpoint, &random_hex(), 12, Digest::of(b"head"))
    })
}

#[test]
fn a_checkpoint_reads_the_same_however_it_was_saved() {
    for text in as_saved(&checkpoint().to_string()) {
        let read: Checkpoint = text.parse().unwrap();
        assert!(read == *checkpoint() && read.is_authentic(), "{text}");
    }
}

#[test]
fn a_checkpoint_is_found_in_a_mail() {
    let text = checkpoint().to_string();
    let wrapped = |joint: &str| {
        let lines = Vec::from_iter(text.as_bytes().chunks(40).map(String::from_utf8_lossy));
        lines.join(joint)
    };
    for body in [
        text.replace('\n', "\r\n> > "),
        wrapped("\n> "),
        wrapped("=\r\n").replace(' ', "=20"),
        text.replace('\n', "</div><div dir=\"ltr\">&gt;&nbsp;"),
        serde_json::json!(text).to_string(),
        text.repeat(2),
    ] {
        let mail = format!(
            "Ann <ann@example.test> wrote of sakshi checkpoint 1, as 1 < 2:\n> {body}\nBest, Deb"
        );
        assert_eq!(mail.parse::<Checkpoint>().unwrap(), *checkpoint(), "{mail}");
    }
}

#[test]
fn a_checkpoint_with_a_line_missing_or_beside_another_is_refused() {
    let text = checkpoint().to_string();
    let two = format!("{text}{}", Fixture::with(1).latest_checkpoint());
    for damaged in text
        .lines()
        .map(|line| text.replace(line, ""))
        .chain([two, String::new()])
    {
        assert!(
            matches!(damaged.parse::<Checkpoint>(), Err(Error::BadCheckpoint(_))),
            "{damaged}"
        );
    }
}

#[test]
fn a_key_file_that_is_given_as_a_checkpoint_is_not_quoted() {
    let key = fs::read_to_string(Fixture::with(0).project.key_file()).unwrap();
    let error = key.parse::<Checkpoint>().unwrap_err();
    assert!(!format!("{error} {error:?}").contains(&key[..8]));
}

#[test]
fn key_files_read_the_same_however_they_were_saved() {
    let fixture = Fixture::with(1);
    let home = fixture.folder.path().join("home");
    let saved = |path: &std::path::Path| as_saved(&fs::read_to_string(path).unwrap());
    for (data, signing) in saved(fixture.project.key_file())
        .into_iter()
        .zip(saved(&home.join("signing.key")))
    {
        fs::write(fixture.project.key_file(), data).unwrap();
        fs::write(home.join("signing.key"), signing).unwrap();
        assert!(fixture.read().unwrap().has_key());
        assert_eq!(Signer::load(&home).unwrap().key(), fixture.signer.key());
    }
}

/// A few splices into `seed`, which get much further into a parser than random bytes do.
fn mutations(seed: Vec<u8>) -> impl Strategy<Value = Vec<u8>> {
    let words = [
        "\"",
        "\\",
        "{",
        "[[[[",
        "]",
        ",",
        "null",
        "-1",
        "1e999",
        "18446744073709551616",
        "\\ud800",
        "İ",
        " ",
    ];
    let insert = prop_oneof![
        prop::collection::vec(any::<u8>(), 0..4),
        prop::sample::select(words.to_vec()).prop_map(|word| word.as_bytes().to_vec())
    ];
    prop::collection::vec((any::<prop::sample::Index>(), 0..6usize, insert), 0..4).prop_map(
        move |splices| {
            let mut bytes = seed.clone();
            for (at, removed, inserted) in splices {
                let at = at.index(bytes.len());
                bytes.splice(at..bytes.len().min(at + removed), inserted);
            }
            bytes
        },
    )
}

fn envelope() -> Vec<u8> {
    let hash = Digest::of(b"");
    let event = r#"{"request":{"source":"browser","context":"ctx_3","method":"GET","origin":"http://a","path":"/","decision":"in_scope"}}"#;
    format!(r#"{{"v":1,"seq":9,"time":5,"event":{event},"size":9000,"chunks":[[1,"{hash}"]],"sealed":"{hash}","prev":"{hash}"}}"#).into()
}

proptest! {
    #![proptest_config(cases(1000))]

    #[test]
    fn the_record_parser_never_panics(envelope in mutations(envelope()), length in prop::option::weighted(0.1, any::<u32>()), cut in prop::option::weighted(0.1, 0..400usize)) {
        let mut stored = [&Digest::of(&envelope).0[..], &length.unwrap_or(envelope.len() as u32).to_le_bytes(), &envelope, b"sealed"].concat();
        stored.truncate(cut.unwrap_or(usize::MAX));
        if let Ok(event) = Event::read(9, &stored) {
            event.time.to_string();
        }
        serde_json::from_slice::<Envelope<&serde_json::value::RawValue>>(&envelope).ok();
        seal::split_payload(stored.get(32..).unwrap_or_default()).ok();
        prop_assert!(seal::DataKey::new(&[1; 32], None).open(&stored[..stored.len().min(48)]).is_err());
    }

    #[test]
    fn the_checkpoint_parser_never_panics_and_no_changed_checkpoint_is_authentic(text in mutations(checkpoint().to_string().into())) {
        if let Ok(read) = String::from_utf8_lossy(&text).parse::<Checkpoint>() {
            prop_assert!(read == *checkpoint() || !read.is_authentic());
        }
    }
}
