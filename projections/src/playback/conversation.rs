//! A recorded WebSocket. The origin says what it said, once the page has said what led to that.

use std::collections::HashMap;

use sakshi_journal::{
    Event, ExchangeId, Kind, Seq, Time,
    model::{Direction, Opcode},
};

use super::{
    Fit, Player,
    likeness::{Comparison, GivenWords, Said, long_words},
    recording::Recorded,
};
use crate::{
    List, Record, Result,
    verdict::changes::{is_heartbeat, is_sent_data},
};

pub struct Conversation {
    id: ExchangeId,
    url: String,
    sent: Vec<Sent>,
    /// What the origin has yet to say, oldest first.
    unsaid: Vec<Received>,
}

struct Sent {
    event: Event,
    /// It holds a value that the page made up, by which its answers can be told.
    has_own_id: bool,
    is_repeated: bool,
}

struct Received {
    event: Event,
    opcode: Opcode,
    /// The sent messages that it may be the answer to.
    answers: Vec<usize>,
    /// No action began between those and it, so it need not wait for a step.
    is_prompt: bool,
}

impl Conversation {
    pub(super) fn of(record: &Record, socket: &Recorded, given: &GivenWords) -> Result<Self> {
        let mut sent = Vec::<Sent>::new();
        let mut unsaid = Vec::new();
        let mut first_sender = HashMap::new();
        for event in record.about(socket.seq())? {
            let event = event?;
            let Kind::Message {
                direction, opcode, ..
            } = event.kind
            else {
                continue;
            };
            let content = record.whole_content(&event)?;
            if is_sent_data(record, &event) {
                let known = first_sender.len();
                for word in long_words(&content).filter(|word| !given.holds(word, event.seq)) {
                    first_sender.entry(word.to_vec()).or_insert(sent.len());
                }
                sent.push(Sent {
                    event,
                    has_own_id: first_sender.len() > known,
                    is_repeated: false,
                });
            } else if direction == Direction::Sent && opcode == Opcode::Close {
                break;
            } else if direction == Direction::Received
                && !matches!(opcode, Opcode::Ping | Opcode::Pong)
            {
                let by_id = long_words(&content)
                    .filter_map(|word| first_sender.get(word).copied())
                    .max();
                let last = sent.len().checked_sub(1);
                let last = last.filter(|last| by_id.is_none() || !sent[*last].has_own_id);
                let answers: Vec<usize> = by_id.into_iter().chain(last).collect();
                let asked = answers
                    .last()
                    .map_or(socket.seq(), |at| sent[*at].event.seq);
                let mut actions = record.list(List::Actions, asked..=event.seq)?;
                unsaid.push(Received {
                    is_prompt: actions.next().is_none(),
                    event,
                    opcode,
                    answers,
                });
            }
        }
        Ok(Self {
            id: socket.exchange.id,
            url: socket.url.clone(),
            sent,
            unsaid,
        })
    }

    /// Takes in a message of the page, sent at `time` on its clock.
    pub fn hear(
        &mut self,
        player: &mut Player,
        record: &Record,
        message: &[u8],
        time: Time,
    ) -> Result<()> {
        if is_heartbeat(message) {
            return Ok(());
        }
        let comparison = Comparison {
            given: &player.recording.given,
            renames: &player.renames,
        };
        let end = match player.is_stopped {
            true => player.step.end,
            false => Seq::MAX,
        };
        let new = Said {
            text: message,
            time,
        };
        for sent in &mut self.sent {
            let Event { seq, time, .. } = sent.event;
            if sent.is_repeated || seq >= end {
                continue;
            }
            let text = record.whole_content(&sent.event)?;
            let old = Said { text: &text, time };
            if let Some(differences) = comparison.differences(old, seq, new) {
                sent.is_repeated = true;
                player.played.insert(seq);
                player.renames.learn(differences, &player.recording.given);
                let fit = (text != message).then_some(Fit::MadeUpValues(self.id));
                player.remarks.add("Message to", &self.url, fit);
                return Ok(());
            }
        }
        player
            .remarks
            .add("Message to", &self.url, Some(Fit::NotRecorded));
        Ok(())
    }

    /// What the origin says now.
    pub fn due(&mut self, player: &Player, record: &Record) -> Result<Vec<(Opcode, Vec<u8>)>> {
        let horizon = player.horizon();
        let is_due = |message: &mut Received| {
            message.answers.iter().all(|at| self.sent[*at].is_repeated)
                && (message.is_prompt || message.event.seq < horizon)
        };
        let mut due = Vec::new();
        for Received { event, opcode, .. } in self.unsaid.extract_if(.., is_due) {
            let content = record.whole_content(&event)?;
            due.push((opcode, player.renames.apply(&content).into()));
        }
        Ok(due)
    }
}
