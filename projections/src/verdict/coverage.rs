//! What was seen, what was tried as others, and what was never followed.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use sakshi_journal::{ExchangeId, Failure, Kind, model::Fault};
use url::Url;

use super::{
    answer::Answer,
    intent::{Intent, is_logout_address, is_static_file},
    route::template,
    visits::Visit,
};
use crate::{List, Record, Result, credentials::LoginId, read_all, record::ALL};

/// Links are read from this many of the newest different pages.
const READ_PAGES: usize = 1000;

/// An origin, a path template, and a method. A GraphQL operation follows the template after a `#`.
pub type Route = (String, String, String);

/// It grows with the routes, and not with the requests.
pub struct Coverage {
    /// The requests of each route, but for those of Sakshi's own checks.
    pub called: BTreeMap<Route, Calls>,
    /// The requests that were tried as others.
    reviewed: HashSet<ExchangeId>,
    /// The newest request for each page, as each login.
    pages: HashMap<(u64, Option<LoginId>), ExchangeId>,
}

pub struct Calls {
    pub count: usize,
    pub newest: ExchangeId,
    pub logins: HashSet<LoginId>,
    /// One of them was tried as another identity.
    pub is_reviewed: bool,
}

fn route(url: &Url, method: &str) -> Route {
    let origin = url.origin().ascii_serialization();
    (origin, template(url.path()), method.into())
}

impl Coverage {
    pub fn new(record: &Record) -> Result<Self> {
        let mut reviewed = HashSet::new();
        for event in record.list(List::Verdicts, ALL)? {
            if let Kind::AccessJudged { original, .. } = event?.kind {
                reviewed.insert(original);
            }
        }
        Ok(Self {
            called: BTreeMap::new(),
            reviewed,
            pages: HashMap::new(),
        })
    }

    /// Requests are added in order.
    pub fn add(&mut self, visit: &Visit) {
        // A held write is there to be tried as others.
        let is_called =
            !visit.exchange.is_undelivered() || visit.exchange.fault == Some(Fault::Held);
        if !is_called || visit.is_check || visit.intent == Intent::Asset {
            return;
        }
        let mut route = route(&visit.url, &visit.exchange.method);
        if let Some(operation) = &visit.operation {
            route.1 = format!("{}#{operation}", route.1);
        }
        let calls = self.called.entry(route).or_insert_with(|| Calls {
            count: 0,
            newest: visit.id(),
            logins: HashSet::new(),
            is_reviewed: false,
        });
        calls.count += 1;
        calls.newest = visit.id();
        calls.logins.extend(visit.login);
        calls.is_reviewed |= self.reviewed.contains(&visit.id());
        if visit.is_page {
            self.pages.insert((visit.key, visit.login), visit.id());
        }
        if self.pages.len() == 2 * READ_PAGES {
            let kept = self.newest_pages();
            self.pages.retain(|_, page| Some(&*page) >= kept.last());
        }
    }

    fn newest_pages(&self) -> Vec<ExchangeId> {
        let pages: BTreeSet<_> = self.pages.values().copied().collect();
        pages.into_iter().rev().take(READ_PAGES).collect()
    }

    /// The links and forms of the targets' pages that lead to no route that was called.
    pub fn never_followed(&self, record: &Record) -> Result<BTreeSet<Route>> {
        let mut routes = BTreeSet::new();
        read_all(
            self.newest_pages().into_iter().map(|page| Ok(page.0)),
            |page| links_of(record, ExchangeId(page)),
            |links| {
                routes.extend(
                    links
                        .into_iter()
                        .filter(|route| !self.called.contains_key(route)),
                );
                Ok::<_, Failure>(())
            },
        )?;
        Ok(routes)
    }
}

fn links_of(record: &Record, page: ExchangeId) -> Result<BTreeSet<Route>> {
    let exchange = record.exchange(page)?;
    let base = Url::parse(&record.heads(&exchange)?.request.url);
    let (Ok(base), Some(answer)) = (base, Answer::of(record, &exchange)?) else {
        return Ok(BTreeSet::new());
    };
    let links = answer
        .values
        .links
        .iter()
        .filter(|link| !link.method.is_empty());
    let routes = links.filter_map(|link| {
        let url = base.join(&link.target).ok()?;
        let is_wanted = url.origin() == base.origin()
            && !is_static_file(url.as_str())
            && !is_logout_address(url.as_str());
        is_wanted.then(|| route(&url, &link.method))
    });
    Ok(routes.collect())
}
