//! What another process can ask of a project's owner. Each request's type fixes its answer's type.

use std::{fs::File, path::PathBuf, sync::Arc, time::Duration};

use parking_lot::Mutex;
use sakshi_journal::{
    ArtifactId, Code, Error, Failure, FindingId, Journal, Kind, Seq, TraceId, VariableId,
    model::{ExportFormat, FileLabel, Launch, Purpose, Variable},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    attach::Attach,
    gate::{AnswerWrite, GetGateStatus, Pause, Reload, Resume, SettingsReader, Stop},
    live::{GetLiveView, HandBack, SendLiveInput, TakeOver},
    review::{Describe, Overrule, Redact, RetestFinding},
};
use crate::{Engine, SetBy, authority, store_variable};

pub(super) const ANSWER_WITHIN: Duration = Duration::from_secs(10);

/// A request to the project's owner.
pub trait Request: Into<Message> {
    type Answer: Serialize + DeserializeOwned;

    /// A server that is suspended never answers.
    const ANSWER_WITHIN: Duration = ANSWER_WITHIN;

    /// Runs in the owner's process.
    fn perform(
        self,
        context: &RequestContext,
    ) -> impl Future<Output = Result<Self::Answer, Failure>> + Send;
}

/// What the owner performs requests with.
pub struct RequestContext {
    pub(crate) journal: Journal,
    /// Absent when the journal was opened for a single write.
    pub(crate) engine: Option<Arc<Engine>>,
    /// The settings in force, by flag.
    pub(crate) launch: Mutex<Launch>,
    pub(crate) settings_reader: Option<SettingsReader>,
}

impl RequestContext {
    pub(crate) fn without_server(journal: Journal) -> Self {
        Self {
            journal,
            engine: None,
            launch: Mutex::default(),
            settings_reader: None,
        }
    }

    pub(super) fn engine(&self) -> Result<&Arc<Engine>, Failure> {
        let absent = || Code::NotFound.because("No server is running on this project.");
        self.engine.as_ref().ok_or_else(absent)
    }
}

/// Declares the requests that can cross the socket.
macro_rules! requests {
    ($($request:ident),* $(,)?) => {
        /// A request as it is sent.
        #[derive(Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum Message {
            Attach(Attach),
            $($request($request),)*
        }

        $(impl From<$request> for Message {
            fn from(request: $request) -> Self {
                Self::$request(request)
            }
        })*

        impl Message {
            pub(super) async fn dispatch(self, context: &RequestContext) -> Dispatched {
                match self {
                    Self::Attach(request) => Dispatched::Attach(request),
                    $(Self::$request(request) => {
                        Dispatched::Answered(serde_json::json!(request.perform(context).await))
                    })*
                }
            }
        }
    };
}

requests![
    SetVariable,
    AddFile,
    GetCertificate,
    RecordExport,
    SignJournal,
    ForbidPort,
    GetLiveView,
    SendLiveInput,
    TakeOver,
    HandBack,
    Overrule,
    Redact,
    Describe,
    RetestFinding,
    Pause,
    Resume,
    Stop,
    AnswerWrite,
    GetGateStatus,
    Reload,
];

pub(super) enum Dispatched {
    /// The request's `Result`, ready to be sent.
    Answered(serde_json::Value),
    /// Left to the server, because it takes over the connection.
    Attach(Attach),
}

/// Sets a variable in the operator's name.
#[derive(Serialize, Deserialize)]
pub struct SetVariable {
    pub variable: Variable,
    pub secret: bool,
}

#[derive(Serialize, Deserialize)]
pub struct StoredVariable {
    pub id: VariableId,
    pub warning: Option<String>,
}

impl Request for SetVariable {
    type Answer = StoredVariable;

    async fn perform(self, context: &RequestContext) -> Result<StoredVariable, Failure> {
        let Self { variable, secret } = self;

        let (id, warning) =
            store_variable(&context.journal, variable, secret, SetBy::Operator).await?;
        Ok(StoredVariable { id, warning })
    }
}

/// Stores a file that the agent may upload. The owner reads it from `path`.
#[derive(Serialize, Deserialize)]
pub struct AddFile {
    pub path: PathBuf,
    pub name: String,
}

#[derive(Serialize, Deserialize)]
pub struct StoredFile {
    pub id: ArtifactId,
    pub size: u64,
}

impl Request for AddFile {
    type Answer = StoredFile;

    const ANSWER_WITHIN: Duration = Duration::from_secs(30 * 60);

    async fn perform(self, context: &RequestContext) -> Result<StoredFile, Failure> {
        let Self { path, name } = self;
        let file = File::open(&path).map_err(|source| Error::File { path, source })?;
        let media_type = mime_guess::from_path(&name)
            .first_or_octet_stream()
            .to_string();
        let label = FileLabel {
            media_type,
            name,
            layout: None,
        };
        let (id, size) = context
            .journal
            .store_file(Purpose::Hosted, &label, file)
            .await?;
        Ok(StoredFile { id, size })
    }
}

/// Asks for the project's CA certificate as PEM, which is made on first use.
#[derive(Serialize, Deserialize)]
pub struct GetCertificate;

impl Request for GetCertificate {
    type Answer = String;

    async fn perform(self, context: &RequestContext) -> Result<String, Failure> {
        let certificate = authority(&context.journal)?.certificate;
        context.journal.flush().await?;
        Ok(certificate)
    }
}

/// Records that an export was made, and signs the journal.
#[derive(Serialize, Deserialize)]
pub struct RecordExport {
    pub trace: Option<TraceId>,
    pub finding: Option<FindingId>,
    pub format: ExportFormat,
    pub position: Seq,
    pub revealed: bool,
    pub unmasked: bool,
    /// Of the file. A log that is printed has none.
    pub sha256: Option<String>,
}

impl Request for RecordExport {
    type Answer = ();

    async fn perform(self, context: &RequestContext) -> Result<(), Failure> {
        context.journal.check()?;
        context.journal.append(Kind::Exported {
            trace: self.trace,
            finding: self.finding,
            format: self.format,
            position: self.position,
            revealed: self.revealed,
            unmasked: self.unmasked,
            sha256: self.sha256,
        });
        Ok(context.journal.checkpoint().await?)
    }
}

/// Signs the events that no checkpoint covers yet.
#[derive(Serialize, Deserialize)]
pub struct SignJournal;

impl Request for SignJournal {
    type Answer = ();

    async fn perform(self, context: &RequestContext) -> Result<(), Failure> {
        Ok(context.journal.checkpoint().await?)
    }
}

/// Stops the browser from reaching a loopback port.
#[derive(Serialize, Deserialize)]
pub struct ForbidPort {
    pub port: u16,
}

impl Request for ForbidPort {
    type Answer = ();

    async fn perform(self, context: &RequestContext) -> Result<(), Failure> {
        context.engine()?.forbid_port(self.port);
        Ok(())
    }
}
