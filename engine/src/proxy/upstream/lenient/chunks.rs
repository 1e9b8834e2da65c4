//! Chunk framing as Chromium reads it, written out so that hyper reads the same. Chromium takes a
//! bare line feed for a line's end, and spaces after a size.

use memchr::memchr;

const LONGEST_LINE_BYTES: usize = 16 << 10;

#[derive(Default)]
pub(super) struct ChunkTidier {
    expected: Expected,
    /// The part of a line that has come.
    line: Vec<u8>,
}

#[derive(Clone, Copy, Default)]
enum Expected {
    #[default]
    Size,
    Data(u64),
    EndOfData,
    Trailer,
    /// The framing has ended, or is broken. hyper judges the rest.
    Anything,
}

impl ChunkTidier {
    pub fn pass(&mut self, mut bytes: &[u8], out: &mut Vec<u8>) {
        while !bytes.is_empty() {
            let taken = match self.expected {
                Expected::Anything => return out.extend(bytes),
                Expected::Data(left) => {
                    let taken = bytes.len().min(left.try_into().unwrap_or(usize::MAX));
                    out.extend(&bytes[..taken]);
                    self.expected = match left - taken as u64 {
                        0 => Expected::EndOfData,
                        left => Expected::Data(left),
                    };
                    taken
                }
                Expected::Size | Expected::EndOfData | Expected::Trailer => {
                    let taken = memchr(b'\n', bytes).map_or(bytes.len(), |at| at + 1);
                    self.line.extend(&bytes[..taken]);
                    if self.line.ends_with(b"\n") || self.line.len() > LONGEST_LINE_BYTES {
                        self.pass_line(out);
                    }
                    taken
                }
            };
            bytes = &bytes[taken..];
        }
    }

    fn pass_line(&mut self, out: &mut Vec<u8>) {
        let whole = std::mem::take(&mut self.line);
        let mut line = whole.trim_ascii_end();
        self.expected = match self.expected {
            _ if !whole.ends_with(b"\n") => Expected::Anything,
            Expected::Size => {
                line = line[..memchr(b';', line).unwrap_or(line.len())].trim_ascii_end();
                match u64::from_str_radix(&String::from_utf8_lossy(line), 16) {
                    Ok(0) => Expected::Trailer,
                    Ok(size) => Expected::Data(size),
                    Err(_) => Expected::Anything,
                }
            }
            Expected::EndOfData if line.is_empty() => Expected::Size,
            Expected::Trailer if line.contains(&b':') => Expected::Trailer,
            Expected::Trailer if !line.is_empty() => return,
            _ => Expected::Anything,
        };
        out.extend([line, b"\r\n"].into_iter().flatten());
    }
}
