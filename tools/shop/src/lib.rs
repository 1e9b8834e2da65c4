//! A sample shop for an agent to test, with one flaw on purpose: [`CUSTOMERS`] checks that the
//! visitor is signed in, and forgets to check their role. It listens on loopback, and keeps
//! nothing.

mod pages;
mod routes;
mod sessions;

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
};

use tokio::{net::TcpListener, task::JoinHandle};

/// For the admin alone, and checked.
pub const TAKINGS: &str = "/office/takings";
/// For the admin alone, but not checked.
pub const CUSTOMERS: &str = "/office/customers";

/// Every page loads a script from this name, which stands for a third party.
pub const THIRD_PARTY: &str = "analytics.localhost";

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Login {
    pub user: &'static str,
    pub password: &'static str,
}

/// The passwords are fixed, so that a trace can be rerun against a later start of the shop.
pub const ADMIN: Login = Login {
    user: "admin",
    password: "quill-4417-indigo",
};
pub const CLERK: Login = Login {
    user: "clerk",
    password: "ledger-9023-ochre",
};

/// The shop serves until this is dropped.
pub struct Shop {
    address: SocketAddr,
    serving: JoinHandle<io::Result<()>>,
}

impl Shop {
    /// Port 0 takes any free one.
    pub async fn open(port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        let address = listener.local_addr()?;
        let serving =
            tokio::spawn(axum::serve(listener, routes::all(address.port())).into_future());
        Ok(Self { address, serving })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }
}

impl Drop for Shop {
    fn drop(&mut self) {
        self.serving.abort();
    }
}
