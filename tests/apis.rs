//! APIs that have no page: new requests, tokens that the agent never sees, and WebSockets.

use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::{SinkExt, StreamExt};
use tokio_tungstenite::tungstenite::{
    Message,
    handshake::server::{Request, Response},
    protocol::CloseFrame,
};

use crate::support::*;

const TOKEN: &str = "9f41c07be2d85a6613fd0c47b9e2a158";

async fn send(sakshi: &Sakshi, request: Value, profile: Value, keep: Value) -> Value {
    let session = sakshi.call("http_request", request).await["session_id"].take();
    let preview = sakshi
        .call(
            "preview_replay_send",
            json!({"session_id": session, "profile_id": profile}),
        )
        .await;
    let asked = json!({"confirmation_token": preview["confirmation_token"], "keep": keep});
    sakshi.call("send_replay_request", asked).await
}

#[tokio::test]
async fn a_token_is_made_with_basic_credentials_and_used_without_being_seen() {
    let (sakshi, site) = (Sakshi::start().await, Site::start().await);
    let tokens = site.route("/tokens", |_| json_answer(json!({"sha1": TOKEN})));
    let me = site.route("/me", |_| "ok");
    let request = json!({
        "method": "POST",
        "url": tokens,
        "body": "{\"name\":\"test\"}",
        "username_env_var_id": sakshi.set_variable(&["USER"], "ann").await,
        "password_env_var_id": sakshi.set_variable(&["PASS", "--secret"], PASSWORD).await,
    });
    send(
        &sakshi,
        request,
        Value::Null,
        json!({"field": "sha1", "name": "TOKEN"}),
    )
    .await;
    let basic = BASE64_STANDARD.encode(format!("ann:{PASSWORD}"));
    let made = &site.seen("/tokens")[0];
    assert_eq!(
        [made.header("authorization"), made.header("content-type")],
        [&format!("Basic {basic}"), "application/json"]
    );

    let profile =
        json!({"name": "ann's token", "url": me, "headers": {"Authorization": "token {{TOKEN}}"}});
    let profile = sakshi.call("auth_capture_profile", profile).await["profile_id"].take();
    let sent = send(&sakshi, json!({"url": me}), profile, Value::Null).await;
    assert_eq!(sent["sent_as"], "ann's token");
    assert_eq!(
        site.seen("/me")[0].header("authorization"),
        format!("token {TOKEN}")
    );
    let abroad =
        json!({"url": Site::elsewhere(&me), "headers": {"Authorization": "token {{TOKEN}}"}});
    sakshi
        .refuses("secret_not_allowed", "http_request", abroad)
        .await;

    let shown = "c2e7a90d41b6f35877ac10e9d4b2f6a3";
    sakshi
        .open(&site.page(&format!("<p>Your key: <code>{shown}</code>")))
        .await;
    sakshi
        .call("set_env_var", json!({"name": "KEY", "selector": "code"}))
        .await;
    sakshi.snapshot().await;
    send(
        &sakshi,
        json!({"url": me, "headers": {"X-Api-Key": "{{KEY}}"}}),
        Value::Null,
        Value::Null,
    )
    .await;
    assert_eq!(site.seen("/me")[1].header("x-api-key"), shown);
    let transcript = sakshi.transcript.lock();
    assert!(
        [TOKEN, shown, &basic]
            .iter()
            .all(|secret| !transcript.contains(*secret))
    );
}

/// `/open` tells anyone Alice's record, and `/closed` turns others away. Both then echo.
async fn rooms(office: &Office) -> u16 {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let office = office.clone();
    let serve = async move |stream| {
        let mut asked = None;
        #[allow(
            clippy::result_large_err,
            reason = "the library sets the callback's type"
        )]
        let note = |request: &Request, response: Response| {
            asked = Some(Received {
                method: "GET".into(),
                path: request.uri().path().into(),
                query: String::new(),
                headers: request.headers().clone(),
                body: Default::default(),
            });
            Ok(response)
        };
        let mut socket = tokio_tungstenite::accept_hdr_async(stream, note)
            .await
            .ok()?;
        let asked = asked?;
        let user = office.user_of(&asked)?;
        if asked.path == "/closed" && user != "alice" {
            let refusal = CloseFrame {
                code: 4403.into(),
                reason: "not your room".into(),
            };
            return socket.close(Some(refusal)).await.ok();
        }
        socket
            .send(Message::text(record_of("alice").to_string()))
            .await
            .ok()?;
        while let Some(Ok(Message::Text(text))) = socket.next().await {
            socket
                .send(Message::binary(format!("\0\0{user} said {text}")))
                .await
                .ok()?;
        }
        Some(())
    };
    let serve = std::sync::Arc::new(serve);
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let serve = serve.clone();
            tokio::spawn(async move { serve(stream).await });
        }
    });
    port
}

#[tokio::test]
async fn a_socket_is_judged_sent_to_as_another_user_searched_and_waited_for() {
    let (sakshi, office) = (Sakshi::scripting().await, Office::start().await);
    let bob = office.enter(&sakshi).await.bob;
    let port = rooms(&office).await;
    for (path, truth) in [("/closed", "protected"), ("/open", "exposed")] {
        let open = format!(
            "new Promise(done => \
                (window.room = new WebSocket('ws://127.0.0.1:{port}{path}')).onmessage = done)"
        );
        office.run(&sakshi, &open).await;
        let row = sakshi.row("GET", path, &bob).await;
        assert_eq!(row["access"], truth, "{row}");
        let read = sakshi
            .call(
                "get_ws_messages",
                json!({"entry_id": row["ogma_history_id"]}),
            )
            .await;
        assert_eq!(
            read["close"]["code"] == 4403,
            truth == "protected",
            "{read}"
        );
    }
    let asked = json!({"path_contains": "/open", "source": "browser"});
    let entry = sakshi.call("search_http_history", asked).await["entries"][0]["entry_id"].take();
    let sent = sakshi
        .call(
            "send_ws_replay_message",
            json!({"entry_id": entry, "message": "drop 17", "profile_id": bob}),
        )
        .await;
    assert_eq!(
        [&sent["sent_as"], &sent["messages"][1]["text"]],
        ["bob", "bob said drop 17"]
    );

    let awaited = json!({
        "entry_id": entry, "direction": "received", "contains": "drop 18", "wait_ms": 30_000,
    });
    let speak = office.run(
        &sakshi,
        "Promise.resolve(['ping', 'drop 18'].forEach(text => room.send(text)))",
    );
    let (read, ()) = tokio::join!(sakshi.call("get_ws_messages", awaited), speak);
    assert_eq!(column(&read["messages"], "text"), ["alice said drop 18"]);

    let changes = sakshi.call("list_changes", json!({})).await["changes"].take();
    assert_eq!(column(&changes, "message"), ["drop 17", "drop 18"]);
    assert_eq!(column(&changes, "sent_as"), ["bob", "alice"]);
    assert_eq!(changes[0]["browser_action_id"], sent["browser_action_id"]);

    office
        .run(
            &sakshi,
            "Promise.resolve(document.onclick = () => room.send('drop 19'))",
        )
        .await;
    sakshi
        .call(
            "browser_click",
            json!({"x": 5, "y": 5, "hold_writes": true}),
        )
        .await;
    let awaited = json!({"entry_id": entry, "contains": "drop 19", "wait_ms": 30_000});
    let read = sakshi.call("get_ws_messages", awaited).await;
    assert_eq!(
        (&read["messages"], &read["open"]),
        (&json!([]), &json!(false))
    );
}
