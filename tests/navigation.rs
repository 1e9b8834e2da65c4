//! Navigations of every kind end, and say where the tab stands.

use axum::{http::StatusCode, response::Redirect};

use crate::support::*;

async fn travel(visit: &Visit<'_>, step: &str) -> Value {
    visit
        .call("browser_navigate", json!({"history": step}))
        .await["url"]
        .clone()
}

cases! { navigations_end_and_report:
    async fn through_history(visit) {
        let (first, second) = (visit.site.page("First"), Site::elsewhere(&visit.site.page("Second")));
        visit.open(&first).await;
        visit.open(&second).await;
        assert_eq!(travel(visit, "back").await, first);
        assert!(visit.snapshot().await.contains("First"));
        assert_eq!(travel(visit, "forward").await, second);
        assert_eq!(travel(visit, "reload").await, second);
        visit.refuses("navigation_failed", "browser_navigate", json!({"history": "forward"})).await;
    }

    async fn within_a_document(visit) {
        let page = visit.site.page("<a href=#part>Part</a><button onclick=history.pushState(0,'','/pushed')>Push</button>");
        visit.open(&page).await;
        let push = visit.at("Push", json!({})).await;
        assert_eq!(visit.click("Part").await["url"], format!("{page}#part"));
        assert_eq!(visit.open(&format!("{page}#other")).await["url"], format!("{page}#other"));
        assert_eq!(visit.call("browser_click", push).await["url"], visit.site.at("/pushed"));
        assert_eq!(travel(visit, "back").await, format!("{page}#other"));
    }

    async fn answers_that_show_no_page(visit) {
        let empty = visit.site.route("/empty", |_| StatusCode::NO_CONTENT);
        let here = visit.show("<a href=/empty>Go</a>").await["url"].clone();
        let (opened, clicked) = (visit.open(&empty).await, visit.click("Go").await);
        assert_eq!((&opened["status"], &opened["url"]), (&json!(204), &here));
        assert_eq!((&clicked["url"], &clicked["pending"]), (&here, &Value::Null));
        assert_eq!(visit.open(&visit.site.route("/broken", |_| StatusCode::BAD_GATEWAY)).await["status"], 502);
        visit.snapshot().await;
    }

    async fn redirects_by_server_and_script(visit) {
        let end = visit.site.page("End");
        let hop = visit.site.page(&format!("<script>location.replace('{}')</script>", Site::elsewhere(&end)));
        let opened = visit.open(&visit.site.route("/start", move |_| Redirect::to(&hop))).await;
        assert_eq!((&opened["url"], &opened["status"]), (&json!(Site::elsewhere(&end)), &json!(200)));
        let endless = visit.site.route("/loop", |_| Redirect::to("/loop"));
        visit.refuses("navigation_failed", "browser_navigate", json!({"url": endless})).await;
    }

    async fn a_server_that_never_answers(visit) {
        let silent = visit.site.slow_route("/silent", |_| std::future::pending::<()>());
        visit.show("<p>Before").await;
        visit.refuses("timeout", "browser_navigate", json!({"url": silent, "timeout_ms": 300})).await;
        visit.open(&visit.site.page(&format!("<img src={silent}><p>After"))).await;
        assert!(visit.snapshot().await.contains("After"));
    }

    async fn a_frame_that_never_arrives(visit) {
        let silent = visit.site.slow_route("/silent", |_| std::future::pending::<()>());
        visit.open(&visit.site.page(&format!("<iframe src={}></iframe><p>Around", Site::elsewhere(&silent)))).await;
        assert!(visit.snapshot().await.contains("Around"));
    }

    async fn waits_see_their_condition(visit) {
        visit.show("<p id=a>Loading</p><button id=b hidden disabled>Go</button>").await;
        let conditions = [("text_absent", "Loading"), ("text_present", "Done"), ("element_visible", "#b"), ("element_enabled", "#b"), ("element_hidden", "#a"), ("url_match", "#end")];
        for (condition, target) in conditions {
            visit.refuses("timeout", "browser_wait_for", json!({"condition": condition, "target": target, "timeout_ms": 0})).await;
        }
        visit.script("a.replaceWith('Done'); b.hidden = b.disabled = false; location.hash = 'end'").await;
        for (condition, target) in conditions.into_iter().chain([("page_stable", ""), ("navigation_complete", "")]) {
            visit.call("browser_wait_for", json!({"condition": condition, "target": target})).await;
        }
    }

    async fn waits_see_what_a_person_sees(visit) {
        visit.show("<div><template shadowrootmode=closed>Inner</template></div><iframe hidden srcdoc=Loading></iframe>").await;
        for (condition, target) in [("text_present", "Inner"), ("text_absent", "Loading")] {
            visit.call("browser_wait_for", json!({"condition": condition, "target": target})).await;
        }
        visit.show(&visit.foreign_frame("<p id=n>0<script>setInterval(() => n.textContent++, 10)</script>", "")).await;
        visit.refuses("timeout", "browser_wait_for", json!({"condition": "page_stable", "timeout_ms": 0})).await;
    }

    async fn scripts_return_json_or_their_fault(visit) {
        visit.show("<script>var own = 7</script>").await;
        for (script, result) in [("own", json!(7)), ("return {a: [1]}", json!({"a": [1]})), ("await Promise.resolve('x')", json!("x")), ("({a: 1})", json!({"a": 1})), ("{a: 1, b: 2}", json!({"a": 1, "b": 2})), ("() => own", json!(7))] {
            assert_eq!(visit.script(script).await, result, "{script}");
        }
        assert!(visit.refuses("script_failed", "browser_execute_js", json!({"script": "throw Error('mine')"})).await.contains("mine"));
        visit.refuses("timeout", "browser_execute_js", json!({"script": "for (;;);", "timeout_ms": 300})).await;
        assert_eq!(visit.script("own").await, 7);
    }
}
