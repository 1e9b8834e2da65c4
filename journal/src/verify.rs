//! Verification. It needs no data key and changes nothing.

use std::ops::RangeInclusive;

use redb::{ReadOnlyTable, ReadableTable};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::{
    record::{Digest, Envelope, Record},
    store::{self, CHECKPOINTS, CHUNKS},
    *,
};

/// Content that many events share is hashed once, as long as it stays among this many chunks.
const REMEMBERED_CHUNKS: usize = 1 << 14;

/// What the verifier knows from outside the project.
#[derive(Default)]
pub struct Expectations {
    pub checkpoint: Option<Checkpoint>,
    pub signer: Option<SignerKey>,
}

/// What stands behind a range of events.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Proof {
    /// A checkpoint kept elsewhere: not even the key's holder can have changed them since.
    Matched,
    Signed,
    /// Chained, but written after the last checkpoint, as a crash or a running server leaves them.
    Unsigned,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ProvenRange {
    pub from: Seq,
    pub to: Seq,
    pub proof: Proof,
    pub signer: Option<SignerKey>,
}

/// The first thing that is wrong.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Breach {
    /// The first event that cannot be trusted, where one can be named.
    pub event: Option<Seq>,
    pub cause: String,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Verdict {
    pub journal: String,
    pub events: Seq,
    pub ranges: Vec<ProvenRange>,
    /// Events that a later start found unsigned, as a crash leaves them. The signatures that follow
    /// show them unchanged since that start, and say nothing of the time before it.
    pub adopted: Vec<RangeInclusive<Seq>>,
    pub signer_checked: bool,
    pub shredded: bool,
    pub breach: Option<Breach>,
}

/// Checks every page, event, chunk and checkpoint. `progress` gets the events done and their total.
pub fn verify(
    project: &Project,
    expected: &Expectations,
    progress: &mut dyn FnMut(Seq, Seq),
) -> Result<Verdict> {
    let mut attempt = |check_pages| {
        store::guarded(|| {
            Store::without_key(project, check_pages)?
                .view()?
                .verify(expected, progress)
        })
    };
    match attempt(true) {
        // The file was edited behind redb's back. Reading on regardless may still name the event.
        Err(Error::Corrupt(cause)) => {
            let named = attempt(false)
                .ok()
                .filter(|verdict| verdict.breach.is_some());
            Ok(named.unwrap_or(Verdict {
                breach: Some(Breach {
                    event: None,
                    cause: format!("the file is damaged ({cause})"),
                }),
                ..Verdict::default()
            }))
        }
        other => other,
    }
}

impl View {
    /// Checks every event, chunk and checkpoint up to this view's position.
    pub fn verify(
        &self,
        expected: &Expectations,
        progress: &mut dyn FnMut(Seq, Seq),
    ) -> Result<Verdict> {
        let verdict = Verdict {
            journal: self.journal_id().into(),
            events: self.position(),
            signer_checked: expected.signer.is_some(),
            ..Verdict::default()
        };
        let chunks = self.tables().transaction.open_table(CHUNKS)?;
        let (checked, head) = (
            vec![None; REMEMBERED_CHUNKS],
            Digest::genesis(self.journal_id()),
        );
        let mut walk = Walk {
            verdict,
            expected,
            chunks,
            checked,
            head,
            seq: 0,
            signed: 0,
        };
        match store::guarded(|| Ok(walk.all(self, progress)))? {
            Ok(()) => {}
            Err(Stop::Breach(breach)) => walk.verdict.breach = Some(breach),
            Err(Stop::Error(error)) => return Err(error),
        }
        Ok(walk.verdict)
    }
}

enum Stop {
    Breach(Breach),
    Error(Error),
}

impl<E: Into<Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

fn breach(event: Seq, cause: impl Into<String>) -> Stop {
    Stop::Breach(Breach {
        event: Some(event),
        cause: cause.into(),
    })
}

struct Walk<'a> {
    verdict: Verdict,
    expected: &'a Expectations,
    chunks: ReadOnlyTable<u64, &'static [u8]>,
    checked: Vec<Option<(u64, Digest)>>,
    /// The last event that passed, and its hash.
    seq: Seq,
    head: Digest,
    /// The last event under a good checkpoint.
    signed: Seq,
}

impl Walk<'_> {
    fn all(&mut self, view: &View, progress: &mut dyn FnMut(Seq, Seq)) -> Result<(), Stop> {
        let kept = self.expected.checkpoint.as_ref();
        if let Some(cause) = kept.and_then(|kept| self.flaw_of(kept)) {
            return Err(Stop::Breach(Breach {
                event: None,
                cause: format!("the kept checkpoint {cause}"),
            }));
        }
        let newest = view
            .tables()
            .events
            .last()?
            .map_or(0, |(seq, _)| seq.value());
        let table = view.tables().transaction.open_table(CHECKPOINTS)?;
        let mut checkpoints = table.range(
            ..=if view.position() < newest {
                view.position()
            } else {
                Seq::MAX
            },
        )?;
        let mut next = checkpoints.next().transpose()?;
        for row in view.tables().events.range(..=view.position())? {
            let (key, bytes) = row?;
            self.event(key.value(), bytes.value())?;
            if let Some((_, text)) = next.take_if(|(events, _)| events.value() <= self.seq) {
                self.checkpoint(text.value())?;
                next = checkpoints.next().transpose()?;
            }
            if let Some(kept) = kept.filter(|kept| kept.events == self.seq) {
                if kept.head != self.head {
                    self.verdict.ranges.clear();
                    return Err(breach(
                        1,
                        format!(
                            "events 1 to {} are not those that the kept checkpoint signs",
                            self.seq
                        ),
                    ));
                }
                self.signed = self.seq;
                self.verdict.ranges = vec![ProvenRange {
                    from: 1,
                    to: self.seq,
                    proof: Proof::Matched,
                    signer: Some(kept.signer),
                }];
            }
            if self.seq.is_multiple_of(4096) {
                progress(self.seq, view.position());
            }
        }
        if let Some(promised) = kept
            .map(|kept| kept.events)
            .max(next.map(|(events, _)| events.value()))
            .filter(|&events| events > self.seq)
        {
            return Err(breach(
                self.seq + 1,
                format!(
                    "the journal ends at event {}, but a checkpoint signs {promised} events",
                    self.seq
                ),
            ));
        }
        if self.expected.signer.is_some() && self.signed == 0 {
            return Err(breach(1, "the expected signer has signed nothing here"));
        }
        self.prove(Proof::Unsigned, None);
        Ok(())
    }

    fn event(&mut self, key: Seq, bytes: &[u8]) -> Result<(), Stop> {
        let seq = self.seq + 1;
        if key != seq {
            return Err(breach(seq, "it is missing"));
        }
        let record = Record::split(bytes).ok_or_else(|| breach(seq, "it is cut short"))?;
        if Digest::of(record.envelope) != record.hash {
            return Err(breach(seq, "its envelope does not match its hash"));
        }
        let envelope: Envelope<&RawValue> = serde_json::from_slice(record.envelope)
            .map_err(|_| breach(seq, "its envelope cannot be read"))?;
        // A newer writer raises the journal's format first, so this is no reason to upgrade.
        if !(1..=FORMAT_VERSION).contains(&envelope.v) {
            return Err(breach(
                seq,
                format!(
                    "it claims format {}, which this journal does not have",
                    envelope.v
                ),
            ));
        }
        if envelope.seq != seq {
            return Err(breach(
                seq,
                format!("its place holds event {}", envelope.seq),
            ));
        }
        if envelope.prev != self.head {
            // This event is whole, so the one that it vouches for is the suspect, unless a
            // checkpoint signs that one.
            return Err(match self.signed == self.seq {
                true => breach(seq, "it does not follow from the signed events before it"),
                false => breach(
                    self.seq,
                    format!("it is not the event that event {seq} was chained to"),
                ),
            });
        }
        if envelope.sealed != (!record.sealed.is_empty()).then(|| Digest::of(record.sealed)) {
            return Err(breach(seq, "its sealed payload was changed"));
        }
        for chunk in &envelope.chunks {
            let remembered = &mut self.checked[chunk.0 as usize % REMEMBERED_CHUNKS];
            if *remembered == Some((chunk.0, chunk.1)) {
                continue;
            }
            match self.chunks.get(chunk.0)? {
                Some(stored) if Digest::of(stored.value()) == chunk.1 => {
                    *remembered = Some((chunk.0, chunk.1))
                }
                Some(_) => {
                    return Err(breach(
                        seq,
                        format!("chunk {} of its content was changed", chunk.0),
                    ));
                }
                None => {
                    return Err(breach(
                        seq,
                        format!("chunk {} of its content is missing", chunk.0),
                    ));
                }
            }
        }
        if envelope.resumed && self.signed < self.seq {
            self.verdict
                .adopted
                .pop_if(|earlier| *earlier.start() == self.signed + 1);
            self.verdict.adopted.push(self.signed + 1..=self.seq);
        }
        self.verdict.shredded = envelope.event.get().starts_with(r#"{"shredded":"#);
        (self.seq, self.head) = (seq, record.hash);
        Ok(())
    }

    fn checkpoint(&mut self, text: &[u8]) -> Result<(), Stop> {
        let (from, to) = (self.signed + 1, self.seq);
        let doubt = |cause: &str| {
            breach(
                from,
                format!("the checkpoint over events {from} to {to} {cause}"),
            )
        };
        let checkpoint: Checkpoint = String::from_utf8_lossy(text)
            .parse()
            .map_err(|_| doubt("cannot be read"))?;
        if let Some(cause) = self.flaw_of(&checkpoint) {
            return Err(doubt(&cause));
        }
        if checkpoint.events != to || checkpoint.head != self.head {
            return Err(doubt(
                "signs other events: one of these was changed, and the chain after it was rebuilt",
            ));
        }
        self.prove(Proof::Signed, Some(checkpoint.signer));
        self.signed = to;
        Ok(())
    }

    fn flaw_of(&self, checkpoint: &Checkpoint) -> Option<String> {
        if !checkpoint.is_authentic() {
            Some("has a bad signature".into())
        } else if checkpoint.journal != self.verdict.journal {
            Some("is of another journal".into())
        } else {
            self.expected
                .signer
                .filter(|signer| *signer != checkpoint.signer)
                .map(|_| format!("is signed by another key, {}", checkpoint.signer))
        }
    }

    /// Adds the events since the last good checkpoint to the verdict.
    fn prove(&mut self, proof: Proof, signer: Option<SignerKey>) {
        match self.verdict.ranges.last_mut() {
            _ if self.signed == self.seq => {}
            Some(last) if last.proof == proof && last.signer == signer => last.to = self.seq,
            _ => self.verdict.ranges.push(ProvenRange {
                from: self.signed + 1,
                to: self.seq,
                proof,
                signer,
            }),
        }
    }
}
