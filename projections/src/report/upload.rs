//! The fields and file names of a multipart body.

use std::fmt;

use sakshi_journal::model::Header;
use serde::Serialize;

use crate::{
    ShownContent,
    fields::{Field, Place, Syntax, file_name},
    query::clipped,
};

/// Of an upload, this much is read for its fields.
const UPLOAD_BYTES: usize = 64 << 20;

#[derive(Serialize)]
pub(crate) struct Upload {
    fields: Vec<UploadField>,
    /// There may be more fields.
    pub is_cut: bool,
}

#[derive(Serialize)]
struct UploadField {
    name: String,
    file_name: Option<String>,
    bytes: usize,
    value: Option<String>,
}

impl Upload {
    /// Absent unless the body is multipart. Each value is cut at `value_bytes`.
    pub fn of(headers: &[Header], content: &ShownContent, value_bytes: usize) -> Option<Self> {
        let label =
            Header::find(headers, "content-type").filter(|label| label.contains("multipart"))?;
        let bytes = content.bytes_from(0, UPLOAD_BYTES);
        let syntax @ Syntax::Multipart { .. } = Syntax::of(&label, &bytes)? else {
            return None;
        };
        let listed = |field: Field| UploadField {
            file_name: file_name(&bytes[field.start..field.range.start]),
            bytes: field.range.len(),
            value: (field.place != Place::File).then(|| clipped(field.value().into(), value_bytes)),
            name: field.name.into(),
        };
        Some(Self {
            fields: syntax.fields(&bytes).into_iter().map(listed).collect(),
            is_cut: content.stored_bytes() > UPLOAD_BYTES as u64,
        })
    }
}

/// One line for each field.
impl fmt::Display for Upload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for field in &self.fields {
            let UploadField { name, bytes, .. } = field;
            let file_name = field.file_name.as_deref().unwrap_or_default();
            match &field.value {
                Some(value) => writeln!(f, "{name:?} = {value:?}")?,
                None => writeln!(f, "{name:?} is the file {file_name:?}, of {bytes} bytes")?,
            }
        }
        Ok(())
    }
}
