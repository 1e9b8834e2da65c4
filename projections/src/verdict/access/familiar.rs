//! What the record knows of the two users of a trial, apart from the request itself.

use std::collections::{HashMap, HashSet};

use sakshi_journal::model::Source;
use url::Url;

use crate::{
    Record, Result, Shown,
    credentials::{LoginId, role_of_name},
    fields::{Place, Syntax},
    verdict::{
        answer::{Answer, Values, Weight, key_of},
        intent::Intent,
        route::{object_ids, resource, segments},
        visits::{Visit, Visits},
    },
};

/// Of a user's different requests, this many of the newest are read.
const READ_VISITS: usize = 400;

/// The original user.
#[derive(Default)]
pub struct Owner {
    /// What they are called, in lower case.
    names: Vec<String>,
    /// The keys of what they wrote.
    authored: HashSet<u64>,
}

/// What the application gives one identity as its own, or as everyone's.
#[derive(Default)]
pub struct Familiar {
    /// The addresses that it read.
    sources: Vec<Url>,
    /// For each value, the sources that held it.
    held_by: HashMap<u64, Vec<usize>>,
    /// What its pages link to.
    linked: HashSet<String>,
    /// What its pages asked for themselves.
    asked: HashSet<u64>,
}

/// How the application offers an address to an identity.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Offer {
    None,
    Linked,
    /// One of its pages made this request.
    Asked,
}

/// The list that an address searches, sorts or pages through.
fn unsorted(url: &Url) -> Url {
    const VIEWS: [&str; 10] = [
        "q", "query", "search", "sort", "order", "o", "page", "per_page", "limit", "offset",
    ];
    let mut list = url.clone();
    let kept = url
        .query_pairs()
        .filter(|(name, _)| !VIEWS.contains(&&**name));
    list.query_pairs_mut().clear().extend_pairs(kept);
    list
}

/// The values of a request's body, without its credentials.
pub(super) fn written_values(content_type: &str, body: &[u8]) -> Values {
    let mut values = Values::default();
    let fields = Syntax::of(content_type, body)
        .map(|syntax| syntax.fields(body))
        .unwrap_or_default();
    let is_plain = fields.iter().all(|field| field.name.is_empty());
    if is_plain && !body.trim_ascii_start().starts_with(b"[") {
        values.read(
            if content_type.contains("grpc") {
                content_type
            } else {
                "text/plain"
            },
            body,
        );
        return values;
    }
    for field in fields {
        if field.place != Place::JsonContainer && role_of_name(&field.name).is_none() {
            values.add(&field.value(), 0, Weight::Data);
        }
    }
    values
}

fn written_by(record: &Record, visit: &Visit) -> Result<Values> {
    let (content_type, body) = record.request_body(&visit.exchange)?;
    Ok(written_values(&content_type, &body))
}

impl Owner {
    pub fn of(
        record: &Record,
        shown: &Shown,
        visits: &Visits,
        login: Option<LoginId>,
    ) -> Result<Self> {
        let Some(login) = login else {
            return Ok(Self::default());
        };
        let owners = shown.owners();
        let mut owner = Self::default();
        // As a segment of a path, these name a part of the site and not a user.
        let is_role = |name: &String| {
            ["admin", "administrator", "user", "manager", "staff", "root"].contains(&name.as_str())
        };
        owner.names.extend(
            [owners.name(login), owners.user(login)]
                .into_iter()
                .flatten()
                .map(str::to_lowercase)
                .filter(|name| !is_role(name)),
        );
        let is_own_write = |visit: &&Visit| visit.intent == Intent::Write && !visit.is_check;
        for visit in visits
            .by_user(shown, Some(login))
            .rev()
            .filter(is_own_write)
            .take(READ_VISITS)
        {
            // A single word is as likely to be a choice from a list.
            let written = written_by(record, visit)?.all;
            let phrases = written.iter().filter(|value| {
                value.text.contains(' ') && value.text.len() >= 8 || !value.tokens().is_empty()
            });
            owner.authored.extend(phrases.map(|value| value.key));
        }
        Ok(owner)
    }

    pub(super) fn wrote(&self, key: u64) -> bool {
        self.authored.contains(&key)
    }

    pub(super) fn is_called(&self, name: &str) -> bool {
        self.names.contains(&name.to_lowercase())
    }

    /// Whether the text has their name as a word of its own.
    pub(super) fn is_named_in(&self, text: &str) -> bool {
        let text = text.to_lowercase();
        let mut words = text.split(|character: char| !character.is_alphanumeric());
        self.names.contains(&text) || words.any(|word| self.names.iter().any(|name| name == word))
    }

    /// What in an address tells one object from another: ids, and this user's name.
    pub(super) fn objects_in(&self, url: &Url) -> Vec<String> {
        let parts = segments(url)
            .into_iter()
            .chain(url.query_pairs().map(|(_, value)| value.into_owned()));
        let names = parts.filter(|part| self.is_called(part));
        object_ids(url).into_iter().chain(names).collect()
    }
}

impl Familiar {
    /// Without a login, it is what visitors were given.
    pub fn of(
        record: &Record,
        shown: &Shown,
        visits: &Visits,
        login: Option<LoginId>,
    ) -> Result<Self> {
        let mut seen = HashSet::new();
        let counts = |visit: &&Visit| {
            // Of a request without a known login, only a browser's is surely nobody's.
            let is_sure = login.is_some()
                || visit.exchange.source == Source::Browser && visit.intent == Intent::Login;
            visit.intent != Intent::Asset
                && visit.exchange.source != Source::Replay
                && is_sure
                && seen.insert((visit.key, visit.exchange.status))
        };
        let own: Vec<_> = visits
            .by_user(shown, login)
            .rev()
            .filter(counts)
            .take(READ_VISITS)
            .collect();
        let mut familiar = Self::default();
        for visit in own {
            if visit.referer.is_some() {
                familiar.asked.insert(visit.key);
            }
            let Some(answer) = Answer::of(record, &visit.exchange)? else {
                continue;
            };
            let mut keys = answer.keys().clone();
            if visit.intent == Intent::Write {
                keys.extend(written_by(record, visit)?.keys());
            }
            familiar.add(&visit.url, keys, &answer);
        }
        Ok(familiar)
    }

    /// Adds a page that the identity got in a trial, if it could have browsed there by itself.
    pub fn follow(&mut self, original: &Visit, owner: &Owner, answer: &Answer) {
        if answer.is_success()
            && self.offer(original) != Offer::None
            && owner.objects_in(&original.url).is_empty()
        {
            self.add(&original.url, answer.keys().clone(), answer);
        }
    }

    pub(super) fn add(&mut self, url: &Url, keys: HashSet<u64>, answer: &Answer) {
        for key in keys {
            self.held_by
                .entry(key)
                .or_default()
                .push(self.sources.len());
        }
        self.sources.push(url.clone());
        // A page links to itself and to its own parts, also for someone who should not see it.
        let own = resource(url);
        let links = answer
            .values
            .links
            .iter()
            .filter_map(|link| url.join(&link.target).ok());
        self.linked.extend(
            links
                .map(|link| resource(&link))
                .filter(|link| *link != own),
        );
    }

    pub(super) fn offer(&self, visit: &Visit) -> Offer {
        if self.asked.contains(&visit.key) {
            Offer::Asked
        } else if visit.operation.is_none()
            && [&visit.url, &unsorted(&visit.url)]
                .iter()
                .any(|url| self.linked.contains(&resource(url)))
        {
            Offer::Linked
        } else {
            Offer::None
        }
    }

    pub(super) fn holds(&self, key: u64) -> bool {
        self.held_by.contains_key(&key)
    }

    /// Says whether the identity is given a value elsewhere. A tester may have opened this very
    /// object as the identity, so what came from there does not count.
    pub(super) fn elsewhere(&self, original: &Visit, owner: &Owner) -> impl Fn(u64) -> bool {
        let objects = owner.objects_in(&original.url);
        let address = key_of(&resource(&original.url));
        let is_own_request = self.offer(original) == Offer::Asked && objects.is_empty();
        let has_one_address = original.exchange.method == "POST";
        let counts = |source: &Url| match key_of(&resource(source)) == address && !has_one_address {
            true => is_own_request,
            false => !owner
                .objects_in(source)
                .iter()
                .any(|object| objects.contains(object)),
        };
        let counted: Vec<bool> = self.sources.iter().map(counts).collect();
        move |key| {
            self.held_by
                .get(&key)
                .is_some_and(|sources| sources.iter().any(|source| counted[*source]))
        }
    }
}
