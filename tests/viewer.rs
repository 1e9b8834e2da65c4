//! The report, read in real Chromium.

use crate::support::*;

/// A reply does not wait for its action's picture.
async fn pictured(sakshi: &Sakshi, reply: &Value) {
    let action = &reply["browser_action_id"];
    sakshi
        .event("picture", |event| &event["action"] == action)
        .await;
}

/// A login and a transfer as `ada`, a console error, a blocked request and a note, in one trace.
async fn engagement() -> (Sakshi, Site, String) {
    let bank = Site::bank().await;
    let sakshi = Sakshi::with(&[
        SEND,
        "--scope",
        "127.0.0.1",
        "--exclude",
        &bank.at("/closed"),
    ])
    .await;
    sakshi
        .open(&bank.route("/earlier", |_| html("Other work")))
        .await;
    let trace = sakshi
        .call("browser_trace_start", json!({"name": "Transfers"}))
        .await["trace_id"]
        .clone();
    sakshi
        .call("browser_context_create", json!({"name": "ada"}))
        .await;
    let login = sakshi.log_in(&bank, "admin").await;
    pictured(&sakshi, &login).await;
    let transfer = sakshi.click("Transfer").await;
    pictured(&sakshi, &transfer).await;
    sakshi.snapshot().await;
    sakshi
        .open(&bank.page("<img src=/closed><script>console.error('the ledger is off')</script>"))
        .await;
    sakshi
        .call(
            "browser_trace_note",
            json!({"trace_id": trace, "note": "Five went through"}),
        )
        .await;
    sakshi
        .call("browser_trace_stop", json!({"trace_id": trace}))
        .await;
    (sakshi, bank, trace.as_str().unwrap().into())
}

#[tokio::test]
async fn a_report_tells_the_story_and_is_read_by_keyboard() {
    let (sakshi, bank, trace) = engagement().await;
    let reader = Sakshi::reader_of(sakshi.report(&["--trace", &trace]).await).await;
    reader.sees("title", "Transfers").await;
    reader.sees("seal", "Intact and signed").await;
    let figures = reader
        .sees("figures", "Changes")
        .await
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    assert!(
        figures.contains("1 Changes 1 Blocked") && figures.contains("0 Takeovers 0 Interrupted"),
        "{figures}"
    );
    let cards = reader.sees("cards", "Five went through").await;
    for told in [
        "/login",
        "/transfer",
        "ada",
        &bank.at("/closed"),
        "are signed by",
    ] {
        assert!(cards.contains(told), "{told} is not in {cards}");
    }

    reader.press("/").await;
    reader
        .call(
            "browser_type_text",
            json!({"text": "is:action TRANSFER click"}),
        )
        .await;
    reader.sees("count", "1 row").await;
    reader.press("Enter").await;
    let click = reader.sees("detail", "“Transfer”").await;
    assert!(
        click.contains("POST")
            && click.contains("+ text \"Sent\"")
            && click.contains("Hello admin"),
        "{click}"
    );
    let pictures = "Promise.all([...document.querySelectorAll('#detail img')]\
                    .map(image => image.decode().then(() => image.alt)))";
    assert_eq!(
        reader.evaluate(pictures).await,
        json!(["The page before", "The page after"])
    );

    reader.type_into("search", "is:write").await;
    reader.press("ArrowDown").await;
    reader.sees("detail", "pw=[secret]").await;
    reader.press("End").await;
    let transfer = reader.sees("detail", "amount=5").await;
    assert!(
        transfer.contains("session=[#") && transfer.contains("“Transfer”"),
        "{transfer}"
    );
    for (key, focused) in [("Enter", "pane"), ("Escape", "list")] {
        reader.press(key).await;
        assert_eq!(reader.evaluate("document.activeElement.id").await, focused);
    }
    reader.type_into("search", "is:action navigate /p").await;
    reader.press("Enter").await;
    let last = reader.sees("detail", "the ledger is off").await;
    assert!(
        last.contains("blocked") && last.contains("Five went through"),
        "{last}"
    );
    reader.type_into("search", "no such thing").await;
    reader.sees("count", "Nothing matches").await;
    assert_eq!(
        reader.call("browser_console_delta", json!({})).await["entries"],
        json!([])
    );
}

#[tokio::test]
async fn an_access_check_says_who_tried_what_and_a_note_leads_to_its_proof() {
    let sakshi = Sakshi::start().await;
    let bank = Site::bank().await;
    let trace = sakshi.call("browser_trace_start", json!({})).await["trace_id"].clone();
    sakshi.log_in(&bank, "viewer").await;
    let profile = sakshi
        .call("auth_capture_profile", json!({"name": "intern"}))
        .await["profile_id"]
        .clone();
    sakshi.log_in(&bank, "admin").await;
    sakshi.click("Transfer").await;
    let entry = sakshi.entry("POST", "/transfer").await;
    let check = json!({"entry_id": entry, "profile_ids": [profile], "allow_state_change": true});
    let proof = sakshi.call("authz_matrix_test", check).await["rows"][0]["ogma_history_id"].clone();
    let proof = proof.as_str().unwrap();
    sakshi
        .call(
            "browser_trace_note",
            json!({"trace_id": trace, "note": format!("See {proof}, not http_1.")}),
        )
        .await;

    let reader = Sakshi::reader_of(sakshi.report(&[]).await).await;
    reader.sees("cards", "protected").await;
    reader
        .type_into("search", "is:action matrix POST /transfer")
        .await;
    reader.sees("count", "1 row").await;
    assert_eq!(
        reader
            .evaluate("document.querySelectorAll('#notes .cited').length")
            .await,
        1
    );
    reader.click_on("#notes .cited").await;
    let attempt = reader.sees("detail", proof).await;
    assert!(
        attempt.contains("intern") && attempt.contains("403"),
        "{attempt}"
    );
    reader
        .type_into("search", "is:write as:intern /transfer")
        .await;
    reader.sees("count", "1 row").await;
    reader.sees("axis", "intern").await;
}

#[tokio::test]
async fn a_traces_report_holds_only_that_trace_and_no_credentials_and_never_changes() {
    let (mut sakshi, bank, trace) = engagement().await;
    let first = sakshi.report(&["--trace", &trace]).await;
    let session = bank.sessions.lock().keys().next().unwrap().clone();
    for absent in ["/earlier", "Other work", "t0p s", "t0p+s", &session] {
        assert!(!first.contains(absent), "the report holds {absent}");
    }
    sakshi.open(&bank.at("/reports")).await;
    sakshi.stop().await;
    assert!(
        first == sakshi.report(&["--trace", &trace]).await,
        "later work changed the trace's report"
    );
    let revealing = sakshi.report(&["--reveal-credentials"]).await;
    assert!(
        revealing.contains(&session)
            && revealing.contains("Other work")
            && !revealing.contains("t0p+s")
    );
    Sakshi::reader_of(revealing)
        .await
        .sees("caveat", "shows cookie and token values")
        .await;
}

#[tokio::test]
async fn a_shredded_projects_report_keeps_the_trail() {
    let (mut sakshi, _, _) = engagement().await;
    sakshi.stop().await;
    sakshi.must(&["shred", "--yes", "--keep-paths"]).await;
    let trail = sakshi.report(&[]).await;
    assert!(!trail.contains("Five went through") && !trail.contains("amount=5"));
    let reader = Sakshi::reader_of(trail).await;
    reader.sees("caveat", "shredded").await;
    reader.sees("seal", "Intact and signed").await;
    reader.type_into("search", "is:write /transfer").await;
    reader.press("Enter").await;
    assert!(reader.sees("detail", "/transfer").await.contains("200"));
    assert_eq!(
        reader.call("browser_console_delta", json!({})).await["entries"],
        json!([])
    );
}

#[tokio::test]
async fn recorded_markup_is_only_ever_text_and_nothing_is_loaded() {
    let sakshi = Sakshi::start().await;
    let site = Site::start().await;
    let leak = site.at("/leak");
    let markup =
        format!("</script><!--<script><img src={leak}><svg onload=fetch('{leak}')>\u{202e}");
    let literal = json!(markup).to_string().replace('<', "\\u003c");
    let echoed = markup.clone();
    site.route("/echo", move |_| {
        ([("x-echo", echoed.replace('\u{202e}', ""))], echoed.clone())
    });
    let page = site.page(&format!(
        "<button id=go></button><script>const text = {literal}; \
         document.title = go.textContent = text;\
         go.onclick = () => {{ console.error(text); go.after(text); \
         fetch('/echo?' + text, {{method: 'POST', body: text}}) }}</script>"
    ));
    let trace = sakshi
        .call("browser_trace_start", json!({"name": markup}))
        .await["trace_id"]
        .clone();
    sakshi
        .call("browser_context_create", json!({"name": "<img src=/leak>"}))
        .await;
    sakshi.open(&page).await;
    sakshi.snapshot().await;
    sakshi
        .call("browser_click", json!({"selector": "#go"}))
        .await;
    sakshi.snapshot().await;
    sakshi
        .event("response", |event| {
            event["contents"].to_string().contains("x-echo")
        })
        .await;
    sakshi
        .call(
            "browser_trace_note",
            json!({"trace_id": trace, "note": markup}),
        )
        .await;

    let reader =
        Sakshi::reader_of(sakshi.report(&["--trace", trace.as_str().unwrap()]).await).await;
    let shown = markup.replace('\u{202e}', "\\u202e");
    reader.sees("title", &shown).await;
    for (query, section) in [
        ("is:note", "Note"),
        ("is:console", "Console"),
        ("is:write", "x-echo"),
        ("is:action click", "+ text"),
    ] {
        reader.type_into("search", query).await;
        reader.press("Enter").await;
        assert!(
            reader.sees("detail", section).await.contains(&shown),
            "{query}"
        );
        let planted = "document.querySelectorAll('svg, img[src*=leak]').length";
        assert_eq!(reader.evaluate(planted).await, 0, "{query}");
    }
    assert_eq!(
        reader.call("browser_console_delta", json!({})).await["entries"],
        json!([])
    );

    // Even a flaw in the viewer could neither make markup nor send anything.
    let attempts = format!(
        "Promise.allSettled([fetch('{leak}'), \
         Object.assign(new Image(), {{src: '{leak}'}}).decode(), \
         (async () => document.body.innerHTML = '<b>')()]).then(all => all.map(one => one.status))"
    );
    assert_eq!(
        reader.evaluate(&attempts).await,
        json!(["rejected", "rejected", "rejected"])
    );
    assert_eq!(
        column(&reader.log(&["--kind", "request"]).await.into(), "path"),
        ["/evidence"]
    );
    assert!(site.seen("/leak").is_empty());
}

#[tokio::test]
async fn a_long_timeline_draws_only_what_is_in_sight_and_prints_the_rest() {
    let sakshi = Sakshi::start().await;
    let site = Site::start().await;
    site.route("/item", |request| {
        format!("item {} {}", request.query, "filler ".repeat(300))
    });
    sakshi.call("browser_launch", json!({})).await;
    let proxy = sakshi.proxy().await;
    for number in 0..300 {
        through_proxy(&proxy, &site.at(&format!("/item?n{number}")), "")
            .await
            .unwrap();
    }
    let report = sakshi.report(&[]).await;
    assert!(
        report.matches("class=\"rows\"").count() > 2,
        "the report should span several blocks"
    );
    let reader = Sakshi::reader_of(report).await;
    reader.type_into("search", "is:client").await;
    reader.sees("count", "300 rows").await;
    reader.press("Enter").await;
    reader.sees("detail", "item n0 ").await;
    reader.press("End").await;
    reader.sees("detail", "item n299 ").await;
    assert!(
        reader
            .evaluate("document.querySelectorAll('.row').length")
            .await
            .as_u64()
            .unwrap()
            < 60
    );
    let printed = "dispatchEvent(new Event('beforeprint')); \
                   return document.querySelectorAll('#paper .row').length";
    assert_eq!(reader.evaluate(printed).await, 300);

    reader
        .call(
            "browser_drag",
            json!({"selector": "#axis", "delta_x": 40, "delta_y": 0}),
        )
        .await;
    assert_ne!(
        reader
            .evaluate("document.getElementById('count').innerText")
            .await,
        "300 rows"
    );
    reader.click("Whole period").await;
    reader.sees("count", "300 rows").await;
}

#[tokio::test]
async fn a_step_shows_only_what_it_did_itself() {
    let sakshi = Sakshi::start().await;
    let site = Site::start().await;
    let page =
        site.page("<input id=name><button id=save onclick=\"this.after('Saved')\">Save</button>");
    sakshi
        .traced(async || {
            sakshi.open(&page).await;
            sakshi.snapshot().await;
            sakshi.type_into("name", "Ann").await;
            sakshi.click_on("#save").await;
            sakshi.snapshot().await;
            sakshi.click_on("#save").await;
            sakshi.snapshot().await;
        })
        .await;
    let reader = Sakshi::reader_of(sakshi.report(&[]).await).await;
    let fill = reader
        .details_of("is:action fill", "ogma_browser_fill_input")
        .await;
    assert!(!fill.contains("Saved"), "{fill}");
    // The snapshots on either side of the first click have the fill between them too.
    let first = reader
        .details_of("is:action click", "ogma_browser_click")
        .await;
    assert!(!first.contains("Ann"), "{first}");
    reader.press("End").await;
    reader.sees("detail", "SavedSaved").await;
}

#[tokio::test]
async fn an_upload_shows_its_fields_and_every_cut_is_marked() {
    let sakshi = Sakshi::start().await;
    let site = Site::start().await;
    site.route("/upload", |_| "long ".repeat(100_000));
    let page = site.page(
        "<script>const body = new FormData(); body.append('title', 'Minutes');
         body.append('scan', new Blob([new Uint8Array([0, 255, 1])]), 'बैठक.bin');
         fetch('/upload', {method: 'POST', body}).then(answer => answer.text()).then(() => report('sent'))</script>",
    );
    sakshi.open(&page).await;
    site.expect(&["sent"]).await;
    let reader = Sakshi::reader_of(sakshi.report(&[]).await).await;
    reader.details_of("/upload", "Minutes").await;
    let cells = reader.texts_of("#detail td").await;
    assert_eq!(
        cells,
        [
            "title",
            "Minutes",
            "7 bytes",
            "scan",
            "the file बैठक.bin",
            "3 bytes"
        ]
    );
    let cuts = reader.texts_of("#detail .cut").await;
    assert!(
        cuts[0].starts_with("Cut after 262,144 of 500,000 bytes."),
        "{cuts:?}"
    );
}
