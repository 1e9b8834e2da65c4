//! The viewer and its data as one HTML file. The data is inert JSON, in blocks: the viewer parses
//! the rows when it opens, and a block of details only when one of its rows is shown.

use std::io::Write;

use sakshi_journal::{Code, Failure, Seq, TraceId};
use sakshi_projections::Shown;
use serde::Serialize;
use serde_json::json;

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
    let cover = report.cover()?;
    let integrity = report.integrity(&mut |done, total| progress(Phase::Verifying, done, total))?;
    write(&page::opening(Mode::Report))?;
    write(&format!(
        "<script type=\"application/json\" id=\"cover\">{}</script>\n",
        script_safe_json(
            &json!({"cover": cover, "verdict": integrity, "overview": report.overview()?})
        )
    ))?;
    let mut block = Block::default();
    for row in report.rows()? {
        let row = row?;
        block.add(row.seq, &row, report.detail(row.seq)?);
        if block.rows.len() + block.details.len() >= BLOCK_BYTES {
            write(&std::mem::take(&mut block).into_html())?;
            progress(Phase::WritingReport, row.seq, shown.position());
        }
    }
    write(&block.into_html())?;
    write(&page::closing())
}

/// Some rows and their details, each as comma-separated JSON.
#[derive(Default)]
struct Block {
    rows: String,
    details: String,
}

impl Block {
    fn add(&mut self, seq: Seq, row: &impl Serialize, detail: Option<impl Serialize>) {
        let separator = |text: &str| if text.is_empty() { "" } else { ",\n" };
        self.rows
            .extend([separator(&self.rows), &script_safe_json(row)]);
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
