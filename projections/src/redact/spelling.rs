//! The ways in which a secret can be written, as a regular expression over bytes.

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use encoding_rs::{
    BIG5, EUC_JP, EUC_KR, Encoding, GBK, SHIFT_JIS, WINDOWS_1250, WINDOWS_1251, WINDOWS_1252,
};

/// What legacy pages are written in, and so submit their forms in.
const LEGACY: [&Encoding; 8] = [
    WINDOWS_1252,
    WINDOWS_1250,
    WINDOWS_1251,
    SHIFT_JIS,
    EUC_JP,
    EUC_KR,
    GBK,
    BIG5,
];

/// Matches a secret with each character in any of its encodings, or the whole in base64, hex or
/// UTF-16.
pub(super) fn pattern(secret: &str) -> String {
    let mut forms = vec![spelled(secret)];

    forms.extend(in_base64(secret.as_bytes()));
    // `btoa` encodes Latin-1.
    if let (latin, _, false) = WINDOWS_1252.encode(secret)
        && !secret.is_ascii()
    {
        forms.extend(in_base64(&latin));
    }
    forms.push(format!("(?i:{})", hex::encode(secret)));
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        forms.push(literal(
            &secret.encode_utf16().flat_map(order).collect::<Vec<_>>(),
        ));
    }
    forms.join("|")
}

/// Inside a longer text, such as Basic credentials, the secret can start at any of three
/// alignments.
fn in_base64(secret: &[u8]) -> [String; 3] {
    let symbols = [
        format!("(?:[ -]|{})", encodings('+')),
        format!("(?:_|{})", encodings('/')),
    ];
    // A character at either end holds bits of the secret and of its neighbour.
    let shared = |partial: bool| if partial { "[A-Za-z0-9+/_-]?" } else { "" };
    [0, 1, 2].map(|shift| {
        let encoded = BASE64_STANDARD_NO_PAD.encode([&[0; 2][..shift], secret].concat());
        let from = (shift * 8).div_ceil(6);
        let to = (shift + secret.len()) * 8 / 6;
        let core = encoded[from..to].chars().map(|digit| {
            "+/".find(digit)
                .map_or(digit.into(), |at| symbols[at].clone())
        });
        format!(
            "{}{}{}",
            shared(shift > 0),
            core.collect::<String>(),
            shared(to < encoded.len())
        )
    })
}

fn spelled(secret: &str) -> String {
    let mut pattern = String::new();
    let mut characters = secret.chars().peekable();
    while let Some(character) = characters.next() {
        if character.is_whitespace() {
            // Pages and snapshots collapse white space.
            let mut kinds = vec![' ', '+', '\t', '\n', '\r', '\u{a0}', character];
            kinds.extend(std::iter::from_fn(|| {
                characters.next_if(|next| next.is_whitespace())
            }));
            kinds.sort_unstable();
            kinds.dedup();
            pattern += &format!(
                "(?:{})+",
                kinds
                    .into_iter()
                    .map(encodings)
                    .collect::<Vec<_>>()
                    .join("|")
            );
        } else {
            pattern += &format!("(?:{})", encodings(character));
        }
    }
    pattern
}

/// Escapes come before the bare character, so that a `%`, `&` or `\` at a secret's end takes its
/// whole escape with it.
fn encodings(character: char) -> String {
    // Each may stand inside a second layer: JSON or HTML in a URL, or either escaped twice.
    const BACKSLASH: &str = r"(?:\\|%5[Cc])";
    const AMPERSAND: &str = "(?:&(?:amp;)?|%26)";
    const SEMICOLON: &str = "(?:;|%3b)";
    let code = character as u32;
    let utf8 = character.to_string();
    let utf16 = character.encode_utf16(&mut [0; 2]).to_vec();
    let mut bare = vec![literal(utf8.as_bytes())];
    let mut escapes = vec![
        percent(utf8.as_bytes()),
        utf16
            .iter()
            .map(|unit| format!("(?:{BACKSLASH}{{1,2}}|%)u{unit:04x}"))
            .collect(),
        format!("{AMPERSAND}(?:#|%23)(?:0{{0,4}}{code}|x0{{0,4}}{code:x}){SEMICOLON}"),
    ];
    if !character.is_ascii_alphanumeric() {
        escapes.push(utf8.bytes().map(|byte| format!(r"\\x{byte:02x}")).collect());
        escapes.extend(entity(character).map(|name| format!("{AMPERSAND}{name}{SEMICOLON}")));
        escapes.extend(
            "\n\r\t"
                .find(character)
                .map(|at| format!("{BACKSLASH}{{1,2}}{}", &"nrt"[at..=at])),
        );
    }
    if !character.is_ascii() {
        // UTF-8 that a server has labelled as Latin-1.
        bare.push(literal(
            WINDOWS_1252
                .decode_without_bom_handling(utf8.as_bytes())
                .0
                .as_bytes(),
        ));
        for (bytes, ..) in LEGACY
            .iter()
            .map(|charset| charset.encode(&utf8))
            .filter(|(.., lacking)| !lacking)
        {
            escapes.push(percent(&bytes));
            bare.push(literal(&bytes));
        }
    }
    let forms = format!("(?i:{})|{}", escapes.join("|"), bare.join("|"));
    if character.is_ascii_punctuation() {
        format!("{BACKSLASH}{{0,3}}(?:{forms})")
    } else {
        forms
    }
}

fn literal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!(r"\x{byte:02x}")).collect()
}

/// Encoded up to three times, as in nested return addresses. The second byte of a legacy character
/// may be a letter, which stays as it is.
fn percent(bytes: &[u8]) -> String {
    let encode = |(at, byte): (usize, &u8)| match at > 0 && byte.is_ascii() {
        true => format!(r"(?:%(?:25){{0,2}}{byte:02x}|\x{byte:02x})"),
        false => format!("%(?:25){{0,2}}{byte:02x}"),
    };
    bytes.iter().enumerate().map(encode).collect()
}

/// A pattern for the character's name in HTML.
fn entity(character: char) -> Option<&'static str> {
    Some(match character {
        '&' => "amp",
        '"' => "quot",
        '\'' => "apos",
        '<' => "lt",
        '>' => "gt",
        '€' => "euro",
        '\u{a0}' => "nbsp",
        // Any name will do for these, such as `eacute`.
        '\u{a1}'..='\u{ff}' => "[a-z]{3,6}",
        _ => return None,
    })
}
