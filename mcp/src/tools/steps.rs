//! Several tool calls in one.

use sakshi_journal::{Code, Failure, command::Effect};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{
    call::{Call, ToolError},
    reply::Reply,
    tool::{Tool, ToolResult},
};

const NAME: &str = "ogma_browser_steps";

#[derive(Deserialize, JsonSchema)]
struct Steps {
    #[schemars(length(max = 100))]
    steps: Vec<Step>,
}

#[derive(Deserialize, JsonSchema)]
struct Step {
    /// Like ogma_browser_fill_input.
    tool: String,
    arguments: Option<Map<String, Value>>,
}

pub(super) fn tools() -> Vec<Tool> {
    vec![Tool::new(
        NAME,
        Some(Effect::Acts),
        "Run tool calls in order until one fails, such as a whole form and then a snapshot. Each \
         is an action of its own.",
        steps,
    )]
}

async fn steps(mut call: Call, Steps { steps }: Steps) -> ToolResult {
    let whole_name = |step: &Step| {
        if step.tool.starts_with("ogma_") {
            step.tool.clone()
        } else {
            format!("ogma_browser_{}", step.tool.trim_start_matches("browser_"))
        }
    };
    if steps.is_empty() || steps.iter().any(|step| whole_name(step) == NAME) {
        return Err(call.refuse(Code::InvalidArgument.because(
            "`steps` needs at least one step, and none may be ogma_browser_steps itself.",
        )));
    }
    call.wait_for_earlier_calls().await;
    let mut results = Vec::new();
    let total = steps.len();
    for step in steps {
        let tool = whole_name(&step);
        match Box::pin(Call::dispatch(
            call.state.clone(),
            call.client,
            None,
            &tool,
            step.arguments.unwrap_or_default().into(),
        ))
        .await
        {
            Ok(reply) => results.push(json!({"tool": tool, "ok": true, "raw": reply.into_value()})),
            Err(ToolError {
                failure,
                mut fields,
            }) => {
                let done = results.len();
                let message = format!(
                    "Step {} of {total} ({tool}) failed; the {done} before it ran, and none after. \
                     {}",
                    done + 1,
                    failure.message
                );
                fields.extend([
                    ("completed".into(), done.into()),
                    ("steps".into(), results.into()),
                ]);
                return Err(ToolError {
                    failure: Failure { message, ..failure },
                    fields,
                });
            }
        }
    }
    Ok(Reply::of(json!({"completed": total, "steps": results})))
}
