//! Each write and sync of a whole life (open, commits, a checkpoint, close and compaction) fails in
//! turn.

use super::{
    disk::{Disk, Mishap},
    *,
};

const EVENTS_WRITTEN: Seq = 4;

/// Appends to a journal of one event, and returns the last that was acknowledged.
fn live(disk: &Disk, site: &Site, persists: bool) -> Seq {
    let Ok(journal) = disk.start(site).or_else(|_| disk.start(site)) else {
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
fn assert_holds(site: &Site, image: &[u8], acknowledged: Seq, case: &str) {
    fs::write(site.project.journal_file(), image).unwrap();
    let verdict = site.verdict();
    assert!(
        verdict.breach.is_none() && verdict.events >= acknowledged,
        "{case}: {verdict:?}"
    );
    let view = site.read().unwrap().view().unwrap();
    for seq in 1..=verdict.events {
        let event = view.known(seq).unwrap();
        assert_eq!(
            view.payload::<String>(&event).unwrap(),
            format!("payload-{seq}"),
            "{case}"
        );
        assert!(
            view.content(&event).unwrap() == sample_content(seq),
            "{case}"
        );
    }
    assert_eq!(view.state(), verdict.events.to_le_bytes(), "{case}");
    assert!(
        view.list(1, 0..=Seq::MAX)
            .unwrap()
            .map(Result::unwrap)
            .eq(1..=verdict.events),
        "{case}"
    );
}

/// Lives once for each step, with the mishap at that step. Returns how many there were.
fn at_each_step(mishap: Mishap, mut check: impl FnMut(&Site, &Disk, Seq, &str)) -> usize {
    let site = Site::with(1);
    let start = fs::read(site.project.journal_file()).unwrap();
    let mut step = 0;
    loop {
        let disk = Disk::holding(&start);
        disk.state().plan = Some((step + 1, mishap));
        let acknowledged = live(&disk, &site, mishap == Mishap::Error);
        if disk.state().steps <= step {
            assert!(step > 20, "the journal does not use this disk");
            return step;
        }
        step += 1;
        check(
            &site,
            &disk,
            acknowledged,
            &format!("{mishap:?} at step {step}"),
        );
    }
}

#[test]
fn an_acknowledged_event_survives_any_failed_write_or_sync_and_work_goes_on() {
    let steps = at_each_step(Mishap::Error, |site, disk, acknowledged, case| {
        assert_eq!(acknowledged, EVENTS_WRITTEN, "{case}");
        assert_holds(site, &disk.state().image(|_| false), acknowledged, case);
    });
    println!("{steps} writes, resizes and syncs failed in turn");
}

#[test]
fn an_acknowledged_event_survives_a_power_cut_at_any_moment() {
    let mut images = 0;
    let steps = at_each_step(Mishap::PowerCut, |site, disk, acknowledged, case| {
        let mut remains = std::mem::take(&mut disk.state().remains);
        remains.dedup();
        for image in &remains {
            assert_holds(site, image, acknowledged, case);
            images += 1;
        }
        let journal = Disk::holding(remains.last().unwrap()).start(site).unwrap();
        assert!(journal.append(Kind::Stopped {}) > acknowledged, "{case}");
        wait(journal.checkpoint()).unwrap();
        let view = journal.store().view().unwrap();
        assert_eq!(
            view.verify(&Expectations::default(), &mut |_, _| {})
                .unwrap()
                .breach,
            None,
            "{case}"
        );
    });
    println!("the power was cut at each of {steps} steps, leaving {images} disks");
}
