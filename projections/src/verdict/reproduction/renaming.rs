//! What a second run has in place of the objects and tokens that the first one created.

use std::collections::{HashMap, HashSet};

use sakshi_journal::{
    ExchangeId,
    model::{RequestHead, is_write},
};
use url::Url;

use crate::{
    Exchange, Record, Result,
    fields::{Place, Syntax, query_fields, splice},
    verdict::{
        answer::Answer,
        created::{Created, created_by, is_of_kind, kind_of, named_by, names_reference},
        route::segments,
        varying::is_generated_word,
    },
};

#[derive(Default)]
pub struct Renaming {
    /// Each object of the first run, with this run's id for it if that is known.
    objects: Vec<(Created, Option<String>)>,
    /// Generated values that stood at one place in both runs, such as an invitation's code.
    values: HashMap<String, String>,
    /// The kinds that were written to without an answer that names what was made.
    unnamed_kinds: Vec<String>,
    /// The objects that the first run's pages have linked to so far.
    listed: HashSet<(String, String)>,
    has_written: bool,
}

impl Renaming {
    /// Learns from a request of the first run, and from the one that took its place.
    pub fn learn(
        &mut self,
        record: &Record,
        old: ExchangeId,
        new: Option<ExchangeId>,
    ) -> Result<()> {
        let old = record.exchange(old)?;
        let new = new.map(|id| record.exchange(id)).transpose()?;
        let Ok(url) = Url::parse(&record.heads(&old)?.request.url) else {
            return Ok(());
        };
        if is_write(&old.method) {
            self.has_written = true;
            self.learn_created(record, &url, &old, new.as_ref())?;
        }
        let is_post = old.method == "POST";
        let new = new
            .map(|new| Answer::of(record, &new))
            .transpose()?
            .flatten();
        if let Some((old, new)) = Answer::of(record, &old)?.zip(new) {
            if is_post {
                self.learn_redirect(&url, &old, &new);
            }
            self.learn_listed(&url, &old, &new);
            if self.has_written {
                self.learn_values(&old, &new);
            }
        }
        Ok(())
    }

    fn learn_created(
        &mut self,
        record: &Record,
        url: &Url,
        old: &Exchange,
        new: Option<&Exchange>,
    ) -> Result<()> {
        let then = created_by(record, old)?;
        let mut now = new
            .map(|new| created_by(record, new))
            .transpose()?
            .unwrap_or_default();
        if then.is_empty() && old.method == "POST" && old.status.is_some_and(|status| status < 400)
        {
            self.unnamed_kinds.push(kind_of(url));
        }
        for object in then {
            let is_counterpart =
                |new: &Created| (&new.kind, &new.field) == (&object.kind, &object.field);
            let counterpart = now
                .iter()
                .position(is_counterpart)
                .map(|at| now.remove(at).id);
            self.objects.push((object, counterpart));
        }
        Ok(())
    }

    /// An object that is known by a name, and not by an id, shows in where each run was sent next.
    fn learn_redirect(&mut self, url: &Url, old: &Answer, new: &Answer) {
        let Some((then, now)) = old.sibling_of(new, url) else {
            return;
        };
        if self.objects.iter().all(|(object, _)| object.id != then) {
            let object = Created {
                kind: kind_of(url),
                field: String::new(),
                id: then,
            };
            self.objects.push((object, Some(now)));
        }
    }

    /// A form that answers with its list names the new object only there, as the newest link.
    fn learn_listed(&mut self, url: &Url, old: &Answer, new: &Answer) {
        let linked = |answer: &Answer| -> Vec<Created> {
            let links = answer
                .values
                .links
                .iter()
                .filter_map(|link| url.join(&link.target).ok());
            links.flat_map(|link| named_by(&link)).collect()
        };
        let (then, now) = (linked(old), linked(new));
        let newest = |objects: Vec<&Created>| {
            let by_number = objects
                .into_iter()
                .max_by_key(|object| object.id.parse::<u64>().unwrap_or(0));
            by_number.cloned()
        };
        for kind in std::mem::take(&mut self.unnamed_kinds) {
            let is_unseen = |object: &&Created| {
                is_of_kind(&object.kind, &kind)
                    && !self
                        .listed
                        .contains(&(object.kind.clone(), object.id.clone()))
            };
            let Some(made) = newest(then.iter().filter(is_unseen).collect()) else {
                self.unnamed_kinds.push(kind);
                continue;
            };
            let is_fresh = |object: &&Created| object.kind == made.kind && !then.contains(object);
            // Where both runs list the same, this one has a database of its own.
            if let Some(fresh) = newest(now.iter().filter(is_fresh).collect()) {
                self.objects.push((made, Some(fresh.id)));
            }
        }
        self.listed
            .extend(then.into_iter().map(|object| (object.kind, object.id)));
    }

    fn learn_values(&mut self, old: &Answer, new: &Answer) {
        let generated = |answer: &Answer| {
            let mut by_place = HashMap::<u64, Vec<String>>::new();
            for value in &answer.values.all {
                let words = value.text.split(|character: char| {
                    !character.is_alphanumeric() && !"-_".contains(character)
                });
                by_place.entry(value.place).or_default().extend(
                    words
                        .filter(|word| is_generated_word(word))
                        .map(String::from),
                );
            }
            by_place
        };
        let now = generated(new);
        for (place, then) in generated(old) {
            // In a list there is no telling which is which.
            if let ([old], Some([new])) = (&then[..], now.get(&place).map(Vec::as_slice))
                && old != new
            {
                self.values
                    .entry(old.clone())
                    .or_insert_with(|| new.clone());
            }
        }
    }

    /// The text with this run's ids and tokens.
    pub fn apply(&self, text: &str) -> String {
        let mut edits = Vec::new();
        for (old, new) in &self.objects {
            if let Some(new) = new {
                edits.extend(
                    old.mentions(text)
                        .into_iter()
                        .map(|range| (range, new.clone().into_bytes())),
                );
            }
        }
        for (old, new) in &self.values {
            edits.extend(
                text.match_indices(old)
                    .map(|(at, _)| (at..at + old.len(), new.clone().into_bytes())),
            );
        }
        String::from_utf8_lossy(&splice(text.as_bytes(), edits)).into()
    }

    /// The first run's objects, but for those whose id this run has made too.
    fn stale(&self) -> impl Iterator<Item = &(Created, Option<String>)> {
        self.objects.iter().filter(|(old, _)| {
            !self
                .objects
                .iter()
                .any(|(other, new)| other.kind == old.kind && new.as_ref() == Some(&old.id))
        })
    }

    /// An object in the text for which this run has made none.
    pub fn unmapped_in(&self, text: &str) -> Option<&Created> {
        let unmapped = self.stale().filter(|(_, new)| new.is_none());
        unmapped
            .map(|(old, _)| old)
            .find(|old| !old.mentions(text).is_empty())
    }

    /// The first run's object that a write may be to. An id of no stated kind counts too, since to
    /// stop without need does no harm.
    pub fn stale_object(&self, head: &RequestHead, body: &[u8]) -> Option<&Created> {
        let fields = Syntax::of_request(head, body)
            .map(|syntax| syntax.fields(body))
            .unwrap_or_default();
        let mut bare_ids: Vec<String> = Vec::new();
        let mut named = head.url.clone();
        for field in fields
            .iter()
            .chain(&query_fields(&head.url))
            .filter(|field| field.place != Place::JsonContainer)
        {
            let is_kind = self
                .objects
                .iter()
                .any(|(object, _)| is_of_kind(&field.name, &object.kind));
            if is_kind || names_reference(&field.name) {
                named += &format!(" {}={}", field.name, field.value());
            }
            if ["", "id", "ids", "ids[]", "pk"].contains(&&*field.name) {
                bare_ids.push(field.value().into());
            }
        }
        let path = Url::parse(&head.url)
            .map(|url| segments(&url))
            .unwrap_or_default();
        let after_verbs = path.windows(2).filter(|pair| !pair[0].ends_with('s'));
        bare_ids.extend(after_verbs.map(|pair| pair[1].clone()));
        let mut stale = self.stale().map(|(old, _)| old);
        stale.find(|old| bare_ids.contains(&old.id) || !old.mentions(&named).is_empty())
    }
}
