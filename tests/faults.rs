//! Stops, cancellations and a full disk.

use rustix::process::Signal;

use crate::support::*;

async fn assert_stopped_in_order(sakshi: &mut Sakshi) {
    assert!(sakshi.stop().await.unwrap().success());
    sakshi.assert_ended_cleanly().await;
    let events = json!(sakshi.log(&["--kind", "outcome,finished,stopped"]).await);
    assert_eq!(
        column(&events, "kind"),
        ["outcome", "finished", "stopped"],
        "{events}"
    );
    assert_eq!(events[0]["code"], "cancelled");
}

#[tokio::test]
async fn closing_stdin_ends_a_call_in_flight_and_signs() {
    let (mut sakshi, site) = (Sakshi::start().await, Site::start().await);
    let _call = sakshi.call_in_flight(&site).await;
    assert_stopped_in_order(&mut sakshi).await;
}

#[tokio::test]
async fn sigterm_ends_a_call_in_flight_and_signs() {
    let (mut sakshi, site) = (Sakshi::start().await, Site::start().await);
    let _call = sakshi.call_in_flight(&site).await;
    sakshi.signal(Signal::TERM);
    sakshi.event("stopped", |_| true).await;
    assert_stopped_in_order(&mut sakshi).await;
}

#[tokio::test]
async fn a_cancelled_call_gets_an_outcome_and_frees_its_tab() {
    let (mut sakshi, site) = (Sakshi::start().await, Site::start().await);
    sakshi
        .call_in_flight(&site)
        .await
        .cancel(None)
        .await
        .unwrap();
    let outcome = sakshi
        .event("outcome", |outcome| outcome["code"] == "cancelled")
        .await;
    assert_eq!(
        sakshi.event("cancelled", |_| true).await["action"],
        outcome["action"]
    );
    assert_eq!(sakshi.open(&site.page("Next")).await["status"], 200);
    sakshi.stop().await;
    sakshi.assert_ended_cleanly().await;
}

/// A file size limit of nothing fails every write, to the journal and to stderr, as a full disk
/// does.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_stops_traffic_until_there_is_room() {
    use rustix::process::{Resource, Rlimit, prlimit};

    let (mut sakshi, site) = (Sakshi::start().await, Site::start().await);
    let (page, post) = (site.page("<h1>Here</h1>"), site.route("/post", |_| "ok"));
    sakshi.open(&page).await;
    let (proxy, server) = (sakshi.proxy().await, Some(sakshi.pid()));
    let limit = |current| {
        prlimit(
            server,
            Resource::Fsize,
            Rlimit {
                current,
                maximum: None,
            },
        )
        .unwrap()
    };
    let before = site.seen("").len();

    limit(Some(0));
    let refusal = sakshi
        .refuses(
            "journal_unavailable",
            "browser_navigate",
            json!({"url": post}),
        )
        .await;
    assert!(refusal.contains("Free some disk space"), "{refusal}");
    assert!(
        through_proxy(&proxy, &post, "lost")
            .await
            .unwrap()
            .starts_with("HTTP/1.1 503")
    );
    assert_eq!(
        sakshi.call("browser_health", json!({})).await["status"],
        "journal_unavailable"
    );

    limit(None);
    eventually("room", async || {
        (sakshi.call("browser_health", json!({})).await["status"] == "ok").then_some(())
    })
    .await;
    assert!(sakshi.snapshot().await.contains("Here"));
    assert_eq!(
        site.seen("").len(),
        before,
        "what was refused was sent later"
    );
    assert!(
        through_proxy(&proxy, &post, "kept")
            .await
            .unwrap()
            .starts_with("HTTP/1.1 200")
    );
    assert_eq!(sakshi.open(&page).await["status"], 200);
    assert!(sakshi.stop().await.unwrap().success());
    sakshi.assert_ended_cleanly().await;
    sakshi.must(&["replay"]).await;
}
