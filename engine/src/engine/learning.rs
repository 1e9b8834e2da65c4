//! Learning credentials ahead of time, so that no call has a long stretch of traffic to read first.

use std::{sync::Arc, time::Duration};

use sakshi_projections::Record;

use crate::commands::ServerState;

const LOOK_EVERY: Duration = Duration::from_millis(500);

/// Catches up whenever the journal has stood still for a moment, so busy traffic is not slowed.
pub(super) async fn learn_while_idle(server: Arc<ServerState>) {
    let mut seen = None;
    let mut learned = None;
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let position = Record::of(server.recorder.journal.store())
            .map(|record| record.position())
            .ok();
        if position == seen && position != learned {
            let redactor = server.redactor.clone();
            let learning = tokio::task::spawn_blocking(move || {
                redactor.now().ok();
                redactor.save();
            });
            learning.await.ok();
            learned = position;
        }
        seen = position;
    }
}
