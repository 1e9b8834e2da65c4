//! Whether the agent may have chosen a value. If so, the value never masks an origin or a path.

use std::collections::HashSet;

use percent_encoding::percent_decode_str;
use sakshi_journal::ActionId;
use serde::{Deserialize, Serialize};

use super::Step;

const RECENTLY_TYPED_BYTES: usize = 4096;

/// Who put a value into the record.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Author {
    Operator,
    Agent,
    /// A page, or another client of the proxy.
    Client,
    Target,
}

/// What the agent has put in so far.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct AgentInput {
    /// The fingerprints of the words in its commands.
    words: HashSet<u64>,
    /// The end of all that it typed, since a value can be typed key by key.
    recently_typed: String,
    pub running_scripts: HashSet<ActionId>,
}

impl Step<'_> {
    /// What a page sends while the agent's script runs may be the agent's own choice.
    pub(super) fn client(&self) -> Author {
        if self.learner.agent.running_scripts.is_empty() {
            Author::Client
        } else {
            Author::Agent
        }
    }

    pub(super) fn note_written(&mut self, text: &str) {
        let text = percent_decode_str(text).decode_utf8_lossy();
        let words = telling_words(&text).map(|word| self.record.fingerprint(word));
        self.learner.agent.words.extend(words);
    }

    pub(super) fn is_written_by_agent(&self, value: &str) -> bool {
        let is_written = |word| {
            self.learner
                .agent
                .words
                .contains(&self.record.fingerprint(word))
        };
        telling_words(value).all(is_written) || self.learner.agent.recently_typed.contains(value)
    }

    pub(super) fn note_typed(&mut self, text: &str) {
        let typed = &mut self.learner.agent.recently_typed;
        typed.push_str(text);
        let excess = typed.len().saturating_sub(RECENTLY_TYPED_BYTES);
        typed.drain(..typed.ceil_char_boundary(excess));
    }
}

fn telling_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric())
        .filter(|word| word.len() >= 4)
}
