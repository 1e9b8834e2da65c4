//! A command runs at most once, only when it is durable, and never after its caller was refused.

use tokio::sync::mpsc::UnboundedReceiver;

use super::{
    disk::{Disk, Mishap},
    *,
};
use crate::model::Report;

fn submit(journal: &Journal) -> Result<Ticket> {
    journal.submit(&command::GetTabs {}.into(), None)
}

fn drain(orders: &mut UnboundedReceiver<Order>) -> Vec<Order> {
    std::iter::from_fn(|| orders.try_recv().ok()).collect()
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
    let site = Site::with(0);
    let disk = Disk::of(&site);
    let journal = disk.start(&site).unwrap();
    let synced = || {
        fs::write(site.project.journal_file(), disk.state().image(|_| false)).unwrap();
        site.verdict().events
    };
    let (mut orders, mut ticket) = (journal.follow(), submit(&journal).unwrap());
    assert_eq!(
        (orders.blocking_recv(), synced()),
        (Some(Order::Run(ticket.action)), 1)
    );
    journal.append(Kind::Cancelled {
        action: ticket.action,
    });
    journal.conclude(ticket.action, &Report::default());
    assert_eq!((wait(ticket.outcome()).unwrap(), synced()), (3, 3));
    assert_eq!(drain(&mut orders), [Order::Cancel(ticket.action)]);
}

#[test]
fn a_restart_passes_on_no_old_command() {
    let site = Site::new();
    submit(&site.open()).unwrap();
    let journal = site.open();
    let (mut orders, ticket) = (journal.follow(), submit(&journal).unwrap());
    assert_eq!(orders.blocking_recv(), Some(Order::Run(ticket.action)));
}

#[test]
fn a_full_disk_refuses_work_and_work_goes_on_once_there_is_room() {
    let site = Site::with(0);
    let disk = Disk::of(&site);
    let journal = disk.start(&site).unwrap();
    let (mut orders, mut begun) = (journal.follow(), submit(&journal).unwrap());
    assert_eq!(orders.blocking_recv(), Some(Order::Run(begun.action)));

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
            && wait(journal.room()).is_err()
            && wait(journal.checkpoint()).is_err()
    );
    let kept = journal.conclude(begun.action, &Report::default());

    disk.state().full = false;
    recover(&journal);
    assert_eq!(
        drain(&mut orders),
        [Order::Cancel(begun.action), Order::Abandon(refused.action)]
    );
    assert_eq!(journal.store().view().unwrap().position(), kept);
    let next = submit(&journal).unwrap();
    assert_eq!(orders.blocking_recv(), Some(Order::Run(next.action)));
}

#[test]
fn a_command_whose_commit_fails_at_any_step_is_abandoned_once_and_never_run() {
    let site = Site::with(0);
    for step in 1.. {
        let disk = Disk::of(&site);
        let journal = disk.start(&site).unwrap();
        let (mut orders, failing) = (journal.follow(), disk.state().steps + step);
        disk.state().plan = Some((failing, Mishap::Error));
        let mut ticket = submit(&journal).unwrap();
        let order = orders.blocking_recv().unwrap();
        if disk.state().steps < failing {
            assert!(step > 3 && order == Order::Run(ticket.action));
            return println!("a command's commit failed at each of {} steps", step - 1);
        }
        assert_eq!(order, Order::Abandon(ticket.action));
        assert!(matches!(wait(ticket.outcome()), Err(Error::Unavailable(_))));
        recover(&journal);
        assert_eq!(
            (
                drain(&mut orders),
                journal.store().view().unwrap().position()
            ),
            (vec![], 1)
        );
    }
}

#[test]
fn closing_ends_every_wait_and_runs_nothing_more() {
    let site = Site::new();
    let journal = site.open();
    let (mut orders, mut begun) = (journal.follow(), submit(&journal).unwrap());
    orders.blocking_recv().unwrap();
    std::thread::scope(|threads| {
        threads.spawn(|| while wait(journal.durable(journal.append(Kind::Unparsed {}))).is_ok() {});
        journal.close();
    });
    assert!(matches!(
        wait(begun.outcome()),
        Err(Error::OutcomeUnknown(_))
    ));
    assert!(submit(&journal).is_err() && wait(journal.flush()).is_err());
    wait(journal.room_at_last());
    assert_eq!(orders.blocking_recv(), None);
    let verdict = site.verdict();
    assert_eq!(ranges(&verdict), [(1, verdict.events, Proof::Signed)]);
}

#[test]
fn events_from_many_threads_each_get_the_position_that_they_were_told() {
    let site = Site::new();
    let journal = site.open();
    let append = |thread: u32| {
        (0..50)
            .map(|n| thread * 100 + n)
            .map(|mark: u32| (journal.append(Kind::Unparsed {}.sealing(&mark)), mark))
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
            view.payload::<u32>(&view.known(seq).unwrap()).unwrap(),
            mark
        );
    }
    assert_eq!(ranges(&site.verdict()), [(1, 200, Proof::Signed)]);
}

#[test]
fn an_idle_journal_signs_by_itself() {
    let site = Site::new();
    let journal = site.open();
    let seq = journal.append(sample(1));
    wait(journal.until(|progress| progress.signed == seq)).unwrap();
    assert_eq!(ranges(&site.verdict()), [(1, 1, Proof::Signed)]);
}
