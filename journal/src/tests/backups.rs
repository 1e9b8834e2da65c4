//! Copies of a project, also while it is written or damaged.

use std::{
    fs,
    sync::atomic::{AtomicBool, Ordering},
};

use super::{Count, Fixture, assert_shows_samples, put, ranges, sample, wait};
use crate::{Backup, Error, Proof, Result, back_up, store::CHECKPOINTS};

/// The copy gets the original's key, so that its contents can be compared.
fn backed_up(original: &Fixture) -> Result<(Fixture, Backup)> {
    let copy = Fixture {
        signer: original.signer.clone(),
        ..Fixture::new()
    };
    fs::create_dir(copy.project.folder()).unwrap();
    let backup = back_up(
        &original.project,
        &copy.project,
        &mut Count::default(),
        &mut |_, _| {},
    )?;
    fs::copy(original.project.key_file(), copy.project.key_file()).unwrap();
    Ok((copy, backup))
}

#[test]
fn a_backup_beside_a_busy_writer_is_whole_signed_and_can_be_written_on() {
    let fixture = Fixture::with(8);
    let journal = fixture.open();
    let is_done = AtomicBool::new(false);
    let copies = std::thread::scope(|threads| {
        threads.spawn(|| {
            for seq in (9..300).take_while(|_| !is_done.load(Ordering::Relaxed)) {
                wait(journal.durable(journal.append(sample(seq)))).unwrap();
            }
        });
        let copies = [(); 3].map(|()| backed_up(&fixture));
        is_done.store(true, Ordering::Relaxed);
        copies
    });
    for (
        copy,
        Backup {
            events,
            left_behind,
        },
    ) in copies.map(Result::unwrap)
    {
        assert!(events >= 8 && left_behind.is_none());
        assert_shows_samples(&copy.view(), events);
        copy.open().append(sample(events + 1));
        assert_eq!(ranges(&copy.integrity()), [(1, events + 1, Proof::Signed)]);
    }
}

#[test]
fn a_backup_is_smaller_than_the_file_of_a_running_writer() {
    let fixture = Fixture::new();
    let journal = fixture.open();
    for seq in 1..=20 {
        wait(journal.durable(journal.append(sample(seq)))).unwrap();
    }
    let length = |of: &Fixture| fs::metadata(of.project.journal_file()).unwrap().len();
    assert!(length(&backed_up(&fixture).unwrap().0) < length(&fixture));
}

#[test]
fn a_backup_leaves_behind_damage_that_is_in_no_event() {
    let fixture = Fixture::with(8).edited(|edit| put(edit, CHECKPOINTS, 4, b"?"));
    let (copy, backup) = backed_up(&fixture).unwrap();
    assert_eq!(backup.left_behind, fixture.integrity().breach);
    assert!(backup.left_behind.is_some());
    assert_eq!(ranges(&copy.integrity()), [(1, 8, Proof::Signed)]);
}

#[test]
fn no_backup_passes_off_a_part_of_the_events_as_the_whole() {
    let fixture = Fixture::with(8);
    fixture.flip_bit_in(b"tool-7");
    assert!(matches!(backed_up(&fixture), Err(Error::Damaged(_))));
}
