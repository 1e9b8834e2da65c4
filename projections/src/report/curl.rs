//! A request as one line for a POSIX shell. Nothing that a target chose can become a command, an
//! option or a file's name, or steer the terminal that it is pasted into.

use sakshi_journal::{
    ExchangeId,
    model::{Header, RequestHead},
};

use crate::ShownContent;

/// A longer body is read from a file.
const BODY_BYTES: usize = 8 << 10;
/// Curl sets these itself, or they would only get a 304.
const LEFT_OUT: [&str; 13] = [
    "accept-encoding",
    "accept-language",
    "cache-control",
    "connection",
    "content-encoding",
    "content-length",
    "if-modified-since",
    "if-none-match",
    "pragma",
    "priority",
    "transfer-encoding",
    "upgrade-insecure-requests",
    "user-agent",
];

pub(super) fn curl_line(id: ExchangeId, head: &RequestHead, body: &ShownContent) -> String {
    let mut words = Vec::from(["curl", "-i", "--globoff", "--path-as-is"].map(String::from));
    let has_body = body.stored_bytes() > 0;
    match (head.method.as_str(), has_body) {
        ("GET", false) | ("POST", true) => {}
        ("HEAD", _) => words.push("--head".into()),
        (method, _) => words.extend(["-X".into(), quoted(method.as_bytes())]),
    }
    for header in head
        .headers
        .iter()
        .filter(|header| is_telling(header, &head.url))
    {
        // To curl, a name with a colon and no value means "leave it out".
        let separator = if header.value.is_empty() { ";" } else { ": " };
        let line = [header.name.as_bytes(), separator.as_bytes(), &header.value].concat();
        words.extend(["-H".into(), quoted(&line)]);
    }
    if has_body && Header::find(&head.headers, "content-type").is_none() {
        words.push("-H Content-Type:".into());
    }
    let bytes = body.bytes_from(0, BODY_BYTES);
    if body.slice(0, BODY_BYTES).next_offset.is_some() {
        words.push(format!("--data-binary @{id}.body"));
    } else if has_body && is_printable(&bytes) {
        words.extend(["--data-raw".into(), quoted(&bytes)]);
    } else if has_body {
        words.insert(0, format!("{} |", printed(&bytes)));
        words.push("--data-binary @-".into());
    }
    words.push(quoted(head.url.as_bytes()));
    words.join(" ")
}

fn is_telling(header: &Header, url: &str) -> bool {
    let name = header.name.to_lowercase();
    let is_own_host = name == "host" && url.split('/').nth(2) == Some(&header.text());
    !(LEFT_OUT.contains(&name.as_str()) || name.starts_with("sec-") || is_own_host)
}

/// Controls, and the marks that reorder text or hide in it, are not.
fn is_printable(bytes: &[u8]) -> bool {
    let is_plain = |character: char| {
        character.is_ascii_graphic() || character == ' ' || character.is_alphanumeric()
    };
    std::str::from_utf8(bytes).is_ok_and(|text| text.chars().all(is_plain))
}

fn quoted(bytes: &[u8]) -> String {
    match shlex::try_quote(&String::from_utf8_lossy(bytes)) {
        Ok(word) if is_printable(bytes) => word.into(),
        _ => format!("\"$({})\"", printed(bytes)),
    }
}

/// The command that prints these bytes.
fn printed(bytes: &[u8]) -> String {
    let escape = |byte: &u8| match byte {
        b'\r' => r"\r".into(),
        b'\n' => r"\n".into(),
        b' '..=b'~' if !br"\'!".contains(byte) => char::from(*byte).to_string(),
        _ => format!(r"\0{byte:03o}"),
    };
    format!(
        "printf %b '{}'",
        bytes.iter().map(escape).collect::<String>()
    )
}
