//! Cuts a body into the pieces that become events.

use std::time::Duration;

use bytes::{Buf, Bytes};
use sakshi_journal::CHUNK_BYTES;
use tokio::time::{Instant, sleep_until};

/// A slow stream that never pauses is recorded after this many times the idle time.
const MAX_IDLE_PERIODS: u32 = 5;

/// Pieces end at multiples of [`CHUNK_BYTES`] from the body's start, however the bytes arrived and
/// wherever a pause cut a piece short, so equal bodies share their stored chunks.
pub(super) struct BodyChunker {
    /// A pause this long ends a piece early.
    pub idle: Duration,
    held: Vec<u8>,
    taken: u64,
    /// When the oldest and the newest of the held bytes came.
    arrivals: Option<(Instant, Instant)>,
}

impl BodyChunker {
    pub fn new(idle: Duration) -> Self {
        Self {
            idle,
            held: Vec::new(),
            taken: 0,
            arrivals: None,
        }
    }

    /// Moves bytes out of `data`, up to the end of a piece. Returns whether that end is reached.
    pub fn fill(&mut self, data: &mut Bytes) -> bool {
        let free = CHUNK_BYTES - (self.total() % CHUNK_BYTES as u64) as usize;
        let count = free.min(data.len());
        if count > 0 {
            self.held.extend_from_slice(&data[..count]);
            data.advance(count);
            let now = Instant::now();
            let oldest = self.arrivals.map_or(now, |(oldest, _)| oldest);
            self.arrivals = Some((oldest, now));
        }
        count == free
    }

    /// Returns the held bytes as a piece.
    pub fn take(&mut self) -> Bytes {
        self.taken += self.held.len() as u64;
        self.arrivals = None;
        std::mem::take(&mut self.held).into()
    }

    /// Resolves when the held bytes have waited long enough; never, if there are none.
    pub async fn due(&self) {
        match self.arrivals {
            Some((oldest, newest)) => {
                sleep_until((newest + self.idle).min(oldest + self.idle * MAX_IDLE_PERIODS)).await
            }
            None => std::future::pending().await,
        }
    }

    pub fn taken(&self) -> u64 {
        self.taken
    }

    pub fn total(&self) -> u64 {
        self.taken + self.held.len() as u64
    }
}
