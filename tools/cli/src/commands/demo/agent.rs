//! An MCP client of a child `sakshi serve`, which knows no more than any agent would.

use std::process::Stdio;

use rmcp::{
    RoleClient, ServiceExt,
    model::{CallToolRequestParams, CallToolResult},
    service::RunningService,
};
use serde_json::{Value, json};
use tokio::process::{Child, Command};

use super::cannot_run;
use crate::error::{CliError, Result};

pub struct Agent {
    server: Child,
    client: RunningService<RoleClient, ()>,
}

impl Agent {
    pub async fn start(mut server: Command) -> Result<Self> {
        let mut server = server
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(cannot_run)?;
        let pipes = server
            .stdout
            .take()
            .zip(server.stdin.take())
            .ok_or_else(|| cannot_run("it has no pipes"))?;
        Ok(Self {
            client: ().serve(pipes).await.map_err(cannot_run)?,
            server,
        })
    }

    /// Closes the server's stdin, upon which it signs the journal and exits.
    pub async fn stop(mut self) {
        self.client.cancel().await.ok();
        self.server.wait().await.ok();
    }

    /// Calls `ogma_{tool}`, and returns its fields.
    pub async fn call(&self, tool: &str, arguments: Value) -> Result<Value> {
        Ok(self
            .call_raw(tool, arguments)
            .await?
            .structured_content
            .unwrap_or_default()["raw"]
            .take())
    }

    pub async fn snapshot(&self) -> Result<String> {
        let blocks = self.call_raw("browser_snapshot", json!({})).await?.content;
        Ok(blocks
            .iter()
            .filter_map(|block| Some(block.as_text()?.text.as_str()))
            .collect())
    }

    async fn call_raw(&self, tool: &str, arguments: Value) -> Result<CallToolResult> {
        let call = CallToolRequestParams::new(format!("ogma_{tool}"))
            .with_arguments(arguments.as_object().cloned().unwrap_or_default());
        let result = self.client.call_tool(call).await.map_err(cannot_run)?;
        if result.is_error != Some(true) {
            return Ok(result);
        }
        let error = result.structured_content.unwrap_or_default()["error"].take();
        let text = |field: &str| error[field].as_str().unwrap_or_default();
        Err(CliError::failed(
            format!("ogma_{tool} failed: {}", text("message")),
            text("next"),
        ))
    }
}

/// The ref on the snapshot's line for an element, such as `button "Sign in"`.
pub fn find_ref<'a>(snapshot: &'a str, element: &str) -> Result<&'a str> {
    let mut lines = snapshot
        .lines()
        .filter_map(|line| line.trim_start().split_once(' '));
    lines
        .find(|(_, rest)| rest.starts_with(element))
        .map(|(element_ref, _)| element_ref)
        .ok_or_else(|| {
            CliError::failed(
                format!("The shop's page has no {element}."),
                "`sakshi log` shows what the browser did.",
            )
        })
}
