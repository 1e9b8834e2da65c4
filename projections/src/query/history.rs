//! Searching the proxy's history.

use std::ops::{ControlFlow, RangeInclusive};

use sakshi_journal::{
    ContextId, Event, ExchangeId, Failure, Kind, Seq,
    model::{Decision, Part, Source},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Exchange, List, Result, Sender, Shown, read_until, record::ALL, redact::between_masks,
};

/// All that are given must hold.
#[derive(Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub struct HistoryFilter {
    /// host, host:port or *.host
    pub host: Option<String>,
    pub method: Option<String>,
    /// In the path or query.
    pub path_contains: Option<String>,
    pub status: Option<u16>,
    /// In either decoded body.
    pub body_contains: Option<String>,
    pub context_id: Option<ContextId>,
    pub source: Option<Source>,
    /// An identity's name.
    pub sent_as: Option<String>,
}

/// An exchange in one line.
#[derive(Debug, Serialize, JsonSchema)]
pub struct HistoryRow {
    pub ogma_history_id: ExchangeId,
    /// The same id, under the name by which other tools take it.
    pub entry_id: ExchangeId,
    pub started_at: String,
    pub source: Source,
    pub context_id: Option<ContextId>,
    #[serde(flatten)]
    pub sender: Sender,
    pub method: String,
    pub url: String,
    pub status: Option<u16>,
    pub scope: Decision,
    pub duration_ms: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct HistoryPage {
    pub entries: Vec<HistoryRow>,
    /// How many match, from the cursor on.
    pub total: u64,
    /// The search ran out of time: `total` counts only what was read.
    pub total_is_partial: bool,
    pub next_cursor: Option<ExchangeId>,
}

impl Shown {
    pub fn history_row(&self, exchange: &Exchange) -> Result<HistoryRow> {
        Ok(HistoryRow {
            ogma_history_id: exchange.id,
            entry_id: exchange.id,
            started_at: exchange.request.time.to_string(),
            source: exchange.source,
            context_id: exchange.context,
            sender: self.sender(&exchange.request)?,
            method: exchange.method.clone(),
            url: self.exchange_url(exchange)?,
            status: exchange.status,
            scope: exchange.decision,
            duration_ms: exchange.duration_ms(),
            error: self.exchange_error(exchange)?,
        })
    }

    /// Newest first, from just before `cursor`. The caller owns the clock, and says when time is
    /// up.
    pub fn search_history(
        &self,
        filter: &HistoryFilter,
        cursor: Option<ExchangeId>,
        limit: usize,
        time_is_up: &(dyn Fn() -> bool + Sync),
    ) -> Result<HistoryPage> {
        let mut page = HistoryPage {
            entries: Vec::new(),
            total: 0,
            total_is_partial: false,
            next_cursor: None,
        };
        let counted = *filter == HistoryFilter::default() && cursor.is_none();
        let newest = cursor.map_or(Seq::MAX, |cursor| cursor.0.saturating_sub(1));
        let lists = self.candidates(filter).into_iter().rev().map(|range| {
            self.positions(List::Exchanges, *range.start()..=newest.min(*range.end()))
        });
        let lists = lists.collect::<Result<Vec<_>>>()?;
        let mut positions = lists.into_iter().flat_map(Iterator::rev).peekable();
        // The first is read in any case, so that a cursor always moves on.
        let first = positions.peek().and_then(|seq| seq.as_ref().ok().copied());
        let read = |seq| match Some(seq) != first && time_is_up() {
            true => Ok(None),
            false => Ok(Some((seq, self.matching(self.known(seq)?, filter)?))),
        };
        let mut last_read = None;
        read_until(positions, read, |found| {
            let Some((seq, exchange)) = found else {
                page.total_is_partial = true;
                page.next_cursor = page.next_cursor.or(last_read);
                return Ok(ControlFlow::Break(()));
            };
            last_read = Some(ExchangeId(seq));
            if let Some(exchange) = exchange {
                page.total += 1;
                if page.entries.len() < limit {
                    page.entries.push(self.history_row(&exchange)?);
                } else {
                    page.next_cursor = page.entries.last().map(|row| row.entry_id);
                }
            }
            if counted && page.next_cursor.is_some() {
                page.total = self.state()?.exchanges;
                return Ok(ControlFlow::Break(()));
            }
            Ok::<_, Failure>(ControlFlow::Continue(()))
        })?;
        Ok(page)
    }

    /// The ranges of events in which a request can match.
    fn candidates(&self, filter: &HistoryFilter) -> Vec<RangeInclusive<Seq>> {
        match &filter.path_contains {
            Some(wanted) if !may_name_mask(wanted) => self.urls.ranges_with(&wanted.to_lowercase()),
            _ => vec![ALL],
        }
    }

    pub(crate) fn matching(
        &self,
        request: Event,
        filter: &HistoryFilter,
    ) -> Result<Option<Exchange>> {
        let Kind::Request {
            source,
            context,
            method,
            origin,
            ..
        } = &request.kind
        else {
            return Ok(None);
        };
        let open_fields_match = filter.source.is_none_or(|wanted| wanted == *source)
            && filter
                .context_id
                .is_none_or(|wanted| Some(wanted) == *context)
            && filter
                .method
                .as_ref()
                .is_none_or(|wanted| wanted.eq_ignore_ascii_case(method))
            && filter
                .host
                .as_ref()
                .is_none_or(|wanted| is_host(origin, &wanted.to_ascii_lowercase()));
        if !open_fields_match {
            return Ok(None);
        }
        let exchange = self.exchange_of(request)?;
        if filter
            .status
            .is_some_and(|wanted| Some(wanted) != exchange.status)
        {
            return Ok(None);
        }
        if filter.sent_as.is_some() && self.sender(&exchange.request)?.sent_as != filter.sent_as {
            return Ok(None);
        }
        if let Some(wanted) = &filter.path_contains {
            let url = self.exchange_url(&exchange)?;
            let path = url
                .match_indices('/')
                .nth(2)
                .map_or("", |(start, _)| &url[start..]);
            let holds = |part: &str| part.to_lowercase().contains(&wanted.to_lowercase());
            if !(may_name_mask(wanted) && holds(path) || between_masks(path).any(holds)) {
                return Ok(None);
            }
        }
        if let Some(wanted) = &filter.body_contains {
            let holds = |part| self.body_holds(&exchange, part, wanted);
            if !holds(Part::Response)? && !holds(Part::Request)? {
                return Ok(None);
            }
        }
        Ok(Some(exchange))
    }
}

/// Only such a text finds a mask. A search for `secret` does not find `[secret]`.
fn may_name_mask(wanted: &str) -> bool {
    wanted.contains(['[', ']']) || crate::holds_mask(wanted)
}

pub(crate) fn is_host(origin: &str, wanted: &str) -> bool {
    let Ok(url) = url::Url::parse(origin) else {
        return false;
    };
    let host = url.host_str().unwrap_or_default();
    let names = [
        host.to_owned(),
        format!("{host}:{}", url.port_or_known_default().unwrap_or_default()),
    ];
    origin == wanted
        || names.iter().any(|name| {
            name == wanted
                || wanted
                    .strip_prefix('*')
                    .is_some_and(|suffix| name.ends_with(suffix))
        })
}
