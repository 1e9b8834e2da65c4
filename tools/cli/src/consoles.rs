//! The ports of a project's running consoles, which its browser must never reach.
//!
//! A console leaves its notice and then tells the running server; a server listens and then reads
//! the notices. So whichever starts first, the port is forbidden before the agent can act or the
//! operator has the address.

use std::{
    fs::{self, File, TryLockError},
    path::PathBuf,
};

use crate::{
    owner::{Link, Request, socket_path},
    problem::{Problem, Result},
    site::Site,
};

/// A file beside the owner's socket. It counts only while it is locked, so a killed console's is
/// void.
pub struct Notice {
    path: PathBuf,
    _lock: File,
}

impl Notice {
    pub async fn give(site: &Site, port: u16) -> Result<Self> {
        let path = socket_path(site)?.with_extension(format!("console-{port}"));
        let lock = File::create(&path)
            .and_then(|file| file.lock().map(|()| file))
            .map_err(Problem::at(&path))?;
        let notice = Self { path, _lock: lock };
        if let Some(mut link) = Link::open(site).await {
            // An owner that refuses has no browser, and one that does not answer has stopped.
            link.ask::<()>(&Request::ForbidPort { port }).await.ok();
        }
        Ok(notice)
    }
}

impl Drop for Notice {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}

pub fn ports(site: &Site) -> Result<Vec<u16>> {
    let socket = socket_path(site)?;
    let folder = socket.parent().unwrap_or(&socket);
    let port_of = |path: PathBuf| {
        let port = path
            .extension()?
            .to_str()?
            .strip_prefix("console-")?
            .parse()
            .ok()?;
        let file = (path.file_stem() == socket.file_stem())
            .then(|| File::open(&path))?
            .ok()?;
        matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)).then_some(port)
    };
    Ok(fs::read_dir(folder)
        .map_err(Problem::at(folder))?
        .flatten()
        .filter_map(|file| port_of(file.path()))
        .collect())
}
