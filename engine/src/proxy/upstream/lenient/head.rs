//! A response's head as Chromium would read it, written out so that hyper reads the same.

use hyper::header::HeaderName;
use memchr::{memchr, memchr_iter};
use sakshi_journal::model::Header;

use crate::proxy::headers;

/// Chromium looks for the protocol's name this far into an answer.
const JUNK_BYTES: usize = 4;

pub(super) struct TidyHead {
    pub bytes: Vec<u8>,
    pub status: u16,
    pub is_chunked: bool,
}

/// Where the status line begins. An error if the bytes are no HTTP, and none if it is too soon to say.
pub(super) fn status_line_start(bytes: &[u8]) -> Result<Option<usize>, &'static str> {
    let mut starts = bytes.windows(4).take(JUNK_BYTES + 1);
    match starts.position(|word| word.eq_ignore_ascii_case(b"http")) {
        None if bytes.len() >= JUNK_BYTES + 4 => Err("it does not begin with HTTP"),
        found => Ok(found),
    }
}

/// The position after the first blank line that begins at `from` or later.
pub(in crate::proxy::upstream) fn head_end(bytes: &[u8], from: usize) -> Option<usize> {
    memchr_iter(b'\n', bytes.get(from..)?).find_map(|at| match bytes[from + at + 1..] {
        [b'\n', ..] => Some(from + at + 2),
        [b'\r', b'\n', ..] => Some(from + at + 3),
        _ => None,
    })
}

/// The header lines of a head. A folded line is joined to the one before it.
pub(in crate::proxy::upstream) fn lines(head: &[u8]) -> Vec<Header> {
    let mut lines: Vec<Header> = Vec::new();
    for line in head.split(|byte| b"\r\n".contains(byte)).skip(1) {
        if let ([b' ' | b'\t', ..], Some(last)) = (line, lines.last_mut()) {
            last.value.push(b' ');
            last.value.extend(line.trim_ascii());
        } else if let Some(colon) = memchr(b':', line) {
            let name = String::from_utf8_lossy(line[..colon].trim_ascii());
            lines.push(Header::new(name, line[colon + 1..].trim_ascii()));
        }
    }
    lines
}

fn without_controls(text: &[u8]) -> impl Iterator<Item = u8> {
    text.iter().map(|&byte| {
        if byte.is_ascii_control() && byte != b'\t' {
            b' '
        } else {
            byte
        }
    })
}

/// `head` begins at its status line. It fails where Chromium does.
pub(super) fn tidy(head: &[u8]) -> Result<TidyHead, &'static str> {
    if memchr(0, head).is_some() {
        return Err("its head holds a NUL byte");
    }
    let first = head
        .split(|byte| b"\r\n".contains(byte))
        .next()
        .unwrap_or_default();
    let (version, rest) = first.split_at(memchr(b' ', first).unwrap_or(first.len()));
    let is_old = !matches!(
        version.get(4..),
        Some([b'/', b'1', b'.', b'1'..=b'9', ..] | [b'/', b'2'..=b'9', b'.', ..])
    );
    let rest = rest.trim_ascii();
    let (digits, reason) =
        rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let status = match digits {
        [] => 200,
        _ => String::from_utf8_lossy(digits)
            .parse()
            .ok()
            .filter(|status| (100..1000).contains(status))
            .ok_or("its status is not from 100 to 999")?,
    };
    let mut bytes = Vec::with_capacity(head.len() + 32);
    bytes.extend(format!("HTTP/1.{} {status} ", u8::from(!is_old)).bytes());
    bytes.extend(without_controls(reason.trim_ascii()));
    let all = lines(head);
    let is_chunked = !is_old
        && all
            .iter()
            .any(|line| line.is("transfer-encoding") && headers::lists(&line.value, "chunked"));
    let mut framing = match is_chunked {
        true => Some(b"chunked".to_vec()),
        false => content_length(&all),
    };
    for line in all
        .iter()
        .filter(|line| HeaderName::try_from(&line.name).is_ok())
    {
        let is_framing = line.is("transfer-encoding") || line.is("content-length");
        let kept = framing.take_if(|_| is_framing && line.is("transfer-encoding") == is_chunked);
        if let Some(value) = kept.as_ref().or((!is_framing).then_some(&line.value)) {
            bytes.extend([b"\r\n", line.name.as_bytes(), b": "].into_iter().flatten());
            bytes.extend(without_controls(value));
        }
    }
    bytes.extend(b"\r\n\r\n");
    Ok(TidyHead {
        bytes,
        status,
        is_chunked,
    })
}

fn without_leading_zeros(mut number: &[u8]) -> &[u8] {
    while let [b'0', _, ..] = number {
        number = &number[1..];
    }
    number
}

/// A length that is no number leaves the body to end with its connection. Two that differ are
/// passed on, and refused where a body follows.
fn content_length(lines: &[Header]) -> Option<Vec<u8>> {
    let lengths = lines.iter().filter(|line| line.is("content-length"));
    let mut given = lengths
        .flat_map(|line| line.value.split(|&byte| byte == b','))
        .map(|length| without_leading_zeros(length.trim_ascii()));
    let first = given.next()?;
    if let Some(other) = given.find(|other| *other != first) {
        return Some([first, other].join(&b','));
    }
    let is_number = (1..19).contains(&first.len()) && first.iter().all(u8::is_ascii_digit);
    is_number.then(|| first.into())
}
