//! `sakshi demo`

mod agent;
mod scenario;

use std::{path::PathBuf, process::Stdio};

use sakshi_engine::control::SetVariable;
use sakshi_journal::{Project, Time, VariableId, model::Variable};
use sakshi_shop::{ADMIN, CLERK, CUSTOMERS, Login, Shop};
use tokio::process::Command;

use self::{agent::Agent, scenario::Evidence};
use crate::{
    error::{CliError, Result},
    output::print,
    signals::stop_signal,
    workspace::Workspace,
};

#[derive(clap::Args)]
pub struct Flags {
    /// Only serve the sample shop, for your own agent to test
    #[arg(long)]
    shop_only: bool,
    /// The shop's port on loopback [default: a free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Show the browser's window
    #[arg(long, conflicts_with = "shop_only")]
    headed: bool,
    /// Which Chrome, Chromium or Edge to run
    #[arg(long, env = "SAKSHI_BROWSER", value_name = "PATH")]
    browser: Option<PathBuf>,
}

pub async fn run(workspace: Workspace, flags: Flags) -> Result {
    let Flags {
        shop_only,
        port,
        headed,
        browser,
    } = flags;
    let shop = Shop::open(port.unwrap_or(0)).await.map_err(|cause| {
        CliError::failed(
            format!("The sample shop cannot listen: {cause}."),
            "Choose another --port, or give none.",
        )
    })?;
    if shop_only {
        return serve_shop(&shop).await;
    }
    sakshi_engine::find_browser(browser.as_deref())?;
    let workspace = if workspace.project_was_named && !holds_other_work(&workspace)? {
        workspace
    } else {
        fresh_project(workspace)?
    };
    print(format!(
        "A scripted agent tests the sample shop at {}, over MCP.\n\n",
        shop.url("")
    ))?;
    let admin = store_password(&workspace, &shop, ADMIN).await?;
    let clerk = store_password(&workspace, &shop, CLERK).await?;

    let scope = shop.address().to_string();
    let mut server = sakshi_command(
        &workspace,
        &["serve", "--allow-send-requests", "--scope", &scope],
    )?;
    server
        .args(headed.then_some("--headed"))
        .envs(browser.map(|path| ("SAKSHI_BROWSER", path)));
    let agent = Agent::start(server).await?;
    let evidence = scenario::run(&agent, &shop, admin, clerk).await;
    agent.stop().await;
    export_evidence(&workspace, evidence?).await
}

/// Exports and verifies the trace with the commands that an operator would use.
async fn export_evidence(workspace: &Workspace, evidence: Evidence) -> Result {
    let Evidence {
        trace_id,
        export_id,
    } = &evidence;
    let folder = workspace
        .project
        .folder()
        .join(format!("evidence-{trace_id}"));
    std::fs::create_dir_all(&folder).map_err(CliError::file(&folder))?;
    let path = |name: &str| folder.join(name).display().to_string();
    let sakshi = async |arguments: &[&str]| run_subcommand(workspace, arguments).await;

    sakshi(&["files", "get", export_id, "--out", &path("trace.json")]).await?;
    let verified = sakshi(&["verify", "--json"]).await?;
    let verdict: serde_json::Value = serde_json::from_slice(&verified).unwrap_or_default();
    let events = &verdict["events"];
    scenario::print_step(
        "verify",
        format!("the journal's {events} events are intact and signed"),
    )?;
    sakshi(&["report", "--trace", trace_id, "--out", &path("report.html")]).await?;
    sakshi(&["export", "sarif", "--out", &path("findings.sarif")]).await?;
    let bundle = path("bundle.zip");
    sakshi(&["export", "bundle", "--trace", trace_id, "--out", &bundle]).await?;
    sakshi(&["verify", &bundle]).await?;
    scenario::print_step("bundle", "signed, and verified on its own")?;
    print(format!(
        "\nThe evidence is in {}\n  \
         report.html     open this in a browser\n  \
         trace.json      the trace, for programs\n  \
         bundle.zip      both, with the traffic as HAR, signed for an auditor\n  \
         findings.sarif  the finding, for an issue tracker\n\n\
         Next: sakshi log --project '{}'\n      \
         sakshi demo --shop-only    to try your own agent on the shop\n",
        folder.display(),
        workspace.project.folder().display()
    ))
}

async fn serve_shop(shop: &Shop) -> Result {
    let stop = stop_signal();
    let logins = [ADMIN, CLERK]
        .map(|Login { user, password }| format!("  user {user}, password {password}\n"));
    print(format!(
        "The sample shop is at {}\n{}\n\
         Give your agent this server: sakshi serve --allow-send-requests --scope {}\n\
         Ask it whether the clerk can read the admin's pages. It should find {CUSTOMERS}.\n\
         Ctrl-C stops the shop.\n",
        shop.url("/"),
        logins.concat(),
        shop.address()
    ))?;
    stop.await;
    Ok(())
}

/// Events cannot be removed from a journal, and `SAKSHI_PROJECT` may name a real engagement.
fn holds_other_work(workspace: &Workspace) -> Result<bool> {
    if !workspace.has_journal() {
        return Ok(false);
    }
    let other = workspace
        .read()?
        .variables()?
        .iter()
        .all(|known| known["name"] != password_name(ADMIN));
    if other {
        eprintln!(
            "note: {} holds other work, so the demo uses a project of its own",
            workspace.project.folder().display()
        );
    }
    Ok(other)
}

fn password_name(login: Login) -> String {
    format!("DEMO_{}_PASSWORD", login.user.to_uppercase())
}

/// A project of the demo's own, so that a real engagement's record stays clean.
fn fresh_project(workspace: Workspace) -> Result<Workspace> {
    let demos = std::path::absolute(workspace.home.join("demos"))
        .map_err(CliError::file(&workspace.home))?;
    std::fs::create_dir_all(&demos).map_err(CliError::file(&demos))?;
    let today = format!("{:.10}-", Time::now().to_string());
    let folder = tempfile::Builder::new()
        .prefix(&today)
        .rand_bytes(4)
        .tempdir_in(&demos);
    let folder = folder.map_err(CliError::file(&demos))?.keep();
    Ok(workspace.with_project(Project::new(folder, None)))
}

/// Sets a secret as the operator would, so that the agent can type it and never see it.
async fn store_password(workspace: &Workspace, shop: &Shop, login: Login) -> Result<VariableId> {
    let variable = Variable {
        name: password_name(login),
        value: login.password.into(),
        origins: vec![shop.url("")],
        any_field: false,
    };
    let request = SetVariable {
        variable,
        secret: true,
    };
    Ok(workspace.write(request).await?.id)
}

/// This program on the demo's project, without the settings that the user keeps for real work.
fn sakshi_command(workspace: &Workspace, arguments: &[&str]) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe().map_err(cannot_run)?);
    for (name, _) in std::env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"SAKSHI_") {
            command.env_remove(name);
        }
    }
    command
        .args(arguments)
        .env("SAKSHI_HOME", &workspace.home)
        .env("SAKSHI_PROJECT", workspace.project.folder())
        .env("SAKSHI_KEY_FILE", workspace.project.key_file())
        .env(
            "SAKSHI_LOG",
            std::env::var_os("SAKSHI_LOG").unwrap_or("error".into()),
        );
    Ok(command)
}

/// Runs a subcommand as the operator would, and returns its output.
async fn run_subcommand(workspace: &Workspace, arguments: &[&str]) -> Result<Vec<u8>> {
    let child = sakshi_command(workspace, arguments)?
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()
        .map_err(cannot_run)?;
    let output = child.wait_with_output().await.map_err(cannot_run)?;
    if !output.status.success() {
        let next = format!(
            "Run it with --project {} to see why.",
            workspace.project.folder().display()
        );
        return Err(CliError::failed(
            format!("`sakshi {}` failed.", arguments.join(" ")),
            next,
        ));
    }
    Ok(output.stdout)
}

fn cannot_run(cause: impl std::fmt::Display) -> CliError {
    CliError::failed(
        format!("The demo cannot run sakshi: {cause}."),
        "Run `sakshi doctor`.",
    )
}
