//! Commands: what the engine is asked to do. A command's fields are its tool's arguments, and their
//! doc comments are what the agent reads, so they are kept short.

mod auth;
mod browser;
mod declared;
mod evidence;
mod input;
mod resend;
mod review;

pub use auth::*;
pub use browser::*;
pub use declared::{Argument, Declared, TextUse, Visitor};
pub use evidence::*;
pub use input::*;
pub use resend::*;
pub use review::*;
use serde::{Deserialize, Serialize};

/// What a command does to the world, which decides when it may run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Reads the live browser.
    Observes,
    /// Adds to the project and touches nothing else.
    Notes,
    /// Drives the browser or creates requests: needs `send_requests`, and waits out a takeover.
    Acts,
    /// Acts, and needs `run_scripts` as well.
    RunsScript,
    /// Needs `send_requests`, and is how a takeover ends or a crash is mended.
    Resumes,
}

impl Effect {
    /// Whether it does something in a page, or sends a request.
    pub fn acts(self) -> bool {
        matches!(self, Self::Acts | Self::RunsScript)
    }
}

/// The arguments of one command.
pub trait Arguments: Into<Command> {
    const TOOL: &'static str;
    const EFFECT: Effect;
}

macro_rules! commands {
    ($($name:ident $tool:literal $effect:ident,)*) => {
        #[derive(Clone, Debug, Serialize, Deserialize)]
        #[serde(tag = "tool", content = "arguments")]
        pub enum Command {
            $(#[serde(rename = $tool)] $name($name),)*
        }

        impl Command {
            pub fn tool(&self) -> &'static str {
                match self { $(Self::$name(_) => $tool,)* }
            }

            pub fn effect(&self) -> Effect {
                match self { $(Self::$name(_) => Effect::$effect,)* }
            }
        }

        impl Declared for Command {
            fn visit(&mut self, visitor: &mut Visitor<'_>) {
                match self { $(Self::$name(arguments) => arguments.visit(visitor),)* }
            }
        }

        $(
            impl Arguments for $name {
                const TOOL: &'static str = $tool;
                const EFFECT: Effect = Effect::$effect;
            }

            impl From<$name> for Command {
                fn from(arguments: $name) -> Self {
                    Self::$name(arguments)
                }
            }
        )*
    };
}

commands! {
    LaunchBrowser "ogma_browser_launch" Resumes,
    Recover "ogma_browser_recover" Resumes,
    GetTabs "ogma_browser_get_tabs" Observes,
    NewTab "ogma_browser_new_tab" Acts,
    SelectTab "ogma_browser_select_tab" Acts,
    CloseTab "ogma_browser_close_tab" Acts,
    Navigate "ogma_browser_navigate" Acts,
    Snapshot "ogma_browser_snapshot" Observes,
    Screenshot "ogma_browser_screenshot" Observes,
    Click "ogma_browser_click" Acts,
    Fill "ogma_browser_fill_input" Acts,
    SelectOption "ogma_browser_select_option" Acts,
    Check "ogma_browser_check" Acts,
    PressKey "ogma_browser_press_key" Acts,
    TypeText "ogma_browser_type_text" Acts,
    Focus "ogma_browser_focus" Acts,
    Hover "ogma_browser_hover" Acts,
    Scroll "ogma_browser_scroll" Acts,
    Drag "ogma_browser_drag" Acts,
    Emulate "ogma_browser_emulate" Acts,
    WaitFor "ogma_browser_wait_for" Observes,
    WaitForPopup "ogma_browser_wait_for_popup" Observes,
    DialogStatus "ogma_browser_dialog_status" Observes,
    HandleDialog "ogma_browser_handle_dialog" Acts,
    GetForms "ogma_browser_get_page_forms" Observes,
    GetSource "ogma_browser_get_source" Observes,
    ExecuteJs "ogma_browser_execute_js" RunsScript,
    FileUpload "ogma_browser_file_upload" Acts,
    DownloadWait "ogma_browser_download_wait" Observes,
    FormToReplay "ogma_browser_form_to_replay" Acts,
    HistoryToReplay "ogma_create_replay_session_from_history" Acts,
    HttpRequest "ogma_http_request" Acts,
    SendSocketMessage "ogma_send_ws_replay_message" Acts,
    PreviewReplay "ogma_preview_replay_send" Acts,
    SendReplay "ogma_send_replay_request" Acts,
    MultipartUpload "ogma_multipart_upload" Acts,
    ContextCreate "ogma_browser_context_create" Acts,
    ContextClose "ogma_browser_context_close" Acts,
    SetVariable "ogma_set_env_var" Notes,
    StateCapture "ogma_browser_auth_state_capture" Observes,
    StateApply "ogma_browser_auth_state_apply" Acts,
    ProfileCapture "ogma_auth_capture_profile" Observes,
    ProfileApply "ogma_auth_apply_profile" Acts,
    Matrix "ogma_authz_matrix_test" Acts,
    Review "ogma_authz_review" Acts,
    MarkUndone "ogma_mark_change_undone" Notes,
    CreateFinding "ogma_create_finding" Notes,
    UpdateFinding "ogma_update_finding" Notes,
    Retest "ogma_retest_finding" Acts,
    JourneyRecord "ogma_auth_journey_record" Notes,
    JourneyEnsure "ogma_auth_journey_ensure" Acts,
    JourneyResume "ogma_auth_journey_resume" Resumes,
    TakeoverStart "ogma_browser_human_takeover_start" Acts,
    TakeoverComplete "ogma_browser_human_takeover_complete" Resumes,
    TraceStart "ogma_browser_trace_start" Notes,
    TraceNote "ogma_browser_trace_note" Notes,
    TraceStop "ogma_browser_trace_stop" Notes,
    TraceExport "ogma_browser_trace_export" Notes,
    SnapshotSave "ogma_browser_snapshot_save" Notes,
}

/// Declares argument structs, whose fields are all public. See [`Declared`] for `=> role`.
macro_rules! arguments {
    ($(
        $(#[$doc:meta])*
        $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty $(=> $role:ident)?,)* }
    )*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        pub struct $name { $($(#[$field_doc])* pub $field: $type,)* }

        impl super::Declared for $name {
            fn visit(&mut self, _visitor: &mut super::Visitor<'_>) {
                $(super::visit_field!(&mut self.$field, _visitor $(, $role)?);)*
            }
        }
    )*};
}
use arguments;

macro_rules! visit_field {
    ($field:expr, $visitor:ident) => {
        super::Declared::visit($field, $visitor)
    };
    ($field:expr, $visitor:ident, $role:ident) => {
        super::declared::$role($field, $visitor)
    };
}
use visit_field;

impl Command {
    /// Whether it prepares or sends requests by itself, and leaves every page as it is.
    pub fn needs_no_page(&self) -> bool {
        matches!(
            self,
            Self::FormToReplay(_)
                | Self::HistoryToReplay(_)
                | Self::PreviewReplay(_)
                | Self::SendReplay(_)
                | Self::MultipartUpload(_)
                | Self::Matrix(_)
                | Self::Review(_)
                | Self::HttpRequest(_)
                | Self::SendSocketMessage(_)
        )
    }
}
