//! JSON documents that are written as the journal is read, so that an export's memory stays flat.

use std::{borrow::Cow, cell::RefCell, io::Write};

use sakshi_journal::Code;
use schemars::JsonSchema;
use serde::{
    Serialize, Serializer,
    ser::{Error as _, SerializeSeq},
};

use crate::Result;

/// An array with an item for some of its sources. It can be written once.
pub struct Streamed<'a, T>(RefCell<Box<dyn Iterator<Item = Result<T>> + 'a>>);

impl<'a, T> Streamed<'a, T> {
    pub fn of<E>(
        sources: impl Iterator<Item = Result<E>> + 'a,
        item: impl Fn(E) -> Result<Option<T>> + 'a,
    ) -> Self {
        Self(RefCell::new(Box::new(sources.filter_map(move |source| {
            source.and_then(&item).transpose()
        }))))
    }
}

impl<T: Serialize> Serialize for Streamed<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut array = serializer.serialize_seq(None)?;
        for item in &mut *self.0.borrow_mut() {
            array.serialize_element(&item.map_err(|failure| S::Error::custom(failure.message))?)?;
        }
        array.end()
    }
}

impl<T: JsonSchema> JsonSchema for Streamed<'_, T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        Vec::<T>::schema_name()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        Vec::<T>::json_schema(generator)
    }
}

/// `what` names the document in an error.
pub fn write_document(what: &str, document: &impl Serialize, mut out: impl Write) -> Result<()> {
    let written = serde_json::to_writer_pretty(&mut out, document)
        .map_err(std::io::Error::from)
        .and_then(|()| writeln!(out))
        .and_then(|()| out.flush());
    written.map_err(|error| {
        let cause = error.to_string();
        Code::JournalUnavailable
            .because(format!(
                "The {what} could not be written: {}.",
                cause.trim_end_matches('.')
            ))
            .then("Check the disk and `sakshi verify`, and export again.")
    })
}
