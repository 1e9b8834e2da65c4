//! The values of a body, each with how much it says about a user.

use std::hash::{DefaultHasher, Hash, Hasher};

use percent_encoding::percent_decode_str;

use super::{binary, markup};
use crate::{
    credentials::{is_csrf_name, shapes::is_email_address},
    fields::{Field, Place, Syntax},
    patterns::patterns,
    verdict::{route::id_in, varying::without_times},
};

/// How likely a value is to be data rather than part of a template.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Weight {
    /// A caption or a hint. Only its tokens count.
    Label,
    /// `true`, `null` or a short number, with the name of its field.
    Flag,
    /// The prose of a page, which may be either.
    Text,
    /// A field, a cell or a line.
    Data,
}

#[derive(Clone, Debug)]
pub(crate) struct Value {
    pub text: String,
    pub key: u64,
    /// Stands for the field or the kind of element that holds it.
    pub place: u64,
    pub weight: Weight,
    /// It is within an array, a list or a table.
    pub is_listed: bool,
}

/// A link or a form of a page.
#[derive(Clone, Debug)]
pub(crate) struct Link {
    pub target: String,
    /// Empty unless it is a link or a form that a user could follow.
    pub method: String,
}

#[derive(Default)]
pub(crate) struct Values {
    pub all: Vec<Value>,
    pub links: Vec<Link>,
    pub has_password_field: bool,
    /// What its forms are filled in with.
    pub filled_in: Vec<String>,
    /// It has a JSON array, be it empty.
    pub has_array: bool,
    /// gRPC, GraphQL or a WebSocket has refused by its own code.
    pub is_refusal: bool,
    /// It says, under whatever status, that the target is out of order or too busy.
    pub is_failure: bool,
    /// The members and flags by which an answer says how a request went, as in `ok=false`.
    pub signals: Vec<String>,
    /// It has more values, or deeper ones, than are read.
    pub is_cut: bool,
    pub(super) is_in_list: bool,
    nesting: usize,
}

const MAX_VALUES: usize = 500_000;
/// Of JSON within markup within JSON, and so on.
const MAX_NESTING: usize = 4;

/// The place of the pictures that a page shows.
pub(super) const PICTURE: u64 = 2;

patterns! {
    /// Standards, sizes, versions, years, and the names of a page's own files and styles.
    TECHNICAL = r"(?ix) ^(
        (sha|base|oauth|utf|fido|https?|ipv|ed|rsa|aes|iso|rfc|html|tls|x|h) [-_]? [\d._-]+
        | [\d.,]+ (px|r?em|ms|[kmg]i?b|x\d+)
        | v?\d+ (\.\d+){2} ([-+].*)?
        | \d{4}-\d{2,4}
        | [a-z]+ (-[a-z]+)+ -\d[05]?0
        | .*\.(m?js|css|svg|ico)
    )$";
    /// It marks a text that is still to be filled in, such as a translation.
    PLACEHOLDER = r"\{[A-Za-z_]+\}";
}

pub(crate) fn key_of(value: &(impl Hash + ?Sized)) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub(super) fn normalised(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

impl Value {
    /// The parts that no template would hold: addresses, long numbers, codes and ids.
    pub fn tokens(&self) -> Vec<String> {
        let may_hold_one = self
            .text
            .contains(|character: char| character.is_numeric() || character == '@');
        // A page's own pictures have hashes in their names too.
        if !may_hold_one || self.place == PICTURE {
            return Vec::new();
        }
        let is_part = |character: char| character.is_alphanumeric() || "@._,+-".contains(character);
        without_times(&self.text)
            .split(|character| !is_part(character))
            .flat_map(|word| match word.contains(char::is_alphabetic) {
                true => word.split(',').collect(),
                false => vec![word],
            })
            .filter_map(|word| {
                token(word.trim_matches(|character: char| !character.is_alphanumeric()))
            })
            .collect()
    }
}

fn token(word: &str) -> Option<String> {
    if is_email_address(&word.to_lowercase()) {
        return Some(word.into());
    }
    let digits: String = word
        .chars()
        .filter(|character| character.is_numeric())
        .collect();
    if digits.is_empty() || TECHNICAL.is_match(word) {
        return None;
    }
    if word.contains(char::is_alphabetic) {
        // A template numbers its own parts: `column-2`, `step_3`.
        let is_numbered_name = digits.len() <= 2 && word.contains(['-', '_', '.']);
        return (word.chars().count() >= 6 && !is_numbered_name).then(|| word.into());
    }
    let number = digits.parse::<u64>().ok();
    let is_year = word.len() == 4 && number.is_some_and(|year| (1900..2100).contains(&year));
    let is_round = digits.trim_matches('0').chars().count() <= 2 && digits.ends_with("00")
        || number.is_some_and(u64::is_power_of_two);
    (digits.chars().count() >= 4 && !is_year && !is_round).then_some(digits)
}

/// The address of a user's picture is shown wherever their name is, on a refusal too.
pub(super) fn is_picture(name: &str, value: &str) -> bool {
    let name = name.to_lowercase();
    let is_address = value.starts_with('/') || value.starts_with("http");
    is_address
        && (value.contains("avatar")
            || ["image", "avatar", "icon", "logo"]
                .iter()
                .any(|word| name.contains(word)))
}

/// A field may hold a part of a page. One that holds only a script is what someone typed.
fn is_markup(value: &str) -> bool {
    let value = value.trim();
    value.starts_with('<') && value.ends_with('>') && !value.starts_with("<script")
}

impl Values {
    /// Returns false if the body is opaque.
    pub fn read(&mut self, media_type: &str, body: &[u8]) -> bool {
        if media_type.contains("grpc") || media_type.contains("proto") {
            return binary::read(self, media_type, body);
        }
        let is_text = !body.contains(&0)
            && !body.starts_with(b"%PDF")
            && (media_type.starts_with("text/") || std::str::from_utf8(body).is_ok());
        if !is_text {
            return false;
        }
        let start = body
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(body)
            .trim_ascii_start();
        // Sockets and streams put a number or a word before their JSON.
        let framed = start
            .iter()
            .take_while(|byte| byte.is_ascii_digit())
            .count();
        match start.get(framed) {
            Some(b'{' | b'[') => self.read_json(body, Weight::Data),
            _ if media_type.contains("json") => self.read_json(body, Weight::Data),
            _ if media_type.contains("html") => markup::read(self, body, true),
            Some(b'<') if !media_type.contains("plain") => {
                markup::read(self, body, !media_type.contains("xml"))
            }
            _ => self.read_lines(&String::from_utf8_lossy(body)),
        }
        true
    }

    fn read_lines(&mut self, text: &str) {
        let is_table = text.lines().nth(1).is_some()
            && text
                .lines()
                .next()
                .is_some_and(|first| first.contains([',', ';', '\t']));
        for (index, line) in text.lines().enumerate() {
            match line.strip_prefix("data:").map(str::trim) {
                Some(event) if event.starts_with(['{', '[']) => {
                    self.read_json(event.as_bytes(), Weight::Data)
                }
                _ if index == 0 && is_table => self.add(line, 0, Weight::Text),
                _ => self.add(line, 0, Weight::Data),
            }
        }
    }

    pub fn read_json(&mut self, body: &[u8], weight: Weight) {
        if self.nesting == MAX_NESTING {
            self.is_cut = true;
            return;
        }
        let mut fields = Vec::new();
        Syntax::Json.read(body, &mut |field| match fields.len() < MAX_VALUES {
            true => fields.push(field),
            false => self.is_cut = true,
        });
        self.nesting += 1;
        let is_array =
            |field: &&Field| field.place == Place::JsonContainer && body[field.range.start] == b'[';
        let mut arrays: Vec<_> = fields
            .iter()
            .filter(is_array)
            .map(|field| field.range.clone())
            .collect();
        self.has_array |= !arrays.is_empty();
        arrays.sort_by_key(|range| std::cmp::Reverse(range.start));
        let was_in_list = self.is_in_list;
        let mut listed_until = 0;
        for field in &fields {
            self.note_signal(field);
            if field.place == Place::JsonContainer {
                continue;
            }
            while let Some(array) = arrays.pop_if(|array| array.start < field.range.start) {
                listed_until = listed_until.max(array.end);
            }
            self.is_in_list = was_in_list || field.range.start < listed_until;
            self.add_field(field, weight);
        }
        self.is_in_list = was_in_list;
        self.nesting -= 1;
    }

    fn note_signal(&mut self, field: &Field) {
        let name = field.name.to_lowercase();
        if name == "code" && field.depth > 1 {
            self.is_refusal |=
                ["FORBIDDEN", "UNAUTHENTICATED", "UNAUTHORIZED"].contains(&&*field.value());
        }
        if field.depth > 3
            || !["error", "errors", "ok", "success", "status", "result"].contains(&name.as_str())
        {
            return;
        }
        let value = field.value();
        if name.starts_with("error") {
            if !["", "null", "false", "0", "[]", "{}"].contains(&&*value) {
                self.signals.push("an error".into());
            }
        } else if field.depth == 1 && value.len() <= 20 && value.chars().all(char::is_alphabetic) {
            self.signals.push(format!("{name}={value}"));
        }
    }

    pub(super) fn add_field(&mut self, field: &Field, weight: Weight) {
        /// What protocols wrap their data in.
        const ENVELOPE: [&str; 16] = [
            "ok",
            "success",
            "status",
            "type",
            "kind",
            "object",
            "__typename",
            "code",
            "version",
            "apiversion",
            "jsonrpc",
            "result",
            "event",
            "msg",
            "message",
            "error",
        ];
        let name = &*field.name;
        let value = field.value();
        let is_script = weight == Weight::Label;
        let is_literal = field.place == Place::JsonLiteral;
        let is_word = is_literal && value.parse::<f64>().is_err();
        let is_code = is_script && is_literal && (name.is_empty() || is_word);
        if is_code || is_csrf_name(name) || is_picture(name, &value) {
            return;
        }
        let place = key_of(name);
        // An object may be a table of records, by their addresses or codes.
        if name.contains(|character: char| character == '@' || character.is_numeric())
            && name.len() > 8
        {
            self.add(name, 0, weight.min(Weight::Text));
        }
        let is_envelope = ENVELOPE.contains(&name.to_lowercase().as_str()) && !value.contains(' ');
        if value.starts_with('/') || value.starts_with("http://") || value.starts_with("https://") {
            self.add_link(&value, place, "");
        } else if is_markup(&value) && !is_script {
            markup::read(self, value.as_bytes(), true);
        } else if is_envelope || PLACEHOLDER.is_match(&value) {
            self.add(&value, place, Weight::Label);
        } else if is_word || value.chars().count() < 4 {
            self.add(&format!("{name}={value}"), place, weight.min(Weight::Flag));
        } else if field.depth <= 1
            && !value.contains(|character: char| " @".contains(character) || character.is_numeric())
        {
            self.add(&value, place, weight.min(Weight::Text));
        } else {
            self.add(&value, place, weight);
        }
    }

    /// A link to a numbered object is data. Any other is part of the template.
    pub fn add_link(&mut self, target: &str, place: u64, method: &str) {
        if target.is_empty()
            || self.links.len() == MAX_VALUES
            || target.starts_with('#')
            || target.starts_with("javascript:")
            || target.starts_with("data:")
        {
            return;
        }
        self.links.push(Link {
            target: target.into(),
            method: method.into(),
        });
        let path = target.split(['?', '#']).next().unwrap_or_default();
        let without_host = path.split_once("//").map_or(path, |(_, rest)| {
            rest.split_once('/').map_or("", |(_, path)| path)
        });
        let names_object = without_host
            .split('/')
            .any(|segment| id_in(segment).is_some());
        let weight = if names_object {
            Weight::Data
        } else {
            Weight::Label
        };
        self.add(
            &format!(
                "/{}",
                percent_decode_str(without_host.trim_start_matches('/')).decode_utf8_lossy()
            ),
            place,
            weight,
        );
        self.add(
            &percent_decode_str(&target[path.len()..]).decode_utf8_lossy(),
            place,
            Weight::Label,
        );
    }

    pub fn add(&mut self, text: &str, place: u64, weight: Weight) {
        let text = normalised(text);
        self.is_cut |= self.all.len() == MAX_VALUES;
        if self.all.len() == MAX_VALUES || !text.contains(char::is_alphanumeric) {
            return;
        }
        // Two records of one day share their dates.
        let is_time =
            weight != Weight::Label && !without_times(&text).contains(char::is_alphanumeric);
        self.all.push(Value {
            key: key_of(&text),
            text,
            place,
            weight: if is_time { Weight::Label } else { weight },
            is_listed: self.is_in_list,
        });
    }

    /// Whether it says that the request did not go through.
    pub fn complains(&self) -> bool {
        self.signals
            .iter()
            .any(|signal| signal == "an error" || signal.ends_with("=false"))
    }

    /// The keys of the values and of their tokens.
    pub fn keys(&self) -> impl Iterator<Item = u64> {
        self.all.iter().flat_map(|value| {
            let tokens = value.tokens().into_iter().map(|token| key_of(&token));
            // One answer links to what another only names.
            let name = value.text.strip_prefix('/').map(key_of);
            tokens.chain([value.key]).chain(name)
        })
    }
}
