//! `sakshi redact`: what the operator names is in no export.

use std::{fs, io::Read};

use crate::support::*;

/// The text of each export, and of each file in a bundle.
async fn exports(sakshi: &Sakshi, finding: &str) -> Vec<(String, String)> {
    let mut texts = Vec::new();
    for words in [
        &["report"][..],
        &["export", "har"],
        &["export", "sarif"],
        &["export", "markdown"],
        &["export", "markdown", "--finding", finding],
        &["export", "bundle"],
        &["export", "bundle", "--finding", finding],
    ] {
        sakshi.must(&[words, &["--out", "out"]].concat()).await;
        let file = fs::File::open(sakshi.path("out")).unwrap();
        let Ok(mut bundle) = zip::ZipArchive::new(file) else {
            texts.push((
                words.join(" "),
                fs::read_to_string(sakshi.path("out")).unwrap(),
            ));
            continue;
        };
        let mut text = String::new();
        for index in 0..bundle.len() {
            bundle
                .by_index(index)
                .unwrap()
                .read_to_string(&mut text)
                .unwrap();
        }
        texts.push((words.join(" "), text));
    }
    texts
}

#[tokio::test]
async fn a_redacted_text_or_body_is_in_no_export_and_each_says_so() {
    let sakshi = Sakshi::scripting().await;
    let office = Office::start().await;
    let bob = office.enter(&sakshi).await.bob;
    let (finding, proof) = office.find_leak(&sakshi, "/records/1", &bob).await;
    let (finding, proof) = (finding.as_str().unwrap(), proof.as_str().unwrap());
    sakshi.snapshot().await;
    sakshi
        .open(&office.site.page("<img src='/find?q=Moving+to+Pune'>"))
        .await;
    assert!(sakshi.report(&[]).await.contains("Moving to Pune"));

    let said = sakshi
        .must(&[
            "redact",
            "--text",
            "Moving to Pune",
            "--reason",
            "A private note",
        ])
        .await;
    assert!(!said.contains("NO body"), "{said}");
    for (name, text) in exports(&sakshi, finding).await {
        assert!(
            !text.contains("Pune") && text.contains("a text (A private note)"),
            "{name}"
        );
    }
    let log = sakshi.must(&["log", "--json"]).await;
    assert!(!log.contains("Pune") && log.contains("[redacted]"));
    sakshi.must(&["redact", "--body", proof]).await;
    sakshi.must(&["export", "har", "--out", "all.har"]).await;
    let har = fs::read_to_string(sakshi.path("all.har")).unwrap();
    assert!(!har.contains("Nothing of note") && har.contains(&format!("the answer of {proof}")));

    assert!(
        sakshi
            .report(&["--unmasked"])
            .await
            .contains("Moving to Pune")
    );
    let retested = sakshi
        .call("retest_finding", json!({"finding_id": finding}))
        .await;
    assert_eq!(retested["result"], "open");
}

#[tokio::test]
async fn a_redaction_of_nothing_is_refused() {
    let mut sakshi = Sakshi::start().await;
    sakshi.stop().await;
    for (flag, value, cause) in [
        ("--text", "ab", "at least 3 characters"),
        ("--body", "http_1", "http_1"),
        ("--picture", "act_999", "act_999"),
    ] {
        let (status, said) = sakshi.outcome(&["redact", flag, value]).await;
        assert!(status != 0 && said.contains(cause), "{said}");
    }
    assert!(sakshi.log(&["--kind", "redacted"]).await.is_empty());
}
