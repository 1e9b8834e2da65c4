//! WebSocket framing (RFC 6455, section 5), read from bytes that arrive in any pieces.

use sakshi_journal::model::Opcode;

/// Why the bytes are not a WebSocket.
pub(super) type Violation = &'static str;

#[derive(Clone, Copy, Debug)]
pub(super) struct Head {
    /// Absent on a continuation.
    pub opcode: Option<Opcode>,
    pub last: bool,
    pub compressed: bool,
}

impl Head {
    pub fn is_control(self) -> bool {
        matches!(
            self.opcode,
            Some(Opcode::Close | Opcode::Ping | Opcode::Pong)
        )
    }
}

/// Some of a frame's payload, unmasked.
pub(super) struct Piece {
    pub head: Head,
    pub data: Vec<u8>,
    pub starts_frame: bool,
    pub ends_frame: bool,
}

#[derive(Default)]
pub(super) struct FrameParser {
    /// What has come of the next frame's header.
    header: Vec<u8>,
    open: Option<PartialFrame>,
}

/// A frame whose payload is still arriving.
struct PartialFrame {
    head: Head,
    left: u64,
    /// Rotated so that its first byte applies to the next byte of the payload.
    mask: [u8; 4],
}

impl FrameParser {
    /// Takes bytes from `input`, and returns nothing only when it has taken them all.
    pub fn next(&mut self, input: &mut &[u8]) -> Result<Option<Piece>, Violation> {
        let starts_frame = self.open.is_none();
        let mut open = loop {
            if input.is_empty() {
                return Ok(None);
            }
            if let Some(open) = self.open.take() {
                break open;
            }
            self.header.extend(input.split_off_first());
            if let Some(open) = parse(&self.header)? {
                self.header.clear();
                break open;
            }
        };
        let (masked, rest) = input.split_at(open.left.min(input.len() as u64) as usize);
        *input = rest;
        let data: Vec<_> = masked
            .iter()
            .enumerate()
            .map(|(at, byte)| byte ^ open.mask[at % 4])
            .collect();
        open.mask.rotate_left(data.len() % 4);
        open.left -= data.len() as u64;
        let piece = Piece {
            head: open.head,
            data,
            starts_frame,
            ends_frame: open.left == 0,
        };
        self.open = (open.left > 0).then_some(open);
        Ok(Some(piece))
    }
}

/// The frame that `header` begins, if the header is whole.
fn parse(header: &[u8]) -> Result<Option<PartialFrame>, Violation> {
    let [flags, size, rest @ ..] = header else {
        return Ok(None);
    };
    let (length_bytes, short) = match size & 0x7f {
        126 => (2, 0),
        127 => (8, 0),
        short => (0, u64::from(short)),
    };
    let Some((length, rest)) = rest.split_at_checked(length_bytes) else {
        return Ok(None);
    };
    let mask = if size & 0x80 == 0 {
        Some(&[0; 4])
    } else {
        rest.first_chunk()
    };
    let Some(&mask) = mask else {
        return Ok(None);
    };
    let opcode = match flags & 0x0f {
        0 => None,
        1 => Some(Opcode::Text),
        2 => Some(Opcode::Binary),
        8 => Some(Opcode::Close),
        9 => Some(Opcode::Ping),
        10 => Some(Opcode::Pong),
        _ => return Err("a frame has a reserved opcode"),
    };
    let head = Head {
        opcode,
        last: flags & 0x80 != 0,
        compressed: flags & 0x40 != 0,
    };
    let left = length
        .iter()
        .fold(short, |sum, &byte| sum << 8 | u64::from(byte));
    if head.is_control() && (left > 125 || !head.last) {
        return Err("a control frame is too long or in fragments");
    }
    Ok(Some(PartialFrame { head, left, mask }))
}
