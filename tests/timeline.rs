//! Finding things in a report's timeline, and reading it on a phone and on paper.

use crate::support::*;

#[tokio::test]
async fn a_search_finds_what_was_sent_and_says_what_it_cannot_do() {
    let sakshi = Sakshi::start().await;
    let site = Site::start().await;
    let other = Site::elsewhere(&site.at(""));
    let page = site.page(&format!(
        "<script>Promise.allSettled([fetch('/वेतन/१'), fetch('/long?' + 'x'.repeat(9000) + '&tail=found'),
         fetch('/mention?next={other}'), fetch('{other}/there')]).then(() => report('sent'))</script>"
    ));
    sakshi.open(&page).await;
    site.expect(&["sent"]).await;
    let reader = Sakshi::reader_of(sakshi.report(&[]).await).await;
    for (query, found) in [
        ("वेतन", "/वेतन/१"),
        ("%e0%a4%b5", "/वेतन/१"),
        ("tail=found", "/long"),
        ("host:localhost", "/there"),
        ("localhost -host:localhost is:request", "/mention"),
        ("method:POST status:2xx", "/report"),
    ] {
        reader.type_into("search", query).await;
        let rows = reader.texts_of("#rows .row").await;
        assert!(
            rows.len() == 1 && rows[0].contains(found),
            "{query}: {rows:?}"
        );
    }
    reader.click_on("#tested a[data-search*=localhost]").await;
    reader.sees("count", "1 row").await;

    for (query, help) in [
        ("is:writes", "The kinds are"),
        ("as:mallory", "The identities are: default"),
        ("user:default", "“user:” is not a filter"),
        ("http_999999", "No row here has the id"),
        ("salary", "not headers or bodies"),
    ] {
        reader.type_into("search", query).await;
        reader.sees("search-help", help).await;
    }
    reader.type_into("search", "is:request").await;
    let time = reader.texts_of("#rows time").await.remove(0);
    reader.type_into("from", &time[..10]).await;
    reader.sees("count", "6 rows").await;
    reader.type_into("to", "2001-01-01 10:00").await;
    reader
        .sees("search-help", "The first time is after the second")
        .await;
    reader.type_into("from", "").await;
    reader.sees("count", "Nothing matches").await;
    reader.type_into("to", "noon").await;
    reader.sees("search-help", "“noon” is not a time").await;
}

#[tokio::test]
async fn the_address_holds_the_selection_and_the_search_and_back_returns() {
    let sakshi = Sakshi::start().await;
    let bank = Site::bank().await;
    sakshi.log_in(&bank, "admin").await;
    let click = sakshi.click("Transfer").await["browser_action_id"].take();
    let transfer = sakshi.entry("POST", "/transfer").await;
    let (click, transfer) = (click.as_str().unwrap(), transfer.as_str().unwrap());
    let reader = Sakshi::reader_of(sakshi.report(&[]).await).await;
    let go = async |history: &str| {
        reader
            .call("browser_navigate", json!({"history": history}))
            .await
    };

    reader.details_of("is:write", "/login").await;
    reader.press("End").await;
    assert_eq!(
        reader.evaluate("location.hash").await,
        format!("#{transfer}?q=is%3Awrite")
    );
    reader.click_on("#detail a.action").await;
    reader.sees("detail", "ogma_browser_click").await;
    assert_eq!(
        reader.evaluate("location.hash").await,
        format!("#{click}?q=is%3Awrite")
    );
    for history in ["back", "reload"] {
        go(history).await;
        reader.sees("detail", "amount=5").await;
        reader.sees("count", "2 rows").await;
    }
    // That event is there, but it is no action.
    let wrong = transfer.replace("http", "act");
    reader.evaluate(&format!("location.hash = '{wrong}'")).await;
    reader
        .sees("detail", &format!("No row here has the id “{wrong}”"))
        .await;
}

#[tokio::test]
async fn many_identities_stay_apart_on_a_phone_and_paper_gets_every_change() {
    let sakshi = Sakshi::start().await;
    let site = Site::start().await;
    site.route("/ledger/entries", |_| "ok");
    let page = site.page(
        "<script>Promise.all([...Array(65)].map(() => fetch('/ledger/entries', {method: 'PUT'})))
         .then(() => report('sent'))</script>",
    );
    let names: Vec<_> = (1..=8)
        .map(|number| format!("regional administrator {number}"))
        .collect();
    for name in &names {
        sakshi
            .call("browser_context_create", json!({"name": name}))
            .await;
        sakshi.open(&page).await;
        site.expect(&["sent"]).await;
    }
    let report = sakshi.report(&[]).await;
    let framed = site.route("/report.html", move |_| {
        axum::response::Html(report.clone())
    });
    let phone = site.page(&format!(
        "<iframe width=390 height=800 src='{framed}#?q=method:put'></iframe>"
    ));
    let reader = Sakshi::person_at(&phone).await;
    let look = async |script: &str| {
        let all = "const all = selector => [...frames[0].document.querySelectorAll(selector)];";
        reader.evaluate(&format!("{all} {script}")).await
    };
    eventually("the rows", async || {
        (look("return all('#rows .row').length").await != 0).then_some(())
    })
    .await;

    assert_eq!(
        look("return all('#axis .named').map(one => one.textContent)").await,
        json!(names)
    );
    let colours =
        "return new Set(all('#axis .named').map(one => one.style.getPropertyValue('--hue'))).size";
    assert_eq!(look(colours).await, 8);
    let cut = "return all('html, #axis .who, #rows .who, #rows .text').filter(one => one.scrollWidth > one.clientWidth).length";
    assert_eq!(look(cut).await, 0);
    let printed = "frames[0].dispatchEvent(new Event('beforeprint'));
        return all('#changes tbody tr').filter(row => /^http_\\d+\\d{4}-.*PUT/.test(row.textContent)).length";
    assert_eq!(look(printed).await, site.seen("/ledger/entries").len());
}
