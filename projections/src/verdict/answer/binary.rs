//! The values of gRPC-web and Protocol Buffers, read without their schema.

use base64::{Engine, prelude::BASE64_STANDARD};

use super::values::{Values, Weight, key_of};

const MAX_DEPTH: usize = 16;
const TRAILERS: u8 = 0x80;
const COMPRESSED: u8 = 0x01;

pub(super) fn note_grpc_status(values: &mut Values, status: &str) {
    match status.trim() {
        "" | "0" => {}
        // NOT_FOUND, PERMISSION_DENIED and UNAUTHENTICATED
        "5" | "7" | "16" => values.is_refusal = true,
        _ => values.is_failure = true,
    }
}

/// Returns false if the body cannot be read.
pub(super) fn read(values: &mut Values, media_type: &str, body: &[u8]) -> bool {
    if !media_type.contains("grpc") && !media_type.contains("connect+") {
        return read_message(values, body, 0, 0);
    }
    if !media_type.contains("-text") {
        return read_frames(values, body);
    }
    // Each frame may be encoded, and padded, on its own.
    let groups = body
        .trim_ascii()
        .chunks(4)
        .map(|group| BASE64_STANDARD.decode(group));
    let decoded: Result<Vec<_>, _> = groups.collect();
    decoded.is_ok_and(|groups| read_frames(values, &groups.concat()))
}

fn read_frames(values: &mut Values, mut body: &[u8]) -> bool {
    while let Some(([flags, length @ ..], rest)) = body.split_first_chunk::<5>() {
        let Some((frame, rest)) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)
        else {
            return false;
        };
        if flags & TRAILERS != 0 {
            let trailers = String::from_utf8_lossy(frame).to_lowercase();
            for status in trailers
                .lines()
                .filter_map(|line| line.strip_prefix("grpc-status:"))
            {
                note_grpc_status(values, status);
            }
        } else if frame.starts_with(b"{") {
            values.read_json(frame, Weight::Data);
        } else if flags & COMPRESSED != 0 || !read_message(values, frame, 0, 0) {
            return false;
        }
        body = rest;
    }
    body.is_empty()
}

enum Wire<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let length = bytes.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
    let digits = bytes.split_off(..length)?.iter().rev();
    Some(digits.fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)))
}

/// Absent if the bytes are no message.
fn fields(mut bytes: &[u8]) -> Option<Vec<(u64, Wire<'_>)>> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let tag = varint(&mut bytes)?;
        let fixed = |bytes: &[u8]| {
            bytes
                .iter()
                .rev()
                .fold(0, |number, byte| number << 8 | u64::from(*byte))
        };
        let value = match tag & 7 {
            0 => Wire::Number(varint(&mut bytes)?),
            1 => Wire::Number(fixed(bytes.split_off(..8)?)),
            5 => Wire::Number(fixed(bytes.split_off(..4)?)),
            2 => {
                let length = usize::try_from(varint(&mut bytes)?).ok()?;
                Wire::Bytes(bytes.split_off(..length)?)
            }
            _ => return None,
        };
        fields.push((tag >> 3, value));
    }
    Some(fields)
}

fn read_message(values: &mut Values, bytes: &[u8], parent: u64, depth: usize) -> bool {
    let Some(fields) = fields(bytes).filter(|_| depth < MAX_DEPTH) else {
        return false;
    };
    for (number, value) in fields {
        let place = key_of(&(parent, number));
        match value {
            Wire::Number(small @ ..1000) => {
                values.add(&format!("{number}={small}"), place, Weight::Flag)
            }
            Wire::Number(large) => values.add(&large.to_string(), place, Weight::Data),
            Wire::Bytes(bytes) => {
                let is_plain = |text: &&str| {
                    !text.starts_with('\n')
                        && !text.contains(|character: char| {
                            character.is_control() && !character.is_whitespace()
                        })
                };
                match std::str::from_utf8(bytes).ok().filter(is_plain) {
                    Some(text) => values.add(text, place, Weight::Data),
                    None if read_message(values, bytes, place, depth + 1) => {}
                    None => values.add(&format!("{:016x}", key_of(bytes)), place, Weight::Data),
                }
            }
        }
    }
    true
}
