//! Finds a socket's owner among the open files of the account's processes. A socket that has been
//! closed is in no process, so it has no owner.

use std::{
    io,
    net::{IpAddr, SocketAddr},
};

use libproc::processes::{ProcFilter, pids_by_type};
use netstat2::{
    AddressFamilyFlags, ProtocolFlags, ProtocolSocketInfo, TcpState, iterate_sockets_info,
};

use super::Account;

/// Whether `account` has a socket open that is connected from `client` to `server`.
pub(super) async fn holds_socket(
    account: Account,
    client: SocketAddr,
    server: SocketAddr,
) -> io::Result<bool> {
    tokio::task::spawn_blocking(move || search_processes(account, client, server)).await?
}

fn search_processes(account: Account, client: SocketAddr, server: SocketAddr) -> io::Result<bool> {
    let processes = pids_by_type(ProcFilter::ByUID { uid: account.0 })?;
    let families = AddressFamilyFlags::IPV4 | AddressFamilyFlags::IPV6;
    let sockets = iterate_sockets_info(families, ProtocolFlags::TCP).map_err(io::Error::other)?;
    Ok(sockets.flatten().any(|socket| {
        let ProtocolSocketInfo::Tcp(tcp) = &socket.protocol_socket_info else {
            return false;
        };
        matches!(
            tcp.state,
            TcpState::Established | TcpState::FinWait1 | TcpState::FinWait2
        ) && is_same(tcp.local_addr, tcp.local_port, client)
            && is_same(tcp.remote_addr, tcp.remote_port, server)
            && socket
                .associated_pids
                .iter()
                .any(|pid| processes.contains(pid))
    }))
}

/// An IPv6 socket that is connected to an IPv4 address has that address in its last four bytes.
fn is_same(ip: IpAddr, port: u16, wanted: SocketAddr) -> bool {
    let same_ip = match (ip, wanted.ip()) {
        (IpAddr::V6(ip), IpAddr::V4(wanted)) => !ip.is_loopback() && ip.to_ipv4() == Some(wanted),
        (ip, wanted) => ip == wanted,
    };
    same_ip && port == wanted.port()
}
