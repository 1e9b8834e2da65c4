//! Recording a page's dialogs as they open and close.

use sakshi_journal::{Kind, kind, model::Dialog};

use super::{Browser, state::Tab};

const MAX_DIALOG_BYTES: usize = 100_000;

impl Browser {
    pub(super) fn on_dialog_opened(
        &self,
        tab: &mut Tab,
        kind: String,
        message: &str,
        default_prompt: &str,
    ) {
        let start_of = |text: &str| text[..text.floor_char_boundary(MAX_DIALOG_BYTES)].to_owned();
        if message.len().max(default_prompt.len()) > MAX_DIALOG_BYTES {
            self.record(Kind::Cut {
                place: Some(tab.place),
                what: "dialog text".into(),
                count: 1,
            });
        }
        let dialog = Dialog {
            default_prompt: (kind == "prompt").then(|| start_of(default_prompt)),
            kind,
            message: start_of(message),
        };
        let opened = kind::DialogOpened {
            place: tab.place,
            action: tab.causes.action(),
        };
        self.record(opened.sealing(&dialog));
        tab.dialog = Some(dialog);
    }

    pub(super) fn on_dialog_closed(&self, tab: &mut Tab, accepted: bool) {
        // Declining "Leave this page?" cancels the navigation.
        if let Some(dialog) = tab.dialog.take()
            && dialog.kind == "beforeunload"
            && !accepted
        {
            tab.navigation = None;
        }
        tab.dialogs_closed += 1;
        self.record(Kind::DialogClosed {
            place: tab.place,
            accepted,
        });
    }
}
