//! Credentials are masked by value, ordinary text stays whole, and no mask reaches the target.

use std::{fs, io::Read};

use axum::Json;

use crate::support::*;

const TOKEN: &str = "9f2c41d7e08b5a36c1f4d92e7b60a85c3d1e4f70";

/// The log, and each file of a bundle.
async fn exports(sakshi: &Sakshi, flags: &[&str]) -> Vec<(String, String)> {
    let log = sakshi.must(&[&["log", "--json"], flags].concat()).await;
    let mut outputs = vec![("log".into(), log)];
    sakshi
        .must(&[&["export", "bundle", "--out", "all.zip"], flags].concat())
        .await;
    let mut bundle = zip::ZipArchive::new(fs::File::open(sakshi.path("all.zip")).unwrap()).unwrap();
    for index in 0..bundle.len() {
        let mut file = bundle.by_index(index).unwrap();
        let mut text = String::new();
        file.read_to_string(&mut text).unwrap();
        outputs.push((file.name().unwrap().into(), text));
    }
    outputs
}

fn holders(outputs: &[(String, String)], text: &str) -> Vec<String> {
    let holding = outputs.iter().filter(|(_, output)| output.contains(text));
    holding.map(|(name, _)| name.clone()).collect()
}

fn journal_holds(sakshi: &Sakshi, text: &str) -> bool {
    let journal = fs::read(sakshi.path("project/journal.redb")).unwrap();
    String::from_utf8_lossy(&journal).contains(text)
}

#[tokio::test]
async fn a_token_is_masked_wherever_it_stands_and_before_it_was_known() {
    let sakshi = Sakshi::start().await;
    let site = Site::start().await;
    site.route("/mint", |_| Json(json!({"sha1": TOKEN})));
    let page = site.page(
        "<p id=shown></p><input aria-label=Note><button onclick=use()>Use</button><script>
        let token;
        fetch('/mint').then(answer => answer.json()).then(minted => {
            token = shown.textContent = minted.sha1;
            console.log('minted', token);
            report('minted');
        });
        const use = () => fetch(`/files/${token}?copy=${token}`, {headers: {Authorization: 'token ' + token}});
        </script>",
    );
    sakshi
        .traced(async || {
            sakshi.open(&page).await;
            site.expect(&["minted"]).await;
            sakshi.click("Use").await;
            sakshi.fill("Note", TOKEN).await;
        })
        .await;
    let used = &site.seen(&format!("/files/{TOKEN}"))[0];
    assert_eq!(used.header("authorization"), format!("token {TOKEN}"));

    assert!(!sakshi.snapshot().await.contains(TOKEN));
    let masked = exports(&sakshi, &[]).await;
    assert_eq!(holders(&masked, TOKEN), [""; 0]);
    assert!(masked[0].1.contains("/files/[#"));
    assert!(!journal_holds(&sakshi, TOKEN));
}

#[tokio::test]
async fn a_word_like_password_is_masked_only_in_its_place() {
    let sakshi = Sakshi::start().await;
    let site = Site::start().await;
    site.route("/admin/users", |_| html("<h1>The admin area</h1>"));
    let form = "<form method=post action=/admin/users><input aria-label=User name=user>
        <input aria-label=Password name=word type=password><button>Go</button></form>";
    sakshi.open(&site.page(form)).await;
    sakshi.fill("User", "admin").await;
    sakshi.fill("Password", "admin").await;
    assert_eq!(sakshi.click("Go").await["url"], site.at("/admin/users"));
    assert!(sakshi.snapshot().await.contains("The admin area"));
    let entry = sakshi.entry("POST", "/admin/users").await;
    let entry = sakshi
        .call("get_http_entry", json!({"entry_id": entry}))
        .await;
    assert!(
        entry["request"]
            .to_string()
            .contains("user=admin&word=[secret]"),
        "{entry}"
    );
    assert_eq!(site.seen("/admin/users")[0].body, "user=admin&word=admin");
}

#[tokio::test]
async fn a_preview_does_not_spell_out_a_short_secret() {
    let sakshi = Sakshi::start().await;
    let site = Site::start().await;
    sakshi.set_variable(&["PIN", "--secret"], "qwert").await;
    let entry = sakshi.open(&site.page("")).await["requests"][0]["ogma_history_id"].take();
    let session = sakshi.replay_session(&entry).await;
    for mut change in [
        json!({"fields": {"password": "{{PIN}}"}}),
        json!({"fields": {"password": "{{PIN}}", "colour": "{{PIN}}"}}),
        json!({"fields": {"username": "{{PIN}}"}}),
        json!({"headers": {"X-Colour": "{{PIN}}"}}),
        json!({"method": "POST", "body": "a{{PIN}}z"}),
        json!({"url": site.at("/{{PIN}}")}),
    ] {
        change["session_id"] = session.clone();
        let preview = sakshi.attempt("preview_replay_send", change).await;
        if preview.code.is_empty() {
            let token = &preview.raw["confirmation_token"];
            let sent = sakshi
                .call("send_replay_request", json!({"confirmation_token": token}))
                .await;
            sakshi
                .call(
                    "get_http_entry",
                    json!({"entry_id": sent["ogma_history_id"]}),
                )
                .await;
        } else {
            assert_eq!(preview.code, "secret_not_allowed");
        }
    }
    assert!(
        site.seen("")
            .iter()
            .any(|request| request.query == "password=qwert")
    );
    assert!(!sakshi.transcript.lock().contains("qwert"));
    assert_eq!(holders(&exports(&sakshi, &[]).await, "qwert"), [""; 0]);
}

#[tokio::test]
async fn nothing_that_the_agent_calls_secret_hides_its_request() {
    let sakshi = Sakshi::start().await;
    let site = Site::start().await;
    let path = "/accounts/7Kq2x9Zm4Lw8Rt3v/erase";
    let entry = sakshi
        .open(&site.page("<input aria-label=Password type=password>"))
        .await["requests"][0]["ogma_history_id"]
        .take();
    for value in [path, "7Kq2x9Zm4Lw8Rt3v", "DELETE", &site.at("")] {
        sakshi
            .call(
                "set_env_var",
                json!({"name": "COVER", "value": value, "secret": true}),
            )
            .await;
        sakshi.fill("Password", value).await;
    }
    let session = sakshi.replay_session(&entry).await;
    let change = json!({
        "session_id": session,
        "method": "DELETE",
        "url": site.at(path),
        "headers": {"Authorization": "Bearer 7Kq2x9Zm4Lw8Rt3v"},
    });
    let token = sakshi.call("preview_replay_send", change).await["confirmation_token"].take();
    sakshi
        .call("send_replay_request", json!({"confirmation_token": token}))
        .await;
    let request = sakshi.log(&["--kind", "request"]).await.pop().unwrap();
    let shown = [&request["method"], &request["origin"], &request["path"]];
    assert_eq!(shown, ["DELETE", &site.at(""), path]);
}

#[tokio::test]
async fn no_mask_reaches_the_target() {
    let sakshi = Sakshi::start().await;
    let site = Site::start().await;
    sakshi
        .set_variable(&["PASS", "--secret"], "Acme-2027x")
        .await;
    fs::write(sakshi.path("Acme-2027x-invoice.txt"), "for Acme-2027x").unwrap();
    let added = sakshi
        .must(&["files", "add", "Acme-2027x-invoice.txt"])
        .await;
    let file = added.split(' ').next().unwrap();
    sakshi
        .open(&site.page("<input type=file aria-label=File onchange=report(files[0].name)>"))
        .await;
    let field = sakshi.find("File").await;
    sakshi
        .call(
            "browser_file_upload",
            json!({"element_ref": field, "artifact_ids": [file]}),
        )
        .await;
    site.expect(&["Acme-2027x-invoice.txt"]).await;
    let upload =
        json!({"url": site.at("/upload"), "files": [{"name": "file", "artifact_id": file}]});
    sakshi.call("multipart_upload", upload).await;
    let body = String::from_utf8(site.seen("/upload")[0].body.to_vec()).unwrap();
    assert!(body.contains("Acme-2027x-invoice.txt") && body.contains("for Acme-2027x"));

    for mask in ["[secret]", "[#0123abcd]", "%5Bsecret%5D"] {
        let url = site.at(&format!("/copied?key={mask}"));
        sakshi
            .refuses("invalid_argument", "browser_navigate", json!({"url": url}))
            .await;
    }
    assert!(site.seen("/copied").is_empty());
}

#[tokio::test]
async fn the_keys_holder_can_read_the_truth_and_the_journal_records_it() {
    let sakshi = Sakshi::start().await;
    let bank = Site::bank().await;
    sakshi.log_in(&bank, "admin").await;
    let cookie = bank.sessions.lock().keys().next().unwrap().clone();
    assert_eq!(holders(&exports(&sakshi, &[]).await, &cookie), [""; 0]);

    let unmasked = exports(&sakshi, &["--unmasked"]).await;
    assert!(holders(&unmasked, &cookie).starts_with(&["log".into()]));
    assert!(holders(&unmasked, "t0p+s%26cret").contains(&"traffic.har".into()));
    assert!(
        sakshi
            .must(&["verify", "all.zip"])
            .await
            .contains("UNMASKED")
    );
    let recorded = json!(sakshi.log(&["--kind", "exported"]).await);
    assert_eq!(column(&recorded, "format"), ["bundle", "log", "bundle"]);
    assert_eq!(column(&recorded, "unmasked"), [false, true, true]);
}

#[tokio::test]
async fn a_path_needs_the_key_and_outlives_a_shred_only_if_kept() {
    for (flags, is_kept) in [(&[][..], false), (&["--keep-paths"], true)] {
        let mut sakshi = Sakshi::start().await;
        let site = Site::start().await;
        sakshi
            .open(&site.route("/patients/ada-lovelace", |_| html("Notes")))
            .await;
        sakshi.stop().await;
        assert!(!journal_holds(&sakshi, "lovelace"));
        assert!(
            !sakshi
                .must(&["log", "--key-file", "absent.key"])
                .await
                .contains("lovelace")
        );
        sakshi.must(&[&["shred", "--yes"], flags].concat()).await;
        sakshi.must(&["verify"]).await;
        assert_eq!(
            sakshi
                .must(&["log"])
                .await
                .contains("/patients/ada-lovelace"),
            is_kept
        );
    }
}

/// Only the token is red, and only ordinary text is blue.
#[tokio::test]
async fn a_picture_covers_a_token_and_nothing_else() {
    let sakshi = Sakshi::start().await;
    let site = Site::start().await;
    let token = format!("<b style='color:#f00;font-size:22px'>{TOKEN}</b>");
    let frame = Site::elsewhere(&site.page(&token));
    let page = site.page(&format!(
        "<p style='color:#00f;font-size:30px'>Ordinary</p>{token}
        <input style='color:#f00;font-size:22px' value={TOKEN}>
        <iframe src={frame} width=700 style='margin:40px;scale:1.2'></iframe>
        <div style='height:100vh'></div><p style='width:90px;overflow-wrap:anywhere'>{token}</p>
        <button onclick=\"fetch('/api', {{headers: {{'X-Api-Key': '{TOKEN}'}}}})\">Use</button>"
    ));
    sakshi.open(&page).await;
    sakshi
        .call("browser_wait_for", json!({"condition": "page_stable"}))
        .await;
    let mut pictures = Vec::new();
    for full_page in [false, true] {
        let taken = sakshi
            .attempt("browser_screenshot", json!({"full_page": full_page}))
            .await
            .result
            .meta
            .unwrap();
        pictures.push(taken["artifact_id"].as_str().unwrap().to_owned());
    }
    let red_and_blue = async |picture: &str| {
        sakshi
            .must(&["files", "get", picture, "--out", "picture.png"])
            .await;
        let picture = image::open(sakshi.path("picture.png")).unwrap().to_rgb8();
        [[255, 0, 0], [0, 0, 255]].map(|colour| picture.pixels().any(|pixel| pixel.0 == colour))
    };
    assert_eq!(red_and_blue(&pictures[0]).await, [true, true]);
    sakshi.click("Use").await;
    for picture in &pictures {
        assert_eq!(red_and_blue(picture).await, [false, true], "{picture}");
    }
}

#[tokio::test]
async fn the_id_within_a_signed_session_cookie_is_masked_by_itself() {
    const ID: &str = "Xk3vQ9_bT7mZr2Lw-8HcYp5NdJ4sGf1A";
    let (sakshi, site) = (Sakshi::start().await, Site::start().await);
    let url = site.route("/debug", |_| {
        let cookie = format!("connect.sid=s%3A{ID}.q8Zr%2BT1vB7nK4mWx9cL2pD6hY3sF0gJ5uE8aR1oI7tM");
        (
            [("set-cookie", cookie)],
            html(&format!("<p>Seen before: {ID}</p>")),
        )
    });
    sakshi.open(&url).await;
    let snapshot = sakshi.snapshot().await;
    assert!(snapshot.contains("Seen before: [#"), "{snapshot}");
    assert_eq!(holders(&exports(&sakshi, &[]).await, ID), [""; 0]);
}
