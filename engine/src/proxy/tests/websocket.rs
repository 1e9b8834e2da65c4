//! WebSockets, with a real library at both ends and with raw frames.

use futures_util::{SinkExt, StreamExt};
use sakshi_journal::{
    model::{
        Direction::{self, Received, Sent},
        Fault, Opcode,
    },
    *,
};
use tokio_tungstenite::{
    accept_hdr_async, client_async,
    tungstenite::{
        ClientRequestBuilder, Message,
        handshake::server::{Callback, ErrorResponse, Request, Response},
    },
};

use super::{
    certificates::Issuer,
    frame,
    harness::{OK, Origin, RawConnection, Recorded, TestProxy, noise},
};
use crate::proxy::{Limits, WireSettings};

const MASK: Option<[u8; 4]> = Some([1, 2, 3, 4]);
const HANDSHAKE: &str =
    "GET /ws HTTP/1.1\r\nHost: h\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n";

fn messages(recorded: &Recorded) -> Vec<(Direction, Opcode, bool, Vec<u8>)> {
    let message = |event: &Event| match event.kind {
        Kind::Message {
            direction,
            opcode,
            cut,
            ..
        } => Some((
            direction,
            opcode,
            cut,
            std::io::Read::bytes(std::io::BufReader::new(
                recorded.record.content(event).stored(),
            ))
            .map(Result::unwrap)
            .collect(),
        )),
        _ => None,
    };
    recorded.events.iter().filter_map(message).collect()
}

async fn raw_socket(proxy: &TestProxy, origin: &Origin) -> (RawConnection, RawConnection) {
    let mut client = proxy.tunnel(&origin.host_port).await;
    client.send(HANDSHAKE).await;
    let mut server = origin.accept().await;
    assert_eq!(server.head().await, HANDSHAKE);
    let agreed = "Upgrade: websocket\r\nConnection: Upgrade\r\n\
        Sec-WebSocket-Extensions: permessage-deflate; a=1";
    // The first message comes in the handshake's own packet.
    server
        .send(
            [
                format!("HTTP/1.1 101 OK\r\n{agreed}\r\n\r\n").into(),
                frame(0x81, None, b"hi"),
            ]
            .concat(),
        )
        .await;
    assert_eq!(
        client.head().await,
        format!(
            "HTTP/1.1 101 OK\r\n{agreed}\r\nSet-Cookie2: x={}\r\n\r\n",
            proxy.newest()
        )
    );
    assert_eq!(client.bytes(4).await, b"\x81\x02hi");
    (client, server)
}

struct Chat;

impl Callback for Chat {
    fn on_request(
        self,
        request: &Request,
        mut response: Response,
    ) -> Result<Response, ErrorResponse> {
        assert_eq!(request.headers()["cookie"], "a=1");
        response
            .headers_mut()
            .insert("sec-websocket-protocol", "chat".parse().unwrap());
        response
            .headers_mut()
            .insert("set-cookie", "b=2".parse().unwrap());
        Ok(response)
    }
}

#[tokio::test]
async fn a_secure_socket_keeps_its_subprotocol_and_cookies_and_is_recorded_by_direction() {
    let issuer = Issuer::new();
    let origin = Origin::new().await;
    let large = noise(CHUNK_BYTES + 1);
    let proxy = TestProxy::with(issuer.trusted());
    let url = format!("wss://{}/ws?a", origin.host_port);
    let serving = async {
        let stream = origin
            .accept()
            .await
            .secured(&issuer.server(&["h2", "http/1.1"]))
            .await
            .unwrap()
            .0;
        let mut socket = accept_hdr_async(stream, Chat).await.unwrap();
        while let Some(Ok(message)) = socket.next().await {
            if !message.is_close() {
                socket.send(message).await.unwrap();
            }
        }
    };
    let asking = async {
        let request = ClientRequestBuilder::new(url.parse().unwrap()).with_sub_protocol("chat");
        let stream = proxy.secure(&origin.host_port, "http/1.1").await;
        let (mut socket, response) = client_async(request.with_header("Cookie", "a=1"), stream)
            .await
            .unwrap();
        assert_eq!(response.headers()["set-cookie"], "b=2");
        for message in [Message::text("héllo"), Message::binary(large.clone())] {
            socket.send(message.clone()).await.unwrap();
            assert!(socket.next().await.unwrap().unwrap() == message);
        }
        socket.close(None).await.unwrap();
        while let Some(Ok(_)) = socket.next().await {}
    };
    tokio::join!(serving, asking);

    let recorded = proxy.ended().await;
    assert_eq!(
        (
            &recorded.request.url,
            recorded.exchange.status,
            recorded.exchange.fault
        ),
        (&url, Some(101), None)
    );
    let echoed = [
        (Opcode::Text, "héllo".into()),
        (Opcode::Binary, large),
        (Opcode::Close, vec![]),
    ];
    let wanted = echoed.map(|(opcode, content)| {
        [Sent, Received].map(|copier| (copier, opcode, false, content.clone()))
    });
    assert!(messages(&recorded) == wanted.concat());
}

#[tokio::test]
async fn compressed_fragments_pass_unchanged_and_are_durable_before_the_origin_has_them() {
    let proxy = TestProxy::new();
    let origin = Origin::new().await;
    let (mut client, mut server) = raw_socket(&proxy, &origin).await;
    let wire = [
        frame(0x41, MASK, b"\xf2\x48\xcd"),
        frame(0x89, MASK, b"?"),
        frame(0x80, MASK, b"\xc9\xc9\x07\x00"),
    ]
    .concat();
    client.send(&wire).await;
    assert_eq!(server.bytes(wire.len()).await, wire);
    let read = messages(&proxy.read_durable((proxy.newest(), None)));
    assert_eq!(
        read[1..],
        [
            (Sent, Opcode::Ping, false, b"?".into()),
            (Sent, Opcode::Text, false, b"Hello".into())
        ]
    );

    server.send(&frame(0x81, None, b"broken off")[..8]).await;
    drop(server);
    assert_eq!(client.rest().await, b"\x81\x0abroken");
    drop(client);
    let recorded = proxy.ended().await;
    assert_eq!(
        messages(&recorded).pop(),
        Some((Received, Opcode::Text, true, b"broken".into()))
    );
    assert_eq!(
        (recorded.exchange.fault, recorded.code()),
        (Some(Fault::ResponseCut), None)
    );
}

#[tokio::test]
async fn an_upgrade_is_no_tunnel_for_other_bytes() {
    let proxy = TestProxy::new();
    let origin = Origin::new().await;
    let (mut client, mut server) = raw_socket(&proxy, &origin).await;
    client.send("GET /hidden HTTP/1.1\r\n\r\n").await;
    assert_eq!(server.rest().await, b"");
    assert_eq!(proxy.ended().await.exchange.fault, Some(Fault::Malformed));

    let mut client = proxy.client().await;
    client
        .send(format!(
            "GET {}/ HTTP/1.1\r\nHost: h\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n",
            origin.url
        ))
        .await;
    assert_eq!(origin.answer(OK).await, "GET / HTTP/1.1\r\nHost: h\r\n\r\n");
}

#[tokio::test]
async fn a_flood_of_empty_messages_ends_the_socket() {
    let proxy = TestProxy::limited(
        WireSettings::default(),
        Limits {
            stream_bytes: 10_000,
            ..Limits::default()
        },
    );
    let (mut client, _server) = raw_socket(&proxy, &Origin::new().await).await;
    client.send(frame(0x81, MASK, b"").repeat(100)).await;
    assert_eq!(proxy.ended().await.exchange.fault, Some(Fault::TooLarge));
}

#[tokio::test]
async fn a_declined_handshake_is_an_ordinary_response() {
    let proxy = TestProxy::new();
    let origin = Origin::new().await;
    let mut client = proxy.tunnel(&origin.host_port).await;
    client.send(HANDSHAKE).await;
    origin
        .answer("HTTP/1.1 401 No\r\nContent-Length: 2\r\n\r\nno")
        .await;
    assert!(client.message().await.ends_with("no"));
    assert_eq!(proxy.ended().await.exchange.status, Some(401));
}
