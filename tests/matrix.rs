//! One request as each identity.

use axum::{http::StatusCode, response::IntoResponse};

use crate::support::*;

#[tokio::test]
async fn each_row_sends_its_own_session_and_form_token_once() {
    let (sakshi, bank) = (Sakshi::start().await, Site::bank().await);
    sakshi.log_in(&bank, "viewer").await;
    let viewer = sakshi
        .call("auth_capture_profile", json!({"name": "viewer"}))
        .await["profile_id"]
        .clone();
    let reports = sakshi.open(&bank.at("/reports")).await["requests"][0]["ogma_history_id"].clone();
    // It is captured on a page with no form, and takes its token from an earlier one.
    let tokenless = sakshi
        .call("auth_capture_profile", json!({"name": "no form in sight"}))
        .await["profile_id"]
        .clone();
    sakshi.call("browser_context_create", json!({})).await;
    sakshi.log_in(&bank, "admin").await;
    let transfer = sakshi.click("Transfer").await["requests"][0]["ogma_history_id"].clone();

    let mut asked = json!({"entry_id": transfer, "profile_ids": [viewer, tokenless], "include_anonymous": true});
    assert!(
        sakshi
            .refuses("invalid_argument", "authz_matrix_test", asked.clone())
            .await
            .contains("allow_state_change")
    );
    asked["allow_state_change"] = true.into();
    let checked = sakshi.call("authz_matrix_test", asked.clone()).await;
    let rows = checked["rows"].clone();
    assert_eq!(column(&rows, "verdict"), ["denied", "denied", "logged_out"]);
    assert_eq!(
        column(&rows, "profile_id"),
        [viewer, tokenless, Value::Null]
    );
    let sent = bank.seen("/transfer");
    assert_eq!(sent.len(), 4);
    assert!(
        sent[1..]
            .iter()
            .all(|row| row.header("cookie") != sent[0].header("cookie")
                && row.field("csrf_token") != sent[0].field("csrf_token")
                && row.field("amount") == "5")
    );
    asked["entry_id"] = reports;
    let own = sakshi.call("authz_matrix_test", asked).await["rows"].take();
    assert_eq!(column(&own, "access"), ["unclear", "unclear", "protected"]);
    assert_eq!(own[0]["verdict"], "same_as_original");

    let trace = sakshi
        .call(
            "browser_trace_start",
            json!({"name": "Access", "from_action_id": checked["browser_action_id"]}),
        )
        .await;
    let trace = trace["trace_id"].as_str().unwrap();
    let exported = sakshi
        .call("browser_trace_export", json!({"trace_id": trace}))
        .await;
    sakshi
        .must(&[
            "files",
            "get",
            exported["artifact_id"].as_str().unwrap(),
            "--out",
            "trace.json",
        ])
        .await;
    let document: Value =
        serde_json::from_slice(&std::fs::read(sakshi.path("trace.json")).unwrap()).unwrap();
    let mut sent = document["actions"][0]["sent"].as_array().unwrap().iter();
    let row = sent
        .find(|sent| sent["ogma_history_id"] == rows[1]["ogma_history_id"])
        .unwrap();
    assert_eq!(
        (&row["access"]["name"], &row["access"]["verdict"]),
        (&json!("no form in sight"), &json!("denied"))
    );
    assert!(
        row["response"]["body_preview"]
            .as_str()
            .unwrap()
            .contains("You may not do that"),
        "{row}"
    );
}

#[tokio::test]
async fn bearer_header_and_json_tokens_are_each_profiles_own() {
    let (sakshi, site) = (Sakshi::start().await, Site::start().await);
    site.route("/me", |_| "{}");
    site.route("/app", |request| {
        let user = request.query;
        let script = format!(
            "const auth={{Authorization:'Bearer key-of-{user}'}};fetch('/me',{{headers:auth}});function wipe(){{fetch('/wipe',{{method:'DELETE',\
             headers:{{...auth,'Content-Type':'application/json','X-XSRF-TOKEN':'a+{user}'}},body:JSON.stringify({{id:7,meta:{{_csrf:'meta-{user}'}}}})}})}}"
        );
        ([("set-cookie", format!("XSRF-TOKEN=a%2B{user}"))], html(&format!("<meta name=csrf-token content=meta-{user}><button onclick=wipe()>Wipe</button><script>{script}</script>")))
    });
    site.route("/wipe", |request| {
        let Some(user) = request
            .header("authorization")
            .strip_prefix("Bearer key-of-")
        else {
            return StatusCode::UNAUTHORIZED.into_response();
        };
        let own_tokens = request.header("x-xsrf-token") == format!("a+{user}")
            && request.body == format!(r#"{{"id":7,"meta":{{"_csrf":"meta-{user}"}}}}"#);
        match (own_tokens, user) {
            (false, _) => (StatusCode::FORBIDDEN, "bad CSRF token").into_response(),
            (true, "guest") => StatusCode::FORBIDDEN.into_response(),
            (true, _) => "wiped".into_response(),
        }
    });
    let mut profiles = Vec::new();
    for user in ["guest", "clerk", "admin"] {
        sakshi
            .call("browser_context_create", json!({"name": user}))
            .await;
        sakshi.open(&site.at(&format!("/app?{user}"))).await;
        profiles.push(
            sakshi
                .call("auth_capture_profile", json!({"name": user}))
                .await["profile_id"]
                .clone(),
        );
    }
    let wipe = sakshi.click("Wipe").await["requests"][0]["ogma_history_id"].clone();
    let asked = json!({"entry_id": wipe, "profile_ids": profiles[..2], "include_anonymous": true, "allow_state_change": true});
    let rows = sakshi.call("authz_matrix_test", asked).await["rows"].take();
    assert_eq!(column(&rows, "status"), [403, 200, 401]);
    // The admin's delete came first.
    assert_eq!(column(&rows, "access"), ["unclear", "unclear", "protected"]);
    assert_eq!(
        site.seen("/wipe")[1].body,
        r#"{"id":7,"meta":{"_csrf":"meta-guest"}}"#
    );
    assert!(
        !sakshi.transcript.lock().contains("key-of-"),
        "a bearer token was shown"
    );
}
