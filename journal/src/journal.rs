//! The writing side: appending, waiting for durability, and passing commands to the engine.

use std::{collections::HashMap, io::Read, sync::Arc, thread::JoinHandle};

use parking_lot::{Condvar, Mutex};
use tokio::sync::{mpsc, oneshot, watch};

use crate::{
    ActionId, ArtifactId, CHUNK_BYTES, ClientId, Command, Draft, Error, Fold, Kind, Project,
    Result, Seq, Signer, Store, StoredIndex, Time,
    error::Outage,
    kind,
    model::{ActionResult, FileLabel, Place, Purpose},
    seal::{DataKey, PathKey, Sealed, StoredNames},
    store,
    writer::{Opening, Reopen, Writer},
};

/// Producers wait in [`Journal::wait_for_capacity`] while this much is not yet durable.
const BACKLOG_BYTES: usize = 8 << 20;
const WORTH_A_COMMIT_BYTES: usize = 256 << 10;

/// What the engine learns by following the journal. A command is passed on once, and only when it
/// is durable.
#[derive(Debug, PartialEq)]
pub enum Instruction {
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
    pub follower: Option<mpsc::UnboundedSender<Instruction>>,
}

impl Queue {
    pub fn tell_follower(&self, instruction: Instruction) {
        if let Some(follower) = &self.follower {
            follower.send(instruction).ok();
        }
    }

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
    /// No checkpoint is owed for the events up to here.
    pub signed: Seq,
    pub failure: Option<Outage>,
}

/// What appenders and the writer thread share.
pub(crate) struct Shared {
    pub store: Arc<Store>,
    pub key: Arc<DataKey>,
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
    path_key: PathKey,
    /// The writer thread, and the lock that keeps other writers out.
    writer: Mutex<Option<(JoinHandle<()>, Option<std::fs::File>)>>,
}

impl Journal {
    /// Opens a project, or starts one. If it cannot be opened, nothing in it has changed, and
    /// `signer`, which may make a key, has not been called.
    pub fn open(
        project: &Project,
        signer: impl FnOnce() -> Result<Signer>,
        mut fold: Box<dyn Fold>,
    ) -> Result<Self> {
        let lock = project.lock()?;
        let opening = Opening::of(project, signer, &mut *fold)?;
        project.hide_keys_from_git()?;
        let path = project.journal_file();
        let reopen = Box::new(move || Ok(store::builder().open(&path)?));
        Self::start(reopen, opening, fold, Some((project, lock)))
    }

    /// `locked` is absent if the database is in no project's folder.
    pub(crate) fn start(
        reopen: Reopen,
        Opening { key, signer, index }: Opening,
        fold: Box<dyn Fold>,
        locked: Option<(&Project, std::fs::File)>,
    ) -> Result<Self> {
        let (project, lock) = locked.unzip();
        let database = Arc::new(store::guarded(&reopen)?);
        if index == StoredIndex::Differs {
            tracing::warn!("the journal's index does not match its events, so it is rebuilt");
        }
        if index != StoredIndex::Matches {
            store::guarded(|| store::discard_projections(&database))?;
        }
        let cache_file = project.map(Project::cache_file);
        let store = Arc::new(Store::of_writer(database.clone(), key.clone(), cache_file)?);
        let path_key = key.path_key(store.id());
        let shared = Arc::new(Shared {
            store,
            key,
            stored_names: StoredNames::new(),
            queue: Mutex::default(),
            wake: Condvar::new(),
            progress: watch::Sender::default(),
        });
        let writer = store::guarded(|| {
            Writer::new(shared.clone(), database, reopen, signer, fold, project)
        })?;
        let thread = std::thread::Builder::new()
            .name("journal".into())
            .spawn(|| writer.run());
        let thread = thread.map_err(|cause| Error::Unavailable(cause.to_string()))?;
        Ok(Self(Arc::new(Owner {
            shared,
            path_key,
            writer: Mutex::new(Some((thread, lock))),
        })))
    }

    pub fn store(&self) -> &Arc<Store> {
        &self.0.shared.store
    }

    /// See [`crate::View::fingerprint`].
    pub fn fingerprint(&self, bytes: &[u8]) -> u64 {
        self.0.shared.key.fingerprint(bytes)
    }

    /// Queues an event and returns its position. It never waits and never drops: after a failed
    /// write the event is kept until the storage works again. Only [`Journal::close`] ends that.
    pub fn append(&self, draft: impl Into<Draft>) -> Seq {
        self.enqueue(draft.into(), |_, _| {})
    }

    fn enqueue(&self, draft: Draft, also: impl FnOnce(&mut Queue, Seq)) -> Seq {
        let sealed = self
            .0
            .shared
            .key
            .seal(draft, &self.0.path_key, &self.0.shared.stored_names);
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
            .map_or(Ok(()), |outage| Err(outage.error()))
    }

    /// Waits while the backlog is full, which is how load slows its producers down.
    pub async fn wait_for_capacity(&self) -> Result<()> {
        self.until(|progress| progress.failure.is_none() && self.has_capacity())
            .await
    }

    /// Like [`Journal::wait_for_capacity`], for a producer that cannot give up.
    pub async fn wait_for_capacity_despite_failure(&self) {
        let mut progress = self.0.shared.progress.subscribe();
        while !self.has_capacity() && progress.changed().await.is_ok() {}
    }

    fn has_capacity(&self) -> bool {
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

    /// Makes a checkpoint of all that was appended so far, and waits until it is durable.
    pub async fn checkpoint(&self) -> Result<()> {
        let through = {
            let mut queue = self.0.shared.queue.lock();
            queue.sign_through = queue.last;
            queue.awaited = queue.last;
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
            if let Some(outage) = progress.failure {
                return Err(outage.error());
            }
            updates.changed().await.map_err(|_| closed())?;
        }
    }

    /// Appends a command. `parent` is the action, such as a login, of which it is a step.
    pub fn submit(
        &self,
        command: &Command,
        parent: Option<ActionId>,
        client: Option<ClientId>,
    ) -> Result<Ticket> {
        self.check()?;
        let (sender, ended) = oneshot::channel();
        let draft = kind::Command {
            tool: command.tool().into(),
            parent,
            client,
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
    pub fn record_outcome(&self, action: ActionId, result: &ActionResult) -> Seq {
        let code = result.failure.as_ref().map(|failure| failure.code);
        let place = result.page.as_ref().map(|page| Place {
            context: page.context_id,
            tab: page.tab_id,
        });
        let role = result
            .elements
            .first()
            .map(|element| element.locator.role.clone());
        self.append(
            kind::Outcome {
                action,
                code,
                place,
                role,
            }
            .sealing(result),
        )
    }

    /// The commands and cancellations that become durable from now on. There is one follower, and
    /// its channel ends when the journal closes.
    pub fn follow(&self) -> mpsc::UnboundedReceiver<Instruction> {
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
        let artifact = ArtifactId(self.append(kind::ArtifactOpened { purpose }.sealing(label)));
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
            self.wait_for_capacity().await?;
            tokio::task::yield_now().await;
        }
    }

    /// Appends the last event, after which the data key is to be destroyed.
    pub fn record_shredding(&self, keep_paths: bool) -> Seq {
        let path_key = keep_paths.then(|| hex::encode(self.0.path_key.0));
        self.append(Kind::Shredded { path_key })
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

pub(crate) const CLOSED: &str = "the server is shutting down";

fn closed() -> Error {
    Error::Unavailable(CLOSED.into())
}
