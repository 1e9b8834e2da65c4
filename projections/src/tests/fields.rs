//! The one reader of fields: what it finds, and that an edit changes nothing else.

use proptest::prelude::*;

use super::cases;
use crate::fields::{Place, Syntax, query_fields, splice};

const UPLOAD: &str = "--b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a.txt\"\r\n\
    \r\n--bx\r\n--b\r\nContent-Disposition: form-data; name=\"note\"\r\n\r\nOLD\r\n--b--\r\n";

/// Each holds one field named `note`, among things that a parser would tidy up.
const BODIES: [&str; 6] = [
    "a=%7e&a=2+2&&flag&note=OLD&z=%ZZ",
    "\u{feff}{ \"id\":12345678901234567890.10, \"id\":1,\r\n\"note\" : \"OLD\", \"é\":\"\\u00e9\"}",
    r#"{"outer": [{"name": "note", "value": "OLD"}], "cut": "sho"#,
    "<?xml version='1.0'?><a x='1'><n:note>OLD</n:note><b/></a>",
    r#"<form><input name=note value="OLD" disabled></form>"#,
    UPLOAD,
];

fn note_of(body: &[u8]) -> String {
    let fields = Syntax::of("", body).unwrap().fields(body);
    let note = fields.iter().find(|field| field.name == "note");
    note.unwrap().value().into_owned()
}

proptest! {
    #![proptest_config(cases(64))]

    #[test]
    fn an_edit_sets_one_value_and_keeps_every_other_byte(value in r#"x[ -~é語]{0,12}x"#) {
        for body in BODIES {
            let bytes = body.as_bytes();
            let fields = Syntax::of("", bytes).unwrap().fields(bytes);
            let note = fields.iter().find(|field| field.name == "note").unwrap();
            let edited = splice(bytes, vec![note.set(&value)]);
            let (before, after) = body.split_once("OLD").unwrap();
            prop_assert!(edited.starts_with(before.as_bytes()), "{}", body);
            prop_assert!(edited.ends_with(after.as_bytes()), "{}", body);
            prop_assert_eq!(&note_of(&edited), &value, "{}", body);
        }
    }

    #[test]
    fn any_bytes_give_fields_that_lie_within_them(
        body in prop::sample::select(BODIES.to_vec()),
        damage in any::<Vec<(prop::sample::Index, u8)>>(),
        end in any::<prop::sample::Index>(),
    ) {
        let mut bytes = body.as_bytes().to_vec();
        for (at, byte) in damage.iter().take(4) {
            bytes[at.index(body.len())] = *byte;
        }
        bytes.truncate(end.index(body.len()));
        let multipart = Syntax::Multipart { boundary: "b".into() };
        for syntax in [Syntax::Form, Syntax::Json, Syntax::Markup, Syntax::Script, multipart] {
            for field in syntax.fields(&bytes) {
                prop_assert!(field.start <= field.range.start && field.range.end <= bytes.len());
                prop_assert!(field.value().len() <= 3 * field.range.len());
            }
        }
    }
}

#[test]
fn a_query_ends_at_its_fragment() {
    let fields = query_fields("http://shop.test/a=b?c=1+1&d#e=2");
    let read: Vec<_> = fields
        .iter()
        .map(|field| (&*field.name, field.place, field.value()))
        .collect();
    assert_eq!(
        read,
        [
            ("c", Place::Pair, "1 1".into()),
            ("d", Place::BareName, "".into())
        ]
    );
}

#[test]
fn a_number_stays_a_number_only_if_the_new_value_is_one() {
    let body = br#"{"id": 7}"#;
    let id = &Syntax::Json.fields(body)[0];
    assert_eq!(splice(body, vec![id.set("8")]), br#"{"id": 8}"#);
    assert_eq!(splice(body, vec![id.set("8,")]), br#"{"id": "8,"}"#);
}

#[test]
fn nesting_past_the_limit_is_left_unread() {
    let body = format!(r#"{}"password": "x""#, r#"{"a":"#.repeat(100_000));
    assert!(Syntax::Json.fields(body.as_bytes()).is_empty());
}
