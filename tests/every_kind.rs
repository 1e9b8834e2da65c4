//! One engagement that records every kind of event.
//!
//! With `SAKSHI_SAMPLE=FILE` it is saved as the sample of a new format, for `formats.rs`.

use std::{collections::BTreeSet, fs, io::Write, os::unix::fs::PermissionsExt};

use futures_util::{SinkExt, StreamExt};
use rustix::process::Signal;
use sakshi_journal::Kind;
use tokio_tungstenite::tungstenite::Message;

use crate::support::*;

const SAMPLE_FILES: [&str; 6] = [
    "project/journal.redb",
    "project/data.key",
    "shredded/journal.redb",
    "checkpoint.txt",
    "trace.json",
    "bundle.zip",
];

/// The kinds in a sample's project, and in its shredded copy.
pub async fn kinds_in_sample(sakshi: &Sakshi) -> BTreeSet<String> {
    let events = [
        sakshi.log(&[]).await,
        sakshi.log(&["--project", "shredded"]).await,
    ]
    .concat();
    events
        .iter()
        .map(|event| event["kind"].as_str().unwrap().into())
        .collect()
}

#[tokio::test]
async fn a_real_engagement_can_record_every_kind_of_event() {
    let mut sakshi = Sakshi::new();
    let bank = Site::bank().await;
    let browser = stammering_browser(&sakshi);
    sakshi
        .restart(&[SEND, "--browser", &browser, "--client", "The bank"])
        .await;
    sakshi.must(&["redact", "--text", "all staff"]).await;
    let trace = sakshi
        .traced(async || {
            log_in_and_resend(&sakshi, &bank).await;
            use_a_busy_page(&sakshi, &bank).await;
        })
        .await;
    sakshi
        .call("browser_trace_export", json!({"trace_id": trace}))
        .await;
    interrupt_the_work(&sakshi, &bank).await;
    take_command(&sakshi, &bank).await;
    sakshi.stop().await;

    sakshi
        .must(&["replay", "--trace", &trace, "--out", "trace.json"])
        .await;
    sakshi
        .must(&["export", "bundle", "--trace", &trace, "--out", "bundle.zip"])
        .await;
    fs::write(
        sakshi.path("checkpoint.txt"),
        sakshi.must(&["checkpoint"]).await,
    )
    .unwrap();
    fs::create_dir(sakshi.path("shredded")).unwrap();
    for file in ["journal.redb", "data.key"] {
        fs::copy(
            sakshi.path("project").join(file),
            sakshi.path("shredded").join(file),
        )
        .unwrap();
    }
    sakshi
        .must(&["shred", "--yes", "--project", "shredded"])
        .await;
    if let Some(out) = std::env::var_os("SAKSHI_SAMPLE") {
        save_sample(&sakshi, fs::File::create(out).unwrap());
    }

    let recorded = kinds_in_sample(&sakshi).await;
    let missing: Vec<_> = Kind::NAMES
        .iter()
        .filter(|kind| !recorded.contains(**kind))
        .collect();
    assert!(missing.is_empty(), "{missing:?}");
}

/// Chromium, with one message that is not of its protocol as soon as a file `stammer` is there.
fn stammering_browser(sakshi: &Sakshi) -> String {
    let chromium = sakshi_engine::find_browser(None).unwrap();
    let path = sakshi.path("browser.sh");
    let script = format!(
        "#!/bin/sh\n(until [ -e '{}' ]; do sleep 0.1; done; printf 'nonsense\\0' >&4) &\n\
         exec '{}' \"$@\"\n",
        sakshi.path("stammer").display(),
        chromium.display()
    );
    fs::write(&path, script).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o700)).unwrap();
    path.display().to_string()
}

async fn log_in_and_resend(sakshi: &Sakshi, bank: &Site) {
    let journey = json!({
        "name": "Admin",
        "login_url": bank.at("/login"),
        "username_env_var_id": sakshi.set_variable(&["USER"], "admin").await,
        "password_env_var_id": sakshi.set_variable(&["PASS", "--secret"], PASSWORD).await,
        "verification": {"selector": "#pay"},
    });
    let journey = sakshi.call("auth_journey_record", journey).await["journey_id"].take();
    sakshi
        .call("auth_journey_ensure", json!({"journey_id": journey}))
        .await;
    sakshi
        .call("browser_context_create", json!({"name": "viewer"}))
        .await;
    sakshi.log_in(bank, "viewer").await;
    let profile = sakshi
        .call("auth_capture_profile", json!({"name": "viewer"}))
        .await["profile_id"]
        .take();
    sakshi.log_in(bank, "admin").await;
    let transfer = sakshi.click("Transfer").await["requests"][0]["ogma_history_id"].take();
    sakshi
        .call("mark_change_undone", json!({"change_ids": [transfer]}))
        .await;
    sakshi.open(&bank.at("/reports")).await;
    let entry = sakshi.entry("GET", "/reports").await;
    let row = sakshi.row("GET", "/reports", &profile).await["ogma_history_id"].take();
    let finding =
        json!({"title": "Reports", "severity": "low", "description": "", "evidence_ids": [row]});
    let finding = sakshi.call("create_finding", finding).await["finding_id"].take();
    sakshi
        .call("retest_finding", json!({"finding_id": finding}))
        .await;
    sakshi
        .must(&[
            "overrule",
            row.as_str().unwrap(),
            "protected",
            "--reason",
            "Meant",
        ])
        .await;
    let session = sakshi.replay_session(&entry).await;
    let token = sakshi
        .call("preview_replay_send", json!({"session_id": session}))
        .await["confirmation_token"]
        .take();
    sakshi
        .call("send_replay_request", json!({"confirmation_token": token}))
        .await;
    let applied = sakshi
        .call(
            "auth_apply_profile",
            json!({"profile_id": profile, "isolated": true}),
        )
        .await;
    sakshi
        .call(
            "browser_context_close",
            json!({"context_id": applied["context_id"]}),
        )
        .await;
}

async fn use_a_busy_page(sakshi: &Sakshi, site: &Site) {
    let chat = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let chat_at = chat.local_addr().unwrap();
    tokio::spawn(async move {
        let mut socket = tokio_tungstenite::accept_async(chat.accept().await.unwrap().0)
            .await
            .unwrap();
        socket.send(Message::text("hello")).await.unwrap();
        socket.next().await;
    });
    site.route("/long", |_| "long text ".repeat(50_000));
    let page = site.page(&format!(
        "<button onclick=\"prompt('Sure?', 'x'.repeat(2e5))\">Ask</button>
        <input type=password aria-label=Phrase>
        <a download=note.txt href='data:,note'>Save</a>
        <script>
            console.warn('busy');
            const chat = new WebSocket('ws://{chat_at}/');
            Promise.allSettled([
                new Promise(done => chat.onmessage = done),
                fetch('/long').then(answer => answer.text()),
                fetch('http://third-party.invalid/'),
            ]).then(() => report('done'));
        </script>"
    ));
    sakshi.open(&page).await;
    site.expect(&["done"]).await;
    sakshi.fill("Phrase", "another-pass-4711").await;
    sakshi.click("Ask").await;
    sakshi
        .call("browser_handle_dialog", json!({"action": "accept"}))
        .await;
    sakshi.click("Save").await;
    sakshi.call("browser_download_wait", json!({})).await;
    sakshi.call("browser_screenshot", json!({})).await;
    let snapshot = sakshi
        .attempt("browser_snapshot", json!({}))
        .await
        .result
        .meta
        .unwrap()["snapshot_id"]
        .clone();
    sakshi
        .call(
            "browser_snapshot_save",
            json!({"snapshot_id": snapshot, "name": "busy"}),
        )
        .await;
    let trace = sakshi.log(&["--kind", "trace_started"]).await[0]["id"].clone();
    sakshi
        .call(
            "browser_trace_note",
            json!({"trace_id": trace, "note": "Seen"}),
        )
        .await;
}

async fn interrupt_the_work(sakshi: &Sakshi, site: &Site) {
    sakshi
        .refuses("invalid_argument", "browser_navigate", json!({"url": 7}))
        .await;
    let coded = json!({
        "totp_env_var_id": sakshi.set_variable(&["SEED", "--secret"], "GEZDGNBVGY3TQOJQ").await,
        "steps": [{"type": "navigate"}, {"type": "fill_totp"}],
        "verification": {"selector": "input"},
    });
    let journey = sakshi.journey(&site.page("<input name=otp>"), coded).await;
    sakshi.call("browser_context_create", json!({})).await;
    sakshi.call("auth_journey_ensure", journey).await;
    let takeover = sakshi
        .call("browser_human_takeover_start", json!({"reason": "A code"}))
        .await["takeover_id"]
        .take();
    sakshi
        .call(
            "browser_human_takeover_complete",
            json!({"takeover_id": takeover}),
        )
        .await;
    fs::write(sakshi.path("stammer"), "").unwrap();
    sakshi.event("unparsed", |_| true).await;
    sakshi
        .open(&site.page("<a href=mailto:ann@shop.example>Write</a>"))
        .await;
    sakshi.click("Write").await;
    sakshi.signal_browser(Signal::STOP).await;
    sakshi.event("browser_frozen", |_| true).await;
    sakshi.signal_browser(Signal::CONT).await;
    sakshi
        .call_in_flight(site)
        .await
        .cancel(None)
        .await
        .unwrap();
    sakshi.event("cancelled", |_| true).await;
    sakshi
        .kill_browser_processes(|line| line.contains("--type=renderer"))
        .await;
    sakshi.event("tab_crashed", |_| true).await;
}

async fn take_command(sakshi: &Sakshi, site: &Site) {
    let terms =
        "approve_writes = ['127.0.0.1/pay']\nwindow = ['2020-01-01T00:00Z/2200-01-01T00:00Z']";
    fs::write(sakshi.path("project/sakshi.toml"), terms).unwrap();
    sakshi.must(&["reload"]).await;
    let (proxy, url) = (sakshi.proxy().await, site.at("/pay"));
    _ = tokio::join!(
        through_proxy(&proxy, &url, "sum=9"),
        sakshi.answer_write("deny")
    );
    sakshi.must(&["pause", "--reason", "Lunch"]).await;
    sakshi.must(&["resume"]).await;
    sakshi.must(&["stop"]).await;
}

fn save_sample(sakshi: &Sakshi, out: fs::File) {
    let mut archive = zip::ZipWriter::new(out);
    for name in SAMPLE_FILES {
        archive
            .start_file(name, zip::write::SimpleFileOptions::default())
            .unwrap();
        archive
            .write_all(&fs::read(sakshi.path(name)).unwrap())
            .unwrap();
    }
    archive.finish().unwrap();
}
