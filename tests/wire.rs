//! The proxy as the browser, other clients and the history tools meet it.

use std::{
    io::Write,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use futures_util::{SinkExt, StreamExt};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
};
use tokio_tungstenite::tungstenite::Message;

use crate::support::{SEND, Sakshi, Site, Value, column, json};

/// An HTTPS origin for `localhost` and `127.0.0.1`, and its certificate in PEM.
async fn tls_origin() -> (u16, String) {
    let made =
        rcgen::generate_simple_self_signed(["localhost".into(), "127.0.0.1".into()]).unwrap();
    let key = rustls::pki_types::PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
    let config = rustls::ServerConfig::builder_with_provider(
        rustls::crypto::aws_lc_rs::default_provider().into(),
    )
    .with_safe_default_protocol_versions()
    .unwrap()
    .with_no_client_auth()
    .with_single_cert(vec![made.cert.der().clone()], key)
    .unwrap();
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let accepting = acceptor.accept(stream);
            tokio::spawn(async move {
                let mut stream = accepting.await.ok()?;
                let _request = stream.read(&mut [0; 8192]).await.ok()?;
                let response = "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\
                    Content-Length: 7\r\nConnection: close\r\n\r\nStaging";
                stream.write_all(response.as_bytes()).await.ok()?;
                stream.shutdown().await.ok()
            });
        }
    });
    (port, made.cert.pem())
}

#[tokio::test]
async fn curl_and_the_browser_reach_an_https_origin_by_name_and_by_address() {
    let mut sakshi = Sakshi::start().await;
    let (port, certificate) = tls_origin().await;
    let urls = ["localhost", "127.0.0.1"].map(|host| format!("https://{host}:{port}/by-{host}"));
    assert!(
        sakshi
            .refuses("upstream_tls", "browser_navigate", json!({"url": urls[0]}))
            .await
            .contains("--insecure-host")
    );
    let refused = sakshi
        .call(
            "get_http_entry",
            json!({"entry_id": sakshi.entry("GET", "/by-").await}),
        )
        .await;
    assert_eq!(
        (&refused["state"], &refused["response"]),
        (&json!("tls"), &Value::Null),
        "a refusal must not look like the origin's answer"
    );

    std::fs::write(sakshi.path("origin.pem"), certificate).unwrap();
    sakshi
        .restart(&[SEND, "--upstream-ca", "origin.pem", "--proxy-port", "0"])
        .await;
    std::fs::write(sakshi.path("ca.pem"), sakshi.must(&["ca"]).await).unwrap();
    let proxy = sakshi.call("browser_health", json!({})).await["proxy"].clone();
    for url in &urls {
        let mut curl = tokio::process::Command::new("curl");
        let output = curl
            .args([
                "-sS",
                "--noproxy",
                "",
                "--proxy",
                proxy.as_str().unwrap(),
                url,
                "--cacert",
            ])
            .arg(sakshi.path("ca.pem"))
            .output()
            .await
            .unwrap();
        assert_eq!(
            output.stdout,
            b"Staging",
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        assert_eq!(sakshi.open(url).await["status"], 200);
    }
    assert_eq!(
        sakshi
            .call(
                "search_http_history",
                json!({"source": "client", "body_contains": "staging"})
            )
            .await["total"],
        2
    );
    let entry = sakshi
        .call(
            "get_http_entry",
            json!({"entry_id": sakshi.entry("GET", "/by-").await}),
        )
        .await;
    assert_eq!(
        [
            &entry["request"]["protocol"],
            &entry["response"]["protocol"],
            &entry["tls"]["verified"]
        ],
        [&json!("HTTP/2"), &json!("HTTP/1.1"), &json!(true)]
    );
}

#[tokio::test]
async fn a_blocked_third_party_is_named_with_the_flag_that_would_allow_it() {
    let mut sakshi = Sakshi::new();
    let site = Site::start().await;
    let outside = Site::start().await;
    let scope = format!("127.0.0.1:{}", site.port);
    let other = format!("127.0.0.1:{}", outside.port);
    sakshi
        .restart(&[
            SEND,
            "--scope",
            &scope,
            "--exclude",
            &site.at("/logout"),
            "--header",
            "X-Test: sakshi",
        ])
        .await;
    let page = site.page(&format!("<img src={}>", outside.at("/logo.png")));
    let blocked = sakshi.open(&page).await["blocked"].clone();
    assert!(
        blocked[0]["next"]
            .as_str()
            .unwrap()
            .contains(&format!("--allow-host {other}")),
        "{blocked}"
    );
    let away = outside.at("/");
    for url in [
        outside.at("/"),
        site.at("/logout"),
        site.route("/away", move |_| axum::response::Redirect::to(&away)),
    ] {
        sakshi
            .refuses("out_of_scope", "browser_navigate", json!({"url": url}))
            .await;
    }
    assert!(outside.seen("").is_empty() && site.seen("/logout").is_empty());
    assert!(
        site.seen("")
            .iter()
            .all(|request| request.header("x-test") == "sakshi")
    );

    sakshi
        .restart(&[
            SEND,
            "--scope",
            &scope,
            "--allow-host",
            &other,
            "--header",
            "X-Test: sakshi",
        ])
        .await;
    sakshi
        .call(
            "browser_navigate",
            json!({"url": page, "wait_for_load": true}),
        )
        .await;
    assert_eq!(outside.seen("/logo.png")[0].header("x-test"), "");
}

#[tokio::test]
async fn history_is_searched_decoded_and_paged_newest_first() {
    let sakshi = Sakshi::start().await;
    let site = Site::start().await;
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(b"caf\xe9 marker").unwrap();
    let packed = packed.finish().unwrap();
    site.route("/item", move |_| {
        (
            [
                ("content-encoding", "gzip"),
                ("content-type", "text/plain; charset=iso-8859-1"),
            ],
            packed.clone(),
        )
    });
    site.route("/binary", |_| vec![0u8, 159, 146, 150]);
    let page = site.page(
        "<script>(async () => {
            for (let n = 0; n < 7; n++) await (await fetch('/item?n=' + n)).text();
            await (await fetch('/binary')).blob();
            report('done');
        })()</script>",
    );
    sakshi.open(&page).await;
    site.expect(&["done"]).await;
    let mut urls = Vec::new();
    let mut cursor = Value::Null;
    loop {
        let page = sakshi
            .call(
                "search_http_history",
                json!({
                    "body_contains": "café",
                    "host": "127.0.0.1",
                    "status": 200,
                    "limit": 3,
                    "cursor": cursor,
                }),
            )
            .await;
        assert_eq!(
            (&page["total"], &page["total_is_partial"]),
            (&json!(7 - urls.len()), &json!(false))
        );
        urls.extend(column(&page["entries"], "url"));
        cursor = page["next_cursor"].clone();
        if cursor.is_null() {
            break;
        }
    }
    assert_eq!(
        urls,
        (0..7)
            .rev()
            .map(|n| site.at(&format!("/item?n={n}")))
            .collect::<Vec<_>>()
    );
    let binary = sakshi
        .call(
            "get_http_entry_body",
            json!({"entry_id": sakshi.entry("GET", "/binary").await}),
        )
        .await;
    assert_eq!(
        (&binary["encoding"], &binary["body"]),
        (&json!("base64"), &json!("AJ+Slg=="))
    );
}

#[tokio::test]
async fn a_pages_web_socket_is_an_entry_with_messages_by_direction() {
    let sakshi = Sakshi::start().await;
    let site = Site::start().await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("ws://{}/chat", listener.local_addr().unwrap());
    tokio::spawn(async move {
        let mut socket = tokio_tungstenite::accept_async(listener.accept().await.unwrap().0)
            .await
            .unwrap();
        socket.next().await;
        socket.send(Message::binary(b"abc".to_vec())).await.unwrap();
        socket.send(Message::text("bye")).await.unwrap();
        socket.next().await;
    });
    let page = site.page(&format!(
        "<script>
            const socket = new WebSocket('{url}');
            socket.onopen = () => socket.send('héllo');
            socket.onmessage = event => event.data == 'bye' && report(event.data);
        </script>"
    ));
    sakshi.open(&page).await;
    site.expect(&["bye"]).await;
    let entry = sakshi
        .call(
            "browser_network_delta",
            json!({"resource_types": ["WebSocket"]}),
        )
        .await["entries"][0]
        .clone();
    assert_eq!(
        (&entry["url"], &entry["status"]),
        (&json!(url), &json!(101))
    );
    let first = sakshi
        .call(
            "get_ws_messages",
            json!({"entry_id": entry["ogma_history_id"], "limit": 2}),
        )
        .await;
    assert_eq!(
        column(&first["messages"], "direction"),
        ["sent", "received"]
    );
    assert_eq!(
        (
            &first["messages"][0]["text"],
            &first["messages"][1]["base64"]
        ),
        (&json!("héllo"), &json!("YWJj"))
    );
    let rest = sakshi
        .call(
            "get_ws_messages",
            json!({"entry_id": entry["ogma_history_id"], "cursor": first["next_cursor"]}),
        )
        .await;
    assert_eq!(column(&rest["messages"], "text"), ["bye"]);
}

/// Chromium sends a request again on each kept connection that closes without an answer.
#[tokio::test]
async fn one_click_is_one_post_when_the_length_is_given_as_a_list() {
    let sakshi = Sakshi::start().await;
    let site = Site::start().await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/pay", listener.local_addr().unwrap());
    let posts = Arc::new(AtomicUsize::new(0));
    let counted = posts.clone();
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            let mut request = [0; 8192];
            let length = stream.read(&mut request).await.unwrap();
            if request[..length].starts_with(b"POST /pay") {
                counted.fetch_add(1, Ordering::SeqCst);
            }
            let response = "HTTP/1.1 200 OK\r\nAccess-Control-Allow-Origin: *\r\n\
                Content-Length: 2, 2\r\n\r\nok";
            stream.write_all(response.as_bytes()).await.unwrap();
        }
    });
    let page = site.page(&format!(
        "<button>Pay</button><script>
            document.querySelector('button').onclick = () => fetch('{url}', {{method: 'POST'}})
                .then(response => response.text())
                .then(report, error => report(String(error)));
        </script>"
    ));
    sakshi.open(&page).await;
    sakshi
        .call("browser_click", json!({"selector": "button"}))
        .await;
    site.expect(&["ok"]).await;
    assert_eq!(posts.load(Ordering::SeqCst), 1);
}
