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
    /// Finds every mistake that can be found before the journal is touched.
    pub fn check(self) -> Result<CheckedSettings, Failure> {
        if let Some(path) = &self.browser.path {
            find_browser(Some(path))?;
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
