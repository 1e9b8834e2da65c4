//! A human's turn, taken through the console's live view in a second real browser.

use axum::response::{IntoResponse, Redirect};

use crate::support::*;

/// It has letters, so that no id, time or hash holds it by chance.
const CODE: &str = "48Kx-15Zq";

/// The operator's browser, once it shows the agent's tab.
async fn operator_at(console: &Console) -> Sakshi {
    let operator = Sakshi::person_at(&console.url).await;
    operator.find("Live view of the tab").await;
    operator
}

/// Clicks the middle of the picture, which is the middle of the agent's tab.
async fn click_picture(operator: &Sakshi) {
    operator
        .call("browser_click", json!({"selector": "#live-input"}))
        .await;
}

const IN_THE_MIDDLE: &str = "style='position:fixed;inset:45%;width:10%;height:10%'";

#[tokio::test]
async fn the_operator_types_a_one_time_code_and_the_journey_resumes() {
    let (sakshi, site) = (Sakshi::start().await, Site::start().await);
    site.route("/login", |request| match request.field("pw") == PASSWORD {
        true => html(&format!(
            "<form method=post action=/second><input name=code aria-label=Code onclick=report('clicked') {IN_THE_MIDDLE}></form>"
        )),
        false => html("<form method=post><input name=email><input name=pw type=password><button>Sign in</button></form>"),
    });
    site.route("/second", |request| match request.field("code") == CODE {
        true => ([("set-cookie", "session=granted")], Redirect::to("/home")).into_response(),
        false => html("Wrong code"),
    });
    site.route("/home", |_| html("Welcome"));
    let variable = async |name: &str, value: &str, secret: bool| {
        sakshi
            .call(
                "set_env_var",
                json!({"name": name, "value": value, "secret": secret}),
            )
            .await;
        let listed = sakshi.call("list_env_vars", json!({})).await;
        listed["variables"]
            .as_array()
            .unwrap()
            .iter()
            .find(|known| known["name"] == name)
            .unwrap()["id"]
            .clone()
    };
    let steps = [
        "navigate",
        "fill_username",
        "fill_password",
        "click",
        "manual_mfa",
    ]
    .map(|step| json!({"type": step}));
    let journey = json!({
        "name": "admin",
        "login_url": site.at("/login"),
        "username_env_var_id": variable("USER", "admin", false).await,
        "password_env_var_id": variable("PASS", PASSWORD, true).await,
        "steps": steps,
        "verification": {"url_contains": "/home", "cookie_names": ["session"]},
    });
    let journey = sakshi.call("auth_journey_record", journey).await["journey_id"].clone();
    let trace = sakshi.call("browser_trace_start", json!({})).await["trace_id"].clone();
    let paused = sakshi
        .call("auth_journey_ensure", json!({"journey_id": journey}))
        .await;
    assert_eq!(paused["status"], "mfa_required");
    sakshi
        .refuses(
            "human_takeover_active",
            "browser_press_key",
            json!({"key": "Enter"}),
        )
        .await;

    let console = Console::of(&sakshi).await;
    let operator = operator_at(&console).await;
    operator.sees("live", "needs its second factor").await;
    click_picture(&operator).await;
    site.expect(&["clicked"]).await;
    operator
        .call("browser_type_text", json!({"text": format!("{CODE}9")}))
        .await;
    operator.press("Backspace").await;
    operator.press("Enter").await;
    operator.sees("live-url", "/home").await;

    let resumed = json!({"journey_id": journey, "takeover_id": paused["takeover_id"]});
    assert_eq!(
        sakshi.call("auth_journey_resume", resumed).await["status"],
        "authenticated"
    );
    operator.find("Take over").await;
    operator.sees("cards", "Takeovers").await;
    let entry = json!({"entry_id": sakshi.entry("POST", "/second").await});
    let submitted = sakshi.call("get_http_entry", entry).await;
    assert_eq!(submitted["source"], "operator");
    assert_eq!(submitted["request"]["body_preview"], "code=[secret]");
    assert_eq!(
        sakshi
            .call("search_http_history", json!({"body_contains": CODE}))
            .await["total"],
        0
    );

    sakshi
        .call("browser_trace_stop", json!({"trace_id": trace}))
        .await;
    let outputs = [
        sakshi.must(&["report", "--out", "/dev/stdout"]).await,
        sakshi
            .must(&[
                "replay",
                "--trace",
                trace.as_str().unwrap(),
                "--out",
                "/dev/stdout",
            ])
            .await,
        // The search above is the one call in which the test itself names the code.
        sakshi
            .must(&["log", "--json"])
            .await
            .lines()
            .filter(|line| !line.contains("body_contains"))
            .collect(),
        std::fs::read_to_string(sakshi.path("stderr")).unwrap(),
        sakshi.transcript.lock().clone(),
    ];
    for (at, output) in outputs.iter().enumerate() {
        assert!(
            !output.contains(CODE) && !output.contains(&console.token),
            "output {at}"
        );
    }
}

#[tokio::test]
async fn paste_wheel_and_dialogs_pass_and_leave_no_event() {
    let (sakshi, site) = (Sakshi::start().await, Site::start().await);
    let page = format!(
        "<input {IN_THE_MIDDLE} onclick=report('clicked') oninput=report(value)>\
         <script>onwheel = event => report(event.deltaY); onkeydown = event => event.key == 'Enter' && report(prompt('Which branch?'))</script>"
    );
    sakshi.open(&site.page(&page)).await;
    let takeover = sakshi
        .call(
            "browser_human_takeover_start",
            json!({"reason": "Please <b>help</b>"}),
        )
        .await;
    assert!(
        takeover["tell_operator"]
            .as_str()
            .unwrap()
            .contains("sakshi console")
    );
    let console = Console::of(&sakshi).await;
    let operator = operator_at(&console).await;
    operator.sees("live-reason", "Please <b>help</b>").await;
    click_picture(&operator).await;
    site.expect(&["clicked"]).await;

    // Copied in the operator's own browser, which has a clipboard of its own.
    operator
        .call(
            "browser_fill_input",
            json!({"selector": "#search", "value": "साक्षी 42"}),
        )
        .await;
    operator.press("Control+a").await;
    operator.press("Control+x").await;
    operator
        .call(
            "browser_press_key",
            json!({"selector": "#live-input", "key": "Control+v"}),
        )
        .await;
    site.expect(&["साक्षी 42"]).await;
    let wheel = "document.getElementById('live-input').dispatchEvent(new WheelEvent('wheel', {deltaY: 120}))";
    operator.evaluate(wheel).await;
    site.expect(&["120"]).await;
    operator.press("Enter").await;
    operator.sees("live-question", "Which branch?").await;
    operator.fill("Your answer to the dialog", "north").await;
    operator.click("Accept").await;
    site.expect(&["north"]).await;

    sakshi
        .call(
            "browser_human_takeover_complete",
            json!({"takeover_id": takeover["takeover_id"]}),
        )
        .await;
    assert!(
        console
            .ask("POST /input", r#"[{"type": "paste", "text": "late"}]"#)
            .await
            .contains("No takeover")
    );
    let tools = column(&sakshi.log(&["--kind", "command"]).await.into(), "tool");
    assert_eq!(
        tools.len(),
        3,
        "the operator's input became commands: {tools:?}"
    );
    let log = sakshi.must(&["log", "--json"]).await;
    assert!(!log.contains("साक्षी") && !log.contains("north"));
}
