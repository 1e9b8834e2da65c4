//! Projects as earlier and later releases store them. The samples are never recorded again.

use std::io::Cursor;

use sakshi_journal::FORMAT_VERSION;

use crate::{every_kind::kinds_in_sample, support::*};

/// Each holds a project with the checkpoint, trace export and bundle that it gave, and a shredded
/// copy. `every_kind.rs` recorded them.
const FORMAT_1: &[u8] = include_bytes!("formats/1.zip");
const FORMAT_2: &[u8] = include_bytes!("formats/2.zip");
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
async fn a_project_in_format_1_opens_whole_and_takes_more_work() {
    opens_whole_and_takes_more_work(FORMAT_1, 53).await;
}

#[tokio::test]
async fn a_project_in_format_2_opens_whole_and_takes_more_work() {
    assert_eq!(FORMAT_VERSION, 2, "a new format needs a sample of its own");
    opens_whole_and_takes_more_work(FORMAT_2, sakshi_journal::Kind::NAMES.len()).await;
}

async fn opens_whole_and_takes_more_work(sample: &[u8], kinds: usize) {
    let mut sakshi = unpacked(sample);
    assert_eq!(kinds_in_sample(&sakshi).await.len(), kinds);
    let read = |name: &str| std::fs::read(sakshi.path(name)).unwrap();
    let exported: Value = serde_json::from_slice(&read("trace.json")).unwrap();
    let verify = ["verify", "--expect", "checkpoint.txt", "--json"];
    let verdict: Value = serde_json::from_str(&sakshi.must(&verify).await).unwrap();
    assert_eq!(column(&verdict["ranges"], "proof"), ["matched"]);
    sakshi
        .must(&["verify", "bundle.zip", "--expect", "checkpoint.txt"])
        .await;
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

    let old_events = sakshi.log(&[]).await;

    sakshi.restart(&[SEND]).await;
    let entry = sakshi.entry("GET", "/reports").await;
    let entry = sakshi
        .call("get_http_entry", json!({"entry_id": entry}))
        .await;
    assert_eq!(entry["response"]["status"], 200);
    let site = Site::start().await;
    sakshi.open(&site.page("New work")).await;
    sakshi.stop().await;
    sakshi.must(&verify).await;
    sakshi.must(&["replay"]).await;
    sakshi
        .must(&["export", "bundle", "--out", "later.zip"])
        .await;
    assert_eq!(sakshi.log(&[]).await[..old_events.len()], old_events);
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
