//! The SHA-256 of files, as exports are recorded and listed with it.

use std::io::{self, Read, Write};

use aws_lc_rs::digest::{Context, SHA256};

/// Measures and hashes what passes through it.
pub struct HashingWriter<W> {
    out: W,
    hash: Context,
    size: u64,
}

impl<W> HashingWriter<W> {
    pub fn new(out: W) -> Self {
        Self {
            out,
            hash: Context::new(&SHA256),
            size: 0,
        }
    }

    /// The number of bytes, and their hash in hex.
    pub fn finish(self) -> (u64, String) {
        (self.size, hex::encode(self.hash.finish()))
    }
}

impl<W: Write> Write for HashingWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.out.write(bytes)?;
        self.hash.update(&bytes[..length]);
        self.size += length as u64;
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// The hash of all that `source` gives, in hex.
pub fn sha256(source: impl Read) -> io::Result<String> {
    let mut hashing = HashingWriter::new(io::sink());
    io::copy(
        &mut io::BufReader::with_capacity(256 << 10, source),
        &mut hashing,
    )?;
    Ok(hashing.finish().1)
}
