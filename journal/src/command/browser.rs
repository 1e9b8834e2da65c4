//! Commands on the browser, its tabs and whole pages.

use super::{Target, arguments};
use crate::{ContextId, DownloadId, Ref, SnapshotId, TabId, model::words};

words! {
    HistoryMove { Back, Forward, Reload }
    ResultDetail { Compact, Full }
    Condition {
        ElementVisible, ElementHidden, ElementEnabled, TextPresent, TextAbsent, UrlMatch,
        NavigationComplete, PageStable,
    }
    PopupStep { Arm, Wait }
    DialogAnswer { Accept, Dismiss }
    ColorScheme { Light, Dark }
}

arguments! {
    #[derive(Default)]
    LaunchBrowser {
        /// Port for the shared proxy listener.
        proxy_port: Option<u16>,
    }
    Recover {}
    GetTabs {}
    NewTab {
        url: Option<String> => url,
        /// Default: the active tab's.
        context_id: Option<ContextId> => context,
    }
    SelectTab {
        tab_id: TabId,
    }
    CloseTab {
        tab_id: Option<TabId> => tab,
    }
    #[derive(Default)]
    Navigate {
        /// http, https or about:blank.
        url: Option<String> => url,
        /// Instead of url.
        history: Option<HistoryMove>,
        /// Wait for the load event too, not only a ready document.
        wait_for_load: Option<bool>,
        /// Default 15000.
        #[schemars(range(max = 60_000))]
        timeout_ms: Option<u64> => timeout,
        tab_id: Option<TabId> => tab,
    }
    #[derive(Default)]
    Snapshot {
        /// Only lines that contain this text, with their ancestors.
        query: Option<String>,
        /// Only this element's subtree.
        root_ref: Option<Ref>,
        interactive_only: Option<bool>,
        max_depth: Option<u32>,
        /// Default 20000.
        #[schemars(range(min = 200, max = 2_000_000))]
        max_chars: Option<usize>,
        /// From a truncated reply: its next part.
        cursor: Option<String>,
        /// full gives a JSON tree.
        result_detail: Option<ResultDetail>,
        /// Only what differs from previous_snapshot_id.
        changes_only: Option<bool>,
        previous_snapshot_id: Option<SnapshotId>,
        tab_id: Option<TabId> => tab,
    }
    Screenshot {
        #[serde(flatten)]
        target: Target => target,
        full_page: Option<bool>,
        tab_id: Option<TabId> => tab,
    }
    WaitFor {
        condition: Condition,
        /// A CSS selector or ref, the text, or part of the URL.
        target: Option<String>,
        /// Default 5000, at most 30000; for navigation_complete 15000 and 60000.
        #[schemars(range(max = 60_000))]
        timeout_ms: Option<u64> => timeout,
        tab_id: Option<TabId> => tab,
    }
    WaitForPopup {
        action: PopupStep,
        #[schemars(range(max = 60_000))]
        timeout_ms: Option<u64> => timeout,
        /// The opener.
        tab_id: Option<TabId> => tab,
    }
    DialogStatus {
        tab_id: Option<TabId> => tab,
    }
    HandleDialog {
        action: DialogAnswer,
        prompt_text: Option<String> => sent,
        /// alert, confirm, prompt or beforeunload.
        expected_type: Option<String>,
        expected_message: Option<String>,
        tab_id: Option<TabId> => tab,
    }
    GetForms {
        /// Add the request that each form would send.
        include_templates: Option<bool>,
        tab_id: Option<TabId> => tab,
    }
    GetSource {
        #[serde(flatten)]
        target: Target => target,
        /// In bytes.
        offset: Option<u64>,
        /// Default 20000.
        #[schemars(range(min = 1, max = 2_000_000))]
        length: Option<usize>,
        tab_id: Option<TabId> => tab,
    }
    ExecuteJs {
        /// An expression, or statements with `return`. Promises are awaited.
        script: String => sent,
        #[schemars(range(max = 60_000))]
        timeout_ms: Option<u64> => timeout,
        tab_id: Option<TabId> => tab,
    }
    #[derive(Default)]
    Emulate {
        #[schemars(range(min = 100, max = 8000))]
        width: Option<u32>,
        #[schemars(range(min = 100, max = 8000))]
        height: Option<u32>,
        touch: Option<bool>,
        #[schemars(length(max = 1000))]
        user_agent: Option<String> => sent,
        /// Like de-DE.
        locale: Option<String>,
        /// Like Asia/Kolkata.
        timezone: Option<String>,
        color_scheme: Option<ColorScheme>,
        /// Granted, like geolocation, notifications, clipboard-read.
        #[schemars(length(max = 30))]
        permissions: Option<Vec<String>>,
        latitude: Option<f64>,
        longitude: Option<f64>,
        /// First undo all earlier settings.
        reset: Option<bool>,
        context_id: Option<ContextId> => context,
    }
    DownloadWait {
        /// Default: the newest download not yet waited for, or the next to start.
        download_id: Option<DownloadId>,
        /// Default 15000.
        #[schemars(range(max = 60_000))]
        timeout_ms: Option<u64> => timeout,
        tab_id: Option<TabId> => tab,
    }
}
