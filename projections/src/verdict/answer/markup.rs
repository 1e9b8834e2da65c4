//! The values of HTML and XML: text, attributes, and the data that scripts embed.

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};

use super::values::{PICTURE, Values, Weight, is_picture, key_of, normalised};
use crate::{credentials::is_csrf_name, fields::Syntax, patterns::patterns};

/// Elements that are nested deeper are read as part of their parent.
const MAX_DEPTH: usize = 256;

const VOID: [&str; 13] = [
    "area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track",
    "wbr",
];
/// Each ends where the next of its kind begins.
const UNCLOSED: [&str; 8] = ["p", "li", "dt", "dd", "td", "th", "tr", "option"];

patterns! {
    /// How a comment begins that says how the page was made.
    ABOUT_SOFTWARE = r"(?ix) ^\W* (sha\d* | md5 | hash | commit | build | rev(ision)? | version
        | template | generated | rendered | cached) \b";
}

/// An element that has not been closed yet.
#[derive(Clone)]
struct Open {
    name: String,
    place: u64,
    /// Absent within what is never data, such as a menu or a style.
    weight: Option<Weight>,
    is_listed: bool,
    holds_json: bool,
}

struct Reader<'v> {
    values: &'v mut Values,
    open: Vec<Open>,
    outside: Open,
    is_html: bool,
}

pub(super) fn read(values: &mut Values, body: &[u8], is_html: bool) {
    let outside = Open {
        name: String::new(),
        place: 0,
        weight: Some(if is_html { Weight::Text } else { Weight::Data }),
        is_listed: values.is_in_list,
        holds_json: false,
    };
    let mut reader = Reader {
        values,
        open: Vec::new(),
        outside,
        is_html,
    };
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(is_html);
    for Ok(token) in Tokenizer::new_with_emitter(body, emitter) {
        match token {
            Token::StartTag(tag) => reader.start(&tag),
            Token::EndTag(tag) => reader.end(&String::from_utf8_lossy(&tag.name)),
            Token::String(text) => reader.text(&text),
            Token::Comment(text) => reader.comment(&String::from_utf8_lossy(&text)),
            _ => {}
        }
    }
    reader.values.is_in_list = reader.outside.is_listed;
}

impl Reader<'_> {
    fn parent(&self) -> &Open {
        self.open.last().unwrap_or(&self.outside)
    }

    fn start(&mut self, tag: &StartTag<()>) {
        let name = String::from_utf8_lossy(&tag.name).into_owned();
        let attribute = |wanted: &str| {
            let value = tag.attributes.get(wanted.as_bytes());
            value
                .map(|value| String::from_utf8_lossy(value).into_owned())
                .unwrap_or_default()
        };
        if self.is_html && UNCLOSED.contains(&&*name) {
            self.open.pop_if(|open| {
                UNCLOSED.contains(&&*open.name)
                    && (open.name != "tr" || name == "tr")
                    && (name != "p" || open.name == "p")
            });
        }
        let parent = self.parent();
        let weight = match &*name {
            // A drawing's stock of shapes, such as a site's icons.
            "defs" if self.open.iter().any(|open| open.name == "svg") => None,
            _ if !self.is_html => parent.weight,
            "nav" | "footer" | "style" | "noscript" | "template" => None,
            "button" | "label" | "th" | "dt" | "legend" | "option" | "title" | "svg" => {
                parent.weight.and(Some(Weight::Label))
            }
            "td" | "dd" | "textarea" | "pre" | "output" => parent.weight.and(Some(Weight::Data)),
            _ => parent.weight,
        };
        let class = attribute("class");
        let element = Open {
            place: key_of(&(&name, &class, attribute("name"))),
            weight,
            is_listed: parent.is_listed || ["li", "tr", "article"].contains(&&*name),
            holds_json: attribute("type").contains("json"),
            name,
        };
        let is_complaint = class
            .split([' ', '-', '_'])
            .any(|word| ["error", "errors", "errorlist", "errornote"].contains(&word))
            || class.contains("alert-danger");
        if is_complaint && !tag.attributes.contains_key(&b"hidden"[..]) {
            self.values.signals.push("an error".into());
        }
        self.values.is_in_list = element.is_listed;
        self.attributes(tag, &element, &attribute);
        let is_empty = tag.self_closing || self.is_html && VOID.contains(&&*element.name);
        if !is_empty && self.open.len() < MAX_DEPTH {
            self.open.push(element);
        }
    }

    fn attributes(
        &mut self,
        tag: &StartTag<()>,
        element: &Open,
        attribute: &dyn Fn(&str) -> String,
    ) {
        let kind = attribute("type").to_lowercase();
        self.values.has_password_field |= element.name == "input" && kind == "password";
        let known = self.values.all.len();
        match &*element.name {
            "a" => self
                .values
                .add_link(&attribute("href"), element.place, "GET"),
            "form" => {
                let method = attribute("method").to_uppercase();
                let method = if method.is_empty() { "GET" } else { &method };
                let action = attribute("action");
                // A form without an action is sent to its own page.
                self.values.add_link(
                    if action.is_empty() { "?" } else { &action },
                    element.place,
                    method,
                );
            }
            _ => {}
        }
        if element.weight.is_none() || is_csrf_name(&attribute("name")) {
            return self.values.all.truncate(known);
        }
        let holds_input = element.name == "input"
            && !["submit", "button", "reset", "checkbox", "radio", "hidden"].contains(&&*kind);
        for (name, value) in &tag.attributes {
            let name = String::from_utf8_lossy(name);
            let text = String::from_utf8_lossy(value);
            let place = key_of(&(element.place, &name));
            match &*name {
                _ if is_csrf_name(&name) || name.starts_with("xmlns") => {}
                _ if is_picture(&(attribute("property") + &attribute("name") + &name), &text) => {}
                _ if !self.is_html => self.values.add(&text, place, Weight::Text),
                "src" if element.name == "img" && !text.starts_with("data:") => {
                    self.values.add(&text, PICTURE, Weight::Text)
                }
                "checked" | "selected" => {
                    let choice = format!("{}={} {name}", attribute("name"), attribute("value"));
                    self.values.add(&choice, place, Weight::Flag);
                }
                "value" if holds_input => {
                    self.values.filled_in.push(normalised(&text));
                    self.values.add(&text, place, Weight::Data)
                }
                _ if text.starts_with(['{', '[']) && text.contains("\":") => {
                    self.values.read_json(value, Weight::Data)
                }
                "value" | "content" | "title" | "alt" | "aria-label" => {
                    self.values.add(&text, place, Weight::Label)
                }
                _ if name.starts_with("data-") => self.values.add(&text, place, Weight::Label),
                _ => {}
            }
        }
    }

    fn end(&mut self, name: &str) {
        if let Some(at) = self.open.iter().rposition(|open| open.name == name) {
            self.open.truncate(at);
        }
    }

    fn text(&mut self, text: &[u8]) {
        let Open {
            ref name,
            place,
            weight,
            is_listed,
            holds_json,
        } = *self.parent();
        let is_script = self.is_html && name == "script";
        self.values.is_in_list = is_listed;
        match weight {
            _ if is_script && holds_json => self.values.read_json(text, Weight::Data),
            _ if is_script => {
                self.values.read_json(text, Weight::Label);
                for field in Syntax::Script.fields(text) {
                    self.values.add_field(&field, Weight::Label);
                }
            }
            Some(weight) => self
                .values
                .add(&String::from_utf8_lossy(text), place, weight),
            None => {}
        }
    }

    /// A CDATA section is read as a comment too.
    fn comment(&mut self, text: &str) {
        let place = self.parent().place;
        match text.strip_prefix("[CDATA[") {
            Some(data) => self
                .values
                .add(data.trim_end_matches(']'), place, Weight::Data),
            None if ABOUT_SOFTWARE.is_match(text) => {}
            None => self.values.add(text, place, Weight::Label),
        }
    }
}
