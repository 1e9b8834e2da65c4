//! The main job: an agent logs in, and the journal rebuilds and proves it offline.

use crate::support::*;

#[tokio::test]
async fn a_login_is_recorded_rebuilt_and_verified_offline() {
    let (mut sakshi, bank) = (Sakshi::start().await, Site::bank().await);
    let trace = sakshi
        .call("browser_trace_start", json!({"name": "login"}))
        .await["trace_id"]
        .clone();
    let clicked = sakshi.log_in(&bank, "admin").await;
    assert_eq!(column(&clicked["requests"], "status"), [303, 200]);
    assert_eq!(clicked["url"], bank.at("/dashboard"));
    assert!(sakshi.snapshot().await.contains("heading \"Hello admin\""));
    assert_eq!(bank.seen("/login")[1].field("pw"), PASSWORD);
    let post = &clicked["requests"][0]["ogma_history_id"];
    assert_eq!(
        sakshi
            .call(
                "get_http_entry_body",
                json!({"entry_id": post, "part": "request"})
            )
            .await["body"],
        "email=admin&pw=[secret]"
    );

    sakshi
        .call(
            "browser_trace_note",
            json!({"trace_id": trace, "note": "in as admin"}),
        )
        .await;
    sakshi
        .call("browser_trace_stop", json!({"trace_id": trace}))
        .await;
    let artifact = sakshi
        .call("browser_trace_export", json!({"trace_id": trace}))
        .await["artifact_id"]
        .clone();
    sakshi
        .must(&[
            "files",
            "get",
            artifact.as_str().unwrap(),
            "--out",
            "live.json",
        ])
        .await;
    assert!(sakshi.stop().await.unwrap().success());

    let before = bank.seen("").len();
    sakshi
        .must(&[
            "replay",
            "--trace",
            trace.as_str().unwrap(),
            "--out",
            "rebuilt.json",
        ])
        .await;
    let live = std::fs::read_to_string(sakshi.path("live.json")).unwrap();
    assert_eq!(
        std::fs::read_to_string(sakshi.path("rebuilt.json")).unwrap(),
        live
    );
    assert_eq!(bank.seen("").len(), before);
    let document: Value = serde_json::from_str(&live).unwrap();
    let click = document["actions"]
        .as_array()
        .unwrap()
        .iter()
        .find(|action| action["tool"] == "ogma_browser_click")
        .unwrap();
    assert_eq!(
        (&click["locator"]["role"], &click["locator"]["name"]),
        (&json!("button"), &json!("Sign in"))
    );
    assert_eq!(column(&click["network"], "relation"), ["caused", "caused"]);
    assert_eq!(column(&document["notes"], "note"), ["in as admin"]);

    let verdict: Value = serde_json::from_str(&sakshi.must(&["verify", "--json"]).await).unwrap();
    assert_eq!(
        (
            column(&verdict["ranges"], "proof"),
            &verdict["ranges"][0]["to"]
        ),
        (vec![json!("signed")], &verdict["events"])
    );
    let session = bank.sessions.lock().keys().next().unwrap().clone();
    let shown = [
        live,
        sakshi.must(&["log", "--json"]).await,
        sakshi.transcript.lock().clone(),
    ];
    assert!(
        shown
            .iter()
            .all(|text| !text.contains(&session) && !text.contains("t0p"))
    );
}
