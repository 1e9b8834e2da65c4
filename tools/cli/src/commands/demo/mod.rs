//! `sakshi demo`

mod agent;
mod story;

use std::{path::PathBuf, process::Stdio};

use sakshi_journal::{Project, Time, VariableId, model::Variable};
use sakshi_shop::{ADMIN, CLERK, CUSTOMERS, Login, Shop};
use tokio::process::Command;

use self::agent::Agent;
use crate::{
    output::print,
    owner::{self, Request},
    problem::{Problem, Result},
    site::Site,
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

pub async fn run(
    site: Site,
    Flags {
        shop_only,
        port,
        headed,
        browser,
    }: Flags,
) -> Result {
    let shop = Shop::open(port.unwrap_or(0)).await.map_err(|cause| {
        Problem::failed(
            format!("The sample shop cannot listen: {cause}."),
            "Choose another --port, or give none.",
        )
    })?;
    if shop_only {
        return serve_shop(&shop).await;
    }
    sakshi_engine::find_browser(browser.as_deref())?;
    let site = if site.named && !holds_other_work(&site)? {
        site
    } else {
        fresh_project(site)?
    };
    print(format!(
        "A scripted agent tests the sample shop at {}, over MCP.\n\n",
        shop.url("")
    ))?;
    let (admin, clerk) = (
        keep_password(&site, &shop, ADMIN).await?,
        keep_password(&site, &shop, CLERK).await?,
    );

    let scope = shop.address().to_string();
    let mut server = sakshi(
        &site,
        &["serve", "--allow-send-requests", "--scope", &scope],
    )?;
    server
        .args(headed.then_some("--headed"))
        .envs(browser.map(|path| ("SAKSHI_BROWSER", path)));
    let agent = Agent::start(server).await?;
    let told = story::tell(&agent, &shop, admin, clerk).await;
    agent.stop().await;
    let (trace, export) = told?;

    let folder = site.project.folder().join(format!("evidence-{trace}"));
    std::fs::create_dir_all(&folder).map_err(Problem::at(&folder))?;
    let file = |name: &str| folder.join(name).display().to_string();
    operate(
        &site,
        &["files", "get", &export, "--out", &file("trace.json")],
    )
    .await?;
    let verdict: serde_json::Value =
        serde_json::from_slice(&operate(&site, &["verify", "--json"]).await?).unwrap_or_default();
    story::say(
        "verify",
        format!(
            "the journal's {} events are intact and signed",
            verdict["events"]
        ),
    )?;
    operate(
        &site,
        &["report", "--trace", &trace, "--out", &file("report.html")],
    )
    .await?;
    operate(
        &site,
        &[
            "export",
            "bundle",
            "--trace",
            &trace,
            "--out",
            &file("bundle.zip"),
        ],
    )
    .await?;
    operate(&site, &["verify", &file("bundle.zip")]).await?;
    story::say("bundle", "signed, and verified on its own")?;
    print(format!(
        "\nThe evidence is in {}\n  report.html   open this in a browser\n  trace.json    the trace, for programs\n  \
         bundle.zip    both, with the traffic as HAR, signed for an auditor\n\n\
         Next: sakshi log --project '{}'\n      sakshi demo --shop-only    to try your own agent on the shop\n",
        folder.display(),
        site.project.folder().display()
    ))
}

async fn serve_shop(shop: &Shop) -> Result {
    let stop = super::serve::stop_signal();
    let logins = [ADMIN, CLERK]
        .map(|Login { user, password }| format!("  user {user}, password {password}\n"));
    print(format!(
        "The sample shop is at {}\n{}\n\
         Give your agent this server: sakshi serve --allow-send-requests --scope {}\n\
         Ask it whether the clerk can read the admin's pages. It should find {CUSTOMERS}.\nCtrl-C stops the shop.\n",
        shop.url("/"),
        logins.concat(),
        shop.address()
    ))?;
    stop.await;
    Ok(())
}

/// A journal cannot be tidied afterwards, and `SAKSHI_PROJECT` may well name a real engagement.
fn holds_other_work(site: &Site) -> Result<bool> {
    if !site.project.journal_file().exists() {
        return Ok(false);
    }
    let other = site
        .read()?
        .variables()?
        .iter()
        .all(|known| known.variable.name != password_name(ADMIN));
    if other {
        eprintln!(
            "note: {} holds other work, so the demo uses a project of its own",
            site.project.folder().display()
        );
    }
    Ok(other)
}

fn password_name(login: Login) -> String {
    format!("DEMO_{}_PASSWORD", login.user.to_uppercase())
}

/// A project of the demo's own, so that a real engagement's record stays clean.
fn fresh_project(site: Site) -> Result<Site> {
    let demos = std::path::absolute(site.home.join("demos")).map_err(Problem::at(&site.home))?;
    std::fs::create_dir_all(&demos).map_err(Problem::at(&demos))?;
    let today = format!("{:.10}-", Time::now().to_string());
    let folder = tempfile::Builder::new()
        .prefix(&today)
        .rand_bytes(4)
        .tempdir_in(&demos);
    Ok(Site {
        project: Project::new(folder.map_err(Problem::at(&demos))?.keep(), None),
        ..site
    })
}

/// Sets a secret as the operator would, so that the agent can type it and never see it.
async fn keep_password(site: &Site, shop: &Shop, login: Login) -> Result<VariableId> {
    let variable = Variable {
        name: password_name(login),
        value: login.password.into(),
        origins: vec![shop.url("")],
        any_field: false,
    };
    let (id, _warning): (_, Option<String>) = owner::write(
        site,
        Request::SetVariable {
            variable,
            secret: true,
        },
    )
    .await?;
    Ok(id)
}

/// This program on the demo's project, without the settings that the user keeps for real work.
fn sakshi(site: &Site, words: &[&str]) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe().map_err(cannot_run)?);
    for (name, _) in
        std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"SAKSHI_"))
    {
        command.env_remove(name);
    }
    command
        .args(words)
        .env("SAKSHI_HOME", &site.home)
        .env("SAKSHI_PROJECT", site.project.folder())
        .env("SAKSHI_KEY_FILE", site.project.key_file())
        .env(
            "SAKSHI_LOG",
            std::env::var_os("SAKSHI_LOG").unwrap_or("error".into()),
        );
    Ok(command)
}

/// Runs a subcommand as the operator would, and returns its output.
async fn operate(site: &Site, words: &[&str]) -> Result<Vec<u8>> {
    let child = sakshi(site, words)?
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()
        .map_err(cannot_run)?;
    let output = child.wait_with_output().await.map_err(cannot_run)?;
    if !output.status.success() {
        let next = format!(
            "Run it with --project {} to see why.",
            site.project.folder().display()
        );
        return Err(Problem::failed(
            format!("`sakshi {}` failed.", words.join(" ")),
            next,
        ));
    }
    Ok(output.stdout)
}

fn cannot_run(cause: impl std::fmt::Display) -> Problem {
    Problem::failed(
        format!("The demo cannot run sakshi: {cause}."),
        "Run `sakshi doctor`.",
    )
}
