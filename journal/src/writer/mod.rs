//! The one thread that writes: it chains queued events, commits them in groups, and signs.

mod chunks;
mod opening;
mod stamp;
mod watch;

use std::{
    ops::Bound,
    sync::Arc,
    time::{Duration, Instant},
};

use chunks::write_chunk;
pub(crate) use opening::Opening;
use redb::{Database, WriteTransaction};
use watch::{FileWatch, Loss};

use crate::{
    ActionId, Checkpoint, Error, FORMAT_VERSION, Fold, Instruction, Kind, Project, Result, Seq,
    Signer,
    checkpoint::Title,
    error::Outage,
    event::{Digest, Envelope, StoredEvent},
    journal::{CLOSED, Pending, Progress, Shared},
    store::{self, CHECKPOINTS, COMMIT_SIGNATURES, EVENTS},
};

/// The longest that a durable event stays without a checkpoint.
const SIGN_AFTER: Duration = Duration::from_secs(3);
/// How long an event that nobody waits for is held back, so that it does not cost a commit of its
/// own.
const LINGER: Duration = Duration::from_millis(5);
const RETRY_AFTER: Duration = Duration::from_millis(if cfg!(test) { 1 } else { 250 });

pub(crate) type Reopen = Box<dyn Fn() -> Result<Database> + Send>;

/// The last committed event.
#[derive(Clone, Copy)]
struct Head {
    seq: Seq,
    hash: Digest,
    /// This writer's key signed its commit. Otherwise the writer only found it.
    is_own: bool,
}

pub(crate) struct Writer {
    shared: Arc<Shared>,
    /// Absent after a failure, since redb must be reopened then.
    database: Option<Arc<Database>>,
    reopen: Reopen,
    watch: Option<FileWatch>,
    /// Why nothing more can be written, once the file is no longer the project's journal.
    loss: Option<String>,
    signer: Signer,
    fold: Box<dyn Fold>,
    head: Head,
    /// The last event that this writer found in the file when it started.
    found: Seq,
    /// The last event that was reported durable.
    acknowledged: Seq,
    signed: Seq,
    sign_at: Option<Instant>,
    /// Callers of commands up to here were told that the journal had failed.
    abandoned_through: Seq,
}

impl Writer {
    pub fn new(
        shared: Arc<Shared>,
        database: Arc<Database>,
        reopen: Reopen,
        signer: Signer,
        fold: Box<dyn Fold>,
        project: Option<&Project>,
    ) -> Result<Self> {
        let head = Head {
            seq: 0,
            hash: Digest::genesis(shared.store.id()),
            is_own: false,
        };
        let mut writer = Self {
            shared,
            database: None,
            reopen,
            watch: project.map(FileWatch::new).transpose()?,
            loss: None,
            signer,
            fold,
            head,
            found: 0,
            acknowledged: 0,
            signed: 0,
            sign_at: None,
            abandoned_through: 0,
        };
        writer.resume(database)?;
        writer.watch_file(FileWatch::after_writing)?;
        writer.found = writer.head.seq;
        writer.shared.queue.lock().last = writer.found;
        writer.acknowledge(&[]);
        Ok(writer)
    }

    /// Takes up the chain and the projections where the file has them.
    fn resume(&mut self, database: Arc<Database>) -> Result<Arc<Database>> {
        store::catch_up(&database, &mut *self.fold)?;
        self.shared.store.set_database(Ok(database.clone()));
        let view = self.shared.store.view()?;
        if view.position() < self.acknowledged {
            return Err(Error::Corrupt(format!(
                "the file has lost the events after {}",
                view.position()
            )));
        }
        let seq = view.position();
        if seq > 0 {
            let hash = view.hash_at(seq)?;
            let signatures = view.snapshot()?.commit_signatures()?;
            let is_own = signatures
                .get(&seq)
                .and_then(|text| Checkpoint::from_stored(Title::Commit, text))
                .is_some_and(|read| {
                    read.signer == self.signer.key() && read.head == hash && read.is_authentic()
                });
            self.head = Head { seq, hash, is_own };
        }
        self.signed = view.latest_checkpoint()?.map_or(0, |last| last.events);
        Ok(self.database.insert(database).clone())
    }

    /// Fails, now and from then on, if the file is no longer the project's journal.
    fn watch_file(&mut self, check: fn(&mut FileWatch) -> Result<(), Loss>) -> Result<()> {
        if self.loss.is_none()
            && let Some(Err(loss)) = self.watch.as_mut().map(check)
        {
            self.loss = Some(self.give_up_file(loss));
        }
        self.loss
            .clone()
            .map_or(Ok(()), |cause| Err(Error::FileLost(cause)))
    }

    /// Saves what can be saved, and says what happened.
    fn give_up_file(&mut self, loss: Loss) -> String {
        if loss == Loss::Overwritten {
            // Closing would write this writer's pages into the other file's trees.
            std::mem::forget(self.database.take());
            return "another program has overwritten the journal's file".into();
        }
        let cause = "the journal's file was replaced, moved or removed";
        self.shared
            .store
            .set_database(Err(Outage::FileLost(cause.into())));
        self.database = None;
        match self.watch.as_mut().map_or(Ok(None), FileWatch::rescue) {
            Ok(None) => cause.into(),
            Ok(Some(copy)) => format!("{cause}; what was recorded is saved as {}", copy.display()),
            Err(error) => format!("{cause}, and no copy of it could be saved ({error})"),
        }
    }

    pub fn run(mut self) {
        let mut batch = Vec::new();
        loop {
            let (sign, closing) = self.wait_for_work(&mut batch);
            if closing && batch.is_empty() && !sign {
                return self.finish();
            }
            match store::guarded(|| self.commit(&batch, sign)) {
                Ok(()) => self.acknowledge(&std::mem::take(&mut batch)),
                Err(error) => {
                    self.fail(error.into());
                    if closing {
                        return self.finish();
                    }
                    std::thread::sleep(RETRY_AFTER);
                }
            }
        }
    }

    fn finish(mut self) {
        if let Err(error) = self.watch_file(FileWatch::before_writing) {
            self.fail(error.into());
        }
        let database = self.database.clone();
        {
            // Nothing more will be written, so nobody may go on waiting for capacity.
            let mut queue = self.shared.queue.lock();
            queue.weight = 0;
            queue.follower = None;
        }
        self.stop(Outage::Storage(CLOSED.into()));
        let Some(mut database) = database.and_then(Arc::into_inner) else {
            return;
        };
        if self.head.seq > self.found {
            store::compact(&mut database);
        }
        if database.close().is_ok()
            && let Some(watch) = self.watch.filter(|watch| !watch.was_touched())
        {
            stamp::write(watch.project(), &self.signer);
        }
    }

    /// Adds the queue to `batch`. Returns whether a checkpoint is due, and whether this is the end.
    fn wait_for_work(&self, batch: &mut Vec<Pending>) -> (bool, bool) {
        let mut queue = self.shared.queue.lock();
        let mut commit_at = None;
        loop {
            let asked = (self.signed + 1..=self.head.seq).contains(&queue.sign_through);
            let due = queue.closing || self.sign_at.is_some_and(|time| time <= Instant::now());
            let sign = (asked || due) && self.owes_checkpoint();
            if !queue.pending.is_empty() {
                commit_at.get_or_insert_with(|| Instant::now() + LINGER);
            }
            let ripe = queue.is_pressing() || commit_at.is_some_and(|time| time <= Instant::now());
            if sign || ripe || queue.closing || !batch.is_empty() || self.database.is_none() {
                batch.append(&mut queue.pending);
                return (sign, queue.closing);
            }
            match commit_at.or(self.sign_at) {
                Some(time) => drop(self.shared.wake.wait_until(&mut queue, time)),
                None => self.shared.wake.wait(&mut queue),
            }
        }
    }

    /// A head that was only found is never signed: the first new event says that it was found.
    fn owes_checkpoint(&self) -> bool {
        self.head.is_own && self.head.seq > self.signed
    }

    /// Nobody hears of a commit unless the file was in its place both before and after it.
    fn commit(&mut self, batch: &[Pending], sign: bool) -> Result<()> {
        self.watch_file(FileWatch::before_writing)?;
        self.write(batch, sign)?;
        self.watch_file(FileWatch::after_writing)
    }

    fn write(&mut self, batch: &[Pending], sign: bool) -> Result<()> {
        let database = match &self.database {
            Some(database) => database.clone(),
            None => self.resume(Arc::new((self.reopen)()?))?,
        };
        let transaction = store::begin_write(&database)?;
        // A checkpoint covers only what an earlier commit made durable: no signature can outlive
        // its events.
        let sign = sign && self.owes_checkpoint();
        if sign {
            let checkpoint = self.sign(Title::Checkpoint, self.head);
            transaction
                .open_table(CHECKPOINTS)?
                .insert(self.head.seq, checkpoint.as_bytes())?;
        }
        // A commit that reported failure may have reached the file all the same.
        let unwritten = &batch[batch.partition_point(|pending| pending.seq <= self.head.seq)..];
        let head = self.write_events(&transaction, unwritten)?;
        if !unwritten.is_empty() {
            self.sign_commit(&transaction, head)?;
        }
        transaction.commit()?;
        if sign {
            self.signed = self.head.seq;
            self.sign_at = None;
        }
        self.head = head;
        Ok(())
    }

    fn sign(&self, title: Title, head: Head) -> String {
        self.signer
            .sign_head(title, self.shared.store.id(), head.seq, head.hash)
            .to_string()
    }

    /// The new signature replaces this key's last one. Another key's stays, as its word.
    fn sign_commit(&self, transaction: &WriteTransaction, head: Head) -> Result<()> {
        let mut signatures = transaction.open_table(COMMIT_SIGNATURES)?;
        if self.head.is_own {
            signatures.remove(self.head.seq)?;
        }
        signatures.insert(head.seq, self.sign(Title::Commit, head).as_bytes())?;
        Ok(())
    }

    fn write_events(&mut self, transaction: &WriteTransaction, batch: &[Pending]) -> Result<Head> {
        if batch
            .first()
            .is_some_and(|first| first.seq == self.found + 1)
        {
            // From here on, an older release must say "upgrade" rather than misread the journal.
            store::write_format(transaction, FORMAT_VERSION)?;
        }
        let mut head = self.head;
        let mut entries = Vec::new();
        let mut bytes = Vec::new();
        let mut events = transaction.open_table(EVENTS)?;
        let mut end = events.upper_bound_mut(Bound::<u64>::Unbounded)?;
        for &Pending {
            seq,
            time,
            ref sealed,
        } in batch
        {
            let chunks = sealed
                .chunks
                .iter()
                .map(|chunk| write_chunk(transaction, &self.shared.key, chunk))
                .collect::<Result<_>>()?;
            let event = &sealed.kind;
            let envelope = Envelope {
                v: FORMAT_VERSION,
                seq,
                time,
                event,
                path: sealed.path.clone(),
                resumed: head.seq > 0 && !head.is_own,
                size: sealed.size,
                chunks,
                sealed: sealed.payload_hash,
                prev: head.hash,
            };
            head = Head {
                seq,
                hash: StoredEvent::write(&envelope, &sealed.payload, &mut bytes),
                is_own: true,
            };
            end.insert_before(seq, &bytes[..])?;
            self.fold.apply(seq, event, &mut entries);
        }
        end.close()?;
        store::save_projections(transaction, &*self.fold, head.seq, &entries)?;
        Ok(head)
    }

    fn acknowledge(&mut self, batch: &[Pending]) {
        self.acknowledged = self.head.seq;
        // Whoever is woken below must find that the journal works.
        self.shared
            .progress
            .send_if_modified(|progress| progress.failure.take().is_some());
        if self.owes_checkpoint() {
            self.sign_at
                .get_or_insert_with(|| Instant::now() + SIGN_AFTER);
        } else {
            self.sign_at = None;
        }
        let mut queue = self.shared.queue.lock();
        for Pending { seq, sealed, .. } in batch {
            queue.weight -= sealed.weight();
            for chunk in &sealed.chunks {
                self.shared.stored_names.remember(chunk.name);
            }
            let instruction = match sealed.kind {
                // Once the journal is closing, what a command did could no longer be recorded.
                Kind::Command { .. } if queue.closing || *seq <= self.abandoned_through => {
                    Instruction::Abandon(ActionId(*seq))
                }
                Kind::Command { .. } => Instruction::Run(ActionId(*seq)),
                Kind::Cancelled { action } => Instruction::Cancel(action),
                Kind::Outcome { action, .. } => {
                    if let Some(caller) = queue.waiting.remove(&action) {
                        caller.send(Ok(*seq)).ok();
                    }
                    continue;
                }
                _ => continue,
            };
            if let Instruction::Abandon(action) = instruction {
                queue.waiting.remove(&action);
            }
            queue.tell_follower(instruction);
        }
        drop(queue);
        self.shared.progress.send_replace(Progress {
            durable: self.head.seq,
            signed: if self.head.is_own {
                self.signed
            } else {
                self.head.seq
            },
            failure: None,
        });
    }

    fn fail(&mut self, outage: Outage) {
        if self.shared.progress.borrow().failure.is_none() {
            tracing::error!(
                "the journal cannot be written, so nothing runs: {}",
                outage.cause()
            );
        }
        self.stop(outage);
    }

    /// Closes the file, and tells everyone who waits why.
    fn stop(&mut self, outage: Outage) {
        self.shared
            .progress
            .send_modify(|progress| progress.failure = Some(outage.clone()));
        let mut queue = self.shared.queue.lock();
        self.abandoned_through = queue.last;
        for (action, caller) in std::mem::take(&mut queue.waiting) {
            let error = if action.0 <= self.acknowledged {
                // The engine has this command, and may still be holding it for its turn.
                queue.tell_follower(Instruction::Cancel(action));
                Error::OutcomeUnknown(outage.cause().into())
            } else {
                outage.error()
            };
            caller.send(Err(error)).ok();
        }
        drop(queue);
        self.shared.store.set_database(Err(outage));
        self.database = None;
    }
}
