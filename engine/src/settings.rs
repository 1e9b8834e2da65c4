//! The operator's settings, and checking them before anything starts.

use std::{
    net::{Ipv4Addr, TcpListener},
    path::PathBuf,
};

use sakshi_journal::{Code, Failure, model::Permissions};

use crate::{
    browser::process::{BrowserSettings, find_browser},
    proxy::{Policy, WireSettings},
};

/// What the operator has decided. No command can change it.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub permissions: Permissions,
    pub wire: WireSettings,
    pub browser: BrowserSettings,
    pub proxy_port: Option<u16>,
    /// What profiles are meant to reach. Each is `NAME=PATH`.
    pub expected_access: Vec<String>,
    /// The project's folder, for telling the operator which command to run.
    pub project: PathBuf,
}

/// Settings that are known to work, with the port that they name already held.
pub struct CheckedSettings {
    pub(crate) settings: Settings,
    pub(crate) policy: Policy,
    pub(crate) port: Option<TcpListener>,
}

impl Settings {
    /// The paths that the operator means the profile of this name to reach.
    pub(crate) fn expected_paths(&self, name: &str) -> Vec<String> {
        let rules = self
            .expected_access
            .iter()
            .filter_map(|rule| rule.split_once('='));
        let own = rules.filter(|(profile, _)| profile.trim().eq_ignore_ascii_case(name));
        own.map(|(_, path)| path.into()).collect()
    }

    /// Finds every mistake that can be found before the journal is touched.
    pub fn check(self) -> Result<CheckedSettings, Failure> {
        if let Some(path) = &self.browser.path {
            find_browser(Some(path))?;
        }
        let is_well_formed = |rule: &&String| {
            rule.split_once('=')
                .is_some_and(|(_, path)| path.contains(['/', '*']))
        };
        if let Some(rule) = self
            .expected_access
            .iter()
            .find(|rule| !is_well_formed(rule))
        {
            return Err(Code::InvalidArgument
                .because(format!(
                    "--expect-access: {rule:?} is not a profile's name and a path."
                ))
                .then("Write it like --expect-access 'clerk=/orders/*'."));
        }
        let policy = Policy::new(&self.wire)?;
        // A busy port is the machine's state, and no mistake in the settings.
        let port = self
            .proxy_port
            .map(bind_proxy_port)
            .transpose()
            .map_err(|busy| Failure {
                code: Code::Internal,
                ..busy
            })?;
        Ok(CheckedSettings {
            policy,
            port,
            settings: self,
        })
    }
}

pub(crate) fn bind_proxy_port(port: u16) -> Result<TcpListener, Failure> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|cause| {
        Code::InvalidArgument
            .because(format!("The proxy cannot listen on port {port}: {cause}."))
            .then("Stop what holds the port, or choose another proxy port.")
    })
}
