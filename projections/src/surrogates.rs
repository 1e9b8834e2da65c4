//! Making JSON readable when its text is not valid UTF-16.

/// JavaScript's strings may hold half a surrogate pair, for which serde_json rejects the whole
/// message. Each becomes U+FFFD.
pub fn replace_lone_surrogates(json: &mut [u8]) {
    let unit = |json: &[u8], at: usize| {
        let digits = json.get(at..at + 6)?.strip_prefix(br"\u")?;
        u16::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut at = 0;
    while let Some(found) = json.get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += found;
        match (unit(json, at), unit(json, at + 6)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => at += 6,
            (Some(0xd800..=0xdfff), _) => json[at + 2..at + 6].copy_from_slice(b"fffd"),
            _ => {}
        }
        at += 2;
    }
}

#[cfg(test)]
mod tests {
    use proptest::{
        collection::vec,
        prelude::{Just, Strategy, any},
        prop_assert_eq, prop_oneof, proptest,
    };

    use super::replace_lone_surrogates;

    /// UTF-16 that is rich in surrogates, backslashes and the letter u.
    fn utf16() -> impl Strategy<Value = Vec<u16>> {
        let unit = prop_oneof![0xd800u16..0xe000, Just(0x5c), Just(0x75), any::<u16>()];
        vec(unit, 0..12)
    }

    fn json_escape(unit: &u16) -> String {
        match *unit {
            0x5c => r"\\".into(),
            0x75 => "u".into(),
            other => format!(r"\u{other:04x}"),
        }
    }

    proptest! {
        #![proptest_config(crate::tests::cases(256))]

        #[test]
        fn any_page_string_reads_as_its_well_formed_self(units in utf16()) {
            let escaped: String = units.iter().map(json_escape).collect();
            let mut json = format!("\"{escaped}\"").into_bytes();
            replace_lone_surrogates(&mut json);
            let read: String = serde_json::from_slice(&json).unwrap();
            prop_assert_eq!(read, String::from_utf16_lossy(&units));
        }

        #[test]
        fn replacing_never_panics_or_changes_the_length(text in r#"[\\ud89cf"é]{0,30}"#) {
            let mut bytes = text.clone().into_bytes();
            replace_lone_surrogates(&mut bytes);
            prop_assert_eq!(bytes.len(), text.len());
        }
    }
}
