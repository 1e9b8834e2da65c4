//! `sakshi export har`, `sakshi export bundle`, and verifying a bundle.

use std::{
    collections::BTreeMap,
    io::{Read, Write},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::{SinkExt, StreamExt};
use tokio::net::TcpListener;
use tokio_tungstenite::tungstenite::Message;

use crate::support::*;

async fn har(sakshi: &Sakshi, words: &[&str]) -> String {
    sakshi
        .must(&[&["export", "har", "--out", "traffic.har"], words].concat())
        .await;
    std::fs::read_to_string(sakshi.path("traffic.har")).unwrap()
}

fn entry(har: &str, url_end: &str) -> Value {
    let mut har: Value = serde_json::from_str(har).unwrap();
    let mut entries = har["log"]["entries"].as_array_mut().unwrap().drain(..);
    entries
        .rfind(|entry| entry["request"]["url"].as_str().unwrap().ends_with(url_end))
        .expect(url_end)
}

fn decoded(text: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(text.as_str().unwrap()).unwrap()
}

fn unzip(sakshi: &Sakshi, name: &str) -> BTreeMap<String, String> {
    let mut zip = zip::ZipArchive::new(std::fs::File::open(sakshi.path(name)).unwrap()).unwrap();
    let count = zip.len();
    let read = |index| {
        let mut file = zip.by_index(index).unwrap();
        let mut text = String::new();
        file.read_to_string(&mut text).unwrap();
        (file.name().unwrap().into_owned(), text)
    };
    (0..count).map(read).collect()
}

#[tokio::test]
async fn a_har_holds_every_kind_of_body_and_ending() {
    let sakshi = Sakshi::start().await;
    let site = Site::start().await;
    // Both are longer than a stored chunk, so groups of base64 and characters straddle its end.
    let noise = Vec::from_iter((0..1_200_001u32).map(|n| (n % 251) as u8));
    let prose = "é€ \"x\"\n".repeat(120_000);
    let served = noise.clone();
    let mut zipped = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    zipped.write_all(prose.as_bytes()).unwrap();
    let zipped = zipped.finish().unwrap();
    site.route("/noise", move |_| served.clone());
    site.route("/prose", move |_| {
        (
            [("content-encoding", "gzip"), ("content-type", "text/plain")],
            zipped.clone(),
        )
    });
    site.slow_route("/never", |_| std::future::pending::<()>());
    let chat = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let chat_at = chat.local_addr().unwrap();
    let closed_at = closed.local_addr().unwrap();
    tokio::spawn(async move {
        let mut socket = tokio_tungstenite::accept_async(chat.accept().await.unwrap().0)
            .await
            .unwrap();
        socket.next().await;
        socket.send(Message::binary(vec![0, 255])).await.unwrap();
        socket.next().await;
    });
    let script = format!(
        "fetch('/never');const s=new WebSocket('ws://{chat_at}/chat');s.onopen=()=>s.send('héllo');\
         Promise.allSettled([new Promise(done=>s.onmessage=done),\
         fetch('/prose?q=a+b').then(r=>r.text()),\
         fetch('/noise',{{method:'PUT',body:new Uint8Array([0,200,7])}}).then(r=>r.blob()),\
         fetch('http://{closed_at}/closed'),fetch('http://third-party.invalid/pixel')])\
         .then(()=>report('done'))"
    );
    let opened = sakshi
        .open(&site.page(&format!("<script>{script}</script>")))
        .await;
    site.expect(&["done"]).await;
    eventually("the hanging request", async || site.seen("/never").pop()).await;

    let har = har(&sakshi, &[]).await;
    let put = entry(&har, "/noise");
    assert_eq!(
        decoded(&put["request"]["postData"]["text"]),
        site.seen("/noise")[0].body
    );
    assert_eq!(put["response"]["content"]["encoding"], "base64");
    assert!(decoded(&put["response"]["content"]["text"]) == noise);
    assert_eq!(put["_action"], opened["browser_action_id"]);
    let get = entry(&har, "/prose?q=a+b");
    assert!(
        get["response"]["content"]["text"] == prose
            && get["response"]["content"]["size"] == prose.len()
    );
    assert_eq!(
        get["request"]["queryString"],
        json!([{"name": "q", "value": "a b"}])
    );
    let messages = &entry(&har, "/chat")["_webSocketMessages"];
    assert_eq!(column(messages, "type"), ["send", "receive"]);
    assert_eq!(column(messages, "data"), ["héllo", "AP8="]);
    for (url_end, state) in [
        ("/never", "open"),
        ("/closed", "connect"),
        ("/pixel", "blocked"),
    ] {
        let unanswered = entry(&har, url_end);
        assert_eq!(
            (&unanswered["_state"], &unanswered["response"]["status"]),
            (&json!(state), &json!(0))
        );
        assert_eq!(
            unanswered["response"]["_error"].is_string(),
            state != "open"
        );
    }
}

#[tokio::test]
async fn a_har_shows_cookies_only_on_request_and_passwords_never() {
    let sakshi = Sakshi::start().await;
    let bank = Site::bank().await;
    sakshi.log_in(&bank, "admin").await;
    let session = bank.sessions.lock().keys().next().unwrap().clone();
    let masked = har(&sakshi, &[]).await;
    let revealed = har(&sakshi, &["--reveal-credentials"]).await;
    assert!(!masked.contains(&session));
    assert_eq!(
        entry(&revealed, "/dashboard")["request"]["cookies"],
        json!([{"name": "session", "value": session}])
    );
    for har in [masked, revealed] {
        assert_eq!(
            entry(&har, "/login")["request"]["postData"]["text"],
            format!("email=admin&pw={}", sakshi_projections::MASK)
        );
    }
    assert_eq!(
        column(
            &sakshi.log(&["--kind", "exported"]).await.into(),
            "revealed"
        ),
        [false, true]
    );
}

#[tokio::test]
async fn a_bundle_holds_its_trace_alone_is_rebuilt_exactly_and_verifies_anywhere() {
    let mut sakshi = Sakshi::start().await;
    let bank = Site::bank().await;
    sakshi
        .open(&bank.route("/earlier-work", |_| html("Another client")))
        .await;
    let trace = sakshi
        .traced(async || {
            _ = (
                sakshi.log_in(&bank, "admin").await,
                sakshi.click("Transfer").await,
            )
        })
        .await;
    sakshi
        .open(&bank.route("/later-work", |_| html("Another client")))
        .await;
    sakshi
        .must(&["export", "bundle", "--trace", &trace, "--out", "live.zip"])
        .await;
    std::fs::write(sakshi.path("kept"), sakshi.must(&["checkpoint"]).await).unwrap();
    sakshi.open(&bank.at("/reports")).await;
    sakshi.stop().await;

    let files = unzip(&sakshi, "live.zip");
    assert_eq!(
        Vec::from_iter(files.keys()),
        ["manifest.json", "report.html", "trace.json", "traffic.har"]
    );
    let session = bank.sessions.lock().keys().next().unwrap().clone();
    for (name, text) in &files {
        assert_eq!(
            text.contains("/transfer"),
            name != "manifest.json",
            "{name}"
        );
        for stranger in [
            "earlier-work",
            "later-work",
            "Another client",
            "t0p",
            &session,
        ] {
            assert!(!text.contains(stranger), "{name} holds {stranger}");
        }
    }
    let manifest: Value = serde_json::from_str(&files["manifest.json"]).unwrap();
    let position = manifest["position"].to_string();
    let signer = manifest["signer"].as_str().unwrap();
    sakshi
        .must(&[
            "export",
            "bundle",
            "--trace",
            &trace,
            "--position",
            &position,
            "--out",
            "again.zip",
        ])
        .await;
    assert!(
        std::fs::read(sakshi.path("again.zip")).unwrap()
            == std::fs::read(sakshi.path("live.zip")).unwrap()
    );
    sakshi
        .fails(
            2,
            &[
                "export",
                "bundle",
                "--trace",
                &trace,
                "--position",
                "3",
                "--out",
                "x",
            ],
        )
        .await;
    sakshi
        .fails(2, &["export", "har", "--out", "project/journal.redb"])
        .await;
    sakshi
        .fails(2, &["report", "--out", "project/data.key"])
        .await;
    sakshi
        .fails(
            1,
            &[
                "export", "bundle", "--trace", "trace_1", "--out", "live.zip",
            ],
        )
        .await;

    for folder in ["project", "home"] {
        std::fs::remove_dir_all(sakshi.path(folder)).unwrap();
    }
    for named in [
        &[][..],
        &[
            "--signer",
            &sakshi_journal::Signer::disposable().key().to_string(),
        ],
    ] {
        let (status, said) = sakshi
            .outcome(&[&["verify", "live.zip"], named].concat())
            .await;
        assert!(
            status == 3 && said.contains(&format!("the word of whoever holds {signer}")),
            "{said}"
        );
    }
    let checked = sakshi
        .must(&["verify", "live.zip", "--signer", signer, "--expect", "kept"])
        .await;
    assert!(checked.contains("The kept checkpoint has the same signer"));
    assert!(!sakshi.path("project").exists() && !sakshi.path("home").exists());

    let mut forged = zip::ZipWriter::new(std::fs::File::create(sakshi.path("forged.zip")).unwrap());
    for (name, text) in &files {
        forged
            .start_file(name, zip::write::SimpleFileOptions::DEFAULT)
            .unwrap();
        forged
            .write_all(
                text.replace("\"statusText\":\"OK\"", "\"statusText\":\"No\"")
                    .as_bytes(),
            )
            .unwrap();
    }
    forged.finish().unwrap();
    for (words, cause) in [
        (&["verify", "forged.zip"][..], "traffic.har was changed"),
        (&["verify", "kept"], "not a ZIP file"),
    ] {
        let (status, said) = sakshi.outcome(words).await;
        assert!(status == 1 && said.contains(cause), "{said}");
    }
}

#[tokio::test]
async fn a_bundle_of_the_whole_project_has_the_notes_of_every_trace() {
    let sakshi = Sakshi::with(&[]).await;
    for note in ["first", "second"] {
        let trace = sakshi.call("browser_trace_start", json!({})).await["trace_id"].take();
        sakshi
            .call(
                "browser_trace_note",
                json!({"trace_id": trace, "note": note}),
            )
            .await;
    }
    sakshi.must(&["export", "bundle", "--out", "all.zip"]).await;
    let document: Value = serde_json::from_str(&unzip(&sakshi, "all.zip")["trace.json"]).unwrap();
    assert_eq!(column(&document["notes"], "note"), ["first", "second"]);
    assert!(
        sakshi
            .must(&["verify", "all.zip"])
            .await
            .starts_with("Bundle of the whole project: events 1 to")
    );
}
