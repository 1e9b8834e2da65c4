//! The one door from the record to what is shown.
//!
//! [`Shown`] holds the true record and never hands it out. Every payload, path, body and picture
//! leaves through a method of this module, masked. So a query, a reply or an export that forgot a
//! mask would have nothing to show.

mod action;
mod batches;
mod conclusions;
mod content;
mod glance;
mod masker;
mod payloads;
mod picture;
mod redactions;
mod registry;
mod review;
mod sender;
mod spelling;
mod tokens;
mod typed;

use std::{ops::Deref, sync::Arc};

pub(crate) use conclusions::Survey;
pub use conclusions::{ChangeEntry, ChangeList, Endpoint, Sitemap};
#[cfg(test)]
pub(crate) use content::WINDOW;
pub use content::{BodyEncoding, Match, Run, Scanned, ShownContent, Slice};
pub(crate) use masker::between_masks;
pub use masker::{MASK, Mask, holds_mask};
use masker::{Masker, Speaker};
use parking_lot::Mutex;
pub use payloads::Showable;
pub(crate) use redactions::declared;
use registry::Registry;
use sakshi_journal::{
    ArtifactId, Error, Event, Failure, Kind, Seq, SessionId, Store, kind,
    model::{Direction, Node, Part, Purpose, RequestHead, ScopeRules, Source, TextLayout},
};
pub use sender::Sender;
pub use typed::holds_secret;

use self::payloads::Redact;
use crate::{
    Artifact, Content, Envelopes, Exchange, Heads, Record, Result, query::url_index::UrlIndex,
    record::StoredFile,
};

/// How much is shown.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Disclosure {
    /// No credential shows.
    Masked,
    /// Cookies and tokens show. Passwords and secret variables do not.
    Revealed,
    /// The true bytes, for the holder of the data key.
    Unmasked,
}

impl Disclosure {
    pub fn new(reveal_credentials: bool, unmasked: bool) -> Self {
        match (reveal_credentials, unmasked) {
            (_, true) => Self::Unmasked,
            (true, false) => Self::Revealed,
            (false, false) => Self::Masked,
        }
    }

    /// What an export says of itself: what is masked in it, and what cannot be.
    pub fn statement(self) -> &'static str {
        match self {
            Self::Masked => {
                "Passwords and secret variables show as [secret], and cookies and tokens as \
                 fingerprints. Not masked: other personal or business data, a credential that \
                 was never recognised as one or is in an unknown encoding, a short or word-like \
                 one outside its field, whatever the agent itself put into a path, and text that \
                 a picture shows as an image."
            }
            Self::Revealed => {
                "Cookies and tokens are REVEALED. Passwords and secret variables show as \
                 [secret], except a short or word-like one outside its field, one in an unknown \
                 encoding, and one that the agent itself put into a path."
            }
            Self::Unmasked => "UNMASKED: passwords, secret variables, cookies and tokens all show.",
        }
    }
}

/// Hands out [`Shown`] views of a journal that may be growing. Clones share what they learn.
#[derive(Clone)]
pub struct Redactor {
    store: Arc<Store>,
    disclosure: Disclosure,
    registry: Arc<Mutex<Registry>>,
}

impl Redactor {
    pub fn new(store: Arc<Store>, disclosure: Disclosure) -> Self {
        Self {
            store,
            disclosure,
            registry: Arc::default(),
        }
    }

    pub fn now(&self) -> Result<Shown> {
        self.at(Seq::MAX)
    }

    /// The journal as it stood at `position`, masked with the credentials that were known by then.
    pub fn at(&self, position: Seq) -> Result<Shown> {
        let mut registry = self.registry.lock();
        let (record, known) = registry.read(&self.store, position)?;
        let masker = Masker {
            known,
            disclosure: self.disclosure,
            journal: Envelopes::clone(&record),
            redactions: None,
        };
        Ok(Shown {
            record,
            masker,
            urls: registry.urls(),
        })
    }

    /// Keeps what has been learned for later readers, if this process is the journal's writer.
    pub fn save(&self) {
        self.registry.lock().save(&self.store);
    }
}

/// The journal up to one position, masked. While one lives, the store cannot reuse its pages.
#[derive(Clone)]
pub struct Shown {
    record: Record,
    masker: Masker,
    pub(crate) urls: UrlIndex,
}

impl Deref for Shown {
    type Target = Envelopes;

    fn deref(&self) -> &Envelopes {
        &self.record
    }
}

impl Shown {
    pub fn disclosure(&self) -> Disclosure {
        self.masker.disclosure
    }

    /// The events up to `position`, masked with all that is known now.
    pub fn up_to(&self, position: Seq) -> Self {
        Self {
            record: self.record.at(position),
            ..self.clone()
        }
    }

    /// Masks text from elsewhere, such as a live page's.
    pub fn text(&self, text: &str) -> String {
        let mut text = text.to_owned();
        self.masker.text(&mut text);
        text
    }

    /// Masks the URL of a request or a page.
    pub fn url(&self, url: &str) -> String {
        let mut url = url.to_owned();
        self.masker.url(&mut url, Speaker::Client);
        url
    }

    pub fn failure(&self, mut failure: Failure) -> Failure {
        failure.redact(&self.masker);
        failure
    }

    pub fn payload<K: Showable>(&self, event: &Event) -> Result<K::Payload> {
        let mut payload = self.record.payload::<K>(event)?;
        K::redact(&mut payload, event, &self.masker);
        Ok(payload)
    }

    /// The path of an event's URL, if it has one and that can be read.
    pub fn path(&self, event: &Event) -> Result<Option<String>> {
        Ok(self.record.path(event)?.map(|path| self.url(&path)))
    }

    /// The rules of a `Started` event. They are the operator's terms, and are never masked.
    pub fn scope(&self, start: &Event) -> Result<ScopeRules> {
        self.record.scope(start)
    }

    pub fn heads(&self, exchange: &Exchange) -> Result<Heads> {
        let response = exchange
            .response
            .as_ref()
            .map(|event| self.payload::<kind::Response>(event));
        Ok(Heads::new(
            self.payload::<kind::Request>(&exchange.request)?,
            response.transpose()?,
        ))
    }

    /// As [`Record::revalidated`].
    pub fn revalidated(&self, exchange: &Exchange) -> Result<Option<sakshi_journal::ExchangeId>> {
        self.record.revalidated(exchange)
    }

    /// The exchange's URL. It is quicker than [`Shown::heads`], which masks every header.
    pub fn exchange_url(&self, exchange: &Exchange) -> Result<String> {
        let mut url = self.record.payload::<kind::Request>(&exchange.request)?.url;
        self.masker.url(&mut url, speaker_of(exchange.source));
        Ok(url)
    }

    pub fn body(&self, exchange: &Exchange, part: Part) -> Result<ShownContent> {
        let speaker = match part {
            Part::Request => speaker_of(exchange.source),
            Part::Response => Speaker::Target,
        };
        let is_redacted = self.is_redacted(|all| all.holds_body(exchange.id, part));
        Ok(self.content(self.record.body(exchange, part)?, speaker, is_redacted))
    }

    fn content(&self, mut content: Content, speaker: Speaker, is_redacted: bool) -> ShownContent {
        if is_redacted && content.stored_bytes() > 0 {
            content = self.record.loose_content(Mask::Redacted.to_string().into());
        }
        ShownContent::new(content, speaker, &self.masker)
    }

    /// A WebSocket message.
    pub fn message(&self, event: &Event) -> ShownContent {
        let Kind::Message {
            exchange,
            direction,
            ..
        } = event.kind
        else {
            return self.content(self.record.content(event), Speaker::Target, false);
        };
        let (part, speaker) = match direction {
            Direction::Received => (Part::Response, Speaker::Target),
            Direction::Sent if self.masker.is_operators_message(event.seq) => {
                (Part::Request, Speaker::Operator)
            }
            Direction::Sent => (Part::Request, Speaker::Client),
        };
        let is_redacted = self.is_redacted(|all| all.holds_body(exchange, part));
        self.content(self.record.content(event), speaker, is_redacted)
    }

    /// The request that a session keeps.
    pub fn session_request(&self, id: SessionId) -> Result<(RequestHead, ShownContent)> {
        let session = self.record.resend_session(id)?;
        self.unsent_request(session.head, session.body, session.from)
    }

    /// `from` is the exchange of which it is a copy.
    fn unsent_request(
        &self,
        mut head: RequestHead,
        body: Vec<u8>,
        from: Option<sakshi_journal::ExchangeId>,
    ) -> Result<(RequestHead, ShownContent)> {
        let is_redacted =
            from.is_some_and(|id| self.is_redacted(|all| all.holds_body(id, Part::Request)));
        let from = from.map(|id| self.exchange(id)).transpose()?;
        let speaker = from.map_or(Speaker::Client, |exchange| speaker_of(exchange.source));
        let body = self.record.loose_content(body).read_as(&head.headers);
        payloads::redact_request(&mut head, speaker, &self.masker);
        Ok((head, self.content(body, speaker, is_redacted)))
    }

    /// The lines of a `Snapshot` event.
    pub(crate) fn nodes(&self, snapshot: &Event) -> Result<Vec<Node>> {
        let unreadable = |error| {
            Error::Corrupt(format!(
                "snapshot {} cannot be read ({error})",
                snapshot.seq
            ))
        };
        let mut nodes: Vec<Node> =
            serde_json::from_slice(&self.record.whole_content(snapshot)?).map_err(unreadable)?;
        nodes.redact(&self.masker);
        Ok(nodes)
    }

    pub fn artifact(&self, id: ArtifactId) -> Result<Artifact> {
        Ok(self.shown_file(self.record.file(id)?))
    }

    /// The artifact that an `ArtifactOpened` event began, if it was ever closed.
    pub(crate) fn closed_artifact(&self, opened: &Event) -> Result<Option<Artifact>> {
        Ok(self
            .record
            .closed_file(opened)?
            .map(|file| self.shown_file(file)))
    }

    fn shown_file(&self, file: StoredFile) -> Artifact {
        Artifact {
            artifact_id: file.id,
            name: self.text(&file.label.name),
            media_type: file.label.media_type,
            size: file.content.stored_bytes(),
            purpose: file.purpose,
            created_at: file.created.to_string(),
        }
    }

    /// An artifact's content. In a screenshot, credentials are covered.
    pub fn artifact_content(&self, id: ArtifactId) -> Result<ShownContent> {
        let file = self.record.file(id)?;
        let mut content = file.content;
        if file.purpose == Purpose::Screenshot {
            content = content.holding(self.screenshot(id)?);
        }
        let is_redacted =
            file.purpose != Purpose::Screenshot && self.is_redacted(|all| all.holds_content(id.0));
        Ok(self.content(content, Speaker::Target, is_redacted))
    }

    /// The image that a screenshot's artifact holds, with credentials covered.
    pub fn screenshot(&self, id: ArtifactId) -> Result<Vec<u8>> {
        let file = self.record.file(id)?;
        let is_screenshot = file.purpose == Purpose::Screenshot;
        let image = is_screenshot
            .then(|| file.content.start(usize::MAX))
            .filter(|image| image.is_whole);
        let image =
            image.ok_or_else(|| Error::Corrupt(format!("{id} cannot be read as a screenshot")))?;
        self.stored_picture(id.0, image.bytes, file.label.layout)
    }

    /// A picture from elsewhere, such as a live tab's, with credentials covered.
    pub fn covered(&self, image: Vec<u8>, layout: &TextLayout) -> Result<Vec<u8>> {
        picture::covered(image, Some(layout), &self.masker)
    }

    /// The JPEG of a `Picture` event, with credentials covered.
    pub fn picture(&self, event: &Event) -> Result<Vec<u8>> {
        let layout = self.record.payload::<kind::Picture>(event)?;
        self.stored_picture(event.seq, self.record.whole_content(event)?, layout)
    }

    /// Without a layout nobody knows where a redacted text is, so all of the picture is covered.
    fn stored_picture(
        &self,
        seq: Seq,
        image: Vec<u8>,
        layout: Option<TextLayout>,
    ) -> Result<Vec<u8>> {
        if self.is_redacted(|all| all.holds_content(seq) || all.has_texts() && layout.is_none()) {
            return picture::blanked(image);
        }
        picture::covered(image, layout.as_ref(), &self.masker)
    }
}

fn speaker_of(source: Source) -> Speaker {
    match source {
        Source::Operator => Speaker::Operator,
        Source::Browser | Source::Client | Source::Replay | Source::Proxy => Speaker::Client,
    }
}
