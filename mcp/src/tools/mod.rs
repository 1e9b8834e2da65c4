//! The tools, a file for each family.

mod auth;
mod browser;
mod evidence;
mod files;
mod findings;
mod http;
mod page;
mod review;
mod snapshot;
mod sockets;
pub(crate) mod status;
mod steps;
mod traffic;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::tool::{Group, Tool};

#[derive(Deserialize, JsonSchema)]
struct Nothing {}

pub(crate) fn all() -> Vec<(Group, Tool)> {
    let families = [
        (Group::Core, browser::tools()),
        (Group::Core, snapshot::tools()),
        (Group::Core, steps::tools()),
        (Group::Core, traffic::tools()),
        (Group::Core, status::tools()),
        (Group::Page, page::tools()),
        (Group::Files, files::tools()),
        (Group::Http, http::tools()),
        (Group::Http, sockets::tools()),
        (Group::Auth, auth::tools()),
        (Group::Auth, review::tools()),
        (Group::Evidence, findings::tools()),
        (Group::Evidence, evidence::tools()),
    ];
    families
        .into_iter()
        .flat_map(|(group, tools)| tools.into_iter().map(move |tool| (group, tool)))
        .collect()
}
