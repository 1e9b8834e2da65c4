//! Findings, their retests and their exports.

use std::io::Read;

use axum::{http::StatusCode, response::IntoResponse};

use crate::support::*;

const RECORD: &str = "/records/1";

fn leak(office: &Office) -> String {
    office.route(RECORD, |_, _| json_answer(record_of("alice")))
}

fn mend(office: &Office) {
    office.route(RECORD, |_, user| {
        if user == "alice" {
            json_answer(record_of(user))
        } else {
            forbidden()
        }
    });
}

async fn found(sakshi: &Sakshi, office: &Office) -> String {
    let bob = office.enter_by_journeys(sakshi).await.bob;
    sakshi
        .open(&office.route("/elsewhere", |_, _| html("Other work")))
        .await;
    sakshi.open(&leak(office)).await;
    let finding = json!({
        "title": "Bob reads {Alice's} pay",
        "severity": "high",
        "description": "No owner check.",
        "cwe": 639,
        "evidence_ids": [sakshi.row("GET", RECORD, &bob).await["ogma_history_id"]],
    });
    sakshi.call("create_finding", finding).await["finding_id"]
        .as_str()
        .unwrap()
        .into()
}

#[tokio::test]
async fn only_a_refusal_of_data_that_is_still_there_is_a_fix() {
    let (mut sakshi, office) = (Sakshi::start().await, Office::start().await);
    let id = found(&sakshi, &office).await;
    let retest = async |truth: &str| {
        let retested = sakshi
            .call("retest_finding", json!({"finding_id": id}))
            .await;
        assert_eq!(retested["result"], truth, "{retested}");
    };
    retest("open").await;
    office.end_sessions_of("alice");
    office.end_sessions_of("bob");
    retest("open").await;
    assert_eq!(sakshi.outcome(&["retest"]).await.0, 1);

    office.route(RECORD, |_, _| StatusCode::NOT_FOUND.into_response());
    retest("inconclusive").await;
    office.route(RECORD, |_, user| {
        if user == "alice" {
            json_answer(json!({"note": "Nothing here now"}))
        } else {
            forbidden()
        }
    });
    retest("inconclusive").await;
    office.site.route(RECORD, |_| StatusCode::BAD_GATEWAY);
    assert_eq!(sakshi.outcome(&["retest", &id]).await.0, 3);
    mend(&office);
    retest("fixed").await;

    office.end_sessions_of("bob");
    office
        .site
        .route("/login", |_| StatusCode::SERVICE_UNAVAILABLE);
    retest("inconclusive").await;
    sakshi.stop().await;

    let copy = Office::start().await;
    mend(&copy);
    let map = format!(
        "{}={}",
        office.site.at(""),
        Site::elsewhere(&copy.site.at(""))
    );
    let before = office.site.seen("").len();
    let said = sakshi.must(&["retest", SEND, "--map", &map]).await;
    assert!(said.starts_with("fixed"), "{said}");
    assert_eq!(copy.senders("GET", RECORD), ["alice", "bob", "alice"]);
    assert_eq!(office.site.seen("").len(), before);
}

#[tokio::test]
async fn a_finding_has_a_history_and_travels_with_its_evidence_alone() {
    let (sakshi, office) = (Sakshi::start().await, Office::start().await);
    let id = found(&sakshi, &office).await;
    let unfounded =
        json!({"title": "x", "severity": "low", "description": "", "evidence_ids": ["http_1"]});
    sakshi
        .refuses("not_found", "create_finding", unfounded)
        .await;
    sakshi
        .call(
            "update_finding",
            json!({"finding_id": id, "severity": "critical", "remedy": "Check the owner."}),
        )
        .await;
    let whole = sakshi
        .call("search_findings", json!({"finding_id": id}))
        .await["findings"][0]
        .take();
    assert_eq!(column(&whole["history"], "severity"), ["high", "critical"]);
    assert_eq!(
        sakshi
            .call("search_findings", json!({"severity": "high"}))
            .await["total"],
        0
    );

    sakshi
        .must(&["export", "bundle", "--finding", &id, "--out", "one.zip"])
        .await;
    assert!(sakshi.must(&["verify", "one.zip"]).await.contains(&id));
    let mut bundle =
        zip::ZipArchive::new(std::fs::File::open(sakshi.path("one.zip")).unwrap()).unwrap();
    let mut read = |name: &str| {
        let mut text = String::new();
        bundle
            .by_name(name)
            .unwrap()
            .read_to_string(&mut text)
            .unwrap();
        let session = office.site.seen(RECORD)[0]
            .header("cookie")
            .replace("sid=", "");
        assert!(
            !text.contains(&session) && !text.contains("/elsewhere"),
            "{name}"
        );
        serde_json::from_str::<Value>(&text).unwrap()
    };
    assert_eq!(
        column(&read("traffic.har")["log"]["entries"], "_sentAs"),
        ["alice", "alice", "bob", "alice"]
    );
    assert_eq!(read("finding.json")["rows"][0]["access"], "exposed");
    let run = read("finding.sarif")["runs"][0].take();
    let result = &run["results"][0];
    assert_eq!(
        [
            &result["level"],
            &result["ruleId"],
            &run["tool"]["driver"]["rules"][0]["id"]
        ],
        ["error", &id, &id]
    );
    assert!(
        result["message"]["text"]
            .as_str()
            .unwrap()
            .starts_with("Bob reads {{Alice's}} pay")
    );
    assert_eq!(
        result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        office.site.at(RECORD)
    );

    sakshi
        .call(
            "update_finding",
            json!({"finding_id": id, "status": "withdrawn"}),
        )
        .await;
    sakshi
        .must(&["export", "sarif", "--out", "all.sarif"])
        .await;
    let all: Value =
        serde_json::from_slice(&std::fs::read(sakshi.path("all.sarif")).unwrap()).unwrap();
    assert_eq!(all["runs"][0]["results"], json!([]));
}

#[tokio::test]
async fn a_check_of_text_is_fixed_only_while_its_user_is_logged_in() {
    let (sakshi, office) = (Sakshi::scripting().await, Office::start().await);
    office.log_in(&sakshi, "alice").await;
    sakshi
        .open(&office.route("/trace", |_, _| html("at Billing.java:71")))
        .await;
    let entry = sakshi.entry("GET", "/trace").await;
    let mut finding = json!({
        "title": "A stack trace", "severity": "low", "description": "", "evidence_ids": [entry],
    });
    finding["check"] = json!({"entry_id": entry, "contains": "Payroll.java"});
    sakshi
        .refuses("invalid_argument", "create_finding", finding.clone())
        .await;
    finding["check"]["contains"] = "Billing.java".into();
    let asked = json!({"finding_id": sakshi.call("create_finding", finding).await["finding_id"]});
    let retest = async || sakshi.call("retest_finding", asked.clone()).await["result"].take();
    assert_eq!(retest().await, "open");
    office.route("/trace", |_, _| html("Sorry"));
    assert_eq!(retest().await, "fixed");
    office.end_sessions_of("alice");
    assert_eq!(retest().await, "inconclusive");
}
