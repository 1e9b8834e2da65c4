//! `sakshi log`

use std::{
    io::{BufWriter, Write},
    time::Duration,
};

use sakshi_journal::{ActionId, ContextId, Seq, Time, TraceId};
use sakshi_projections::{Projector, TimelineEntry, TimelineFilter};
use serde_json::Value;

use crate::{
    output::{plain, unprintable},
    problem::Result,
    site::Site,
};

const FOLLOW_EVERY: Duration = Duration::from_millis(200);
const SHOWN_CHARS: usize = 200;

/// These are in the JSON form, and would drown a line.
const LEFT_OUT: [&str; 5] = ["headers", "protocol", "document", "initiator", "css"];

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

pub fn run(
    site: &Site,
    Flags {
        follow,
        since,
        until,
        kind,
        context,
        action,
        trace,
        contains,
        json,
    }: Flags,
) -> Result {
    let filter = TimelineFilter {
        since,
        until,
        kinds: kind.iter().map(|kind| kind.to_lowercase()).collect(),
        context,
        action,
        trace,
        contains,
    };
    let changed_at = || {
        std::fs::metadata(site.project.journal_file())
            .and_then(|file| file.modified())
            .ok()
    };
    let (mut printed, mut out) = (0, BufWriter::new(std::io::stdout().lock()));
    loop {
        // Opened anew each time, so that it follows a server that starts, crashes or restarts
        // meanwhile.
        let (seen, now) = (changed_at(), Projector::new(site.store()?, false).now()?);
        if printed == 0 && !now.view().has_key() {
            eprintln!("note: the data key is not at hand, so only the open envelopes are shown");
        }
        for entry in now.timeline(&filter, printed + 1..=Seq::MAX)? {
            let entry = entry?;
            writeln!(
                out,
                "{}",
                if json {
                    serde_json::json!(entry).to_string()
                } else {
                    line(&entry)
                }
            )
            .map_err(unprintable)?;
        }
        out.flush().map_err(unprintable)?;
        if !follow {
            return Ok(());
        }
        let was_quiet = std::mem::replace(&mut printed, now.view().position()) == printed;
        drop(now);
        std::thread::sleep(FOLLOW_EVERY);
        while was_quiet && changed_at() == seen {
            std::thread::sleep(FOLLOW_EVERY);
        }
    }
}

fn line(entry: &TimelineEntry) -> String {
    let mut line = format!(
        "{:>6} {} {:<17} {}",
        entry.seq,
        entry.time,
        entry.kind,
        entry.id.as_deref().unwrap_or_default()
    );
    let whole_url = entry.contents.get("url").is_some();
    let open = entry
        .open
        .iter()
        .filter(|(name, _)| !(whole_url && ["origin", "path"].contains(&name.as_str())));
    open.chain(entry.contents.as_object().into_iter().flatten())
        .for_each(|(name, value)| add_field(&mut line, name, value));
    plain(line.trim_end())
}

fn add_field(line: &mut String, name: &str, value: &Value) {
    let text = match value {
        _ if LEFT_OUT.contains(&name) => return,
        Value::Object(fields) => {
            return fields
                .iter()
                .for_each(|(name, value)| add_field(line, name, value));
        }
        Value::Array(items) if items.is_empty() => return,
        Value::String(text) if !text.is_empty() && !text.contains([' ', '"']) => text.clone(),
        other => other.to_string(),
    };
    let (shown, cut) = text
        .char_indices()
        .nth(SHOWN_CHARS)
        .map_or((&text[..], ""), |(end, _)| (&text[..end], "…"));
    line.extend([
        if line.ends_with(' ') { "" } else { " " },
        name,
        "=",
        shown,
        cut,
    ]);
}
