//! Searching and exporting a long record, as multiples of the time that `verify` takes.

use std::time::Instant;

use serde_json::{Value, json};

use super::{
    driver::Driver,
    proxy::{load, recording_proxy, unique_items},
};
use crate::Result;

const REQUESTS: usize = 100_000;
const ABSENT: &str = "nowhere";

pub async fn run() -> Result<()> {
    let origin = unique_items().await?;
    let (sakshi, address) = recording_proxy().await?;
    let mut requests = 0;
    while requests < REQUESTS {
        requests += load(&address, &origin).await?;
    }
    // The server reads new events once, when it is idle or first asked.
    search(
        &sakshi,
        "ogma_search_http_history",
        json!({"method": "PUT"}),
    )
    .await?;
    let verify = seconds(sakshi.command(&["verify"])).await?;
    println!("{requests} requests; verify takes {verify:.1} s");
    let report =
        |name: &str, took: f64| println!("{name:<16} {took:>6.2} s {:>6.2}", took / verify);
    for (tool, filter) in [
        ("ogma_search_http_history", "path_contains"),
        ("ogma_search_http_history", "body_contains"),
        ("ogma_search_journal", "contains"),
    ] {
        let took = seconds(search(&sakshi, tool, json!({filter: ABSENT}))).await?;
        report(filter, took);
    }
    for words in [&["export", "har"][..], &["report"]] {
        let out = tempfile::NamedTempFile::new()?.into_temp_path();
        let path = out.to_string_lossy();
        let took = seconds(sakshi.command(&[words, &["--out", &path]].concat())).await?;
        let megabytes = out.metadata()?.len() / 1_000_000;
        report(&format!("{}, {megabytes} MB", words[words.len() - 1]), took);
    }
    sakshi.close().await
}

async fn seconds(work: impl Future<Output = Result<()>>) -> Result<f64> {
    let start = Instant::now();
    work.await?;
    Ok(start.elapsed().as_secs_f64())
}

/// Follows the cursor to the end.
async fn search(sakshi: &Driver, tool: &str, mut filter: Value) -> Result<()> {
    loop {
        let mut page: Value = serde_json::from_str(&sakshi.call(tool, filter.clone()).await?)?;
        filter["cursor"] = page["next_cursor"].take();
        if filter["cursor"].is_null() {
            return Ok(());
        }
    }
}
