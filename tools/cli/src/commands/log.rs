//! `sakshi log`

use std::{
    io::{BufWriter, Write},
    time::Duration,
};

use sakshi_engine::control::RecordExport;
use sakshi_journal::{ActionId, ContextId, Error, Seq, Time, TraceId, model::ExportFormat};
use sakshi_projections::{Disclosure, Redactor, TimelineEntry, TimelineFilter};
use serde_json::Value;

use crate::{
    error::Result,
    output::{escape_controls, stdout_error},
    workspace::Workspace,
};

const POLL_INTERVAL: Duration = Duration::from_millis(200);
const MAX_VALUE_CHARS: usize = 200;

/// These would make a line too long to read.
const JSON_ONLY_FIELDS: [&str; 5] = ["headers", "protocol", "document", "initiator", "css"];

#[derive(clap::Args)]
pub struct Flags {
    /// Keep printing events as they are recorded
    #[arg(long, short)]
    follow: bool,
    /// From this time on: RFC 3339, or a date (UTC)
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Time>,
    /// Up to this time
    #[arg(long, value_name = "TIME", value_parser = end_time)]
    until: Option<Time>,
    /// Only these kinds of event, such as command, outcome, request, console
    #[arg(long, value_delimiter = ',')]
    kind: Vec<String>,
    /// Only this identity's events
    #[arg(long, value_name = "ID")]
    context: Option<ContextId>,
    /// Only this action, and what is tied to it
    #[arg(long, value_name = "ID")]
    action: Option<ActionId>,
    /// Only this trace's range
    #[arg(long, value_name = "ID")]
    trace: Option<TraceId>,
    /// Only events that hold this text, bodies excepted
    #[arg(long, value_name = "TEXT")]
    contains: Option<String>,
    /// Show passwords, secrets, cookies and tokens; the journal records that you did
    #[arg(long)]
    unmasked: bool,
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
}

fn end_time(text: &str) -> std::result::Result<Time, String> {
    TimelineFilter::end_time(text).map_err(|failure| failure.to_string())
}

fn time(text: &str) -> std::result::Result<Time, String> {
    TimelineFilter::time(text).map_err(|failure| failure.to_string())
}

pub async fn run(workspace: &Workspace, flags: Flags) -> Result {
    let filter = TimelineFilter {
        newest_first: false,
        since: flags.since,
        until: flags.until,
        kinds: flags.kind.iter().map(|kind| kind.to_lowercase()).collect(),
        context: flags.context,
        action: flags.action,
        trace: flags.trace,
        contains: flags.contains,
    };
    let store = workspace.store()?;
    if flags.unmasked {
        workspace.check_unsealed(&store)?;
        let position = store.view()?.position();
        let export = RecordExport {
            finding: None,
            trace: flags.trace,
            format: ExportFormat::Log,
            position,
            revealed: true,
            unmasked: true,
            sha256: None,
        };
        workspace.write_if_own(store.clone(), export).await?;
        eprintln!("note: {}", Disclosure::Unmasked.statement());
    }
    let redactor = Redactor::new(store, Disclosure::new(false, flags.unmasked));
    let mut out = BufWriter::new(std::io::stdout().lock());
    let mut printed_up_to = 0;
    loop {
        let modified = workspace.journal_modified();
        let shown = redactor.now()?.for_export()?;
        if printed_up_to == 0 && !shown.has_key() {
            eprintln!("note: the data key is not at hand, so only the open envelopes are shown");
        }
        shown.timeline(&filter, printed_up_to + 1..=Seq::MAX, |entry| {
            let line = if flags.json {
                serde_json::json!(entry).to_string()
            } else {
                text_line(&entry)
            };
            writeln!(out, "{line}")
                .map(std::ops::ControlFlow::Continue)
                .map_err(stdout_error)
        })?;
        out.flush().map_err(stdout_error)?;
        if let Some(breach) = shown.damage() {
            return Err(Error::Damaged(breach.clone()).into());
        }
        if !flags.follow {
            return Ok(());
        }
        let had_no_new_events = shown.position() == printed_up_to;
        printed_up_to = shown.position();
        drop(shown);
        std::thread::sleep(POLL_INTERVAL);
        while had_no_new_events && workspace.journal_modified() == modified {
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}

fn text_line(entry: &TimelineEntry) -> String {
    let id = entry.id.as_deref().unwrap_or_default();
    let mut line = format!("{:>6} {} {:<17} {id}", entry.seq, entry.time, entry.kind);
    let has_url = entry.contents.get("url").is_some();
    for (name, value) in &entry.open {
        let repeats_url = has_url && ["origin", "path"].contains(&name.as_str());
        if !repeats_url {
            add_field(&mut line, name, value);
        }
    }
    for (name, value) in entry.contents.as_object().into_iter().flatten() {
        add_field(&mut line, name, value);
    }
    escape_controls(line.trim_end())
}

fn add_field(line: &mut String, name: &str, value: &Value) {
    let text = match value {
        _ if JSON_ONLY_FIELDS.contains(&name) => return,
        Value::Object(fields) => {
            for (name, value) in fields {
                add_field(line, name, value);
            }
            return;
        }
        Value::Array(items) if items.is_empty() => return,
        Value::String(text) if !text.is_empty() && !text.contains([' ', '"']) => text.clone(),
        other => other.to_string(),
    };
    if !line.ends_with(' ') {
        line.push(' ');
    }
    match text.char_indices().nth(MAX_VALUE_CHARS) {
        Some((end, _)) => line.extend([name, "=", &text[..end], "…"]),
        None => line.extend([name, "=", &text]),
    }
}
