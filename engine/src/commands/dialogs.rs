//! Reading and answering a page's alert, confirm, prompt and beforeunload dialogs.

use chromiumoxide::cdp::browser_protocol::page::HandleJavaScriptDialogParams;
use sakshi_journal::{
    Code, Failure,
    command::{DialogAnswer, DialogStatus, HandleDialog},
    model::Detail,
};
use tokio::time::timeout_at;

use super::{Call, HandlerResult};
use crate::{browser::cause::Phase, page::ELEMENT_WAIT_MS};

pub(super) fn dialog_status(call: &Call, DialogStatus { tab_id }: DialogStatus) -> HandlerResult {
    let dialog = call
        .page(Some(call.dialog_tab(tab_id)?), 0)?
        .with_tab(|tab| tab.dialog.clone())?;
    Ok(Some(Detail::DialogStatus { dialog }))
}

pub(super) async fn handle_dialog(call: &Call, arguments: HandleDialog) -> HandlerResult {
    // An action ends as soon as a dialog opens, so the wait for the tab's turn below is short.
    let page = call.page(Some(call.dialog_tab(arguments.tab_id)?), ELEMENT_WAIT_MS)?;
    let none = || Code::NoDialog.because(format!("No dialog is open in {}.", page.place.tab));
    let dialog = page.with_tab(|tab| tab.dialog.clone())?.ok_or_else(none)?;
    let shown = call.server.shown().await?.text(&dialog.message);
    if arguments
        .expected_type
        .is_some_and(|kind| kind != dialog.kind)
        || arguments
            .expected_message
            .is_some_and(|message| !shown.contains(&message))
    {
        return Err(Code::DialogMismatch.because(format!(
            "The open dialog is a {}: \"{shown}\".",
            dialog.kind
        )));
    }
    let page = call.take_turn(page).await?;
    let accept = arguments.action == DialogAnswer::Accept;
    page.set_phase(Phase::Dispatching);
    let closed_before = page.with_tab(|tab| tab.dialogs_closed)?;
    // Accepting "Leave this page?" lets the navigation go on, as part of this action.
    let resumed = accept && dialog.kind == "beforeunload";
    page.with_tab(|tab| {
        if let Some(activity) = tab.causes.acting() {
            activity.navigated = resumed;
        }
    })?;
    let answer = HandleJavaScriptDialogParams {
        accept,
        prompt_text: arguments.prompt_text.or(dialog.default_prompt.clone()),
    };
    page.session
        .send(answer)
        .await
        .map_err(|_| Code::NoDialog.because("The dialog closed before it was answered."))?;
    timeout_at(
        page.deadline,
        page.wait_until(|tab| (tab.dialogs_closed > closed_before).then_some(())),
    )
    .await
    .ok();
    page.until_interrupted(async {
        page.dispatch(async { Ok::<_, Failure>(()) }).await?;
        page.settle().await?;
        Ok(None)
    })
    .await?;
    Ok(Some(Detail::DialogHandled { handled: dialog }))
}
