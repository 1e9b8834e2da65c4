//! Contexts side by side, and identities that are saved and restored.

use crate::support::*;

const STORE: &str = "<script>localStorage.who='local';sessionStorage.who='session';\
    const open=indexedDB.open('app',3);open.onupgradeneeded=()=>open.result.createObjectStore('keys',{keyPath:'id'}).put({id:1,at:new Date(5)});\
    open.onsuccess=()=>report('stored')</script>";
const SHOW: &str = "<script>const open=indexedDB.open('app');open.onsuccess=()=>{const db=open.result,say=at=>report([localStorage.who,sessionStorage.who,at].join());\
    if(!db.objectStoreNames.length)return say();db.transaction('keys').objectStore('keys').get(1).onsuccess=e=>say(e.target.result.at.getTime())}</script>";

#[tokio::test]
async fn contexts_stay_apart_and_every_exchange_carries_its_own() {
    let (sakshi, bank) = (Sakshi::start().await, Site::bank().await);
    let admin = sakshi.log_in(&bank, "admin").await;
    let viewer = sakshi
        .call("browser_context_create", json!({"name": "viewer"}))
        .await;
    assert_eq!(
        sakshi.open(&bank.at("/dashboard")).await["url"],
        bank.at("/login")
    );
    sakshi.log_in(&bank, "viewer").await;
    let clone = sakshi
        .call(
            "browser_context_create",
            json!({"clone_from_context_id": admin["context_id"]}),
        )
        .await;
    for (who, user) in [(&admin, "admin"), (&viewer, "viewer"), (&clone, "admin")] {
        let loaded = sakshi
            .call(
                "browser_navigate",
                json!({"url": bank.at("/dashboard"), "tab_id": who["tab_id"]}),
            )
            .await;
        let entry = sakshi
            .call(
                "get_http_entry",
                json!({"entry_id": loaded["requests"][0]["ogma_history_id"]}),
            )
            .await;
        assert_eq!(
            (&entry["context_id"], &loaded["context_id"]),
            (&who["context_id"], &who["context_id"])
        );
        assert!(
            entry["response"]["body_preview"]
                .as_str()
                .unwrap()
                .contains(&format!("Hello {user}"))
        );
    }
    sakshi
        .call(
            "browser_context_close",
            json!({"context_id": clone["context_id"]}),
        )
        .await;
    let tabs = sakshi.call("browser_get_tabs", json!({})).await["tabs"].clone();
    assert_eq!(
        column(&tabs, "active"),
        [false, false],
        "the active tab moved to another identity"
    );
    sakshi
        .refuses("tab_closed", "browser_snapshot", json!({}))
        .await;
    let changes = sakshi
        .log(&[
            "--kind",
            "cookies_changed",
            "--context",
            viewer["context_id"].as_str().unwrap(),
        ])
        .await;
    assert_eq!(
        changes[0]["contents"]["set"],
        json!(["session (127.0.0.1/)"])
    );
}

#[tokio::test]
async fn a_state_restores_cookies_storage_and_databases_after_a_restart() {
    let (mut sakshi, bank) = (Sakshi::start().await, Site::bank().await);
    let (store, show) = (bank.page(STORE), bank.page(SHOW));
    sakshi.log_in(&bank, "admin").await;
    for url in [Site::elsewhere(&store), store] {
        sakshi.open(&url).await;
        bank.expect(&["stored"]).await;
    }
    let requests = bank.seen("").len();
    let state = sakshi
        .call("browser_auth_state_capture", json!({"name": "admin"}))
        .await;
    assert_eq!(column(&state["cookies"], "name"), ["session"]);
    sakshi.restart(&[SEND]).await;

    let restored = sakshi
        .call(
            "browser_auth_state_apply",
            json!({"auth_state_id": state["auth_state_id"]}),
        )
        .await;
    assert_eq!(
        bank.seen("").len(),
        requests,
        "capturing or applying sent requests"
    );
    assert_eq!(
        sakshi.open(&bank.at("/dashboard")).await["url"],
        bank.at("/dashboard")
    );
    sakshi.open(&show).await;
    bank.expect(&["local,session,5"]).await;
    // The tab had left this origin, so its session storage was out of reach.
    sakshi.open(&Site::elsewhere(&show)).await;
    bank.expect(&["local,,5"]).await;

    sakshi.call("browser_context_create", json!({})).await;
    let nobody = sakshi.call("auth_capture_profile", json!({})).await["profile_id"].clone();
    sakshi
        .call(
            "auth_apply_profile",
            json!({"profile_id": nobody, "context_id": restored["context_id"]}),
        )
        .await;
    sakshi
        .call("browser_select_tab", json!({"tab_id": restored["tab_id"]}))
        .await;
    sakshi.open(&show).await;
    bank.expect(&[",,"]).await;
    assert_eq!(
        sakshi.open(&bank.at("/dashboard")).await["url"],
        bank.at("/login")
    );

    let isolated = sakshi
        .call(
            "browser_auth_state_apply",
            json!({"auth_state_id": state["auth_state_id"], "isolated": true}),
        )
        .await;
    assert_ne!(isolated["context_id"], restored["context_id"]);
    assert_eq!(
        sakshi.open(&bank.at("/dashboard")).await["url"],
        bank.at("/dashboard")
    );
}

#[tokio::test]
async fn a_takeover_blocks_actions_and_reads_and_ends_old_refs() {
    let (sakshi, site) = (Sakshi::start().await, Site::start().await);
    sakshi
        .open(&site.page("<button onclick=report('hit')>Go</button>"))
        .await;
    let click = json!({"element_ref": sakshi.find("Go").await});
    let takeover = sakshi
        .call(
            "browser_human_takeover_start",
            json!({"reason": "a CAPTCHA"}),
        )
        .await;
    assert!(
        takeover["tell_operator"]
            .as_str()
            .unwrap()
            .contains("sakshi console")
    );
    sakshi
        .refuses("human_takeover_active", "browser_click", click.clone())
        .await;
    sakshi
        .refuses("human_takeover_active", "browser_snapshot", json!({}))
        .await;
    assert_eq!(
        sakshi
            .call("browser_human_takeover_status", json!({}))
            .await["reason"],
        "a CAPTCHA"
    );
    sakshi
        .call(
            "browser_human_takeover_complete",
            json!({"takeover_id": takeover["takeover_id"]}),
        )
        .await;
    sakshi
        .refuses("stale_snapshot", "browser_click", click)
        .await;
    sakshi.click("Go").await;
    site.expect(&["hit"]).await;
}
