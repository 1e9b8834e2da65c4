use std::sync::Arc;

use flate2::{Compress, Compression, FlushCompress};
use proptest::{
    collection::vec, prelude::any, prop_assert, prop_assert_eq, proptest, sample::select,
};
use sakshi_journal::model::{Fault, Opcode};
use tokio::sync::Semaphore;

use super::messages::{Message, MessageAssembler};
use crate::proxy::{Limits, tests::frame};

fn messages(limits: Limits) -> MessageAssembler {
    MessageAssembler::new(
        true,
        limits,
        Arc::new(Semaphore::new(limits.unfinished_message_bytes)),
    )
}

fn read(messages: &mut MessageAssembler, wire: &[u8], step: usize) -> Result<Vec<Message>, Fault> {
    let mut read = Vec::new();
    for mut piece in wire.chunks(step) {
        while let Some(message) = messages.next(&mut piece).map_err(|error| error.fault)? {
            read.push(message);
        }
    }
    Ok(read)
}

fn whole(opcode: Opcode, content: &[u8]) -> Message {
    Message {
        opcode,
        content: content.into(),
        length: content.len() as u64,
        cut: false,
    }
}

fn deflate(state: &mut Compress, plain: &[u8]) -> Vec<u8> {
    let mut packed = Vec::with_capacity(plain.len() + 1024);
    state
        .compress_vec(plain, &mut packed, FlushCompress::Sync)
        .unwrap();
    // A flush with nothing to flush may write nothing, and then the empty block is the sender's to
    // add.
    packed
        .strip_suffix(&[0, 0, 0xff, 0xff])
        .map_or(vec![0], Vec::from)
}

#[test]
fn the_compressed_examples_of_rfc_7692_are_read() {
    let plain = b"\xc1\x07\xf2\x48\xcd\xc9\xc9\x07\x00";
    let referring_back = b"\xc1\x05\xf2\x00\x11\x00\x00";
    let stored = b"\xc1\x0b\x00\x05\x00\xfa\xffHello\x00";
    let with_a_final_block = b"\xc1\x08\xf3\x48\xcd\xc9\xc9\x07\x00\x00";
    let wire = [
        &plain[..],
        referring_back,
        stored,
        with_a_final_block,
        referring_back,
    ]
    .concat();
    let read = read(&mut messages(Limits::default()), &wire, 3).unwrap();
    assert_eq!(read, [(); 5].map(|()| whole(Opcode::Text, b"Hello")));
}

#[test]
fn a_bomb_is_cut_and_the_next_message_is_still_read() {
    let mut state = Compress::new(Compression::fast(), false);
    let bomb = deflate(&mut state, &vec![b'a'; 1 << 20]);
    let next = deflate(&mut state, b"aaaaaaab");
    let wire = [frame(0xc2, None, &bomb), frame(0xc1, None, &next)].concat();
    let cut = Message {
        opcode: Opcode::Binary,
        content: vec![b'a'; 100],
        length: 1 << 20,
        cut: true,
    };
    let limits = Limits {
        kept_message_bytes: 100,
        ..Limits::default()
    };
    assert_eq!(
        read(&mut messages(limits), &wire, 500),
        Ok(vec![cut, whole(Opcode::Text, b"aaaaaaab")])
    );
    assert_eq!(
        read(
            &mut messages(Limits {
                message_bytes: 1 << 19,
                ..limits
            }),
            &wire,
            500
        ),
        Err(Fault::TooLarge)
    );
}

#[test]
fn unfinished_messages_share_a_budget_that_small_ones_do_not_need() {
    let memory = Arc::new(Semaphore::new(100_000));
    let [mut first, mut second] =
        [(); 2].map(|()| MessageAssembler::new(false, Limits::default(), memory.clone()));
    let large = frame(0x82, None, &[0; 120_000]);
    read(&mut first, &large[..119_000], 1000).unwrap();
    assert!(read(&mut second, &large, 1000).unwrap()[0].cut);
    assert!(!read(&mut second, &frame(0x82, None, &[0; 30_000]), 1000).unwrap()[0].cut);
    drop(first);
    assert!(!read(&mut second, &large, 1000).unwrap()[0].cut);
}

#[test]
fn what_is_not_a_websocket_is_malformed() {
    for wire in [
        &b"\x83\x00"[..],
        b"\x80\x00",
        b"\x09\x00",
        b"\x89\x7e\x00\x7e",
        b"\x01\x00\x81\x00",
        b"\xc1\x01\xff",
    ] {
        assert_eq!(
            read(&mut messages(Limits::default()), wire, 1),
            Err(Fault::Malformed),
            "{wire:?}"
        );
    }
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn messages_come_back_however_they_are_framed_and_split(
        sent in vec(
            (vec(0..4u8, 0..600), any::<bool>(), any::<Option<[u8; 4]>>(), 1..400usize),
            1..5,
        ),
        step in 1..300usize,
    ) {
        let mut state = Compress::new(Compression::fast(), false);
        let mut wire = Vec::new();
        let mut wanted = Vec::new();
        for (plain, compressed, mask, fragment) in sent {
            let payload = if compressed { deflate(&mut state, &plain) } else { plain.clone() };
            wire.extend(frame(if compressed { 0x42 } else { 0x02 }, mask, b""));
            for fragment in payload.chunks(fragment) {
                wire.extend([frame(0, mask, fragment), frame(0x89, mask, b"between")].concat());
                wanted.push(whole(Opcode::Ping, b"between"));
            }
            wire.extend(frame(0x80, mask, b""));
            wanted.push(whole(Opcode::Binary, &plain));
        }
        prop_assert_eq!(read(&mut messages(Limits::default()), &wire, step), Ok(wanted));
    }

    #[test]
    fn no_bytes_cause_a_panic(
        frames in vec(
            (select(&[0u8, 1, 0x41, 0x80, 0x82, 0xc1, 0x88, 0x8a][..]), vec(any::<u8>(), 0..40)),
            0..6,
        ),
        noise in vec(any::<u8>(), 0..40),
        step in 1..50usize,
    ) {
        let framed = frames.iter().flat_map(|(flags, payload)| frame(*flags, None, payload));
        let wire: Vec<_> = framed.chain(noise).collect();
        let mut messages = messages(Limits { kept_message_bytes: 16, ..Limits::default() });
        read(&mut messages, &wire, step).ok();
        if let Some(message) = messages.unfinished() {
            prop_assert!(message.cut && message.content.len() <= 16);
        }
    }
}
