//! Commands that act on an element.

use super::arguments;
use crate::{
    ArtifactId, Ref, SnapshotId, TabId, VariableId,
    model::{Locator, words},
};

words! {
    Button { Left, Right, Middle }
    /// A control of an ordinary login form.
    LoginControl { Username, Password, Code, Submit }
}

#[derive(
    Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema,
)]
pub enum Modifier {
    Alt,
    Control,
    Meta,
    Shift,
}

arguments! {
    #[derive(Default)]
    Target {
        /// From a snapshot, like e12.
        element_ref: Option<Ref>,
        snapshot_id: Option<SnapshotId>,
        /// CSS, instead of element_ref.
        selector: Option<String>,
        /// Used by reruns, never by an agent.
        #[schemars(skip)]
        locator: Option<Locator>,
        /// Used by journeys, never by an agent.
        #[schemars(skip)]
        login: Option<LoginControl>,
    }
    #[derive(Default)]
    Click {
        #[serde(flatten)]
        target: Target => target,
        /// With y: a viewport point instead of an element.
        x: Option<f64>,
        y: Option<f64>,
        button: Option<Button>,
        #[schemars(range(min = 1, max = 3))]
        click_count: Option<u8>,
        modifiers: Option<Vec<Modifier>>,
        /// Skip the enabled, still and uncovered checks.
        force: Option<bool>,
        /// Record the writes it causes without sending them, until your next click, key
        /// or navigation.
        hold_writes: Option<bool>,
        /// How long to wait for the element. Default 3000.
        #[schemars(range(max = 60_000))]
        timeout_ms: Option<u64> => timeout,
        tab_id: Option<TabId> => tab,
    }
    #[derive(Default)]
    Fill {
        #[serde(flatten)]
        target: Target => target,
        /// Empty clears the field.
        #[schemars(length(max = 1_000_000))]
        value: Option<String> => typed,
        /// A project variable instead of value; the way to type secrets.
        value_env_var_id: Option<VariableId>,
        #[schemars(range(max = 60_000))]
        timeout_ms: Option<u64> => timeout,
        tab_id: Option<TabId> => tab,
    }
    SelectOption {
        #[serde(flatten)]
        target: Target => target,
        /// Labels or values.
        values: Vec<String> => sent,
        #[schemars(range(max = 60_000))]
        timeout_ms: Option<u64> => timeout,
        tab_id: Option<TabId> => tab,
    }
    Check {
        #[serde(flatten)]
        target: Target => target,
        /// Default true.
        checked: Option<bool>,
        #[schemars(range(max = 60_000))]
        timeout_ms: Option<u64> => timeout,
        tab_id: Option<TabId> => tab,
    }
    PressKey {
        /// Like Enter, ArrowDown or Control+a.
        key: String => key,
        #[serde(flatten)]
        target: Target => target,
        tab_id: Option<TabId> => tab,
    }
    TypeText {
        #[schemars(length(max = 2_000))]
        text: String => typed,
        #[serde(flatten)]
        target: Target => target,
        tab_id: Option<TabId> => tab,
    }
    Focus {
        #[serde(flatten)]
        target: Target => target,
        /// Select this text, in the element or else the page.
        select_text: Option<String>,
        tab_id: Option<TabId> => tab,
    }
    Hover {
        #[serde(flatten)]
        target: Target => target,
        /// With y: a viewport point instead.
        x: Option<f64>,
        y: Option<f64>,
        #[schemars(range(max = 60_000))]
        timeout_ms: Option<u64> => timeout,
        tab_id: Option<TabId> => tab,
    }
    Scroll {
        #[serde(flatten)]
        target: Target => target,
        /// Pixels to the right.
        delta_x: Option<f64>,
        /// Pixels down.
        delta_y: Option<f64>,
        tab_id: Option<TabId> => tab,
    }
    Drag {
        #[serde(flatten)]
        target: Target => target,
        /// With y: start at a viewport point instead.
        x: Option<f64>,
        y: Option<f64>,
        to_element_ref: Option<Ref>,
        to_selector: Option<String>,
        #[schemars(skip)]
        to_locator: Option<Locator>,
        /// Pixels to move, instead of a destination element.
        delta_x: Option<f64>,
        delta_y: Option<f64>,
        #[schemars(range(max = 60_000))]
        timeout_ms: Option<u64> => timeout,
        tab_id: Option<TabId> => tab,
    }
    FileUpload {
        #[serde(flatten)]
        target: Target => target,
        /// From ogma_list_hosted_files, or a download.
        #[schemars(length(max = 100))]
        artifact_ids: Vec<ArtifactId>,
        #[schemars(range(max = 60_000))]
        timeout_ms: Option<u64> => timeout,
        tab_id: Option<TabId> => tab,
    }
}
