//! Which values are learned as credentials, and which ordinary ones are left alone.

use super::*;

const TOKEN: &str = "k7Rz2QmX9vLp4Tn8WcY3";
const JSON: (&str, &str) = ("Content-Type", "application/json");

fn is_masked(recorder: &Recorder, value: &str) -> bool {
    !recorder
        .now()
        .text(&format!("It is {value}."))
        .contains(value)
}

#[test]
fn a_value_in_a_credentials_place_is_masked_everywhere() {
    let places: [&dyn Fn(&Recorder) -> ExchangeId; 10] = [
        &|site| site.send(SHOP, &[("Cookie", &format!("a=1; s={TOKEN}"))], ""),
        &|site| site.send(SHOP, &[("Authorization", &format!("token {TOKEN}"))], ""),
        &|site| site.send(SHOP, &[("X-Acme-Grant", TOKEN)], ""),
        &|site| site.send(&format!("{SHOP}?access_token={TOKEN}"), &[], ""),
        &|site| site.send(&format!("{SHOP};jsessionid={TOKEN}"), &[], ""),
        &|site| site.send(&format!("http://bot:{TOKEN}@shop.test/"), &[], ""),
        &|site| site.send(SHOP, &[], &format!("client_secret={TOKEN}")),
        &|site| site.receive(&[("Set-Cookie", &format!("s={TOKEN}; Path=/"))], &[]),
        &|site| site.receive(&[("Location", &format!("/app#id_token={TOKEN}"))], &[]),
        &|site| {
            site.receive(
                &[JSON],
                &[br#"{"a":{"apiKey":""#, TOKEN.as_bytes(), br#""}}"#],
            )
        },
    ];
    for (number, place) in places.iter().enumerate() {
        let recorder = Recorder::new();
        assert!(!is_masked(&recorder, TOKEN));
        place(&recorder);
        assert!(is_masked(&recorder, TOKEN), "place {number}");
    }
}

#[test]
fn what_identifies_or_describes_stays_readable() {
    const ID: &str = "3f2b8c1e-9d4a-4e7b-a1c5-6f0d2e9b7a43";
    let recorder = Recorder::new();
    let cookies = format!("theme=midnight; lang=en-US; user_id={ID}; session=alice@shop.test");
    let headers = [
        ("Cookie", &*cookies),
        ("X-Request-Id", TOKEN),
        ("If-None-Match", TOKEN),
    ];
    recorder.send(&format!("{SHOP}?page_token={TOKEN}"), &headers, "");
    let answer = format!(
        r#"{{"id":"{ID}","sha":"{TOKEN}","token_type":"Bearer","password":"Too short",
        "password_hint":"first pet","max_tokens":1000,"has_password":true}}"#
    );
    let shown = recorder.content(&[answer.as_bytes()], JSON.1, "");
    assert_eq!(shown.slice(0, usize::MAX).data, answer);
    for value in ["midnight", "en-US", ID, "alice@shop.test", TOKEN] {
        assert!(!is_masked(&recorder, value), "{value}");
    }
}

#[test]
fn a_token_that_shows_what_it_is_needs_no_place() {
    let shown = Recorder::new().now();
    for (text, private) in [
        ("eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmVk", "c2lnbmVk"),
        (
            "otpauth://totp/Shop:a?secret=JBSWY3DPEHPK3PXP&issuer=Shop",
            "JBSWY3DP",
        ),
    ] {
        assert!(!shown.text(text).contains(private), "{text}");
    }
    let prose = "Send Bearer your-access-token-here with each call.";
    assert_eq!(shown.text(prose), prose);
}

#[test]
fn a_token_has_one_fingerprint_however_it_is_escaped() {
    let token = "k7Rz2QmX9v/Lp4+Tn8WcY3==";
    let recorder = Recorder::new();
    recorder.send(SHOP, &[("X-Api-Key", token)], "");
    let shown = recorder.now();
    let mask = shown.text(token);
    assert!(mask.starts_with("[#") && holds_mask(&mask));
    for spelling in [
        "k7Rz2QmX9v%2FLp4%2BTn8WcY3%3D%3D",
        "k7Rz2QmX9v%252fLp4%252bTn8WcY3%253d%253d",
        r"k7Rz2QmX9v\/Lp4\u002bTn8WcY3==",
        "k7Rz2QmX9v&#x2F;Lp4&#43;Tn8WcY3==",
    ] {
        assert_eq!(shown.text(spelling), mask);
    }
}

#[test]
fn only_a_value_that_the_agent_did_not_choose_masks_a_path() {
    let url = format!("{SHOP}reset/{TOKEN}?copy={TOKEN}");
    for (source, masks_path) in [(Source::Browser, true), (Source::Replay, false)] {
        let recorder = Recorder::new();
        let request = request_from(source, SHOP, &[("X-Api-Key", TOKEN)]);
        recorder.journal.append(request);
        let shown = recorder.now().url(&url);
        assert_eq!(shown.contains("reset/[#"), masks_path, "{shown}");
        assert!(shown.contains("?copy=[#"), "{shown}");
    }
}

#[test]
fn every_value_that_the_operator_sends_is_masked_in_its_place() {
    let recorder = Recorder::new();
    let url = format!("{SHOP}verify?c=481516");
    let request = request_from(Source::Operator, &url, &[JSON]).holding(r#"{"d":[4,8],"p":"x"}"#);
    let id = ExchangeId(recorder.journal.append(request));
    assert_eq!(
        recorder.shown_request(id),
        r#"{"d":[[secret],[secret]],"p":"[secret]"}"#
    );
    assert_eq!(recorder.now().url(&url), format!("{SHOP}verify?c=[secret]"));
    assert!(!is_masked(&recorder, "481516"));
}

#[test]
fn each_disclosure_shows_what_it_says() {
    let recorder = Recorder::knowing(&["Tr0ub4dor&3"]);
    recorder.send(SHOP, &[("X-Api-Key", TOKEN)], "");
    for (disclosure, expected) in [
        (Disclosure::Masked, [false, false]),
        (Disclosure::Revealed, [true, false]),
        (Disclosure::Unmasked, [true, true]),
    ] {
        let shown = Redactor::new(recorder.store(), disclosure).now().unwrap();
        let shows = [TOKEN, "Tr0ub4dor&3"].map(|value| shown.text(value) == value);
        assert_eq!(shows, expected, "{disclosure:?}");
    }
}
