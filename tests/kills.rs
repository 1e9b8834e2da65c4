//! SIGKILL at seeded random moments, under browser and proxy load. `SAKSHI_KILLS` and `SAKSHI_SEED`
//! give the long form.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use rmcp::model::CallToolRequestParams;
use rustix::process::Signal;
use tokio::sync::watch;

use crate::support::*;

/// A project lives through this many kills, so that it also recovers from a recovery.
const KILLS_A_PROJECT: u64 = 5;

/// Its button posts once to a path that no other page has, while it polls.
const PAGE: &str = "<button onclick=\"send('/once/click' + location.search.slice(1), {method: 'POST'})\">Pay</button>
<script>(async () => { for (let n = 0; ; n++) { await send(`/poll${location.search.slice(1)}-${n}`); console.log(n) } })()</script>";

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |value| value.parse().unwrap())
}

/// A number below `bound` that depends only on the seed, the kill and what it is for.
fn drawn(kill: u64, purpose: &str, bound: u64) -> u64 {
    let hash = blake3::hash(format!("{} {kill} {purpose}", setting("SAKSHI_SEED", 1)).as_bytes());
    u64::from_le_bytes(*hash.as_bytes().first_chunk().unwrap()) % bound
}

/// Acts until the server dies, and adds the id of each action that it was told of.
async fn agent(sakshi: &Sakshi, site: &Site, kill: u64, told: &watch::Sender<Vec<Value>>) {
    for turn in 0.. {
        let path = format!("/once/page{kill}-{turn}");
        let url = site.route(&path, |_| html(PAGE)) + &format!("?{kill}-{turn}");
        for (tool, arguments) in [
            ("navigate", json!({"url": url})),
            ("click", json!({"selector": "button"})),
        ] {
            let call = CallToolRequestParams::new(format!("ogma_browser_{tool}"))
                .with_arguments(arguments.as_object().unwrap().clone());
            let Ok(result) = sakshi.client().call_tool(call).await else {
                return;
            };
            let reply = result.structured_content.unwrap();
            let action = reply["raw"]
                .get("browser_action_id")
                .or(reply.get("browser_action_id"));
            told.send_modify(|told| told.push(action.unwrap_or_else(|| panic!("{reply}")).clone()));
        }
    }
}

/// Returns the actions that were acknowledged before the kill.
async fn load_and_kill(sakshi: &mut Sakshi, site: &Site, kill: u64) -> Vec<Value> {
    sakshi.restart(&[SEND, "--proxy-port", "0"]).await;
    let (proxy, told) = (sakshi.proxy().await, watch::Sender::new(Vec::new()));
    let client = async |name: &str, bytes: usize| {
        for turn in 0.. {
            let url = site.at(&format!("/once/{name}{kill}-{turn}"));
            let Ok(_) = through_proxy(&proxy, &url, &"x".repeat(bytes)).await else {
                return;
            };
        }
    };
    let killer = async {
        // With no action to wait for, the kill falls in the browser's launch.
        let actions = drawn(kill, "actions", 4) as usize;
        told.subscribe()
            .wait_for(|told| told.len() >= actions)
            .await
            .unwrap();
        let within_us = if actions == 0 { 1_500_000 } else { 300_000 };
        tokio::time::sleep(Duration::from_micros(drawn(kill, "moment", within_us))).await;
        sakshi.signal(Signal::KILL);
    };
    let clients = async { tokio::join!(client("small", 10), client("large", 40_000)) };
    tokio::select! {
        _ = async { tokio::join!(agent(sakshi, site, kill, &told), killer) } => {}
        _ = async { clients.await; std::future::pending::<()>().await } => {}
    }
    sakshi.stop().await;
    told.send_replace(Vec::new())
}

#[tokio::test]
async fn nothing_acknowledged_or_sent_is_lost_or_repeated_after_a_kill() {
    let kills: Vec<u64> = (0..setting("SAKSHI_KILLS", 3)).collect();
    let (mut actions, mut requests, mut interrupted, mut in_recovery) = (0, 0, 0, 0);
    for kills in kills.chunks(KILLS_A_PROJECT as usize) {
        let (mut sakshi, site, mut told) = (Sakshi::new(), Site::start().await, Vec::new());
        for &kill in kills {
            told.extend(load_and_kill(&mut sakshi, &site, kill).await);
            sakshi.must(&["verify"]).await;
            if drawn(kill, "again", 3) == 0 {
                let mut recovering = sakshi.command(&["serve", SEND]).spawn().unwrap();
                tokio::time::sleep(Duration::from_micros(drawn(kill, "recovery", 300_000))).await;
                recovering.kill().await.unwrap();
                in_recovery += 1;
            }
            sakshi.restart(&[SEND]).await;
            assert!(sakshi.stop().await.unwrap().success(), "kill {kill}");
            sakshi.assert_ended_cleanly().await;
        }
        // Events are never rewritten, so what one kill lost or repeated still shows after the last.
        let events = sakshi
            .log(&["--kind", "command,outcome,request,finished"])
            .await;
        let of_kind = |kind: &'static str| events.iter().filter(move |event| event["kind"] == kind);
        let outcomes: HashMap<_, _> = of_kind("outcome")
            .map(|event| (&event["action"], &event["code"]))
            .collect();
        assert_eq!(
            [of_kind("command").count(), of_kind("outcome").count()],
            [outcomes.len(); 2],
            "kills {kills:?}"
        );
        assert_eq!(
            of_kind("request").count(),
            of_kind("finished").count(),
            "kills {kills:?}"
        );
        for action in &told {
            assert!(
                outcomes
                    .get(action)
                    .is_some_and(|code| *code != "interrupted"),
                "{action}, kills {kills:?}"
            );
        }
        let recorded: HashSet<_> = of_kind("request")
            .filter_map(|event| event["path"].as_str())
            .collect();
        let mut arrived = HashSet::new();
        for Received { path, .. } in site.seen("") {
            assert!(
                recorded.contains(path.as_str()),
                "{path} is not in the journal"
            );
            assert!(
                arrived.insert(path.clone()) || !path.starts_with("/once/"),
                "{path} arrived twice"
            );
        }
        sakshi.must(&["replay"]).await;
        (actions, requests) = (actions + told.len(), requests + arrived.len());
        interrupted += outcomes
            .values()
            .filter(|code| **code == "interrupted")
            .count();
        println!(
            "{} kills under load and {in_recovery} in recovery: {actions} acknowledged actions, \
             {interrupted} interrupted, {requests} requests at the origin",
            kills[kills.len() - 1] + 1
        );
    }
}
