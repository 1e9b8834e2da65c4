//! A review of all that one user did, the sitemap, and the list of changes.

use axum::{
    http::StatusCode,
    response::{IntoResponse, Redirect},
};
use rmcp::{
    model::{CallToolRequest, CallToolRequestParams, ClientRequest},
    service::PeerRequestOptions,
};

use crate::support::*;

fn leaky(office: &Office, path: &str) -> String {
    office.route(path, |_, _| json_answer(record_of("alice")))
}

fn asked(users: &Users) -> Value {
    json!({"context_id": users.alice, "profile_ids": [users.bob], "include_anonymous": true})
}

#[tokio::test]
async fn one_call_finds_the_hole_and_sends_no_write_asset_login_or_repeat() {
    let sakshi = Sakshi::with(&[SEND, "--allow-scripts", "--expect-access", "Bob=/shared/*"]).await;
    let office = Office::start().await;
    let users = office.enter(&sakshi).await;
    for path in ["/records/1", "/shared/1", "/handbook/1"] {
        leaky(&office, path);
    }
    office.route("/records/2", |_, user| {
        if user == "alice" {
            json_answer(record_of(user))
        } else {
            forbidden()
        }
    });
    office.site.route("/about", |_| {
        html("<table><tr><td>Call 555-0199-22</table>")
    });
    office
        .site
        .route("/app.js", |_| ([("content-type", "text/javascript")], "1"));
    office.route("/graphql", |request, _| {
        match request.body.starts_with(b"{\"query\":\"query") {
            true => json_answer(json!({"data": {"pay": record_of("alice")}})),
            false => json_answer(json!({"data": {"raise": {"id": 5512}}})),
        }
    });
    office.route("/notes", |_, _| {
        (StatusCode::CREATED, json_answer(json!({"id": 7001}))).into_response()
    });
    office.route("/notes/7001", |_, _| StatusCode::NO_CONTENT.into_response());
    office.route("/search", |_, _| json_answer(json!([])));
    let work = "(async () => {
        const post = (url, body) => fetch(url, {method: 'POST', body: JSON.stringify(body)});
        for (const time of [1, 2, 3]) await fetch('/records/1?_=' + time);
        for (const path of ['/records/2', '/shared/1', '/handbook/1', '/about', '/app.js'])
            await fetch(path);
        await post('/graphql', {query: 'query Pay { pay { salary } }'});
        await post('/graphql', {query: 'mutation Raise { raise { id } }'});
        await post('/search', {text: 'x'});
        await post('/notes', {text: 'Hello'});
        await fetch('/notes/7001', {method: 'DELETE'});
        await post('/refused', {});
        await post('http://127.0.0.1:1/away', {}).catch(() => {});
        await fetch('/logout?soon', {credentials: 'omit'});
    })()";
    office.run(&sakshi, work).await;

    let mut arguments = asked(&users);
    arguments["expected"] = json!([{"profile_id": users.bob, "paths": ["GET /handbook/*"]}]);
    let reply = sakshi.attempt("authz_review", arguments).await;
    let review = &reply.raw;
    assert_eq!(
        column(&review["exposed"], "path"),
        ["/records/1", "/graphql"],
        "{}",
        reply.text
    );
    assert_eq!(
        column(&review["exposed"], "profile_id"),
        [users.bob.clone(), users.bob.clone()]
    );
    assert_eq!(
        (
            &review["counts"]["expected"],
            &review["counts"]["unclear"],
            &review["remaining"]
        ),
        (&json!(2), &json!(0), &json!(0)),
        "{}",
        reply.text
    );
    assert_eq!(review["left_out"]["write"], 4);
    for (method, path, count) in [
        ("GET", "/app.js", 1),
        ("POST", "/notes", 1),
        ("POST", "/search", 1),
        ("POST", "/login", 2),
        ("GET", "/logout", 1),
    ] {
        assert_eq!(office.senders(method, path).len(), count, "{path}");
    }
    assert_eq!(
        office
            .senders("GET", "/records/1")
            .iter()
            .filter(|user| *user == "bob")
            .count(),
        1
    );
    assert_eq!(
        office
            .site
            .seen("/graphql")
            .iter()
            .filter(|request| request.body.starts_with(b"{\"query\":\"mutation"))
            .count(),
        1
    );

    let sitemap = sakshi.call("get_sitemap", json!({})).await;
    let endpoint = |path: &str| {
        sitemap["endpoints"]
            .as_array()
            .unwrap()
            .iter()
            .find(|found| found["path"] == path)
            .cloned()
    };
    assert_eq!(endpoint("/records/{id}").unwrap()["reviewed"], true);
    assert_eq!(
        endpoint("/me").unwrap()["called_by"],
        json!(["alice", "bob"])
    );
    assert_eq!(
        (
            endpoint("/graphql#Raise").unwrap()["reviewed"].take(),
            endpoint("/app.js")
        ),
        (json!(false), None)
    );

    let changes = sakshi.call("list_changes", json!({})).await["changes"].take();
    assert_eq!(column(&changes, "method"), ["POST", "POST", "DELETE"]);
    assert_eq!(
        column(&changes, "created"),
        [json!(["graphql 5512"]), json!(["notes 7001"]), Value::Null]
    );
    assert_eq!(column(&changes, "undone"), [false, true, false]);
    assert_eq!(column(&changes, "sent_as"), ["alice"; 3]);
    sakshi
        .call(
            "mark_change_undone",
            json!({"change_ids": [changes[0]["change_id"]], "note": "By hand"}),
        )
        .await;
    assert_eq!(
        sakshi.call("list_changes", json!({"undone": false})).await["total"],
        1
    );

    let row = review["exposed"][0]["ogma_history_id"].as_str().unwrap();
    sakshi
        .must(&[
            "overrule",
            row,
            "protected",
            "--reason",
            "Bob is her deputy",
        ])
        .await;
    let judged = sakshi.log(&["--kind", "access_judged"]).await;
    let judged = judged
        .iter()
        .find(|event| event["exchange"] == row)
        .unwrap();
    assert_eq!(
        [
            &judged["access"],
            &judged["contents"]["access"],
            &judged["contents"]["overruled"]["reason"]
        ],
        ["exposed", "protected", "Bob is her deputy"]
    );
    sakshi
        .fails(
            2,
            &[
                "overrule",
                review["exposed"][0]["entry_id"].as_str().unwrap(),
                "exposed",
                "--reason",
                "No row",
            ],
        )
        .await;
}

#[tokio::test]
async fn a_long_review_pauses_goes_on_where_it_was_and_replies_briefly() {
    let (sakshi, office) = (Sakshi::scripting().await, Office::start().await);
    let users = office.enter(&sakshi).await;
    for number in 0..70 {
        leaky(&office, &format!("/records/{number}"));
    }
    office
        .run(
            &sakshi,
            "(async () => { for (let n = 0; n < 70; n++) await fetch('/records/' + n) })()",
        )
        .await;
    let mut arguments = asked(&users);
    arguments["timeout_ms"] = 0.into();
    let paused = sakshi.call("authz_review", arguments.clone()).await;
    assert_eq!(
        paused["remaining"].as_u64().unwrap() + 1,
        paused["requests"]
    );
    arguments["timeout_ms"] = 600_000.into();
    let reply = sakshi.attempt("authz_review", arguments).await;
    assert_eq!(
        (&reply.raw["review_id"], &reply.raw["counts"]["exposed"]),
        (&paused["review_id"], &json!(70))
    );
    assert!(
        reply.text.len() < 8000 && reply.raw["not_listed"].as_u64() > Some(0),
        "{}",
        reply.text
    );
    assert_eq!(
        office.senders("GET", "/records/0"),
        ["alice", "alice", "bob", "nobody", "alice"]
    );
}

#[tokio::test]
async fn a_cancelled_review_keeps_its_rows_and_sends_no_write_twice() {
    let (sakshi, office) = (Sakshi::scripting().await, Office::start().await);
    let users = office.enter(&sakshi).await;
    leaky(&office, "/records/1");
    let slow = office.clone();
    office.site.slow_route("/notes", move |request| {
        let is_alice = slow.user_of(&request).is_some_and(|user| user == "alice");
        async move {
            if !is_alice {
                std::future::pending::<()>().await;
            }
        }
    });
    office
        .run(
            &sakshi,
            "fetch('/records/1').then(() => fetch('/notes', {method: 'POST', body: 'Hello'}))",
        )
        .await;
    let mut arguments = asked(&users);
    arguments["allow_state_change"] = true.into();
    let call = CallToolRequestParams::new("ogma_authz_review")
        .with_arguments(arguments.as_object().unwrap().clone());
    let request = ClientRequest::CallToolRequest(CallToolRequest::new(call));
    let running = sakshi
        .client()
        .send_cancellable_request(request, PeerRequestOptions::no_options())
        .await
        .unwrap();
    eventually("Bob's write", async || {
        office.site.seen("/notes").into_iter().nth(1)
    })
    .await;
    running.cancel(None).await.unwrap();
    sakshi
        .event("outcome", |event| event["code"] == "cancelled")
        .await;

    let review = sakshi.call("authz_review", arguments).await;
    assert_eq!(column(&review["exposed"], "path"), ["/records/1"]);
    assert_eq!(review["left_out"]["interrupted"], 1);
    assert_eq!(office.senders("POST", "/notes"), ["alice", "bob"]);
    assert_eq!(office.senders("GET", "/records/1").len(), 5);
}

#[tokio::test]
async fn a_redirected_write_has_succeeded_only_if_it_ends_well() {
    let sakshi = Sakshi::scripting().await;
    let site = Site::start().await;
    site.route("/list", |_| html("<p class=success>Saved</p>"));
    site.route("/flash", |_| html("<p class=flash-error>Name taken</p>"));
    site.route("/hop", |_| Redirect::to("/flash"));
    site.route("/closed", |_| StatusCode::FORBIDDEN);
    site.route("/private", |_| Redirect::to("/login"));
    site.route("/accept-terms", |_| html("Please read on"));
    sakshi.open(&site.page("Orders")).await;
    let cases = [
        (303, "/list#top", "succeeded"),
        (303, "/list?error=taken", "unknown"),
        (303, "/flash", "unknown"),
        (302, "/hop", "unknown"),
        (302, "/closed", "unknown"),
        (302, "/private", "unknown"),
        (302, "/accept-terms", "unknown"),
        (307, "/closed", "unknown"),
        (202, "/list", "unknown"),
    ];
    for (number, (status, location, _)) in cases.into_iter().enumerate() {
        let status = StatusCode::from_u16(status).unwrap();
        let url = site.route(&format!("/orders/{number}"), move |_| {
            (status, [("location", location)])
        });
        let script = format!(
            "fetch('{url}', {{method: 'POST', body: 'a=1'}}).then(answer => answer.text())"
        );
        sakshi
            .call("browser_execute_js", json!({"script": script}))
            .await;
    }
    let changes = sakshi.call("list_changes", json!({})).await["changes"].take();
    assert_eq!(
        column(&changes, "outcome"),
        cases.map(|(.., outcome)| outcome)
    );
}
