//! Every kind of event: its open fields, and the type of its sealed payload.
//!
//! Anyone who holds `journal.redb` can read the open fields, so they hold nothing of the client's
//! but origins. A kind that `seals` a payload also gets a struct of its name, through which the
//! payload is written and read: `kind::Console { .. }.sealing(&line)` and
//! `view.payload::<kind::Console>(&event)`.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    ActionId, ArtifactId, ClientId, Code, ContextId, DownloadId, Draft, ExchangeId, FindingId,
    JourneyId, Seq, SnapshotId, TabId, TakeoverId, TraceId, VariableId,
    command::JourneyRecord,
    model::{
        Access, ActionResult, Address, Approval, Authority, CheckOutcome, ConsoleLine,
        CookieChange, Decision, Dialog, Direction, DownloadSource, Ending, Engagement, Evidence,
        ExportFormat, Fault, FileLabel, Finding, Identity, KeptAs, Launch, Level, LoginMethod,
        LoginStage, MatrixRow, Opcode, PageHeading, Part, Permissions, Place, Purpose, Redaction,
        Refusal, RequestHead, ResendDraft, ResponseHead, RetestResult, ScopeRules, ServedBy,
        Source, TakeoverEnd, TextLayout, UsedCode, Variable,
    },
};

/// A kind of event that has a sealed payload.
pub trait HasPayload: Into<Kind> {
    type Payload: Serialize + DeserializeOwned;

    fn is(kind: &Kind) -> bool;
}

macro_rules! kinds {
    ($(
        $(#[$doc:meta])*
        $name:ident { $($(#[$meta:meta])* $field:ident: $type:ty),* $(,)? } $(seals $payload:ty)?;
    )*) => {
        /// What happened.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::VariantNames)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        pub enum Kind {
            $($(#[$doc])* $name { $($(#[$meta])* $field: $type,)* },)*
        }

        $(kind_with_payload!($name { $($field: $type,)* } $($payload)?);)*
    };
}

macro_rules! kind_with_payload {
    ($name:ident { $($field:ident: $type:ty,)* }) => {};
    ($name:ident { $($field:ident: $type:ty,)* } $payload:ty) => {
        #[doc = concat!("The open fields of [`Kind::", stringify!($name), "`].")]
        pub struct $name { $(pub $field: $type,)* }

        impl $name {
            /// This event with its payload.
            #[allow(clippy::ptr_arg, reason = "a payload may be a `String`")]
            pub fn sealing(self, payload: &$payload) -> Draft {
                Draft::with_payload(self.into(), payload)
            }
        }

        impl From<$name> for Kind {
            fn from($name { $($field,)* }: $name) -> Self {
                Self::$name { $($field,)* }
            }
        }

        impl HasPayload for $name {
            type Payload = $payload;

            fn is(kind: &Kind) -> bool {
                matches!(kind, Kind::$name { .. })
            }
        }
    };
}

kinds! {
    /// A server began to write. The paths of its rules are sealed: see [`Draft::started`].
    Started { version: String, scope: ScopeRules, permissions: Permissions } seals Launch;
    Stopped {};
    /// The running server took new terms. Its rules are sealed as those of a start are.
    Reloaded { version: String, scope: ScopeRules, permissions: Permissions } seals Launch;
    /// Seals the operator's reason. It holds until `Resumed`, across restarts.
    Paused {} seals String;
    Resumed {};
    /// The operator told the server to stop.
    StopAsked {};
    WindowChanged { is_open: bool };
    /// The data key was destroyed straight after this, the last event. If the operator kept the
    /// paths, their key stands here in hex.
    Shredded {
        #[serde(skip_serializing_if = "Option::is_none")]
        path_key: Option<String>,
    };

    /// Introduces an [`ActionId`].
    Command {
        tool: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        parent: Option<ActionId>,
        /// Who sent it. A rerun has no client, and format 1 named none.
        #[serde(skip_serializing_if = "Option::is_none")]
        client: Option<ClientId>,
    } seals crate::Command;
    /// The caller no longer waits for the action.
    Cancelled { action: ActionId };
    /// Ends an action; `code` is absent on success.
    Outcome {
        action: ActionId,
        #[serde(skip_serializing_if = "Option::is_none")]
        code: Option<Code>,
        #[serde(skip_serializing_if = "Option::is_none")]
        place: Option<Place>,
        #[serde(skip_serializing_if = "Option::is_none")]
        role: Option<String>,
    } seals ActionResult;
    /// A call that never became a command.
    Refused { tool: String, code: Code } seals Refusal;
    /// A tool read the record, with these arguments.
    Read { tool: String } seals serde_json::Value;

    AuthorityCreated {} seals Authority;
    /// The shared proxy listener opened.
    Listening { address: String };
    /// Introduces an [`ExchangeId`]. It has a path. Content: the start of the request body.
    Request {
        source: Source,
        #[serde(skip_serializing_if = "Option::is_none")]
        context: Option<ContextId>,
        /// The action that sent it, if a tool sent it without a page.
        #[serde(skip_serializing_if = "Option::is_none")]
        action: Option<ActionId>,
        method: String,
        origin: String,
        decision: Decision,
    } seals RequestHead;
    /// It waits for the operator. Of a long body, only the start is recorded by then.
    ApprovalAsked { exchange: ExchangeId, has_whole_body: bool };
    ApprovalAnswered { exchange: ExchangeId, answer: Approval };
    /// The origin's answer; Sakshi's own refusals never have one. Content: the start of its body.
    Response { exchange: ExchangeId, status: u16 } seals ResponseHead;
    /// Content: the next bytes of that body, as they were on the wire less transfer framing.
    Body { exchange: ExchangeId, part: Part };
    /// Content: one whole WebSocket message, without its framing, and inflated.
    Message { exchange: ExchangeId, direction: Direction, opcode: Opcode, cut: bool };
    /// Ends an exchange. Content: the last of the response body.
    Finished {
        exchange: ExchangeId,
        #[serde(skip_serializing_if = "Option::is_none")]
        fault: Option<Fault>,
        request_bytes: u64,
        response_bytes: u64,
    } seals Option<Ending>;

    BrowserLaunched { product: String, sandboxed: bool };
    /// The browser's process has stopped answering, or answers again.
    BrowserFrozen { frozen: bool };
    BrowserExited { crashed: bool };
    /// Introduces a [`ContextId`], and seals its name.
    ContextOpened {} seals String;
    ContextClosed { context: ContextId };
    /// Introduces a [`TabId`].
    TabOpened { context: ContextId, opener: Option<TabId> };
    TabClosed { place: Place };
    TabCrashed { place: Place };
    /// The tab shows another address. It has a path.
    Navigated { place: Place, origin: String } seals Address;
    /// The browser began a request, which may or may not reach the proxy. It has a path.
    Fetch {
        place: Place,
        method: String,
        origin: String,
        resource_type: String,
        evidence: Evidence,
    } seals Address;
    /// That fetch is this exchange. It is `exact` if the proxy's mark came back, and else was
    /// matched by URL and order.
    Joined { fetch: Seq, exchange: ExchangeId, exact: bool };
    /// That fetch was answered without the network, or failed in the browser with this error.
    FetchEnded {
        fetch: Seq,
        status: Option<u16>,
        failed: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        served_by: Option<ServedBy>,
        /// The earlier exchange whose answer it got.
        #[serde(skip_serializing_if = "Option::is_none")]
        copy_of: Option<ExchangeId>,
    } seals Option<String>;
    Console { place: Place, level: Level, evidence: Evidence } seals ConsoleLine;
    DialogOpened { place: Place, action: Option<ActionId> } seals Dialog;
    DialogClosed { place: Place, accepted: bool };
    /// A page asked for this URL, which is for another program, and was refused.
    LinkRefused { place: Place, action: Option<ActionId> } seals String;
    /// Introduces a [`SnapshotId`]. Content: a JSON array of [`crate::model::Node`].
    Snapshot { place: Place, action: ActionId, page_version: u64, last_ref: u64 } seals PageHeading;
    /// Seals the name.
    SnapshotNamed { snapshot: SnapshotId } seals String;
    /// How the tab looked after an action of a trace. Content: a JPEG. Format 1 kept no layout.
    Picture { place: Place, action: ActionId } seals Option<TextLayout>;
    /// Introduces a [`DownloadId`].
    DownloadStarted { place: Option<Place>, action: Option<ActionId> } seals DownloadSource;
    /// `artifact` is absent if the download failed.
    DownloadEnded { download: DownloadId, artifact: Option<ArtifactId> };
    /// A page passed a limit, and `count` things of this sort were left out.
    Cut { place: Option<Place>, what: String, count: u64 };
    /// Content: a message from the browser that could not be understood.
    Unparsed {};

    /// Introduces an [`ArtifactId`].
    ArtifactOpened { purpose: Purpose } seals FileLabel;
    /// Content: the artifact's next bytes.
    ArtifactData { artifact: ArtifactId };
    ArtifactClosed { artifact: ArtifactId, size: u64 };

    /// Introduces a [`TraceId`], whose range begins at `from`, and seals its name.
    TraceStarted { from: Seq } seals String;
    TraceNote { trace: TraceId } seals String;
    TraceStopped { trace: TraceId };
    /// An export was built from the journal as it stood at `position`.
    Exported {
        trace: Option<TraceId>,
        #[serde(skip_serializing_if = "Option::is_none")]
        finding: Option<FindingId>,
        format: ExportFormat,
        position: Seq,
        /// It shows cookies and tokens.
        revealed: bool,
        /// It shows passwords and secret variables too.
        unmasked: bool,
        /// Of the file, in hex. It is open, so that it outlives a shredding. Format 1 kept none.
        #[serde(skip_serializing_if = "Option::is_none")]
        sha256: Option<String>,
    };

    /// It replaces the one before.
    EngagementDescribed {} seals Engagement;
    Redacted {} seals Redaction;

    /// This password or secret is about to be typed or sent.
    SecretTyped {} seals String;
    /// A field got this value from the operator, or as a one-time code. It is masked by its place.
    ValueEntered {} seals String;
    /// A one-time code is about to be typed, and may never be again.
    CodeUsed {} seals UsedCode;
    /// Introduces a [`VariableId`], or gives the one in `replaces` a new value.
    VariableSet { replaces: Option<VariableId>, secret: bool, by_operator: bool } seals Variable;
    CookiesChanged { context: ContextId } seals CookieChange;
    /// Introduces a [`crate::StateId`] or a [`crate::ProfileId`], by its use. A profile that was
    /// made from a token alone has no context.
    IdentityCaptured { context: Option<ContextId>, kept_as: KeptAs } seals Identity;
    IdentityApplied { context: ContextId, identity: Seq };
    /// Introduces a [`JourneyId`].
    JourneyDefined {} seals JourneyRecord;
    /// Seals the address at which the tab stood.
    Login {
        journey: JourneyId,
        context: ContextId,
        method: LoginMethod,
        stage: LoginStage,
    } seals Address;
    /// Introduces a [`TakeoverId`], and seals the reason.
    TakeoverStarted {
        place: Place,
        /// The operator took the tab unasked.
        #[serde(default)]
        by_operator: bool,
    } seals String;
    /// Format 1 did not say how it ended.
    TakeoverEnded { takeover: TakeoverId, how: Option<TakeoverEnd> };
    /// Introduces a [`crate::SessionId`]. Content: the request body.
    ReplaySession { from: Option<ExchangeId>, context: Option<ContextId> } seals ResendDraft;

    /// What was said of `exchange`, which is `original` as another identity. `check` is the action
    /// that asked, and `rule` is the version of the rules that answered.
    AccessJudged {
        check: ActionId,
        original: ExchangeId,
        exchange: ExchangeId,
        access: Access,
        rule: u32,
    } seals MatrixRow;
    /// The operator's word on the row of this exchange. Seals the reason.
    Overruled { exchange: ExchangeId, access: Access } seals String;
    /// The change that this request or message made has been taken back. Seals how.
    ChangeUndone { change: Seq } seals String;
    /// Introduces a [`FindingId`], or changes the one in `replaces`.
    FindingRecorded { replaces: Option<FindingId> } seals Finding;
    Retested { finding: FindingId, result: RetestResult } seals Vec<CheckOutcome>;
}
