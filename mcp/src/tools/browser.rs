//! Tabs, navigation, input, waits and dialogs.

use base64::{Engine, prelude::BASE64_STANDARD};
use sakshi_journal::{
    command::{
        Check, Click, CloseTab, DialogStatus, Drag, Fill, Focus, GetTabs, HandleDialog, Hover,
        LaunchBrowser, Navigate, NewTab, PressKey, Recover, Screenshot, Scroll, SelectOption,
        SelectTab, TypeText, WaitFor, WaitForPopup,
    },
    model::Detail,
};
use sakshi_projections::{Action, Result, Shown};

use crate::{action::action_fields, reply::Reply, tool::Tool};

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::command::<LaunchBrowser>(
            "Start the browser. Optional: the first navigation starts it too.",
        ),
        Tool::command::<GetTabs>(
            "List the open tabs of all contexts. Page tools use the active tab unless given a \
             tab_id.",
        ),
        Tool::command::<NewTab>("Open a tab and make it the active one."),
        Tool::command::<SelectTab>("Make a tab, and so its context, the active one."),
        Tool::command::<CloseTab>("Close a tab (default: the active one)."),
        Tool::command::<Navigate>(
            "Go to a URL, or back, forward or reload, and wait for the page. Returns its HTTP \
             status.",
        ),
        Tool::command_with::<Screenshot>(
            "A picture of the viewport, the full page or one element. To act, use a snapshot \
             instead.",
            screenshot,
        ),
        Tool::command::<Click>(
            "Click an element once it is visible, enabled, still and uncovered. Returns the \
             requests, dialog, popup or download that it caused.",
        ),
        Tool::command::<Fill>(
            "Replace the value of any field (text, date, range, rich text, code editor) and read it back.",
        ),
        Tool::command::<SelectOption>(
            "Choose options of a native <select>. For a custom dropdown, click it and then its \
             option.",
        ),
        Tool::command::<Check>("Set a checkbox, radio button or switch. It never toggles."),
        Tool::command::<PressKey>(
            "Press a key or shortcut, in the given element or else the focused one.",
        ),
        Tool::command::<TypeText>(
            "Type key by key without clearing, in the given element or else the focused one. For \
             autocompletes; otherwise fill_input is faster.",
        ),
        Tool::command::<Focus>("Focus an element, or select text."),
        Tool::command::<Hover>("Move the mouse onto an element."),
        Tool::command::<Scroll>(
            "Scroll the page, or an element's scrollable box, by a distance. With an element and \
             no distance, bring it into view.",
        ),
        Tool::command::<Drag>("Drag an element onto another, or by a distance."),
        Tool::command::<WaitFor>("Wait for a condition. Text is looked for in every frame."),
        Tool::command::<WaitForPopup>(
            "arm before the action that opens a popup, then wait for its tab_id. The popup does \
             not become the active tab.",
        ),
        Tool::command::<DialogStatus>(
            "The open alert, confirm, prompt or beforeunload dialog, or null.",
        ),
        Tool::command::<HandleDialog>(
            "Accept or dismiss the open dialog, if it is the expected one.",
        ),
        Tool::command::<Recover>(
            "Mend crashed or hung tabs. After relaunch_required, navigate or launch; contexts are \
             gone, and the evidence stays.",
        ),
    ]
}

fn screenshot(shown: &Shown, action: &Action) -> Result<Reply> {
    let mut caption = action_fields(shown, action)?;
    let Some(Detail::Screenshot {
        artifact_id,
        inline_id,
        ..
    }) = action.detail()
    else {
        return Ok(Reply::of(caption));
    };
    caption.shift_remove("inline_id");
    let id = inline_id.unwrap_or(*artifact_id);
    Ok(Reply::Image {
        caption: caption.into(),
        base64: BASE64_STANDARD.encode(shown.screenshot(id)?),
        media_type: shown.artifact(id)?.media_type,
    })
}
