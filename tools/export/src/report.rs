//! The viewer and its data as one HTML file. The data is inert JSON, in blocks: the viewer parses
//! the rows when it opens, and a block of details only when one of its rows is shown.

use std::{collections::BTreeMap, io::Write};

use sakshi_journal::{Code, Failure, TraceId};
use sakshi_projections::{Shown, report::Row};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::{
    Phase, Progress,
    page::{self, Mode},
};

/// A block ends once it has this many bytes, so memory does not grow with the journal.
const BLOCK_BYTES: usize = 256 << 10;

/// Writes the report of a trace, or of the whole project.
///
/// The same position gives the same bytes, provided that it is signed already: the report says
/// which events are signed, and a checkpoint can still be added for the last event.
pub fn write_report(
    shown: &Shown,
    trace: Option<TraceId>,
    out: &mut dyn Write,
    progress: Progress,
) -> Result<(), Failure> {
    let shown = &shown.for_export()?;
    let report = shown.report(trace)?;
    let mut write = |text: &str| {
        out.write_all(text.as_bytes()).map_err(|cause| {
            Code::Internal
                .because(format!("The report cannot be written: {cause}."))
                .then("Check the disk, and write it again.")
        })
    };
    let mut cover = report.cover()?;
    let integrity = report.integrity(&mut |done, total| progress(Phase::Verifying, done, total))?;
    write(&page::opening(Mode::Report))?;
    let mut selection = shown.has_key().then(|| report.selection()).transpose()?;
    let mut block = Block::default();
    let overview = report.overview_and_rows(|row| {
        let seq = row.event.seq;
        let is_detailed = selection
            .as_mut()
            .is_some_and(|kept| kept.admits(&row.event));
        block.add(
            row,
            if is_detailed {
                report.detail(seq)?
            } else {
                None
            },
        );
        if block.rows.len() + block.details.len() >= BLOCK_BYTES {
            write(&std::mem::take(&mut block).into_html())?;
            progress(Phase::WritingReport, seq, shown.position());
        }
        Ok(())
    })?;
    write(&block.into_html())?;
    cover["left_out"] = json!(selection.map(|selection| selection.left_out));
    write(&format!(
        "<script type=\"application/json\" id=\"cover\">{}</script>\n",
        script_safe_json(&json!({"cover": cover, "verdict": integrity, "overview": overview}))
    ))?;
    write(&page::closing())
}

/// Some rows and their details, each as comma-separated JSON. A row has only the fields in which it
/// differs from the one before, with null for those that it lacks.
#[derive(Default)]
struct Block {
    rows: String,
    details: String,
    last_row: Map<String, Value>,
}

impl Block {
    fn add(&mut self, Row { event, fields }: Row, detail: Option<Value>) {
        let seq = event.seq;
        let changed = fields
            .iter()
            .filter(|(name, value)| self.last_row.get(*name) != Some(value));
        let lacking = self
            .last_row
            .keys()
            .filter(|name| !fields.contains_key(*name));
        let row: BTreeMap<_, _> = changed
            .chain(lacking.map(|name| (name, &Value::Null)))
            .collect();
        let separator = |text: &str| if text.is_empty() { "" } else { ",\n" };
        self.rows
            .extend([separator(&self.rows), &script_safe_json(&row)]);
        self.last_row = fields;
        if let Some(detail) = detail {
            self.details.extend([
                separator(&self.details),
                &format!("\"{seq}\":"),
                &script_safe_json(&detail),
            ]);
        }
    }

    fn into_html(self) -> String {
        format!(
            "<script type=\"application/json\" class=\"rows\">[{}]</script>\n\
             <script type=\"application/json\">{{{}}}</script>\n",
            self.rows, self.details
        )
    }
}

/// JSON that cannot end the element that holds it, or open a comment there.
fn script_safe_json(value: &impl Serialize) -> String {
    serde_json::to_string(value)
        .unwrap_or_else(|_| "null".into())
        .replace('<', "\\u003c")
}
