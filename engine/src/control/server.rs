//! The owner's end of the control socket.

use std::{fs, io, path::PathBuf, sync::Arc, time::Duration};

use sakshi_journal::{Failure, Project};
use tokio::{io::BufReader, net::UnixListener, task::JoinHandle};

use super::{
    attach::AttachHandler,
    connection::{Connection, file_error, socket_path},
    consoles::console_ports,
    requests::{Dispatched, Message, RequestContext},
};

const MAX_REQUEST_BYTES: u64 = 4 << 20;
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(20);

/// Accepts connections until it is dropped.
pub struct ControlServer {
    path: PathBuf,
    accepting: JoinHandle<()>,
}

impl ControlServer {
    pub fn listen(
        project: &Project,
        context: RequestContext,
        attach_handler: Option<AttachHandler>,
    ) -> Result<Self, Failure> {
        let path = socket_path(project)?;
        // This process holds the journal, so an existing socket was left by an owner that died.
        fs::remove_file(&path).ok();
        let listener = UnixListener::bind(&path).map_err(file_error(&path))?;
        for port in console_ports(project)? {
            context.engine()?.forbid_port(port);
        }
        let state = Arc::new(ServerState {
            context,
            attach_handler,
        });
        let accepting = tokio::spawn(state.accept_connections(listener));
        Ok(Self { path, accepting })
    }
}

impl Drop for ControlServer {
    fn drop(&mut self) {
        self.accepting.abort();
        fs::remove_file(&self.path).ok();
    }
}

struct ServerState {
    context: RequestContext,
    attach_handler: Option<AttachHandler>,
}

impl ServerState {
    async fn accept_connections(self: Arc<Self>, listener: UnixListener) {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => {
                    let connection = Connection(BufReader::new(stream));
                    tokio::spawn(self.clone().serve_connection(connection));
                }
                Err(_) => tokio::time::sleep(ACCEPT_RETRY_DELAY).await,
            }
        }
    }

    async fn serve_connection(self: Arc<Self>, mut connection: Connection) -> io::Result<()> {
        loop {
            let message: Message = connection.receive(MAX_REQUEST_BYTES).await?;
            match message.dispatch(&self.context).await {
                Dispatched::Answered(answer) => connection.send(&answer).await?,
                Dispatched::Attach(request) => {
                    let checked =
                        request.check(&self.context.launch.lock(), self.attach_handler.as_ref());
                    connection.send(&checked.as_ref().map(|_| ())).await?;
                    if let Ok(handler) = checked {
                        handler.serve(connection.0).await;
                        return Ok(());
                    }
                }
            }
        }
    }
}
