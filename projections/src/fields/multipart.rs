//! The parts of a `multipart/form-data` body. Any stretch of one can be read on its own.

use std::sync::LazyLock;

use memchr::memmem;
use regex::bytes::Regex;

use super::{Field, Place};

static PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i-u);\s*(name|filename)\*?=(?:"([^"\r\n]*)"|([^;\s]+))"#)
        .expect("the pattern is valid")
});

/// The boundary that the media type names. If that is absent or malformed, it is the one that the
/// body begins with.
pub(super) fn boundary(content_type: &str, body: &[u8]) -> Option<String> {
    static FIRST_LINE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)^--([ -~]{1,70})\r\ncontent-").expect("the pattern is valid")
    });
    let media_type = content_type.parse::<data_url::mime::Mime>().ok();
    let media_type = media_type.filter(|media_type| media_type.type_ == "multipart");
    let named =
        media_type.and_then(|media_type| Some(media_type.get_parameter("boundary")?.to_string()));
    named.or_else(|| Some(String::from_utf8_lossy(&FIRST_LINE.captures(body)?[1]).into_owned()))
}

pub(super) fn read<'a>(body: &'a [u8], boundary: &str, each: &mut dyn FnMut(Field<'a>)) {
    let delimiter = format!("--{boundary}");
    let mut starts = memmem::find_iter(body, &delimiter)
        .filter(|start| *start == 0 || body[..*start].ends_with(b"\r\n"))
        .peekable();
    while let Some(start) = starts.next() {
        let end = starts.peek().map_or(body.len(), |next| next - 2);
        let Some(head_length) = memmem::find(&body[start..end], b"\r\n\r\n") else {
            continue;
        };
        let mut field = Field::new(
            body,
            "".into(),
            Place::Verbatim,
            start + head_length + 4..end,
        );
        for parameter in PARAMETER.captures_iter(&body[start..start + head_length]) {
            if parameter[1].eq_ignore_ascii_case(b"filename") {
                field.place = Place::File;
            } else if let Some(name) = parameter.get(2).or(parameter.get(3)) {
                field.name = String::from_utf8_lossy(name.as_bytes());
            }
        }
        each(Field { start, ..field });
    }
}

/// The name of the file that a part's head gives.
pub fn file_name(head: &[u8]) -> Option<String> {
    let mut parameters = PARAMETER.captures_iter(head);
    let named = parameters.find(|parameter| parameter[1].eq_ignore_ascii_case(b"filename"))?;
    let name = named.get(2).or(named.get(3))?;
    Some(String::from_utf8_lossy(name.as_bytes()).into())
}
