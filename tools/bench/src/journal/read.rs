//! Reading: what must stay flat as the journal grows, and what must be linear in it.

use std::{io, process::Command};

use sakshi_export::write_har;
use sakshi_journal::{ActionId, ExchangeId, Seq, Store, kind, verify};
use sakshi_projections::{Disclosure, Indexer, List, PlaceFilter, Redactor, Shown, refold};

use super::{
    Result, Subject, bare,
    measure::{Stopwatch, medians},
    mix::{Dice, TRACE},
};

const ROUNDS: usize = 500;

pub fn latencies(subjects: &[Subject; 2]) -> Result<()> {
    println!(
        "\n{:<34} {:>9} {:>9} {:>7}",
        "Median, in ms", "small", "large", "ratio"
    );
    let print = |name: &str, [small, large]: [f64; 2]| {
        println!(
            "{name:<34} {:>9.3} {:>9.3} {:>7.2}",
            small * 1e3,
            large * 1e3,
            large / small
        )
    };
    let start = |subject: usize| -> Result<_> {
        let journal = subjects[subject].open()?;
        let redactor = Redactor::new(journal.store().clone(), Disclosure::Masked);
        redactor.now()?.state()?;
        // As a server does. Only the first start has the whole journal to learn from.
        redactor.save();
        Ok((journal, redactor))
    };
    print("start-up", medians(21, start)?);

    let open = [start(0)?, start(1)?];
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    let commit = |subject: usize| {
        let journal = &open[subject].0;
        Ok(runtime.block_on(
            journal.durable(
                journal.append(
                    kind::Read {
                        tool: "bench".into(),
                    }
                    .sealing(&serde_json::json!({})),
                ),
            ),
        )?)
    };
    print("one small durable commit", medians(ROUNDS, commit)?);

    // Each query starts at a random place, so that no cache flatters the larger journal.
    let mut dice = Dice(7);
    let mut query =
        |name: &str, list: List, ask: &dyn Fn(&Shown, Seq) -> Result<()>| -> Result<()> {
            let seconds = medians(ROUNDS, |subject| {
                let shown = open[subject].1.now()?;
                let from = dice.below(shown.position() / 2);
                ask(
                    &shown,
                    shown
                        .list(list, from..=Seq::MAX)?
                        .next()
                        .ok_or("the journal is too short")??
                        .seq,
                )
            })?;
            print(name, seconds);
            Ok(())
        };
    query("a delta of 50 requests", List::Fetches, &|shown, seq| {
        let mut room = 0..50;
        Ok(shown
            .network_delta(seq, PlaceFilter::default(), &[], |_| room.next().is_some())
            .map(drop)?)
    })?;
    query("an entry by id", List::Exchanges, &|shown, seq| {
        Ok(shown.http_entry(ExchangeId(seq)).map(drop)?)
    })?;
    query("a correlation", List::Actions, &|shown, seq| {
        Ok(shown.correlation(ActionId(seq), 100).map(drop)?)
    })
}

pub fn passes(subjects: &[Subject; 2]) -> Result<()> {
    println!(
        "\nWhole passes, in events a second (by CPU time), and as a share of a bare scan's rate.\n"
    );
    println!("{:<14} {:>28} {:>28}", "", "small", "large");
    let open = |subject: &Subject| Store::open(&subject.project, Box::new(Indexer::default()));
    let events = [
        open(&subjects[0])?.view()?.position(),
        open(&subjects[1])?.view()?.position(),
    ];
    let mut scans = [None; 2];
    let mut pass = |name: &str, work: &dyn Fn(&Subject) -> Result<()>| -> Result<()> {
        print!("{name:<14}");
        for ((subject, events), scan) in subjects.iter().zip(events).zip(&mut scans) {
            let mut watch = Stopwatch::default();
            watch.time(|| work(subject))?;
            let share = *scan.get_or_insert(watch.wall) / watch.wall;
            let by_cpu = if watch.cpu > 0.0 {
                format!("{:.0}", events as f64 / watch.cpu)
            } else {
                "-".into()
            };
            print!(
                " {:>28}",
                format!("{:.0} ({by_cpu}) {share:.2}", events as f64 / watch.wall)
            );
        }
        println!();
        Ok(())
    };
    pass("bare scan", &|subject| {
        bare::scan(&subject.project.journal_file())
    })?;
    pass(
        "verify",
        &|subject| match verify(&subject.project, None, &mut |_, _| {})?.breach {
            Some(breach) => Err(breach.cause.into()),
            None => Ok(()),
        },
    )?;
    pass(
        "replay",
        &|subject| match refold(&open(subject)?.view()?, &mut |_, _| {})?.matches {
            true => Ok(()),
            false => Err("the stored projections differ from the fold".into()),
        },
    )?;
    pass("trace export", &|subject| {
        Ok(Redactor::new(open(subject)?.into(), Disclosure::Masked)
            .now()?
            .write_trace(TRACE, io::BufWriter::new(io::sink()))?)
    })?;
    pass("HAR export", &|subject| {
        let shown = Redactor::new(open(subject)?.into(), Disclosure::Masked).now()?;
        let mut out = io::BufWriter::new(io::sink());
        Ok(write_har(&shown, Some(TRACE), &mut out, &mut |_, _, _| {})?)
    })?;
    // Bundles are made by the command line alone. With `--position` it adds nothing to the journal.
    let sakshi = std::env::current_exe()?.with_file_name("sakshi");
    if !sakshi.exists() {
        println!("No bundle export: build {} first.", sakshi.display());
        return Ok(());
    }
    pass("bundle export", &|subject| {
        let folder = subject.project.folder();
        let position = open(subject)?.view()?.position();
        let out = tempfile::NamedTempFile::new_in(folder)?.into_temp_path();
        let mut export = Command::new(&sakshi);
        export.args([
            "export",
            "bundle",
            "--trace",
            &TRACE.to_string(),
            "--position",
            &position.to_string(),
        ]);
        export
            .arg("--out")
            .arg(&out)
            .arg("--project")
            .arg(folder)
            .env("SAKSHI_HOME", folder.with_file_name("home"));
        let ended = export.output()?;
        if ended.status.success() {
            Ok(())
        } else {
            Err(String::from_utf8_lossy(&ended.stderr).into())
        }
    })
}
