//! What the report tells a client, held against what the servers know.

use std::{fs, sync::Arc};

use axum::{http::StatusCode, response::IntoResponse};
use parking_lot::Mutex;
use rustix::process::Signal;

use crate::support::*;

#[tokio::test]
async fn the_list_of_changes_is_the_servers_own() {
    let sakshi = Sakshi::scripting().await;
    let office = Office::start().await;
    let applied = Arc::<Mutex<Vec<String>>>::default();
    for (path, status) in [
        ("/notes", 201),
        ("/notes/7", 204),
        ("/vault", 403),
        ("/broken", 422),
    ] {
        let applied = applied.clone();
        office.route(path, move |request, user| {
            if status < 300 {
                applied
                    .lock()
                    .push(format!("{user} {} {}", request.method, request.path));
            }
            StatusCode::from_u16(status).unwrap().into_response()
        });
    }
    let (socket, deleted) = Site::socket(|_| "done".into()).await;
    office.enter(&sakshi).await;
    for (method, path) in [
        ("POST", "/notes"),
        ("PUT", "/vault"),
        ("POST", "/broken"),
        ("DELETE", "/notes/7"),
    ] {
        office
            .run(&sakshi, &format!("fetch('{path}', {{method: '{method}'}})"))
            .await;
    }
    let opening =
        format!("new Promise(open => (window.chat = new WebSocket('{socket}')).onopen = open)");
    office.run(&sakshi, &opening).await;
    for id in [4, 5] {
        let delete = format!(
            "new Promise(done => {{ chat.onmessage = done; chat.send('{{\"delete\":{id}}}') }})"
        );
        office.run(&sakshi, &delete).await;
    }

    let reader = Sakshi::reader_of(sakshi.report(&[]).await).await;
    let users = reader.texts_of("#changes td:nth-child(3)").await;
    let requests = reader.texts_of("#changes td:nth-child(4) code").await;
    let listed: Vec<_> = users
        .iter()
        .zip(&requests)
        .map(|(user, request)| format!("{user} {}", request.replace(&office.site.at(""), "")))
        .collect();
    assert_eq!(listed[..2], applied.lock()[..]);
    assert_eq!(listed[2..], vec![format!("alice WS {socket}"); 2]);
    let messages = reader.texts_of("#changes td:nth-child(4) .remark").await;
    assert_eq!(messages, deleted.lock()[..]);
    assert!(
        reader
            .texts_of("#figures a")
            .await
            .contains(&"4 Changes".into())
    );
    let hosts = reader.sees("tested", "4 socket messages").await;
    let sent = format!("{} requests", office.site.seen("").len());
    assert!(hosts.contains(&sent), "{sent} is not in {hosts}");
}

#[tokio::test]
async fn a_finding_comes_with_its_whole_proof_its_steps_and_its_retests() {
    let sakshi = Sakshi::scripting().await;
    let office = Office::start().await;
    let bob = office.enter(&sakshi).await.bob;
    let (finding, proof) = office.find_leak(&sakshi, "/records/1", &bob).await;
    sakshi
        .call("retest_finding", json!({"finding_id": finding}))
        .await;
    let settings =
        "\u{feff}client = 'Acme'\r\nauthorisation = 'Order 7'\r\nsummary = 'ملخص الاختبار'\r\n";
    fs::write(sakshi.path("project/sakshi.toml"), settings).unwrap();

    let reader = Sakshi::reader_of(sakshi.report(&["--tester", "Red team"]).await).await;
    let summary = reader.sees("summary", "1 finding: 1 high").await;
    for told in [
        "Acme",
        "Red team",
        "Order 7",
        "1 exposed",
        "At their last retest: 1 open",
    ] {
        assert!(summary.contains(told), "{told} is not in {summary}");
    }
    let direction = "getComputedStyle(document.querySelector('#summary .lead')).direction";
    assert_eq!(reader.evaluate(direction).await, "rtl");
    let steps = reader.texts_of("#findings ol li").await;
    assert!(
        steps[0] == "Log in as alice." && steps[3].contains("credentials of bob"),
        "{steps:?}"
    );
    assert!(
        reader
            .sees("access", "exposed")
            .await
            .contains("/records/1")
    );
    assert!(reader.sees("coverage", "/teams").await.contains("/about"));

    reader.click_on("#findings a.whole").await;
    let detail = reader.sees("detail", proof.as_str().unwrap()).await;
    assert_eq!(detail.matches("Nothing of note.").count(), 200);
    assert!(
        reader
            .texts_of("#detail pre mark")
            .await
            .contains(&"81250".into())
    );
    reader
        .type_into("search", "as:bob /records/1 is:request")
        .await;
    let as_bob = office
        .senders("GET", "/records/1")
        .iter()
        .filter(|user| *user == "bob")
        .count();
    reader.sees("count", &format!("{as_bob} rows")).await;

    sakshi
        .must(&["export", "markdown", "--out", "report.md"])
        .await;
    let markdown = fs::read_to_string(sakshi.path("report.md")).unwrap();
    for told in [
        "**Client:** Acme",
        "**Tester:** Red team",
        r"### Bob reads \<Alice's\> \[pay\]",
        "81250",
        "curl -i",
    ] {
        assert!(markdown.contains(told), "{told} is not in {markdown}");
    }
}

#[tokio::test]
async fn a_findings_curl_line_sends_the_recorded_bytes_and_runs_nothing() {
    let sakshi = Sakshi::start().await;
    let site = Site::start().await;
    let url = site.route("/edit", |_| "ok") + "?a=$(touch%20ran)&b=[1-3]{x,y}'";
    let mut evidence = Vec::new();
    for body in [
        "@/etc/hostname",
        "it's `touch ran` !! $HOME \\n",
        "one\r\ntwo\u{1b}[2J\n",
    ] {
        let headers = json!({"X-Note": "\"; touch ran; '"});
        let request = json!({"method": "PUT", "url": url, "headers": headers, "body": body});
        let session = sakshi.call("http_request", request).await["session_id"].take();
        let token = sakshi
            .call("preview_replay_send", json!({"session_id": session}))
            .await["confirmation_token"]
            .take();
        sakshi
            .call("send_replay_request", json!({"confirmation_token": token}))
            .await;
        evidence.push(sakshi.entry("PUT", "/edit").await);
    }
    let finding =
        json!({"title": "Edits", "severity": "low", "description": "", "evidence_ids": evidence});
    sakshi.call("create_finding", finding).await;
    sakshi
        .must(&["export", "markdown", "--out", "report.md"])
        .await;

    let markdown = fs::read_to_string(sakshi.path("report.md")).unwrap();
    for line in markdown.lines().filter(|line| line.contains("curl -i")) {
        let mut shell = tokio::process::Command::new("sh");
        shell
            .args(["-c", line])
            .env("no_proxy", "*")
            .current_dir(sakshi.path(""));
        assert!(shell.output().await.unwrap().status.success(), "{line}");
    }
    let received = site.seen("/edit").into_iter();
    let received: Vec<_> = received
        .map(|one| {
            (
                one.header("x-note").to_owned(),
                one.method,
                one.query,
                one.body,
            )
        })
        .collect();
    assert_eq!(received[..3], received[3..]);
    assert!(!sakshi.path("ran").exists());
}

#[tokio::test]
async fn a_killed_record_says_what_was_cut_short() {
    let mut sakshi = Sakshi::start().await;
    let site = Site::start().await;
    let _call = sakshi.call_in_flight(&site).await;
    sakshi.signal(Signal::KILL);
    sakshi.stop().await;
    for told in ["no orderly end", "A server was killed or crashed"] {
        let reader = Sakshi::reader_of(sakshi.report(&[]).await).await;
        assert!(reader.sees("verification", told).await.contains("/never"));
        assert!(
            reader
                .texts_of("#figures a")
                .await
                .contains(&"1 Interrupted".into())
        );
        sakshi.restart(&[]).await;
        sakshi.stop().await;
    }
}

#[tokio::test]
async fn a_tampered_record_gives_a_red_report_of_what_still_verifies() {
    let mut sakshi = Sakshi::start().await;
    let site = Site::start().await;
    sakshi.open(&site.route("/first", |_| html("First"))).await;
    sakshi
        .open(&site.page("<script>fetch('/x', {method: 'PURGE'}).then(() => report(1))</script>"))
        .await;
    site.expect(&["1"]).await;
    sakshi.stop().await;
    let file = sakshi.path("project/journal.redb");
    let mut bytes = fs::read(&file).unwrap();
    for at in 0..bytes.len() {
        if bytes[at..].starts_with(b"PURGE") {
            bytes[at..at + 5].copy_from_slice(b"FORGE");
        }
    }
    fs::write(&file, bytes).unwrap();

    assert_eq!(
        sakshi.outcome(&["report", "--out", "report.html"]).await.0,
        1
    );
    let report = fs::read_to_string(sakshi.path("report.html")).unwrap();
    assert!(!report.contains("FORGE"));
    let reader = Sakshi::reader_of(report).await;
    reader.sees("seal", "Verification failed").await;
    reader.sees("breach", "no count here is complete").await;
    reader
        .sees("breach-row", "Verification failed at event")
        .await;
    reader.sees("rows", "/first").await;
}
