//! A command runs at most once, only when it is durable, and never after its caller was refused.

use std::fs;

use tokio::sync::mpsc::UnboundedReceiver;

use super::{
    Fixture,
    disk::{Disk, Fault},
    ranges, sample, wait,
};
use crate::{
    Error, Instruction, Journal, Kind, Proof, Result, Ticket, command, kind, model::ActionResult,
};

fn submit(journal: &Journal) -> Result<Ticket> {
    journal.submit(&command::GetTabs {}.into(), None, None)
}

fn drain(instructions: &mut UnboundedReceiver<Instruction>) -> Vec<Instruction> {
    std::iter::from_fn(|| instructions.try_recv().ok()).collect()
}

fn recover(journal: &Journal) {
    while wait(journal.flush())
        .and_then(|()| journal.check())
        .is_err()
    {
        std::thread::yield_now();
    }
}

#[test]
fn a_command_is_durable_before_it_runs_and_its_outcome_before_the_caller_hears() {
    let fixture = Fixture::with(0);
    let disk = Disk::of(&fixture);
    let journal = disk.start(&fixture).unwrap();
    let synced = || {
        fs::write(
            fixture.project.journal_file(),
            disk.state().image(|_| false),
        )
        .unwrap();
        fixture.integrity().events
    };
    let (mut instructions, mut ticket) = (journal.follow(), submit(&journal).unwrap());
    assert_eq!(
        (instructions.blocking_recv(), synced()),
        (Some(Instruction::Run(ticket.action)), 1)
    );
    journal.append(Kind::Cancelled {
        action: ticket.action,
    });
    journal.record_outcome(ticket.action, &ActionResult::default());
    assert_eq!((wait(ticket.outcome()).unwrap(), synced()), (3, 3));
    assert_eq!(
        drain(&mut instructions),
        [Instruction::Cancel(ticket.action)]
    );
}

#[test]
fn a_restart_passes_on_no_old_command() {
    let fixture = Fixture::new();
    submit(&fixture.open()).unwrap();
    let journal = fixture.open();
    let (mut instructions, ticket) = (journal.follow(), submit(&journal).unwrap());
    assert_eq!(
        instructions.blocking_recv(),
        Some(Instruction::Run(ticket.action))
    );
}

#[test]
fn a_full_disk_refuses_work_and_work_goes_on_once_there_is_room() {
    let fixture = Fixture::with(0);
    let disk = Disk::of(&fixture);
    let journal = disk.start(&fixture).unwrap();
    let (mut instructions, mut begun) = (journal.follow(), submit(&journal).unwrap());
    assert_eq!(
        instructions.blocking_recv(),
        Some(Instruction::Run(begun.action))
    );

    disk.state().full = true;
    let mut refused = submit(&journal).unwrap();
    assert!(matches!(
        wait(refused.outcome()),
        Err(Error::Unavailable(_))
    ));
    assert!(matches!(
        wait(begun.outcome()),
        Err(Error::OutcomeUnknown(_))
    ));
    assert!(
        submit(&journal).is_err()
            && wait(journal.wait_for_capacity()).is_err()
            && wait(journal.checkpoint()).is_err()
    );
    let kept = journal.record_outcome(begun.action, &ActionResult::default());

    disk.state().full = false;
    recover(&journal);
    assert_eq!(
        drain(&mut instructions),
        [
            Instruction::Cancel(begun.action),
            Instruction::Abandon(refused.action)
        ]
    );
    assert_eq!(journal.store().view().unwrap().position(), kept);
    let next = submit(&journal).unwrap();
    assert_eq!(
        instructions.blocking_recv(),
        Some(Instruction::Run(next.action))
    );
}

#[test]
fn a_command_whose_commit_fails_at_any_step_is_abandoned_once_and_never_run() {
    let fixture = Fixture::with(0);
    for step in 1.. {
        let disk = Disk::of(&fixture);
        let journal = disk.start(&fixture).unwrap();
        let (mut instructions, failing) = (journal.follow(), disk.state().steps + step);
        disk.state().plan = Some((failing, Fault::Error));
        let mut ticket = submit(&journal).unwrap();
        let instruction = instructions.blocking_recv().unwrap();
        if disk.state().steps < failing {
            assert!(step > 3 && instruction == Instruction::Run(ticket.action));
            return println!("a command's commit failed at each of {} steps", step - 1);
        }
        assert_eq!(instruction, Instruction::Abandon(ticket.action));
        assert!(matches!(wait(ticket.outcome()), Err(Error::Unavailable(_))));
        recover(&journal);
        assert_eq!(
            (
                drain(&mut instructions),
                journal.store().view().unwrap().position()
            ),
            (vec![], 1)
        );
    }
}

#[test]
fn closing_ends_every_wait_and_runs_nothing_more() {
    let fixture = Fixture::new();
    let journal = fixture.open();
    let (mut instructions, mut begun) = (journal.follow(), submit(&journal).unwrap());
    instructions.blocking_recv().unwrap();
    std::thread::scope(|threads| {
        threads.spawn(|| while wait(journal.durable(journal.append(Kind::Unparsed {}))).is_ok() {});
        journal.close();
    });
    assert!(matches!(
        wait(begun.outcome()),
        Err(Error::OutcomeUnknown(_))
    ));
    assert!(submit(&journal).is_err() && wait(journal.flush()).is_err());
    wait(journal.wait_for_capacity_despite_failure());
    assert_eq!(instructions.blocking_recv(), None);
    let integrity = fixture.integrity();
    assert_eq!(ranges(&integrity), [(1, integrity.events, Proof::Signed)]);
}

#[test]
fn events_from_many_threads_each_get_the_position_that_they_were_told() {
    let fixture = Fixture::new();
    let journal = fixture.open();
    let append = |thread: u32| {
        (0..50)
            .map(|n| thread * 100 + n)
            .map(|mark: u32| {
                (
                    journal.append(
                        kind::Read {
                            tool: "mark".into(),
                        }
                        .sealing(&mark.into()),
                    ),
                    mark,
                )
            })
            .collect::<Vec<_>>()
    };
    let told = std::thread::scope(|threads| {
        [1, 2, 3, 4]
            .map(|n| threads.spawn(move || append(n)))
            .map(|thread| thread.join().unwrap())
    });
    wait(journal.checkpoint()).unwrap();
    let view = journal.store().view().unwrap();
    for (seq, mark) in told.into_iter().flatten() {
        assert_eq!(
            view.payload::<kind::Read>(&view.known(seq).unwrap())
                .unwrap(),
            mark
        );
    }
    assert_eq!(ranges(&fixture.integrity()), [(1, 200, Proof::Signed)]);
}

#[test]
fn an_idle_journal_signs_by_itself() {
    let fixture = Fixture::new();
    let journal = fixture.open();
    let seq = journal.append(sample(1));
    wait(journal.until(|progress| progress.signed == seq)).unwrap();
    assert_eq!(ranges(&fixture.integrity()), [(1, 1, Proof::Signed)]);
}
