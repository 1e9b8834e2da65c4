//! What the demo's agent does. Each line that it prints is made from the server's replies.

use std::fmt::Display;

use sakshi_journal::VariableId;
use sakshi_shop::{ADMIN, CLERK, Shop};
use serde_json::{Value, json};

use super::agent::{Agent, find_ref};
use crate::{
    error::Result,
    output::{escape_controls, print},
};

pub fn print_step(topic: &str, line: impl Display) -> Result {
    print(format!(
        "  {topic:<8} {}\n",
        escape_controls(&line.to_string())
    ))
}

/// What the agent leaves behind: a trace, and the artifact that holds its export.
pub struct Evidence {
    pub trace_id: String,
    pub export_id: String,
}

pub async fn run(
    agent: &Agent,
    shop: &Shop,
    admin: VariableId,
    clerk: VariableId,
) -> Result<Evidence> {
    let started = agent
        .call(
            "browser_trace_start",
            json!({"name": "Can the clerk read the admin's pages?"}),
        )
        .await?;
    let trace = text(&started["trace_id"]);
    let note = async |note: String| {
        agent
            .call(
                "browser_trace_note",
                json!({"trace_id": trace, "note": note}),
            )
            .await
    };

    let catalogue = sign_in(agent, shop, CLERK.user, clerk).await?;
    let added = click(agent, &catalogue, r#"button "Add Archival ink""#).await?;
    print_step(
        CLERK.user,
        format!("adds ink to the cart: {}", caused_writes(&added, shop)),
    )?;
    agent
        .call(
            "browser_wait_for",
            json!({"condition": "text_present", "target": "1 in the cart"}),
        )
        .await?;
    agent.snapshot().await?;
    let profile = agent
        .call("auth_capture_profile", json!({"name": CLERK.user}))
        .await?;
    note(
        "The clerk's menu has no link to the office. Next: whether its pages check the role."
            .into(),
    )
    .await?;

    let mut page = sign_in(agent, shop, ADMIN.user, admin).await?;
    let mut context = Value::Null;
    for link in ["Takings", "Customers"] {
        context = click(agent, &page, &format!("link \"{link}\"")).await?["context_id"].take();
        page = agent.snapshot().await?;
    }
    review(agent, context, &profile["profile_id"]).await?;

    let loaded = agent
        .call(
            "browser_network_delta",
            json!({"resource_types": ["Script"]}),
        )
        .await?;
    if let Some(blocked) = items(&loaded["entries"]).rfind(|entry| entry["blocked"] == true) {
        print_step(
            "scope",
            format!("blocked {}, a third party's script", text(&blocked["url"])),
        )?;
    }
    agent
        .call("browser_trace_stop", json!({"trace_id": trace}))
        .await?;
    let exported = agent
        .call("browser_trace_export", json!({"trace_id": trace}))
        .await?;
    Ok(Evidence {
        trace_id: trace.into(),
        export_id: text(&exported["artifact_id"]).into(),
    })
}

/// Tries all that the admin did as the clerk and as nobody, and records what that finds.
async fn review(agent: &Agent, admin_context: Value, clerk: &Value) -> Result {
    let asked =
        json!({"context_id": admin_context, "profile_ids": [clerk], "include_anonymous": true});
    let review = agent.call("authz_review", asked).await?;
    let counts = &review["counts"];
    print_step(
        "review",
        format!(
            "the admin's {} pages as the clerk and as nobody: {} exposed, {} protected, {} unclear",
            review["requests"], counts["exposed"], counts["protected"], counts["unclear"]
        ),
    )?;
    for row in items(&review["exposed"]) {
        let path = text(&row["path"]);
        let finding = json!({
            "title": format!("The clerk can read {path}"),
            "severity": "high",
            "description": "Only the admin is shown the link, but the page checks no role.",
            "evidence_ids": [row["ogma_history_id"]],
            "cwe": 862,
        });
        let id = agent.call("create_finding", finding).await?["finding_id"].take();
        let proof = text(&row["evidence"]["values"][0]);
        print_step(
            "FINDING",
            format!(
                "the clerk can read {path}, and got {proof} ({})",
                text(&row["ogma_history_id"])
            ),
        )?;
        let retest = agent
            .call("retest_finding", json!({"finding_id": id}))
            .await?;
        print_step(
            "retest",
            format!("{} is {}", text(&id), text(&retest["result"])),
        )?;
    }
    let changes = agent.call("list_changes", json!({})).await?;
    for change in items(&changes["changes"]) {
        let path = text(&change["url"])
            .splitn(4, '/')
            .last()
            .unwrap_or_default();
        print_step(
            "changes",
            format!(
                "to clean up: {} /{path} by {}",
                text(&change["method"]),
                text(&change["sent_as"])
            ),
        )?;
    }
    Ok(())
}

/// Signs in, in a context of the user's own, and returns a snapshot of where that leads.
async fn sign_in(agent: &Agent, shop: &Shop, user: &str, password: VariableId) -> Result<String> {
    agent
        .call("browser_context_create", json!({"name": user}))
        .await?;
    agent
        .call("browser_navigate", json!({"url": shop.url("/login")}))
        .await?;
    let form = agent.snapshot().await?;
    let name = find_ref(&form, r#"textbox "User""#)?;
    let secret = find_ref(&form, r#"textbox "Password""#)?;
    agent
        .call(
            "browser_fill_input",
            json!({"element_ref": name, "value": user}),
        )
        .await?;
    agent
        .call(
            "browser_fill_input",
            json!({"element_ref": secret, "value_env_var_id": password}),
        )
        .await?;
    let submitted = click(agent, &form, r#"button "Sign in""#).await?;
    print_step(
        user,
        format!(
            "signs in with a password that the agent never sees: {}",
            caused_writes(&submitted, shop)
        ),
    )?;
    agent.snapshot().await
}

async fn click(agent: &Agent, snapshot: &str, element: &str) -> Result<Value> {
    agent
        .call(
            "browser_click",
            json!({"element_ref": find_ref(snapshot, element)?}),
        )
        .await
}

/// The writes that an action caused.
fn caused_writes(action: &Value, shop: &Shop) -> String {
    let line = |request: &Value| {
        let path = text(&request["url"]).trim_start_matches(&shop.url(""));
        format!("{} {path} {}", text(&request["method"]), request["status"])
    };
    items(&action["requests"])
        .filter(|request| request["method"] != "GET")
        .map(line)
        .collect::<Vec<_>>()
        .join(", ")
}

fn items(list: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
