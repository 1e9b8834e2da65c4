//! `sakshi rerun`

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use axum::{
    http::StatusCode,
    response::{IntoResponse, Redirect},
};

use crate::support::*;

pub async fn rerun(sakshi: &Sakshi, trace: &str, status: i32, lines: &[&str]) -> String {
    let (ended, said) = sakshi.outcome(&["rerun", "--trace", trace, SEND]).await;
    assert_eq!(ended, status, "{said}");
    for line in lines {
        assert!(said.contains(line), "no {line:?} in:\n{said}");
    }
    said
}

#[tokio::test]
async fn it_announces_and_repeats_the_writes_and_notices_a_fix() {
    let mut sakshi = Sakshi::start().await;
    let bank = Site::bank().await;
    let trace = sakshi
        .traced(async || {
            sakshi.log_in(&bank, "admin").await;
            sakshi
                .refuses(
                    "element_not_found",
                    "browser_click",
                    json!({"selector": "#no", "timeout_ms": 0}),
                )
                .await;
            sakshi.fill("Amount", "7").await;
            sakshi.click("Transfer").await;
            sakshi.snapshot().await;
        })
        .await;
    assert_eq!(
        sakshi
            .cli(&["rerun", "--trace", &trace, SEND], "")
            .await
            .status
            .code(),
        Some(1),
        "it is in use"
    );
    sakshi.stop().await;
    assert!(
        sakshi
            .fails(2, &["rerun", "--trace", &trace])
            .await
            .contains(SEND)
    );
    sakshi
        .fails(1, &["rerun", "--trace", "trace_1", SEND])
        .await;
    let writes = format!(
        "these writes:\n  POST {}\n  POST {}\n",
        bank.at("/login"),
        bank.at("/transfer")
    );
    assert!(
        sakshi
            .must(&["rerun", "--trace", &trace, "--dry-run"])
            .await
            .ends_with(&writes)
    );
    let (status, said) = sakshi
        .outcome(&["rerun", "--trace", &trace, SEND, "--scope", "shop.invalid"])
        .await;
    assert!(status == 1 && said.contains("out_of_scope"), "{said}");
    assert_eq!(
        (bank.seen("/login").len(), bank.seen("/transfer").len()),
        (2, 1)
    );

    let said = rerun(&sakshi, &trace, 0, &[&writes, "Reproduced"]).await;
    assert!(
        !said.contains(PASSWORD) && !said.contains("changed"),
        "{said}"
    );
    let sent = bank.seen("/transfer");
    assert_eq!((sent.len(), sent[1].field("amount")), (2, "7".into()));
    assert_ne!(sent[1].field("csrf_token"), sent[0].field("csrf_token"));

    bank.route("/transfer", |_| (StatusCode::FORBIDDEN, html("Mended")));
    let lines = [
        "POST /transfer: was 200, now 403",
        "- text \"Sent\"",
        "+ text \"Mended\"",
        "NOT REPRODUCED",
    ];
    let said = rerun(&sakshi, &trace, 1, &lines).await;
    let own = said
        .trim_end()
        .trim_end_matches('.')
        .rsplit(' ')
        .next()
        .unwrap();
    let noted = sakshi.log(&["--trace", own, "--kind", "trace_note"]).await;
    assert!(
        noted[0]["contents"]["text"]
            .as_str()
            .unwrap()
            .contains("was 200, now 403")
    );
    sakshi.assert_ended_cleanly().await;
}

#[tokio::test]
async fn it_starts_as_who_and_where_the_trace_did_also_for_a_trace_that_reaches_back() {
    let mut sakshi = Sakshi::start().await;
    let bank = Site::bank().await;
    sakshi.log_in(&bank, "admin").await;
    let first = sakshi.fill("Amount", "9").await["browser_action_id"].take();
    let live = sakshi
        .traced(async || _ = sakshi.click("Transfer").await)
        .await;
    let past = sakshi
        .call("browser_trace_start", json!({"from_action_id": first}))
        .await["trace_id"]
        .take();
    sakshi.stop().await;
    // That trace was left running, and must not grow by its own rerun.
    for trace in [past.as_str().unwrap(), past.as_str().unwrap(), &live] {
        rerun(&sakshi, trace, 0, &[]).await;
    }
    let sent = bank.seen("/transfer");
    assert_eq!(
        Vec::from_iter(sent.iter().map(|request| request.field("amount"))),
        ["9", "9", "9", "5"]
    );
    assert!(
        sent.iter()
            .all(|request| request.header("cookie") == sent[0].header("cookie"))
    );
    assert_eq!(bank.seen("/login").len(), 2);
}

#[tokio::test]
async fn access_checks_and_replays_use_the_new_sessions_and_requests() {
    let mut sakshi = Sakshi::start().await;
    let bank = Site::bank().await;
    let trace = sakshi
        .traced(async || {
            sakshi.log_in(&bank, "viewer").await;
            let viewer = sakshi
                .call("auth_capture_profile", json!({"name": "viewer"}))
                .await["profile_id"]
                .take();
            sakshi
                .call("browser_context_create", json!({"name": "admin"}))
                .await;
            sakshi.log_in(&bank, "admin").await;
            let entry =
                sakshi.open(&bank.at("/reports")).await["requests"][0]["ogma_history_id"].take();
            sakshi
                .call(
                    "authz_matrix_test",
                    json!({"entry_id": entry, "profile_ids": [viewer]}),
                )
                .await;
            let session = sakshi.replay_session(&entry).await;
            let preview = sakshi
                .call("preview_replay_send", json!({"session_id": session}))
                .await;
            sakshi
                .call(
                    "send_replay_request",
                    json!({"confirmation_token": preview["confirmation_token"]}),
                )
                .await;
        })
        .await;
    sakshi.stop().await;
    bank.sessions.lock().clear();
    rerun(&sakshi, &trace, 0, &[]).await;
    let user = |request: &Received| {
        bank.sessions.lock()[&request.header("cookie")["session=".len()..]].clone()
    };
    assert_eq!(
        Vec::from_iter(bank.seen("/reports")[5..].iter().map(user)),
        ["admin", "admin", "viewer", "admin", "admin"]
    );

    // The status stays, so only the verdict shows this fix.
    bank.guarded("/reports", |_, user, _| {
        if user == "admin" {
            html("Salaries of all staff")
        } else {
            "No".into_response()
        }
    });
    rerun(
        &sakshi,
        &trace,
        1,
        &["as viewer: was 200 exposed, now 200 protected"],
    )
    .await;
}

#[tokio::test]
async fn a_journey_logs_in_again_with_the_password_of_today() {
    let mut sakshi = Sakshi::start().await;
    let bank = Site::bank().await;
    let trace = sakshi
        .traced(async || {
            let user = sakshi
                .call("set_env_var", json!({"name": "USER", "value": "admin"}))
                .await;
            let secret = json!({"name": "PASS", "value": PASSWORD, "secret": true});
            let secret = sakshi.call("set_env_var", secret).await;
            let journey = json!({
                "name": "admin",
                "login_url": bank.at("/login"),
                "username_env_var_id": user["id"],
                "password_env_var_id": secret["id"],
                "verification": {"url_contains": "/dashboard"},
            });
            let journey = sakshi.call("auth_journey_record", journey).await;
            sakshi
                .call(
                    "auth_journey_ensure",
                    json!({"journey_id": journey["journey_id"]}),
                )
                .await;
            sakshi.click("Transfer").await;
        })
        .await;
    sakshi.stop().await;
    bank.sessions.lock().clear();
    rerun(&sakshi, &trace, 0, &["a login at"]).await;
    bank.sessions.lock().clear();
    sakshi
        .cli(&["env", "set", "PASS", "--secret"], "changed since")
        .await;
    assert!(
        !rerun(&sakshi, &trace, 1, &["auth_failed"])
            .await
            .contains("changed since")
    );
    let logins = bank
        .seen("/login")
        .into_iter()
        .filter(|request| request.method == "POST");
    assert_eq!(
        Vec::from_iter(logins.map(|login| login.field("pw"))),
        [PASSWORD, PASSWORD, "changed since"]
    );
    assert_eq!(bank.seen("/transfer").len(), 2);
}

#[tokio::test]
async fn it_follows_frames_dialogs_and_popups_and_ignores_generated_ids() {
    static ORDERS: AtomicU32 = AtomicU32::new(1);
    let mut sakshi = Sakshi::start().await;
    let site = Site::start().await;
    site.route("/order", |_| {
        Redirect::to(&format!("/orders/{}", ORDERS.fetch_add(1, Relaxed)))
    });
    for order in ["/orders/1", "/orders/2"] {
        site.route(order, |_| {
            html(&format!("Receipt {}", sakshi_journal::random_hex()))
        });
    }
    let form = site.page(
        "<form method=post action=/order><input name=item aria-label=Item>\
         <button>Order</button></form>",
    );
    let frame = Site::elsewhere(&site.page("<button onclick=report('framed')>Inside</button>"));
    let page = site.page(&format!(
        "<iframe src={frame}></iframe><button onclick=report(prompt())>Ask</button>\
         <a href={form} target=_blank>Shop</a>"
    ));
    let trace = sakshi
        .traced(async || {
            sakshi.open(&page).await;
            sakshi.click("Inside").await;
            sakshi.click("Ask").await;
            sakshi
                .call(
                    "browser_handle_dialog",
                    json!({"action": "accept", "prompt_text": "typed"}),
                )
                .await;
            sakshi.click("Shop").await;
            let popup = sakshi
                .call("browser_wait_for_popup", json!({"action": "wait"}))
                .await["tab_id"]
                .take();
            sakshi
                .call("browser_select_tab", json!({"tab_id": popup}))
                .await;
            sakshi.fill("Item", "ink").await;
            sakshi.click("Order").await;
            sakshi.snapshot().await;
        })
        .await;
    sakshi.stop().await;
    let said = rerun(&sakshi, &trace, 0, &[]).await;
    assert!(!said.contains("Receipt"), "{said}");
    site.expect(&["framed", "typed", "framed", "typed"]).await;
    assert_eq!(
        (
            site.seen("/order")[1].field("item"),
            site.seen("/orders/2").len()
        ),
        ("ink".into(), 1)
    );
}

#[tokio::test]
async fn it_names_new_and_lost_requests_and_goes_no_further_than_a_failed_step_or_a_takeover() {
    let mut sakshi = Sakshi::start().await;
    let site = Site::start().await;
    let page = site.at("/page");
    let after = site.route("/after", |_| html(""));
    let serve = |body: &'static str| site.route("/page", move |_| html(body));
    serve("<button onclick=\"fetch('/old',{method:'POST'})\">Go</button>");
    let trace = sakshi
        .traced(async || {
            sakshi.open(&page).await;
            sakshi.click("Go").await;
            sakshi.open(&site.at("/next")).await;
            let takeover = sakshi
                .call(
                    "browser_human_takeover_start",
                    json!({"reason": "a puzzle"}),
                )
                .await;
            sakshi
                .call(
                    "browser_human_takeover_complete",
                    json!({"takeover_id": takeover["takeover_id"]}),
                )
                .await;
            sakshi.open(&after).await;
        })
        .await;
    sakshi.stop().await;
    rerun(&sakshi, &trace, 1, &["It stops at takeover_", "UNDECIDED"]).await;
    serve("<button onclick=\"fetch('/new',{method:'POST'})\">Go</button>");
    rerun(
        &sakshi,
        &trace,
        1,
        &[
            "POST /old: was 404, now not sent",
            "POST /new: was not sent, now 404",
        ],
    )
    .await;
    serve("<button>Gone\u{1b}[2J</button>");
    assert!(
        !rerun(&sakshi, &trace, 1, &["FAILED", "element_not_found"])
            .await
            .contains('\u{1b}')
    );
    assert_eq!(
        ["/old", "/next", "/after"].map(|path| site.seen(path).len()),
        [2, 3, 1]
    );
}
