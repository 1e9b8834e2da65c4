//! The engine runs the journal's commands: it drives the browser, runs the proxy, and keeps
//! identities. It knows nothing of MCP, and says what happened only by appending events.

mod browser;
mod commands;
mod engine;
mod identity;
mod page;
mod proxy;
mod replay;
mod run;
mod scope;
mod secrets;

pub use browser::process::{BrowserSettings, find_browser};
pub use engine::{CheckedSettings, Engine, Settings, authority};
pub use identity::{
    live::{LiveInput, LiveView},
    variables::{SetBy, store_variable},
};
pub use proxy::WireSettings;
