//! The tabs that the operator holds, and what they enter there.

use std::collections::BTreeSet;

use sakshi_journal::{Code, Failure, TabId, kind};
use serde::Deserialize;
use serde_json::json;

use super::{
    Browser,
    document::Document,
    state::{State, Tab},
};

/// The function by which the page script tells of a value that went into a field.
pub(super) const ENTRY: &str = "tellOfEntry";
const LONGEST_ENTRY_BYTES: usize = 16 << 10;

impl Tab {
    /// The agent can neither read a tab that the operator holds, nor act in it.
    pub fn check_is_agents(&self) -> Result<(), Failure> {
        match self.is_operators {
            true => {
                Err(Code::HumanTakeoverActive
                    .because(format!("The operator has {}.", self.place.tab)))
            }
            false => Ok(()),
        }
    }
}

impl State {
    pub fn operators_tabs(&self) -> impl DoubleEndedIterator<Item = &Tab> {
        self.tabs
            .values()
            .filter(|tab| tab.is_operators && !tab.offline)
    }

    /// A tab with its openers and popups, which can read it and stop it with a dialog.
    fn family_of(&self, tab: TabId) -> BTreeSet<TabId> {
        let mut family = BTreeSet::from([tab]);
        loop {
            let links = self
                .tabs
                .values()
                .filter_map(|tab| Some([tab.place.tab, tab.opener?]));
            let related = links.filter(|pair| pair.iter().any(|tab| family.contains(tab)));
            let grown: BTreeSet<_> = related.flatten().chain([tab]).collect();
            if grown == family {
                return family;
            }
            family = grown;
        }
    }
}

impl Browser {
    pub fn hand_to_operator(&self, state: &mut State, tab: TabId) {
        let family = state.family_of(tab);
        for held in state
            .tabs
            .values_mut()
            .filter(|tab| family.contains(&tab.place.tab))
        {
            held.is_operators = true;
            for document in held.documents() {
                self.watch_operator_in(document);
            }
        }
        state.operators_choice = Some(tab);
    }

    pub(super) fn watch_operator_in(&self, document: &Document) {
        document.tell_script("handToOperator", json!([!self.headed]));
    }

    /// The operator may have changed anything, so the element refs of their tabs go stale. A page
    /// takes calls in order, so its fields are hidden before the agent can read it.
    pub fn hand_to_agent(&self, state: &mut State) {
        for tab in state.tabs.values_mut().filter(|tab| tab.is_operators) {
            tab.is_operators = false;
            tab.withdraw_offer();
            for document in tab.documents() {
                document.tell_script("stopWatchingEntries", json!([]));
                document.forget_refs();
            }
        }
    }

    pub(super) fn record_entry(&self, payload: &str) -> serde_json::Result<()> {
        #[derive(Deserialize)]
        struct Entry {
            value: String,
            is_password: bool,
        }
        if payload.len() <= LONGEST_ENTRY_BYTES {
            let Entry { value, is_password } = serde_json::from_str(payload)?;
            match is_password {
                true => self.record(kind::SecretTyped {}.sealing(&value)),
                false => self.record(kind::ValueEntered {}.sealing(&value)),
            };
        }
        Ok(())
    }
}
