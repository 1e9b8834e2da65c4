//! Which rows of a long report keep their details. Every row is listed, and every proof is whole.

use std::collections::HashSet;

use sakshi_journal::{ActionId, Event, ExchangeId, Kind, Seq};
use serde::Serialize;

use super::ReportModel;
use crate::{List, Result, verdict::intent::is_static_file};

/// Of each kind, the newest are kept.
pub(super) const WRITES: usize = 1000;
pub(super) const READS: usize = 2000;
const CONSOLE_LINES: usize = 2000;
const SNAPSHOTS: usize = 500;
const PICTURE_BYTES: u64 = 6 << 20;
/// So many requests back, the newest writes and the newest reads that are no assets are looked for.
const REQUESTS_BACK: usize = 20_000;

/// How many rows have lost their details.
#[derive(Default, Serialize)]
pub struct LeftOut {
    requests: usize,
    console_lines: usize,
    snapshots: usize,
    pictures: usize,
}

pub struct Selection {
    kept: HashSet<Seq>,
    /// The actions that are evidence, or that caused a proof.
    proving_actions: HashSet<ActionId>,
    pub left_out: LeftOut,
}

impl Selection {
    /// Says whether the report holds this event's detail, and counts it if not.
    pub fn admits(&mut self, event: &Event) -> bool {
        let count = match event.kind {
            _ if self.kept.contains(&event.seq) => return true,
            Kind::Picture { action, .. } if self.proving_actions.contains(&action) => return true,
            Kind::Request { .. } => &mut self.left_out.requests,
            Kind::Console { .. } => &mut self.left_out.console_lines,
            Kind::Snapshot { .. } => &mut self.left_out.snapshots,
            Kind::Picture { .. } => &mut self.left_out.pictures,
            _ => return true,
        };
        *count += 1;
        false
    }
}

impl ReportModel<'_> {
    pub fn selection(&self) -> Result<Selection> {
        let mut kept: HashSet<_> = self.proofs()?.collect();
        let proving_actions = self.proving_actions(&kept)?;
        kept.extend(self.newest_requests()?);
        for (list, most) in [(List::Console, CONSOLE_LINES), (List::Snapshots, SNAPSHOTS)] {
            for seq in self
                .shown
                .positions(list, self.range.clone())?
                .rev()
                .take(most)
            {
                kept.insert(seq?);
            }
        }
        kept.extend(self.newest_pictures()?);
        Ok(Selection {
            kept,
            proving_actions,
            left_out: LeftOut::default(),
        })
    }

    fn proving_actions(&self, proofs: &HashSet<Seq>) -> Result<HashSet<ActionId>> {
        let mut actions = HashSet::new();
        for entry in self.finding_entries()? {
            let named = entry.finding.evidence_ids.iter();
            actions.extend(named.filter_map(|id| id.parse::<ActionId>().ok()));
        }
        for proof in proofs {
            let fetch = self.shown.fetch_of(ExchangeId(*proof))?;
            if let Some(Kind::Fetch { evidence, .. }) = fetch.map(|fetch| fetch.kind) {
                actions.extend(evidence.action);
            }
        }
        Ok(actions)
    }

    /// Writes have room of their own, and assets get what other reads leave.
    fn newest_requests(&self) -> Result<Vec<Seq>> {
        let (mut writes, mut reads, mut assets) = (Vec::new(), Vec::new(), Vec::new());
        for request in self
            .shown
            .list(List::Exchanges, self.range.clone())?
            .rev()
            .take(REQUESTS_BACK)
        {
            let request = request?;
            if !matches!(&request.kind, Kind::Request { method, .. } if method == "GET") {
                writes.push(request.seq);
            } else if reads.len() < READS {
                let path = self.shown.path(&request)?.unwrap_or_default();
                if is_static_file(&path) {
                    &mut assets
                } else {
                    &mut reads
                }
                .push(request.seq);
            }
        }
        let later_writes = writes.split_off(writes.len().min(WRITES));
        let by_need = writes
            .into_iter()
            .chain(reads)
            .chain(later_writes)
            .chain(assets);
        Ok(by_need.take(WRITES + READS).collect())
    }

    fn newest_pictures(&self) -> Result<Vec<Seq>> {
        let mut pictures = Vec::new();
        let mut bytes = 0;
        for action in self
            .shown
            .positions(List::Actions, self.range.clone())?
            .rev()
        {
            let is_picture = |kind: &Kind| matches!(kind, Kind::Picture { .. });
            let Some(picture) = self.shown.last_about(action?, is_picture)? else {
                continue;
            };
            bytes += picture.size;
            if bytes > PICTURE_BYTES {
                break;
            }
            pictures.push(picture.seq);
        }
        Ok(pictures)
    }
}
