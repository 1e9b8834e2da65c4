//! The ports of a project's running consoles, which its browser must never reach.
//!
//! A console registers its port and then tells the running server. A server opens its socket and
//! then reads the registrations. So whichever starts first, the port is forbidden before the agent
//! can act or the operator has the address.

use std::{
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
};

use sakshi_journal::{Failure, Project};

use super::{
    connection::{Connection, file_error, socket_path},
    requests::ForbidPort,
};

/// A file beside the control socket, whose name holds a console's port. It counts only while it is
/// locked, so the file of a killed console is ignored.
pub struct ConsoleRegistration {
    path: PathBuf,
    _lock: File,
}

impl ConsoleRegistration {
    pub async fn register(project: &Project, port: u16) -> Result<Self, Failure> {
        let path = socket_path(project)?.with_extension(format!("console-{port}"));
        let file = File::create(&path).map_err(file_error(&path))?;
        file.lock().map_err(file_error(&path))?;
        let registration = Self { path, _lock: file };
        if let Some(mut connection) = Connection::open(project).await {
            // An owner that refuses has no browser, and one that does not answer has stopped.
            connection.request(ForbidPort { port }).await.ok();
        }
        Ok(registration)
    }
}

impl Drop for ConsoleRegistration {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}

pub(super) fn console_ports(project: &Project) -> Result<Vec<u16>, Failure> {
    let socket = socket_path(project)?;
    let folder = socket.parent().unwrap_or(&socket);
    let files = fs::read_dir(folder).map_err(file_error(folder))?;
    Ok(files
        .flatten()
        .map(|file| file.path())
        .filter(|path| path.file_stem() == socket.file_stem())
        .filter_map(|path| registered_port(&path))
        .collect())
}

fn registered_port(path: &Path) -> Option<u16> {
    let extension = path.extension()?.to_str()?;
    let port = extension.strip_prefix("console-")?.parse().ok()?;
    let file = File::open(path).ok()?;
    let is_locked = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    is_locked.then_some(port)
}
