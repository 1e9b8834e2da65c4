//! Logins that do the least that works, and never lock an account.

use crate::support::*;

async fn journey(
    sakshi: &Sakshi,
    login_url: &str,
    user: &str,
    password: &str,
    verification: Value,
) -> Value {
    let username = sakshi.set_variable(&[&format!("USER_{user}")], user).await;
    let password = sakshi
        .set_variable(&["PASS", "--secret"], &format!("{password}\r\n"))
        .await;
    let journey = json!({"name": user, "login_url": login_url, "username_env_var_id": username, "password_env_var_id": password, "verification": verification});
    json!({"journey_id": sakshi.call("auth_journey_record", journey).await["journey_id"]})
}

fn logins(site: &Site) -> usize {
    site.seen("/login")
        .iter()
        .filter(|request| request.method == "POST")
        .count()
}

#[tokio::test]
async fn ensure_tries_the_session_then_the_saved_state_then_one_login() {
    let (mut sakshi, bank) = (Sakshi::start().await, Site::bank().await);
    let checks = json!({"url_not_contains": "/login", "selector": "#pay", "cookie_names": ["session"], "request": {"url": "/reports"}});
    let admin = journey(
        &sakshi,
        &bank.at("/login"),
        "admin",
        PASSWORD,
        checks.clone(),
    )
    .await;
    assert!(bank.seen("").is_empty(), "recording a journey ran it");
    let ensure = async |sakshi: &Sakshi, journey: &Value| {
        (
            sakshi.call("auth_journey_ensure", journey.clone()).await["method"].clone(),
            logins(&bank),
        )
    };
    let (one, other) = tokio::join!(ensure(&sakshi, &admin), ensure(&sakshi, &admin));
    assert!(
        [one.clone(), other.clone()].contains(&(json!("current_session"), 1)),
        "{one:?} {other:?}"
    );
    sakshi.restart(&[SEND]).await;
    assert_eq!(ensure(&sakshi, &admin).await, (json!("restored_state"), 1));
    bank.sessions.lock().clear();
    assert_eq!(ensure(&sakshi, &admin).await, (json!("login"), 2));

    let viewer = journey(&sakshi, &bank.at("/login"), "viewer", PASSWORD, checks).await;
    assert_eq!(
        ensure(&sakshi, &viewer).await,
        (json!("login"), 3),
        "admin's session passed for viewer's"
    );
    assert!(sakshi.snapshot().await.contains("Hello viewer"));
    assert_eq!(ensure(&sakshi, &admin).await, (json!("restored_state"), 3));
    assert!(sakshi.snapshot().await.contains("Hello admin"));
}

#[tokio::test]
async fn a_wrong_password_is_never_tried_a_third_time() {
    let (sakshi, bank) = (Sakshi::start().await, Site::bank().await);
    let admin = journey(
        &sakshi,
        &bank.at("/login"),
        "admin",
        "not the one",
        json!({"url_contains": "/dashboard"}),
    )
    .await;
    for submitted in [1, 2, 2] {
        sakshi
            .refuses("auth_failed", "auth_journey_ensure", admin.clone())
            .await;
        assert_eq!(logins(&bank), submitted);
    }
    sakshi
        .cli(&["env", "set", "PASS", "--secret"], PASSWORD)
        .await;
    assert_eq!(
        sakshi.call("auth_journey_ensure", admin).await["status"],
        "authenticated"
    );
    let stages: Vec<_> = sakshi
        .log(&["--kind", "login"])
        .await
        .into_iter()
        .filter(|event| event["method"] == "login" && event["stage"] != "password_entered")
        .map(|event| event["stage"].clone())
        .collect();
    assert_eq!(
        stages,
        [
            "started", "failed", "started", "failed", "started", "verified"
        ]
    );
}

#[tokio::test]
async fn the_default_steps_cope_with_ordinary_login_forms() {
    let (sakshi, bank) = (Sakshi::start().await, Site::bank().await);
    bank.route("/second", |request| {
        html(&format!("<form method=post action=/login><input type=hidden name=email value={}><input type=password name=pw aria-label=Password><button>Go</button></form>", request.field("identifier")))
    });
    let script_login = "fetch('/login',{method:'POST',body:new URLSearchParams({email:u.value,pw:p.value})}).then(r=>location=r.url)";
    let forms = [
        "<form method=post action=/second><label>Email <input name=identifier type=email value=x@y></label><button formnovalidate>Next</button></form>".to_owned(),
        "<form role=search><input name=q placeholder=Search><button>Search</button></form><form method=post action=/login><input name=email placeholder=Username>\
         <input name=pw type=password><button type=button onclick=report('wrong')>Show</button><input type=submit value='Log in'></form>"
            .into(),
        format!("<input id=u placeholder=Email><input id=p type=password><button onclick=report('wrong')>Forgot password</button><button onclick=\"{script_login}\">Sign in</button>"),
        format!("<form onsubmit=\"p.hidden?p.hidden=false:{script_login};return false\"><input id=u autocomplete=username><input id=p type=password hidden><button>Continue</button></form>"),
    ];
    for (done, form) in forms.iter().enumerate() {
        sakshi.call("browser_context_create", json!({})).await;
        let admin = journey(
            &sakshi,
            &bank.page(form),
            "admin",
            PASSWORD,
            json!({"url_contains": "/dashboard"}),
        )
        .await;
        assert_eq!(
            sakshi.call("auth_journey_ensure", admin).await["method"],
            "login",
            "{form}"
        );
        assert_eq!(logins(&bank), done + 1, "{form}");
    }
    bank.expect(&[]).await;
}

#[tokio::test]
async fn a_wrong_password_counts_whichever_step_then_fails() {
    let (sakshi, bank) = (Sakshi::start().await, Site::bank().await);
    let mut steps = ["navigate", "fill_username", "fill_password", "click"]
        .map(|kind| json!({"type": kind}))
        .to_vec();
    steps.push(json!({"type": "click", "selector": "#next", "timeout_ms": 100}));
    let journey = json!({
        "name": "Admin",
        "login_url": bank.at("/login"),
        "username_env_var_id": sakshi.set_variable(&["USER"], "admin").await,
        "password_env_var_id": sakshi.set_variable(&["PASS", "--secret"], "not the one").await,
        "verification": {"url_contains": "/dashboard"},
        "steps": steps,
    });
    let journey = sakshi.call("auth_journey_record", journey).await["journey_id"].take();
    for submitted in [1, 2, 2] {
        sakshi
            .attempt("auth_journey_ensure", json!({"journey_id": journey}))
            .await;
        assert_eq!(logins(&bank), submitted);
    }
}
