//! Content codings, charsets, binary content and damaged streams.

use std::io::Read;

use base64::prelude::*;

use super::*;

fn text() -> String {
    (0..3000)
        .map(|line| format!("{line} größe 語 {:x}\n", line * 7919))
        .collect()
}

#[test]
fn every_coding_decodes_across_pieces_and_the_stored_bytes_stay_true() {
    let (recorder, text) = (Recorder::new(), text());
    for coding in CODINGS.into_iter().chain(["raw deflate", "unheard-of"]) {
        let (stored, header) = (
            compress(coding, text.as_bytes()),
            coding.replace("raw ", "").to_uppercase(),
        );
        let pieces: Vec<_> = stored.chunks(999).collect();
        let id = recorder.receive(&[("Content-Encoding", &header)], &pieces);
        let content = recorder.body(id, Part::Response);
        let slice = content.slice(0, usize::MAX);
        assert!(
            slice.data == text && slice.total_bytes == text.len() as u64,
            "{coding}"
        );
        assert_eq!((slice.next_offset, slice.decoding_stopped), (None, None));
        let mut read = Vec::new();
        let record = Record::of(&recorder.store()).unwrap();
        let body = record.body(&record.exchange(id).unwrap(), Part::Response);
        body.unwrap().stored().read_to_end(&mut read).unwrap();
        assert!(read == stored);
    }
}

#[test]
fn pages_of_text_never_split_lose_or_repeat_a_character() {
    let (recorder, text) = (Recorder::new(), "aé語🔑".repeat(5));
    let content = recorder.content(
        &text.as_bytes().chunks(7).collect::<Vec<_>>(),
        "application/json",
        "",
    );
    for length in 4..12 {
        assert_eq!(
            pages(&content, length)
                .map(|slice| slice.data)
                .collect::<String>(),
            text
        );
    }
    assert_eq!(content.slice(2, 4).data, "語");
    assert!(
        content.slice(u64::MAX, usize::MAX).data.is_empty()
            && content.slice(500, 0).next_offset.is_none()
    );
}

#[test]
fn a_declared_charset_is_decoded() {
    let recorder = Recorder::new();
    for (label, text) in [
        ("ISO-8859-1", "größe €"),
        ("\"Shift_JIS\"", "日本語"),
        ("windows-1251", "привет"),
    ] {
        let stored = encoding_rs::Encoding::for_label(label.trim_matches('"').as_bytes())
            .unwrap()
            .encode(text)
            .0;
        let content = recorder.content(
            &[&stored],
            &format!("application/xhtml+xml; Charset={label}"),
            "",
        );
        assert_eq!(content.slice(0, 100).data, text);
    }
}

#[test]
fn binary_stays_binary_whatever_its_label_and_however_it_is_paged() {
    let (recorder, bytes) = (
        Recorder::new(),
        (0..=255)
            .chain([0xff, 0x80, 0x80, b'a'])
            .collect::<Vec<u8>>(),
    );
    for media_type in [
        "",
        "image/png; charset=latin1",
        "application/pdf;charset=ISO-8859-1",
        "application/octet-stream",
    ] {
        let content = recorder.content(&[&bytes], media_type, "");
        for length in [1000, 257, 3] {
            let read = pages(&content, length).flat_map(|slice| match slice.encoding {
                BodyEncoding::Base64 => BASE64_STANDARD.decode(slice.data).unwrap(),
                BodyEncoding::Text => slice.data.into_bytes(),
            });
            assert_eq!(read.collect::<Vec<_>>(), bytes, "{media_type} by {length}");
        }
    }
}

#[test]
fn a_cut_or_mislabelled_stream_gives_what_it_can_and_says_so() {
    let (recorder, text) = (Recorder::new(), text().repeat(3));
    for coding in ["gzip", "deflate", "br", "zstd"] {
        let stored = compress(coding, text.as_bytes());
        let slice = recorder
            .content(&[&stored[..stored.len() - 9]], "text/plain", coding)
            .slice(0, 500);
        assert!(
            slice.decoding_stopped.is_some()
                && slice.data.len() > 490
                && text.starts_with(&slice.data),
            "{coding}: {slice:?}"
        );
    }
    for coding in ["gzip", "zstd", "br, br, br, br"] {
        let slice = recorder
            .content(&[b"plain after all"], "text/plain", coding)
            .slice(0, 500);
        assert!(slice.decoding_stopped.is_some(), "{coding}");
    }
    assert_eq!(
        recorder
            .content(&[], "text/plain", "gzip")
            .slice(0, 9)
            .decoding_stopped,
        None
    );
}

#[test]
fn a_body_that_expands_to_gigabytes_stops_at_the_bound() {
    let (recorder, bomb) = (
        Recorder::new(),
        compress("zstd", &vec![b'a'; 4 << 20]).repeat(2000),
    );
    let slice = recorder.content(&[&bomb], "text/plain", "zstd").slice(0, 4);
    assert!(
        slice.data == "aaaa"
            && slice.total_bytes < 257 << 20
            && slice.decoding_stopped.unwrap().contains("limit")
    );
}

#[test]
fn a_search_finds_a_match_on_a_window_boundary_once_and_can_go_on_from_it() {
    let (recorder, at) = (Recorder::new(), redact::WINDOW - 3);
    let body = format!("{}Needle{}NEEDLE", ".".repeat(at), ".".repeat(3000));
    let content = recorder.content(&[body.as_bytes()], "text/plain", "");
    let found = |from, limit| {
        content
            .search("needle", from, limit)
            .iter()
            .map(|found| found.offset as usize)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        [
            found(0, 9),
            found(0, 1),
            found(at as u64 + 1, 9),
            found(0, 0)
        ],
        [vec![at, at + 3006], vec![at], vec![at + 3006], vec![]]
    );
}
