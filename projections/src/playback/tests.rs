use sakshi_journal::Time;

use super::likeness::{Comparison, GivenWords, Renames, Said};

const RECORDED_AT: Time = Time(1_798_000_000_000_000);
/// An hour later on the page's clock.
const PLAYED_AT: Time = Time(1_798_003_600_000_000);

/// `given` is what the server had said before the recorded request.
fn differences(given: &str, old: &str, new: &str) -> Option<Renames> {
    let mut words = GivenWords::default();
    words.add(given.as_bytes(), 1);
    let comparison = Comparison {
        given: &words,
        renames: &Renames::default(),
    };
    let old = Said {
        text: old.as_bytes(),
        time: RECORDED_AT,
    };
    let new = Said {
        text: new.as_bytes(),
        time: PLAYED_AT,
    };
    comparison.differences(old, 2, new)
}

const ONE_ID: &str = "3f2a9c1e-77b0-4c55-9d1e-0a6b5c4d3e2f";
const OTHER_ID: &str = "b81d04aa-12cf-4e09-8a73-f95e1c6b7d40";

#[test]
fn the_clock_and_the_dice_of_a_page_may_differ() {
    for (old, new) in [
        ("/a?t=1798000000123", "/a?t=1798003600456"),
        ("/a?1798000000", "/a?1798003605"),
        ("/a?since=1797913600000", "/a?since=1797917200000"),
        ("at 2026-12-23T04:26:40.120Z", "at 2026-12-23T05:26:41.900Z"),
        ("/a?r=0.8123471239871", "/a?r=0.10293847561234"),
        ("/poll?t=OxY3zab", "/poll?t=Oy9Qk1c"),
        (ONE_ID, OTHER_ID),
    ] {
        assert!(differences("", old, new).is_some(), "{old} and {new}");
    }
}

#[test]
fn one_record_never_passes_for_another() {
    for (given, old, new) in [
        ("", "/a?id=17", "/a?id=18"),
        ("", "/a?id=1700017", "/a?id=9823451"),
        ("", "/a?id=order17", "/a?id=order18"),
        ("", "/a?cursor=aWQ9MTc", "/a?cursor=aWQ9MTg"),
        ("", "/a?lat=51.5073512", "/a?lat=48.8566139"),
        ("", "/a?since=1797913600000", "/a?since=1797398800000"),
        ("", "/a?id=17", "/a?id=17&all"),
        ("pending approved", "/a?is=pending", "/a?is=approved"),
        (
            "1798000000123",
            "/a?id=1798000000123",
            "/a?id=1798003600456",
        ),
        (ONE_ID, ONE_ID, OTHER_ID),
        (OTHER_ID, ONE_ID, OTHER_ID),
    ] {
        assert!(differences(given, old, new).is_none(), "{old} and {new}");
    }
}

#[test]
fn an_answer_repeats_what_this_run_made_up_and_keeps_binary_offsets() {
    let found = differences(
        "",
        &format!("{ONE_ID} k3x9q7"),
        &format!("{OTHER_ID} zp0w4m8h"),
    );
    let renames = found.unwrap();
    let text = format!("re {ONE_ID} k3x9q7");
    assert_eq!(
        renames.apply(text.as_bytes()),
        format!("re {OTHER_ID} zp0w4m8h").as_bytes()
    );
    let binary = format!("\0{ONE_ID} k3x9q7");
    assert_eq!(
        renames.apply(binary.as_bytes()),
        format!("\0{OTHER_ID} k3x9q7").as_bytes()
    );
}
