//! What is open or current after an event.

use std::collections::{BTreeMap, BTreeSet};

use sakshi_journal::{
    ActionId, DownloadId, ExchangeId, Kind, Seq, TabId, TakeoverId, TraceId, model::Place,
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BrowserStatus {
    #[default]
    NotLaunched,
    Ok,
    Frozen,
    Crashed,
}

/// What is open or current. It holds nothing that grows with history.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub open_actions: BTreeSet<ActionId>,
    pub open_exchanges: BTreeSet<ExchangeId>,
    pub open_downloads: BTreeSet<DownloadId>,
    pub running_traces: BTreeSet<TraceId>,
    pub crashed_tabs: BTreeSet<TabId>,
    pub takeover: Option<(TakeoverId, Place)>,
    /// The event of the pause that holds.
    pub pause: Option<Seq>,
    /// The writes that wait for the operator, each with the event that asked.
    pub approvals: BTreeMap<ExchangeId, Seq>,
    pub is_outside_window: bool,
    pub browser: BrowserStatus,
    pub listener: Option<String>,
    pub exchanges: u64,
    pub last_ref: u64,
}

impl State {
    pub(super) fn apply(&mut self, seq: Seq, kind: &Kind) {
        match kind {
            Kind::Started { .. } | Kind::Stopped {} => {
                self.listener = None;
                self.is_outside_window = false;
                self.browser_is(BrowserStatus::NotLaunched);
            }
            Kind::Listening { address } => self.listener = Some(address.clone()),
            Kind::BrowserLaunched { .. } => self.browser_is(BrowserStatus::Ok),
            Kind::BrowserFrozen { frozen: true } => self.browser = BrowserStatus::Frozen,
            Kind::BrowserFrozen { frozen: false } => self.browser = BrowserStatus::Ok,
            Kind::BrowserExited { crashed: true } => self.browser_is(BrowserStatus::Crashed),
            Kind::BrowserExited { crashed: false } => self.browser_is(BrowserStatus::NotLaunched),
            Kind::TabCrashed { place } => _ = self.crashed_tabs.insert(place.tab),
            Kind::TabClosed { place } | Kind::Navigated { place, .. } => {
                _ = self.crashed_tabs.remove(&place.tab)
            }
            Kind::Command { .. } => _ = self.open_actions.insert(ActionId(seq)),
            Kind::Outcome { action, .. } => _ = self.open_actions.remove(action),
            Kind::Request { .. } => {
                self.exchanges += 1;
                self.open_exchanges.insert(ExchangeId(seq));
            }
            Kind::Finished { exchange, .. } => {
                self.open_exchanges.remove(exchange);
                self.approvals.remove(exchange);
            }
            Kind::ApprovalAsked { exchange, .. } => _ = self.approvals.insert(*exchange, seq),
            Kind::ApprovalAnswered { exchange, .. } => _ = self.approvals.remove(exchange),
            Kind::Paused {} => self.pause = Some(seq),
            Kind::Resumed {} => self.pause = None,
            Kind::WindowChanged { is_open } => self.is_outside_window = !is_open,
            Kind::DownloadStarted { .. } => _ = self.open_downloads.insert(DownloadId(seq)),
            Kind::DownloadEnded { download, .. } => _ = self.open_downloads.remove(download),
            Kind::Snapshot { last_ref, .. } => self.last_ref = self.last_ref.max(*last_ref),
            Kind::TraceStarted { .. } => _ = self.running_traces.insert(TraceId(seq)),
            Kind::TraceStopped { trace } => _ = self.running_traces.remove(trace),
            Kind::TakeoverStarted { place, .. } => self.takeover = Some((TakeoverId(seq), *place)),
            Kind::TakeoverEnded { .. } => self.takeover = None,
            _ => {}
        }
    }

    fn browser_is(&mut self, status: BrowserStatus) {
        self.browser = status;
        self.crashed_tabs.clear();
    }
}
