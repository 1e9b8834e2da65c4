//! Edits made through redb, and what verification says of each.

use super::*;
use crate::store::{CHUNKS, META};

/// Three checkpoints' worth.
const LAST: Seq = 12;

fn named(site: &Site) -> Option<Seq> {
    site.verdict().breach.expect("the edit is noticed").event
}

/// The first event under the same checkpoint.
fn first_signed_with(seq: Seq) -> Seq {
    (seq - 1) / 4 * 4 + 1
}

fn flip(transaction: &WriteTransaction, table: Table, key: u64, at: impl FnOnce(usize) -> usize) {
    let mut bytes = get(transaction, table, key);
    let at = at(bytes.len());
    bytes[at] ^= 1;
    put(transaction, table, key, &bytes);
}

fn latest(site: &Site) -> Checkpoint {
    site.read()
        .unwrap()
        .view()
        .unwrap()
        .latest_checkpoint()
        .unwrap()
        .unwrap()
}

fn keeping(checkpoint: &Checkpoint) -> Expectations {
    Expectations {
        checkpoint: Some(checkpoint.clone()),
        signer: None,
    }
}

#[test]
fn an_untouched_journal_is_signed_throughout() {
    let site = Site::with(LAST + 1);
    let verdict = site.verify(&Expectations {
        checkpoint: None,
        signer: Some(site.signer.key()),
    });
    assert_eq!(ranges(&verdict), [(1, LAST + 1, Proof::Signed)]);
    assert!(verdict.signer_checked && verdict.adopted.is_empty() && !verdict.shredded);
}

#[test]
fn a_changed_hash_length_envelope_or_payload_names_its_event() {
    let site = Site::with(LAST);
    for seq in 1..=LAST {
        for place in [|_| 0, |_| 33, |_| 60, |length| length - 1] as [fn(usize) -> usize; 4] {
            assert_eq!(
                named(&site.edited(|edit| flip(edit, EVENTS, seq, place))),
                Some(seq)
            );
        }
    }
}

#[test]
fn a_stripped_or_borrowed_payload_names_its_event() {
    let site = Site::with(LAST);
    for (seq, borrowed) in (2..=LAST).map(|seq| (seq, seq % 2 == 0)) {
        let copy = site.edited(|edit| {
            let (own, other) = (get(edit, EVENTS, seq), get(edit, EVENTS, 1));
            let open = &own[..own.len() - Record::split(&own).unwrap().sealed.len()];
            put(
                edit,
                EVENTS,
                seq,
                &[
                    open,
                    if borrowed {
                        Record::split(&other).unwrap().sealed
                    } else {
                        b""
                    },
                ]
                .concat(),
            );
        });
        assert_eq!(named(&copy), Some(seq));
    }
}

#[test]
fn a_dropped_or_reordered_event_is_named() {
    let site = Site::with(LAST);
    for seq in 1..=LAST {
        assert_eq!(
            named(&site.edited(|edit| remove(edit, EVENTS, seq..=seq))),
            Some(seq)
        );
    }
    for seq in 1..LAST {
        let swapped = site.edited(|edit| {
            let (first, second) = (get(edit, EVENTS, seq), get(edit, EVENTS, seq + 1));
            put(edit, EVENTS, seq, &second);
            put(edit, EVENTS, seq + 1, &first);
        });
        assert_eq!(named(&swapped), Some(seq));
    }
}

#[test]
fn a_rehashed_event_is_named_or_else_the_checkpoint_range_that_it_ends() {
    let site = Site::with(LAST);
    for seq in 1..=LAST {
        let expected = if seq % 4 == 0 {
            first_signed_with(seq)
        } else {
            seq
        };
        assert_eq!(
            named(&site.edited(|edit| _ = forge(edit, seq..=seq))),
            Some(expected)
        );
    }
}

#[test]
fn a_rebuilt_chain_is_doubted_from_the_last_good_checkpoint() {
    let site = Site::with(LAST);
    for seq in 1..=LAST {
        assert_eq!(
            named(&site.edited(|edit| _ = forge(edit, seq..=LAST))),
            Some(first_signed_with(seq))
        );
    }
}

#[test]
fn a_changed_dropped_or_swapped_chunk_names_its_event() {
    let site = Site::with(LAST);
    for chunk in 1..=LAST / 3 {
        let other = chunk % (LAST / 3) + 1;
        assert_eq!(
            named(&site.edited(|edit| flip(edit, CHUNKS, chunk, |length| length / 2))),
            Some(chunk * 3)
        );
        assert_eq!(
            named(&site.edited(|edit| remove(edit, CHUNKS, chunk..=chunk))),
            Some(chunk * 3)
        );
        assert_eq!(
            named(&site.edited(|edit| put(edit, CHUNKS, chunk, &get(edit, CHUNKS, other)))),
            Some(chunk * 3)
        );
    }
}

#[test]
fn a_changed_moved_or_foreign_checkpoint_names_the_first_event_that_it_covers() {
    let (site, foreign) = (Site::with(LAST), latest(&Site::with(4)).to_string());
    for signed in [4, 8, 12] {
        let first = Some(signed - 3);
        for place in [|_| 0, |_| 30, |length| length - 2] as [fn(usize) -> usize; 3] {
            assert_eq!(
                named(&site.edited(|edit| flip(edit, CHECKPOINTS, signed, place))),
                first
            );
        }
        assert_eq!(
            named(&site.edited(|edit| put(edit, CHECKPOINTS, signed, foreign.as_bytes()))),
            first
        );
        let moved = site.edited(|edit| {
            put(
                edit,
                CHECKPOINTS,
                signed,
                &get(edit, CHECKPOINTS, signed % 12 + 4),
            )
        });
        assert_eq!(named(&moved), first);
    }
}

#[test]
fn an_event_that_claims_a_newer_format_is_a_breach_and_not_a_reason_to_upgrade() {
    assert_eq!(
        named(&Site::with(LAST).edited(|edit| _ = rehash(edit, 6, |event| event["v"] = 2.into()))),
        Some(6)
    );
}

#[test]
fn events_cannot_be_passed_off_as_another_journals() {
    let renamed = Site::with(4).edited(|edit| {
        _ = edit
            .open_table(META)
            .unwrap()
            .insert("journal", &b"00"[..])
            .unwrap()
    });
    assert_eq!(named(&renamed), Some(1));
}

#[test]
fn an_edit_behind_redbs_back_is_still_named() {
    let site = Site::with(LAST);
    let mut bytes = fs::read(site.project.journal_file()).unwrap();
    for at in 0..bytes.len() {
        if bytes[at..].starts_with(b"tool-7") {
            bytes[at] = b'f';
        }
    }
    fs::write(site.project.journal_file(), bytes).unwrap();
    assert_eq!(named(&site), Some(7));
}

#[test]
fn a_kept_checkpoint_matches_the_events_up_to_it() {
    let site = Site::with(8);
    let kept = latest(&site);
    site.open().append(sample(9));
    assert_eq!(
        ranges(&site.verify(&keeping(&kept))),
        [(1, 8, Proof::Matched), (9, 9, Proof::Signed)]
    );
}

#[test]
fn a_kept_checkpoint_that_was_altered_or_is_of_another_journal_proves_nothing() {
    let site = Site::with(8);
    for kept in [
        latest(&site)
            .to_string()
            .replace("events 8", "events 4")
            .parse()
            .unwrap(),
        latest(&Site::with(8)),
    ] {
        let verdict = site.verify(&keeping(&kept));
        assert!(
            verdict.ranges.is_empty() && verdict.breach.unwrap().cause.contains("kept checkpoint")
        );
    }
}

#[test]
fn only_a_kept_checkpoint_exposes_a_rollback() {
    let site = Site::with(LAST);
    let cut = site.edited(|edit| {
        [EVENTS, CHECKPOINTS]
            .into_iter()
            .for_each(|table| remove(edit, table, 9..=LAST))
    });
    assert_eq!(ranges(&cut.verdict()), [(1, 8, Proof::Signed)]);
    assert_eq!(
        cut.verify(&keeping(&latest(&site))).breach.unwrap().event,
        Some(9)
    );
}

#[test]
fn only_a_kept_checkpoint_exposes_a_rewrite_by_the_keys_holder() {
    let site = Site::with(LAST);
    let kept = latest(&site);
    let rewritten = site.edited(|edit| {
        let checkpoint =
            site.signer
                .checkpoint(&kept.journal, LAST, forge_unsigned(edit, 6..=LAST));
        put(edit, CHECKPOINTS, LAST, checkpoint.to_string().as_bytes());
    });
    assert_eq!(ranges(&rewritten.verdict()), [(1, LAST, Proof::Signed)]);
    let verdict = rewritten.verify(&keeping(&kept));
    assert!(verdict.ranges.is_empty() && verdict.breach.unwrap().event == Some(1));
}

#[test]
fn a_rewrite_by_another_signer_shows_as_theirs_and_fails_when_the_signer_is_given() {
    let (site, other) = (Site::with(LAST), Site::new().signer);
    let rewritten = site.edited(|edit| {
        let checkpoint =
            other.checkpoint(&latest(&site).journal, LAST, forge_unsigned(edit, 6..=LAST));
        put(edit, CHECKPOINTS, LAST, checkpoint.to_string().as_bytes());
    });
    let signers: Vec<_> = rewritten
        .verdict()
        .ranges
        .iter()
        .map(|range| (range.from, range.signer))
        .collect();
    assert_eq!(
        signers,
        [(1, Some(site.signer.key())), (5, Some(other.key()))]
    );
    let expected = Expectations {
        checkpoint: None,
        signer: Some(site.signer.key()),
    };
    assert_eq!(rewritten.verify(&expected).breach.unwrap().event, Some(5));
    assert_eq!(
        site.edited(|edit| remove(edit, CHECKPOINTS, 1..=LAST))
            .verify(&expected)
            .breach
            .unwrap()
            .event,
        Some(1)
    );
}

#[test]
fn an_unsigned_tail_is_reported_and_is_no_breach() {
    let crashed = Site::with(LAST).edited(|edit| remove(edit, CHECKPOINTS, LAST..=LAST));
    assert_eq!(
        ranges(&crashed.verdict()),
        [(1, 8, Proof::Signed), (9, LAST, Proof::Unsigned)]
    );
}

#[test]
fn a_restart_does_not_pass_a_forged_tail_off_as_its_own() {
    let forged = Site::with(LAST).edited(|edit| _ = forge_unsigned(edit, 6..=LAST));
    forged.open().close();
    assert_eq!(
        ranges(&forged.verdict()),
        [(1, 4, Proof::Signed), (5, LAST, Proof::Unsigned)]
    );
    for seq in [LAST + 1, LAST + 2] {
        forged.open().append(sample(seq));
        let verdict = forged.verdict();
        assert_eq!(
            (ranges(&verdict), verdict.adopted),
            (vec![(1, seq, Proof::Signed)], vec![5..=LAST])
        );
    }
}
