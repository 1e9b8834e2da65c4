//! Console calls, uncaught errors and the browser's own complaints, as lines of text.

use sakshi_journal::{
    kind,
    model::{ConsoleLine, Level},
};
use serde::Deserialize;
use serde_json::{Value, from_str};

use super::{
    Browser,
    initiator::{Initiator, Stack},
    state::State,
};

/// A longer line is recorded as cut.
const MAX_LINE_BYTES: usize = 1 << 20;

/// A console call, an exception's details or a log entry: their fields overlap.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ConsoleEvent {
    #[serde(rename = "type", alias = "level")]
    level: String,
    source: String,
    text: String,
    args: Vec<ConsoleValue>,
    exception: Option<ConsoleValue>,
    url: Option<String>,
    line_number: Option<i64>,
    column_number: Option<i64>,
    stack_trace: Option<Stack>,
    network_request_id: Option<String>,
    #[serde(alias = "entry")]
    exception_details: Option<Box<ConsoleEvent>>,
}

/// A page value, as the browser summarises it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ConsoleValue {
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
    properties: Vec<ConsoleValue>,
}

impl ConsoleValue {
    fn text(&self) -> String {
        match (&self.value, &self.preview, self.subtype.as_str()) {
            (Some(Value::String(text)), ..) => text.clone(),
            (Some(value), ..) => value.to_string(),
            (_, Some(preview), "" | "array") => {
                let is_array = self.subtype == "array";
                let member = |member: &ConsoleValue| {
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
fn formatted(arguments: &[ConsoleValue]) -> String {
    let mut rest = arguments.iter().map(ConsoleValue::text);
    let first = rest.next().unwrap_or_default();
    let mut line = String::new();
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
        let mut event: ConsoleEvent = from_str(json)?;
        event = event.exception_details.take().map_or(event, |inner| *inner);
        // A worker's lines also come from its own session.
        if event.source == "worker"
            || ["endGroup", "clear", "profile", "profileEnd"].contains(&event.level.as_str())
        {
            return Ok(());
        }
        let of_request = event
            .network_request_id
            .as_ref()
            .and_then(|request| state.network.evidence_of(request));
        let Some(tab) = state.tab_of(session).filter(|tab| !tab.offline) else {
            return Ok(());
        };
        let mut text = match (method, &event.exception) {
            ("Runtime.consoleAPICalled", _) => formatted(&event.args),
            (_, Some(exception)) if event.text.starts_with("Uncaught (in promise)") => {
                format!("Uncaught (in promise) {}", exception.text())
            }
            (_, Some(exception)) => format!("Uncaught {}", exception.text()),
            _ => event.text,
        };
        let cut_bytes = text
            .drain(text.floor_char_boundary(MAX_LINE_BYTES)..)
            .as_str()
            .len() as u64;
        let level = match event.level.as_str() {
            "debug" | "verbose" | "trace" => Level::Debug,
            "info" => Level::Info,
            "warning" => Level::Warn,
            "error" | "assert" | "" => Level::Error,
            _ => Level::Log,
        };
        let top = event
            .stack_trace
            .as_ref()
            .and_then(|stack| stack.call_frames.first());
        let counted = |number: Option<i64>| {
            number.and_then(|number| u32::try_from(number.checked_add(1)?).ok())
        };
        let line = ConsoleLine {
            text,
            url: event
                .url
                .or(top.map(|top| top.url.clone()))
                .filter(|url| !url.is_empty())
                .unwrap_or_else(|| tab.url.clone()),
            line: counted(event.line_number.or(top.map(|top| top.line_number))),
            column: counted(event.column_number.or(top.map(|top| top.column_number))),
            cut_bytes,
        };
        if !tab
            .console_limiter
            .admits(line.text.len() + line.url.len(), self, tab.place)
        {
            return Ok(());
        }
        let loader = tab.loader().to_owned();
        let initiator = Initiator::of(
            event.stack_trace.as_ref(),
            &loader,
            "console",
            &self.recorder.journal,
        );
        let evidence =
            of_request.unwrap_or_else(|| tab.causes.evidence_for(&initiator, &[&loader]).0);
        self.record(
            kind::Console {
                place: tab.place,
                level,
                evidence,
            }
            .sealing(&line),
        );
        Ok(())
    }
}
