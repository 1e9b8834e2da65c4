//! The server's settings: flags override `SAKSHI_*` variables, which override `sakshi.toml`.

use std::path::{Path, PathBuf};

use clap::builder::BoolishValueParser;
use sakshi_engine::{BrowserSettings, Settings, WireSettings};
use sakshi_journal::model::{Launch, Permissions, ScopeRules};
use sakshi_mcp::Group;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{
    output::read_text,
    problem::{Problem, Result},
    site::Site,
};

const FILE: &str = "sakshi.toml";
const KEY_FILE: &str = "key_file";

const RULES: &str = "\
A RULE is host, *.host, host:port, scheme://host:port/path-prefix, a CIDR block, or *.
Each flag can also be a SAKSHI_* variable, or a key in the project's sakshi.toml.

Examples:
  sakshi serve --allow-send-requests
  sakshi serve --allow-send-requests --scope shop.example --exclude admin.shop.example
  sakshi serve --read-only --project ./engagement";

macro_rules! switches {
    ($(#[$attribute:meta])* pub struct $name:ident { switches { $($(#[$doc:meta])* $switch:ident $variable:literal,)* } $($rest:tt)* }) => {
        $(#[$attribute])*
        pub struct $name {
            // An option, so that `SAKSHI_HEADED=false` can override the file.
            $($(#[$doc])* #[arg(long, env = $variable, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
            #[arg(value_parser = BoolishValueParser::new(), value_name = "BOOL", hide_possible_values = true)]
            $switch: Option<bool>,)*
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
        }
        /// An authorised target [default: loopback only]
        #[arg(long, env = "SAKSHI_SCOPE", value_name = "RULE", value_delimiter = ',')]
        scope: Vec<String>,
        /// A hole in the scope
        #[arg(long, env = "SAKSHI_EXCLUDE", value_name = "RULE", value_delimiter = ',')]
        exclude: Vec<String>,
        /// A third party that pages may load; recorded, but never a replay target
        #[arg(long, env = "SAKSHI_ALLOW_HOST", value_name = "RULE", value_delimiter = ',')]
        allow_host: Vec<String>,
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
        /// Present the certificate and key in this PEM file to these hosts
        #[arg(long, env = "SAKSHI_CLIENT_CERT", value_name = "RULE=FILE")]
        client_cert: Vec<String>,
        /// Send all traffic on through this proxy, such as Burp or ZAP
        #[arg(long, env = "SAKSHI_UPSTREAM_PROXY", value_name = "URL", hide_env_values = true)]
        upstream_proxy: Option<String>,
        /// Add a marker header to in-scope requests
        #[arg(long, env = "SAKSHI_HEADER", value_name = "NAME: VALUE", hide_env_values = true)]
        header: Vec<String>,
        /// At most this many requests a second to each host
        #[arg(long, env = "SAKSHI_MAX_RATE", value_name = "N")]
        max_rate: Option<f64>,
        /// Which Chrome, Chromium or Edge to run
        #[arg(long, env = "SAKSHI_BROWSER", value_name = "PATH")]
        browser: Option<PathBuf>,
        /// Serve Streamable HTTP at ADDR/mcp instead of stdio; a bare port means loopback. The
        /// bearer token is SAKSHI_HTTP_TOKEN, or else http.token under SAKSHI_HOME
        #[arg(long, env = "SAKSHI_HTTP", value_name = "ADDR")]
        http: Option<String>,
    }
}

impl ServeFlags {
    /// These flags, with the project's file filling in what they leave open.
    pub fn over_file(self, site: &Site) -> Result<Self> {
        let (folder, mut settings) = (site.project.folder(), Self::default().fields());
        for (key, value) in file_settings(folder)? {
            let wrong = |why: String, next: String| {
                Problem::usage(format!("{}: {why}.", folder.join(FILE).display()), next)
            };
            match (key.as_str(), &value) {
                (KEY_FILE, Value::String(_)) => continue,
                (KEY_FILE, _) => {
                    return Err(wrong(
                        format!("`{key}` is not a path"),
                        "Write it in quotes.".into(),
                    ));
                }
                _ => {}
            }
            let Some(usual) = settings.get(&key) else {
                return Err(wrong(
                    format!("there is no setting `{key}`"),
                    format!(
                        "The settings are: {}, {KEY_FILE}.",
                        settings.keys().cloned().collect::<Vec<_>>().join(", ")
                    ),
                ));
            };
            let value = if usual.is_array() && !value.is_array() {
                json!([value])
            } else {
                value
            };
            Self::deserialize(json!({&key: value})).map_err(|why| {
                wrong(
                    format!("`{key}` has an {why}"),
                    "See `sakshi serve --help`.".into(),
                )
            })?;
            settings.insert(key, value);
        }
        let mut from_file = Self::deserialize(Value::from(settings)).unwrap_or_default();
        from_file.anchor_paths(folder);
        let mut merged = from_file.fields();
        let mut given = self;
        given.anchor_paths(&std::env::current_dir().unwrap_or_default());
        merged.extend(
            given
                .fields()
                .into_iter()
                .filter(|(_, value)| !value.is_null() && *value != json!([])),
        );
        Self::deserialize(Value::from(merged)).map_err(|why| {
            Problem::usage(
                format!("A setting is wrong: {why}."),
                "See `sakshi serve --help`.",
            )
        })
    }

    fn anchor_paths(&mut self, base: &Path) {
        self.upstream_ca
            .iter_mut()
            .chain(&mut self.browser)
            .for_each(|path| *path = base.join(&*path));
        for pair in &mut self.client_cert {
            if let Some((rule, file)) = pair.split_once('=') {
                *pair = format!("{rule}={}", base.join(file).display());
            }
        }
    }

    fn fields(&self) -> Map<String, Value> {
        serde_json::to_value(self)
            .ok()
            .and_then(|mut value| value.as_object_mut().map(std::mem::take))
            .unwrap_or_default()
    }

    /// The settings that are in force, by flag, in a form in which equal settings are equal.
    pub fn launch(&self) -> Launch {
        let text = |value: &Value| value.as_str().map_or(value.to_string(), String::from);
        let settings = self.fields().into_iter().filter_map(|(key, value)| {
            let mut words: Vec<String> = match value {
                Value::Null | Value::Bool(false) => Vec::new(),
                Value::Array(items) => items.iter().map(text).collect(),
                other => vec![text(&other)],
            };
            words.sort();
            (!words.is_empty()).then(|| (format!("--{}", key.replace('_', "-")), words.join(", ")))
        });
        Launch {
            settings: settings.collect(),
        }
    }

    pub fn engine(&self, site: &Site) -> Settings {
        let flags = self.clone();
        Settings {
            permissions: Permissions {
                send_requests: flags.allow_send_requests == Some(true),
                run_scripts: flags.allow_scripts == Some(true),
                reveal_credentials: self.reveals(),
            },
            wire: WireSettings {
                scope: ScopeRules {
                    include: flags.scope,
                    exclude: flags.exclude,
                    allow_hosts: flags.allow_host,
                },
                insecure_hosts: flags.insecure_host,
                upstream_cas: flags.upstream_ca,
                client_certs: flags.client_cert,
                upstream_proxy: flags.upstream_proxy,
                headers: flags.header,
                max_rate: flags.max_rate,
            },
            browser: BrowserSettings {
                path: flags.browser,
                headed: flags.headed == Some(true),
            },
            proxy_port: flags.proxy_port,
            project: site.project.folder().into(),
        }
    }

    pub fn groups(&self) -> Result<Vec<Group>> {
        let groups = self.tools.iter().map(|name| {
            name.parse().map_err(|why| {
                Problem::usage(
                    format!("--tools: {why}."),
                    "Write it like --tools core,http.",
                )
            })
        });
        if self.tools.is_empty() {
            Ok(Group::ALL.into())
        } else {
            groups.collect()
        }
    }

    pub fn reveals(&self) -> bool {
        self.reveal_credentials == Some(true)
    }

    pub fn is_read_only(&self) -> bool {
        self.read_only == Some(true)
    }

    pub fn http(&self) -> Option<&str> {
        self.http.as_deref()
    }
}

/// The file's keys are the flags' names, with `-` or `_`, in any letter case.
fn file_settings(folder: &Path) -> Result<Map<String, Value>> {
    let path = folder.join(FILE);
    if !path.exists() {
        return Ok(Map::new());
    }
    let text = read_text(&path)?;
    let table: Map<String, Value> = toml::from_str(&text).map_err(|error| {
        let line = error.span().map_or(0, |span| {
            text.as_bytes()[..span.start.min(text.len())]
                .iter()
                .filter(|byte| **byte == b'\n')
                .count()
        }) + 1;
        Problem::usage(
            format!(
                "{}, line {line}: {}.",
                path.display(),
                error.message().trim_end_matches('.')
            ),
            r#"Write each setting like scope = ["shop.example"]."#,
        )
    })?;
    let mut settings = Map::new();
    for (key, value) in table {
        if settings
            .insert(key.to_lowercase().replace('-', "_"), value)
            .is_some()
        {
            return Err(Problem::usage(
                format!("{}: `{key}` is set twice.", path.display()),
                "Keep one of them.",
            ));
        }
    }
    Ok(settings)
}

/// The one setting of the file that every command needs.
pub fn key_file_of(folder: &Path) -> Option<PathBuf> {
    Some(folder.join(file_settings(folder).ok()?.get(KEY_FILE)?.as_str()?))
}
