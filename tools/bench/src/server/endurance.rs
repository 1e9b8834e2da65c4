//! Whether a long engagement, or a busy one, slows the server down.

use std::path::Path;

use axum::{Router, routing::get};
use serde_json::{Value, json};

use super::{
    driver::{Driver, Product},
    median, megabytes, timed,
};
use crate::Result;

const ACTIONS: usize = 5000;
const WINDOW: usize = 500;
const CONTEXTS: usize = 8;

pub async fn run() -> Result<()> {
    let origin =
        super::site(Router::new().route("/never", get(std::future::pending::<()>))).await?;
    let sakshi = Driver::start(Product::Sakshi, Path::new("."), &[]).await?;
    let mut marks = Vec::new();
    for window in 1..=ACTIONS / WINDOW {
        let mut cycles = Vec::new();
        for cycle in 0..WINDOW / 5 {
            timed(
                &mut cycles,
                five_actions(&sakshi, &origin, &Value::Null, cycle),
            )
            .await?;
        }
        marks.push((
            median(&cycles) / 5.0,
            megabytes(sakshi.process.id(), "VmRSS"),
        ));
        println!(
            "after {:>5} actions: {:.1} ms a step, {:.0} MB",
            window * WINDOW,
            marks[window - 1].0,
            marks[window - 1].1
        );
    }
    let (first, last) = (marks[0], marks[marks.len() - 1]);
    println!(
        "last over first: {:.2} in time, {:.2} in memory",
        last.0 / first.0,
        last.1 / first.1
    );

    let mut tabs = Vec::new();
    for _ in 0..=CONTEXTS {
        tabs.push(
            serde_json::from_str::<Value>(
                &sakshi
                    .call("ogma_browser_context_create", json!({}))
                    .await?,
            )?["tab_id"]
                .take(),
        );
    }
    let stuck = sakshi.call(
        "ogma_browser_navigate",
        json!({"url": format!("{origin}/never"), "tab_id": tabs.pop(), "timeout_ms": 60_000}),
    );
    let work = async |tab| -> Result<()> {
        for cycle in 0..10 {
            five_actions(&sakshi, &origin, tab, cycle).await?;
        }
        Ok(())
    };
    let mut elapsed = Vec::new();
    tokio::select! {
        ended = stuck => return Err(format!("the stuck tab's call ended first: {ended:?}").into()),
        done = timed(&mut elapsed, futures_util::future::try_join_all(tabs.iter().map(work))) => done?,
    };
    println!(
        "{CONTEXTS} contexts at once, beside a stuck tab: {:.1} ms a step overall",
        elapsed[0] / (CONTEXTS * 50) as f64
    );
    sakshi.close().await
}

async fn five_actions(sakshi: &Driver, origin: &str, tab: &Value, cycle: usize) -> Result<()> {
    let message = format!("message-{cycle}");
    sakshi
        .call(
            "ogma_browser_navigate",
            json!({"url": format!("{origin}/echo?{cycle}"), "tab_id": tab}),
        )
        .await?;
    let page = sakshi
        .call("ogma_browser_snapshot", json!({"tab_id": tab}))
        .await?;
    sakshi
        .call(
            "ogma_browser_fill_input",
            json!({"element_ref": Driver::find(&page, "Message")?, "value": message, "tab_id": tab}),
        )
        .await?;
    sakshi
        .call(
            "ogma_browser_click",
            json!({"element_ref": Driver::find(&page, "Show")?, "tab_id": tab}),
        )
        .await?;
    let shown = sakshi
        .call("ogma_browser_snapshot", json!({"tab_id": tab}))
        .await?;
    if shown.matches(&message).count() == 2 {
        Ok(())
    } else {
        Err(format!("the click had no effect: {shown}").into())
    }
}
