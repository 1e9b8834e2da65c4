//! The handle through which every query reads: a view of the journal, and the masks that go with
//! it.

use std::{fmt::Display, ops::RangeInclusive, sync::Arc};

use parking_lot::Mutex;
use sakshi_journal::{model::Variable, *};
use serde::de::DeserializeOwned;

use crate::{List, Masker, State};

/// The result of a query.
pub type Answer<T> = std::result::Result<T, Failure>;

pub(crate) const ALL: RangeInclusive<Seq> = 0..=Seq::MAX;

/// Hands out [`Projection`]s of a journal that may be growing.
pub struct Projector {
    store: Arc<Store>,
    reveal: bool,
    /// The masker for the secrets up to a position, since building one takes milliseconds.
    masker: Mutex<(Option<Seq>, Arc<Masker>)>,
}

impl Projector {
    /// With `reveal`, cookie and token values show. Secret variables and typed passwords never do.
    pub fn new(store: Arc<Store>, reveal: bool) -> Self {
        Self {
            store,
            reveal,
            masker: Mutex::default(),
        }
    }

    pub fn now(&self) -> Answer<Projection> {
        self.at(Seq::MAX)
    }

    /// The journal, and the secrets known, as of `position`.
    pub fn at(&self, position: Seq) -> Answer<Projection> {
        let mut projection = Projection {
            view: self.store.view()?.at(position),
            masker: Arc::default(),
            reveal: self.reveal,
        };
        let newest = projection
            .view
            .list(List::Secrets.number(), ALL)?
            .next_back()
            .transpose()?;
        let mut cached = self.masker.lock();
        if cached.0 != newest && projection.view.has_key() {
            *cached = (newest, Arc::new(Masker::new(&projection.secrets()?)));
        }
        projection.masker = cached.1.clone();
        Ok(projection)
    }
}

/// The journal up to one position. Queries are its methods, and what they return is masked unless
/// they say otherwise.
#[derive(Clone)]
pub struct Projection {
    pub(crate) view: View,
    pub(crate) masker: Arc<Masker>,
    pub(crate) reveal: bool,
}

impl Projection {
    /// The true bytes, unmasked.
    pub fn view(&self) -> &View {
        &self.view
    }

    pub fn masker(&self) -> &Masker {
        &self.masker
    }

    pub fn reveals_credentials(&self) -> bool {
        self.reveal
    }

    pub fn mask(&self, text: &str) -> String {
        self.masker.text(text).into_owned()
    }

    /// What is open after the newest event, whatever this projection's position.
    pub fn state(&self) -> Answer<State> {
        serde_json::from_slice(self.view.state()).map_err(|error| {
            Error::Corrupt(format!("its projections cannot be read ({error})")).into()
        })
    }

    pub fn list(
        &self,
        list: List,
        range: RangeInclusive<Seq>,
    ) -> Answer<impl DoubleEndedIterator<Item = Answer<Event>> + use<>> {
        let view = self.view.clone();
        Ok(self
            .view
            .list(list.number(), range)?
            .map(move |seq| Ok(view.known(seq?)?)))
    }

    /// The events that continue, end or are tied to the one at `seq`.
    pub fn about(
        &self,
        seq: Seq,
    ) -> Answer<impl DoubleEndedIterator<Item = Answer<Event>> + use<>> {
        self.list(List::About(seq), ALL)
    }

    /// The newest event about `seq` of the wanted kind.
    pub fn last_about(&self, seq: Seq, wanted: impl Fn(&Kind) -> bool) -> Answer<Option<Event>> {
        self.about(seq)?
            .rfind(|event| event.as_ref().map_or(true, |event| wanted(&event.kind)))
            .transpose()
    }

    /// The event that introduced `id`, which must be of the wanted kind.
    pub fn introduced(
        &self,
        seq: Seq,
        id: impl Display,
        wanted: impl Fn(&Kind) -> bool,
    ) -> Answer<Event> {
        self.view
            .event(seq)?
            .filter(|event| wanted(&event.kind))
            .ok_or_else(|| not_found(id))
    }

    /// An event's payload, unmasked.
    pub fn payload<T: DeserializeOwned>(&self, event: &Event) -> Answer<T> {
        Ok(self.view.payload(event)?)
    }

    /// The payload of an event that seals one piece of text, masked.
    pub fn sealed_text(&self, event: &Event) -> Answer<String> {
        Ok(self.mask(&self.payload::<Option<String>>(event)?.unwrap_or_default()))
    }

    /// Every secret value known so far, unmasked.
    pub fn secrets(&self) -> Answer<Vec<String>> {
        let value = |event: Event| match event.kind {
            Kind::VariableSet { .. } => Ok(self.payload::<Variable>(&event)?.value),
            _ => self.payload(&event),
        };
        self.list(List::Secrets, ALL)?
            .map(|event| value(event?))
            .collect()
    }
}

pub(crate) fn not_found(id: impl Display) -> Failure {
    Code::NotFound.because(format!("This project has no {id}."))
}
