//! Where text holds credentials, and what stands in for them.

use std::{
    collections::HashSet,
    fmt,
    ops::Range,
    sync::{Arc, LazyLock},
};

use regex::Regex;
use sakshi_journal::Seq;

use super::{
    Disclosure,
    batches::Batches,
    redactions::Redactions,
    tokens::{Tokens, WIDEST_ESCAPE},
    typed::{LONGEST_SPELLED, TypedSecrets, WIDEST_BYTE},
};
use crate::{
    Envelopes,
    credentials::{
        Credential, Extent, Role,
        owners::{OwnerFact, Owners},
        shapes::{self, DISTINCTIVE_CHARS},
        slots::{self, Carrier, Slot},
    },
    fields::{Field, Place, Syntax, query_fields, query_range},
};

/// What stands in for a password or a secret variable.
pub const MASK: &str = "[secret]";
/// A credential that shows what it is, such as a JSON Web Token, is taken to be no longer.
const SELF_EVIDENT_BYTES: usize = 8 << 10;

static MASKS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(\[|%5[Bb])(secret|(#|%23)[0-9a-f]{8})(\]|%5[Dd])").expect("the pattern is valid")
});

/// Whether the text holds a mask, as it would if it were copied from a reply or an export.
pub fn holds_mask(text: &str) -> bool {
    MASKS.is_match(text)
}

/// The parts of a masked text that are as they were.
pub(crate) fn between_masks(text: &str) -> impl Iterator<Item = &str> {
    MASKS.split(text)
}

/// What stands in for a credential.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mask {
    /// Equal passwords do not look equal, or an agent could test its guesses.
    Secret,
    /// Equal tokens look equal within a project.
    Fingerprint(u32),
    /// The operator keeps it out of exports.
    Redacted,
}

impl fmt::Display for Mask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Secret => f.write_str(MASK),
            Self::Redacted => f.write_str("[redacted]"),
            Self::Fingerprint(print) => write!(f, "[#{print:08x}]"),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Span {
    pub range: Range<usize>,
    pub mask: Mask,
}

/// Whose words are being shown, which decides what is masked by its place alone.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Speaker {
    /// A request. Whatever stands in a credential's place is one.
    Client,
    /// A request during a takeover. No name tells a one-time code, so every value is masked.
    Operator,
    /// An answer or a page, which also has labels and complaints under such names.
    Target,
}

/// The credentials that are known at some position, ready to be searched for.
#[derive(Clone, Default)]
pub(crate) struct KnownValues {
    tokens: Batches<Tokens>,
    typed: Batches<TypedSecrets>,
    /// The values that are masked only in some place.
    placed: Arc<HashSet<(Extent, String)>>,
    longest_placed: usize,
    /// What was asked for and sent in takeovers.
    operator_urls: Arc<HashSet<String>>,
    operator_messages: Arc<HashSet<Seq>>,
    /// The most bytes that one of the values can take in a text.
    widest: usize,
    pub(super) owners: Owners,
}

impl KnownValues {
    pub fn extend(&mut self, credentials: &[Credential]) {
        let mut tokens = Vec::new();
        let mut typed = Vec::new();
        for credential in credentials {
            let value = &credential.value;
            match credential.extent {
                Extent::EverySpelling if value.len() <= LONGEST_SPELLED => {
                    self.widest = self.widest.max(value.len() * WIDEST_BYTE);
                    typed.push(Arc::new(credential.clone()));
                }
                Extent::EverySpelling | Extent::Everywhere => {
                    let symbols = value
                        .bytes()
                        .filter(|byte| !byte.is_ascii_alphanumeric())
                        .count();
                    self.widest = self.widest.max(value.len() + symbols * WIDEST_ESCAPE);
                    tokens.push(Arc::new(credential.clone()));
                }
                Extent::PasswordFields | Extent::NamedField(_) | Extent::AnyField => {
                    Arc::make_mut(&mut self.placed)
                        .insert((credential.extent.clone(), value.clone()));
                    self.longest_placed = self.longest_placed.max(value.len());
                }
                Extent::OperatorUrl => {
                    Arc::make_mut(&mut self.operator_urls).insert(value.clone());
                }
                Extent::OperatorMessage => {
                    Arc::make_mut(&mut self.operator_messages).insert(credential.learned_at);
                }
            }
        }
        self.tokens.extend(&tokens);
        self.typed.extend(&typed);
    }

    pub fn extend_owners(&mut self, facts: &[(Seq, OwnerFact)]) {
        for (_, fact) in facts {
            self.owners.apply(fact);
        }
    }

    fn is_placed(&self, extent: impl FnOnce() -> Extent, value: &str) -> bool {
        value.len() <= self.longest_placed && self.placed.contains(&(extent(), value.to_owned()))
    }
}

#[derive(Clone)]
pub struct Masker {
    pub(super) known: KnownValues,
    pub(super) disclosure: Disclosure,
    /// For its fingerprints.
    pub(super) journal: Envelopes,
    /// Only an export has them.
    pub(super) redactions: Option<Arc<Redactions>>,
}

impl Masker {
    pub(crate) fn masks_secrets(&self) -> bool {
        self.disclosure != Disclosure::Unmasked
    }

    /// How far a match can extend, and so how much a reader of a stream must look ahead and back.
    pub(crate) fn reach(&self) -> usize {
        let redacted = self.redactions.as_ref().map_or(0, |all| all.widest);
        self.known.widest.max(redacted).max(SELF_EVIDENT_BYTES)
    }

    pub(super) fn knows_word_like_passwords(&self) -> bool {
        !self.known.placed.is_empty()
    }

    pub(super) fn is_operators_message(&self, message: Seq) -> bool {
        self.known.operator_messages.contains(&message)
    }

    fn mask_for(&self, role: Role, value: &str) -> Option<Mask> {
        match (self.disclosure, role) {
            (Disclosure::Unmasked, _) => None,
            (_, Role::Password) => Some(Mask::Secret),
            (Disclosure::Revealed, _) => None,
            (Disclosure::Masked, _) => {
                Some(Mask::Fingerprint(self.journal.fingerprint(value) as u32))
            }
        }
    }

    /// Where known and self-evident credentials stand. `counts` says which known ones do.
    fn values(
        &self,
        bytes: &[u8],
        counts: impl Fn(&Range<usize>, &Credential) -> bool,
    ) -> Vec<Span> {
        let redacted = self.redactions.iter().flat_map(|all| all.find(bytes));
        let mut spans = Vec::from_iter(redacted);
        if bytes.len() < DISTINCTIVE_CHARS || !self.masks_secrets() {
            return spans;
        }
        let mut found = |range, credential: &Credential| {
            if counts(&range, credential) {
                let mask = self.mask_for(credential.role, &credential.value);
                spans.extend(mask.map(|mask| Span { range, mask }));
            }
        };
        self.known.tokens.find(bytes, &mut found);
        self.known.typed.find(bytes, &mut found);
        for range in shapes::self_evident(bytes) {
            let mask = self.mask_for(
                Role::Authenticates,
                &String::from_utf8_lossy(&bytes[range.clone()]),
            );
            spans.extend(mask.map(|mask| Span { range, mask }));
        }
        spans
    }

    /// Where credentials stand that are known by their value.
    pub(crate) fn by_value(&self, bytes: &[u8]) -> Vec<Span> {
        self.values(bytes, |_, _| true)
    }

    /// The mask that a value gets for where it stands, whatever it is.
    fn by_place(&self, slot: &Slot, speaker: Speaker) -> Option<Span> {
        let Slot {
            carrier,
            name,
            value,
            ..
        } = *slot;
        let is_field = slot.is_field();
        let role = match (slot.role(), speaker) {
            // A path is masked only by value, where it is known who chose that.
            _ if carrier == Carrier::PathParameter || value.is_empty() || slot.is_preference() => {
                None
            }
            // A variable's name is no credential.
            _ if value.starts_with("{{") && value.ends_with("}}") => None,
            (_, Speaker::Operator) if is_field => Some(Role::Password),
            // A fingerprint of a word-like password would let the agent test its guesses.
            (Some(_), _) if is_field && self.known.is_placed(|| Extent::PasswordFields, value) => {
                Some(Role::Password)
            }
            (_, Speaker::Client)
                if is_field && self.known.is_placed(|| Extent::AnyField, value) =>
            {
                Some(Role::Password)
            }
            (None, Speaker::Client) => self
                .known
                .is_placed(|| Extent::NamedField(name.into()), value)
                .then_some(Role::Password),
            (Some(Role::Csrf), _) if carrier != Carrier::Cookie => None,
            (Some(role), Speaker::Target) if is_field => {
                let is_value = carrier != Carrier::Page && !shapes::is_prose(value);
                is_value.then_some(role)
            }
            (role, _) => role,
        };
        Some(Span {
            range: slot.range.clone(),
            mask: self.mask_for(role?, value)?,
        })
    }

    pub(super) fn by_place_in_body(
        &self,
        syntax: &Syntax,
        body: &[u8],
        speaker: Speaker,
    ) -> Vec<Span> {
        let mut spans = Vec::new();
        slots::of_body(syntax, body, &mut |slot| {
            spans.extend(self.by_place(&slot, speaker))
        });
        if speaker == Speaker::Operator {
            syntax.read(body, &mut |field| {
                spans.extend(Span::of_unnamed_input(&field))
            });
        }
        spans
    }

    fn by_place_in_url(&self, url: &str, mut speaker: Speaker) -> Vec<Span> {
        let query = query_range(url);
        if !query.is_empty() && self.known.operator_urls.contains(&url[..query.end]) {
            speaker = Speaker::Operator;
        }
        let mut spans = Vec::new();
        slots::of_url(url, &mut |slot| spans.extend(self.by_place(&slot, speaker)));
        if speaker == Speaker::Operator && self.masks_secrets() {
            spans.extend(query_fields(url).iter().filter_map(Span::of_unnamed_input));
        }
        spans
    }

    /// Where prose holds credentials: known values, and those in the URLs that it names.
    pub(crate) fn in_text(&self, text: &str) -> Vec<Span> {
        let mut spans = self.by_value(text.as_bytes());
        if !text.contains(['=', '@', '?']) {
            return spans;
        }
        let mut start = 0;
        for word in text.split([' ', '\n', '"', '\'', '<', '>']) {
            let in_url = self.by_place_in_url(word, Speaker::Client);
            spans.extend(in_url.into_iter().map(|span| span.after(start)));
            start += word.len() + 1;
        }
        spans
    }

    pub(crate) fn text(&self, text: &mut String) {
        apply(text, self.in_text(text));
    }

    /// A CSRF token, which is masked only if it is some other credential as well.
    pub(super) fn csrf_token(&self, token: &mut String) {
        let spans = self.values(token.as_bytes(), |_, credential| {
            credential.role != Role::Csrf
        });
        apply(token, spans);
    }

    /// Whether a page's field holds a word-like secret that may be typed into any field.
    pub(super) fn is_secret_field_value(&self, value: &str) -> bool {
        self.masks_secrets() && self.known.is_placed(|| Extent::AnyField, value)
    }

    /// The URL of a request or a page. Nothing that the agent chose masks its origin or path.
    pub(crate) fn url(&self, url: &mut String, speaker: Speaker) {
        let address = slots::origin_and_path(url);
        let counts = |range: &Range<usize>, credential: &Credential| {
            range.start >= address.end || range.end <= address.start || credential.masks_paths
        };
        let mut spans = self.values(url.as_bytes(), counts);
        spans.extend(self.by_place_in_url(url, speaker));
        apply(url, spans);
    }

    /// `carrier` says whether it is a header of a request or of a response.
    pub(crate) fn header(&self, carrier: Carrier, name: &str, value: &mut String) {
        if slots::holds_url(name) {
            return self.url(value, Speaker::Client);
        }
        let mut spans = self.by_value(value.as_bytes());
        slots::of_header(carrier, name, value, &mut |slot| {
            spans.extend(self.by_place(&slot, Speaker::Client))
        });
        apply(value, spans);
    }

    /// A field that is given by its name and value.
    pub(crate) fn field(&self, carrier: Carrier, name: &str, value: &mut String, speaker: Speaker) {
        let mut spans = self.in_text(value);
        spans.extend(self.by_place(
            &Slot {
                carrier,
                name,
                value,
                range: 0..value.len(),
            },
            speaker,
        ));
        apply(value, spans);
    }
}

impl Span {
    /// What the operator can enter that is not a named text: a file, or a pair without a `=`.
    fn of_unnamed_input(field: &Field) -> Option<Self> {
        let range = match field.place {
            Place::BareName => field.start..field.range.end,
            Place::File => field.range.clone(),
            _ => return None,
        };
        Some(Self {
            range,
            mask: Mask::Secret,
        })
    }

    pub(crate) fn after(self, offset: usize) -> Self {
        Self {
            range: self.range.start + offset..self.range.end + offset,
            ..self
        }
    }
}

/// The spans in order, with those that overlap made one. The first and longest gives the mask.
pub(crate) fn merged(mut spans: Vec<Span>) -> Vec<Span> {
    spans.sort_by_key(|span| {
        (
            span.range.start,
            std::cmp::Reverse(span.range.end),
            span.mask != Mask::Secret,
        )
    });
    spans.dedup_by(|next, kept| {
        let overlaps = next.range.start < kept.range.end;
        if overlaps {
            kept.range.end = kept.range.end.max(next.range.end);
        }
        overlaps
    });
    spans
}

pub(super) fn apply(text: &mut String, spans: Vec<Span>) {
    if spans.is_empty() {
        return;
    }
    let mut masked = String::with_capacity(text.len());
    let mut done = 0;
    for Span { range, mask } in merged(spans) {
        masked.push_str(&text[done..text.floor_char_boundary(range.start).max(done)]);
        masked.push_str(&mask.to_string());
        done = text.ceil_char_boundary(range.end);
    }
    masked.push_str(&text[done..]);
    *text = masked;
}
