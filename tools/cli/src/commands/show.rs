//! `sakshi show`

use sakshi_journal::{ActionId, Code, Event, Kind, Seq};
use sakshi_mcp::rebuilt_reply;
use sakshi_projections::{Result as Found, Shown};
use serde_json::json;

use crate::{
    error::Result,
    output::{escape_controls, print},
    workspace::Workspace,
};

#[derive(clap::Args)]
pub struct Flags {
    /// An id such as act_12, snap_14 or http_31, or the number of an event
    id: String,
}

pub fn run(workspace: &Workspace, Flags { id }: Flags) -> Result {
    let text = describe(&workspace.read()?, &id.trim().to_lowercase())?;
    text.lines()
        .try_for_each(|line| print(escape_controls(line) + "\n"))
}

fn describe(shown: &Shown, id: &str) -> Found<String> {
    let unknown = || Code::NotFound.because(format!("The project has no {id}."));
    let number = id
        .rsplit('_')
        .next()
        .and_then(|number| number.parse::<Seq>().ok());
    let seq = number.ok_or_else(unknown)?;
    let entry = shown.timeline_entry(seq)?.ok_or_else(unknown)?;
    if id == seq.to_string() {
        return Ok(format!("{:#}", json!(entry)));
    }
    if let Ok(exchange) = id.parse() {
        return Ok(format!("{:#}", json!(shown.http_entry(exchange)?)));
    }
    if let Ok(snapshot) = id.parse() {
        return reply(shown, shown.snapshot(snapshot)?.action);
    }
    match id.parse() {
        Ok(action) => reply(shown, action),
        Err(_) if entry.id.as_deref() == Some(id) => Ok(format!("{:#}", json!(entry))),
        Err(_) => Err(unknown()),
    }
}

fn reply(shown: &Shown, action: ActionId) -> Found<String> {
    let reply = rebuilt_reply(shown, action)?;
    let Event { kind, format, .. } = shown.known(action.0)?;
    if let Kind::Command {
        parent: Some(parent),
        ..
    } = kind
    {
        eprintln!("note: this is a step of {parent}, and the agent was given only that reply");
    } else if format == sakshi_journal::FORMAT_VERSION {
        eprintln!(
            "note: this reply is rebuilt from the record, and masked with all that is known now"
        );
    } else {
        eprintln!(
            "note: this reply is rebuilt; the release that gave it may have worded it otherwise"
        );
    }
    Ok(reply)
}
