//! Console calls, uncaught errors and the browser's own complaints, as lines of text.

use std::time::Instant;

use sakshi_journal::{Kind, model::*};
use serde::Deserialize;
use serde_json::{Value, from_str};

use super::{
    Browser,
    cause::{Initiator, Stack},
    state::State,
};

/// A longer line is recorded as cut.
const MAX_LINE_BYTES: usize = 1 << 20;

/// A tab may log this much at once, and a tenth of it each second from then on. A line counts as
/// its length plus [`LINE_COST`].
const BURST: f64 = 40e6;
const LINE_COST: f64 = 2_000.0;

/// Keeps a page that logs without end from filling the disk.
#[derive(Default)]
pub(crate) struct Flood {
    spent: f64,
    at: Option<Instant>,
    dropped: u64,
}

impl Flood {
    pub(super) fn admits(&mut self, bytes: usize, browser: &Browser, place: Place) -> bool {
        let earned = self
            .at
            .replace(Instant::now())
            .map_or(0.0, |then| then.elapsed().as_secs_f64() * BURST / 10.0);
        self.spent = (self.spent - earned).max(0.0);
        // Once lines are being dropped, half the allowance must come back before any is kept again.
        if self.spent > if self.dropped > 0 { BURST / 2.0 } else { BURST } {
            self.dropped += 1;
            if self.dropped == 1 {
                browser.record(Kind::Cut {
                    place: Some(place),
                    what: "console line".into(),
                    count: 1,
                });
            }
            return false;
        }
        self.close(browser, place);
        self.spent += bytes as f64 + LINE_COST;
        true
    }

    /// Records how many lines were dropped after the first.
    pub(super) fn close(&mut self, browser: &Browser, place: Place) {
        if let count @ 1.. = std::mem::take(&mut self.dropped).saturating_sub(1) {
            browser.record(Kind::Cut {
                place: Some(place),
                what: "console line".into(),
                count,
            });
        }
    }
}

/// A console call, an exception's details or a log entry: their fields overlap.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Said {
    #[serde(rename = "type", alias = "level")]
    level: String,
    source: String,
    text: String,
    args: Vec<Shown>,
    exception: Option<Shown>,
    url: Option<String>,
    line_number: Option<i64>,
    column_number: Option<i64>,
    stack_trace: Option<Stack>,
    network_request_id: Option<String>,
    #[serde(alias = "entry")]
    exception_details: Option<Box<Said>>,
}

/// A page value, as the browser summarises it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Shown {
    #[serde(rename = "type")]
    kind: String,
    subtype: String,
    name: String,
    value: Option<Value>,
    description: Option<String>,
    preview: Option<Preview>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Preview {
    overflow: bool,
    properties: Vec<Shown>,
}

impl Shown {
    fn text(&self) -> String {
        match (&self.value, &self.preview, self.subtype.as_str()) {
            (Some(Value::String(text)), ..) => text.clone(),
            (Some(value), ..) => value.to_string(),
            (_, Some(preview), "" | "array") => {
                let is_array = self.subtype == "array";
                let member = |member: &Shown| {
                    // The browser shortens long strings, and half a secret could not be masked.
                    let text = Some(member.text())
                        .filter(|text| member.kind != "string" || !text.contains('…'))
                        .unwrap_or_else(|| "…".into());
                    if is_array {
                        text
                    } else {
                        format!("{}: {text}", member.name)
                    }
                };
                let members = preview
                    .properties
                    .iter()
                    .map(member)
                    .chain(preview.overflow.then(|| "…".into()))
                    .collect::<Vec<_>>()
                    .join(", ");
                if is_array {
                    format!("[{members}]")
                } else {
                    format!("{{{members}}}")
                }
            }
            (.., "null") => "null".into(),
            _ => self
                .description
                .clone()
                .unwrap_or_else(|| self.kind.clone()),
        }
    }
}

/// Joins a console call's arguments, filling in the first one's `%s`, `%d` and the like.
fn formatted(arguments: &[Shown]) -> String {
    let mut rest = arguments.iter().map(Shown::text);
    let (first, mut line) = (rest.next().unwrap_or_default(), String::new());
    let mut characters = first.chars().peekable();
    while let Some(character) = characters.next() {
        match (character == '%' && rest.len() > 0)
            .then(|| characters.next_if(|next| "sdifoOc".contains(*next)))
            .flatten()
        {
            Some('c') => _ = rest.next(),
            Some(_) => line.extend(rest.next()),
            None => line.push(character),
        }
    }
    rest.fold(line, |line, argument| line + " " + &argument)
}

impl Browser {
    pub(super) fn on_console(
        &self,
        state: &mut State,
        session: &str,
        method: &str,
        json: &str,
    ) -> serde_json::Result<()> {
        let mut said: Said = from_str(json)?;
        said = said.exception_details.take().map_or(said, |inner| *inner);
        // A worker's lines also come from its own session.
        if said.source == "worker"
            || ["endGroup", "clear", "profile", "profileEnd"].contains(&said.level.as_str())
        {
            return Ok(());
        }
        let of_request = said
            .network_request_id
            .as_ref()
            .and_then(|request| state.network.evidence_of(request));
        let Some(tab) = state.tab_of(session).filter(|tab| !tab.offline) else {
            return Ok(());
        };
        let mut text = match (method, &said.exception) {
            ("Runtime.consoleAPICalled", _) => formatted(&said.args),
            (_, Some(exception)) if said.text.starts_with("Uncaught (in promise)") => {
                format!("Uncaught (in promise) {}", exception.text())
            }
            (_, Some(exception)) => format!("Uncaught {}", exception.text()),
            _ => said.text,
        };
        let cut_bytes = text
            .drain(text.floor_char_boundary(MAX_LINE_BYTES)..)
            .as_str()
            .len() as u64;
        let level = match said.level.as_str() {
            "debug" | "verbose" | "trace" => Level::Debug,
            "info" => Level::Info,
            "warning" => Level::Warn,
            "error" | "assert" | "" => Level::Error,
            _ => Level::Log,
        };
        let top = said
            .stack_trace
            .as_ref()
            .and_then(|stack| stack.call_frames.first());
        let counted = |number: Option<i64>| {
            number.and_then(|number| u32::try_from(number.checked_add(1)?).ok())
        };
        let line = ConsoleLine {
            text,
            url: said
                .url
                .or(top.map(|top| top.url.clone()))
                .filter(|url| !url.is_empty())
                .unwrap_or_else(|| tab.url.clone()),
            line: counted(said.line_number.or(top.map(|top| top.line_number))),
            column: counted(said.column_number.or(top.map(|top| top.column_number))),
            cut_bytes,
        };
        if !tab
            .console_flood
            .admits(line.text.len() + line.url.len(), self, tab.place)
        {
            return Ok(());
        }
        let loader = tab.loader().to_owned();
        let initiator = Initiator::of(
            said.stack_trace.as_ref(),
            &loader,
            "console",
            &self.services.journal,
        );
        let evidence = of_request.unwrap_or_else(|| tab.causes.judge(&initiator, &[&loader]).0);
        self.record(
            Kind::Console {
                place: tab.place,
                level,
                evidence,
            }
            .sealing(&line),
        );
        Ok(())
    }
}
