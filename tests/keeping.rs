//! Backups, damage, erasure, and records in other people's hands.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    process::Stdio,
};

use tokio::io::AsyncReadExt;

use crate::support::*;

/// A stopped server, whose last request was an OPTIONS.
async fn recorded() -> Sakshi {
    let (mut sakshi, site) = (Sakshi::start().await, Site::start().await);
    let page = "<script>fetch('/last', {method: 'OPTIONS'}).then(() => document.body.append('Sent'))</script>";
    sakshi
        .open(&site.route("/first", move |_| html(page)))
        .await;
    sakshi
        .event("request", |request| request["method"] == "OPTIONS")
        .await;
    sakshi.stop().await;
    sakshi
}

fn journal(sakshi: &Sakshi) -> Vec<u8> {
    fs::read(sakshi.path("project/journal.redb")).unwrap()
}

#[tokio::test]
async fn a_backup_of_a_busy_project_is_whole_and_says_whether_it_has_the_key() {
    let (mut sakshi, site) = (Sakshi::start().await, Site::start().await);
    site.route("/busy", |_| "text ".repeat(9000));
    sakshi
        .open(&site.page("<script>(async () => { for (;;) await fetch('/busy') })()</script>"))
        .await;
    eventually("traffic", async || {
        (site.seen("/busy").len() > 20).then_some(())
    })
    .await;
    assert!(
        sakshi
            .must(&["backup", "--out", "copy"])
            .await
            .contains("HOLDS the data key")
    );
    sakshi.stop().await;
    sakshi.fails(2, &["backup", "--out", "copy"]).await;
    sakshi.must(&["verify", "--project", "copy"]).await;
    assert!(
        sakshi
            .log(&[
                "--project",
                "copy",
                "--contains",
                "/busy",
                "--kind",
                "request"
            ])
            .await
            .len()
            >= 20
    );

    fs::rename(sakshi.path("project/data.key"), sakshi.path("vault.key")).unwrap();
    let said = sakshi
        .must(&["backup", "--out", "bare", "--key-file", "vault.key"])
        .await;
    assert!(said.contains("does NOT hold") && !sakshi.path("bare/data.key").exists());
}

#[tokio::test]
async fn every_command_agrees_on_damage_and_gives_what_is_before_it() {
    let sakshi = recorded().await;
    let mut bytes = journal(&sakshi);
    for at in 0..bytes.len() {
        if bytes[at..].starts_with(b"OPTIONS") {
            bytes[at + 6] ^= 1;
        }
    }
    fs::write(sakshi.path("project/journal.redb"), &bytes).unwrap();
    let (_, verified) = sakshi.outcome(&["verify"]).await;
    let damage = verified
        .lines()
        .find_map(|line| line.strip_prefix("FAILED"))
        .unwrap();
    for words in [
        &["log"][..],
        &["replay"],
        &["checkpoint"],
        &["serve"],
        &["backup", "--out", "copy"],
        &["export", "har", "--out", "all.har"],
        &["export", "bundle", "--out", "all.zip"],
        &["report", "--out", "all.html"],
    ] {
        let (status, said) = sakshi.outcome(words).await;
        assert!(status == 1 && said.contains(damage), "{words:?}: {said}");
    }
    assert!(sakshi.outcome(&["log"]).await.1.contains("/first"));
    let har = fs::read_to_string(sakshi.path("all.har")).unwrap();
    assert!(har.contains("/first") && har.contains(damage) && !har.contains("OPTIONR"));
    assert!(!sakshi.path("all.zip").exists());
    assert!(
        sakshi
            .must(&["shred", "--yes"])
            .await
            .contains("does not record this")
    );
    assert!(!sakshi.path("project/data.key").exists() && journal(&sakshi) == bytes);
}

#[tokio::test]
async fn an_output_is_private_replaces_no_key_or_journal_and_its_hash_is_recorded() {
    let sakshi = recorded().await;
    assert!(
        fs::read_to_string(sakshi.path("project/.gitignore"))
            .unwrap()
            .contains("/data.key")
    );
    sakshi.must(&["backup", "--out", "other"]).await;
    symlink("other/data.key", sakshi.path("innocent")).unwrap();
    for out in [
        "other/data.key",
        "other/journal.redb",
        "innocent",
        "home/signing.key",
    ] {
        sakshi.fails(2, &["export", "har", "--out", out]).await;
    }
    fs::write(sakshi.path("shared.har"), "old").unwrap();
    symlink("shared.har", sakshi.path("link.har")).unwrap();
    sakshi
        .fails(
            1,
            &["export", "har", "--out", "link.har", "--trace", "trace_1"],
        )
        .await;
    assert_eq!(fs::read(sakshi.path("shared.har")).unwrap(), b"old");
    sakshi.must(&["export", "har", "--out", "link.har"]).await;
    let written = fs::File::open(sakshi.path("shared.har")).unwrap();
    assert_eq!(
        written.metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );

    sakshi.must(&["shred", "--yes"]).await;
    let export = sakshi.event("exported", |_| true).await;
    assert_eq!(export["sha256"], sakshi_journal::sha256(written).unwrap());
}

#[tokio::test]
async fn a_shredding_reaches_every_copy_in_the_folder_and_waits_for_readers() {
    let sakshi = recorded().await;
    let key = fs::read_to_string(sakshi.path("project/data.key")).unwrap();
    fs::create_dir(sakshi.path("project/old")).unwrap();
    fs::write(
        sakshi.path("project/old/key.txt"),
        key.to_uppercase().replace('\n', "\r\n"),
    )
    .unwrap();
    let mut following = sakshi.command(&["log", "--follow"]);
    let mut reader = following.stdout(Stdio::piped()).spawn().unwrap();
    reader.stdout.as_mut().unwrap().read_u8().await.unwrap();
    assert!(
        sakshi
            .fails(1, &["shred", "--yes"])
            .await
            .contains("A running process")
    );
    reader.kill().await.unwrap();

    sakshi.must(&["shred", "--yes"]).await;
    assert!(!sakshi.path("project/old/key.txt").exists());
    // It is restored for another project that shared it.
    fs::write(sakshi.path("project/data.key"), &key).unwrap();
    assert!(!sakshi.cli(&["shred"], "no\n").await.status.success());
    assert!(sakshi.path("project/data.key").exists());
}

#[tokio::test]
async fn a_shredding_reaches_the_profile_of_a_killed_server() {
    let (mut sakshi, site) = (Sakshi::start().await, Site::start().await);
    sakshi.open(&site.page("One")).await;
    rustix::process::kill_process(sakshi.pid(), rustix::process::Signal::KILL).unwrap();
    sakshi.stop().await;
    let profiles = || {
        let names = fs::read_dir(sakshi.path(""))
            .unwrap()
            .map(|entry| entry.unwrap().file_name());
        names
            .filter(|name| name.to_string_lossy().starts_with("sakshi-browser-"))
            .count()
    };
    assert_eq!(profiles(), 1);
    // The operator's shell has another temporary folder than the server had.
    let mut shred = sakshi.command(&["shred", "--yes"]);
    assert!(
        shred
            .env("TMPDIR", sakshi.path("home"))
            .output()
            .await
            .unwrap()
            .status
            .success()
    );
    assert_eq!(profiles(), 0);
}

#[tokio::test]
async fn an_auditor_changes_nothing_and_is_told_whose_word_it_is() {
    let sakshi = recorded().await;
    let checkpoint = sakshi.must(&["checkpoint"]).await;
    let quoted: String = checkpoint
        .lines()
        .map(|line| format!("> {line}\r\n"))
        .collect();
    fs::write(
        sakshi.path("mail.txt"),
        format!("Here it is:\r\n{quoted}\r\nRegards"),
    )
    .unwrap();
    fs::remove_dir_all(sakshi.path("home")).unwrap();
    let before = journal(&sakshi);

    sakshi.must(&["report", "--out", "all.html"]).await;
    sakshi.must(&["export", "bundle", "--out", "all.zip"]).await;
    sakshi.fails(1, &["log", "--unmasked"]).await;
    assert!(journal(&sakshi) == before);
    let mut bundle = zip::ZipArchive::new(fs::File::open(sakshi.path("all.zip")).unwrap()).unwrap();
    bundle.extract(sakshi.path("unzipped")).unwrap();
    // The auditor's own signature on the bundle does not vouch for a stranger's events.
    for what in [
        &["verify"][..],
        &["verify", "all.zip"],
        &["verify", "unzipped"],
    ] {
        assert_eq!(sakshi.outcome(what).await.0, 3, "{what:?}");
        sakshi
            .must(&[what, &["--expect", "mail.txt"]].concat())
            .await;
    }
    fs::write(sakshi.path("unzipped/traffic.har"), "{}").unwrap();
    assert_eq!(sakshi.outcome(&["verify", "unzipped"]).await.0, 1);
}

#[tokio::test]
async fn show_gives_the_reply_that_the_agent_was_given() {
    let (mut sakshi, site) = (Sakshi::start().await, Site::start().await);
    let page = site
        .page("<p>Band A<p>Band B<button onclick=\"fetch('/pay', {method: 'POST'})\">Pay</button>");
    let mut replies = Vec::new();
    for (tool, arguments) in [
        ("browser_navigate", json!({"url": page})),
        ("browser_snapshot", json!({"query": "Band B"})),
        ("browser_click", json!({"selector": "button"})),
        ("browser_click", json!({"selector": "a", "timeout_ms": 1})),
    ] {
        replies.push(sakshi.attempt(tool, arguments).await.text);
    }
    sakshi.stop().await;
    for (command, reply) in sakshi.log(&["--kind", "command"]).await.iter().zip(replies) {
        let shown = sakshi
            .must(&["show", command["id"].as_str().unwrap()])
            .await;
        assert_eq!(shown.trim(), reply.trim());
    }
    let request = sakshi
        .event("request", |request| request["method"] == "POST")
        .await;
    assert!(
        sakshi
            .must(&["show", request["id"].as_str().unwrap()])
            .await
            .contains("/pay")
    );
    sakshi.fails(1, &["show", "tab_1"]).await;
}
