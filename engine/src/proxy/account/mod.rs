//! Which account is at the other end of a connection to a listener.
//!
//! Every local user can connect to a loopback port, and the proxy adds the operator's headers and
//! client certificate to what it forwards. So the system is asked who holds the connecting socket.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;

use std::io;

#[cfg(target_os = "linux")]
use linux::holds_socket;
#[cfg(target_os = "macos")]
use macos::holds_socket;
use tokio::net::TcpStream;

/// A user of this machine, by user id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Account(pub u32);

/// Why a connection is not served.
#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("Only the account that runs Sakshi may use this port.")]
    OtherAccount,
    #[error(
        "Only the account that runs Sakshi may use this port, \
         and the system cannot tell whose connection this is: {0}."
    )]
    LookupFailed(#[from] io::Error),
}

impl Account {
    /// The account that this process runs as.
    pub fn current() -> Self {
        Self(rustix::process::geteuid().as_raw())
    }

    /// Succeeds only if this account holds the other end of an accepted connection.
    pub async fn check_is_peer(self, accepted: &TcpStream) -> Result<(), Refusal> {
        if !holds_socket(self, accepted.peer_addr()?, accepted.local_addr()?).await? {
            return Err(Refusal::OtherAccount);
        }
        // A client can send a request and reset its connection, which frees its port for another
        // socket. The request can still be read, but the socket found above is then not its
        // sender's. A reset connection has no peer address.
        accepted.peer_addr()?;
        Ok(())
    }
}
