//! The writing side: appending, waiting for durability, and passing commands to the engine.

use std::{collections::HashMap, io::Read, sync::Arc, thread::JoinHandle};

use parking_lot::{Condvar, Mutex};
use tokio::sync::{mpsc, oneshot, watch};

use crate::{
    model::{FileLabel, Place, Purpose, Report},
    seal::{DataKey, Sealed, StoredNames},
    store::{self, Handle},
    writer::{Reopen, Writer},
    *,
};

/// Producers wait in [`Journal::room`] while this much is not yet durable.
const BACKLOG_BYTES: usize = 8 << 20;
const WORTH_A_COMMIT_BYTES: usize = 256 << 10;

/// What the engine learns by following the journal. A command is passed on once, and only when it
/// is durable.
#[derive(Debug, PartialEq)]
pub enum Order {
    Run(ActionId),
    /// The command's caller was told that the journal had failed, so it must be closed unrun.
    Abandon(ActionId),
    /// The caller gave up, or the journal failed while it waited.
    Cancel(ActionId),
}

/// A submitted command.
pub struct Ticket {
    pub action: ActionId,
    ended: oneshot::Receiver<Result<Seq>>,
}

impl Ticket {
    /// The position of the command's outcome, once that is durable.
    pub async fn outcome(&mut self) -> Result<Seq> {
        (&mut self.ended).await.unwrap_or_else(|_| Err(closed()))
    }
}

pub(crate) struct Pending {
    pub seq: Seq,
    pub time: Time,
    pub sealed: Sealed,
}

#[derive(Default)]
pub(crate) struct Queue {
    pub last: Seq,
    pub pending: Vec<Pending>,
    /// Of everything not yet durable, the batch being written included.
    pub weight: usize,
    pub sign_through: Seq,
    /// The last event that somebody waits for. Later ones may linger, to share a commit.
    pub awaited: Seq,
    pub closing: bool,
    pub waiting: HashMap<ActionId, oneshot::Sender<Result<Seq>>>,
    pub follower: Option<mpsc::UnboundedSender<Order>>,
}

impl Queue {
    /// Whether what is pending must be committed now.
    pub fn is_pressing(&self) -> bool {
        self.pending
            .first()
            .is_some_and(|first| first.seq <= self.awaited || self.weight >= WORTH_A_COMMIT_BYTES)
    }
}

#[derive(Clone, Default)]
pub(crate) struct Progress {
    pub durable: Seq,
    pub signed: Seq,
    pub failure: Option<String>,
}

/// What appenders and the writer thread share.
pub(crate) struct Shared {
    pub store: Arc<Store>,
    pub stored_names: StoredNames,
    pub queue: Mutex<Queue>,
    pub wake: Condvar,
    pub progress: watch::Sender<Progress>,
}

/// A project that is open for writing. Clones share one writer, which groups their commits.
#[derive(Clone)]
pub struct Journal(Arc<Owner>);

struct Owner {
    shared: Arc<Shared>,
    key: Arc<DataKey>,
    /// The writer thread, and the lock that keeps other writers out.
    writer: Mutex<Option<(JoinHandle<()>, Option<std::fs::File>)>>,
}

impl Journal {
    /// Opens a project, or starts one. If it cannot be opened, nothing in it has changed, and
    /// `signer`, which may make a key, has not been called.
    pub fn open(
        project: &Project,
        signer: impl FnOnce() -> Result<Signer>,
        fold: Box<dyn Fold>,
    ) -> Result<Self> {
        let (lock, path) = (project.lock()?, project.journal_file());
        let found = path
            .try_exists()
            .map_err(Error::at(&path))?
            .then(|| key_for_writing(project))
            .transpose()?;
        let signer = signer()?;
        let key = found.map_or_else(
            || store::create(project).and_then(|()| key_for_writing(project)),
            Ok,
        )?;
        Self::start(
            Box::new(move || Ok(store::builder().open(&path)?)),
            key,
            signer,
            fold,
            Some(lock),
        )
    }

    pub(crate) fn start(
        reopen: Reopen,
        key: Arc<DataKey>,
        signer: Signer,
        fold: Box<dyn Fold>,
        lock: Option<std::fs::File>,
    ) -> Result<Self> {
        let database = Arc::new(store::guarded(&reopen)?);
        let store = Arc::new(Store::over(
            Handle::Writable(database.clone()),
            Some(key.clone()),
        )?);
        let shared = Arc::new(Shared {
            store,
            stored_names: StoredNames::new(),
            queue: Mutex::default(),
            wake: Condvar::new(),
            progress: watch::Sender::default(),
        });
        let writer =
            store::guarded(|| Writer::new(shared.clone(), database, reopen, signer, fold))?;
        let thread = std::thread::Builder::new()
            .name("journal".into())
            .spawn(|| writer.run());
        let thread = thread.map_err(|cause| Error::Unavailable(cause.to_string()))?;
        Ok(Self(Arc::new(Owner {
            shared,
            key,
            writer: Mutex::new(Some((thread, lock))),
        })))
    }

    pub fn store(&self) -> &Arc<Store> {
        &self.0.shared.store
    }

    /// See [`View::fingerprint`].
    pub fn fingerprint(&self, bytes: &[u8]) -> u64 {
        self.0.key.fingerprint(bytes)
    }

    /// Queues an event and returns its position. It never waits and never drops: after a failed
    /// write the event is kept until the storage works again. Only [`Journal::close`] ends that.
    pub fn append(&self, draft: impl Into<Draft>) -> Seq {
        self.enqueue(draft.into(), |_, _| {})
    }

    fn enqueue(&self, draft: Draft, also: impl FnOnce(&mut Queue, Seq)) -> Seq {
        let sealed = self.0.key.seal(draft, &self.0.shared.stored_names);
        let mut queue = self.0.shared.queue.lock();
        queue.last += 1;
        let seq = queue.last;
        if queue.closing {
            return seq;
        }
        queue.weight += sealed.weight();
        if matches!(
            sealed.kind,
            Kind::Command { .. } | Kind::Outcome { .. } | Kind::Cancelled { .. }
        ) {
            queue.awaited = seq;
        }
        queue.pending.push(Pending {
            seq,
            time: Time::now(),
            sealed,
        });
        also(&mut queue, seq);
        let news = queue.pending.len() == 1 || queue.is_pressing();
        drop(queue);
        if news {
            self.0.shared.wake.notify_one();
        }
        seq
    }

    /// Fails while the journal cannot be written. Nothing may be started then.
    pub fn check(&self) -> Result<()> {
        self.0
            .shared
            .progress
            .borrow()
            .failure
            .clone()
            .map_or(Ok(()), |cause| Err(Error::Unavailable(cause)))
    }

    /// Waits while the backlog is full, which is how load slows its producers down.
    pub async fn room(&self) -> Result<()> {
        self.until(|progress| progress.failure.is_none() && self.has_room())
            .await
    }

    /// Like [`Journal::room`], for a producer that cannot give up: it waits out a failure too.
    pub async fn room_at_last(&self) {
        let mut progress = self.0.shared.progress.subscribe();
        while !self.has_room() && progress.changed().await.is_ok() {}
    }

    fn has_room(&self) -> bool {
        self.0.shared.queue.lock().weight < BACKLOG_BYTES
    }

    pub async fn durable(&self, seq: Seq) -> Result<()> {
        let pressing = {
            let mut queue = self.0.shared.queue.lock();
            queue.awaited = queue.awaited.max(seq);
            queue.is_pressing()
        };
        if pressing {
            self.0.shared.wake.notify_one();
        }
        self.until(|progress| progress.durable >= seq).await
    }

    /// Waits until all that was appended so far is durable.
    pub async fn flush(&self) -> Result<()> {
        let last = self.0.shared.queue.lock().last;
        self.durable(last).await
    }

    /// Signs all that was appended so far, and waits until the signature is durable.
    pub async fn checkpoint(&self) -> Result<()> {
        let through = {
            let mut queue = self.0.shared.queue.lock();
            (queue.sign_through, queue.awaited) = (queue.last, queue.last);
            queue.last
        };
        self.0.shared.wake.notify_one();
        self.until(|progress| progress.signed >= through).await
    }

    pub(crate) async fn until(&self, reached: impl Fn(&Progress) -> bool) -> Result<()> {
        let mut updates = self.0.shared.progress.subscribe();
        loop {
            let progress = updates.borrow_and_update().clone();
            if reached(&progress) {
                return Ok(());
            }
            if let Some(cause) = progress.failure {
                return Err(Error::Unavailable(cause));
            }
            updates.changed().await.map_err(|_| closed())?;
        }
    }

    /// Appends a command. `parent` is the action, such as a login, of which it is a step.
    pub fn submit(&self, command: &Command, parent: Option<ActionId>) -> Result<Ticket> {
        self.check()?;
        let (sender, ended) = oneshot::channel();
        let draft = Kind::Command {
            tool: command.tool().into(),
            parent,
        }
        .sealing(command);
        let seq = self.enqueue(draft, |queue, seq| {
            _ = queue.waiting.insert(ActionId(seq), sender)
        });
        Ok(Ticket {
            action: ActionId(seq),
            ended,
        })
    }

    /// Ends an action.
    pub fn conclude(&self, action: ActionId, report: &Report) -> Seq {
        let code = report.failure.as_ref().map(|failure| failure.code);
        let place = report.page.as_ref().map(|page| Place {
            context: page.context_id,
            tab: page.tab_id,
        });
        let role = report
            .elements
            .first()
            .map(|element| element.locator.role.clone());
        self.append(
            Kind::Outcome {
                action,
                code,
                place,
                role,
            }
            .sealing(report),
        )
    }

    /// The commands and cancellations that become durable from now on. There is one follower, and
    /// its channel ends when the journal closes.
    pub fn follow(&self) -> mpsc::UnboundedReceiver<Order> {
        let (sender, receiver) = mpsc::unbounded_channel();
        self.0.shared.queue.lock().follower = Some(sender);
        receiver
    }

    /// Streams `source` into a new artifact, and returns its id and size once it is durable.
    pub async fn store_file(
        &self,
        purpose: Purpose,
        label: &FileLabel,
        mut source: impl Read,
    ) -> Result<(ArtifactId, u64)> {
        self.check()?;
        let artifact = ArtifactId(self.append(Kind::ArtifactOpened { purpose }.sealing(label)));
        let mut size = 0;
        loop {
            let mut piece = Vec::new();
            source
                .by_ref()
                .take(CHUNK_BYTES as u64)
                .read_to_end(&mut piece)
                .map_err(Error::at(&label.name))?;
            if piece.is_empty() {
                self.durable(self.append(Kind::ArtifactClosed { artifact, size }))
                    .await?;
                return Ok((artifact, size));
            }
            size += piece.len() as u64;
            self.append(Kind::ArtifactData { artifact }.holding(piece));
            self.room().await?;
            tokio::task::yield_now().await;
        }
    }

    /// Writes and signs what is queued, and closes the file. Dropping the last clone does the same.
    pub fn close(&self) {
        self.0.close();
    }
}

impl Owner {
    fn close(&self) {
        self.shared.queue.lock().closing = true;
        self.shared.wake.notify_one();
        if let Some((thread, _lock)) = self.writer.lock().take() {
            thread.join().ok();
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.close();
    }
}

/// Opening for writing changes the file, so every check is made on a read-only opening first.
fn key_for_writing(project: &Project) -> Result<Arc<DataKey>> {
    let (store, path) = (Store::inspect(project)?, project.journal_file());
    let view = store.view()?;
    if view.is_shredded()? {
        return Err(Error::Shredded);
    }
    store::guarded(|| view.chain_end())?;
    let key = store
        .key
        .ok_or_else(|| Error::KeyMissing(project.key_file().into()))?;
    std::fs::OpenOptions::new()
        .write(true)
        .open(&path)
        .map_err(Error::at(&path))?;
    Ok(key)
}

pub(crate) const CLOSED: &str = "the server is shutting down";

fn closed() -> Error {
    Error::Unavailable(CLOSED.into())
}
