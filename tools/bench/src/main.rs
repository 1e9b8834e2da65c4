//! Sakshi's benchmarks. Every ratio compares measurements of one run.

mod journal;
mod server;

use std::{path::PathBuf, process::ExitCode};

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// They run the `sakshi` binary that lies beside this one; `journal` needs it only for bundles.
#[derive(Parser)]
enum Benchmark {
    /// Appending, start-up, queries, verification, replay and export, at two sizes of journal
    Journal(journal::Options),
    /// The time of each browser step, beside other MCP servers
    Steps {
        /// A folder in which `npm install --ignore-scripts @playwright/mcp chrome-devtools-mcp
        /// agent-browser` was run
        #[arg(long, value_name = "FOLDER")]
        peers: Option<PathBuf>,
    },
    /// Recorded requests a second, beside mitmdump
    Proxy {
        #[arg(long, value_name = "PATH")]
        mitmdump: Option<PathBuf>,
    },
    /// Searching and exporting 100,000 requests, beside the time that `verify` takes
    Reading,
    /// A step's time and the server's memory over 5,000 actions, and eight contexts at once
    Endurance,
}

fn run(benchmark: Benchmark) -> Result<()> {
    let runtime = || {
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
    };
    match benchmark {
        Benchmark::Journal(options) => journal::run(options),
        Benchmark::Steps { peers } => runtime()?.block_on(server::steps::run(peers)),
        Benchmark::Proxy { mitmdump } => runtime()?.block_on(server::proxy::run(mitmdump)),
        Benchmark::Reading => runtime()?.block_on(server::reading::run()),
        Benchmark::Endurance => runtime()?.block_on(server::endurance::run()),
    }
}

fn main() -> ExitCode {
    run(Benchmark::parse())
        .map_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
