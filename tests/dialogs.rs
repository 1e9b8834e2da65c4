//! A dialog never hangs a tool, whenever and wherever it opens.

use crate::support::*;

async fn answer(visit: &Visit<'_>, action: &str, message: &str) -> Value {
    eventually(message, async || {
        (visit.call("browser_dialog_status", json!({})).await["dialog"]["message"] == message)
            .then_some(())
    })
    .await;
    visit
        .call("browser_handle_dialog", json!({"action": action}))
        .await
}

cases! { dialogs_never_hang_a_tool:
    async fn on_load(visit) {
        assert_eq!(visit.show("<script>report(confirm('Enter?'))</script><p>Inside").await["dialog"]["type"], "confirm");
        for tool in ["browser_snapshot", "browser_screenshot", "browser_get_source"] {
            assert!(visit.refuses("dialog_open", tool, json!({})).await.contains("Enter?"));
        }
        visit.refuses("dialog_mismatch", "browser_handle_dialog", json!({"action": "accept", "expected_type": "alert"})).await;
        answer(visit, "dismiss", "Enter?").await;
        visit.site.expect(&["false"]).await;
        visit.refuses("no_dialog", "browser_handle_dialog", json!({"action": "accept"})).await;
    }

    async fn in_a_row(visit) {
        visit.show("<button onclick=\"alert('One');report(prompt('Two','as is'))\">Go</button>").await;
        assert_eq!(visit.click("Go").await["dialog"]["message"], "One");
        assert_eq!(answer(visit, "accept", "One").await["dialog"]["message"], "Two");
        answer(visit, "accept", "Two").await;
        visit.site.expect(&["as is"]).await;
    }

    async fn from_a_timer_during_a_wait(visit) {
        visit.show("<script>setTimeout(() => alert('Late'), 1500)</script>").await;
        visit.refuses("dialog_open", "browser_wait_for", json!({"condition": "text_present", "target": "Never", "timeout_ms": 30_000})).await;
        answer(visit, "accept", "Late").await;
    }

    async fn as_the_button_goes_down(visit) {
        visit.show("<button onmousedown=\"alert('Down')\">Go</button><button onclick=report('next')>Next</button>").await;
        visit.click("Go").await;
        answer(visit, "accept", "Down").await;
        visit.click("Next").await;
        visit.site.expect(&["next"]).await;
    }

    async fn while_a_field_changes(visit) {
        visit.show("<input aria-label=Note oninput=alert('Typed')><select aria-label=Plan onchange=alert('Chosen')><option>A<option>B</select>").await;
        assert_eq!(visit.fill("Note", "a").await["dialog"]["message"], "Typed");
        answer(visit, "accept", "Typed").await;
        assert_eq!(visit.on("Plan", "select_option", json!({"values": ["B"]})).await["dialog"]["message"], "Chosen");
        answer(visit, "accept", "Chosen").await;
    }

    async fn in_a_frame(visit) {
        visit.show(&visit.foreign_frame("<button onclick=report(confirm('Sure?'))>Go</button>", "")).await;
        visit.click("Go").await;
        answer(visit, "accept", "Sure?").await;
        visit.site.expect(&["true"]).await;
    }

    async fn in_a_popup(visit) {
        let popup = visit.site.page("<script>report(confirm('Sure?'));close()</script>");
        visit.show(&format!("<button onclick=window.open('{popup}')>Go</button>")).await;
        visit.click("Go").await;
        answer(visit, "accept", "Sure?").await;
        visit.site.expect(&["true"]).await;
    }

    async fn before_a_form_is_sent(visit) {
        let next = visit.site.page("Deleted");
        visit.show(&format!("<form method=post action={next} onsubmit=\"return confirm('Sure?')\"><button>Go</button></form>")).await;
        visit.click("Go").await;
        assert_eq!(answer(visit, "accept", "Sure?").await["url"], next);
    }

    async fn before_unload(visit) {
        let next = visit.site.page("Left");
        for by_link in [true, false] {
            let here = visit.show(&format!("<script>onbeforeunload = event => event.preventDefault()</script><button>Edit</button><a href={next}>Go</a>")).await;
            visit.click("Edit").await;
            for (action, url) in [("dismiss", &here["url"]), ("accept", &json!(next))] {
                let left = if by_link { visit.click("Go").await } else { visit.open(&next).await };
                assert_eq!(left["dialog"]["type"], "beforeunload");
                assert_eq!(&answer(visit, action, "").await["url"], url);
            }
        }
    }

    async fn a_tab_closes_in_spite_of_one(visit) {
        visit.show("<script>for (;;) alert('Again')</script>").await;
        visit.call("browser_close_tab", json!({})).await;
        visit.show("<p>Free").await;
        assert!(visit.snapshot().await.contains("Free"));
    }
}
