//! Who sent a request, by the credentials that it carried.

use crate::support::*;

async fn sent_as(sakshi: &Sakshi, url: &str) -> Value {
    sakshi.open(url).await["requests"][0]["sent_as"].take()
}

#[tokio::test]
async fn a_request_is_its_credentials_users_whatever_the_context_is_called() {
    let (sakshi, office) = (Sakshi::scripting().await, Office::start().await);
    let me = office.site.at("/me");
    sakshi
        .call("browser_context_create", json!({"name": "alice"}))
        .await;
    assert_eq!(sent_as(&sakshi, &me).await, Value::Null);
    office.log_in(&sakshi, "bob").await;
    assert_eq!(sent_as(&sakshi, &me).await, "bob");
    let bob = sakshi
        .call("auth_capture_profile", json!({"name": "Bob the clerk"}))
        .await["profile_id"]
        .take();
    sakshi.open(&office.site.at("/logout")).await;
    assert_eq!(sent_as(&sakshi, &me).await, Value::Null);
    office.log_in(&sakshi, "alice").await;
    assert_eq!(sent_as(&sakshi, &me).await, "alice");

    let session = sakshi
        .replay_session(&sakshi.entry("GET", "/me").await)
        .await;
    let preview = sakshi
        .call(
            "preview_replay_send",
            json!({"session_id": session, "profile_id": bob}),
        )
        .await;
    let sent = sakshi
        .call(
            "send_replay_request",
            json!({"confirmation_token": preview["confirmation_token"]}),
        )
        .await;
    assert_eq!(sent["sent_as"], "Bob the clerk");
    assert_eq!(office.senders("GET", "/me").pop().unwrap(), "bob");

    let bobs = office
        .site
        .seen("/me")
        .pop()
        .unwrap()
        .header("cookie")
        .replace("sid=", "");
    office
        .run(
            &sakshi,
            &format!("fetch('/mixed', {{headers: {{Authorization: 'Bearer {bobs}'}}}})"),
        )
        .await;
    let mixed = sakshi
        .call(
            "get_http_entry",
            json!({"entry_id": sakshi.entry("GET", "/mixed").await}),
        )
        .await;
    assert_eq!(
        (&mixed["sent_as"], &mixed["mixed_credentials"]),
        (&Value::Null, &json!(["alice", "Bob the clerk"]))
    );

    sakshi
        .call("auth_apply_profile", json!({"profile_id": bob}))
        .await;
    assert_eq!(sent_as(&sakshi, &me).await, "Bob the clerk");
    sakshi.must(&["export", "har", "--out", "all.har"]).await;
    let har: Value =
        serde_json::from_slice(&std::fs::read(sakshi.path("all.har")).unwrap()).unwrap();
    let entries = har["log"]["entries"].as_array().unwrap();
    assert_eq!(
        entries
            .iter()
            .rfind(|entry| entry["request"]["url"] == me)
            .unwrap()["_sentAs"],
        "Bob the clerk"
    );
}

#[tokio::test]
async fn making_a_user_is_no_login() {
    let (sakshi, office) = (Sakshi::scripting().await, Office::start().await);
    office.log_in(&sakshi, "alice").await;
    office.site.route("/users", |_| {
        (
            [(
                "set-cookie",
                format!("flash={}", sakshi_journal::random_hex()),
            )],
            "Made",
        )
    });
    let body = "new URLSearchParams({username: 'carol', password: 'An0ther-pass-99'})";
    office
        .run(
            &sakshi,
            &format!("fetch('/users', {{method: 'POST', body: {body}}})"),
        )
        .await;
    assert_eq!(sent_as(&sakshi, &office.site.at("/me")).await, "alice");
}

#[tokio::test]
async fn a_journey_does_not_take_another_users_session_for_its_own() {
    let (sakshi, office) = (Sakshi::scripting().await, Office::start().await);
    office.log_in(&sakshi, "bob").await;
    let journey = json!({
        "name": "alice",
        "login_url": office.site.at("/login"),
        "username_env_var_id": sakshi.set_variable(&["USER"], "alice").await,
        "password_env_var_id": sakshi.set_variable(&["PASS", "--secret"], PASSWORD).await,
        "verification": {"url_contains": "/home"},
    });
    let journey = sakshi.call("auth_journey_record", journey).await["journey_id"].take();
    let ensured = sakshi
        .call("auth_journey_ensure", json!({"journey_id": journey}))
        .await;
    assert_eq!(ensured["method"], "login");
    assert!(
        ensured["warning"]
            .as_str()
            .unwrap()
            .contains("the session of bob"),
        "{ensured}"
    );
    assert_eq!(office.senders("GET", "/home").pop().unwrap(), "alice");
}
