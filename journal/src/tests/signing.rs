//! Whose word each event is. A writer's signature never vouches for what it only found.

use super::{
    Fixture, assert_shows_samples, forge, forge_unsigned, forged_by, put, ranges, rehash, remove,
    sample,
};
use crate::{
    Attribution, Error, Expectations, Proof, Seq, Signer, SignerKey,
    checkpoint::Title,
    event::Digest,
    store::{self, CHECKPOINTS, COMMIT_SIGNATURES, EVENTS},
};

const LAST: Seq = 7;

/// A project whose writer was killed with the events 5 to 7 durable, and under no checkpoint.
fn crashed() -> Fixture {
    // A slow disk lets the writer's timer add checkpoints before the last one.
    Fixture::with(LAST).edited(|edit| remove(edit, CHECKPOINTS, 5..=LAST))
}

/// The same crash as format 1 left it, which did not sign commits.
fn crashed_in_format_1() -> Fixture {
    let fixture = Fixture::with(LAST);
    let journal = fixture.integrity().journal;
    fixture.edited(|edit| {
        store::write_format(edit, 1).unwrap();
        edit.delete_table(COMMIT_SIGNATURES).unwrap();
        remove(edit, CHECKPOINTS, 1..=LAST);
        let mut head = Digest::genesis(&journal);
        for seq in 1..=LAST {
            head = rehash(edit, seq, |envelope| {
                envelope["v"] = 1.into();
                envelope["prev"] = head.to_string().into();
            });
            if seq == 4 {
                let checkpoint = fixture
                    .signer
                    .sign_head(Title::Checkpoint, &journal, seq, head);
                put(edit, CHECKPOINTS, seq, checkpoint.to_string().as_bytes());
            }
        }
    })
}

fn signers(fixture: &Fixture) -> Vec<(Seq, Option<SignerKey>)> {
    let integrity = fixture.integrity();
    assert_eq!(integrity.breach, None);
    Vec::from_iter(
        integrity
            .ranges
            .iter()
            .map(|range| (range.from, range.signer)),
    )
}

#[test]
fn a_crash_leaves_no_event_unsigned_and_the_next_writer_makes_the_checkpoint() {
    let fixture = crashed();
    assert_eq!(ranges(&fixture.integrity()), [(1, LAST, Proof::Signed)]);
    assert_eq!(fixture.latest_checkpoint().events, 4);
    fixture.open().close();
    assert_eq!(fixture.latest_checkpoint().events, LAST);
}

#[test]
fn a_tail_that_was_edited_after_a_crash_is_neither_shown_nor_written_on() {
    let with_signature = crashed().edited(|edit| _ = forge(edit, 6..=LAST));
    let without_signature = crashed().edited(|edit| _ = forge_unsigned(edit, 6..=LAST));
    let cut = crashed().edited(|edit| {
        remove(edit, EVENTS, LAST..=LAST);
        remove(edit, COMMIT_SIGNATURES, LAST..=LAST);
    });
    let as_format_1 = crashed().edited(|edit| {
        remove(edit, EVENTS, 6..=LAST);
        remove(edit, COMMIT_SIGNATURES, LAST..=LAST);
        rehash(edit, 5, |envelope| envelope["v"] = 1.into());
    });
    for forged in [with_signature, without_signature, cut, as_format_1] {
        assert_eq!(forged.integrity().breach.unwrap().event, Some(5));
        assert_shows_samples(&forged.view(), 4);
        assert!(matches!(forged.try_open(), Err(Error::Damaged(_))));
    }
}

#[test]
fn a_tail_that_another_key_signed_stays_that_keys_word() {
    let (fixture, forger) = (crashed(), Signer::disposable());
    let forged =
        forged_by(&forger, &fixture, 6).edited(|edit| remove(edit, CHECKPOINTS, LAST..=LAST));
    assert_eq!(forged.read().unwrap().last_signer(), Some(forger.key()));
    forged.open().close();
    assert_eq!(forged.latest_checkpoint().events, 4);

    forged.open().append(sample(LAST + 1));
    let own = Some(fixture.signer.key());
    assert_eq!(
        signers(&forged),
        [(1, own), (5, Some(forger.key())), (LAST + 1, own)]
    );
    let hidden = forged.edited(|edit| remove(edit, COMMIT_SIGNATURES, LAST..=LAST));
    assert_eq!(hidden.integrity().breach.unwrap().event, Some(5));
}

#[test]
fn the_tail_of_a_crash_in_format_1_opens_whole_and_stays_unproven_for_good() {
    let fixture = crashed_in_format_1();
    assert_shows_samples(&fixture.view(), LAST);
    fixture.open().close();
    assert_eq!(
        ranges(&fixture.integrity()),
        [(1, 4, Proof::Signed), (5, LAST, Proof::Unsigned)]
    );
    for seq in [LAST + 1, LAST + 2] {
        fixture.open().append(sample(seq));
        assert_shows_samples(&fixture.view(), seq);
        let around = |proof| {
            [
                (1, 4, proof),
                (5, LAST, Proof::Unproven),
                (LAST + 1, seq, proof),
            ]
        };
        assert_eq!(ranges(&fixture.integrity()), around(Proof::Signed));
        assert_eq!(
            ranges(&fixture.verify(&fixture.latest_checkpoint())),
            around(Proof::Matched)
        );
    }
}

#[test]
fn a_signer_is_known_only_as_this_machine_or_if_the_verifier_expects_it() {
    let kept = Fixture::with(1).latest_checkpoint();
    let [machine, named, stranger] = [(); 3].map(|()| Signer::disposable().key());
    let expected = Expectations {
        checkpoint: Some(kept.clone()),
        signers: vec![named],
        this_machine: Some(machine),
    };
    assert_eq!(
        expected.attribute([machine, named, kept.signer]),
        Attribution::Known
    );
    assert_eq!(
        expected.attribute([named, stranger]),
        Attribution::Unknown(vec![stranger])
    );
    assert_eq!(expected.attribute([machine]), Attribution::NotAsExpected);
    assert_eq!(Expectations::default().attribute([]), Attribution::Unsigned);
}
