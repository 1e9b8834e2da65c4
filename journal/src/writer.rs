//! The one thread that writes: it chains queued events, commits them in groups, and signs.

use std::{
    ops::Bound,
    sync::Arc,
    time::{Duration, Instant},
};

use redb::{Database, ReadableTable, WriteTransaction};

use crate::{
    journal::{CLOSED, Pending, Shared},
    record::{ChunkRef, Digest, Envelope, Record},
    seal::SealedChunk,
    store::{self, CHECKPOINTS, CHUNK_NAMES, CHUNKS, EVENTS, Handle},
    *,
};

/// The longest that a durable event stays unsigned.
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
}

pub(crate) struct Writer {
    shared: Arc<Shared>,
    /// Absent after a failure, since redb must be reopened then.
    database: Option<Arc<Database>>,
    reopen: Reopen,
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
    ) -> Result<Self> {
        let head = Head {
            seq: 0,
            hash: Digest::genesis(shared.store.id()),
        };
        let mut writer = Self {
            shared,
            database: None,
            reopen,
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
        writer.found = writer.head.seq;
        writer.shared.queue.lock().last = writer.found;
        writer.acknowledge(&[]);
        Ok(writer)
    }

    /// Takes up the chain and the projections where the file has them.
    fn resume(&mut self, database: Arc<Database>) -> Result<Arc<Database>> {
        store::catch_up(&database, &mut *self.fold)?;
        *self.shared.store.handle.write() = Handle::Writable(database.clone());
        let view = self.shared.store.view()?;
        if view.position() < self.acknowledged {
            return Err(Error::Corrupt(format!(
                "the file has lost the events after {}",
                view.position()
            )));
        }
        let (hash, signed) = view.chain_end()?;
        (self.head, self.signed) = (
            Head {
                seq: view.position(),
                hash,
            },
            signed,
        );
        Ok(self.database.insert(database).clone())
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
                    self.fail(match error {
                        Error::Unavailable(cause) => cause,
                        other => other.to_string(),
                    });
                    if closing {
                        return self.finish();
                    }
                    std::thread::sleep(RETRY_AFTER);
                }
            }
        }
    }

    fn finish(mut self) {
        let database = self.database.clone();
        {
            // Nothing more will be written, so nobody may go on waiting for room.
            let mut queue = self.shared.queue.lock();
            (queue.weight, queue.follower) = (0, None);
        }
        self.stop(CLOSED.into());
        if let Some(database) = database
            .and_then(Arc::into_inner)
            .filter(|_| self.head.seq > self.found)
        {
            store::compact(database);
        }
    }

    /// Adds the queue to `batch`. Returns whether a checkpoint is due, and whether this is the end.
    fn wait_for_work(&self, batch: &mut Vec<Pending>) -> (bool, bool) {
        let (mut queue, mut commit_at) = (self.shared.queue.lock(), None);
        loop {
            let asked = queue.sign_through > self.signed && queue.sign_through <= self.head.seq;
            let due = queue.closing || self.sign_at.is_some_and(|time| time <= Instant::now());
            let sign = asked || due && self.owes_signature();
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

    /// Unsigned events that were only found are not signed by themselves: the first new event marks
    /// them as adopted, and is signed with them.
    fn owes_signature(&self) -> bool {
        self.head.seq > self.signed.max(self.found)
    }

    fn commit(&mut self, batch: &[Pending], sign: bool) -> Result<()> {
        let database = match &self.database {
            Some(database) => database.clone(),
            None => self.resume(Arc::new((self.reopen)()?))?,
        };
        let transaction = store::begin_write(&database)?;
        // A checkpoint covers only what an earlier commit made durable: no signature can outlive
        // its events.
        let sign = sign && self.signed < self.head.seq;
        if sign {
            let checkpoint =
                self.signer
                    .checkpoint(self.shared.store.id(), self.head.seq, self.head.hash);
            transaction
                .open_table(CHECKPOINTS)?
                .insert(self.head.seq, checkpoint.to_string().as_bytes())?;
        }
        // A commit that reported failure may have reached the file all the same.
        let unwritten = &batch[batch.partition_point(|pending| pending.seq <= self.head.seq)..];
        let head = self.write_events(&transaction, unwritten)?;
        transaction.commit()?;
        if sign {
            (self.signed, self.sign_at) = (self.head.seq, None);
        }
        self.head = head;
        Ok(())
    }

    fn write_events(&mut self, transaction: &WriteTransaction, batch: &[Pending]) -> Result<Head> {
        let (mut head, mut entries, mut bytes) = (self.head, Vec::new(), Vec::new());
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
                .map(|chunk| write_chunk(transaction, chunk))
                .collect::<Result<_>>()?;
            let (event, size) = (&sealed.kind, sealed.size);
            let envelope = Envelope {
                v: FORMAT_VERSION,
                seq,
                time,
                event,
                resumed: self.found > 0 && seq == self.found + 1,
                size,
                chunks,
                sealed: sealed.payload_hash,
                prev: head.hash,
            };
            head = Head {
                seq,
                hash: Record::write(&envelope, &sealed.payload, &mut bytes),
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
        if self.owes_signature() {
            self.sign_at
                .get_or_insert_with(|| Instant::now() + SIGN_AFTER);
        } else {
            self.sign_at = None;
        }
        let mut queue = self.shared.queue.lock();
        for Pending { seq, sealed, .. } in batch {
            queue.weight -= sealed.weight();
            sealed
                .chunks
                .iter()
                .for_each(|chunk| self.shared.stored_names.remember(chunk.name));
            let order = match sealed.kind {
                // Once the journal is closing, what a command did could no longer be recorded.
                Kind::Command { .. } if queue.closing || *seq <= self.abandoned_through => {
                    Order::Abandon(ActionId(*seq))
                }
                Kind::Command { .. } => Order::Run(ActionId(*seq)),
                Kind::Cancelled { action } => Order::Cancel(action),
                Kind::Outcome { action, .. } => {
                    queue
                        .waiting
                        .remove(&action)
                        .map(|caller| caller.send(Ok(*seq)));
                    continue;
                }
                _ => continue,
            };
            if let Order::Abandon(action) = order {
                queue.waiting.remove(&action);
            }
            queue.follower.as_ref().map(|follower| follower.send(order));
        }
        drop(queue);
        self.shared.progress.send_replace(journal::Progress {
            durable: self.head.seq,
            signed: self.signed,
            failure: None,
        });
    }

    fn fail(&mut self, cause: String) {
        if self.shared.progress.borrow().failure.is_none() {
            tracing::error!("the journal cannot be written, so nothing runs until it can: {cause}");
        }
        self.stop(cause);
    }

    /// Closes the file, and tells everyone who waits why.
    fn stop(&mut self, cause: String) {
        self.shared
            .progress
            .send_modify(|progress| progress.failure = Some(cause.clone()));
        let mut queue = self.shared.queue.lock();
        self.abandoned_through = queue.last;
        for (action, caller) in std::mem::take(&mut queue.waiting) {
            let error = if action.0 <= self.acknowledged {
                // The engine has this command, and may still be holding it for its turn.
                queue
                    .follower
                    .as_ref()
                    .map(|follower| follower.send(Order::Cancel(action)));
                Error::OutcomeUnknown(cause.clone())
            } else {
                Error::Unavailable(cause.clone())
            };
            caller.send(Err(error)).ok();
        }
        drop(queue);
        *self.shared.store.handle.write() = Handle::Closed(cause);
        self.database = None;
    }
}

/// Stores a chunk unless an equal one is there already.
fn write_chunk(transaction: &WriteTransaction, chunk: &SealedChunk) -> Result<ChunkRef> {
    let mut names = transaction.open_table(CHUNK_NAMES)?;
    if let Some(found) = names.get(chunk.name)? {
        let (number, hash) = found.value();
        return Ok(ChunkRef(number, Digest(*hash)));
    }
    let (bytes, hash) = chunk
        .fresh
        .as_ref()
        .ok_or_else(|| Error::Corrupt("a stored chunk has gone".into()))?;
    let mut chunks = transaction.open_table(CHUNKS)?;
    let number = chunks.last()?.map_or(1, |(number, _)| number.value() + 1);
    chunks.insert(number, &bytes[..])?;
    names.insert(chunk.name, (number, &hash.0))?;
    Ok(ChunkRef(number, *hash))
}
