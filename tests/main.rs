//! End-to-end tests: the real binary, a real MCP client, real Chromium and real loopback servers.

mod support;

mod accessibility;
mod audit;
mod cli;
mod clicks;
mod clients;
mod console;
mod correlation;
mod demo;
mod dialogs;
mod exports;
mod faults;
mod fields;
mod files;
mod formats;
mod hostile;
mod identities;
mod journeys;
mod kills;
mod matrix;
mod navigation;
mod replay;
mod rerun;
mod secrets;
mod snapshots;
mod spine;
mod tabs;
mod takeover;
mod viewer;
mod wire;
