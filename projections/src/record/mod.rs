//! The true handle on the journal. Whatever it gives may hold credentials, so it is for the engine
//! and for verdicts. What people and agents see comes from [`crate::Shown`].

mod charset;
mod content;
mod envelopes;
mod exchange;
mod project;

use std::ops::Deref;

pub use content::Content;
pub(crate) use content::{BodyFormat, MAX_DECODED_BYTES};
pub(crate) use envelopes::ALL;
pub use envelopes::Envelopes;
pub use exchange::{Exchange, ExchangeState, FetchFate, Heads};
pub use project::{Action, NamedVariable, ResendSession, StoredFile};
use sakshi_journal::{Event, HasPayload, Seq, Store, model::ScopeRules};

use crate::Result;

/// The journal up to one position, unmasked. While one lives, the store cannot reuse its pages.
#[derive(Clone)]
pub struct Record(Envelopes);

impl Deref for Record {
    type Target = Envelopes;

    fn deref(&self) -> &Envelopes {
        &self.0
    }
}

impl Record {
    /// The journal as it stands now.
    pub fn of(store: &Store) -> Result<Self> {
        Ok(Self(Envelopes {
            view: store.view()?,
        }))
    }

    /// The journal as it stood at an earlier position.
    pub fn at(&self, position: Seq) -> Self {
        Self(Envelopes {
            view: self.view.at(position),
        })
    }

    pub fn payload<K: HasPayload>(&self, event: &Event) -> Result<K::Payload> {
        Ok(self.view.payload::<K>(event)?)
    }

    pub(crate) fn payload_json(&self, event: &Event) -> Result<String> {
        Ok(self.view.payload_json(event)?)
    }

    /// The path of an event's URL, if it has one and that can be read.
    pub fn path(&self, event: &Event) -> Result<Option<String>> {
        Ok(self.view.path(event)?)
    }

    /// The rules of a `Started` event.
    pub fn scope(&self, start: &Event) -> Result<ScopeRules> {
        Ok(self.view.scope(start)?)
    }

    /// An event's own content, such as a WebSocket message.
    pub fn content(&self, event: &Event) -> Content {
        self.content_of(vec![(event.seq, event.size)], BodyFormat::default())
    }

    pub(crate) fn whole_content(&self, event: &Event) -> Result<Vec<u8>> {
        Ok(self.view.content(event)?)
    }

    /// `pieces` are the events that hold the bytes, each with its length.
    pub(crate) fn content_of(&self, pieces: Vec<(Seq, u64)>, format: BodyFormat) -> Content {
        Content::new(&self.view, pieces, format)
    }

    /// Bytes that are not in the journal as content.
    pub(crate) fn loose_content(&self, bytes: Vec<u8>) -> Content {
        self.content_of(Vec::new(), BodyFormat::default())
            .holding(bytes)
    }
}
