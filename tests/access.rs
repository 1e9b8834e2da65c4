//! Access verdicts, on endpoints whose truth the server knows.

use std::sync::Arc;

use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use parking_lot::Mutex;

use crate::support::*;

/// How a route shows a record, or the lack of one, to a reader.
type Format = fn(&str, &Value) -> Response;

fn table(reader: &str, record: &Value) -> Response {
    let cells = record
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| !value.is_null());
    let rows: String = cells
        .map(|(name, value)| format!("<tr><th>{name}<td>{}", value.to_string().trim_matches('"')))
        .collect();
    let token = sakshi_journal::random_hex();
    office_page(
        reader,
        &format!("<h1>Personalakte</h1><table>{rows}</table><i data-nonce={token}></i>"),
    )
}

fn envelope(_: &str, record: &Value) -> Response {
    json_answer(json!({"status": "ok", "request": sakshi_journal::random_hex(), "data": record}))
}

fn shell(_: &str, record: &Value) -> Response {
    html(&format!(
        "<div id=app></div><script>window.state = {}</script>",
        json!({"employee": record})
    ))
}

fn file(_: &str, record: &Value) -> Response {
    let bytes = record
        .to_string()
        .bytes()
        .map(|byte| byte ^ 0xa5)
        .collect::<Vec<_>>();
    (
        [("content-type", "application/pdf")],
        [b"%PDF-1.7\0".to_vec(), bytes].concat(),
    )
        .into_response()
}

fn grpc(_: &str, record: &Value) -> Response {
    let mut message = Vec::new();
    for (number, value) in (1..).zip(
        record
            .as_object()
            .into_iter()
            .flat_map(|record| record.values()),
    ) {
        let text = value.to_string().replace('"', "");
        message.extend(
            [number << 3 | 2, text.len() as u8]
                .into_iter()
                .chain(text.bytes()),
        );
    }
    let frame = [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat();
    ([("content-type", "application/grpc-web+proto")], frame).into_response()
}

#[tokio::test]
async fn a_read_is_judged_by_whose_data_it_gave_in_any_format_and_under_any_status() {
    let (sakshi, office) = (Sakshi::scripting().await, Office::start().await);
    let bob = office.enter(&sakshi).await.bob;
    let formats: [Format; 5] = [table, envelope, shell, file, grpc];
    let mut cases = Vec::new();
    for format in formats {
        cases.push((format, 200, record_of("alice"), "exposed"));
        cases.push((format, 200, record_of("bob"), "protected"));
        cases.push((format, 200, Value::Null, "protected"));
    }
    cases.extend([
        (table as Format, 302, record_of("alice"), "exposed"),
        (envelope, 500, record_of("alice"), "exposed"),
        (envelope, 200, json!({"salary": 81250}), "exposed"),
        (envelope, 200, json!({"note": "Moving to Pune"}), "exposed"),
        (table, 404, Value::Null, "protected"),
        (envelope, 503, Value::Null, "unclear"),
        (envelope, 429, Value::Null, "unclear"),
        (envelope, 202, Value::Null, "unclear"),
        (envelope, 200, json!({"error": "RATE_LIMITED"}), "unclear"),
    ]);
    for (number, (format, status, given, truth)) in cases.into_iter().enumerate() {
        let path = format!("/records/{number}/view");
        let told = given.clone();
        office.route(&path, move |_, user| match user {
            "alice" => format(user, &record_of(user)),
            _ => (StatusCode::from_u16(status).unwrap(), format(user, &given)).into_response(),
        });
        office.run(&sakshi, &format!("fetch('{path}')")).await;
        let row = sakshi.row("GET", &path, &bob).await;
        assert_eq!(row["access"], truth, "{path} {status} {told}: {row}");
        assert_eq!(row["verdict"] == "same_as_original", truth == "exposed");
    }

    // A list with nothing in it cannot show whether it is guarded.
    office.route("/audit", |_, _| envelope("", &json!([])));
    office.run(&sakshi, "fetch('/audit')").await;
    assert_eq!(sakshi.row("GET", "/audit", &bob).await["access"], "unclear");
}

#[tokio::test]
async fn each_carrier_of_a_credential_is_swapped_and_none_of_the_originals_is_sent() {
    let (sakshi, office) = (Sakshi::scripting().await, Office::start().await);
    let bob = office.enter(&sakshi).await.bob;
    for (number, call) in [
        "fetch(url)",
        "bearer(url)",
        "fetch(url + '?access_token=' + key, {credentials: 'omit'})",
        "fetch(url + '?ticket=' + key, {headers: {'X-Who': key}})",
    ]
    .into_iter()
    .enumerate()
    {
        let path = format!("/records/{number}");
        office.route(&path, |_, user| {
            if user == "alice" {
                json_answer(record_of(user))
            } else {
                forbidden()
            }
        });
        office
            .run(&sakshi, &call.replace("url", &format!("'{path}'")))
            .await;
        let row = sakshi.row("GET", &path, &bob).await;
        assert_eq!(
            (&row["access"], &row["verdict"]),
            (&json!("protected"), &json!("denied")),
            "{call}: {row}"
        );
        assert_eq!(
            office.senders("GET", &path),
            ["alice", "alice", "bob", "alice"],
            "{call}"
        );
        let alices = office
            .site
            .seen("/home")
            .pop()
            .unwrap()
            .header("cookie")
            .replace("sid=", "");
        assert!(
            !format!("{:?}", office.site.seen(&path)[2]).contains(&alices),
            "{call}"
        );
    }
}

#[tokio::test]
async fn a_cookie_that_names_the_object_stays_and_a_304_is_read_afresh() {
    let (sakshi, office) = (Sakshi::scripting().await, Office::start().await);
    let bob = office.enter(&sakshi).await.bob;
    office.route("/payslip", |request, user| {
        let owner = if request.header("cookie").contains("account_id=7") {
            "alice"
        } else {
            user
        };
        let caching = [("etag", "\"1\""), ("cache-control", "no-cache")];
        match request.header("if-none-match") {
            "" => (caching, json_answer(record_of(owner))).into_response(),
            _ => (StatusCode::NOT_MODIFIED, caching).into_response(),
        }
    });
    let twice = "(document.cookie = 'account_id=7', \
        fetch('/payslip').then(r => r.text()).then(() => fetch('/payslip')))";
    office.run(&sakshi, twice).await;
    assert_eq!(
        office.site.seen("/payslip")[1].header("if-none-match"),
        "\"1\""
    );
    let row = sakshi.row("GET", "/payslip", &bob).await;
    assert_eq!(row["access"], "exposed", "{row}");
    assert!(
        row["evidence"]["values"].to_string().contains("81250"),
        "{row}"
    );
}

#[tokio::test]
async fn a_refusal_says_nothing_once_the_login_has_ended_unless_a_journey_mends_it() {
    for has_journeys in [false, true] {
        let (sakshi, office) = (Sakshi::scripting().await, Office::start().await);
        let users = match has_journeys {
            true => office.enter_by_journeys(&sakshi).await,
            false => office.enter(&sakshi).await,
        };
        let url = office.route("/records/1", |_, _| json_answer(record_of("alice")));
        let tab = sakshi.open(&url).await["tab_id"].take();
        office.end_sessions_of("bob");
        let row = sakshi.row("GET", "/records/1", &users.bob).await;
        let expected = if has_journeys {
            ["exposed", "same_as_original"]
        } else {
            ["unclear", "logged_out"]
        };
        assert_eq!([&row["access"], &row["verdict"]], expected, "{row}");
        assert_eq!(
            sakshi.open(&url).await["tab_id"],
            tab,
            "the active tab moved"
        );
    }
}

#[tokio::test]
async fn a_form_is_sent_with_a_token_that_its_page_has_just_given_to_the_identity() {
    let (sakshi, office) = (Sakshi::scripting().await, Office::start().await);
    let bob = office.enter(&sakshi).await.bob;
    let (issued, notes) = (Mutex::new(Vec::new()), Mutex::new(String::new()));
    office.route("/diary", move |request, user| {
        let body = String::from_utf8_lossy(&request.body);
        let mut issued = issued.lock();
        let is_sent = |(owner, token): &(String, String)| owner == user && body.contains(token);
        if let Some(at) = issued.iter().position(is_sent) {
            issued.remove(at);
            *notes.lock() += "<li>Moving to Pune";
        } else if request.method == "POST" {
            return (StatusCode::FORBIDDEN, "Bad CSRF token").into_response();
        }
        let token = sakshi_journal::random_hex();
        issued.push((user.into(), token.clone()));
        let form = format!(
            "<form method=post><input type=hidden name=csrf_token value={token}>
             <input name=note value='Moving to Pune'><button>Add</button></form>"
        );
        office_page(user, &format!("{form}<ul>{}</ul>", notes.lock()))
    });
    sakshi.open(&office.site.at("/diary")).await;
    sakshi.click("Add").await;
    let row = sakshi.row("POST", "/diary", &bob).await;
    assert_eq!(row["access"], "exposed", "{row}");
    assert_eq!(office.senders("POST", "/diary"), ["alice", "bob"]);
}

#[tokio::test]
async fn a_write_is_judged_by_its_effect_and_never_repeated_as_its_own_user() {
    let (sakshi, office) = (Sakshi::scripting().await, Office::start().await);
    let bob = office.enter(&sakshi).await.bob;
    for (board, (status, is_kept, truth)) in [
        (200, true, "exposed"),
        (403, true, "exposed"),
        (200, false, "protected"),
        (403, false, "protected"),
    ]
    .into_iter()
    .enumerate()
    {
        let path = format!("/boards/{board}/notes");
        let notes = Mutex::new(Vec::new());
        office.route(&path, move |request, user| {
            if request.method == "GET" {
                return json_answer(json!(*notes.lock()));
            }
            if user == "alice" || is_kept {
                notes
                    .lock()
                    .push(json!({"text": String::from_utf8_lossy(&request.body)}));
            }
            StatusCode::from_u16(if user == "alice" { 200 } else { status })
                .unwrap()
                .into_response()
        });
        let post = format!("fetch('{path}', {{method: 'POST', body: 'Ship it'}})");
        office
            .run(&sakshi, &format!("{post}.then(() => fetch('{path}'))"))
            .await;
        let row = sakshi.row("POST", &path, &bob).await;
        assert_eq!(row["access"], truth, "{status} {is_kept}: {row}");
        assert_eq!(office.senders("POST", &path), ["alice", "bob"]);
    }

    // A second ticket does not show on the first one's page.
    let tickets = Mutex::new(0);
    office.route("/tickets", move |_, _| {
        *tickets.lock() += 1;
        axum::response::Redirect::to(&format!("/tickets/{}", tickets.lock())).into_response()
    });
    office.route("/tickets/1", |_, user| {
        office_page(user, "<li>Printer on fire")
    });
    let post = "fetch('/tickets', {method: 'POST', body: 'Printer on fire'})";
    office.run(&sakshi, post).await;
    assert_eq!(
        sakshi.row("POST", "/tickets", &bob).await["access"],
        "unclear"
    );

    // Saving a page again adds nothing to the history that it lists.
    office.route("/wiki/plans", |_, user| {
        let form =
            "<form method=post><input name=title value='Plans for June'><button>Save</button>";
        office_page(user, &format!("{form}</form><li>Renamed to Plans for June"))
    });
    sakshi.open(&office.site.at("/wiki/plans")).await;
    sakshi.click("Save").await;
    office.run(&sakshi, "fetch('/wiki/plans')").await;
    assert_eq!(
        sakshi.row("POST", "/wiki/plans", &bob).await["access"],
        "unclear"
    );

    // Anyone may set the title, but it has that value already.
    office.route("/boards/9", |_, _| {
        json_answer(json!({"title": "Plans for May"}))
    });
    let put = "fetch('/boards/9', {method: 'PUT', body: 'Plans for May'})";
    office
        .run(&sakshi, &format!("{put}.then(() => fetch('/boards/9'))"))
        .await;
    assert_eq!(
        sakshi.row("PUT", "/boards/9", &bob).await["access"],
        "unclear"
    );
    let changes = sakshi.call("list_changes", json!({})).await["changes"].take();
    assert_eq!(column(&changes, "outcome").last().unwrap(), "unknown");
}

#[tokio::test]
async fn a_delete_is_held_unsent_and_tried_by_the_others_first() {
    let (sakshi, office) = (Sakshi::scripting().await, Office::start().await);
    let bob = office.enter(&sakshi).await.bob;
    for (number, checks_owner, holds, truth) in [
        (1, false, true, "exposed"),
        (2, true, true, "protected"),
        (3, false, false, "unclear"),
    ] {
        let path = format!("/drafts/{number}");
        let exists = Arc::new(Mutex::new(true));
        let kept = exists.clone();
        let url = office.route(&path, move |request, user| match request.method.as_str() {
            _ if !*kept.lock() => StatusCode::NOT_FOUND.into_response(),
            "GET" => office_page(
                user,
                "<button onclick=\"confirm('Sure?') && \
                    fetch('', {method: 'DELETE'}).then(r => report(r.status))\">Drop</button>",
            ),
            _ => {
                *kept.lock() = checks_owner && user != "alice";
                StatusCode::OK.into_response()
            }
        });
        sakshi.open(&url).await;
        sakshi
            .call(
                "browser_click",
                json!({"selector": "button", "hold_writes": holds}),
            )
            .await;
        sakshi
            .call("browser_handle_dialog", json!({"action": "accept"}))
            .await;
        let asked = json!({"method": "DELETE", "path_contains": path});
        eventually("the delete", async || {
            let found = sakshi.call("search_http_history", asked.clone()).await;
            found["entries"][0]["duration_ms"].as_f64()
        })
        .await;
        assert_eq!(*exists.lock(), holds);
        let row = sakshi.row("DELETE", &path, &bob).await;
        assert_eq!(row["access"], truth, "{row}");
        assert_eq!(
            office.senders("DELETE", &path).contains(&"alice".into()),
            !holds
        );
    }
}

#[tokio::test]
async fn markers_decide_a_doubt_and_cannot_test_guesses_at_a_credential() {
    const KEY: &str = "k7Qm2xZ9vB4nR8tW";
    let (sakshi, office) = (Sakshi::scripting().await, Office::start().await);
    let bob = office.enter(&sakshi).await.bob;
    let memo = office.route("/memos/1", |_, user| {
        let rest = if user == "alice" {
            "<p>For the board</p>"
        } else {
            ""
        };
        office_page(user, &format!("<p>We close the plant</p>{rest}"))
    });
    sakshi.open(&memo).await;
    let entry = sakshi.entry("GET", "/memos/1").await;
    let access = async |entry: &Value, marker: &str| {
        let asked = json!({"entry_id": entry, "profile_ids": [bob], "markers": [marker]});
        sakshi.call("authz_matrix_test", asked).await["rows"][0]["access"].take()
    };
    assert_eq!(access(&entry, "no such text").await, "unclear");
    assert_eq!(access(&entry, "close the plant").await, "exposed");

    office.route("/teams", |_, _| json_answer(json!({"api_key": KEY})));
    office.run(&sakshi, "fetch('/teams')").await;
    let entry = sakshi.entry("GET", "/teams").await;
    assert_eq!(
        access(&entry, &KEY[..5]).await,
        access(&entry, "wrong").await
    );
    assert!(!sakshi.transcript.lock().contains(KEY));
}

#[tokio::test]
async fn a_read_is_tried_with_the_originals_user_id_and_with_the_others_own() {
    let (sakshi, office) = (Sakshi::scripting().await, Office::start().await);
    sakshi
        .call("browser_context_create", json!({"name": "bob"}))
        .await;
    office.log_in(&sakshi, "bob").await;
    office
        .run(&sakshi, "fetch('/me', {headers: {'X-User-Id': 'bob'}})")
        .await;
    let bob = sakshi
        .call("auth_capture_profile", json!({"name": "bob"}))
        .await["profile_id"]
        .take();
    sakshi.call("browser_context_create", json!({})).await;
    office.log_in(&sakshi, "alice").await;
    office.route("/pay/1", |request, user| {
        match request.header("x-user-id") == user {
            true => json_answer(record_of("alice")),
            false => forbidden(),
        }
    });
    office.route("/pay/2", |request, _| {
        json_answer(record_of(request.header("x-user-id")))
    });
    for path in ["/pay/1", "/pay/2"] {
        office
            .run(
                &sakshi,
                &format!("fetch('{path}', {{headers: {{'X-User-Id': 'alice'}}}})"),
            )
            .await;
        assert_eq!(
            sakshi.row("GET", path, &bob).await["access"],
            "exposed",
            "{path}"
        );
    }
}

#[tokio::test]
async fn a_held_write_shows_in_a_flag_a_word_or_an_order_and_else_is_unclear() {
    let (sakshi, office) = (Sakshi::scripting().await, Office::start().await);
    let bob = office.enter(&sakshi).await.bob;
    let document =
        || json!({"public": false, "status": "pending", "tags": ["first tag", "second tag"]});
    for (number, (change, truth)) in [
        (json!({"public": true}), "exposed"),
        (json!({"status": "approved"}), "exposed"),
        (json!({"tags": ["second tag", "first tag"]}), "exposed"),
        (json!({"pin": "never shown"}), "unclear"),
    ]
    .into_iter()
    .enumerate()
    {
        let path = format!("/docs/{number}");
        let kept = Mutex::new(document());
        let script =
            format!("fetch('{path}', {{method: 'PATCH', body: JSON.stringify({change})}})");
        office.route(&path, move |request, _| {
            let mut kept = kept.lock();
            if request.method == "GET" {
                return json_answer(kept.clone());
            }
            for (name, value) in kept.as_object_mut().unwrap() {
                *value = change.get(name).unwrap_or(value).clone();
            }
            StatusCode::NO_CONTENT.into_response()
        });
        let handler = format!("document.querySelector('button').onclick = () => {script}");
        let page = format!("<button>Save</button><script>{handler}</script>");
        sakshi.open(&office.site.page(&page)).await;
        office.run(&sakshi, &format!("fetch('{path}')")).await;
        sakshi
            .call(
                "browser_click",
                json!({"selector": "button", "hold_writes": true}),
            )
            .await;
        assert_eq!(
            sakshi.row("PATCH", &path, &bob).await["access"],
            truth,
            "{script}"
        );
    }
}
