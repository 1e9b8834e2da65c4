//! Each request is joined to its own exchange, and to an action only by evidence.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicUsize, Ordering},
};

use axum::response::Redirect;

use crate::support::*;

/// How the requests whose URL holds `part` stand to the action.
async fn relations(visit: &Visit<'_>, action: &Value, part: &str) -> Vec<String> {
    let found = visit
        .call(
            "browser_action_correlation",
            json!({"browser_action_id": action["browser_action_id"]}),
        )
        .await;
    let entries = found["network"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|entry| entry["url"].as_str().unwrap().contains(part));
    entries
        .map(|entry| entry["relation"].as_str().unwrap().into())
        .collect()
}

async fn until_seen(visit: &Visit<'_>, path: &str, count: usize) {
    eventually(path, async || {
        (visit.site.seen(path).len() >= count).then_some(())
    })
    .await;
}

/// The tab's entries for a path, once `count` of them have an exchange and a status.
async fn joined(visit: &Visit<'_>, path: &str, count: usize) -> Vec<Value> {
    eventually(path, async || {
        let mut entries = Vec::new();
        let (mut since, tab) = (json!(0), visit.tab.clone());
        loop {
            let part = visit
                .call(
                    "browser_network_delta",
                    json!({"since_entry_id": since, "tab_id": tab}),
                )
                .await;
            if part["count"] == 0 {
                break;
            }
            entries.extend(part["entries"].as_array().unwrap().clone());
            since = part["latest_entry_id"].clone();
        }
        entries.retain(|entry| {
            entry["url"] == visit.site.at(path)
                && entry["ogma_history_id"].is_string()
                && entry["status"].is_number()
        });
        (entries.len() == count).then_some(entries)
    })
    .await
}

cases! { requests_are_joined_and_attributed:
    async fn identical_requests_keep_their_own_answers(visit) {
        let count = AtomicUsize::new(0);
        visit.site.route("/same", move |_| ([("cache-control", "no-store")], count.fetch_add(1, Ordering::Relaxed).to_string()));
        visit.site.route("/hop", |_| Redirect::temporary("/same"));
        visit.show("").await;
        let answers = visit.script("Promise.all(Array.from({length: 50}, () => fetch('/same', {method: 'POST'}).then(r => r.text())))").await;
        let mut recorded = Vec::new();
        for entry in joined(visit, "/same", 50).await {
            let body = json!({"entry_id": entry["ogma_history_id"], "part": "response"});
            recorded.push(visit.call("get_http_entry_body", body).await["body"].clone());
        }
        assert_eq!(json!(recorded), answers);
        visit.script("Promise.all(Array.from({length: 20}, () => fetch('/hop').then(r => r.text())))").await;
        let entries = [joined(visit, "/hop", 20).await, joined(visit, "/same", 70).await].concat();
        assert_eq!(entries.iter().map(|entry| entry["ogma_history_id"].to_string()).collect::<BTreeSet<_>>().len(), 90);
    }

    async fn polls_are_never_caused(visit) {
        for poll in [
            "setInterval(() => get('/poll'), 60)",
            "(function again() { get('/poll?' + Date.now()); setTimeout(again, 60) })()",
            "(async () => { for (;;) { await get('/poll'); await new Promise(done => setTimeout(done, 60)) } })()",
            "(function again() { get('/poll').then(again) })()",
        ] {
            visit.show(&format!("<button onclick=get('/own')>Go</button><script>const get = url => fetch(url).then(r => r.text()); {poll}</script>")).await;
            for _ in 0..2 {
                until_seen(visit, "/poll", visit.site.seen("/poll").len() + 2).await;
                let clicked = visit.click("Go").await;
                assert_eq!(relations(visit, &clicked, "/own").await, ["caused"], "{poll}");
                let polls = relations(visit, &clicked, "/poll").await;
                assert!(polls.iter().all(|relation| relation == "background"), "{poll}: {polls:?}");
            }
        }
    }

    async fn a_click_that_asks_what_the_poll_asks_is_its_cause(visit) {
        visit.show("<button onclick=refresh()>Go</button><script>const refresh = () => fetch('/poll'); setInterval(refresh, 50)</script>").await;
        until_seen(visit, "/poll", 3).await;
        let clicked = visit.click("Go").await;
        assert_eq!(relations(visit, &clicked, "/poll").await.iter().filter(|relation| *relation == "caused").count(), 1);
    }

    async fn chained_requests_are_caused(visit) {
        for chain in [
            "fetch('/own/1').then(r => r.text()).then(() => fetch('/own/2'))",
            "(async () => { await (await fetch('/own/1')).text(); await fetch('/own/2') })()",
            "const x = new XMLHttpRequest; x.onload = () => fetch('/own/2'); x.open('GET', '/own/1'); x.send()",
        ] {
            visit.show(&format!("<button onclick=\"{chain}\">Go</button>")).await;
            assert_eq!(relations(visit, &visit.click("Go").await, "/own").await, ["caused", "caused"], "{chain}");
        }
    }

    async fn a_chain_that_outlasts_its_action_stays_caused(visit) {
        let gate = std::sync::Arc::new(tokio::sync::Notify::new());
        let held = gate.clone();
        visit.site.slow_route("/slow", move |_| held.clone().notified_owned());
        visit.show("<button onclick=\"fetch('/slow').then(() => fetch('/then'))\">Go</button>").await;
        let clicked = visit.click("Go").await;
        assert!(clicked["pending"].to_string().contains("/slow"));
        gate.notify_one();
        joined(visit, "/then", 1).await;
        assert_eq!(relations(visit, &clicked, "/then").await, ["caused"]);
    }

    async fn a_debounced_request_is_not_put_down_to_a_later_action(visit) {
        visit.show("<input aria-label=Find oninput=\"setTimeout(() => fetch('/find'), 150)\"><button>Go</button>").await;
        visit.fill("Find", "a").await;
        joined(visit, "/find", 1).await;
        visit.fill("Find", "b").await;
        let clicked = visit.click("Go").await;
        joined(visit, "/find", 2).await;
        assert!(!relations(visit, &clicked, "/find").await.contains(&"caused".into()));
    }

    async fn workers_are_recorded(visit) {
        let script = |path, code: &'static str| visit.site.route(path, move |_| ([("content-type", "text/javascript")], code));
        script("/plain.js", "fetch('/from-plain').then(r => r.text()); console.log('plain worker')");
        script("/shared.js", "fetch('/from-shared').then(r => r.text())");
        script("/service.js", "oninstall = event => event.waitUntil(fetch('/from-service').then(r => r.text()))");
        let tab = visit.show("<script>new Worker('/plain.js'); new SharedWorker('/shared.js'); navigator.serviceWorker.register('/service.js')</script>").await;
        for path in ["/plain.js", "/from-plain", "/from-shared", "/from-service", "/shared.js"] {
            eprintln!("{path}");
            joined(visit, path, 1).await;
        }
        // The browser fetches a service worker's script for no tab, so only the proxy sees it.
        let script = json!({"path_contains": "/service.js", "context_id": tab["context_id"], "status": 200});
        assert_eq!(visit.call("search_http_history", script).await["total"], 1);
        assert!(visit.call("browser_console_delta", json!({"tab_id": tab["tab_id"]})).await.to_string().contains("plain worker"));
    }
}
