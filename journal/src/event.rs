//! The open part of every kind of event. Anyone who holds `journal.redb` can read these fields, so
//! nothing here may hold a query, a header, a body or page text. Each variant names its sealed
//! payload, and says what its content holds if it has any.

use serde::{Deserialize, Serialize};

use crate::{model::*, *};

/// What happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A process began to write. Sealed: [`Launch`].
    Started {
        version: String,
        scope: ScopeRules,
        permissions: Permissions,
    },
    Stopped {},
    /// The data key was destroyed straight after this, the last event.
    Shredded {},

    /// Introduces an [`ActionId`]. Sealed: [`Command`].
    Command {
        tool: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        parent: Option<ActionId>,
    },
    /// The caller no longer waits for the action.
    Cancelled {
        action: ActionId,
    },
    /// Ends an action; `code` is absent on success. Sealed: [`Report`].
    Outcome {
        action: ActionId,
        #[serde(skip_serializing_if = "Option::is_none")]
        code: Option<Code>,
        #[serde(skip_serializing_if = "Option::is_none")]
        place: Option<Place>,
        #[serde(skip_serializing_if = "Option::is_none")]
        role: Option<String>,
    },
    /// A call that never became a command. Sealed: [`Refusal`].
    Refused {
        tool: String,
        code: Code,
    },
    /// A projection was read. Sealed: the arguments.
    Read {
        tool: String,
    },

    /// Sealed: [`Authority`].
    AuthorityCreated {},
    /// The shared proxy listener opened.
    Listening {
        address: String,
    },
    /// Introduces an [`ExchangeId`]. Sealed: [`RequestHead`]. Content: the start of the request
    /// body.
    Request {
        source: Source,
        #[serde(skip_serializing_if = "Option::is_none")]
        context: Option<ContextId>,
        /// The action that sent it, when the source is a replay.
        #[serde(skip_serializing_if = "Option::is_none")]
        action: Option<ActionId>,
        method: String,
        origin: String,
        path: String,
        decision: Decision,
    },
    /// The origin's answer; Sakshi's own refusals never have one. Sealed: [`ResponseHead`].
    /// Content: the start of the response body.
    Response {
        exchange: ExchangeId,
        status: u16,
    },
    /// Content: the next bytes of that body, as they were on the wire less transfer framing.
    Body {
        exchange: ExchangeId,
        part: Part,
    },
    /// Content: one whole WebSocket message, unmasked and inflated.
    Message {
        exchange: ExchangeId,
        direction: Direction,
        opcode: Opcode,
        cut: bool,
    },
    /// Ends an exchange. Sealed: [`Ending`], if there is anything to say. Content: the last of the
    /// response body.
    Finished {
        exchange: ExchangeId,
        #[serde(skip_serializing_if = "Option::is_none")]
        fault: Option<Fault>,
        request_bytes: u64,
        response_bytes: u64,
    },

    BrowserLaunched {
        product: String,
        sandboxed: bool,
    },
    BrowserExited {
        crashed: bool,
    },
    /// Introduces a [`ContextId`]. Sealed: its name.
    ContextOpened {},
    ContextClosed {
        context: ContextId,
    },
    /// Introduces a [`TabId`].
    TabOpened {
        context: ContextId,
        opener: Option<TabId>,
    },
    TabClosed {
        place: Place,
    },
    TabCrashed {
        place: Place,
    },
    /// The tab shows another address. Sealed: the whole URL.
    Navigated {
        place: Place,
        origin: String,
        path: String,
    },
    /// The browser began a request, which may or may not reach the proxy. Sealed: the whole URL.
    Fetch {
        place: Place,
        method: String,
        origin: String,
        path: String,
        resource_type: String,
        evidence: Evidence,
    },
    /// That fetch is this exchange. It is `exact` when the proxy's mark came back, else matched by
    /// URL and order.
    Joined {
        fetch: Seq,
        exchange: ExchangeId,
        exact: bool,
    },
    /// That fetch failed in the browser, or was answered without the network. Sealed: the error, if
    /// any.
    FetchEnded {
        fetch: Seq,
        status: Option<u16>,
        failed: bool,
    },
    /// Sealed: [`ConsoleLine`].
    Console {
        place: Place,
        level: Level,
        evidence: Evidence,
    },
    /// Sealed: [`Dialog`].
    DialogOpened {
        place: Place,
        action: Option<ActionId>,
    },
    DialogClosed {
        place: Place,
        accepted: bool,
    },
    /// Introduces a [`SnapshotId`]. Sealed: [`PageHeading`]. Content: a JSON array of [`Node`].
    Snapshot {
        place: Place,
        action: ActionId,
        page_version: u64,
        last_ref: u64,
    },
    /// Sealed: the name.
    SnapshotNamed {
        snapshot: SnapshotId,
    },
    /// How the tab looked after an action of a trace. Content: a JPEG.
    Picture {
        place: Place,
        action: ActionId,
    },
    /// Introduces a [`DownloadId`]. Sealed: [`DownloadSource`].
    DownloadStarted {
        place: Option<Place>,
        action: Option<ActionId>,
    },
    /// `artifact` is absent if the download failed.
    DownloadEnded {
        download: DownloadId,
        artifact: Option<ArtifactId>,
    },
    /// A page passed a limit, and `count` things of this sort were left out.
    Cut {
        place: Option<Place>,
        what: String,
        count: u64,
    },
    /// Content: a message from the browser that could not be understood.
    Unparsed {},

    /// Introduces an [`ArtifactId`]. Sealed: [`FileLabel`].
    ArtifactOpened {
        purpose: Purpose,
    },
    /// Content: the artifact's next bytes.
    ArtifactData {
        artifact: ArtifactId,
    },
    ArtifactClosed {
        artifact: ArtifactId,
        size: u64,
    },

    /// Introduces a [`TraceId`], whose range begins at `from`. Sealed: its name.
    TraceStarted {
        from: Seq,
    },
    /// Sealed: the note.
    TraceNote {
        trace: TraceId,
    },
    TraceStopped {
        trace: TraceId,
    },
    /// An export was built from the journal as it stood at `position`.
    Exported {
        trace: Option<TraceId>,
        format: ExportFormat,
        position: Seq,
        revealed: bool,
    },

    /// A password was typed, and is masked from here on. Sealed: the password.
    SecretTyped {},
    /// Introduces a [`VariableId`], or gives the one in `replaces` a new value. Sealed:
    /// [`Variable`].
    VariableSet {
        replaces: Option<VariableId>,
        secret: bool,
        by_operator: bool,
    },
    /// Sealed: [`CookieChange`].
    CookiesChanged {
        context: ContextId,
    },
    /// Introduces a [`StateId`] or a [`ProfileId`], by its use. Sealed: [`Identity`].
    IdentityCaptured {
        context: ContextId,
        kept_as: KeptAs,
    },
    IdentityApplied {
        context: ContextId,
        identity: Seq,
    },
    /// Introduces a [`JourneyId`]. Sealed: [`command::JourneyRecord`].
    JourneyDefined {},
    /// Sealed: the URL at which the tab stood.
    Login {
        journey: JourneyId,
        context: ContextId,
        method: LoginMethod,
        stage: LoginStage,
    },
    /// Introduces a [`TakeoverId`]. Sealed: the reason.
    TakeoverStarted {
        place: Place,
    },
    TakeoverEnded {
        takeover: TakeoverId,
    },
    /// Introduces a [`SessionId`]. Sealed: [`ReplayDraft`]. Content: the request body.
    ReplaySession {
        from: Option<ExchangeId>,
        context: Option<ContextId>,
    },
}
