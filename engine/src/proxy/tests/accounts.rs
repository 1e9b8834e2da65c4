//! Whose connections the listeners serve. Only root can connect as another account, so these tests
//! make the proxy take another account for the operator's.

use std::{
    io::Write,
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    time::Duration,
};

use socket2::{Domain, SockRef, Socket, Type};

use super::harness::{OK, Origin, RawConnection, TestProxy, strings};
use crate::proxy::{Listener, Policy, WireSettings, account::Account};

fn run_by_another_account() -> Policy {
    let settings = WireSettings {
        headers: strings(&["X-Key: 4711"]),
        ..WireSettings::default()
    };
    Policy {
        operator: Account(Account::current().0 ^ 1),
        ..Policy::new(&settings).unwrap()
    }
}

fn listen_shared(proxy: &TestProxy) -> Listener {
    let socket = TcpListener::bind("127.0.0.1:0").unwrap();
    proxy.inner.listen_shared(socket).unwrap()
}

#[tokio::test]
async fn another_account_is_told_why_on_every_port_and_nothing_is_forwarded() {
    let proxy = TestProxy::with_policy(run_by_another_account());
    let shared = listen_shared(&proxy);
    let origin = Origin::new().await;
    let get = format!("GET {}/ HTTP/1.1\r\n\r\n", origin.url);
    let upload = "x".repeat(1 << 20);
    let requests = [
        get.repeat(2),
        format!(
            "POST {}/ HTTP/1.1\r\nContent-Length: 1048576\r\n\r\n{upload}",
            origin.url
        ),
        format!("CONNECT {} HTTP/1.1\r\n\r\n{get}", origin.host_port),
    ];
    for port in [proxy.port, shared.port()] {
        for request in &requests {
            let mut client = RawConnection::to(port).await;
            client.send(request).await;
            let answer = client.message().await;
            assert!(answer.starts_with("HTTP/1.1 403"), "{answer}");
            assert!(answer.contains("Only the account that runs Sakshi"));
            assert!(answer.contains("--proxy-any-user"));
            assert!(client.has_ended().await);
        }
    }
    origin.assert_untouched().await;
    assert!(proxy.log.begun.lock().is_empty());
}

#[tokio::test]
async fn sharing_opens_the_shared_listener_and_not_the_browsers() {
    let proxy = TestProxy::with_policy(Policy {
        shared_with_all_users: true,
        ..run_by_another_account()
    });
    let shared = listen_shared(&proxy);
    let origin = Origin::new().await;
    assert!(
        proxy
            .get(&origin.url)
            .await
            .head()
            .await
            .starts_with("HTTP/1.1 403")
    );
    origin.assert_untouched().await;

    let mut client = RawConnection::to(shared.port()).await;
    client
        .send(format!("GET {}/ HTTP/1.1\r\n\r\n", origin.url))
        .await;
    assert!(origin.answer(OK).await.contains("X-Key: 4711"));
    assert!(client.message().await.ends_with("ok"));
}

/// Linux reports a closed socket as root's, so root is among the operators tried.
#[tokio::test]
async fn a_socket_that_was_closed_before_the_check_is_nobodys() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    for linger in [None, Some(Duration::ZERO)] {
        let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (accepted, _) = listener.accept().await.unwrap();
        Account::current().check_is_peer(&accepted).await.unwrap();
        SockRef::from(&client).set_linger(linger).unwrap();
        drop(client);
        for operator in [Account::current(), Account(0)] {
            assert!(operator.check_is_peer(&accepted).await.is_err());
        }
    }
}

/// The test has one thread, so the proxy accepts nothing before the first `await`.
#[tokio::test]
async fn a_reset_connection_is_not_served_when_the_operator_reuses_its_port() {
    let proxy = TestProxy::new();
    let origin = Origin::new().await;
    let proxy_address = SocketAddr::from((Ipv4Addr::LOCALHOST, proxy.port));
    // Bound by hand, so that no other test's connection shares the port.
    let mut first = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    first
        .bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, 0)).into())
        .unwrap();
    first.connect(&proxy_address.into()).unwrap();
    let client_address = first.local_addr().unwrap().as_socket().unwrap();
    let request = format!("GET {}/first HTTP/1.1\r\n\r\n", origin.url);
    first.write_all(request.repeat(2).as_bytes()).unwrap();
    first.set_linger(Some(Duration::ZERO)).unwrap();
    drop(first);

    let second = tokio::net::TcpSocket::new_v4().unwrap();
    second.set_reuseaddr(true).unwrap();
    second.bind(client_address).unwrap();
    let mut second = RawConnection::over(second.connect(proxy_address).await.unwrap());
    second
        .send(format!("GET {}/second HTTP/1.1\r\n\r\n", origin.url))
        .await;
    assert!(origin.answer(OK).await.starts_with("GET /second"));
    assert!(second.message().await.ends_with("ok"));
    assert_eq!(proxy.log.begun.lock().len(), 1);
    origin.assert_untouched().await;
}
