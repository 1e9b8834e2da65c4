//! Edits made through redb, and what verification says of each.

use redb::WriteTransaction;

use super::{Fixture, Table, forge, forged_by, get, put, ranges, rehash, remove, sample};
use crate::{
    Proof, Seq,
    event::StoredEvent,
    store::{CHECKPOINTS, CHUNKS, COMMIT_SIGNATURES, EVENTS, META},
};

/// Three checkpoints' worth.
const LAST: Seq = 12;

fn named(fixture: &Fixture) -> Option<Seq> {
    fixture
        .integrity()
        .breach
        .expect("the edit is noticed")
        .event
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

#[test]
fn an_untouched_journal_is_signed_throughout() {
    let fixture = Fixture::with(LAST + 1);
    let integrity = fixture.integrity();
    assert_eq!(ranges(&integrity), [(1, LAST + 1, Proof::Signed)]);
    assert_eq!(integrity.ranges[0].signer, Some(fixture.signer.key()));
    assert!(!integrity.shredded);
}

#[test]
fn a_changed_hash_length_envelope_or_payload_names_its_event() {
    let fixture = Fixture::with(LAST);
    for seq in 1..=LAST {
        for place in [|_| 0, |_| 33, |_| 60, |length| length - 1] as [fn(usize) -> usize; 4] {
            assert_eq!(
                named(&fixture.edited(|edit| flip(edit, EVENTS, seq, place))),
                Some(seq)
            );
        }
    }
}

#[test]
fn a_stripped_or_borrowed_payload_names_its_event() {
    let fixture = Fixture::with(LAST);
    for (seq, borrowed) in (2..=LAST).map(|seq| (seq, seq % 2 == 0)) {
        let copy = fixture.edited(|edit| {
            let (own, other) = (get(edit, EVENTS, seq), get(edit, EVENTS, 1));
            let open = &own[..own.len() - StoredEvent::split(&own).unwrap().sealed.len()];
            put(
                edit,
                EVENTS,
                seq,
                &[
                    open,
                    if borrowed {
                        StoredEvent::split(&other).unwrap().sealed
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
    let fixture = Fixture::with(LAST);
    for seq in 1..=LAST {
        assert_eq!(
            named(&fixture.edited(|edit| remove(edit, EVENTS, seq..=seq))),
            Some(seq)
        );
    }
    for seq in 1..LAST {
        let swapped = fixture.edited(|edit| {
            let (first, second) = (get(edit, EVENTS, seq), get(edit, EVENTS, seq + 1));
            put(edit, EVENTS, seq, &second);
            put(edit, EVENTS, seq + 1, &first);
        });
        assert_eq!(named(&swapped), Some(seq));
    }
}

#[test]
fn a_rehashed_event_is_named_or_else_the_checkpoint_range_that_it_ends() {
    let fixture = Fixture::with(LAST);
    for seq in 1..=LAST {
        let expected = if seq % 4 == 0 {
            first_signed_with(seq)
        } else {
            seq
        };
        assert_eq!(
            named(&fixture.edited(|edit| _ = forge(edit, seq..=seq))),
            Some(expected)
        );
    }
}

#[test]
fn a_rebuilt_chain_is_doubted_from_the_last_good_checkpoint() {
    let fixture = Fixture::with(LAST);
    for seq in 1..=LAST {
        assert_eq!(
            named(&fixture.edited(|edit| _ = forge(edit, seq..=LAST))),
            Some(first_signed_with(seq))
        );
    }
}

#[test]
fn a_changed_dropped_or_swapped_chunk_names_its_event() {
    let fixture = Fixture::with(LAST);
    for chunk in 1..=LAST / 3 {
        let other = chunk % (LAST / 3) + 1;
        assert_eq!(
            named(&fixture.edited(|edit| flip(edit, CHUNKS, chunk, |length| length / 2))),
            Some(chunk * 3)
        );
        assert_eq!(
            named(&fixture.edited(|edit| remove(edit, CHUNKS, chunk..=chunk))),
            Some(chunk * 3)
        );
        assert_eq!(
            named(&fixture.edited(|edit| put(edit, CHUNKS, chunk, &get(edit, CHUNKS, other)))),
            Some(chunk * 3)
        );
    }
}

#[test]
fn a_changed_moved_or_foreign_checkpoint_is_a_breach_that_condemns_no_event() {
    let fixture = Fixture::with(LAST);
    let foreign = Fixture::with(4).latest_checkpoint().to_string();
    let assert_noticed = |edit: &dyn Fn(&WriteTransaction)| {
        let breach = fixture.edited(edit).integrity().breach.unwrap();
        assert_eq!((breach.event, breach.intact), (None, LAST));
    };
    for signed in [4, 8, 12] {
        for place in [|_| 0, |_| 30, |length| length - 2] as [fn(usize) -> usize; 3] {
            assert_noticed(&|edit| flip(edit, CHECKPOINTS, signed, place));
        }
        assert_noticed(&|edit| put(edit, CHECKPOINTS, signed, foreign.as_bytes()));
        let other = signed % LAST + 4;
        assert_noticed(&|edit| put(edit, CHECKPOINTS, signed, &get(edit, CHECKPOINTS, other)));
    }
}

#[test]
fn an_event_that_claims_a_newer_format_is_a_breach_and_not_a_reason_to_upgrade() {
    assert_eq!(
        named(
            &Fixture::with(LAST).edited(|edit| _ = rehash(edit, 6, |event| event["v"] = 99.into()))
        ),
        Some(6)
    );
}

#[test]
fn events_cannot_be_passed_off_as_another_journals() {
    let renamed = Fixture::with(4).edited(|edit| {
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
    let fixture = Fixture::with(LAST);
    fixture.flip_bit_in(b"tool-7");
    assert_eq!(named(&fixture), Some(7));
}

#[test]
fn a_kept_checkpoint_matches_the_events_up_to_it() {
    let fixture = Fixture::with(8);
    let kept = fixture.latest_checkpoint();
    fixture.open().append(sample(9));
    assert_eq!(
        ranges(&fixture.verify(&kept)),
        [(1, 8, Proof::Matched), (9, 9, Proof::Signed)]
    );
}

#[test]
fn a_kept_checkpoint_that_was_altered_or_is_of_another_journal_proves_nothing() {
    let fixture = Fixture::with(8);
    for kept in [
        fixture
            .latest_checkpoint()
            .to_string()
            .replace("events 8", "events 4")
            .parse()
            .unwrap(),
        Fixture::with(8).latest_checkpoint(),
    ] {
        let integrity = fixture.verify(&kept);
        assert!(
            integrity.ranges.is_empty()
                && integrity.breach.unwrap().cause.contains("kept checkpoint")
        );
    }
}

#[test]
fn only_a_kept_checkpoint_exposes_a_rollback() {
    let fixture = Fixture::with(LAST);
    let cut = fixture.edited(|edit| {
        [EVENTS, CHECKPOINTS, COMMIT_SIGNATURES]
            .into_iter()
            .for_each(|table| remove(edit, table, 9..=LAST))
    });
    assert_eq!(ranges(&cut.integrity()), [(1, 8, Proof::Signed)]);
    assert_eq!(
        cut.verify(&fixture.latest_checkpoint())
            .breach
            .unwrap()
            .event,
        Some(9)
    );
}

#[test]
fn only_a_kept_checkpoint_exposes_a_rewrite_by_the_keys_holder() {
    let fixture = Fixture::with(LAST);
    let rewritten = forged_by(&fixture.signer, &fixture, 6);
    assert_eq!(ranges(&rewritten.integrity()), [(1, LAST, Proof::Signed)]);
    let integrity = rewritten.verify(&fixture.latest_checkpoint());
    assert!(integrity.ranges.is_empty() && integrity.breach.unwrap().event == Some(1));
}
