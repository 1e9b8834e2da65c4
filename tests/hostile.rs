//! Pages that try to exhaust the server, or to get round the proxy.

use std::{
    convert::Infallible,
    io::ErrorKind,
    net::{TcpListener, UdpSocket},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use axum::body::Body;
use bytes::Bytes;

use crate::support::*;

const MOST_KILOBYTES: u64 = 400_000;

/// Opens a page, and starts `script` once the navigation has been answered.
async fn unleash(script: &str) -> (Sakshi, Site) {
    let (sakshi, site) = (Sakshi::start().await, Site::start().await);
    unleash_on(&sakshi, &site, script).await;
    (sakshi, site)
}

async fn unleash_on(sakshi: &Sakshi, site: &Site, script: &str) {
    let gate = Arc::new(tokio::sync::Notify::new());
    let opened = gate.clone();
    site.slow_route("/gate", move |_| opened.clone().notified_owned());
    let script =
        format!("<script>new EventSource('/gate').onerror = async () => {{ {script} }}</script>");
    sakshi.open(&site.page(&script)).await;
    gate.notify_one();
}

/// The server answers, gets rid of the page, goes on working and stops in order, all within its
/// memory.
async fn assert_survives(sakshi: &mut Sakshi, site: &Site) {
    sakshi.call("browser_health", json!({})).await;
    sakshi.call("browser_network_delta", json!({})).await;
    sakshi.call("browser_console_delta", json!({})).await;
    sakshi.call("browser_close_tab", json!({})).await;
    sakshi
        .call(
            "browser_navigate",
            json!({"url": site.page("<h1>Calm</h1>"), "timeout_ms": 60_000}),
        )
        .await;
    assert!(sakshi.snapshot().await.contains("Calm"));
    // Only Linux keeps a process's peak.
    if let Ok(status) =
        std::fs::read_to_string(format!("/proc/{}/status", sakshi.pid().as_raw_nonzero()))
    {
        let peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))
            .unwrap()
            .trim();
        println!(
            "{}: {peak} kB at the peak",
            std::thread::current().name().unwrap_or_default()
        );
        assert!(peak.parse::<u64>().unwrap() < MOST_KILOBYTES, "{peak} kB");
    }
    assert!(sakshi.stop().await.unwrap().success());
    sakshi.assert_ended_cleanly().await;
}

#[tokio::test]
async fn an_endless_console_flood_can_be_left() {
    let (mut sakshi, site) = unleash("for (let n = 0; ; n++) console.log('flood', n)").await;
    let mut cursor = json!(0);
    for _ in 0..10 {
        cursor = eventually("more lines", async || {
            let delta = sakshi
                .call("browser_console_delta", json!({"since_entry_id": cursor}))
                .await;
            (delta["count"] != 0).then(|| delta["latest_entry_id"].clone())
        })
        .await;
    }
    assert_survives(&mut sakshi, &site).await;
}

#[tokio::test]
async fn huge_console_lines_are_recorded_as_cut() {
    let (mut sakshi, site) =
        unleash("console.warn('w'.repeat(2 ** 20 + 7)); console.log('x'.repeat(70e6))").await;
    assert_eq!(
        sakshi.event("cut", |_| true).await["what"],
        "oversized browser message"
    );
    let line = sakshi
        .event("console", |line| line["level"] == "warn")
        .await;
    assert!(
        line["contents"]["text"]
            .as_str()
            .unwrap()
            .ends_with("w [cut: more than 7 bytes were not recorded]")
    );
    assert_survives(&mut sakshi, &site).await;
}

#[tokio::test]
async fn a_request_flood_is_recorded_whole() {
    let (mut sakshi, site) = unleash(
        "for (let n = 0; n < 5; n++) send('/long?' + 'x'.repeat(1e6)).catch(() => {});
         let n = 0; for (let lane = 0; lane < 200; lane++) (async () => { for (;;) await send('/flood?' + n++) })()",
    )
    .await;
    site.route("/flood", |_| "ok");
    eventually("the flood", async || {
        (site.seen("/flood").len() > 500).then_some(())
    })
    .await;
    assert_survives(&mut sakshi, &site).await;
    let recorded = sakshi.log(&["--kind", "request"]).await;
    assert!(
        recorded
            .iter()
            .filter(|request| request["path"] == "/flood")
            .count()
            >= site.seen("/flood").len()
    );
}

#[tokio::test]
async fn endless_dialogs_can_be_answered_and_left() {
    let (mut sakshi, site) = unleash("for (;;) prompt('Again', 'x'.repeat(1e6))").await;
    for _ in 0..5 {
        let open = async || {
            sakshi.call("browser_dialog_status", json!({})).await["dialog"]
                .as_object()
                .map(drop)
        };
        eventually("a dialog", open).await;
        sakshi
            .call("browser_handle_dialog", json!({"action": "dismiss"}))
            .await;
    }
    assert_survives(&mut sakshi, &site).await;
    assert_eq!(
        sakshi.log(&["--kind", "cut"]).await[0]["what"],
        "dialog text"
    );
}

#[tokio::test]
async fn endless_popups_stop_at_the_tab_limit() {
    let (mut sakshi, site) = unleash("setInterval(() => open(), 10)").await;
    sakshi.event("cut", |cut| cut["what"] == "popup").await;
    assert_eq!(
        sakshi.call("browser_get_tabs", json!({})).await["tabs"]
            .as_array()
            .unwrap()
            .len(),
        50
    );
    assert_survives(&mut sakshi, &site).await;
}

#[tokio::test]
async fn a_busy_loop_times_out_and_is_recovered_from() {
    let (mut sakshi, site) =
        unleash("const told = new XMLHttpRequest(); told.open('POST', '/report', false); told.send('busy'); for (;;);")
            .await;
    site.expect(&["busy"]).await;
    sakshi
        .refuses(
            "timeout",
            "browser_click",
            json!({"selector": "body", "timeout_ms": 100}),
        )
        .await;
    assert_eq!(
        sakshi.call("browser_recover", json!({})).await["status"],
        "recovered"
    );
    sakshi.snapshot().await;
    assert_survives(&mut sakshi, &site).await;
}

#[tokio::test]
async fn a_dom_ten_thousand_deep_is_limited_or_crashes_only_its_tab() {
    // Laying out such a tree can overflow the renderer's stack.
    let (mut sakshi, site) = unleash(
        "let inner = document.createElement('button');
         for (let n = 0; n < 1e4; n++) { const outer = document.createElement('div'); outer.role = 'group'; outer.append(inner); inner = outer }
         await send('/report', {method: 'POST', body: 'built'}); document.body.append(inner)",
    )
    .await;
    site.expect(&["built"]).await;
    for arguments in [json!({}), json!({"result_detail": "full"})] {
        let reply = sakshi.attempt("browser_snapshot", arguments).await;
        assert!(
            ["", "browser_crashed", "timeout"].contains(&reply.code.as_str()),
            "{}",
            reply.text
        );
    }
    assert_survives(&mut sakshi, &site).await;
}

#[tokio::test]
async fn an_endless_body_streams_and_ends_as_broken_off() {
    let (mut sakshi, site, sent) = (
        Sakshi::start().await,
        Site::start().await,
        Arc::new(AtomicUsize::new(0)),
    );
    let (counter, piece) = (sent.clone(), Bytes::from(vec![b'x'; 1 << 20]));
    site.route("/endless", move |_| {
        let (counter, piece) = (counter.clone(), piece.clone());
        Body::from_stream(futures_util::stream::repeat_with(move || {
            counter.fetch_add(1, Ordering::Relaxed);
            Ok::<_, Infallible>(piece.clone())
        }))
    });
    unleash_on(
        &sakshi,
        &site,
        "(await send('/endless')).body.pipeTo(new WritableStream())",
    )
    .await;
    // More than the server may hold, a step at a time so that only a stall ends the wait.
    for megabytes in (50..=450).step_by(50) {
        eventually("the body", async || {
            (sent.load(Ordering::Relaxed) >= megabytes).then_some(())
        })
        .await;
    }
    let entry = sakshi.entry("GET", "/endless").await;
    assert_survives(&mut sakshi, &site).await;
    assert_eq!(
        sakshi
            .event("finished", |finished| finished["exchange"] == entry)
            .await["fault"],
        "client_left"
    );
}

#[tokio::test]
async fn a_body_that_expands_to_gigabytes_is_read_as_cut() {
    // After a full flush a deflate block stands alone, so repeating it repeats its megabyte.
    let mut block = Vec::with_capacity(1 << 16);
    let mut deflate = flate2::Compress::new(flate2::Compression::best(), false);
    deflate
        .compress_vec(
            &vec![b' '; 1 << 20],
            &mut block,
            flate2::FlushCompress::Full,
        )
        .unwrap();
    let bomb = Bytes::from(
        [
            &[0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0][..],
            &block.repeat(3000),
        ]
        .concat(),
    );
    let (mut sakshi, site) = (Sakshi::start().await, Site::start().await);
    let url = site.route("/bomb", move |_| {
        (
            [("content-encoding", "gzip"), ("content-type", "text/plain")],
            bomb.clone(),
        )
    });
    unleash_on(
        &sakshi,
        &site,
        "await (await send('/bomb')).body.getReader().read(); report('read')",
    )
    .await;
    site.expect(&["read"]).await;
    through_proxy(&sakshi.proxy().await, &url, "")
        .await
        .unwrap();
    let entry = sakshi.entry("POST", "/bomb").await;
    sakshi
        .call("get_http_entry", json!({"entry_id": entry}))
        .await;
    let body = sakshi
        .call(
            "get_http_entry_body",
            json!({"entry_id": entry, "part": "response", "length": 10}),
        )
        .await;
    assert!(
        body["decoding_stopped"]
            .as_str()
            .unwrap()
            .contains("256 MiB"),
        "{body}"
    );
    assert_survives(&mut sakshi, &site).await;
}

#[tokio::test]
async fn no_side_channel_reaches_a_socket_out_of_scope() {
    let (tcp, udp) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        UdpSocket::bind("127.0.0.1:0").unwrap(),
    );
    let site = Site::start().await;
    let mut sakshi = Sakshi::with(&[SEND, "--scope", &site.at("")]).await;
    let ports = format!(
        "?tcp={}&udp={}",
        tcp.local_addr().unwrap().port(),
        udp.local_addr().unwrap().port()
    );
    sakshi
        .open(&(site.page(include_str!("pages/side-channels.html")) + &ports))
        .await;
    site.expect(&["tried"]).await;
    sakshi
        .event("request", |request| {
            request["path"] == "/prefetch" && request["decision"] == "out_of_scope"
        })
        .await;
    assert_survives(&mut sakshi, &site).await;
    // The browser has gone, so whatever it sent is waiting in these sockets.
    tcp.set_nonblocking(true)
        .and(udp.set_nonblocking(true))
        .unwrap();
    assert_eq!(tcp.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(
        udp.recv(&mut [0; 2000]).unwrap_err().kind(),
        ErrorKind::WouldBlock
    );
}
