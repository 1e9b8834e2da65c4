//! The browser's requests and console lines, behind cursors. A cursor is a journal position, so it
//! holds across restarts and nothing ages out.

use sakshi_journal::{
    ContextId, Error, Event, ExchangeId, Failure, Kind, Seq, TabId, kind,
    model::{ConsoleLine, Level, Place, ServedBy, Source},
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{List, Result, Sender, Shown};

/// Narrows a delta to one tab or one context.
#[derive(Clone, Copy, Debug, Default)]
pub struct PlaceFilter {
    pub tab: Option<TabId>,
    pub context: Option<ContextId>,
}

impl PlaceFilter {
    fn admits(self, place: Place) -> bool {
        self.tab.is_none_or(|tab| tab == place.tab)
            && self.context.is_none_or(|context| context == place.context)
    }
}

/// A request that the browser began.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct NetworkEntry {
    pub entry_id: Seq,
    pub tab_id: TabId,
    pub context_id: ContextId,
    pub started_at: String,
    pub method: String,
    pub url: String,
    pub resource_type: String,
    pub status: Option<u16>,
    pub duration_ms: Option<f64>,
    /// Absent if it never reached the proxy. With `served_by`, it is the earlier exchange whose
    /// answer the page got again.
    pub ogma_history_id: Option<ExchangeId>,
    /// Present if it was not sent, and this answered it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub served_by: Option<ServedBy>,
    #[serde(flatten)]
    pub sender: Sender,
    pub error: Option<String>,
    /// The scope check refused it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schemars(default)]
    pub blocked: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ConsoleEntry {
    pub entry_id: Seq,
    pub tab_id: TabId,
    pub context_id: ContextId,
    pub time: String,
    pub level: Level,
    pub text: String,
    pub url: String,
    pub line: Option<u32>,
    pub column: Option<u32>,
}

#[derive(Debug, Serialize)]
pub struct Delta<T> {
    pub entries: Vec<T>,
    pub count: usize,
    /// Pass this back to get what follows.
    pub latest_entry_id: Seq,
    pub has_more: bool,
}

impl Shown {
    /// `take` is asked before each entry is added, and ends the page by refusing one.
    pub fn network_delta(
        &self,
        since: Seq,
        place: PlaceFilter,
        types: &[String],
        take: impl FnMut(&NetworkEntry) -> bool,
    ) -> Result<Delta<NetworkEntry>> {
        let is_of_type = |found: &str| {
            types.is_empty() || types.iter().any(|name| name.eq_ignore_ascii_case(found))
        };
        let wanted = |kind: &Kind| match kind {
            Kind::Fetch {
                place: at,
                resource_type,
                ..
            } => place.admits(*at) && is_of_type(resource_type),
            _ => false,
        };
        self.delta(List::Fetches, since, wanted, Self::network_entry, take)
    }

    pub fn console_delta(
        &self,
        since: Seq,
        place: PlaceFilter,
        levels: &[Level],
        take: impl FnMut(&ConsoleEntry) -> bool,
    ) -> Result<Delta<ConsoleEntry>> {
        let wanted = |kind: &Kind| match kind {
            Kind::Console {
                place: at, level, ..
            } => place.admits(*at) && (levels.is_empty() || levels.contains(level)),
            _ => false,
        };
        self.delta(List::Console, since, wanted, Self::console_entry, take)
    }

    fn delta<T>(
        &self,
        list: List,
        since: Seq,
        wanted: impl Fn(&Kind) -> bool,
        entry: fn(&Self, &Event) -> Result<T>,
        mut take: impl FnMut(&T) -> bool,
    ) -> Result<Delta<T>> {
        let mut delta = Delta {
            entries: Vec::new(),
            count: 0,
            latest_entry_id: since,
            has_more: false,
        };
        for event in self.list(list, since.saturating_add(1)..=Seq::MAX)? {
            let event = event?;
            if wanted(&event.kind) {
                let entry = entry(self, &event)?;
                if !take(&entry) {
                    delta.has_more = true;
                    break;
                }
                delta.entries.push(entry);
                delta.count += 1;
            }
            delta.latest_entry_id = event.seq;
        }
        Ok(delta)
    }

    pub fn network_entry(&self, fetch: &Event) -> Result<NetworkEntry> {
        let Kind::Fetch {
            place,
            method,
            resource_type,
            ..
        } = &fetch.kind
        else {
            return Err(wrong_list(fetch));
        };
        let mut entry = NetworkEntry {
            entry_id: fetch.seq,
            tab_id: place.tab,
            context_id: place.context,
            started_at: fetch.time.to_string(),
            method: method.clone(),
            url: self.payload::<kind::Fetch>(fetch)?.0,
            resource_type: resource_type.clone(),
            status: None,
            duration_ms: None,
            ogma_history_id: None,
            served_by: None,
            sender: Sender::default(),
            error: None,
            blocked: false,
        };
        let fate = self.fate_of(fetch)?;
        if let Some(ended) = &fate.ended {
            entry.status = fate.status;
            entry.duration_ms = Some(ended.time.millis_since(fetch.time));
            entry.error = self.payload::<kind::FetchEnded>(ended)?;
            if let (
                Kind::FetchEnded {
                    served_by, copy_of, ..
                },
                None,
            ) = (&ended.kind, &fate.exchange)
            {
                entry.served_by = *served_by;
                entry.ogma_history_id = *copy_of;
            }
        }
        if let Some(exchange) = &fate.exchange {
            entry.ogma_history_id = Some(exchange.id);
            entry.sender = self.sender(&exchange.request)?;
            entry.blocked = !exchange.decision.passes();
            // The browser "aborts" an answer that has nothing to show, such as a 204 or a download.
            entry.error.take_if(|error| {
                error == "net::ERR_ABORTED" && exchange.status.is_some() && exchange.fault.is_none()
            });
            entry.error = self.exchange_error(exchange)?.or(entry.error);
            entry.status = exchange.status;
            entry.duration_ms = exchange.duration_ms();
            if exchange.source == Source::Operator {
                entry.url = self.exchange_url(exchange)?;
            }
        }
        Ok(entry)
    }

    pub fn console_entry(&self, event: &Event) -> Result<ConsoleEntry> {
        let Kind::Console { place, level, .. } = event.kind else {
            return Err(wrong_list(event));
        };
        let ConsoleLine {
            mut text,
            url,
            line,
            column,
            cut_bytes,
        } = self.payload::<kind::Console>(event)?;
        if cut_bytes > 0 {
            text += &format!(" [cut: more than {cut_bytes} bytes were not recorded]");
        }
        Ok(ConsoleEntry {
            entry_id: event.seq,
            tab_id: place.tab,
            context_id: place.context,
            time: event.time.to_string(),
            level,
            text,
            url,
            line,
            column,
        })
    }
}

fn wrong_list(event: &Event) -> Failure {
    Error::Corrupt(format!("its index misplaces event {}", event.seq)).into()
}
