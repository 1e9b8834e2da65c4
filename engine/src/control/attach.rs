//! Lets a second `sakshi serve` share the running one, if both have the same settings.

use futures_util::future::BoxFuture;
use sakshi_journal::{Code, Failure, model::Launch};
use serde::{Deserialize, Serialize};
use tokio::{io::BufReader, net::UnixStream};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Their values can hold credentials, so a refusal says only whether they were given.
const SECRET_FLAGS: [&str; 2] = ["--header", "--upstream-proxy"];

/// The bytes between an attached client and the owner.
pub type ClientStream = BufReader<UnixStream>;

/// Serves one attached client until it leaves.
pub struct AttachHandler(Box<dyn Fn(ClientStream) -> BoxFuture<'static, ()> + Send + Sync>);

impl AttachHandler {
    pub fn new<F>(serve: impl Fn(ClientStream) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        Self(Box::new(move |stream| Box::pin(serve(stream))))
    }

    pub(super) async fn serve(&self, stream: ClientStream) {
        self.0(stream).await;
    }
}

#[derive(Serialize, Deserialize)]
pub struct Attach {
    version: String,
    settings: Launch,
}

impl Attach {
    pub(super) fn new(settings: Launch) -> Self {
        Self {
            version: VERSION.into(),
            settings,
        }
    }

    /// Returns the owner's handler, unless it has none or differs in release or settings.
    pub(super) fn check<'a>(
        &self,
        ours: &Launch,
        handler: Option<&'a AttachHandler>,
    ) -> Result<&'a AttachHandler, Failure> {
        let Some(handler) = handler else {
            return Err(refusal("Another sakshi command has the project open."));
        };
        if self.version != VERSION {
            return Err(refusal(format!(
                "Sakshi {VERSION} is serving this project."
            )));
        }
        let differences = differences(ours, &self.settings);
        if !differences.is_empty() {
            return Err(refusal(format!(
                "A server already has this project open with other flags: {}.",
                differences.join("; ")
            )));
        }
        Ok(handler)
    }
}

fn refusal(cause: impl Into<String>) -> Failure {
    Code::PermissionDenied
        .because(cause)
        .then("Give the same flags to share that server, stop it, or use another --project.")
}

/// Describes each flag that differs, as the client will read it: "there" is the owner.
fn differences(owner: &Launch, client: &Launch) -> Vec<String> {
    let mut flags = owner.differing_flags(client);
    // A client on stdio may share a server that listens on HTTP.
    flags.remove("--http");
    let describe = |flag| {
        let there = shown_value(owner, flag);
        let here = shown_value(client, flag);
        format!("{flag} (there {there}, here {here})")
    };
    flags.into_iter().map(describe).collect()
}

fn shown_value<'a>(launch: &'a Launch, flag: &str) -> &'a str {
    match launch.settings.iter().find(|(name, _)| name == flag) {
        None => "not given",
        Some((_, value)) if value == "true" || SECRET_FLAGS.contains(&flag) => "given",
        Some((_, value)) => value,
    }
}
