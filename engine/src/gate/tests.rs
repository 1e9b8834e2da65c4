use jiff::Timestamp;

use super::window::Windows;

fn windows(texts: &[&str]) -> Windows {
    Windows::parse(&Vec::from_iter(texts.iter().map(|text| text.to_string()))).unwrap()
}

/// Asserts that they are closed at the first moment, and then open and close at the others.
fn assert_changes(texts: &[&str], moments: &[&str]) {
    let windows = windows(texts);
    let moments: Vec<Timestamp> = moments
        .iter()
        .map(|text| format!("{text}Z").parse().unwrap())
        .collect();
    for (at, pair) in moments.windows(2).enumerate() {
        assert_eq!(
            windows.is_open(pair[0]),
            at % 2 == 1,
            "{texts:?} at {}",
            pair[0]
        );
        assert_eq!(
            windows.next_change(pair[0]),
            Some(pair[1]),
            "{texts:?} after {}",
            pair[0]
        );
    }
}

#[test]
fn a_night_belongs_to_the_day_on_which_it_starts() {
    let friday_night = [
        "2027-01-08T12:00",
        "2027-01-08T21:00",
        "2027-01-09T05:00",
        "2027-01-11T21:00",
    ];
    assert_changes(&["Mon-Fri 22:00-06:00 Europe/Berlin"], &friday_night);
    assert_changes(
        &["monday, FRIDAY 22:00 – 6:00 europe/berlin"],
        &friday_night,
    );
    let weekend = ["2027-01-08T12:00", "2027-01-09T00:00", "2027-01-12T00:00"];
    assert_changes(&["Sat-Mon 00:00-24:00 UTC"], &weekend);
}

#[test]
fn a_window_follows_the_clock_when_daylight_saving_changes() {
    let daily = ["09:00-17:00 Europe/Berlin"];
    assert_changes(
        &daily,
        &[
            "2027-03-27T07:00",
            "2027-03-27T08:00",
            "2027-03-27T16:00",
            "2027-03-28T07:00",
        ],
    );
    // On these two Sundays, 02:30 comes never and twice.
    let early = ["Sun 01:00-02:30 Europe/Berlin"];
    assert_changes(
        &early,
        &["2027-03-27T12:00", "2027-03-28T00:00", "2027-03-28T01:00"],
    );
    assert_changes(
        &early,
        &[
            "2027-10-30T12:00",
            "2027-10-30T23:00",
            "2027-10-31T00:30",
            "2027-10-31T01:00",
            "2027-10-31T01:30",
        ],
    );
}

#[test]
fn windows_that_touch_are_one_and_the_last_says_that_it_has_ended() {
    let periods = [
        "2027-01-11T09:00+01:00/2027-01-11T12:00+01:00",
        "2027-01-11T12:00[Europe/Berlin]/2027-01-11T13:00[Europe/Berlin]",
    ];
    assert_changes(
        &periods,
        &["2020-01-01T00:00", "2027-01-11T08:00", "2027-01-11T12:00"],
    );
    let refusal = |time: &str| {
        windows(&periods)
            .check(time.parse().unwrap())
            .unwrap_err()
            .message
    };
    assert!(refusal("2027-01-01T00:00Z").contains("2027-01-11T08:00:00Z"));
    assert!(refusal("2027-02-01T00:00Z").contains("has ended"));
}

#[test]
fn a_window_that_could_be_misread_is_refused() {
    for (text, cause) in [
        ("Mon-Fri 09:00-17:00", "no time zone"),
        ("Mon-Fri 09:00-17:00 Europe/Berlyn", "Berlyn"),
        ("Mo-Fr 09:00-17:00 UTC", "not a day"),
        ("Mon 09:00-09:00 UTC", "ends when it starts"),
        ("Mon 09:00-25:00 UTC", "not a time"),
        ("2027-01-11T09:00/2027-01-11T17:00", "offset"),
        ("2027-01-11T09:00Z/2027-01-10T09:00Z", "does not end after"),
        ("", "no time zone"),
    ] {
        let refusal = Windows::parse(&[text.into()]).err().expect(text).message;
        assert!(refusal.contains(cause), "{refusal}");
    }
}
