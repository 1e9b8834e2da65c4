//! The server's settings: flags override `SAKSHI_*` variables, which override `sakshi.toml`.
//! The rules of `exclude` and `approve_writes` add up instead, so that none is dropped by accident.

mod engagement;
mod file;

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use clap::builder::BoolishValueParser;
use sakshi_engine::{BrowserSettings, Settings, WireSettings, control::FreshSettings};
use sakshi_journal::model::{Launch, Permissions, ScopeRules};
use sakshi_mcp::Group;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub use self::{engagement::EngagementFlags, file::key_file_of};
use crate::{
    error::{CliError, Result},
    workspace::Workspace,
};

const ADDING_UP: [&str; 2] = ["exclude", "approve_writes"];
const EXCLUDE_VARIABLE: &str = "SAKSHI_EXCLUDE";

const RULES: &str = "\
A RULE is host, *.host, host:port, scheme://host:port/path-prefix, a CIDR block, or *.
Each flag can also be a SAKSHI_* variable, or a key in the project's sakshi.toml.
A flag overrides its variable, which overrides the file; but the rules of --exclude, and
those of --approve-writes, add up.

Examples:
  sakshi serve --allow-send-requests
  sakshi serve --allow-send-requests --scope shop.example --exclude admin.shop.example
  sakshi serve --read-only --project ./engagement";

/// Declares a struct whose `switches` are boolean flags, each with its environment variable. A
/// switch is an `Option`, so that `SAKSHI_HEADED=false` can override the file.
macro_rules! switches {
    (
        $(#[$attribute:meta])*
        pub struct $name:ident {
            switches { $($(#[$doc:meta])* $switch:ident $variable:literal,)* }
            $($rest:tt)*
        }
    ) => {
        $(#[$attribute])*
        pub struct $name {
            $(
                $(#[$doc])*
                #[arg(long, env = $variable, num_args = 0..=1, require_equals = true)]
                #[arg(default_missing_value = "true", value_parser = BoolishValueParser::new())]
                #[arg(value_name = "BOOL", hide_possible_values = true)]
                $switch: Option<bool>,
            )*
            $($rest)*
        }
    };
}

switches! {
    #[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
    #[serde(default)]
    #[command(after_help = RULES)]
    pub struct ServeFlags {
        switches {
            /// Let the agent drive the browser and create or send requests
            allow_send_requests "SAKSHI_ALLOW_SEND_REQUESTS",
            /// Let the agent run its own JavaScript, which can read whatever a page holds
            allow_scripts "SAKSHI_ALLOW_SCRIPTS",
            /// Show cookie and token values to the agent; secret variables stay masked
            reveal_credentials "SAKSHI_REVEAL_CREDENTIALS",
            /// Serve a finished project: no browser, no proxy, no write
            read_only "SAKSHI_READ_ONLY",
            /// Show the browser's window
            headed "SAKSHI_HEADED",
            /// Let a browser that has no sandbox, as under root, load more than loopback
            no_sandbox "SAKSHI_NO_SANDBOX",
            /// Let every account on this machine use the shared proxy listener
            proxy_any_user "SAKSHI_PROXY_ANY_USER",
        }
        /// An authorised target [default: loopback only]
        #[arg(long, env = "SAKSHI_SCOPE", value_name = "RULE", value_delimiter = ',')]
        scope: Vec<String>,
        /// A hole in the scope
        #[arg(long, env = EXCLUDE_VARIABLE, value_name = "RULE", value_delimiter = ',')]
        exclude: Vec<String>,
        /// A third party that pages may load; recorded, but never a replay target
        #[arg(long, env = "SAKSHI_ALLOW_HOST", value_name = "RULE", value_delimiter = ',')]
        allow_host: Vec<String>,
        /// Where each write, and each new WebSocket, waits for `sakshi approve`
        #[arg(long, env = "SAKSHI_APPROVE_WRITES", value_name = "RULE", value_delimiter = ',')]
        approve_writes: Vec<String>,
        /// Send only then: 'Mon-Fri 09:00-17:00 Europe/Berlin', or START/END in RFC 3339
        #[arg(long, env = "SAKSHI_WINDOW", value_name = "WHEN")]
        window: Vec<String>,
        /// List only these groups: core, page, files, http, auth, evidence
        #[arg(long, env = "SAKSHI_TOOLS", value_name = "GROUP", value_delimiter = ',')]
        tools: Vec<String>,
        /// Open the shared proxy listener at once [default: 8080 at browser launch, or a free port]
        #[arg(long, env = "SAKSHI_PROXY_PORT", value_name = "N")]
        proxy_port: Option<u16>,
        /// Accept any certificate from these hosts
        #[arg(long, env = "SAKSHI_INSECURE_HOST", value_name = "RULE", value_delimiter = ',')]
        insecure_host: Vec<String>,
        /// Trust the certificate authorities in this PEM file too
        #[arg(long, env = "SAKSHI_UPSTREAM_CA", value_name = "FILE")]
        upstream_ca: Vec<PathBuf>,
        /// Present the certificate and key in this PKCS#12 or PEM file to these hosts
        #[arg(long, env = "SAKSHI_CLIENT_CERT", value_name = "RULE=FILE")]
        client_cert: Vec<String>,
        /// The password of those files. Prefer the variable: other users can see a flag
        #[arg(long, env = "SAKSHI_CLIENT_CERT_PASSWORD", value_name = "TEXT", hide_env_values = true)]
        client_cert_password: Option<String>,
        /// Send all traffic on through this http, https or socks5 proxy, such as Burp or ZAP
        #[arg(long, env = "SAKSHI_UPSTREAM_PROXY", value_name = "URL", hide_env_values = true)]
        upstream_proxy: Option<String>,
        /// Add a marker header to in-scope requests
        #[arg(long, env = "SAKSHI_HEADER", value_name = "NAME: VALUE", hide_env_values = true)]
        header: Vec<String>,
        /// At most this many requests a second to each host
        #[arg(long, env = "SAKSHI_MAX_RATE", value_name = "N")]
        max_rate: Option<f64>,
        /// What a profile is meant to reach, like clerk=/orders/* or 'anonymous=GET /docs/*'
        #[arg(long, env = "SAKSHI_EXPECT_ACCESS", value_name = "NAME=PATH")]
        expect_access: Vec<String>,
        /// Which Chrome, Chromium or Edge to run
        #[arg(long, env = "SAKSHI_BROWSER", value_name = "PATH")]
        browser: Option<PathBuf>,
        /// Serve Streamable HTTP at ADDR/mcp instead of stdio; a bare port means loopback. The
        /// bearer token is SAKSHI_HTTP_TOKEN, or else http.token under SAKSHI_HOME
        #[arg(long, env = "SAKSHI_HTTP", value_name = "ADDR")]
        http: Option<String>,
        #[command(flatten)]
        #[serde(flatten)]
        pub engagement: EngagementFlags,
    }
}

impl ServeFlags {
    /// The settings in force: these flags and their variables, on top of the project's file.
    pub fn resolve(mut self, workspace: &Workspace) -> Result<Self> {
        let from_file = file::read(workspace.project.folder())?;
        self.make_paths_absolute(&std::env::current_dir().unwrap_or_default());
        self.exclude = all_exclusions(&from_file.exclude, &self.exclude);
        self.approve_writes =
            each_once([from_file.approve_writes.clone(), self.approve_writes].concat());
        let mut merged = from_file.fields();
        merged.extend(
            self.fields()
                .into_iter()
                .filter(|(_, value)| is_given(value)),
        );
        Self::deserialize(Value::from(merged)).map_err(|why| {
            CliError::usage(
                format!("A setting is wrong: {why}."),
                "See `sakshi serve --help`.",
            )
        })
    }

    /// What a reload applies. These are the flags that the server was started with.
    pub fn read_again(&self, workspace: &Workspace) -> Result<FreshSettings> {
        let folder = workspace.project.folder();
        file::check_exists(folder)?;
        let resolved = self.clone().resolve(workspace)?;
        let from_file = file::read(folder)?;
        let is_overridden = |(key, value): &(String, Value)| {
            is_given(value)
                && !ADDING_UP.contains(&key.as_str())
                && resolved.fields().get(key) != Some(value)
        };
        let overridden = from_file.fields().into_iter().filter(is_overridden);
        Ok(FreshSettings {
            overriding: overridden.map(|(key, _)| flag_of(&key)).collect(),
            settings: resolved.engine_settings(workspace),
            launch: resolved.launch(),
        })
    }

    fn make_paths_absolute(&mut self, base: &Path) {
        for path in self.upstream_ca.iter_mut().chain(&mut self.browser) {
            *path = base.join(&*path);
        }
        for pair in &mut self.client_cert {
            if let Some((rule, file)) = pair.split_once('=') {
                *pair = format!("{rule}={}", base.join(file).display());
            }
        }
    }

    fn fields(&self) -> Map<String, Value> {
        match serde_json::to_value(self) {
            Ok(Value::Object(fields)) => fields,
            _ => Map::new(),
        }
    }

    /// The settings by flag. Lists are sorted, so that their order does not matter to a comparison.
    pub fn launch(&self) -> Launch {
        let text = |value: &Value| value.as_str().map_or(value.to_string(), String::from);
        // The report's head is no term of the server, and has its own event. Nor is a file's password.
        let terms = Self {
            engagement: EngagementFlags::default(),
            client_cert_password: None,
            ..self.clone()
        };
        let settings = terms.fields().into_iter().filter_map(|(key, value)| {
            let mut words: Vec<String> = match value {
                Value::Null | Value::Bool(false) => Vec::new(),
                Value::Array(items) => items.iter().map(text).collect(),
                other => vec![text(&other)],
            };
            words.sort();
            (!words.is_empty()).then(|| (flag_of(&key), words.join(", ")))
        });
        Launch {
            settings: settings.collect(),
            temp_folder: std::path::absolute(std::env::temp_dir())
                .ok()
                .map(|folder| folder.to_string_lossy().into()),
        }
    }

    pub fn engine_settings(&self, workspace: &Workspace) -> Settings {
        let flags = self.clone();
        Settings {
            permissions: Permissions {
                send_requests: flags.allow_send_requests == Some(true),
                run_scripts: flags.allow_scripts == Some(true),
                reveal_credentials: self.reveals_credentials(),
            },
            wire: WireSettings {
                scope: ScopeRules {
                    include: flags.scope,
                    exclude: flags.exclude,
                    allow_hosts: flags.allow_host,
                    approve_writes: flags.approve_writes,
                    windows: flags.window,
                },
                insecure_hosts: flags.insecure_host,
                upstream_cas: flags.upstream_ca,
                client_certs: flags.client_cert,
                client_cert_password: flags.client_cert_password,
                upstream_proxy: flags.upstream_proxy,
                headers: flags.header,
                max_rate: flags.max_rate,
                any_user: flags.proxy_any_user == Some(true),
                playback: None,
            },
            browser: BrowserSettings {
                path: flags.browser,
                headed: flags.headed == Some(true),
                allow_no_sandbox: flags.no_sandbox == Some(true),
            },
            proxy_port: flags.proxy_port,
            expected_access: flags.expect_access,
            project: workspace.project.folder().into(),
        }
    }

    pub fn groups(&self) -> Result<Vec<Group>> {
        if self.tools.is_empty() {
            return Ok(Group::ALL.into());
        }
        let unknown = |why| {
            CliError::usage(
                format!("--tools: {why}."),
                "Write it like --tools core,http.",
            )
        };
        self.tools
            .iter()
            .map(|name| name.parse().map_err(unknown))
            .collect()
    }

    pub fn reveals_credentials(&self) -> bool {
        self.reveal_credentials == Some(true)
    }

    pub fn is_read_only(&self) -> bool {
        self.read_only == Some(true)
    }

    pub fn http(&self) -> Option<&str> {
        self.http.as_deref()
    }
}

/// The rules of the file, the variable and the flags, each once.
fn all_exclusions(from_file: &[String], from_flags: &[String]) -> Vec<String> {
    // clap ignores the variable when the flag is given, so it is read again here.
    let variable = std::env::var_os(EXCLUDE_VARIABLE).unwrap_or_default();
    let variable = variable.to_string_lossy();
    let from_variable = variable.split(',').filter(|rule| !rule.is_empty());
    let mut rules = from_file.to_vec();
    rules.extend(from_variable.map(String::from));
    rules.extend_from_slice(from_flags);
    each_once(rules)
}

fn flag_of(key: &str) -> String {
    format!("--{}", key.replace('_', "-"))
}

fn is_given(value: &Value) -> bool {
    !value.is_null() && *value != json!([])
}

fn each_once(mut rules: Vec<String>) -> Vec<String> {
    let mut seen = HashSet::new();
    rules.retain(|rule| seen.insert(rule.clone()));
    rules
}
