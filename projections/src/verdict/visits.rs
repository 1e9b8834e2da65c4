//! The record's traffic, with who sent each request and what for.

use std::ops::RangeInclusive;

use sakshi_journal::{
    ActionId, Event, ExchangeId, Kind, Seq,
    model::{Decision, Fault, Header, Identity, Part, ResponseHead, Source},
};
use url::Url;

use super::{
    answer::key_of,
    intent::{Asked, Intent},
    route::resource,
};
use crate::{
    Exchange, Heads, List, Record, Result, Shown,
    credentials::{LoginId, Wallet, owners::Carried},
    read_all,
    record::{ALL, BodyFormat},
};

/// Of a page, this much is searched for a CSRF token.
const READ_BYTES: usize = 1 << 20;
/// A wallet is filled from this many of a login's newest requests, and CSRF tokens from this many
/// of its newest pages.
const WALLET_REQUESTS: usize = 500;
const WALLET_PAGES: usize = 20;

/// The tools whose requests are Sakshi's own checks, and nothing that a user did.
const CHECKING_TOOLS: [&str; 4] = [
    "ogma_authz_matrix_test",
    "ogma_authz_review",
    "ogma_retest_finding",
    "ogma_auth_journey_ensure",
];

/// One request. Its URL is the true one.
#[derive(Clone)]
pub struct Visit {
    pub exchange: Exchange,
    pub url: Url,
    pub intent: Intent,
    /// Absent if it carried no known credentials, or those of several users.
    pub login: Option<LoginId>,
    /// The page that asked for it. An address that was typed has none.
    pub referer: Option<String>,
    /// Equal for repeats of one request.
    pub key: u64,
    pub happens_once: bool,
    /// It is a write with a CSRF token among its fields.
    pub has_form_token: bool,
    /// Of GraphQL.
    pub operation: Option<String>,
    pub is_check: bool,
    pub is_page: bool,
    /// Its answer may never end.
    pub is_stream: bool,
    /// It carried a credential other than a cookie.
    pub has_token: bool,
    pub has_credentials: bool,
}

/// Gives the wallet the CSRF tokens in an exchange's answer.
pub fn take_page(wallet: &mut Wallet, record: &Record, exchange: &Exchange) -> Result<()> {
    let url = record.heads(exchange)?.request.url;
    let page = record.body(exchange, Part::Response)?;
    wallet.take_page(&url, page.content_type(), &page.start(READ_BYTES).bytes);
    Ok(())
}

impl Visit {
    /// Absent unless the event is a request within the scope.
    pub(crate) fn to_target(record: &Record, shown: &Shown, event: &Event) -> Result<Option<Self>> {
        match event.kind {
            Kind::Request {
                decision: Decision::InScope,
                ..
            } => Self::of(record, shown, record.exchange_of(event.clone())?),
            _ => Ok(None),
        }
    }

    /// Absent if its URL cannot be read.
    pub fn of(record: &Record, shown: &Shown, exchange: Exchange) -> Result<Option<Self>> {
        let Heads { request, response } = record.heads(&exchange)?;
        let Ok(url) = Url::parse(&request.url) else {
            return Ok(None);
        };
        let body = match exchange.request.size {
            0 => Vec::new(),
            _ => record.request_body(&exchange)?.1,
        };
        let response_headers = response.map(|head| head.headers).unwrap_or_default();
        let asked = Asked {
            head: &request,
            body: &body,
            status: exchange.status,
            response_headers: &response_headers,
        };
        let intent = asked.intent();
        let is_asset = intent == Intent::Asset;
        let carried = if is_asset {
            Vec::new()
        } else {
            Carried::by(record, &request)
        };
        let mut users = shown.users_with(&carried, exchange.id.0);
        users.retain(|login| !shown.owners().is_visitor(*login));
        let is_check = match exchange.request.kind {
            Kind::Request {
                action: Some(action),
                ..
            } => is_checking(record, action)?,
            _ => false,
        };
        Ok(Some(Self {
            has_token: carried.iter().any(|value| value.cookie.is_none()),
            has_credentials: !carried.is_empty(),
            intent,
            login: users.pop().filter(|_| users.is_empty()),
            referer: Header::find(&request.headers, "referer").map(String::from),
            key: key_of(&(&request.method, resource(&url), &body)),
            happens_once: intent == Intent::Write && asked.happens_once(),
            has_form_token: intent == Intent::Write && asked.has_csrf_field(),
            operation: if is_asset { None } else { asked.operation() },
            is_page: Header::find(&response_headers, "content-type")
                .is_some_and(|kind| kind.contains("html")),
            is_stream: BodyFormat::of(&response_headers).is_stream(),
            is_check,
            url,
            exchange,
        }))
    }

    pub fn id(&self) -> ExchangeId {
        self.exchange.id
    }

    /// The list of changes needs no other.
    pub(crate) fn may_change(&self) -> bool {
        matches!(self.intent, Intent::Write | Intent::ReadByName) || self.exchange.is_web_socket()
    }

    /// It was recorded, and not sent.
    pub fn is_held(&self) -> bool {
        self.exchange.fault == Some(Fault::Held)
    }

    /// A read that got its content, or was told that it had it already.
    pub fn is_good_read(&self) -> bool {
        self.intent == Intent::Read
            && !self.is_stream
            && matches!(self.exchange.status, Some(200..300 | 304))
            && !["HEAD", "OPTIONS"].contains(&&*self.exchange.method)
    }
}

fn is_checking(record: &Record, action: ActionId) -> Result<bool> {
    Ok(match record.known(action.0)?.kind {
        Kind::Command { tool, .. } => CHECKING_TOOLS.contains(&tool.as_str()),
        _ => false,
    })
}

/// Gives `take` each request to a target within a range of events, oldest first.
pub(crate) fn each_visit(
    record: &Record,
    shown: &Shown,
    range: RangeInclusive<Seq>,
    mut take: impl FnMut(Visit),
) -> Result<()> {
    read_all(
        record.positions(List::Exchanges, range)?,
        |seq| Visit::to_target(record, shown, &record.known(seq)?),
        |visit| {
            visit.into_iter().for_each(&mut take);
            Ok(())
        },
    )
}

/// Requests to a target, oldest first.
#[derive(Default)]
pub struct Visits(pub Vec<Visit>);

impl Visits {
    /// All of them.
    pub fn of(record: &Record, shown: &Shown) -> Result<Self> {
        let mut visits = Vec::new();
        each_visit(record, shown, ALL, |visit| visits.push(visit))?;
        Ok(Self(visits))
    }

    pub fn get(&self, id: ExchangeId) -> Option<&Visit> {
        let at = self.0.binary_search_by_key(&id, Visit::id).ok()?;
        self.0.get(at)
    }

    /// What a login sends now. `capture` is a capture of it, with its position.
    pub fn wallet(
        &self,
        record: &Record,
        shown: &Shown,
        login: Option<LoginId>,
        capture: Option<(Seq, &Identity)>,
    ) -> Result<Wallet> {
        let is_own =
            |visit: &&Visit| login.is_some() && (visit.login == login || visit.began(login));
        let mut own: Vec<_> = self
            .0
            .iter()
            .rev()
            .filter(is_own)
            .take(WALLET_REQUESTS)
            .collect();
        let pages = own
            .iter()
            .filter(|visit| visit.is_page && visit.is_good_read());
        let oldest_page = pages.take(WALLET_PAGES).last().map(|visit| visit.id());
        own.reverse();

        let mut wallet = Wallet::default();
        let mut pending = capture;
        // The capture comes first as well, since it says which of the earlier values are tokens.
        if let Some((_, identity)) = capture {
            wallet.take_capture(identity);
        }
        for visit in own {
            if let Some((_, identity)) = pending.take_if(|(at, _)| *at < visit.id().0) {
                wallet.take_capture(identity);
            }
            let exchange = &visit.exchange;
            let Heads { request, response } = record.heads(exchange)?;
            // What the agent has changed by hand is not what the user sends.
            if exchange.source != Source::Replay {
                let (_, body) = record.request_body(exchange)?;
                wallet.take_request(&request, &body, visit.intent == Intent::Login);
            }
            // The request with which the next user logs in still carries this one's cookies.
            let is_own = |response: &ResponseHead| {
                shown
                    .issued_to(&response.headers, exchange.id.0)
                    .iter()
                    .all(|holder| Some(*holder) == login)
            };
            if let Some(response) = response.filter(is_own) {
                wallet.take_cookies(&request.url, &response.headers);
            }
            if visit.is_page && visit.is_good_read() && Some(visit.id()) >= oldest_page {
                take_page(&mut wallet, record, exchange)?;
            }
        }
        if let Some((_, identity)) = pending {
            wallet.take_capture(identity);
        }
        Ok(wallet)
    }

    /// The requests of one user, over all their logins. Without a login: of nobody.
    pub fn by_user<'a>(
        &'a self,
        shown: &'a Shown,
        login: Option<LoginId>,
    ) -> impl DoubleEndedIterator<Item = &'a Visit> {
        self.0
            .iter()
            .filter(move |visit| match (visit.login, login) {
                (Some(own), Some(wanted)) => shown.owners().is_same_user(own, wanted),
                (own, wanted) => own == wanted,
            })
    }
}

impl Visit {
    /// Whether this is the request with which the login began.
    fn began(&self, login: Option<LoginId>) -> bool {
        self.exchange
            .response
            .as_ref()
            .map(|response| LoginId(response.seq))
            == login
    }
}
