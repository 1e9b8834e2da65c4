//! The `sakshi` command: it parses flags, wires the other crates together, and prints.

mod commands;
mod console;
mod error;
mod files;
mod http;
mod origin_map;
mod output;
mod output_file;
mod settings;
mod signals;
mod workspace;

use std::io::IsTerminal;

use clap::{Parser, Subcommand};
use commands::{
    backup, ca, checkpoint, demo, doctor, env, export, gate, log, playback, redact, replay, rerun,
    retest, serve, show, shred, verify,
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tracing_subscriber::EnvFilter;
use workspace::Workspace;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The most that macOS grants everywhere.
const DESCRIPTORS: u64 = 10_240;

const EXAMPLES: &str = "\
Examples:
  sakshi demo
  sakshi serve --allow-send-requests --scope shop.example --allow-host '*.cdn.example'
  sakshi env set ADMIN_PASSWORD --secret
  sakshi log --follow
  sakshi checkpoint > kept.txt
  sakshi verify --expect kept.txt
  sakshi export bundle --trace trace_12 --out evidence.zip

Exit status: 0 done, 1 the check or job failed, 2 wrong usage,
3 undecided (an unknown signer, or an inconclusive retest or rerun).";

/// An MCP server that drives Chromium behind a recording proxy, and keeps a signed journal of it
/// all.
#[derive(Parser)]
#[command(name = "sakshi", version, after_help = EXAMPLES)]
struct Cli {
    #[command(flatten)]
    workspace: workspace::WorkspaceFlags,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the MCP server, on stdio or over HTTP
    Serve(Box<settings::ServeFlags>),
    /// Test a bundled sample shop over real MCP, and show the evidence
    Demo(demo::Flags),
    /// Check the browser, folders and ports, and print set-up lines for MCP clients
    Doctor(doctor::Flags),
    /// Set and list project variables, such as passwords
    #[command(subcommand)]
    Env(env::Command),
    /// Add, list and get the project's files
    #[command(subcommand)]
    Files(commands::files::Command),
    /// Print the project's CA certificate, for other clients of the proxy
    Ca(output::Format),
    /// Show the journal as a timeline
    Log(log::Flags),
    /// Print any thing by its id; for an action, the reply that the agent was given
    Show(show::Flags),
    /// Print the latest signed checkpoint, to be kept by someone else
    Checkpoint(output::Format),
    /// Check the project or a bundle; needs no data key and changes nothing
    Verify(verify::Flags),
    /// Fold the journal again from its first event, offline
    Replay(replay::Flags),
    /// Export the traffic as HAR, the findings as SARIF or Markdown, or a signed bundle
    #[command(subcommand)]
    Export(export::Command),
    /// Write the record as one self-contained HTML file
    Report(export::Flags),
    /// Watch the agent live in your browser: pause it, approve its writes, or take over its tab
    Console(commands::console::Flags),
    #[command(flatten)]
    Gate(gate::Command),
    /// Perform a trace again against the target or the record, and say whether it still reproduces
    #[command(after_help = rerun::EXAMPLES)]
    Rerun(Box<rerun::Flags>),
    /// Look around the application as it was at a step of a trace, with the target gone
    #[command(after_help = playback::EXAMPLES)]
    Playback(playback::Flags),
    /// Run the checks of findings again, and say which are fixed
    #[command(after_help = retest::EXAMPLES)]
    Retest(Box<retest::Flags>),
    /// Correct a row of an access check, with your reason
    Overrule(retest::OverruleFlags),
    /// Keep a text, a body or a picture out of every export from now on
    #[command(after_help = redact::EXAMPLES)]
    Redact(redact::Flags),
    /// Make a whole, compact copy of the project, also while a server writes to it
    Backup(backup::Flags),
    /// Destroy the project's data key: the contents are gone, the trail still verifies
    Shred(shred::Flags),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

async fn run(Cli { workspace, command }: Cli) -> error::Result {
    let workspace = Workspace::new(workspace)?;
    let done = match command {
        Command::Serve(flags) => serve::run(&workspace, *flags).await,
        Command::Demo(flags) => demo::run(workspace.clone(), flags).await,
        Command::Doctor(flags) => doctor::run(&workspace, flags).await,
        Command::Env(command) => env::run(&workspace, command).await,
        Command::Files(command) => commands::files::run(&workspace, command).await,
        Command::Ca(format) => ca::run(&workspace, format).await,
        Command::Log(flags) => log::run(&workspace, flags).await,
        Command::Show(flags) => show::run(&workspace, flags),
        Command::Backup(flags) => backup::run(&workspace, flags).await,
        Command::Checkpoint(format) => checkpoint::run(&workspace, format).await,
        Command::Verify(flags) => verify::run(&workspace, flags),
        Command::Replay(flags) => replay::run(&workspace, flags),
        Command::Export(command) => export::run(&workspace, command).await,
        Command::Report(flags) => export::report(&workspace, flags).await,
        Command::Console(flags) => commands::console::run(workspace.clone(), flags).await,
        Command::Gate(command) => gate::run(&workspace, command).await,
        Command::Rerun(flags) => rerun::run(&workspace, *flags).await,
        Command::Playback(flags) => playback::run(&workspace, flags).await,
        Command::Retest(flags) => retest::run(&workspace, *flags).await,
        Command::Overrule(flags) => retest::overrule(&workspace, flags).await,
        Command::Redact(flags) => redact::run(&workspace, flags).await,
        Command::Shred(flags) => shred::run(&workspace, flags).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(
                shell,
                &mut <Cli as clap::CommandFactory>::command(),
                "sakshi",
                &mut script,
            );
            output::print(String::from_utf8_lossy(&script))
        }
    };
    // Damage may be why the command failed, as when an id is past it.
    if let (Err(error), Err(damage)) = (&done, workspace.check_undamaged())
        && error.message() != damage.message()
    {
        error.print();
    }
    workspace.check_undamaged().and(done)
}

/// A page with many connections needs more than the 256 or 1,024 that a shell often allows.
fn raise_descriptor_limit() {
    let limit = getrlimit(Resource::Nofile);
    let wanted = limit
        .maximum
        .map_or(DESCRIPTORS, |maximum| maximum.min(DESCRIPTORS));
    if limit.current.is_some_and(|current| current < wanted) {
        let raised = Rlimit {
            current: Some(wanted),
            ..limit
        };
        setrlimit(Resource::Nofile, raised).ok();
    }
}

#[tokio::main]
async fn main() {
    let cli = Cli::parse();
    raise_descriptor_limit();
    // Dependencies log messages and URLs at their finer levels, so only Sakshi's own level can be
    // raised.
    let level = std::env::var("SAKSHI_LOG").unwrap_or_else(|_| "info".into());
    let filter = EnvFilter::builder().parse_lossy(format!("off,sakshi={level}"));
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .with_target(false)
        // Reporting that stderr is full or closed would panic the thread that logged, even the
        // journal's.
        .log_internal_errors(false)
        .init();
    // Panics are caught and reported where they matter: as an outcome, or as a corrupt journal.
    std::panic::set_hook(Box::new(|panic| {
        if !sakshi_journal::panic_means_damage() {
            let location = panic.location().map(ToString::to_string);
            tracing::warn!("internal error at {}", location.unwrap_or_default());
        }
    }));
    let status = match run(cli).await {
        Ok(()) => 0,
        Err(error) => {
            error.print();
            error.exit_status()
        }
    };
    // Returning would wait for the thread that reads stdin.
    std::process::exit(status);
}
