//! The control socket. Only one process at a time can write a project's journal: its *owner*.
//! Other processes send the owner their writes over a Unix socket that only the user can open.
//!
//! A request and its answer are one line of JSON each. After an accepted attach request, the
//! connection carries the client's own protocol instead, of which this module knows nothing.

mod attach;
mod connection;
mod consoles;
mod gate;
mod live;
mod requests;
mod review;
mod server;

pub use attach::{AttachHandler, ClientStream};
pub use connection::Connection;
pub use consoles::ConsoleRegistration;
pub use gate::{
    AnswerWrite, FreshSettings, GateStatus, GetGateStatus, Pause, Reload, Reloaded, Resume,
    SettingsReader, Stop,
};
pub use live::{GetLiveView, HandBack, SendLiveInput, TakeOver};
pub(crate) use requests::RequestContext;
pub use requests::{
    AddFile, ForbidPort, GetCertificate, RecordExport, Request, SetVariable, SignJournal,
    StoredFile, StoredVariable,
};
pub use review::{Describe, Overrule, Redact, RetestFinding};
pub(crate) use server::ControlServer;
