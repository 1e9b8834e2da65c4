//! Typing at a pace that the page can follow.

use chromiumoxide::cdp::browser_protocol::input::DispatchKeyEventParams;
use sakshi_journal::Failure;
use serde_json::json;

use super::{KeyCombo, Page, keyboard::send_all};
use crate::browser::{cdp::Session, document::Document};

/// Each key of a text up to this long gets a frame, as input masks need.
const PACED_KEYS: usize = 200;

/// A key that is down. It is let go however the action ends.
struct HeldKey<'a>(&'a Session, Vec<DispatchKeyEventParams>);

impl Drop for HeldKey<'_> {
    fn drop(&mut self) {
        drop(send_all(self.0, std::mem::take(&mut self.1)));
    }
}

impl Page<'_> {
    /// A form is on its way before a person lets go of Enter. Pages rely on that: one that marks its
    /// form as unsaved at each release would else ask whether to leave.
    pub async fn press_key(&self, combo: &KeyCombo) -> Result<(), Failure> {
        if !combo.is_enter() {
            return Ok(combo.press(&self.session).await?);
        }
        let [down, up] = combo.events();
        let mut held = HeldKey(&self.session, up);
        send_all(&self.session, down).await?;
        self.main_document()
            .await?
            .call_script::<()>("settle", json!([1]))
            .await
            .ok();
        Ok(send_all(&self.session, std::mem::take(&mut held.1)).await?)
    }

    /// Types into the document that has the focus, after its `beginKeys`. Returns how many letters
    /// and digits a field ignored.
    pub async fn type_keys(&self, document: &Document, text: &str) -> Result<usize, Failure> {
        let keys: Vec<char> = text.replace("\r\n", "\n").chars().collect();
        let mut ignored = 0;
        for (typed, key) in keys.iter().enumerate() {
            // If this key opens a dialog or leaves the page, the rest is never typed, and the
            // reply must say so.
            let left = keys.len() - typed - 1;
            let unsent = (left > 0).then(|| format!("{left} characters were not typed"));
            self.result
                .edit(|result| result.pending = Vec::from_iter(unsent));
            self.press_key(&KeyCombo::parse(&key.to_string())?).await?;
            let is_taken = document
                .call_script("afterKey", json!([keys.len() <= PACED_KEYS]))
                .await
                .unwrap_or(true);
            ignored += usize::from(!is_taken && key.is_alphanumeric());
        }
        Ok(ignored)
    }
}
