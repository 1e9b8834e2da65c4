//! Which charset a browser reads a text in.

use data_url::mime::Mime;
use encoding_rs::{Encoding, UTF_8};
use html5gum::{Token, Tokenizer};

use crate::patterns::patterns;

patterns! {
    bytes:
    XML_DECLARATION = r#"(?-u)^<\?xml[^>]*encoding\s*=\s*["']([\w.:-]+)"#;
    CHARSET = r#"(?i-u)charset\s*=\s*["']?([\w.:-]+)"#;
}

/// Servers add a charset to any type, PDF and ZIP included, and transcoding those would ruin them.
pub(super) fn is_textual(kind: &Mime) -> bool {
    kind.type_ == "text"
        || ["json", "xml", "script", "urlencoded"]
            .iter()
            .any(|word| kind.subtype.ends_with(word))
}

/// The charset of text that begins with `start`, unless it is UTF-8. A byte order mark beats the
/// header, which beats the page's own declaration. JSON has no charset to declare.
pub(super) fn charset(kind: &Mime, start: &[u8]) -> Option<&'static Encoding> {
    let label = kind
        .get_parameter("charset")
        .filter(|_| !kind.subtype.ends_with("json"));
    let marked = Encoding::for_bom(start).map(|(encoding, _)| encoding);
    marked
        .or_else(|| Encoding::for_label_no_replacement(label?.as_bytes()))
        // A declaration that can be read as ASCII is not in UTF-16, whatever it says.
        .or_else(|| declared(kind, start).map(Encoding::output_encoding))
        .filter(|encoding| *encoding != UTF_8)
}

fn declared(kind: &Mime, start: &[u8]) -> Option<&'static Encoding> {
    if kind.subtype.ends_with("xml") {
        return Encoding::for_label(&XML_DECLARATION.captures(start)?[1]);
    }
    if kind.subtype != "html" || !CHARSET.is_match(start) {
        return None;
    }
    Tokenizer::new(start).flatten().find_map(|token| {
        let Token::StartTag(tag) = token else {
            return None;
        };
        let attribute = |name: &[u8]| tag.attributes.get(name).filter(|_| tag.name == b"meta");
        match attribute(b"charset") {
            Some(label) => Encoding::for_label(label),
            None => Encoding::for_label(
                &CHARSET.captures(attribute(b"http-equiv").and(attribute(b"content"))?)?[1],
            ),
        }
    })
}
