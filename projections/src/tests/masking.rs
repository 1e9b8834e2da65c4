//! No secret shows, in any encoding, at any boundary, or to a patient reader.

use base64::prelude::*;
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, percent_encode};
use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::redact::WINDOW;

/// The secret as common encoders write it.
fn spellings(secret: &str) -> Vec<String> {
    let url = |text: &str, set: &'static AsciiSet| percent_encode(text.as_bytes(), set).to_string();
    let form = |bytes: &[u8]| form_urlencoded::byte_serialize(bytes).collect::<String>();
    let json = |text: &str| {
        json!(text).to_string()[1..]
            .strip_suffix('"')
            .unwrap()
            .to_owned()
    };
    let html = |text: &str| {
        text.replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
            .replace('"', "&quot;")
            .replace('\'', "&#x27;")
    };
    let escaping = |escape: &dyn Fn(char) -> String| -> String {
        secret
            .chars()
            .map(|c| {
                if c.is_ascii_alphanumeric() {
                    c.into()
                } else {
                    escape(c)
                }
            })
            .collect()
    };
    let units = |c: char, prefix: &str| {
        c.encode_utf16(&mut [0; 2])
            .iter()
            .map(|unit| format!("{prefix}{unit:04X}"))
            .collect()
    };
    const COMPONENT: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'.')
        .remove(b'!')
        .remove(b'(')
        .remove(b'\'');
    const QUERY: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>');
    vec![
        secret.into(),
        url(secret, NON_ALPHANUMERIC),
        url(secret, COMPONENT),
        url(secret, QUERY),
        url(&url(secret, COMPONENT), COMPONENT),
        secret.bytes().map(|byte| format!("%{byte:02x}")).collect(),
        form(secret.as_bytes()),
        form(form(secret.as_bytes()).as_bytes()),
        form(&encoding_rs::WINDOWS_1252.encode(secret).0),
        form(&encoding_rs::SHIFT_JIS.encode(secret).0),
        escaping(&|c| units(c, "%u")),
        json(secret),
        json(secret).replace('/', "\\/"),
        json(&json(secret)),
        url(&json(secret), COMPONENT),
        escaping(&|c| units(c, "\\u")),
        html(secret),
        html(&html(secret)),
        html(&json(secret)),
        escaping(&|c| format!("&#{};", c as u32)),
        encoding_rs::WINDOWS_1252
            .decode_without_bom_handling(secret.as_bytes())
            .0
            .into(),
        hex::encode_upper(secret),
    ]
}

fn secrets() -> impl Strategy<Value = String> {
    let character = r#"[a-zA-Z0-9!-/:-@\[-`{-~éß€жア語🔑]"#;
    prop::string::string_regex(&format!("{character}{{3,9}} ?{character}{{3,9}}"))
        .unwrap()
        .prop_filter("a word is masked only in its place", |secret| {
            crate::credentials::is_distinctive_secret(secret)
        })
}

/// Surrounds a secret with what no secret or escape holds.
const FILLER: &str = "§";

proptest! {
    #![proptest_config(cases(24))]

    #[test]
    fn a_secret_is_masked_whole_in_every_encoding(secret in secrets()) {
        let shown = Recorder::knowing(&[&secret]).now();
        for spelling in spellings(&secret) {
            let text = format!("§{spelling}§");
            prop_assert_eq!(shown.text(&text), "§[secret]§", "{}", spelling);
        }
    }

    #[test]
    fn a_secret_in_base64_is_masked_at_each_alignment(secret in secrets()) {
        let shown = Recorder::knowing(&[&secret]).now();
        for (user, after) in [("admin:", ""), ("alice1:", "x"), ("bob1234:", ":realm")] {
            let plain = format!("{user}{secret}{after}");
            let standard = BASE64_STANDARD.encode(&plain);
            let in_url = percent_encode(standard.as_bytes(), NON_ALPHANUMERIC).to_string();
            for encoded in [BASE64_URL_SAFE_NO_PAD.encode(&plain), standard.replace('+', "\\u002B"), in_url, standard] {
                let masked = shown.text(&encoded);
                let (before, rest) = masked.split_once(MASK).expect(&encoded);
                // What is left has room for the neighbours, their padding and one shared digit.
                let digits = |text: &str| percent_encoding::percent_decode_str(text).decode_utf8_lossy().replace("\\u002B", "+").replace('=', "").len();
                prop_assert!(digits(before) <= (user.len() * 8).div_ceil(6) && digits(rest) <= after.len() * 8 / 6 + 2, "{}", masked);
            }
        }
    }

    #[test]
    fn neither_slices_nor_searches_piece_a_secret_together(
        secret in secrets(),
        spelling in any::<prop::sample::Index>(),
        coding in prop::sample::select(CODINGS.to_vec()),
        charset in prop::sample::select(vec!["utf-8", "utf-16le", "gb18030"]),
        cuts in any::<[prop::sample::Index; 3]>(),
        length in 2..40usize,
    ) {
        let spelling = spelling.get(&spellings(&secret)).clone();
        let body = format!("{0}{spelling}{0}", FILLER.repeat(8));
        let stored = compress(coding, &match charset {
            "utf-16le" => body.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            "gb18030" => encoding_rs::GB18030.encode(&body).0.into_owned(),
            _ => body.clone().into_bytes(),
        });
        let mut cuts = cuts.map(|cut| cut.index(stored.len()));
        cuts.sort();
        let pieces = [&stored[..cuts[0]], &stored[cuts[0]..cuts[1]], &stored[cuts[1]..cuts[2]], &stored[cuts[2]..]];
        let recorder = Recorder::knowing(&[&secret]);
        let content = recorder.content(&pieces, &format!("text/html; charset={charset}"), coding);
        prop_assert_eq!(content.slice(0, 10_000).data, body.replace(&spelling, MASK));
        let read: String = pages(&content, length).map(|slice| slice.data.replace(MASK, "")).collect();
        prop_assert_eq!(read, FILLER.repeat(16));
        for offset in (16..16 + spelling.len() as u64).step_by(7) {
            prop_assert_eq!(content.slice(offset, 1).data, MASK);
            let found = content.search(FILLER, offset, 100);
            prop_assert!(found.len() == 8 && found.iter().all(|found| found.context.replace(FILLER, "").is_empty()));
        }
        for probe in spelling.chars().take(6).map(String::from).chain([spelling.clone(), MASK.into()]) {
            prop_assert!(content.search(&probe, 0, 1).is_empty(), "{}", probe);
        }
    }
}

#[test]
fn no_window_or_piece_boundary_uncovers_a_secret_or_a_token() {
    const TOKEN: &str = "9f2c41d7e08b5a36c1f4";
    let recorder = Recorder::knowing(&["Tr0ub4dor&3"]);
    recorder.send(SHOP, &[("X-Api-Key", TOKEN)], "");
    let tail = format!("&a={TOKEN}&b=Tr0ub4dor%263&");
    let masked = recorder.now().text(&tail);
    assert!(masked.starts_with("&a=[#") && masked.ends_with("]&b=[secret]&"));
    // The first window is longer by as much as a match can reach.
    for (edge, coding) in [(WINDOW, "zstd"), (WINDOW + (8 << 10), "identity")] {
        for start in (edge - tail.len()..=edge).step_by(8) {
            let body = format!("{}{tail}{}", " ".repeat(start), " ".repeat(20_000));
            let stored = compress(coding, body.as_bytes());
            let pieces: Vec<_> = stored.chunks(edge).collect();
            let content = recorder.content(&pieces, "text/css", coding);
            assert_eq!(
                content.slice(0, 1 << 20).data.trim(),
                masked,
                "from {start}"
            );
            let within_token = content.slice(start as u64 + 12, 100).data;
            assert_eq!(within_token.trim(), &masked[3..], "from {start}");
        }
    }
}

#[test]
fn secrets_that_overlap_or_contain_each_other_are_all_masked() {
    let shown = Recorder::knowing(&["a1b2c3d4", "c3d4e5f6", "a1b2c3", "x7x7x7x"]).now();
    assert_eq!(
        shown.text("(a1b2c3d4e5f6) (a1b2c3d4) (x7x7x7x7x)"),
        "([secret]) ([secret]) ([secret])"
    );
}

#[test]
fn a_short_or_word_like_secret_leaves_ordinary_text_whole() {
    let words = [
        "1234",
        "admin",
        "password",
        "2027-03-01",
        "Sommer",
        "/login",
    ];
    let recorder = Recorder::knowing(&words);
    for word in words {
        let text = format!("See /{word}/users?tab={word} for {word}.");
        assert_eq!(recorder.now().text(&text), text);
        let sent = recorder.send(SHOP, &[], &format!("user={word}&password={word}"));
        assert_eq!(
            recorder.shown_request(sent),
            format!("user={word}&password=[secret]")
        );
    }
}

#[test]
fn a_huge_secret_is_masked_and_costs_the_others_nothing() {
    let huge: String = (0..5000).map(|n| format!("{n:x}/")).collect();
    let shown = Recorder::knowing(&[&huge, "pass w0rd!", "  ", ""]).now();
    assert_eq!(
        shown.text(&format!("<{huge}> pass%20w0rd! pass\n  w0rd!")),
        "<[secret]> [secret] [secret]"
    );
}

#[test]
fn a_secret_in_undeclared_utf16_or_a_legacy_charset_is_not_handed_over_in_base64() {
    let secret = "パスワード99";
    let recorder = Recorder::knowing(&[secret]);
    let utf16: Vec<u8> = secret.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [&utf16[..], &encoding_rs::SHIFT_JIS.encode(secret).0] {
        let slice = recorder.content(&[b"\0\xff", bytes], "", "").slice(0, 100);
        assert_eq!(
            BASE64_STANDARD.decode(slice.data).unwrap(),
            [&b"\0\xff"[..], &vec![b'*'; bytes.len()]].concat()
        );
    }
}

#[test]
fn password_fields_are_masked_by_name_even_when_cut_short() {
    let recorder = Recorder::new();
    for body in [
        "user=a&user%5Bpassword%5D=XYZZY&go=1",
        r#"{"newPassword" : "XYZZY", "user": "a"}"#,
        r#"{"pwd":"XYZZY"#,
        r#"[{"name": "password", "value": "XYZZY"}]"#,
        r#"{"query": "mutation { login(password: \"XYZZY\") }"}"#,
        "<login><wsse:Password>XYZZY</wsse:Password></login>",
        "--b\r\nContent-Disposition: form-data; name=\"password\"\r\n\r\nXYZZY\r\n--b--",
    ] {
        let sent = recorder.send(SHOP, &[], body);
        assert_eq!(recorder.shown_request(sent), body.replace("XYZZY", MASK));
    }
}

#[test]
fn a_secret_is_masked_in_earlier_events_but_an_earlier_position_keeps_its_bytes() {
    let recorder = Recorder::new();
    let id = recorder.send(SHOP, &[("Cookie", "sid=abc")], "q=hunter22");
    recorder.type_secret("hunter22");
    let shown = recorder.now().http_entry(id).unwrap().request;
    assert_eq!(shown.body.body_preview, "q=[secret]");
    assert!(shown.headers[0].value.starts_with("sid=[#"));
    let redactor = Redactor::new(recorder.store(), Disclosure::Masked);
    let earlier = redactor.at(id.0).unwrap().http_entry(id).unwrap();
    assert_eq!(earlier.request.body.body_preview, "q=hunter22");
}
