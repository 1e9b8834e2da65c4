//! How each payload is masked. A kind that is not listed here cannot be read through
//! [`super::Shown`] at all, as with the authority's key.
//!
//! Structs are taken apart in full, so that a new field does not compile until it is dealt with.

use sakshi_journal::{
    Event, Failure, HasPayload, Kind, kind,
    model::{
        Address, ConsoleLine, CookieChange, Dialog, DownloadSource, Ending, FileLabel, Header,
        Identity, Launch, Locator, Node, PageHeading, Refusal, RequestHead, ResponseHead, Variable,
    },
};
use serde_json::Value;

use super::{
    MASK,
    action::redact_arguments,
    masker::{Masker, Speaker},
    speaker_of,
};
use crate::credentials::slots::Carrier;

/// A kind of event whose payload may be shown.
pub trait Showable: HasPayload {
    #[doc(hidden)]
    fn redact(payload: &mut Self::Payload, event: &Event, masker: &Masker);
}

pub(super) trait Redact {
    fn redact(&mut self, masker: &Masker);
}

macro_rules! showable {
    ($($kind:ident),* $(,)?) => {$(
        impl Showable for kind::$kind {
            fn redact(payload: &mut Self::Payload, _: &Event, masker: &Masker) {
                payload.redact(masker);
            }
        }
    )*};
}

showable! {
    Outcome, Refused, Read, Response, Finished, ContextOpened, Navigated, Fetch, FetchEnded,
    Snapshot, SnapshotNamed, DownloadStarted, ArtifactOpened, TraceStarted,
    TraceNote, CookiesChanged, IdentityCaptured, Login, TakeoverStarted, LinkRefused,
    AccessJudged, Overruled, ChangeUndone, FindingRecorded, Retested, EngagementDescribed, Redacted,
    Paused, Started, Reloaded,
}

impl Redact for Launch {
    /// A setting's value can be a header or a proxy's password.
    fn redact(&mut self, _: &Masker) {
        for (_, value) in &mut self.settings {
            value.clear();
        }
    }
}

impl Showable for kind::Request {
    fn redact(head: &mut RequestHead, event: &Event, masker: &Masker) {
        let Kind::Request { source, .. } = event.kind else {
            return;
        };
        redact_request(head, speaker_of(source), masker);
    }
}

impl Showable for kind::SecretTyped {
    fn redact(secret: &mut String, _: &Event, masker: &Masker) {
        if masker.masks_secrets() {
            *secret = MASK.into();
        }
    }
}

impl Showable for kind::ValueEntered {
    fn redact(value: &mut String, event: &Event, masker: &Masker) {
        kind::SecretTyped::redact(value, event, masker);
    }
}

impl Showable for kind::Console {
    fn redact(line: &mut ConsoleLine, event: &Event, masker: &Masker) {
        line.redact(masker);
        withhold_in_takeover(&mut line.text, event, masker);
    }
}

impl Showable for kind::DialogOpened {
    fn redact(dialog: &mut Dialog, event: &Event, masker: &Masker) {
        dialog.redact(masker);
        withhold_in_takeover(&mut dialog.message, event, masker);
        if let Some(default) = &mut dialog.default_prompt {
            withhold_in_takeover(default, event, masker);
        }
    }
}

/// What a page says during a takeover may repeat what the operator entered.
fn withhold_in_takeover(text: &mut String, event: &Event, masker: &Masker) {
    if masker.masks_secrets() && masker.is_operators_message(event.seq) {
        *text = format!("{MASK} (written during a takeover)");
    }
}

impl Showable for kind::VariableSet {
    fn redact(variable: &mut Variable, event: &Event, masker: &Masker) {
        let Variable {
            name: _,
            value,
            origins: _,
            any_field: _,
        } = variable;
        if matches!(event.kind, Kind::VariableSet { secret: true, .. }) && masker.masks_secrets() {
            *value = MASK.into();
        } else {
            value.redact(masker);
        }
    }
}

impl Showable for kind::JourneyDefined {
    fn redact(journey: &mut Self::Payload, _: &Event, masker: &Masker) {
        redact_arguments(journey, &[], masker);
    }
}

impl Redact for String {
    fn redact(&mut self, masker: &Masker) {
        masker.text(self);
    }
}

impl Redact for Address {
    fn redact(&mut self, masker: &Masker) {
        masker.url(&mut self.0, Speaker::Client);
    }
}

impl<T: Redact> Redact for Option<T> {
    fn redact(&mut self, masker: &Masker) {
        if let Some(value) = self {
            value.redact(masker);
        }
    }
}

impl<T: Redact> Redact for Vec<T> {
    fn redact(&mut self, masker: &Masker) {
        for item in self {
            item.redact(masker);
        }
    }
}

/// A document from a page or a caller, in which the names of fields are text too.
impl Redact for Value {
    fn redact(&mut self, masker: &Masker) {
        match self {
            Self::String(text) => text.redact(masker),
            Self::Array(items) => items.redact(masker),
            Self::Object(fields) => {
                for (mut name, mut value) in std::mem::take(fields) {
                    match &mut value {
                        Self::String(text) => {
                            masker.field(Carrier::Json, &name, text, Speaker::Target)
                        }
                        Self::Number(number) => {
                            let mut text = number.to_string();
                            masker.field(Carrier::Json, &name, &mut text, Speaker::Target);
                            if text != number.to_string() {
                                value = text.into();
                            }
                        }
                        other => other.redact(masker),
                    }
                    name.redact(masker);
                    fields.insert(name, value);
                }
            }
            Self::Number(number) => {
                let mut text = number.to_string();
                text.redact(masker);
                if text != number.to_string() {
                    *self = text.into();
                }
            }
            Self::Null | Self::Bool(_) => {}
        }
    }
}

pub(super) fn redact_request(head: &mut RequestHead, speaker: Speaker, masker: &Masker) {
    let RequestHead {
        method: _,
        url,
        protocol: _,
        headers,
    } = head;
    masker.url(url, speaker);
    redact_headers(headers, Carrier::RequestHeader, masker);
}

fn redact_headers(headers: &mut [Header], carrier: Carrier, masker: &Masker) {
    for header in headers.iter_mut().filter(|header| !header.is("host")) {
        let mut value = header.text().into_owned();
        masker.header(carrier, &header.name, &mut value);
        // Bytes that are not UTF-8 stay as they are, unless there is something to mask.
        if value != header.text() {
            header.value = value.into_bytes();
        }
        header.name.redact(masker);
    }
}

impl Redact for ResponseHead {
    fn redact(&mut self, masker: &Masker) {
        let Self {
            protocol: _,
            reason,
            headers,
            sent_headers,
            peer: _,
            tls: _,
        } = self;
        reason.redact(masker);
        redact_headers(headers, Carrier::ResponseHeader, masker);
        redact_headers(sent_headers, Carrier::RequestHeader, masker);
    }
}

impl Redact for Ending {
    fn redact(&mut self, masker: &Masker) {
        let Self { cause, trailers } = self;
        cause.redact(masker);
        redact_headers(trailers, Carrier::ResponseHeader, masker);
    }
}

impl Redact for Failure {
    fn redact(&mut self, masker: &Masker) {
        let Self {
            code: _,
            message,
            next: _,
        } = self;
        message.redact(masker);
    }
}

impl Redact for Refusal {
    /// A value may be a password that no field ever took, and that is therefore not known as one.
    fn redact(&mut self, masker: &Masker) {
        let Self { arguments, failure } = self;
        failure.redact(masker);
        if masker.masks_secrets() {
            let names = arguments
                .as_object()
                .map(|given| given.keys().cloned().collect::<Vec<_>>());
            *arguments = names.into();
            arguments.redact(masker);
        }
    }
}

impl Redact for ConsoleLine {
    fn redact(&mut self, masker: &Masker) {
        let Self {
            text,
            url,
            line: _,
            column: _,
            cut_bytes,
        } = self;
        text.redact(masker);
        if *cut_bytes > 0 && masker.masks_secrets() {
            // The cut may have fallen inside a secret, whose first half would not be recognised.
            text.truncate(text.floor_char_boundary(text.len().saturating_sub(masker.reach())));
        }
        masker.url(url, Speaker::Client);
    }
}

impl Redact for Dialog {
    fn redact(&mut self, masker: &Masker) {
        let Self {
            kind: _,
            message,
            default_prompt,
        } = self;
        message.redact(masker);
        default_prompt.redact(masker);
    }
}

impl Redact for PageHeading {
    fn redact(&mut self, masker: &Masker) {
        let Self {
            url,
            title,
            document: _,
            cut: _,
        } = self;
        masker.url(url, Speaker::Client);
        title.redact(masker);
    }
}

impl Redact for Node {
    fn redact(&mut self, masker: &Masker) {
        let Self {
            depth: _,
            role: _,
            name,
            element_ref: _,
            value,
            url,
            states: _,
        } = self;
        name.redact(masker);
        url.redact(masker);
        redact_field_value(value, masker);
    }
}

/// What a page's field holds.
pub(super) fn redact_field_value(value: &mut Option<String>, masker: &Masker) {
    match value {
        Some(value) if masker.is_secret_field_value(value) => *value = MASK.into(),
        value => value.redact(masker),
    }
}

impl Redact for Locator {
    fn redact(&mut self, masker: &Masker) {
        let Self {
            frames,
            role: _,
            name,
            css,
        } = self;
        frames.redact(masker);
        name.redact(masker);
        css.redact(masker);
    }
}

impl Redact for DownloadSource {
    fn redact(&mut self, masker: &Masker) {
        let Self { url, name } = self;
        masker.url(url, Speaker::Client);
        name.redact(masker);
    }
}

impl Redact for FileLabel {
    fn redact(&mut self, masker: &Masker) {
        let Self {
            name,
            media_type: _,
            layout,
        } = self;
        name.redact(masker);
        *layout = None;
    }
}

impl Redact for CookieChange {
    fn redact(&mut self, masker: &Masker) {
        let Self { set, removed, jar } = self;
        set.redact(masker);
        removed.redact(masker);
        jar.clear();
    }
}

impl Redact for Identity {
    /// Only its name is ever shown.
    fn redact(&mut self, masker: &Masker) {
        self.name.redact(masker);
        *self = Self {
            name: std::mem::take(&mut self.name),
            ..Self::default()
        };
    }
}
