//! The console's controls, worked in a second real browser.

use rustix::process::Signal;

use crate::support::*;

/// A page in the agent's tab, and the operator who has taken it over.
struct TakenOver {
    sakshi: Sakshi,
    operator: Sakshi,
    console: Console,
}

impl TakenOver {
    async fn of(sakshi: Sakshi) -> Self {
        let console = Console::of(&sakshi).await;
        let operator = Sakshi::person_at(&console.url).await;
        operator.click("Take over").await;
        operator.find("Live view of the tab").await;
        Self {
            sakshi,
            operator,
            console,
        }
    }

    async fn page(url: &str) -> Self {
        let sakshi = Sakshi::start().await;
        sakshi.open(url).await;
        Self::of(sakshi).await
    }

    /// Clicks the middle of the agent's tab.
    async fn click(&self, modifiers: &[&str]) {
        self.operator
            .call(
                "browser_click",
                json!({"selector": "#live-input", "modifiers": modifiers}),
            )
            .await;
    }

    async fn send(&self, inputs: Value) {
        let answer = self.console.ask("POST /input", &inputs.to_string()).await;
        assert!(answer.starts_with("HTTP/1.1 200"), "{answer}");
    }
}

const WHOLE: &str = "style='position:fixed;inset:0;width:100%;height:100%'";
const MIDDLE: &str = "style='position:fixed;inset:45%;width:10%;height:10%'";

#[tokio::test]
async fn the_console_starts_first_and_pauses_approves_and_stops() {
    let (mut sakshi, site) = (Sakshi::new(), Site::start().await);
    let console = Console::of(&sakshi).await;
    let operator = Sakshi::person_at(&console.url).await;
    operator.sees("server", "No server").await;
    sakshi
        .restart(&[SEND, "--approve-writes", "127.0.0.1/pay"])
        .await;
    let page = site.page("<button onclick=\"fetch('/pay', {method: 'POST', body: 'sum=<b>9'}).then(a => report(a.status))\">Pay</button>");
    sakshi.open(&page).await;
    operator.sees("live-url", &page).await;
    eventually("a picture", async || {
        (operator
            .evaluate("document.getElementById('live-picture').naturalWidth")
            .await
            != 0)
            .then_some(())
    })
    .await;

    for (button, status, arrived) in [("Deny", "403", 0), ("Approve", "404", 1)] {
        sakshi.click("Pay").await;
        let shown = operator.sees("held", "Pay").await;
        assert!(
            shown.contains("POST") && shown.contains("sum=<b>9"),
            "{shown}"
        );
        assert!(
            operator
                .evaluate("document.title")
                .await
                .as_str()
                .unwrap()
                .contains("1 write to approve")
        );
        operator.click(button).await;
        site.expect(&[status]).await;
        assert_eq!(site.seen("/pay").len(), arrived);
        operator
            .call(
                "browser_wait_for",
                json!({"condition": "element_hidden", "target": "#held"}),
            )
            .await;
    }

    operator.type_into("pause-reason", "lunch").await;
    operator.click_on("#pause").await;
    operator.sees("server", "lunch").await;
    assert!(
        sakshi
            .refuses(
                "paused",
                "browser_navigate",
                json!({"url": site.at("/never")})
            )
            .await
            .contains("lunch")
    );
    operator.click("Resume").await;
    operator.sees("server", "Server running").await;
    sakshi.open(&page).await;
    operator.click_on("#stop").await;
    operator.sees("server", "No server is running").await;
    assert!(sakshi.stop().await.unwrap().success() && site.seen("/never").is_empty());
}

#[tokio::test]
async fn a_hung_or_killed_server_is_not_shown_as_running() {
    let (sakshi, site) = (Sakshi::start().await, Site::start().await);
    let console = Console::of(&sakshi).await;
    let operator = Sakshi::person_at(&console.url).await;
    let _call = sakshi.call_in_flight(&site).await;
    operator.sees("rows", "running").await;
    sakshi.signal(Signal::STOP);
    operator.sees("server", "does not answer").await;
    assert!(!operator.sees("rows", "no word").await.contains("running"));
    sakshi.signal(Signal::KILL);
    operator.sees("server", "killed").await;
    operator.sees("rows", "unfinished").await;
}

#[tokio::test]
async fn what_the_operator_enters_never_reaches_the_agent() {
    const PHRASE: &str = "tulip-Harbour-77";
    let site = Site::start().await;
    site.route("/verify", |request| {
        format!("Refused {}", request.field("pass"))
    });
    let boxes = "<input name=d maxlength=1 size=1>".repeat(5);
    let held = TakenOver::page(&site.page(&format!(
        "<form><input id=first name=d maxlength=1 {MIDDLE} onclick=report('clicked')>
        <p><input name=d maxlength=1 size=1 hidden>{boxes}</p><input name=pass type=password></form>
        <button onclick=go()>Verify</button>
        <script>const all = [...document.querySelectorAll('[name=d]:not([hidden])')];
        first.onpaste = event => {{
            event.preventDefault();
            const code = event.clipboardData.getData('text');
            all.forEach((box, at) => box.value = code[at]);
            console.log('pasted', document.title = code);
            document.forms[0].pass.focus();
        }};
        const go = () => fetch('/verify', {{method: 'POST', body: new URLSearchParams(new FormData(document.forms[0]))}})
            .then(answer => answer.text()).then(text => {{ document.body.append(text); report('sent') }});
        </script>"
    ))).await;
    let TakenOver {
        sakshi, operator, ..
    } = &held;
    held.click(&[]).await;
    site.expect(&["clicked"]).await;
    held.send(json!([{"type": "paste", "text": "QZXJKV"}, {"type": "text", "text": PHRASE}]))
        .await;

    for tool in [
        "snapshot",
        "screenshot",
        "get_source",
        "get_page_forms",
        "dialog_status",
    ] {
        sakshi
            .refuses(
                "human_takeover_active",
                &format!("browser_{tool}"),
                json!({}),
            )
            .await;
    }
    sakshi
        .refuses(
            "human_takeover_active",
            "browser_wait_for",
            json!({"condition": "text_present", "target": "Q"}),
        )
        .await;
    sakshi.call("browser_get_tabs", json!({})).await;
    sakshi.call("browser_console_delta", json!({})).await;
    let takeover = sakshi
        .call("browser_human_takeover_status", json!({}))
        .await["takeover_id"]
        .take();
    sakshi
        .refuses(
            "human_takeover_active",
            "browser_human_takeover_complete",
            json!({"takeover_id": takeover}),
        )
        .await;
    let during = sakshi.transcript.lock().clone();
    assert!(!during.contains("QZXJKV"), "{during}");

    operator.click("Hand back").await;
    operator.find("Take over").await;
    sakshi.click("Verify").await;
    site.expect(&["sent"]).await;
    assert_eq!(
        site.seen("/verify")[0].body,
        format!("d=Q&d=&d=Z&d=X&d=J&d=K&d=V&pass={PHRASE}")
    );
    let snapshot = sakshi.snapshot().await;
    assert!(
        !snapshot.contains("\"Z\"") && snapshot.contains("Refused [secret]"),
        "{snapshot}"
    );
    let sent = sakshi
        .call(
            "get_http_entry",
            json!({"entry_id": sakshi.entry("POST", "/verify").await}),
        )
        .await;
    assert_eq!(
        sent["request"]["body_preview"]
            .as_str()
            .unwrap()
            .matches("=[secret]")
            .count(),
        7,
        "{sent}"
    );
    assert!(
        !sakshi.transcript.lock().contains(PHRASE)
            && !sakshi.must(&["log", "--json"]).await.contains(PHRASE)
    );
}

#[tokio::test]
async fn a_code_stays_masked_in_an_echo_a_path_an_editor_and_a_typed_link() {
    const CODES: [&str; 3] = ["517362", "z3Vb74JxPq1L", "k8Qz3LmX9vTb2RwY7pNd"];
    let site = Site::start().await;
    let wrong = site.route(&format!("/verify/{}", CODES[0]), |_| {
        format!("Wrong: {}", CODES[0])
    });
    let link = site.route(&format!("/magic/{}", CODES[2]), |_| {
        html("<script>report('in')</script>")
    });
    let held = TakenOver::page(&site.page(&format!(
        "<input id=i {MIDDLE} onclick=report('clicked')><div id=d contenteditable></div><script>
        i.onkeydown = async event => {{
            if (event.key != 'Enter') return;
            document.body.append(await (await fetch('/verify/' + i.value)).text());
            d.focus();
            report('sent');
        }}</script>"
    )))
    .await;
    let TakenOver {
        sakshi, operator, ..
    } = &held;
    held.click(&[]).await;
    site.expect(&["clicked"]).await;
    held.send(json!([{"type": "text", "text": CODES[0]}])).await;
    operator.press("Enter").await;
    site.expect(&["sent"]).await;
    held.send(json!([{"type": "text", "text": CODES[1]}])).await;
    operator.click("Hand back").await;
    operator.find("Take over").await;
    assert!(sakshi.snapshot().await.contains("Wrong: [secret]"));
    sakshi.call("browser_get_source", json!({})).await;

    operator.click("Take over").await;
    operator.find("Hand back").await;
    held.send(json!([{"type": "go", "url": link}])).await;
    site.expect(&["in"]).await;
    sakshi.call("search_http_history", json!({})).await;
    let har = sakshi
        .must(&["export", "har", "--out", "/dev/stdout"])
        .await;
    assert!(wrong.contains(CODES[0]) && har.contains("/verify/") && har.contains("/magic/"));
    for code in CODES {
        assert!(
            !sakshi.transcript.lock().contains(code) && !har.contains(code),
            "{code}"
        );
    }
}

#[tokio::test]
async fn lists_dates_modifiers_and_dialogs_can_be_worked() {
    let site = Site::start().await;
    let held = TakenOver::page(&site.page(&format!(
        "<select aria-label=Method {MIDDLE} onchange=report(value)><option>Mail<option value=sms>Text</select>"
    ))).await;
    let operator = &held.operator;
    held.click(&[]).await;
    operator.sees("live-picker", "Method").await;
    operator
        .call(
            "browser_select_option",
            json!({"selector": "#live-picker select", "values": ["Text"]}),
        )
        .await;
    site.expect(&["sms"]).await;

    let go = async |body: &str| {
        operator
            .type_into(
                "live-url",
                &site.page(&format!("{body}<script>report('open')</script>")),
            )
            .await;
        operator.press("Enter").await;
        site.expect(&["open"]).await;
    };
    go(&format!(
        "<input type=date aria-label=Born {MIDDLE} onchange=report(value)>"
    ))
    .await;
    held.click(&[]).await;
    operator.sees("live-picker", "Born").await;
    operator.type_into("live-picker input", "1990-04-05").await;
    site.expect(&["1990-04-05"]).await;

    go(&format!("<button {MIDDLE} onclick=\"report(event.shiftKey + ' ' + prompt('Branch?', 'north'))\">Ask</button>")).await;
    held.click(&["Shift"]).await;
    operator.sees("live-question", "Branch?").await;
    operator.press("Enter").await;
    site.expect(&["true north"]).await;

    let staging = site.route("/staging", |request| {
        match request.header("authorization") {
            "Basic YW5uOnR1bGlwLTc3" => html("<script>report('in')</script>"),
            _ => challenge("Basic realm=\"Staging\""),
        }
    });
    operator.type_into("live-url", &staging).await;
    operator.press("Enter").await;
    operator.sees("live-challenge", "Staging").await;
    operator.type_into("live-user", "ann").await;
    operator.type_into("live-password", "tulip-77").await;
    operator.press("Enter").await;
    site.expect(&["in"]).await;
}

#[tokio::test]
async fn openers_and_popups_are_reached_and_a_closed_tab_frees_the_agent() {
    let (sakshi, site) = (Sakshi::start().await, Site::start().await);
    let popup = site.page(&format!(
        "<title>Provider</title><button {WHOLE} onclick=opener.ask()>Go</button>"
    ));
    sakshi
        .call("browser_context_create", json!({"name": "clerk"}))
        .await;
    sakshi.open(&site.page(&format!(
        "<button {WHOLE} onclick=\"window.child ? report('opener') : child = window.open('{popup}')\">Open</button>
        <script>function ask() {{ setTimeout(() => report(confirm('Link the account?'))) }}</script>"
    ))).await;
    let popup = sakshi.click("Open").await["popup"]["tab_id"].take();
    let held = TakenOver::of(sakshi).await;
    let TakenOver {
        sakshi, operator, ..
    } = &held;
    operator.sees("live-title", "clerk").await;
    assert!(
        operator
            .evaluate("document.title")
            .await
            .as_str()
            .unwrap()
            .contains("You have the browser")
    );
    sakshi
        .refuses(
            "human_takeover_active",
            "browser_snapshot",
            json!({"tab_id": popup}),
        )
        .await;

    operator.click_on("#live-tabs button:last-child").await;
    operator.find("Close tab").await;
    operator.call("browser_wait_for", json!({"condition": "element_visible", "target": "#live-tabs button:last-child[aria-pressed=true]"})).await;
    held.click(&[]).await;
    operator.sees("live-question", "Link the account?").await;
    operator.click("Accept").await;
    site.expect(&["true"]).await;
    operator.click("Close tab").await;
    operator
        .call(
            "browser_wait_for",
            json!({"condition": "element_hidden", "target": "#live-close"}),
        )
        .await;
    held.click(&[]).await;
    site.expect(&["opener"]).await;

    held.send(json!([{"type": "close_tab"}])).await;
    operator.sees("takeover-end", "its last tab closed").await;
    assert_eq!(
        sakshi
            .call("browser_human_takeover_status", json!({}))
            .await["last"]["ended"],
        "tab_closed"
    );
    sakshi.open(&site.page("Again")).await;
    operator.click("Take over").await;
    operator.find("Hand back").await;
    sakshi.kill_browser_processes(|_| true).await;
    operator.sees("takeover-end", "the browser has died").await;
    sakshi.call("browser_launch", json!({})).await;
    sakshi.open(&site.page("And again")).await;
}
