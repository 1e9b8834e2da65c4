//! Reading, checking and erasing the record: `log`, `verify`, `shred`, `serve --read-only` and the
//! journal's search.

use tokio::io::{AsyncBufReadExt, BufReader};

use crate::support::*;

fn paths(events: Vec<Value>) -> Vec<Value> {
    column(&events.into(), "path")
}

async fn search(sakshi: &Sakshi, arguments: Value) -> Vec<Value> {
    sakshi.call("search_journal", arguments).await["events"]
        .as_array()
        .unwrap()
        .clone()
}

#[tokio::test]
async fn each_word_that_the_log_shows_of_an_exchange_finds_it() {
    let sakshi = Sakshi::scripting().await;
    let office = Office::start().await;
    office.enter(&sakshi).await;
    let blocked = "<img src=http://elsewhere.invalid/Logo>";
    sakshi.open(&office.site.page(blocked)).await;
    let kinds = ["request", "response", "finished"];
    let events = sakshi.log(&["--kind", &kinds.join(",")]).await;
    let mut finders = std::collections::BTreeMap::new();
    for event in &events {
        for word in event
            .to_string()
            .split(|mark: char| !mark.is_alphanumeric())
        {
            let key = (event["kind"].to_string(), word.to_uppercase());
            finders.entry(key).or_insert(event);
        }
    }
    for word in ["ALICE", "LOGO"] {
        assert!(finders.keys().any(|(_, known)| known == word), "{word}");
    }
    for ((_, word), event) in finders {
        let (kind, time) = (&event["kind"], &event["time"]);
        let asked = json!({"kinds": [kind], "contains": word, "since": time, "until": time});
        assert!(
            search(&sakshi, asked).await.contains(event),
            "{word}: {event}"
        );
    }
}

#[tokio::test]
async fn the_log_and_the_search_filter_alike() {
    let sakshi = Sakshi::start().await;
    let site = Site::start().await;
    let open = async |path: &str| sakshi.open(&site.route(path, |_| html(""))).await;
    open("/first").await;
    let context = sakshi.call("browser_context_create", json!({})).await["context_id"].take();
    let action = open("/second").await["browser_action_id"].take();
    let trace = sakshi.traced(async || _ = open("/third").await).await;
    open("/fourth").await;
    let time = sakshi.log(&["--kind", "request"]).await[2]["time"].take();
    for (flag, argument, value, wanted) in [
        (
            "--context",
            "context_id",
            context,
            &["/second", "/third", "/fourth"][..],
        ),
        ("--action", "browser_action_id", action, &["/second"]),
        ("--trace", "trace_id", trace.into(), &["/third"]),
        ("--since", "since", time.clone(), &["/third", "/fourth"]),
        ("--until", "until", time, &["/first", "/second", "/third"]),
        ("--contains", "contains", "/FOURTH".into(), &["/fourth"]),
    ] {
        let logged = sakshi
            .log(&["--kind", "request", flag, value.as_str().unwrap()])
            .await;
        assert_eq!(
            search(&sakshi, json!({"kinds": ["request"], argument: value})).await,
            logged,
            "{flag}"
        );
        assert_eq!(paths(logged), wanted, "{flag}");
    }
    let mut asked = json!({"kinds": ["request"], "newest_first": true, "limit": 3});
    let mut paged = Vec::new();
    while paged.is_empty() || !asked["cursor"].is_null() {
        let mut page = sakshi.call("search_journal", asked.clone()).await;
        paged.extend(column(&page["events"], "path"));
        asked["cursor"] = page["next_cursor"].take();
    }
    assert_eq!(paged, ["/fourth", "/third", "/second", "/first"]);
    sakshi
        .refuses(
            "invalid_argument",
            "search_journal",
            json!({"kinds": ["requests"]}),
        )
        .await;
    for (flag, value, status) in [
        ("--kind", "requests", 2),
        ("--since", "soon", 2),
        ("--trace", "trace_1", 1),
        ("--action", "act_1", 1),
        ("--context", "ctx_99999", 1),
    ] {
        assert_eq!(
            sakshi.outcome(&["log", flag, value]).await.0,
            status,
            "{flag}"
        );
    }
}

#[tokio::test]
async fn following_shows_each_event_once_across_a_restart_and_only_as_text() {
    let mut sakshi = Sakshi::with(&[]).await;
    let mut following = sakshi.command(&["log", "--follow"]).spawn().unwrap();
    let mut lines = BufReader::new(following.stdout.take().unwrap()).lines();
    let mut seen = Vec::<String>::new();
    for name in ["before", "after"] {
        sakshi
            .call(
                "browser_trace_start",
                json!({"name": format!("{name}\u{1b}[2J\n\u{202e}")}),
            )
            .await;
        while !seen
            .last()
            .is_some_and(|line| line.contains("trace_started") && line.contains(name))
        {
            seen.push(
                lines
                    .next_line()
                    .await
                    .unwrap()
                    .expect("it stopped following"),
            );
        }
        sakshi.restart(&[]).await;
    }
    for (at, line) in seen.iter().enumerate() {
        assert!(
            line.trim_start().starts_with(&format!("{} ", at + 1)) && line.is_ascii(),
            "{line}"
        );
        assert!(!line.contains('\u{1b}'));
    }
}

#[tokio::test]
async fn a_trace_can_begin_at_a_past_action_even_of_an_earlier_start() {
    let mut sakshi = Sakshi::start().await;
    let bank = Site::bank().await;
    sakshi.log_in(&bank, "admin").await;
    let transfer = sakshi.click("Transfer").await["browser_action_id"].take();
    sakshi.restart(&[]).await;
    sakshi
        .refuses(
            "not_found",
            "browser_trace_start",
            json!({"from_action_id": "act_1"}),
        )
        .await;
    let trace = sakshi
        .call("browser_trace_start", json!({"from_action_id": transfer}))
        .await["trace_id"]
        .take();
    sakshi
        .call("browser_trace_stop", json!({"trace_id": trace}))
        .await;
    sakshi
        .call("browser_trace_export", json!({"trace_id": trace}))
        .await;
    sakshi
        .must(&[
            "replay",
            "--trace",
            trace.as_str().unwrap(),
            "--out",
            "trace.json",
        ])
        .await;
    let document: Value =
        serde_json::from_slice(&std::fs::read(sakshi.path("trace.json")).unwrap()).unwrap();
    assert_eq!(document["actions"][0]["browser_action_id"], transfer);
    assert_eq!(
        column(&document["exchanges"], "url"),
        [bank.at("/transfer")]
    );
    assert_eq!(
        column(
            &column(&document["terms"], "permissions").into(),
            "send_requests"
        ),
        [true, false]
    );
}

#[tokio::test]
async fn verify_says_what_is_proven_by_range_and_a_kept_checkpoint_exposes_a_rollback() {
    let mut sakshi = Sakshi::with(&[]).await;
    let journal = "project/journal.redb";
    sakshi.stop().await;
    let older = std::fs::read(sakshi.path(journal)).unwrap();
    sakshi.restart(&[]).await;
    sakshi
        .call("set_env_var", json!({"name": "A", "value": "b"}))
        .await;
    let kept = sakshi.must(&["checkpoint"]).await;
    std::fs::write(
        sakshi.path("kept"),
        format!("\u{feff}{}", kept.replace('\n', "\r\n")),
    )
    .unwrap();
    sakshi.stop().await;
    std::fs::remove_file(sakshi.path("project/data.key")).unwrap();

    let alone = sakshi.must(&["verify"]).await;
    assert!(alone.contains("the end was not cut off"), "{alone}");
    let signer = kept
        .lines()
        .find_map(|line| line.strip_prefix("signer "))
        .unwrap();
    let verdict = sakshi
        .must(&["verify", "--expect", "kept", "--signer", signer, "--json"])
        .await;
    let verdict: Value = serde_json::from_str(&verdict).unwrap();
    assert_eq!(column(&verdict["ranges"], "proof"), ["matched", "signed"]);
    assert_eq!(
        (&verdict["ranges"][1]["to"], &verdict["signer_checked"]),
        (&verdict["events"], &json!(true))
    );
    let stranger = sakshi_journal::Signer::load(&sakshi.path("stranger"))
        .unwrap()
        .key()
        .to_string();
    assert_eq!(
        sakshi.outcome(&["verify", "--signer", &stranger]).await.0,
        1
    );

    std::fs::write(sakshi.path(journal), older).unwrap();
    sakshi.must(&["verify"]).await;
    let (status, said) = sakshi.outcome(&["verify", "--expect", "kept"]).await;
    assert!(status == 1 && said.contains("FAILED"), "{said}");
}

#[tokio::test]
async fn a_read_only_server_answers_from_the_record_and_changes_nothing() {
    let mut sakshi = Sakshi::start().await;
    let bank = Site::bank().await;
    sakshi.log_in(&bank, "admin").await;
    sakshi.stop().await;
    let before = std::fs::read(sakshi.path("project/journal.redb")).unwrap();
    let requests = bank.seen("").len();
    sakshi.restart(&["--read-only", SEND]).await;
    let entry = sakshi.entry("GET", "/dashboard").await;
    let body = sakshi
        .call(
            "get_http_entry_body",
            json!({"entry_id": entry, "part": "response"}),
        )
        .await;
    assert!(body["body"].as_str().unwrap().contains("Hello admin"));
    assert_eq!(
        paths(search(&sakshi, json!({"kinds": ["request"]})).await),
        ["/login", "/login", "/dashboard"]
    );
    for (tool, arguments) in [
        ("browser_navigate", json!({"url": bank.at("/reports")})),
        ("browser_trace_start", json!({})),
        (
            "create_replay_session_from_history",
            json!({"entry_id": entry}),
        ),
    ] {
        assert!(
            sakshi
                .refuses("permission_denied", tool, arguments)
                .await
                .contains("--read-only")
        );
    }
    assert!(sakshi.call("browser_health", json!({})).await["proxy"].is_null());
    sakshi.stop().await;
    assert!(std::fs::read(sakshi.path("project/journal.redb")).unwrap() == before);
    assert_eq!(bank.seen("").len(), requests);
}

#[tokio::test]
async fn shredding_asks_first_and_leaves_a_trail_that_verifies_and_cannot_grow() {
    let mut sakshi = Sakshi::start().await;
    let site = Site::start().await;
    let url = site.route("/patients", |_| html("")) + "?name=Lovelace";
    let trace = sakshi.traced(async || _ = sakshi.open(&url).await).await;
    assert_eq!(
        sakshi.outcome(&["shred", "--yes"]).await.0,
        1,
        "a server has it open"
    );
    sakshi.stop().await;
    for answer in ["", "no\n"] {
        let asked = sakshi.cli(&["shred"], answer).await;
        assert!(
            !asked.status.success()
                && String::from_utf8_lossy(&asked.stdout).contains("Not reached: copies")
        );
    }
    assert!(sakshi.must(&["log"]).await.contains("Lovelace"));

    assert!(sakshi.cli(&["shred"], "yes\r\n").await.status.success());
    assert!(!sakshi.path("project/data.key").exists());
    let log = sakshi.must(&["log"]).await;
    assert!(log.contains("GET") && !log.contains("/patients") && !log.contains("Lovelace"));
    assert!(
        sakshi
            .must(&["verify"])
            .await
            .to_lowercase()
            .contains("shredded")
    );
    for words in [
        &["serve"][..],
        &["export", "har", "--out", "x"],
        &["rerun", "--trace", &trace, SEND],
    ] {
        assert!(
            sakshi.fails(1, words).await.contains("shredded"),
            "{words:?}"
        );
    }
    assert!(sakshi.must(&["shred", "--yes"]).await.contains("already"));
    sakshi.restart(&["--read-only"]).await;
    assert_eq!(
        paths(search(&sakshi, json!({"kinds": ["request"]})).await),
        [Value::Null],
        "the request is still listed, without its path"
    );
    assert_eq!(sakshi.must(&["log"]).await, log);
}
