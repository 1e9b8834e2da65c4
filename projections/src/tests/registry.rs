//! The registry keeps up with many tokens, and its cache changes no result.

use std::fs;

use super::*;

fn token(number: u64) -> String {
    format!("s{:016x}", number.wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

/// Rotates a session cookie, and reads the record now and then, as a server does.
fn rotate(recorder: &Recorder, numbers: std::ops::Range<u64>) -> Redactor {
    let redactor = Redactor::new(recorder.store(), Disclosure::Masked);
    for number in numbers {
        let cookie = format!("session={}", token(number));
        recorder.send(SHOP, &[("Cookie", &cookie)], "");
        if number % 500 == 0 {
            recorder.store();
            redactor.now().unwrap();
        }
    }
    recorder.store();
    redactor
}

fn masked_among(shown: &Shown, numbers: std::ops::Range<u64>) -> usize {
    let text: Vec<_> = numbers.map(token).collect();
    shown.text(&text.join(" ")).matches("[#").count()
}

#[test]
fn each_of_ten_thousand_rotating_tokens_is_masked_from_where_it_was_learned() {
    let recorder = Recorder::new();
    let redactor = rotate(&recorder, 1..10_001);
    assert_eq!(masked_among(&redactor.now().unwrap(), 1..11_000), 10_000);
    assert_eq!(masked_among(&redactor.at(300).unwrap(), 1..11_000), 300);
}

#[test]
fn a_cache_is_sealed_and_one_that_is_old_or_damaged_changes_nothing() {
    let recorder = Recorder::new();
    let redactor = rotate(&recorder, 1..2_101);
    redactor.now().unwrap();
    redactor.save();
    let file = recorder
        .project
        .journal_file()
        .with_file_name("credentials.cache");
    let mut cache = fs::read(&file).unwrap();
    assert!(!String::from_utf8_lossy(&cache).contains(&token(1)));

    rotate(&recorder, 2_101..2_111);
    assert_eq!(masked_among(&recorder.now(), 1..3_000), 2_110);
    cache[100] ^= 1;
    fs::write(&file, cache).unwrap();
    assert_eq!(masked_among(&recorder.now(), 1..3_000), 2_110);
}
