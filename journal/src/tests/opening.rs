//! Opening projects that are damaged, crashed, busy or of another release.

use std::{
    io::{BufRead, BufReader, Write},
    os::unix::fs::PermissionsExt,
    process::Stdio,
};

use super::*;
use crate::store::META;

/// The error from opening for writing, having checked that no way of opening changed a byte.
fn refusal(site: &Site) -> Error {
    let before = site.files();
    let error = site.try_open().err().expect("it is refused");
    site.read().ok();
    verify(&site.project, &Expectations::default(), &mut |_, _| {}).ok();
    assert!(site.files() == before, "{error} changed the project");
    error
}

#[test]
fn a_missing_key_is_an_error_and_is_never_replaced() {
    let site = Site::with(2);
    fs::remove_file(site.project.key_file()).unwrap();
    assert!(matches!(refusal(&site), Error::KeyMissing(_)));
}

#[test]
fn a_wrong_key_is_told_from_a_corrupt_journal() {
    let site = Site::with(2);
    for key in ["ab".repeat(32), "abcd".into(), String::new()] {
        fs::write(site.project.key_file(), key).unwrap();
        assert!(matches!(refusal(&site), Error::WrongKey(_)));
        assert!(matches!(site.read(), Err(Error::WrongKey(_))));
        assert_eq!(site.verdict().breach, None);
    }
}

#[test]
fn a_newer_journal_is_refused_unchanged() {
    let site = Site::with(2).edited(|edit| {
        _ = edit
            .open_table(META)
            .unwrap()
            .insert("format", &b"2"[..])
            .unwrap()
    });
    assert!(matches!(refusal(&site), Error::NewerFormat(2)));
    assert!(matches!(site.read(), Err(Error::NewerFormat(2))));
    assert!(matches!(
        verify(&site.project, &Expectations::default(), &mut |_, _| {}),
        Err(Error::NewerFormat(2))
    ));
}

#[test]
fn an_empty_cut_or_scrambled_file_is_refused_unchanged() {
    let site = Site::with(6);
    let whole = fs::read(site.project.journal_file()).unwrap();
    let scrambled = [&whole[..4096], &noise(1, whole.len() - 4096)].concat();
    for bytes in [
        &[][..],
        b"not a journal",
        &whole[..100],
        &whole[..whole.len() / 2],
        &noise(2, 9000),
        &scrambled,
    ] {
        fs::write(site.project.journal_file(), bytes).unwrap();
        assert!(
            matches!(refusal(&site), Error::Corrupt(_)),
            "{} bytes: {}",
            bytes.len(),
            refusal(&site)
        );
        assert!(site.verdict().breach.is_some());
    }
}

#[test]
fn damage_to_any_page_is_refused_or_harmless() {
    let site = Site::with(6);
    let whole = fs::read(site.project.journal_file()).unwrap();
    for page in (0..whole.len()).step_by(4096) {
        let mut bytes = whole.clone();
        bytes[page..page + 64].copy_from_slice(&noise(page as u64, 64));
        fs::write(site.project.journal_file(), bytes).unwrap();
        match site.verdict().breach {
            Some(_) => assert!(
                matches!(refusal(&site), Error::Corrupt(_)),
                "page at {page}: {}",
                refusal(&site)
            ),
            None => assert_eq!(ranges(&site.verdict()), [(1, 6, Proof::Signed)]),
        }
    }
}

#[test]
fn a_journal_whose_end_was_cut_or_rewritten_is_not_written_on() {
    let site = Site::with(8);
    let cut = site.edited(|edit| remove(edit, EVENTS, 7..=8));
    let rewritten = site.edited(|edit| _ = forge(edit, 2..=8));
    let unreadable = site.edited(|edit| put(edit, CHECKPOINTS, 8, b"?"));
    for damaged in [cut, rewritten, unreadable] {
        assert!(matches!(refusal(&damaged), Error::Corrupt(_)));
    }
}

#[test]
fn reading_a_folder_without_a_journal_makes_nothing() {
    let site = Site::new();
    assert!(matches!(site.read(), Err(Error::NoJournal(_))));
    assert!(!site.project.folder().exists());
}

#[test]
fn a_crashed_file_is_read_and_verified_without_change_and_then_written_on() {
    let site = Site::with(4);
    let journal = site.open();
    wait(journal.durable(journal.append(sample(5)))).unwrap();
    let crashed = site.copy();
    let before = crashed.files();
    let view = crashed.read().unwrap().view().unwrap();
    assert_eq!(
        view.payload::<String>(&view.known(5).unwrap()).unwrap(),
        "payload-5"
    );
    assert_eq!(
        (crashed.verdict().events, crashed.verdict().breach),
        (5, None)
    );
    assert!(crashed.files() == before);
    assert_eq!(crashed.open().append(sample(6)), 6);
    assert_eq!(ranges(&crashed.verdict()), [(1, 6, Proof::Signed)]);
}

#[test]
fn there_is_one_writer_at_a_time() {
    let site = Site::new();
    let journal = site.open();
    assert!(matches!(site.try_open(), Err(Error::InUse(_))));
    journal.close();
    site.open();
}

#[test]
fn keys_are_private_and_can_live_outside_the_project() {
    let mut site = Site::new();
    site.project = Project::new(
        site.project.folder(),
        Some(site.folder.path().join("keys/client.key")),
    );
    site.open().append(sample(1));
    assert_eq!(
        site.files().into_keys().collect::<Vec<_>>(),
        [PathBuf::from("journal.redb")]
    );
    for key in [
        site.project.key_file(),
        &site.folder.path().join("home/signing.key"),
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
        let store = Store::open(&project, &mut Count::default()).unwrap();
        for _ in std::io::stdin().lines() {
            let view = store.view().unwrap();
            assert_eq!(
                verify(&project, &Expectations::default(), &mut |_, _| {})
                    .unwrap()
                    .breach,
                None
            );
            eprintln!(
                "{}",
                view.payload::<String>(&view.known(view.position()).unwrap())
                    .unwrap()
            );
        }
        return;
    }
    let site = Site::new();
    let mut journal = site.open();
    let mut reader = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["a_reader_in_another_process_follows", "--nocapture"])
        .env(FOLLOW, site.project.folder())
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut answers = BufReader::new(reader.stderr.take().unwrap()).lines();
    for seq in 1..=6 {
        if seq == 4 {
            journal.close();
            journal = site.open();
        }
        wait(journal.durable(journal.append(sample(seq)))).unwrap();
        writeln!(reader.stdin.as_mut().unwrap()).unwrap();
        assert_eq!(answers.next().unwrap().unwrap(), format!("payload-{seq}"));
    }
    assert!(reader.wait().unwrap().success());
}
