//! What was seen, what was tried as others, and what was never followed.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use sakshi_journal::{ExchangeId, Kind};
use url::Url;

use super::{
    answer::Answer,
    intent::{Intent, is_logout_address, is_static_file},
    route::template,
    visits::{Visit, Visits},
};
use crate::{List, Record, Result, record::ALL};

/// Links are read from this many of the newest different pages.
const READ_PAGES: usize = 1000;

/// An origin, a path template, and a method. A GraphQL operation follows the template after a `#`.
pub type Route = (String, String, String);

#[derive(Default)]
pub struct Coverage<'a> {
    /// The requests of each route, but for those of Sakshi's own checks.
    pub called: BTreeMap<Route, Vec<&'a Visit>>,
    /// The requests that were tried as others.
    pub reviewed: HashSet<ExchangeId>,
    /// The links and forms of the targets' pages that lead to no route that was called.
    pub never_followed: BTreeSet<Route>,
}

fn route(url: &Url, method: &str) -> Route {
    let origin = url.origin().ascii_serialization();
    (origin, template(url.path()), method.into())
}

pub fn coverage<'a>(record: &Record, visits: &'a Visits) -> Result<Coverage<'a>> {
    let mut coverage = Coverage::default();
    for event in record.list(List::Verdicts, ALL)? {
        if let Kind::AccessJudged { original, .. } = event?.kind {
            coverage.reviewed.insert(original);
        }
    }
    let own: Vec<_> = visits
        .0
        .iter()
        .filter(|visit| !visit.is_check && visit.intent != Intent::Asset)
        .collect();
    for visit in &own {
        let mut route = route(&visit.url, &visit.exchange.method);
        if let Some(operation) = &visit.operation {
            route.1 = format!("{}#{operation}", route.1);
        }
        coverage.called.entry(route).or_default().push(visit);
    }
    let mut seen = HashSet::new();
    let pages = own
        .iter()
        .rev()
        .filter(|visit| visit.is_page && seen.insert((visit.key, visit.login)));
    for page in pages.take(READ_PAGES) {
        let Some(answer) = Answer::of(record, &page.exchange)? else {
            continue;
        };
        for link in answer
            .values
            .links
            .iter()
            .filter(|link| !link.method.is_empty())
        {
            let Ok(url) = page.url.join(&link.target) else {
                continue;
            };
            let route = route(&url, &link.method);
            let is_wanted = url.origin() == page.url.origin()
                && !is_static_file(url.as_str())
                && !is_logout_address(url.as_str());
            if is_wanted && !coverage.called.contains_key(&route) {
                coverage.never_followed.insert(route);
            }
        }
    }
    Ok(coverage)
}
