//! The engine runs the journal's commands: it drives the browser, runs the proxy, and keeps
//! identities. It knows nothing of MCP, and says what happened only by appending events.

mod browser;
mod commands;
pub mod control;
mod engine;
mod gate;
mod identity;
mod origin;
mod page;
pub mod playback;
mod proxy;
pub mod rerun;
mod resend;
pub mod runtime;
mod scope;
mod settings;

pub use browser::{
    has_sandbox,
    process::{BrowserSettings, find_browser},
    profile::{is_snap, sweep_profiles},
};
pub use engine::{Engine, authority};
pub use identity::{
    live::{LiveInput, LiveView},
    variables::{SetBy, check_variable, store_variable},
};
pub use proxy::{RESTORE_SANDBOX, WireSettings};
pub use settings::{CheckedSettings, Settings};

/// Seeded, so a run can be repeated. `SAKSHI_CASES` and `SAKSHI_SEED` give the long form.
#[cfg(test)]
fn seeded(usual: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    let number = |name| {
        std::env::var(name)
            .ok()
            .and_then(|value| value.parse::<u32>().ok())
    };
    let rng_seed = RngSeed::Fixed(number("SAKSHI_SEED").unwrap_or(1).into());
    Config {
        cases: number("SAKSHI_CASES").unwrap_or(usual),
        rng_seed,
        failure_persistence: None,
        ..Config::default()
    }
}
