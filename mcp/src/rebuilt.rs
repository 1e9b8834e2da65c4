//! The reply that an action was given, built again from the record.

use rmcp::model::CallToolResult;
use sakshi_journal::{ActionId, Code};
use sakshi_projections::{Result, Shown};

use crate::{call::command_reply, tools};

/// The text of the reply. It is the agent's own but for credentials that were learned since, which
/// are masked here, and for what another release worded differently.
pub fn rebuilt_reply(shown: &Shown, id: ActionId) -> Result<String> {
    let name = shown.action(id)?.command.tool();
    let no_reply = |why: &str| Code::NotFound.because(format!("{id} has no reply: {why}."));
    let outcome = shown
        .outcome_of(id)?
        .ok_or_else(|| no_reply("it has not ended"))?;
    let tool = tools::all().into_iter().find(|(_, tool)| tool.name == name);
    let builder = tool.and_then(|(_, tool)| tool.command_reply);
    let builder = builder.ok_or_else(|| no_reply("no tool makes such a command"))?;
    let reply = command_reply(&shown.up_to(outcome.seq), id, builder);
    let reply: CallToolResult =
        match reply.unwrap_or_else(|failure| Err(shown.failure(failure).into())) {
            Ok(reply) => reply.into(),
            Err(error) => error.into(),
        };
    let texts = reply.content.iter().filter_map(|block| block.as_text());
    Ok(texts.map(|block| block.text.as_str()).collect())
}
