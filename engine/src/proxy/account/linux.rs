//! Finds a socket's owner with the kernel's `sock_diag`, which takes one lookup in a hash table.

use std::{
    fs, io,
    net::{IpAddr, SocketAddr},
};

use netlink_packet_core::{NLM_F_REQUEST, NetlinkHeader, NetlinkMessage, NetlinkPayload};
use netlink_packet_sock_diag::{
    SockDiagMessage,
    constants::{AF_INET, AF_INET6, IPPROTO_TCP, TCP_ESTABLISHED, TCP_FIN_WAIT1, TCP_FIN_WAIT2},
    inet::{ExtensionFlags, InetRequest, SocketId, StateFlags},
};
use netlink_sys::{Socket, protocols::NETLINK_SOCK_DIAG};

use super::Account;

/// Tells the kernel to find the socket by its addresses alone (`INET_DIAG_NOCOOKIE`).
const NO_COOKIE: [u8; 8] = [0xff; 8];

/// What the kernel says about a TCP socket.
#[derive(Debug, PartialEq)]
struct SocketStatus {
    state: u8,
    uid: u32,
    inode: u64,
}

impl SocketStatus {
    /// A socket that its process has closed lingers with no inode, and is often reported as root's.
    /// And where no connection has the addresses, `sock_diag` reports a listener on that port.
    fn owner(&self) -> Option<Account> {
        let connected = matches!(self.state, TCP_ESTABLISHED | TCP_FIN_WAIT1 | TCP_FIN_WAIT2);
        (connected && self.inode != 0).then_some(Account(self.uid))
    }
}

/// Whether `account` has a socket open that is connected from `client` to `server`.
pub(super) async fn holds_socket(
    account: Account,
    client: SocketAddr,
    server: SocketAddr,
) -> io::Result<bool> {
    let status = match ask_sock_diag(client, server) {
        Ok(status) => Some(status),
        // Some kernels and sandboxes have no `sock_diag`, and the error can be the same as for a
        // missing socket.
        Err(_) => tokio::task::spawn_blocking(move || search_proc(client, server)).await??,
    };
    Ok(status.and_then(|status| status.owner()) == Some(account))
}

fn ask_sock_diag(client: SocketAddr, server: SocketAddr) -> io::Result<SocketStatus> {
    let query = InetRequest {
        family: if client.is_ipv4() { AF_INET } else { AF_INET6 },
        protocol: IPPROTO_TCP,
        extensions: ExtensionFlags::empty(),
        states: StateFlags::all(),
        socket_id: SocketId {
            source_address: client.ip(),
            source_port: client.port(),
            destination_address: server.ip(),
            destination_port: server.port(),
            interface_id: 0,
            cookie: NO_COOKIE,
        },
    };
    let mut header = NetlinkHeader::default();
    header.flags = NLM_F_REQUEST;
    let mut request = NetlinkMessage::new(header, SockDiagMessage::InetRequest(query).into());
    request.finalize();
    let mut bytes = vec![0; request.buffer_len()];
    request.serialize(&mut bytes);

    // The kernel queues its reply before `send` returns, so nothing here waits.
    let socket = Socket::new(NETLINK_SOCK_DIAG)?;
    socket.set_non_blocking(true)?;
    socket.send(&bytes, 0)?;
    let (bytes, _) = socket.recv_from_full()?;
    let reply = NetlinkMessage::deserialize(&bytes).map_err(io::Error::other)?;
    match reply.payload {
        NetlinkPayload::InnerMessage(SockDiagMessage::InetResponse(found)) => Ok(SocketStatus {
            state: found.header.state,
            uid: found.header.uid,
            inode: found.header.inode.into(),
        }),
        NetlinkPayload::Error(error) => Err(error.to_io()),
        _ => Err(io::ErrorKind::InvalidData.into()),
    }
}

/// Reads the tables of all TCP sockets, which takes milliseconds.
fn search_proc(client: SocketAddr, server: SocketAddr) -> io::Result<Option<SocketStatus>> {
    let ipv4 = fs::read_to_string("/proc/net/tcp")?;
    // A kernel without IPv6 has no such table.
    let ipv6 = fs::read_to_string("/proc/net/tcp6").unwrap_or_default();
    Ok(ipv4.lines().chain(ipv6.lines()).find_map(|line| {
        let columns: Vec<_> = line.split_whitespace().collect();
        let [_, local, remote, state, _, _, _, uid, _, inode, ..] = columns[..] else {
            return None;
        };
        if parse_proc_address(local)? != client || parse_proc_address(remote)? != server {
            return None;
        }
        Some(SocketStatus {
            state: u8::from_str_radix(state, 16).ok()?,
            uid: uid.parse().ok()?,
            inode: inode.parse().ok()?,
        })
    }))
}

/// Reads `0100007F:1F90`. The address is in 32-bit words, each in this machine's byte order.
fn parse_proc_address(text: &str) -> Option<SocketAddr> {
    let (address, port) = text.split_once(':')?;
    let mut bytes = hex::decode(address).ok()?;
    for word in bytes.as_chunks_mut().0 {
        *word = u32::from_be_bytes(*word).to_ne_bytes();
    }
    let ip = match <[u8; 4]>::try_from(&bytes[..]) {
        Ok(ipv4) => IpAddr::from(ipv4),
        Err(_) => IpAddr::from(<[u8; 16]>::try_from(bytes).ok()?).to_canonical(),
    };
    Some(SocketAddr::new(ip, u16::from_str_radix(port, 16).ok()?))
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn both_lookups_find_the_owner_of_an_open_socket_and_none_for_a_closed_one() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = listener.local_addr().unwrap();
        let mut sockets = vec![TcpStream::connect(server).unwrap()];
        // Java connects to IPv4 addresses from an IPv6 socket. Not every machine has IPv6.
        sockets.extend(TcpStream::connect(("::ffff:127.0.0.1", server.port())));
        for socket in sockets {
            let (_accepted, client) = listener.accept().unwrap();
            let owners = || {
                [
                    ask_sock_diag(client, server).ok(),
                    search_proc(client, server).unwrap(),
                ]
                .map(|status| status?.owner())
            };
            assert_eq!(owners(), [Some(Account::current()); 2]);
            drop(socket);
            assert_eq!(owners(), [None; 2]);
        }
    }

    #[tokio::test]
    async fn a_listener_on_the_clients_port_does_not_count() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        assert!(
            !holds_socket(Account::current(), address, address)
                .await
                .unwrap()
        );
    }
}
