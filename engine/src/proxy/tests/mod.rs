//! The proxy between real sockets, all on loopback. Nothing here waits for a time: each step waits
//! for the bytes or the event that it needs.

mod accounts;
mod certificates;
mod faults;
mod framing;
mod harness;
mod http1;
mod http2;
mod odd_servers;
mod resend;
mod rules;
mod streams;
mod tls;
mod upstream_proxy;
mod websocket;

/// A WebSocket frame. `flags` is its first byte.
pub(super) fn frame(flags: u8, mask: Option<[u8; 4]>, payload: &[u8]) -> Vec<u8> {
    let mut frame = match payload.len() {
        length @ ..126 => vec![flags, length as u8],
        length @ ..65536 => [&[flags, 126][..], &(length as u16).to_be_bytes()].concat(),
        length => [&[flags, 127][..], &(length as u64).to_be_bytes()].concat(),
    };
    if let Some(mask) = mask {
        frame[1] |= 0x80;
        frame.extend(mask);
    }
    frame.extend(
        payload
            .iter()
            .zip(mask.unwrap_or_default().into_iter().cycle())
            .map(|(byte, key)| byte ^ key),
    );
    frame
}
