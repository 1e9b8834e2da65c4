//! A page's forms, source and scripts.

use sakshi_journal::{command::*, model::Detail};
use sakshi_projections::{Action, Answer, Projection};

use crate::{
    reply::{Reply, action_fields, detail, sliced},
    tool::Tool,
};

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::command_with::<GetForms>(
            "The page's forms with their fields, hidden ones included.",
            with_page_data,
        ),
        Tool::command_with::<GetSource>(
            "The live DOM of the page or of one element as HTML, in pages.",
            source,
        ),
        Tool::command_with::<ExecuteJs>(
            "Run JavaScript in the page and return its result as JSON. Needs --allow-scripts.",
            with_page_data,
        ),
    ]
}

fn with_page_data(now: &Projection, action: &Action) -> Answer<Reply> {
    let mut fields = action_fields(now, action)?;
    fields.extend(match detail(action) {
        Some(Detail::Forms { forms }) => {
            Some(("forms".into(), now.masker().foreign_json(forms.clone())))
        }
        Some(Detail::Evaluated { result }) => {
            Some(("result".into(), now.masker().foreign_json(result.clone())))
        }
        _ => None,
    });
    Ok(Reply::of(fields))
}

fn source(now: &Projection, action: &Action) -> Answer<Reply> {
    let fields = action_fields(now, action)?;
    Ok(match (&action.command, detail(action)) {
        (Command::GetSource(asked), Some(Detail::Source { html })) => sliced(
            &now.text_content(html.clone()),
            "html",
            asked.offset,
            asked.length,
            fields,
        ),
        _ => Reply::of(fields),
    })
}
