//! The record as the proxy's only origin. Each connection to it is a pipe in memory, so nothing is
//! resolved or dialled.

mod http;
mod socket;

use std::{
    fmt,
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use parking_lot::{Mutex, MutexGuard};
use sakshi_journal::{ContextId, Failure, Seq, Store, Time};
use sakshi_projections::{Record, playback::Player};
use tokio::sync::watch;

/// How long news waits for a change that came before it, which the page may never make again.
const CHANGE_TIMEOUT: Duration = Duration::from_secs(2);

pub struct RecordedOrigin {
    store: Arc<Store>,
    player: Mutex<Player>,
    /// Ticks when an answer that was held back may have become due.
    moved: watch::Sender<()>,
    /// What the pages' clock adds to the real one, in microseconds.
    clock_offset: AtomicI64,
}

impl fmt::Debug for RecordedOrigin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("RecordedOrigin")
    }
}

impl RecordedOrigin {
    /// The pages' clock starts at `time`.
    pub(crate) fn new(store: Arc<Store>, player: Player, time: Time) -> Self {
        Self {
            store,
            player: Mutex::new(player),
            moved: watch::Sender::default(),
            clock_offset: AtomicI64::new(time.0 - Time::now().0),
        }
    }

    pub(crate) fn player(&self) -> MutexGuard<'_, Player> {
        self.player.lock()
    }

    pub(crate) fn begin_step(self: &Arc<Self>, step: Range<Seq>, context: Option<ContextId>) {
        self.player().begin_step(step.clone(), context);
        self.moved.send_replace(());
        let origin = self.clone();
        tokio::spawn(async move {
            tokio::time::sleep(CHANGE_TIMEOUT).await;
            let mut player = origin.player();
            if player.step() == step {
                player.waits_for_changes = false;
                origin.moved.send_replace(());
            }
        });
    }

    /// Stays at the end of the current step.
    pub(crate) fn stop(&self) {
        self.player().stop();
        self.moved.send_replace(());
    }

    pub(crate) fn clock_offset_ms(&self) -> i64 {
        self.clock_offset.load(Ordering::Relaxed) / 1000
    }

    pub(crate) fn advance_clock(&self, ms: i64) {
        self.clock_offset.fetch_add(ms * 1000, Ordering::Relaxed);
    }

    pub(crate) fn page_time(&self) -> Time {
        Time(Time::now().0 + self.clock_offset.load(Ordering::Relaxed))
    }

    /// Each reading is short, since a server may be writing to the project.
    fn read<T>(
        &self,
        read: impl FnOnce(&mut Player, &Record) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        read(&mut self.player(), &Record::of(&self.store)?)
    }

    /// Returns when the playback has come past this event.
    async fn reach(&self, seq: Seq) {
        let mut moved = self.moved.subscribe();
        while seq >= self.player().horizon() {
            moved.changed().await.ok();
        }
    }
}
