//! End-to-end tests: the real binary, a real MCP client, real Chromium and real loopback servers.

mod support;

mod faults;
mod identities;
mod journeys;
mod kills;
mod matrix;
mod replay;
mod secrets;
mod spine;
mod wire;
