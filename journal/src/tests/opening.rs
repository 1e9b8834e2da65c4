//! Opening projects that are damaged, crashed, busy or of another release.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    process::Stdio,
};

use super::{Count, Fixture, forge, noise, put, ranges, remove, sample, wait};
use crate::{
    Error, Project, Proof, Store, kind,
    store::{CHECKPOINTS, EVENTS, META},
    verify,
};

/// The error from opening for writing, having checked that no way of opening changed a byte.
fn refusal(fixture: &Fixture) -> Error {
    let before = fixture.files();
    let error = fixture.try_open().err().expect("it is refused");
    fixture.read().ok();
    verify(&fixture.project, None, &mut |_, _| {}).ok();
    assert!(fixture.files() == before, "{error} changed the project");
    error
}

#[test]
fn a_missing_key_is_an_error_and_is_never_replaced() {
    let fixture = Fixture::with(2);
    fs::remove_file(fixture.project.key_file()).unwrap();
    assert!(matches!(refusal(&fixture), Error::KeyMissing(_)));
}

#[test]
fn a_wrong_key_is_told_from_a_corrupt_journal() {
    let fixture = Fixture::with(2);
    for key in ["ab".repeat(32), "abcd".into(), String::new()] {
        fs::write(fixture.project.key_file(), key).unwrap();
        let error = refusal(&fixture);
        assert!(matches!(error, Error::WrongKey(_)));
        assert!(!format!("{error} {error:?}").contains("abab"));
        assert!(matches!(fixture.read(), Err(Error::WrongKey(_))));
        assert_eq!(fixture.integrity().breach, None);
    }
}

#[test]
fn a_newer_journal_is_refused_unchanged() {
    let fixture = Fixture::with(2).edited(|edit| {
        _ = edit
            .open_table(META)
            .unwrap()
            .insert("format", &b"99"[..])
            .unwrap()
    });
    assert!(matches!(refusal(&fixture), Error::NewerFormat(99)));
    assert!(matches!(fixture.read(), Err(Error::NewerFormat(99))));
    assert!(matches!(
        verify(&fixture.project, None, &mut |_, _| {}),
        Err(Error::NewerFormat(99))
    ));
}

#[test]
fn an_empty_cut_or_scrambled_file_is_refused_unchanged() {
    let fixture = Fixture::with(6);
    let whole = fs::read(fixture.project.journal_file()).unwrap();
    let scrambled = [&whole[..4096], &noise(1, whole.len() - 4096)].concat();
    for bytes in [
        &[][..],
        b"not a journal",
        &whole[..100],
        &whole[..whole.len() / 2],
        &noise(2, 9000),
        &scrambled,
    ] {
        fs::write(fixture.project.journal_file(), bytes).unwrap();
        assert!(
            matches!(refusal(&fixture), Error::Corrupt(_) | Error::Damaged(_)),
            "{} bytes: {}",
            bytes.len(),
            refusal(&fixture)
        );
        assert!(fixture.integrity().breach.is_some());
    }
}

#[test]
fn damage_to_any_page_is_refused_or_harmless() {
    let fixture = Fixture::with(6);
    let whole = fs::read(fixture.project.journal_file()).unwrap();
    for page in (0..whole.len()).step_by(4096) {
        let mut bytes = whole.clone();
        bytes[page..page + 64].copy_from_slice(&noise(page as u64, 64));
        fs::write(fixture.project.journal_file(), bytes).unwrap();
        match fixture.integrity().breach {
            Some(_) => assert!(
                matches!(refusal(&fixture), Error::Corrupt(_) | Error::Damaged(_)),
                "page at {page}: {}",
                refusal(&fixture)
            ),
            None => assert_eq!(ranges(&fixture.integrity()), [(1, 6, Proof::Signed)]),
        }
    }
}

#[test]
fn a_journal_whose_end_was_cut_or_rewritten_is_not_written_on() {
    let fixture = Fixture::with(8);
    let cut = fixture.edited(|edit| remove(edit, EVENTS, 7..=8));
    let rewritten = fixture.edited(|edit| _ = forge(edit, 2..=8));
    let unreadable = fixture.edited(|edit| put(edit, CHECKPOINTS, 8, b"?"));
    for damaged in [cut, rewritten, unreadable] {
        assert!(matches!(refusal(&damaged), Error::Damaged(_)));
    }
}

#[test]
fn reading_a_folder_without_a_journal_makes_nothing() {
    let fixture = Fixture::new();
    assert!(matches!(fixture.read(), Err(Error::NoJournal(_))));
    assert!(!fixture.project.folder().exists());
}

#[test]
fn a_crashed_file_is_read_and_verified_without_change_and_then_written_on() {
    let fixture = Fixture::with(4);
    let journal = fixture.open();
    wait(journal.durable(journal.append(sample(5)))).unwrap();
    let crashed = fixture.copy();
    let before = crashed.files();
    let view = crashed.read().unwrap().view().unwrap();
    assert_eq!(
        view.payload::<kind::Read>(&view.known(5).unwrap()).unwrap(),
        "payload-5"
    );
    assert_eq!(
        (crashed.integrity().events, crashed.integrity().breach),
        (5, None)
    );
    assert!(crashed.files() == before);
    assert_eq!(crashed.open().append(sample(6)), 6);
    assert_eq!(ranges(&crashed.integrity()), [(1, 6, Proof::Signed)]);
}

#[test]
fn there_is_one_writer_at_a_time() {
    let fixture = Fixture::new();
    let journal = fixture.open();
    assert!(matches!(fixture.try_open(), Err(Error::InUse(_))));
    journal.close();
    fixture.open();
}

#[test]
fn keys_are_private_and_can_live_outside_the_project() {
    let mut fixture = Fixture::new();
    fixture.project = Project::new(
        fixture.project.folder(),
        Some(fixture.folder.path().join("keys/client.key")),
    );
    fixture.open().append(sample(1));
    assert_eq!(
        fixture.files().into_keys().collect::<Vec<_>>(),
        [".gitignore", "journal.redb"].map(PathBuf::from)
    );
    for key in [
        fixture.project.key_file(),
        &fixture.folder.path().join("home/signing.key"),
    ] {
        assert_eq!(
            fs::metadata(key).unwrap().permissions().mode() & 0o777,
            0o600
        );
    }
}

#[test]
fn a_reader_in_another_process_follows_commits_and_restarts() {
    const FOLLOW: &str = "SAKSHI_TEST_FOLLOW";
    if let Some(folder) = std::env::var_os(FOLLOW) {
        let project = Project::new(folder, None);
        let store = Store::open(&project, Box::new(Count::default())).unwrap();
        for _ in std::io::stdin().lines() {
            let view = store.view().unwrap();
            assert_eq!(verify(&project, None, &mut |_, _| {}).unwrap().breach, None);
            eprintln!(
                "{}",
                view.payload::<kind::Read>(&view.known(view.position()).unwrap())
                    .unwrap()
            );
        }
        return;
    }
    let fixture = Fixture::new();
    let mut journal = fixture.open();
    let mut reader = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["a_reader_in_another_process_follows", "--nocapture"])
        .env(FOLLOW, fixture.project.folder())
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut answers = BufReader::new(reader.stderr.take().unwrap()).lines();
    for seq in 1..=6 {
        if seq == 4 {
            journal.close();
            journal = fixture.open();
        }
        wait(journal.durable(journal.append(sample(seq)))).unwrap();
        writeln!(reader.stdin.as_mut().unwrap()).unwrap();
        assert_eq!(
            answers.next().unwrap().unwrap(),
            format!("\"payload-{seq}\"")
        );
    }
    assert!(reader.wait().unwrap().success());
}
