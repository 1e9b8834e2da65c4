//! What happens in a tab.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::words;
use crate::{ActionId, ContextId, Ref, TabId};

/// A tab and the identity that it belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub context: ContextId,
    pub tab: TabId,
}

words! {
    Level { Debug, Log, Info, Warn, Error }
    /// What ties a request or a console line to an action, beyond happening during it.
    Link { Dispatch, Navigation, Redirect, Initiator }
}

/// What the engine saw of the cause of a request or console line. The verdict is a projection.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// The action that ran in the tab at the time, or that `link` leads to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<ActionId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link: Option<Link>,
    /// A 48-bit keyed hash of the document and the call stack that issued it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub initiator: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ConsoleLine {
    pub text: String,
    pub url: String,
    /// Counted from 1, like `column`; absent when the browser gave no position.
    pub line: Option<u32>,
    pub column: Option<u32>,
    /// How many bytes of an overlong text were left out.
    pub cut_bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dialog {
    #[serde(rename = "type")]
    pub kind: String,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_prompt: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PageHeading {
    pub url: String,
    pub title: String,
    /// Which document was read. Snapshots of one document can be compared ref by ref.
    pub document: String,
    /// The page had more nodes than a snapshot holds.
    pub cut: bool,
}

/// One line of a snapshot. A snapshot is a flat list of these in document order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Node {
    #[serde(rename = "d")]
    pub depth: u32,
    #[serde(rename = "r")]
    pub role: String,
    #[serde(rename = "n", default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    #[serde(rename = "e", skip_serializing_if = "Option::is_none")]
    pub element_ref: Option<Ref>,
    #[serde(rename = "v", skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    #[serde(rename = "u", skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(rename = "s", default, skip_serializing_if = "Vec::is_empty")]
    pub states: Vec<String>,
}

/// Finds an element again on a later load of its page, when its ref has long ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Locator {
    /// The CSS path of each frame element on the way down, outermost first.
    pub frames: Vec<String>,
    pub role: String,
    pub name: String,
    pub css: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DownloadSource {
    pub url: String,
    pub name: String,
}

/// A whole URL.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Address(pub String);

/// Left, top, width and height, in CSS pixels from the top left corner of a picture.
pub type Rectangle = [f32; 4];

/// Where a picture shows which text. With it, a credential can be covered even if it is learned
/// long after the picture was taken.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TextLayout {
    /// The picture's width in CSS pixels.
    pub width: f32,
    /// In reading order.
    pub pieces: Vec<TextPiece>,
    /// Frames whose text could not be read.
    pub unread: Vec<Rectangle>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TextPiece {
    pub text: String,
    /// None, if it is outside the picture and only continues a piece that is inside.
    pub boxes: Vec<Rectangle>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<FieldKind>,
}

words! {
    /// The kind of form field of which a piece of text is the value.
    FieldKind { Text, Password }
}
