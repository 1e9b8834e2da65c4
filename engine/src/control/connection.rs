//! Where the control socket is, and how messages cross it.

use std::{
    fs, io,
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
    time::Duration,
};

use sakshi_journal::{Code, Error, Failure, Project, model::Launch};
use serde::{Serialize, de::DeserializeOwned};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::UnixStream,
};

use super::{
    attach::{Attach, ClientStream},
    requests::{ANSWER_WITHIN, Message, Request},
};

/// A connection between a project's owner and another process.
pub struct Connection(pub(super) ClientStream);

impl Connection {
    /// Connects to the project's owner, if one is listening.
    pub async fn open(project: &Project) -> Option<Self> {
        let stream = UnixStream::connect(socket_path(project).ok()?).await.ok()?;
        Some(Self(BufReader::new(stream)))
    }

    pub async fn request<R: Request>(&mut self, request: R) -> Result<R::Answer, Failure> {
        self.round_trip(request.into(), R::ANSWER_WITHIN).await
    }

    /// Asks to share the owner's server. The stream then leads to its [`super::AttachHandler`].
    pub async fn attach(mut self, settings: Launch) -> Result<ClientStream, Failure> {
        self.round_trip::<()>(Message::Attach(Attach::new(settings)), ANSWER_WITHIN)
            .await?;
        Ok(self.0)
    }

    /// Waits until the owner's process has ended.
    pub async fn closed(mut self) {
        tokio::io::copy(&mut self.0, &mut tokio::io::sink())
            .await
            .ok();
    }

    async fn round_trip<T: DeserializeOwned>(
        &mut self,
        message: Message,
        limit: Duration,
    ) -> Result<T, Failure> {
        let no_answer = |cause: io::Error| {
            Code::Internal
                .because(format!("The running server did not answer: {cause}."))
                .then("If it is suspended, resume or stop it. Then run the command again.")
        };
        let exchange = async {
            self.send(&message).await?;
            self.receive(u64::MAX).await
        };
        let answer = tokio::time::timeout(limit, exchange).await;
        answer
            .unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()))
            .map_err(no_answer)?
    }

    pub(super) async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let line = serde_json::to_string(message)? + "\n";
        self.0.write_all(line.as_bytes()).await
    }

    pub(super) async fn receive<T: DeserializeOwned>(&mut self, max_bytes: u64) -> io::Result<T> {
        let mut line = String::new();
        (&mut self.0).take(max_bytes).read_line(&mut line).await?;
        Ok(serde_json::from_str(&line)?)
    }
}

/// The socket is not in the project's folder, because its path has a short length limit. It is in
/// `/tmp` whatever `TMPDIR` says, because MCP clients start servers with other variables than the
/// user's shell has.
pub(super) fn socket_path(project: &Project) -> Result<PathBuf, Failure> {
    let user = rustix::process::geteuid().as_raw();
    let folder = PathBuf::from(format!("/tmp/sakshi-{user}"));
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder)
        .map_err(file_error(&folder))?;
    let is_private = fs::symlink_metadata(&folder)
        .is_ok_and(|found| found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0);
    if !is_private {
        let cause = format!(
            "{} is not a folder that only you can use.",
            folder.display()
        );
        return Err(Code::PermissionDenied
            .because(cause)
            .then("Remove it, and run the command again."));
    }
    let metadata = fs::metadata(project.folder()).map_err(file_error(project.folder()))?;
    Ok(folder.join(format!("{}-{}.sock", metadata.dev(), metadata.ino())))
}

pub(super) fn file_error(path: &Path) -> impl FnOnce(io::Error) -> Failure {
    move |source| {
        let path = path.into();
        Error::File { path, source }.into()
    }
}
