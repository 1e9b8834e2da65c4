//! A proxy over a fresh journal, and raw TCP for both of its sides.

use std::{io::Read, net::Ipv4Addr, sync::Arc};

use parking_lot::Mutex;
use sakshi_journal::{
    Code, ContextId, Event, ExchangeId, Failure, Journal, Kind, Project, Signer, kind,
    model::{Authority, Ending, Header, Part, RequestHead, ResponseHead},
};
use sakshi_projections::{Exchange, Indexer, Record};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    sync::mpsc,
};

use crate::proxy::{Limits, Listener, Policy, Proxy, Watcher, WireSettings, new_authority};

pub const CONTEXT: ContextId = ContextId(1);

pub const OK: &str = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

pub struct TestProxy {
    pub inner: Proxy,
    pub journal: Journal,
    pub authority: Authority,
    /// A browser context's.
    pub listener: Option<Listener>,
    pub port: u16,
    ends: tokio::sync::Mutex<mpsc::UnboundedReceiver<End>>,
    pub log: Arc<Log>,
    _folder: TempDir,
}

type End = (ExchangeId, Option<Failure>);

pub struct Log {
    pub begun: Mutex<Vec<ExchangeId>>,
    pub ended: Mutex<Vec<ExchangeId>>,
    pub on_begin: Mutex<Option<Box<dyn FnOnce() + Send>>>,
    ends: mpsc::UnboundedSender<End>,
}

impl Watcher for Log {
    fn is_operators<'a>(&'a self, _: &'a str) -> futures_util::future::BoxFuture<'a, bool> {
        Box::pin(async { false })
    }

    fn will_answer<'a>(
        &'a self,
        _: ExchangeId,
        _: &'a str,
        _: &'a sakshi_journal::model::Challenge,
        _: bool,
    ) -> futures_util::future::BoxFuture<'a, bool> {
        Box::pin(async { true })
    }

    fn began(&self, exchange: ExchangeId, _: &str, _: &str) {
        self.begun.lock().push(exchange);
        if let Some(hook) = self.on_begin.lock().take() {
            hook();
        }
    }

    fn waits(&self, _: ExchangeId) -> futures_util::future::BoxFuture<'_, ()> {
        Box::pin(async {})
    }

    fn ended(&self, exchange: ExchangeId, failure: Option<Failure>) {
        self.ended.lock().push(exchange);
        self.ends.send((exchange, failure)).ok();
    }
}

/// An exchange as the journal has it.
pub struct Recorded {
    pub exchange: Exchange,
    pub request: RequestHead,
    pub response: Option<ResponseHead>,
    pub events: Vec<Event>,
    pub failure: Option<Failure>,
    pub record: Record,
}

impl TestProxy {
    pub fn new() -> Self {
        Self::with(WireSettings::default())
    }

    pub fn with(settings: WireSettings) -> Self {
        Self::limited(settings, Limits::default())
    }

    pub fn limited(settings: WireSettings, limits: Limits) -> Self {
        Self::with_policy(Policy {
            limits,
            ..Policy::new(&settings).unwrap()
        })
    }

    pub fn with_policy(policy: Policy) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let project = Project::new(folder.path().join("project"), None);
        let signer = Signer::load(folder.path());
        let journal = Journal::open(&project, || signer, Box::new(Indexer::default())).unwrap();
        journal.append(Kind::ContextOpened {});
        let authority = new_authority().unwrap();

        let proxy = Proxy::new(journal.clone(), policy, &authority).unwrap();
        let (sender, ends) = mpsc::unbounded_channel();
        let log = Arc::new(Log {
            begun: Mutex::default(),
            ended: Mutex::default(),
            on_begin: Mutex::default(),
            ends: sender,
        });
        let listener = proxy.listen_for(CONTEXT, log.clone()).unwrap();
        Self {
            inner: proxy,
            journal,
            authority,
            port: listener.port(),
            listener: Some(listener),
            ends: ends.into(),
            log,
            _folder: folder,
        }
    }

    pub async fn client(&self) -> RawConnection {
        RawConnection::to(self.port).await
    }

    /// A new client that has sent a `GET`.
    pub async fn get(&self, url: &str) -> RawConnection {
        let mut client = self.client().await;
        client.send(format!("GET {url} HTTP/1.1\r\n\r\n")).await;
        client
    }

    pub async fn tunnel(&self, host_port: &str) -> RawConnection {
        let mut client = self.client().await;
        client
            .send(format!(
                "CONNECT {host_port} HTTP/1.1\r\nHost: {host_port}\r\n\r\n"
            ))
            .await;
        assert_eq!(client.head().await, "HTTP/1.1 200 OK\r\n\r\n");
        client
    }

    /// What is durable at this moment.
    pub fn durable(&self) -> Record {
        Record::of(self.journal.store()).unwrap()
    }

    pub fn newest(&self) -> ExchangeId {
        *self.log.begun.lock().last().unwrap()
    }

    /// The next exchange to end.
    pub async fn ended(&self) -> Recorded {
        let end = self.ends.lock().await.recv().await.unwrap();
        self.read(end).await
    }

    pub async fn read(&self, (id, failure): End) -> Recorded {
        self.journal.flush().await.unwrap();
        self.read_durable((id, failure))
    }

    pub fn read_durable(&self, (id, failure): End) -> Recorded {
        let record = self.durable();
        let exchange = record.exchange(id).unwrap();
        let request = record.payload::<kind::Request>(&exchange.request).unwrap();
        let response = record.heads(&exchange).unwrap().response;
        let events = record.about(id.0).unwrap().map(Result::unwrap).collect();
        Recorded {
            exchange,
            request,
            response,
            events,
            failure,
            record,
        }
    }

    /// The newest exchange, once it has the wanted events.
    pub async fn once(&self, wanted: impl Fn(&Recorded) -> bool) -> Recorded {
        loop {
            let recorded = self.read((self.newest(), None)).await;
            if wanted(&recorded) {
                return recorded;
            }
            self.journal
                .durable(recorded.record.position() + 1)
                .await
                .unwrap();
        }
    }
}

impl Recorded {
    pub fn body(&self, part: Part) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.record
            .body(&self.exchange, part)
            .unwrap()
            .stored()
            .read_to_end(&mut bytes)
            .unwrap();
        bytes
    }

    pub fn code(&self) -> Option<Code> {
        self.failure.as_ref().map(|failure| failure.code)
    }

    pub fn ending(&self) -> Ending {
        self.record
            .payload::<kind::Finished>(self.exchange.finished.as_ref().unwrap())
            .unwrap()
            .unwrap_or_default()
    }
}

pub fn spelled(headers: &[Header]) -> Vec<String> {
    headers
        .iter()
        .map(|header| format!("{}: {}", header.name, header.text()))
        .collect()
}

pub fn strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|&text| text.into()).collect()
}

/// Bytes that do not compress.
pub fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    blake3::Hasher::new().finalize_xof().fill(&mut bytes);
    bytes
}

pub struct Origin {
    socket: TcpListener,
    pub port: u16,
    /// `127.0.0.1:port`.
    pub host_port: String,
    pub url: String,
}

impl Origin {
    pub async fn new() -> Self {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let host_port = socket.local_addr().unwrap();
        Self {
            socket,
            port: host_port.port(),
            host_port: host_port.to_string(),
            url: format!("http://{host_port}"),
        }
    }

    pub async fn accept(&self) -> RawConnection {
        RawConnection::over(self.socket.accept().await.unwrap().0)
    }

    /// Answers one request on a new connection, and returns its head.
    pub async fn answer(&self, response: &str) -> String {
        let mut server = self.accept().await;
        let head = server.head().await;
        server.send(response).await;
        head
    }

    /// Connections wait in order, so if this one is the first, nobody came before.
    pub async fn assert_untouched(&self) {
        let probe = TcpStream::connect(&self.host_port).await.unwrap();
        assert_eq!(
            self.socket.accept().await.unwrap().1,
            probe.local_addr().unwrap(),
            "the origin was dialled"
        );
    }
}

/// One end of a connection.
pub struct RawConnection<S = TcpStream>(pub BufReader<S>);

impl RawConnection {
    pub async fn to(port: u16) -> Self {
        Self::over(
            TcpStream::connect((Ipv4Addr::LOCALHOST, port))
                .await
                .unwrap(),
        )
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> RawConnection<S> {
    pub fn over(stream: S) -> Self {
        Self(BufReader::new(stream))
    }

    pub async fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.write_all(bytes.as_ref()).await.unwrap();
        self.0.flush().await.unwrap();
    }

    /// Waits for a byte, or for the other side to hang up.
    pub async fn has_more(&mut self) -> bool {
        let arrived = tokio::io::AsyncBufReadExt::fill_buf(&mut self.0).await;
        arrived.is_ok_and(|bytes| !bytes.is_empty())
    }

    pub async fn until(&mut self, end: &str) -> String {
        let mut bytes = Vec::new();
        while !bytes.ends_with(end.as_bytes()) {
            bytes.push(
                self.0
                    .read_u8()
                    .await
                    .unwrap_or_else(|_| panic!("closed after {}", bytes.escape_ascii())),
            );
        }
        String::from_utf8_lossy(&bytes).into()
    }

    pub async fn head(&mut self) -> String {
        self.until("\r\n\r\n").await
    }

    pub async fn bytes(&mut self, count: usize) -> Vec<u8> {
        let mut bytes = vec![0; count];
        self.0.read_exact(&mut bytes).await.unwrap();
        bytes
    }

    /// A head and the body that its `Content-Length` announces.
    pub async fn message(&mut self) -> String {
        let head = self.head().await;
        let length = head
            .to_lowercase()
            .lines()
            .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        head + &String::from_utf8_lossy(&self.bytes(length.unwrap_or(0)).await)
    }

    /// All that comes until the connection is closed or reset.
    pub async fn rest(&mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.0.read_to_end(&mut bytes).await.ok();
        bytes
    }

    pub async fn has_ended(&mut self) -> bool {
        self.0.fill_buf().await.map_or(true, <[u8]>::is_empty)
    }
}
