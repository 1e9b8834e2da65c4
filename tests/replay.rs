//! Replay sessions, judged against what Chromium itself submits.

use axum::response::{IntoResponse, Redirect};

use crate::support::*;

async fn send(sakshi: &Sakshi, preview: Value) -> Value {
    let token = sakshi.call("preview_replay_send", preview).await["confirmation_token"].clone();
    sakshi
        .call("send_replay_request", json!({"confirmation_token": token}))
        .await
}

/// What matters of a submission, with a multipart boundary made constant.
fn essence(sent: &Received) -> Vec<Vec<u8>> {
    let boundary = sent
        .header("content-type")
        .split_once("boundary=")
        .map_or("\u{1}", |(_, boundary)| boundary);
    let latin1: String = sent.body.iter().map(|byte| *byte as char).collect();
    let headers = ["content-type", "origin", "referer"].map(|name| sent.header(name));
    // The browser orders cookies of one path by age, which it does not reveal.
    let cookies: std::collections::BTreeSet<_> = sent.header("cookie").split("; ").collect();
    [&*sent.method, &sent.query, &latin1]
        .into_iter()
        .chain(headers)
        .chain(cookies)
        .map(|part| part.replace(boundary, "B").into_bytes())
        .collect()
}

#[tokio::test]
async fn a_form_is_encoded_exactly_as_chromium_submits_it() {
    let (sakshi, site) = (Sakshi::start().await, Site::start().await);
    site.route("/take", |_| html("Taken"));
    let fields = "<input name='a b' value='7 €&=+*~é 日本'><input name=off value=x disabled><input type=checkbox name=no>\
        <input type=checkbox name=yes checked><input type=radio name=r value=1><input type=radio name=r value=2 checked>\
        <select name=many multiple><option selected>one<option>two<option selected value=3>three</select>\
        <textarea name='te\"xt'>\nline\nnext\r\nlast</textarea><fieldset disabled><input name=fenced value=1></fieldset>\
        <input type=hidden name=_charset_><input name=action value=clobber><input name=dir dirname=way value=z><input type=file name=none>\
        <button id=first name=go value=1>First</button><button id=second name=go value=2>Second</button>\
        <button id=other formmethod=get formaction=/take?gone=1>Other</button>";
    let cases = [
        ("method=post", "#first", ""),
        ("method=post", "#second", ""),
        ("method=post", "#other", ""),
        ("", "#first", ""),
        ("method=post enctype=multipart/form-data", "#first", ""),
        ("method=post enctype=text/plain", "#first", ""),
        ("method=post accept-charset=windows-1252", "#first", ""),
        (
            "method=post accept-charset=shift_jis enctype=multipart/form-data",
            "#second",
            "",
        ),
        ("accept-charset=iso-8859-2", "#first", ""),
        (
            "method=post",
            "#first",
            "<meta name=referrer content=origin>",
        ),
        (
            "method=post",
            "#first",
            "<meta name=referrer content=no-referrer>",
        ),
        ("method=post", "#first", "no-referrer"),
    ];
    for (attributes, submitter, head) in cases {
        let cookies = "<script>document.cookie='z=1';document.cookie='a=2';document.cookie='elsewhere=3;path=/other'</script>";
        let page = format!(
            "{head}{cookies}<form id=f action='/take?kept=1#part' {attributes}>{fields}</form><input form=f name=outside value=o>"
        );
        let policy = if head.starts_with('<') { "" } else { head };
        sakshi
            .open(&site.route("/form", move |_| {
                ([("referrer-policy", policy)], html(&page))
            }))
            .await;
        let chosen = (submitter != "#first").then_some(submitter);
        let before = site.seen("/take").len();
        let session = sakshi
            .call(
                "browser_form_to_replay",
                json!({"form_selector": "#f", "submitter_selector": chosen}),
            )
            .await["session_id"]
            .clone();
        assert_eq!(
            site.seen("/take").len(),
            before,
            "making a session sent something"
        );
        send(&sakshi, json!({"session_id": session})).await;
        sakshi
            .call("browser_click", json!({"selector": submitter}))
            .await;
        let [replayed, real] = &site.seen("/take")[before..] else {
            panic!("{attributes}: not two submissions")
        };
        let readable = |sent| {
            essence(sent)
                .iter()
                .map(|part| String::from_utf8_lossy(part).into_owned())
                .collect::<Vec<_>>()
        };
        assert!(
            essence(replayed) == essence(real),
            "{attributes} {head}\n{:?}\n{:?}",
            readable(replayed),
            readable(real)
        );
    }
}

#[tokio::test]
async fn a_token_sends_exactly_the_previewed_request_once() {
    let (mut sakshi, bank, outside) = (Sakshi::new(), Site::bank().await, Site::start().await);
    let (scope, third_party) = (
        format!("127.0.0.1:{}", bank.port),
        format!("127.0.0.1:{}", outside.port),
    );
    let flags = [SEND, "--scope", &scope, "--allow-host", &third_party];
    sakshi.restart(&flags).await;
    sakshi.log_in(&bank, "admin").await;
    let template = sakshi
        .call("browser_get_page_forms", json!({"include_templates": true}))
        .await["forms"][0]["template"]
        .clone();
    assert_eq!(
        (
            &template["method"],
            column(&template["token_candidates"], "name")
        ),
        (&json!("POST"), vec![json!("csrf_token")])
    );
    let original = sakshi.click("Transfer").await["requests"][0]["ogma_history_id"].clone();
    let session = sakshi.replay_session(&original).await;

    sakshi
        .call(
            "set_env_var",
            json!({"name": "AMOUNT", "value": "9 & more"}),
        )
        .await;
    let preview = json!({"session_id": session, "headers": {"x-ODD": "{{AMOUNT}}", "Referer": ""}, "body": "csrf_token=bad&amount={{AMOUNT}}"});
    let token = json!({"confirmation_token": sakshi.call("preview_replay_send", preview).await["confirmation_token"]});
    assert_eq!(bank.seen("/transfer").len(), 1);
    let sent = sakshi.call("send_replay_request", token.clone()).await;
    assert_eq!(
        (
            &sent["response"]["status"],
            &sent["difference"]["original_status"]
        ),
        (&json!(403), &json!(200))
    );
    assert!(
        sent["difference"]["body_diff"]
            .to_string()
            .contains("+CSRF token mismatch"),
        "{sent}"
    );
    sakshi
        .refuses("token_invalid", "send_replay_request", token)
        .await;
    let [first, second] = &bank.seen("/transfer")[..] else {
        panic!("not two transfers")
    };
    assert_eq!(
        (
            second.field("amount").as_str(),
            second.header("x-odd"),
            second.header("referer")
        ),
        ("9 & more", "9 & more", "")
    );
    assert_eq!(second.header("cookie"), first.header("cookie"));

    let changed = send(
        &sakshi,
        json!({"session_id": session, "fields": {"amount": "{{AMOUNT}}", "password": "guess"}}),
    )
    .await;
    assert_eq!(changed["response"]["status"], 200);
    assert_eq!(
        ["amount", "password"].map(|name| bank.seen("/transfer")[2].field(name)),
        ["9 & more", "guess"]
    );
    assert!(!sakshi.must(&["log", "--json"]).await.contains("guess"));

    for headers in [
        json!({"X-A": "1\r\nX-B: 2"}),
        json!({"X-A\n": "1"}),
        json!({"Cookie": "session=[#0a1b2c3d]"}),
    ] {
        sakshi
            .refuses(
                "invalid_argument",
                "preview_replay_send",
                json!({"session_id": session, "headers": headers}),
            )
            .await;
    }
    sakshi
        .refuses(
            "not_found",
            "preview_replay_send",
            json!({"session_id": session, "body": "{{AMONUT}}"}),
        )
        .await;
    sakshi
        .refuses(
            "out_of_scope",
            "preview_replay_send",
            json!({"session_id": session, "url": outside.at("/")}),
        )
        .await;

    let away = outside.at("/");
    let redirect = bank.route("/away", move |_| Redirect::temporary(&away));
    assert_eq!(
        send(&sakshi, json!({"session_id": session, "url": redirect})).await["response"]["status"],
        307
    );
    assert!(outside.seen("").is_empty());

    let token = sakshi
        .call("preview_replay_send", json!({"session_id": session}))
        .await["confirmation_token"]
        .clone();
    sakshi.restart(&flags).await;
    sakshi
        .refuses(
            "token_invalid",
            "send_replay_request",
            json!({"confirmation_token": token}),
        )
        .await;
    assert_eq!(
        send(&sakshi, json!({"session_id": session})).await["difference"]["body_changed"],
        false
    );
}

#[tokio::test]
async fn a_multipart_upload_is_what_chromium_would_send() {
    let (sakshi, bank) = (Sakshi::start().await, Site::bank().await);
    bank.route("/take", |_| "Taken".into_response());
    let content: Vec<u8> = (0..700_000u32)
        .map(|n| (n.wrapping_mul(2_654_435_761) >> 24) as u8)
        .collect();
    std::fs::write(sakshi.path("a \"scan\".png"), &content).unwrap();
    sakshi.must(&["files", "add", "a \"scan\".png"]).await;
    let artifact =
        sakshi.call("list_hosted_files", json!({})).await["files"][0]["artifact_id"].clone();
    sakshi.log_in(&bank, "admin").await;
    let page = bank.page("<form id=f method=post action=/take enctype=multipart/form-data><input name=title value=é><input type=file name=doc><button>Send</button></form>");
    sakshi.open(&page).await;
    sakshi
        .call(
            "browser_file_upload",
            json!({"selector": "[type=file]", "artifact_ids": [artifact]}),
        )
        .await;
    assert!(
        sakshi
            .refuses(
                "invalid_argument",
                "browser_form_to_replay",
                json!({"form_selector": "#f"})
            )
            .await
            .contains("ogma_multipart_upload")
    );
    let upload = json!({"url": bank.at("/take"), "fields": [{"name": "title", "value": "é"}], "files": [{"name": "doc", "artifact_id": artifact}], "headers": {"Referer": page}});
    assert_eq!(
        sakshi.call("multipart_upload", upload).await["response"]["body_preview"],
        "Taken"
    );
    sakshi.click("Send").await;
    let [ours, real] = &bank.seen("/take")[..] else {
        panic!("not two uploads")
    };
    assert!(essence(ours) == essence(real) && ours.body.len() > content.len());
}
