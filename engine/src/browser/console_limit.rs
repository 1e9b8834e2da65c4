//! Limiting how much of a tab's console is recorded.

use std::time::Instant;

use sakshi_journal::{Kind, model::Place};

use super::Browser;

/// A tab may log this much at once, and a tenth of it each second from then on. A line counts as
/// its length plus [`LINE_COST`].
const BURST: f64 = 40e6;

const LINE_COST: f64 = 2_000.0;

/// Keeps a page that logs without end from filling the disk.
#[derive(Default)]
pub(crate) struct ConsoleLimiter {
    spent: f64,
    last_line: Option<Instant>,
    dropped: u64,
}

impl ConsoleLimiter {
    pub(super) fn admits(&mut self, bytes: usize, browser: &Browser, place: Place) -> bool {
        let last_line = self.last_line.replace(Instant::now());
        let earned = last_line.map_or(0.0, |then| then.elapsed().as_secs_f64() * BURST / 10.0);
        self.spent = (self.spent - earned).max(0.0);
        // Once lines are being dropped, half the allowance must come back before any is kept again.
        let limit = if self.dropped > 0 { BURST / 2.0 } else { BURST };
        if self.spent > limit {
            self.dropped += 1;
            if self.dropped == 1 {
                browser.record(Kind::Cut {
                    place: Some(place),
                    what: "console line".into(),
                    count: 1,
                });
            }
            return false;
        }
        self.close(browser, place);
        self.spent += bytes as f64 + LINE_COST;
        true
    }

    /// Records how many lines were dropped after the first.
    pub(super) fn close(&mut self, browser: &Browser, place: Place) {
        if let count @ 1.. = std::mem::take(&mut self.dropped).saturating_sub(1) {
            browser.record(Kind::Cut {
                place: Some(place),
                what: "console line".into(),
                count,
            });
        }
    }
}
