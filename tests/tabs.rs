//! Popups, tabs that work side by side, and crashes.

use std::sync::Arc;

use crate::support::*;

async fn active(sakshi: &Sakshi) -> Value {
    let tabs = sakshi.call("browser_get_tabs", json!({})).await["tabs"].clone();
    tabs.as_array()
        .unwrap()
        .iter()
        .find(|tab| tab["active"] == true)
        .cloned()
        .unwrap_or_default()
}

cases! { tabs_and_popups:
    async fn a_popup_is_recorded_from_its_first_request(visit) {
        let popup = Site::elsewhere(&visit.site.page("<script>console.error('first words')</script><button onclick=window.close()>Done</button>"));
        for (opening, modifiers) in [
            (format!("<button onclick=window.open('{popup}')>Go</button>"), json!([])),
            (format!("<a href={popup} target=_blank>Go</a>"), json!([])),
            (format!("<form action={popup} method=post target=_blank><button>Go</button></form>"), json!([])),
            (visit.foreign_frame(&format!("<a href={popup} target=_blank>Go</a>"), ""), json!([])),
            (format!("<a href={popup}>Go</a>"), json!(["Control"])),
        ] {
            eprintln!("{opening}");
            let opener = visit.show(&opening).await["tab_id"].clone();
            visit.call("browser_wait_for_popup", json!({"action": "arm"})).await;
            visit.on("Go", "click", json!({"modifiers": modifiers})).await;
            let opened = visit.call("browser_wait_for_popup", json!({"action": "wait"})).await;
            let tab = json!({"tab_id": opened["tab_id"]});
            visit.call("browser_select_tab", tab.clone()).await;
            visit.find("Done").await;
            let requests = visit.call("browser_network_delta", tab.clone()).await;
            assert_eq!((column(&requests["entries"], "url"), column(&requests["entries"], "status")), (vec![json!(popup)], vec![json!(200)]));
            assert_eq!(column(&visit.call("browser_console_delta", tab).await["entries"], "text"), ["first words"]);
            visit.click("Done").await;
            eventually("the opener", async || (active(visit).await["tab_id"] == opener).then_some(())).await;
        }
    }

    async fn a_popup_written_by_its_opener_can_be_worked(visit) {
        visit.show("<button onclick=\"window.open().document.write('<button onclick=opener.report(1)>Inner</button>')\">Go</button>").await;
        let popup = visit.click("Go").await["popup"]["tab_id"].clone();
        visit.call("browser_select_tab", json!({"tab_id": popup})).await;
        visit.click("Inner").await;
        visit.site.expect(&["1"]).await;
    }

    async fn the_list_has_current_titles(visit) {
        visit.show("<script>document.title = 'Inbox'</script>").await;
        assert_eq!(active(visit).await["title"], "Inbox");
    }

    async fn a_held_tab_holds_up_no_other_and_no_read(visit) {
        let gate = Arc::new(tokio::sync::Notify::new());
        let held = gate.clone();
        visit.site.slow_route("/gate", move |_| held.clone().notified_owned());
        let first = visit.show("<p>First").await["tab_id"].clone();
        let waiting = visit.call("browser_execute_js", json!({"script": "(await fetch('/gate')).status", "tab_id": first, "timeout_ms": 60_000}));
        let meanwhile = async {
            eventually("the request", async || visit.site.seen("/gate").pop()).await;
            assert!(visit.snapshot().await.contains("First"));
            visit.call("browser_new_tab", json!({"url": visit.site.page("<button onclick=report(2)>Go</button>")})).await;
            visit.click("Go").await;
            visit.site.expect(&["2"]).await;
            for _ in 0..2 {
                assert_eq!(visit.attempt("browser_screenshot", json!({"tab_id": first})).await.code, "");
            }
            gate.notify_one();
        };
        assert_eq!(tokio::join!(waiting, meanwhile).0["result"], 200);
    }

    async fn recover_stops_a_runaway_script(visit) {
        visit.show("<button onclick='for (;;);'>Spin</button>").await;
        visit.refuses("timeout", "browser_click", visit.at("Spin", json!({"timeout_ms": 500})).await).await;
        assert_eq!(visit.call("browser_recover", json!({})).await["status"], "recovered");
        visit.show("<p>Back").await;
    }
}

#[tokio::test]
async fn a_new_tab_sees_a_first_page_that_demands_a_process_of_its_own() {
    let (sakshi, site) = (Sakshi::start().await, Site::start().await);
    let page = site.route("/isolated", |_| {
        let policy = [("cross-origin-opener-policy", "same-origin")];
        (policy, html("<h1>Alone</h1>"))
    });
    for round in 0..8 {
        let name = json!({"name": format!("user {round}")});
        sakshi.call("browser_context_create", name).await;
        sakshi.open(&page).await;
        assert!(sakshi.snapshot().await.contains("Alone"));
    }
}

/// Kills those processes of this server's own browser whose command line `chosen` accepts.
#[tokio::test]
async fn a_crash_fails_the_pending_call_and_recover_brings_work_back() {
    let (sakshi, site) = (Sakshi::scripting().await, Site::start().await);
    let page = site.page("<button onclick=report('hit')>Go</button>");
    let tab: fn(&str) -> bool = |line| line.contains("--type=renderer");
    for (chosen, status) in [
        (tab, "recovered"),
        (|line| !line.contains("--type="), "relaunch_required"),
    ] {
        sakshi.open(&page).await;
        let endless = json!({"script": "report('waiting'); return new Promise(done => window.keep = done)", "timeout_ms": 60_000});
        tokio::join!(
            sakshi.refuses("browser_crashed", "browser_execute_js", endless),
            async {
                site.expect(&["waiting"]).await;
                sakshi.kill_browser_processes(chosen).await;
            }
        );
        assert_eq!(
            sakshi.call("browser_health", json!({})).await["status"],
            "crashed"
        );
        assert_eq!(
            sakshi.call("browser_recover", json!({})).await["status"],
            status
        );
        sakshi.open(&page).await;
        sakshi.click("Go").await;
        site.expect(&["hit"]).await;
        assert_eq!(
            sakshi.call("browser_health", json!({})).await["status"],
            "ok"
        );
    }
    assert_eq!(
        sakshi
            .call("search_http_history", json!({"path_contains": "/report"}))
            .await["total"],
        4
    );
}
