//! Recorded requests a second. Each body is 4 KB, unique and hard to compress.

use std::{
    path::{Path, PathBuf},
    process::Stdio,
    time::{Duration, Instant},
};

use axum::{Router, routing::get};
use sakshi_journal::random_hex;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::{
    driver::{Driver, Product},
    megabytes,
};
use crate::Result;

const CONNECTIONS: usize = 32;
const DURATION: Duration = Duration::from_secs(5);
const END: &str = "<end>";

/// Serves `/item`, and returns the site's origin.
pub(super) async fn unique_items() -> Result<String> {
    let filler: String = (0..124).map(|_| random_hex()).collect();
    super::site(Router::new().route(
        "/item",
        get(move || std::future::ready(format!("{}{filler}{END}", random_hex()))),
    ))
    .await
}

/// A server, and the address of its shared listener.
pub(super) async fn recording_proxy() -> Result<(Driver, String)> {
    let sakshi = Driver::start(Product::Sakshi, Path::new("."), &["--proxy-port", "0"]).await?;
    let health = sakshi.call("ogma_browser_health", json!({})).await?;
    let address = field(&health, "proxy")?.as_str().unwrap_or_default().into();
    Ok((sakshi, address))
}

fn field(reply: &str, name: &str) -> Result<Value> {
    Ok(serde_json::from_str::<Value>(reply)?[name].take())
}

pub async fn run(mitmdump: Option<PathBuf>) -> Result<()> {
    let origin = unique_items().await?;
    let report = |name: &str, answered: usize, process| {
        println!(
            "{name:<9} {:>7.0} requests a second, peak {:.0} MB",
            answered as f64 / DURATION.as_secs_f64(),
            megabytes(process, "VmHWM")
        )
    };

    let (sakshi, address) = recording_proxy().await?;
    let ours = load(&address, &origin).await?;
    let history = sakshi
        .call("ogma_search_http_history", json!({"limit": 1}))
        .await?;
    if field(&history, "total")? != ours {
        return Err("the journal does not hold exactly the requests that were answered".into());
    }
    report("sakshi", ours, sakshi.process.id());
    sakshi.close().await?;

    let Some(mitmdump) = mitmdump else {
        return Ok(());
    };
    let (folder, address) = (
        tempfile::tempdir()?,
        std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?,
    );
    let mut command = tokio::process::Command::new(mitmdump);
    command.args([
        "-q",
        "--listen-host",
        "127.0.0.1",
        "--set",
        "confdir=.",
        "-w",
        "flows",
        "-p",
        &address.port().to_string(),
    ]);
    let peer = command
        .current_dir(folder.path())
        .stdout(Stdio::null())
        .kill_on_drop(true)
        .spawn()?;
    for _ in 0..400 {
        if TcpStream::connect(address).await.is_ok() {
            break;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    let theirs = load(&address.to_string(), &origin).await?;
    report("mitmdump", theirs, peer.id());
    println!("ratio     {:>7.1}", ours as f64 / theirs as f64);
    Ok(())
}

/// How many requests were answered in the time.
pub(super) async fn load(proxy: &str, origin: &str) -> Result<usize> {
    let (request, start) = (
        format!(
            "GET {origin}/item HTTP/1.1\r\nHost: {}\r\n\r\n",
            origin.trim_start_matches("http://")
        ),
        Instant::now(),
    );
    let connection = async || -> Result<usize> {
        let (mut stream, mut answered, mut response) = (
            TcpStream::connect(proxy).await?,
            0,
            Vec::with_capacity(8192),
        );
        stream.set_nodelay(true)?;
        while start.elapsed() < DURATION {
            stream.write_all(request.as_bytes()).await?;
            response.clear();
            while !response.ends_with(END.as_bytes()) {
                if stream.read_buf(&mut response).await? == 0
                    || response.len() >= 12 && !response.starts_with(b"HTTP/1.1 200")
                {
                    return Err("the proxy did not pass a request on".into());
                }
            }
            answered += 1;
        }
        Ok(answered)
    };
    Ok(
        futures_util::future::try_join_all((0..CONNECTIONS).map(|_| connection()))
            .await?
            .into_iter()
            .sum(),
    )
}
