//! End-to-end tests: the real binary, a real MCP client, real Chromium and real loopback servers.

mod support;

mod faults;
mod kills;
mod spine;
