//! A trace, played against the record.

use std::{fs, sync::Arc};

use axum::{http::StatusCode, response::IntoResponse};
use parking_lot::Mutex;

use crate::support::*;

/// A page that draws what it is given by each way that a record must keep.
const APPLICATION: &str = "<button id=add>Add</button><p id=notes></p><p id=kept></p><p id=streamed></p><p id=chatted></p>
<script>
  const text = (url, more) => fetch(url, more).then(answer => answer.text());
  const list = async () => notes.textContent = await text('/notes?_=' + Date.now() + Math.random());
  add.onclick = () => text('/notes', {method: 'POST', body: 'milk'}).then(list);
  list();
  Promise.all([text('/tagged'), text('/cached')]).then(all => kept.textContent = all.join(' and '));
  new EventSource('/events').onmessage = event => (streamed.textContent = event.data, event.target.close());
  const chat = new WebSocket('SOCKET');
  chat.onopen = () => chat.send(JSON.stringify({id: crypto.randomUUID(), ask: 'total'}));
  chat.onmessage = event => chatted.textContent = 'Chat: ' + JSON.parse(event.data).ask;
</script>";

async fn application(office: &Office) -> String {
    let notes = Arc::<Mutex<Vec<String>>>::default();
    office.route("/notes", move |request, user| {
        if request.method == "POST" {
            notes.lock().push(user.into());
        }
        let own = notes.lock().iter().filter(|owner| *owner == user).count();
        format!("{user} has {own}").into_response()
    });
    office
        .site
        .route("/tagged", |request| match request.header("if-none-match") {
            "" => ([("etag", "\"1\""), ("cache-control", "no-cache")], "Tagged").into_response(),
            _ => StatusCode::NOT_MODIFIED.into_response(),
        });
    office.site.route("/cached", |_| {
        ([("cache-control", "max-age=9999")], "cached")
    });
    office.site.route("/events", |_| {
        (
            [("content-type", "text/event-stream")],
            "data: Streamed\n\n",
        )
    });
    let (socket, _) = Site::socket(|text| text.into()).await;
    let page = APPLICATION.replace("SOCKET", &socket);
    office.route("/app", move |_, _| html(&page))
}

async fn wait_for(sakshi: &Sakshi, texts: &[&str]) {
    for text in texts {
        let condition = json!({"condition": "text_present", "target": text});
        sakshi.call("browser_wait_for", condition).await;
    }
}

#[tokio::test]
async fn each_identity_gets_its_own_answers_in_order_and_nothing_is_sent_or_changed() {
    let mut sakshi = Sakshi::scripting().await;
    let office = Office::start().await;
    let app = application(&office).await;
    let all_ways = ["Tagged and cached", "Streamed", "Chat: total"];
    office.enter(&sakshi).await;
    // Within the trace, these are then a 304 and a hit of the cache.
    sakshi.open(&app).await;
    wait_for(&sakshi, &all_ways).await;
    let trace = sakshi
        .traced(async || {
            sakshi.open(&app).await;
            wait_for(&sakshi, &all_ways).await;
            wait_for(&sakshi, &["alice has 0"]).await;
            sakshi.click("Add").await;
            wait_for(&sakshi, &["alice has 1"]).await;
            sakshi
                .call("browser_context_create", json!({"name": "bob again"}))
                .await;
            office.log_in(&sakshi, "bob").await;
            sakshi.open(&app).await;
            wait_for(&sakshi, &["bob has 0"]).await;
            wait_for(&sakshi, &all_ways).await;
        })
        .await;
    sakshi.stop().await;
    let received = office.site.seen("").len();
    let journal = fs::read(sakshi.path("project/journal.redb")).unwrap();

    let said = sakshi
        .must(&["rerun", "--trace", &trace, "--offline"])
        .await;
    assert!(
        said.contains(" 0 missed") && said.contains("inexact  GET"),
        "{said}"
    );
    assert_eq!(office.site.seen("").len(), received);
    assert!(journal == fs::read(sakshi.path("project/journal.redb")).unwrap());
}

#[tokio::test]
async fn a_person_looks_around_at_a_step_and_is_told_what_was_never_recorded() {
    let mut sakshi = Sakshi::scripting().await;
    let office = Office::start().await;
    let record = office.route("/record", |request, _| {
        html(&format!("Record {}", request.query))
    });
    let mut step = Value::Null;
    office.enter(&sakshi).await;
    let trace = sakshi
        .traced(async || {
            step = sakshi.open(&format!("{record}?id=17")).await["browser_action_id"].take();
            sakshi.open(&office.site.at("/teams")).await;
        })
        .await;
    sakshi.stop().await;
    let received = office.site.seen("");

    let step = step.as_str().unwrap();
    let playback =
        Console::started_by(&sakshi, &["playback", "--trace", &trace, "--at", step]).await;
    let person = Sakshi::person_at(&playback.url).await;
    person.sees("live-title", "RECORDING, as alice").await;
    person.sees("live-url", "id=17").await;
    person
        .type_into("live-url", &format!("{record}?id=18"))
        .await;
    person.press("Enter").await;
    assert!(person.sees("remarks", "id=18").await.contains("miss"));

    // The record has this address, with Alice's token in it.
    let with_token = received
        .iter()
        .rfind(|one| one.query.starts_with("access_token"))
        .unwrap();
    let go = json!([{"type": "go", "url": office.site.at(&format!("/me?{}", with_token.query))}]);
    playback.ask("POST /input", &go.to_string()).await;
    let shown = person.sees("live-url", "access_token").await;
    assert!(!shown.contains(&with_token.query), "{shown}");
    assert_eq!(office.site.seen("").len(), received.len());
    assert!(playback.interrupt().await.success());
}
