//! The DevTools protocol over a pipe: NUL-separated JSON, with flat sessions.

use std::{
    collections::HashMap,
    marker::PhantomData,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use parking_lot::Mutex;
use sakshi_journal::{Code, Failure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::unix::pipe,
    sync::{mpsc, oneshot},
};

use sakshi_projections::replace_lone_surrogates;

/// A longer message from the browser is passed over, so a page cannot fill the server's memory.
pub(crate) const MAX_MESSAGE_BYTES: usize = 64 << 20;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum CdpError {
    #[error("the page has gone")]
    Gone,
    #[error("{0}")]
    Refused(String),
    #[error("the answer is larger than {} MiB", MAX_MESSAGE_BYTES >> 20)]
    TooLarge,
}

impl From<CdpError> for Failure {
    fn from(error: CdpError) -> Self {
        match error {
            CdpError::Gone => Code::TabClosed.because("The tab or frame closed during the call."),
            CdpError::TooLarge => {
                Code::TooLarge.because(format!("The browser answered, but {error}."))
            }
            CdpError::Refused(cause) => {
                Code::Internal.because(format!("The browser refused: {cause}."))
            }
        }
    }
}

type CallResult = Result<Box<RawValue>, CdpError>;

#[derive(Default)]
struct Calls {
    last: u64,
    closed: bool,
    waiting: HashMap<u64, (Option<Arc<str>>, oneshot::Sender<CallResult>)>,
}

struct Connection {
    outbox: mpsc::UnboundedSender<Vec<u8>>,
    calls: Mutex<Calls>,
}

/// The browser itself, or one of its pages, frames or workers.
#[derive(Clone)]
pub(crate) struct Session {
    connection: Arc<Connection>,
    id: Option<Arc<str>>,
}

/// The answer to a call that has been sent already. Calls are pipelined by sending several before
/// awaiting any, and a reply that is dropped is simply not waited for.
pub(crate) struct Reply<T>(oneshot::Receiver<CallResult>, PhantomData<fn() -> T>);

impl<T: DeserializeOwned> Future for Reply<T> {
    type Output = Result<T, CdpError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(context).map(|answer| {
            let json = answer.unwrap_or(Err(CdpError::Gone))?;
            serde_json::from_str(json.get())
                .map_err(|error| CdpError::Refused(format!("its answer cannot be read ({error})")))
        })
    }
}

impl Session {
    pub fn child(&self, id: &str) -> Self {
        Self {
            connection: self.connection.clone(),
            id: Some(id.into()),
        }
    }

    pub fn send<C: chromiumoxide::Command>(&self, command: C) -> Reply<C::Response> {
        self.call(&command.identifier(), &command)
    }

    /// For calls whose generated types are stricter than the browser, or lack a parameter.
    pub fn call<T>(&self, method: &str, params: &impl Serialize) -> Reply<T> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct OutgoingCall<'a, P> {
            id: u64,
            method: &'a str,
            params: P,
            #[serde(skip_serializing_if = "Option::is_none")]
            session_id: Option<&'a str>,
        }
        let (sender, receiver) = oneshot::channel();
        let mut calls = self.connection.calls.lock();
        calls.last += 1;
        let id = calls.last;
        let call = OutgoingCall {
            id,
            method,
            params,
            session_id: self.id.as_deref(),
        };
        if !calls.closed
            && let Ok(mut message) = serde_json::to_vec(&call)
        {
            message.push(0);
            calls.waiting.insert(id, (self.id.clone(), sender));
            self.connection.outbox.send(message).ok();
        }
        Reply(receiver, PhantomData)
    }

    /// Sends a call whose answer does not matter.
    pub fn send_and_forget(&self, method: &str, params: serde_json::Value) {
        drop(self.call::<()>(method, &params));
    }

    /// Fails the calls of a session that has ended: the browser never answers them.
    pub fn abandon(&self) {
        self.connection
            .calls
            .lock()
            .waiting
            .retain(|_, (session, _)| *session != self.id);
    }
}

/// A message from the browser that is not the reply to a call.
pub(crate) enum Incoming<'a> {
    Event {
        session: Option<&'a str>,
        method: &'a str,
        params: &'a RawValue,
    },
    Unreadable(&'a [u8]),
    Oversized,
}

/// The reading end of the pipe.
pub(crate) struct Inbox {
    connection: Arc<Connection>,
    pipe: BufReader<pipe::Receiver>,
    message: Vec<u8>,
}

/// Returns the browser's own session. The pipe closes, and the browser exits, when all its clones
/// and the inbox are dropped.
pub(crate) fn connect(
    mut to_browser: pipe::Sender,
    from_browser: pipe::Receiver,
) -> (Session, Inbox) {
    let (outbox, mut queued) = mpsc::unbounded_channel::<Vec<u8>>();
    tokio::spawn(async move {
        let mut batch = Vec::new();
        while queued.recv_many(&mut batch, 64).await > 0
            && to_browser.write_all(&batch.concat()).await.is_ok()
        {
            batch.clear();
        }
    });
    let connection = Arc::new(Connection {
        outbox,
        calls: Mutex::default(),
    });
    let inbox = Inbox {
        connection: connection.clone(),
        pipe: BufReader::with_capacity(256 << 10, from_browser),
        message: Vec::new(),
    };
    (
        Session {
            connection,
            id: None,
        },
        inbox,
    )
}

impl Inbox {
    /// Reads one message, and passes it to its caller or to `handle`. Returns false when the
    /// browser has gone.
    pub async fn step(&mut self, handle: impl FnOnce(Incoming<'_>)) -> bool {
        self.message.clear();
        self.message.shrink_to(1 << 20);
        let read = (&mut self.pipe)
            .take(MAX_MESSAGE_BYTES as u64)
            .read_until(0, &mut self.message)
            .await;
        if self.message.pop_if(|last| *last == 0).is_some() {
            self.deliver(handle);
        } else if read.is_ok_and(|length| length == MAX_MESSAGE_BYTES) {
            let digits = self
                .message
                .strip_prefix(br#"{"id":"#)
                .and_then(|rest| rest.split(|byte| *byte == b',').next());
            match digits.and_then(|digits| std::str::from_utf8(digits).ok()?.parse().ok()) {
                Some(id) => self.answer(id, Err(CdpError::TooLarge)),
                None => handle(Incoming::Oversized),
            }
            while self.message.last().is_some_and(|last| *last != 0) {
                self.message.clear();
                (&mut self.pipe)
                    .take(1 << 20)
                    .read_until(0, &mut self.message)
                    .await
                    .ok();
            }
        } else {
            return false;
        }
        true
    }

    fn deliver(&mut self, handle: impl FnOnce(Incoming<'_>)) {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Message<'a> {
            id: Option<u64>,
            method: Option<&'a str>,
            session_id: Option<&'a str>,
            #[serde(borrow)]
            params: Option<&'a RawValue>,
            result: Option<Box<RawValue>>,
            error: Option<Refusal>,
        }
        #[derive(Deserialize)]
        struct Refusal {
            message: String,
        }
        replace_lone_surrogates(&mut self.message);
        match serde_json::from_str(&String::from_utf8_lossy(&self.message)) {
            Ok(Message {
                id: Some(id),
                error: Some(refusal),
                ..
            }) => self.answer(id, Err(CdpError::Refused(refusal.message))),
            Ok(Message {
                id: Some(id),
                result: Some(result),
                ..
            }) => self.answer(id, Ok(result)),
            Ok(Message {
                method: Some(method),
                params: Some(params),
                session_id: session,
                ..
            }) => handle(Incoming::Event {
                session,
                method,
                params,
            }),
            _ => handle(Incoming::Unreadable(&self.message)),
        }
    }

    fn answer(&self, id: u64, answer: CallResult) {
        if let Some((_, caller)) = self.connection.calls.lock().waiting.remove(&id) {
            caller.send(answer).ok();
        }
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        *self.connection.calls.lock() = Calls {
            closed: true,
            ..Calls::default()
        };
    }
}
