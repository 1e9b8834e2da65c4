//! Each write and sync of a whole life (open, commits, a checkpoint, close and compaction) fails in
//! turn.

use std::fs;

use super::{
    Fixture, assert_shows_samples,
    disk::{Disk, Fault},
    ranges, sample, wait,
};
use crate::{Kind, Proof, Seq};

const EVENTS_WRITTEN: Seq = 4;

/// Appends to a journal of one event, and returns the last that was acknowledged.
fn live(disk: &Disk, fixture: &Fixture, persists: bool) -> Seq {
    let Ok(journal) = disk.start(fixture).or_else(|_| disk.start(fixture)) else {
        return 1;
    };
    for seq in 2..=EVENTS_WRITTEN {
        assert_eq!(journal.append(sample(seq)), seq);
        while wait(journal.durable(seq)).is_err() {
            if !persists {
                return seq - 1;
            }
            std::thread::yield_now();
        }
        if seq == 2 {
            wait(journal.checkpoint()).ok();
        }
    }
    EVENTS_WRITTEN
}

/// Runs the shipped verifier and reader on what the disk holds.
fn assert_holds(fixture: &Fixture, image: &[u8], acknowledged: Seq, case: &str) {
    fs::write(fixture.project.journal_file(), image).unwrap();
    let integrity = fixture.integrity();
    assert!(
        integrity.breach.is_none() && integrity.events >= acknowledged,
        "{case}: {integrity:?}"
    );
    assert_eq!(
        ranges(&integrity),
        [(1, integrity.events, Proof::Signed)],
        "{case}"
    );
    assert_shows_samples(&fixture.view(), integrity.events);
}

/// Lives once for each step, with the fault at that step. Returns how many there were.
fn at_each_step(fault: Fault, mut check: impl FnMut(&Fixture, &Disk, Seq, &str)) -> usize {
    let fixture = Fixture::with(1);
    let start = fs::read(fixture.project.journal_file()).unwrap();
    let mut step = 0;
    loop {
        let disk = Disk::holding(&start);
        disk.state().plan = Some((step + 1, fault));
        let acknowledged = live(&disk, &fixture, fault == Fault::Error);
        if disk.state().steps <= step {
            assert!(step > 20, "the journal does not use this disk");
            return step;
        }
        step += 1;
        check(
            &fixture,
            &disk,
            acknowledged,
            &format!("{fault:?} at step {step}"),
        );
    }
}

#[test]
fn an_acknowledged_event_survives_any_failed_write_or_sync_and_work_goes_on() {
    let steps = at_each_step(Fault::Error, |fixture, disk, acknowledged, case| {
        assert_eq!(acknowledged, EVENTS_WRITTEN, "{case}");
        assert_holds(fixture, &disk.state().image(|_| false), acknowledged, case);
    });
    println!("{steps} writes, resizes and syncs failed in turn");
}

#[test]
fn an_acknowledged_event_survives_a_power_cut_at_any_moment() {
    let mut images = 0;
    let steps = at_each_step(Fault::PowerCut, |fixture, disk, acknowledged, case| {
        let mut remains = std::mem::take(&mut disk.state().remains);
        remains.dedup();
        for image in &remains {
            assert_holds(fixture, image, acknowledged, case);
            images += 1;
        }
        let journal = Disk::holding(remains.last().unwrap())
            .start(fixture)
            .unwrap();
        assert!(journal.append(Kind::Stopped {}) > acknowledged, "{case}");
        wait(journal.checkpoint()).unwrap();
        let view = journal.store().view().unwrap();
        assert_eq!(view.verify(&mut |_, _| {}).unwrap().breach, None, "{case}");
    });
    println!("the power was cut at each of {steps} steps, leaving {images} disks");
}
