//! A page's forms, source and scripts.

use sakshi_journal::command::{Command, Emulate, ExecuteJs, GetForms, GetSource};
use sakshi_projections::{Action, Result, Shown};

use crate::{
    action::action_fields,
    reply::{Reply, sliced},
    tool::Tool,
};

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::command::<GetForms>("The page's forms with their fields, hidden ones included."),
        Tool::command_with::<GetSource>(
            "The live DOM of the page or of one element as HTML, in pages.",
            source,
        ),
        Tool::command::<Emulate>(
            "Set the device of a context (default: the active one), for all its tabs.",
        ),
        Tool::command::<ExecuteJs>(
            "Run JavaScript in the page and return its result as JSON. Needs --allow-scripts.",
        ),
    ]
}

fn source(shown: &Shown, action: &Action) -> Result<Reply> {
    let fields = action_fields(shown, action)?;
    Ok(match (&action.command, shown.page_source(action.id)?) {
        (Command::GetSource(asked), Some(html)) => {
            sliced(&html, "html", asked.offset, asked.length, fields)
        }
        _ => Reply::of(fields),
    })
}
