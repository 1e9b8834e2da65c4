//! What a write created, as its answer names it, and where a later request mentions that.

use std::ops::Range;

use sakshi_journal::model::{Header, Part};
use url::Url;

use super::route::{id_in, segments};
use crate::{
    Exchange, Record, Result,
    credentials::names::{is_id_name, words},
    fields::{Place, Syntax},
};

const READ_BYTES: usize = 1 << 20;
/// A shorter id is taken for this object's only beside the name of its kind.
const TELLING_ID_CHARS: usize = 4;
/// These can stand between a kind and an id, as in `/groups/edit/4`.
const VERBS: [&str; 10] = [
    "view", "show", "detail", "details", "edit", "update", "change", "delete", "remove", "cancel",
];

/// An object that the target named itself.
#[derive(Clone, Debug, PartialEq)]
pub struct Created {
    /// Its kind, as `orders` in `/orders/17`.
    pub kind: String,
    /// The field that gave its id. Empty if an address did.
    pub field: String,
    pub id: String,
}

/// The objects that an address names.
pub fn named_by(url: &Url) -> Vec<Created> {
    let mut path = segments(url);
    path.retain(|segment| !VERBS.contains(&segment.as_str()));
    let object = |kind: &str, id: &str| Created {
        kind: kind.into(),
        field: String::new(),
        id: id.into(),
    };
    let in_path = path
        .windows(2)
        .filter_map(|pair| Some(object(&pair[0], id_in(&pair[1])?)));
    let in_query = url
        .query_pairs()
        .filter(|(name, value)| is_id_name(name) && !value.is_empty());
    let kind = kind_of(url);
    in_path
        .chain(in_query.map(|(_, id)| object(&kind, &id)))
        .collect()
}

/// The last segment of a path that is neither an id nor a verb.
pub fn kind_of(url: &Url) -> String {
    let is_kind = |segment: &String| {
        id_in(segment).is_none() && !["new", "add", "create"].contains(&segment.as_str())
    };
    segments(url).into_iter().rfind(is_kind).unwrap_or_default()
}

/// What a write's answer names, and its request did not.
pub fn created_by(record: &Record, exchange: &Exchange) -> Result<Vec<Created>> {
    let heads = record.heads(exchange)?;
    let is_creation = exchange.status == Some(201)
        || exchange.method == "POST" && exchange.status.is_some_and(|status| status < 400);
    let (Ok(url), Some(response), true) =
        (Url::parse(&heads.request.url), heads.response, is_creation)
    else {
        return Ok(Vec::new());
    };
    let answer = record
        .body(exchange, Part::Response)?
        .start(READ_BYTES)
        .bytes;
    let fields = match answer.trim_ascii_start().first() {
        Some(b'{' | b'[') => Syntax::Json.fields(&answer),
        _ => Vec::new(),
    };
    let redirect = fields
        .iter()
        .find(|field| field.depth == 1 && ["redirect", "location"].contains(&&*field.name));
    let location =
        Header::find(&response.headers, "location").or(redirect.map(|field| field.value()));
    let place = location.and_then(|location| url.join(&location).ok());
    let mut created = place.as_ref().map(named_by).unwrap_or_default();
    let kind = kind_of(&url);
    let is_numbered_kind = |name: &str| {
        let number = name.strip_prefix(kind.trim_end_matches('s'));
        number.is_some_and(|number| id_in(number.trim_start_matches(['-', '_'])).is_some())
    };
    if let Some(name) = place
        .and_then(|place| segments(&place).pop())
        .filter(|name| {
            created.is_empty() && (exchange.status == Some(201) || is_numbered_kind(name))
        })
    {
        created.push(Created {
            kind: kind.clone(),
            field: String::new(),
            id: name,
        });
    }

    let is_own_id = |name: &str| {
        let words = words(name);
        ["id", "uuid", "pk", "slug", "number"].contains(&&*words)
            || is_id_name(name) && is_of_kind(&words, &kind)
    };
    let mut ids: Vec<_> = fields
        .iter()
        .filter(|field| {
            field.place != Place::JsonContainer
                && is_own_id(&field.name)
                && !["", "null"].contains(&&*field.value())
        })
        .collect();
    // Deeper ids are those of its owner and its parts.
    let top = ids.iter().map(|field| field.depth).min();
    ids.retain(|field| {
        Some(field.depth) == top
            && !fields
                .iter()
                .any(|other| other.name == "jsonrpc" && other.depth == field.depth)
    });
    created.extend(ids.iter().map(|field| Created {
        kind: kind.clone(),
        field: field.name.to_string(),
        id: field.value().into(),
    }));

    let (_, sent) = record.request_body(exchange)?;
    let request = format!(
        "{} {}",
        &url[url::Position::BeforePath..],
        String::from_utf8_lossy(&sent)
    );
    created.retain(|object| object.mentions(&request).is_empty());
    Ok(created)
}

/// Whether a field of this name points to an object.
pub fn names_reference(name: &str) -> bool {
    let last = words(name)
        .rsplit(' ')
        .next()
        .map(String::from)
        .unwrap_or_default();
    is_id_name(name)
        || [
            "ids", "pk", "ref", "number", "no", "key", "target", "parent", "value",
        ]
        .contains(&&*last)
}

/// `order`, `orders` and `orderId` are all of the kind `orders`.
pub fn is_of_kind(text: &str, kind: &str) -> bool {
    let stem: String = kind
        .to_lowercase()
        .trim_end_matches('s')
        .chars()
        .take(5)
        .collect();
    !stem.is_empty() && text.to_lowercase().contains(&stem)
}

impl Created {
    /// Where text names this object: an address, a body, a selector or a label.
    pub fn mentions(&self, text: &str) -> Vec<Range<usize>> {
        let is_word = |character: char| character.is_alphanumeric();
        let mut found = Vec::new();
        for (start, _) in text.match_indices(&self.id) {
            let end = start + self.id.len();
            let (before, after) = (&text[..start], &text[end..]);
            // `hello-2` is another object than `hello`, but `7-hello` is object 7.
            let is_longer_name = id_in(&self.id).is_none() && after.starts_with('-');
            let is_within_word =
                before.ends_with(is_word) || after.starts_with(is_word) || is_longer_name;
            let is_within_number = before.ends_with('.')
                || after
                    .strip_prefix('.')
                    .is_some_and(|rest| rest.starts_with(char::is_numeric));
            let is_port = before.ends_with(':')
                && before
                    .split_once("://")
                    .is_some_and(|(_, host)| !host.contains('/'));
            if is_within_word || is_within_number || is_port {
                continue;
            }
            let label = before
                .rsplit(|character: char| !is_word(character) && character != '_')
                .find(|word| word.contains(is_word) && !VERBS.contains(word))
                .unwrap_or_default();
            let is_plain_id = ["id", "pk"].contains(&label)
                && (is_of_kind(text, &self.kind) || self.kind == "graphql");
            // An amount can equal an id.
            let is_field = before.trim_end_matches([' ', '"']).ends_with([':', '=']);
            let is_other_number =
                is_field && !names_reference(label) && self.id.parse::<u64>().is_ok();
            if self.id.len() >= TELLING_ID_CHARS && !is_other_number
                || is_of_kind(label, &self.kind)
                || is_plain_id
                || before.ends_with(" #")
            {
                found.push(start..end);
            }
        }
        found
    }
}
