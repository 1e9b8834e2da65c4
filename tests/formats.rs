//! Projects as earlier and later releases store them. The samples are never recorded again.

use std::io::Cursor;

use crate::support::*;

/// A run of `sakshi demo`, with the checkpoint, trace export and bundle that it gave.
const FORMAT_1: &[u8] = include_bytes!("formats/1.zip");
/// A project whose `format` entry says 9999.
const FUTURE: &[u8] = include_bytes!("formats/future.zip");

fn unpacked(sample: &[u8]) -> Sakshi {
    let sakshi = Sakshi::new();
    zip::ZipArchive::new(Cursor::new(sample))
        .unwrap()
        .extract(sakshi.path(""))
        .unwrap();
    sakshi
}

#[tokio::test]
async fn a_project_in_format_1_verifies_replays_to_the_same_bytes_and_takes_more_work() {
    let mut sakshi = unpacked(FORMAT_1);
    let read = |name: &str| std::fs::read(sakshi.path(name)).unwrap();
    let exported: Value = serde_json::from_slice(&read("trace.json")).unwrap();
    let verify = ["verify", "--expect", "checkpoint.txt", "--json"];
    let verdict: Value = serde_json::from_str(&sakshi.must(&verify).await).unwrap();
    assert_eq!(column(&verdict["ranges"], "proof"), ["matched"]);
    sakshi.must(&["verify", "bundle.zip"]).await;
    sakshi.must(&["replay"]).await;
    std::fs::write(
        sakshi.path("checkpoint.json"),
        sakshi.must(&["checkpoint", "--json"]).await,
    )
    .unwrap();
    sakshi
        .must(&["verify", "--expect", "checkpoint.json"])
        .await;
    sakshi
        .must(&[
            "replay",
            "--trace",
            exported["trace_id"].as_str().unwrap(),
            "--out",
            "again.json",
        ])
        .await;
    assert!(read("again.json") == read("trace.json"));
    // These read every payload and body.
    let day = &exported["started_at"].as_str().unwrap()[..10];
    assert_eq!(
        json!(sakshi.log(&["--since", day, "--until", day]).await.len()),
        verdict["ranges"][0]["to"]
    );
    sakshi
        .must(&["export", "bundle", "--out", "whole.zip"])
        .await;

    sakshi.restart(&[]).await;
    let entry = sakshi.entry("GET", "/office/takings").await;
    assert_eq!(
        sakshi
            .call("get_http_entry", json!({"entry_id": entry}))
            .await["response"]["status"],
        303
    );
    sakshi.stop().await;
    sakshi.must(&verify).await;
}

#[tokio::test]
async fn a_project_from_a_later_release_is_refused_unchanged() {
    let sakshi = unpacked(FUTURE);
    for words in [
        &["serve"][..],
        &["log"],
        &["verify"],
        &["replay"],
        &["env", "set", "NAME"],
        &["shred", "--yes"],
    ] {
        let said = sakshi.fails(1, words).await;
        assert!(
            said.contains("9999") && said.to_lowercase().contains("upgrade"),
            "{words:?}: {said}"
        );
    }
}
