//! Stored projections are what a fold from the first event gives, and cursors hold across restarts.

use proptest::prelude::*;

use super::*;

#[derive(Clone, Copy, Debug)]
enum Step {
    /// A sort of event, and which earlier one it is about.
    Append(u8, u64),
    Commit,
    Restart,
    /// A release with another fold opens the project, and then this one does again.
    Upgrade,
    /// A reader asks for so many entries from its cursors.
    Page(usize),
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let step = prop_oneof![
        40 => (0..20u8, 0..64u64).prop_map(|(sort, earlier)| Step::Append(sort, earlier)),
        4 => Just(Step::Commit),
        2 => Just(Step::Restart),
        1 => Just(Step::Upgrade),
        6 => (0..3usize).prop_map(Step::Page),
    ];
    prop::collection::vec(step, 0..80)
}

const JOIN: u8 = 18;

fn draft(sort: u8, about: Seq) -> Draft {
    let (action, exchange, place) = (ActionId(about), ExchangeId(about), PLACE);
    let evidence = Evidence {
        action: about.is_multiple_of(2).then_some(action),
        link: None,
        initiator: Some(about % 3),
    };
    let kind = match sort {
        0 => return request_from(Source::Browser, SHOP, &[]),
        1..=3 => {
            let (method, origin, resource_type) = Default::default();
            return kind::Fetch {
                place,
                method,
                origin,
                resource_type,
                evidence,
            }
            .sealing(&Address(SHOP.into()));
        }
        4..=6 => {
            let line = ConsoleLine {
                text: "line 1f7-Q".into(),
                url: String::new(),
                line: None,
                column: None,
                cut_bytes: 0,
            };
            return kind::Console {
                place,
                level: if sort == 4 { Level::Log } else { Level::Error },
                evidence,
            }
            .sealing(&line);
        }
        7 => {
            let command = kind::Command {
                client: None,
                tool: "tool".into(),
                parent: evidence.action,
            };
            return command.sealing(&sakshi_journal::command::GetTabs {}.into());
        }
        8 => Kind::Outcome {
            action,
            code: Some(Code::Interrupted),
            place: None,
            role: None,
        },
        9 => Kind::Finished {
            exchange,
            fault: None,
            request_bytes: 0,
            response_bytes: 0,
        },
        10 => Kind::TraceStarted { from: about },
        11 => Kind::TraceStopped {
            trace: TraceId(about),
        },
        12 => Kind::Snapshot {
            place,
            action,
            page_version: 1,
            last_ref: about,
        },
        13 => Kind::TabCrashed { place },
        14 => Kind::BrowserExited { crashed: true },
        15 => Kind::TakeoverStarted {
            place,
            by_operator: false,
        },
        16 => Kind::DownloadStarted {
            place: None,
            action: Some(action),
        },
        17 => Kind::Listening {
            address: about.to_string(),
        },
        JOIN => Kind::Joined {
            fetch: 0,
            exchange,
            exact: true,
        },
        _ => Kind::Stopped {},
    };
    kind.into()
}

/// Another release's fold, whose entries would be wrong for this one.
struct OtherRelease;

impl Fold for OtherRelease {
    fn version(&self) -> u32 {
        0
    }

    fn restore(&mut self, _: Option<&[u8]>) -> bool {
        true
    }

    fn apply(&mut self, seq: Seq, _: &Kind, entries: &mut Vec<IndexEntry>) {
        entries.push(IndexEntry {
            list: List::Fetches.number(),
            seq,
        });
    }

    fn save(&self) -> Vec<u8> {
        Indexer::default().save()
    }
}

fn assert_equals_a_fresh_fold(view: &View) {
    let (mut indexer, mut entries) = (Indexer::default(), Vec::new());
    view.events(1..=Seq::MAX)
        .unwrap()
        .flatten()
        .for_each(|event| indexer.apply(event.seq, &event.kind, &mut entries));
    entries.sort();
    entries.dedup();
    for list in entries.chunk_by(|one, next| one.list == next.list) {
        let stored: Vec<_> = view
            .list(list[0].list, 1..=Seq::MAX)
            .unwrap()
            .flatten()
            .collect();
        assert_eq!(stored, Vec::from_iter(list.iter().map(|entry| entry.seq)));
    }
    assert_eq!(view.state(), indexer.save());
}

/// Follows the fetches, and the console's errors.
#[derive(Default)]
struct Reader {
    cursors: [Seq; 2],
    seen: [Vec<Seq>; 2],
}

impl Reader {
    fn page(&mut self, now: &Shown, limit: usize) {
        let (mut fetches, mut lines, anywhere) = (0..limit, 0..limit, PlaceFilter::default());
        let network = now
            .network_delta(self.cursors[0], anywhere, &[], |_| fetches.next().is_some())
            .unwrap();
        let console = now
            .console_delta(self.cursors[1], anywhere, &[Level::Error], |_| {
                lines.next().is_some()
            })
            .unwrap();
        self.seen[0].extend(network.entries.iter().map(|entry| entry.entry_id));
        self.seen[1].extend(console.entries.iter().map(|entry| entry.entry_id));
        self.cursors = [network.latest_entry_id, console.latest_entry_id];
    }
}

proptest! {
    #![proptest_config(cases(16))]

    #[test]
    fn with_restarts_anywhere_stored_projections_equal_a_fresh_fold_and_cursors_neither_skip_nor_repeat(steps in steps()) {
        let (mut recorder, mut reader) = (Recorder::new(), Reader::default());
        let (mut last, mut expected, mut requests) = (0, [Vec::new(), Vec::new()], Vec::new());
        for step in steps {
            match step {
                Step::Append(sort, earlier) => {
                    // The engine joins only exchanges that exist.
                    let about = if sort == JOIN { requests.first().map_or(0, |id: &ExchangeId| id.0) } else { earlier % (last + 1) };
                    last = recorder.journal.append(draft(sort, about));
                    match sort {
                        0 => requests.insert(0, ExchangeId(last)),
                        1..=3 => expected[0].push(last),
                        5..=6 => expected[1].push(last),
                        _ => {}
                    }
                }
                Step::Commit => assert_equals_a_fresh_fold(&recorder.view()),
                Step::Restart => recorder.restart(Indexer::default()),
                Step::Upgrade => {
                    recorder.restart(OtherRelease);
                    recorder.restart(Indexer::default());
                }
                Step::Page(limit) => reader.page(&recorder.now(), limit),
            }
        }
        let now = recorder.now();
        assert_equals_a_fresh_fold(&recorder.view());
        reader.page(&now, usize::MAX);
        prop_assert_eq!(reader.seen, expected);
        let page = |cursor| now.search_history(&HistoryFilter::default(), cursor, 1, &|| false).unwrap();
        let history = std::iter::successors(Some(page(None)), |before| before.next_cursor.map(|cursor| page(Some(cursor))));
        prop_assert_eq!(history.flat_map(|page| page.entries).map(|row| row.entry_id).collect::<Vec<_>>(), requests);
    }
}

#[test]
fn a_reader_rebuilds_another_versions_projections_in_memory_and_replay_tells_them_apart() {
    let mut recorder = Recorder::new();
    recorder.restart(OtherRelease);
    (0..20).for_each(|sort| _ = recorder.journal.append(draft(sort, sort.into())));
    assert!(!refold(&recorder.view(), &mut |_, _| {}).unwrap().matches);
    recorder.journal.close();
    let before = std::fs::read(recorder.project.journal_file()).unwrap();
    assert_equals_a_fresh_fold(
        &Store::open(&recorder.project, Box::new(Indexer::default()))
            .unwrap()
            .view()
            .unwrap(),
    );
    assert!(std::fs::read(recorder.project.journal_file()).unwrap() == before);
}

#[test]
fn a_trace_is_the_same_bytes_live_and_offline_after_more_was_recorded() {
    let recorder = Recorder::new();
    let trace = TraceId(
        recorder
            .journal
            .append(kind::TraceStarted { from: 1 }.sealing(&"login".into())),
    );
    [0, 1, 4, 5]
        .into_iter()
        .for_each(|sort| _ = recorder.journal.append(draft(sort, 1)));
    let export = |shown: Shown| {
        let mut bytes = Vec::new();
        shown.write_trace(trace, &mut bytes).unwrap();
        String::from_utf8(bytes).unwrap()
    };
    let live = export(recorder.now());
    recorder.journal.append(draft(9, 2));
    recorder.type_secret("line 1f7-Q");
    recorder.journal.close();
    let offline = Redactor::new(
        Store::open(&recorder.project, Box::new(Indexer::default()))
            .unwrap()
            .into(),
        Disclosure::Masked,
    );
    assert_eq!(export(offline.at(5).unwrap()), live);
    assert!(live.contains("1f7-Q") && !export(offline.now().unwrap()).contains("1f7-Q"));
}
