//! The operator in command. What the origin received is the judge.

use crate::support::*;

const DELETE: &str = "<button onclick=\"fetch('/orders/7', {method: 'DELETE', body: 'why=old'})\
    .then(answer => fetch('/told?' + answer.status))\">Delete</button>";

/// The status that the page got for its write, which it tells by a read.
async fn told(site: &Site, count: usize) -> String {
    eventually("the page's word", async || {
        site.seen("/told").into_iter().nth(count)
    })
    .await
    .query
}

async fn blocked_since(sakshi: &Sakshi, decision: &str) {
    sakshi
        .event("request", |request| request["decision"] == decision)
        .await;
}

#[tokio::test]
async fn a_pause_holds_timers_sockets_replays_and_other_clients_and_outlasts_a_restart() {
    let (mut sakshi, site) = (Sakshi::start().await, Site::start().await);
    let (socket, messages) = Site::socket(str::to_owned).await;
    sakshi.open(&site.page(&format!(
        "<script>const chat = new WebSocket('{socket}'); let n = 0;
        setInterval(() => {{ navigator.sendBeacon('/tick'); chat.readyState == 1 && chat.send(n++) }}, 20)</script>"
    ))).await;
    eventually("a message", async || messages.lock().first().cloned()).await;
    let proxy = sakshi.proxy().await;

    sakshi
        .must(&["pause", "--reason", "the client called"])
        .await;
    blocked_since(&sakshi, "paused").await;
    let before = (site.seen("").len(), messages.lock().len());
    let refusal = sakshi
        .refuses("paused", "browser_navigate", json!({"url": site.at("/")}))
        .await;
    assert!(refusal.contains("the client called"), "{refusal}");
    sakshi
        .refuses(
            "paused",
            "http_request",
            json!({"method": "GET", "url": site.at("/")}),
        )
        .await;
    assert!(
        through_proxy(&proxy, &site.at("/other"), "")
            .await
            .unwrap()
            .starts_with("HTTP/1.1 403")
    );
    sakshi.snapshot().await;
    let refused = sakshi.log(&["--kind", "request"]).await.len();
    eventually("more ticks", async || {
        (sakshi.log(&["--kind", "request"]).await.len() > refused + 5).then_some(())
    })
    .await;
    assert_eq!((site.seen("").len(), messages.lock().len()), before);

    // The socket goes on, and has lost nothing.
    sakshi.must(&["resume"]).await;
    eventually("more messages", async || {
        (messages.lock().len() > before.1 + 5).then_some(())
    })
    .await;
    let numbers = messages.lock().clone();
    assert!(
        numbers
            .iter()
            .enumerate()
            .all(|(at, number)| *number == at.to_string()),
        "{numbers:?}"
    );

    sakshi.must(&["pause"]).await;
    sakshi.restart(&[SEND]).await;
    sakshi
        .refuses(
            "paused",
            "browser_navigate",
            json!({"url": site.at("/later")}),
        )
        .await;
    sakshi.stop().await;
    sakshi.must(&["resume"]).await;
    sakshi.restart(&[SEND]).await;
    assert!(site.seen("/later").is_empty());
    sakshi.open(&site.at("/later")).await;
    let reader = Sakshi::reader_of(sakshi.report(&[]).await).await;
    reader.sees("interventions", "the client called").await;
}

#[tokio::test]
async fn a_write_waits_and_the_operator_sees_who_what_and_why() {
    let sakshi = Sakshi::with(&[SEND, "--approve-writes", "127.0.0.1"]).await;
    let site = Site::start().await;
    site.route("/orders/7", |_| "gone");
    sakshi
        .call("browser_context_create", json!({"name": "clerk"}))
        .await;
    sakshi.open(&site.page(DELETE)).await;
    let clicked = sakshi.click("Delete").await;
    let held = sakshi.held_write().await;
    assert_eq!(
        clicked["awaiting_approval"][0]["ogma_history_id"],
        held["id"]
    );
    assert_eq!(
        [&held["method"], &held["identity"], &held["body"]],
        ["DELETE", "clerk", "why=old"]
    );
    assert_eq!(held["browser_action_id"], clicked["browser_action_id"]);
    sakshi.answer_write("deny").await;
    assert_eq!(told(&site, 0).await, "403");
    assert_eq!(
        sakshi
            .outcome(&["approve", held["id"].as_str().unwrap()])
            .await
            .0,
        1
    );
    assert!(site.seen("/orders/7").is_empty());
    assert_eq!(
        sakshi.call("list_changes", json!({})).await["changes"],
        json!([])
    );

    sakshi.click("Delete").await;
    sakshi.answer_write("approve").await;
    assert_eq!(told(&site, 1).await, "200");
    assert_eq!(site.seen("/orders/7")[0].body, "why=old");
    let markdown = sakshi
        .must(&["export", "markdown", "--out", "/dev/stdout"])
        .await;
    assert!(
        markdown.contains("Denied by the operator")
            && markdown.contains("Approved by the operator")
    );
}

#[tokio::test]
async fn a_held_upload_shows_its_fields_and_is_not_reported_as_called() {
    let sakshi = Sakshi::with(&[SEND, "--approve-writes", "127.0.0.1"]).await;
    let site = Site::start().await;
    sakshi.open(&site.page(
        "<form method=post action=/people enctype=multipart/form-data><input name=role value=admin><button>Save</button></form>
        <script>document.forms[0].onformdata = event => event.formData.append('photo', new File([new Uint8Array(9)], 'me.png'))</script>",
    )).await;
    sakshi.click("Save").await;
    assert_eq!(
        sakshi.held_write().await["body"],
        "\"role\" = \"admin\"\n\"photo\" is the file \"me.png\", of 9 bytes\n"
    );
    sakshi
        .refuses("awaiting_approval", "browser_snapshot", json!({}))
        .await;
    let markdown = sakshi
        .must(&["export", "markdown", "--out", "/dev/stdout"])
        .await;
    assert!(
        markdown.contains("Held without an answer") && markdown.contains("of the 1 endpoint "),
        "{markdown}"
    );
    assert!(site.seen("/people").is_empty());
}

#[tokio::test]
async fn a_wait_does_not_blame_the_target_for_a_held_write() {
    let sakshi = Sakshi::with(&[SEND, "--approve-writes", "127.0.0.1"]).await;
    let site = Site::start().await;
    let autosave = "<script>setInterval(() => fetch('/draft', {method: 'PUT'}), 500)</script>";
    sakshi.open(&site.page(autosave)).await;
    sakshi.held_write().await;
    eventually("word of the approval", async || {
        let wait = json!({"condition": "page_stable", "timeout_ms": 100});
        let refusal = sakshi.refuses("timeout", "browser_wait_for", wait).await;
        refusal.contains("operator's approval").then_some(())
    })
    .await;
    assert!(site.seen("/draft").is_empty());
}

#[tokio::test]
async fn no_way_of_sending_gets_round_an_approval() {
    let sakshi = Sakshi::with(&[SEND, "--approve-writes", "127.0.0.1"]).await;
    let site = Site::start().await;
    for script in [
        "navigator.sendBeacon('/write')",
        "fetch('/write?_method=DELETE')",
        "fetch('/write', {headers: {'X-HTTP-Method-Override': 'DELETE'}})",
        "new WebSocket(`ws://${location.host}/write`)",
        "new Worker(URL.createObjectURL(new Blob([`fetch('${location.origin}/write', {method: 'PUT'})`])))",
    ] {
        sakshi
            .open(&site.page(&format!("<script>{script}</script>")))
            .await;
        sakshi.answer_write("deny").await;
    }
    let (proxy, url) = (sakshi.proxy().await, site.at("/write"));
    let (answer, ()) = tokio::join!(
        through_proxy(&proxy, &url, "x"),
        sakshi.answer_write("deny")
    );
    assert!(answer.unwrap().starts_with("HTTP/1.1 403"));

    let session = sakshi
        .call(
            "http_request",
            json!({"method": "GET", "url": url, "body": "_method=PUT"}),
        )
        .await["session_id"]
        .take();
    let token = sakshi
        .call("preview_replay_send", json!({"session_id": session}))
        .await["confirmation_token"]
        .take();
    sakshi
        .refuses(
            "awaiting_approval",
            "send_replay_request",
            json!({"confirmation_token": token}),
        )
        .await;
    assert!(site.seen("/write").is_empty());
    sakshi.answer_write("approve").await;
    assert_eq!(
        eventually("the replay", async || site.seen("/write").pop())
            .await
            .body,
        "_method=PUT"
    );
}

#[tokio::test]
async fn a_journey_waits_for_the_approval_of_its_login() {
    let sakshi = Sakshi::with(&[SEND, "--approve-writes", "127.0.0.1"]).await;
    let bank = Site::bank().await;
    let journey = sakshi
        .journey(
            &bank.at("/login"),
            json!({"verification": {"selector": "#pay"}}),
        )
        .await;
    // A login that was not sent cannot lock the account.
    for _ in 0..2 {
        let (denied, ()) = tokio::join!(
            sakshi.attempt("auth_journey_ensure", journey.clone()),
            sakshi.answer_write("deny")
        );
        assert_eq!(denied.code, "permission_denied", "{}", denied.text);
    }
    let (ensured, ()) = tokio::join!(
        sakshi.call("auth_journey_ensure", journey),
        sakshi.answer_write("approve")
    );
    assert_eq!(ensured["status"], "authenticated");
    assert_eq!(bank.sessions.lock().len(), 1);
}

#[tokio::test]
async fn a_reload_changes_the_terms_and_keeps_the_tab_or_else_keeps_the_terms() {
    let (sakshi, site) = (Sakshi::start().await, Site::start().await);
    let reload = async |text: &str| {
        std::fs::write(sakshi.path("project/sakshi.toml"), text).unwrap();
        sakshi.outcome(&["reload"]).await
    };
    sakshi
        .open(&site.page(&format!(
            "{DELETE}<script>setInterval(() => fetch('/tick'), 20)</script>"
        )))
        .await;
    assert_eq!(
        reload("\u{feff}exclude = ['127.0.0.1/orders']\r\n").await.0,
        0
    );
    for wrong in [
        "exclude = [",
        "window = ['Someday 9-5']",
        "exclude = ['http://']",
    ] {
        let (status, said) = reload(wrong).await;
        assert!(
            status != 0 && said.contains("keeps its old terms"),
            "{wrong}: {said}"
        );
    }
    sakshi.click("Delete").await;
    assert_eq!(told(&site, 0).await, "403");
    assert!(site.seen("/orders/7").is_empty());

    assert_eq!(
        reload("window = ['2090-01-01T09:00Z/2090-01-01T17:00Z']")
            .await
            .0,
        0
    );
    blocked_since(&sakshi, "outside_window").await;
    let before = site.seen("").len();
    let refusal = sakshi
        .refuses(
            "outside_window",
            "browser_click",
            json!({"selector": "button"}),
        )
        .await;
    assert!(refusal.contains("2090-01-01"), "{refusal}");
    assert_eq!(site.seen("").len(), before);
    assert_eq!(reload("").await.0, 0);
    sakshi.click("Delete").await;
    assert_eq!(told(&site, 1).await, "404");
}

#[tokio::test]
async fn a_stop_ends_the_server_in_good_order_and_sends_no_held_write() {
    let mut sakshi = Sakshi::with(&[SEND, "--approve-writes", "127.0.0.1"]).await;
    let site = Site::start().await;
    sakshi.open(&site.page(DELETE)).await;
    sakshi.click("Delete").await;
    sakshi.must(&["stop"]).await;
    assert!(sakshi.stop().await.unwrap().success());
    sakshi.assert_ended_cleanly().await;
    assert_eq!(
        sakshi.log(&["--kind", "approval_answered"]).await[0]["answer"],
        "unanswered"
    );
    assert!(site.seen("/orders/7").is_empty());
    assert!(
        sakshi
            .fails(1, &["stop"])
            .await
            .contains("No server is running")
    );
}
