//! Benchmarks of running servers, against a site on loopback.

mod driver;
pub mod endurance;
pub mod proxy;
pub mod reading;
pub mod steps;

use std::time::Instant;

use axum::{
    Router,
    response::{Html, Redirect},
    routing::{get, post},
    serve::ListenerExt,
};

use crate::Result;

const ROWS: usize = 2000;

/// Serves the pages and any further routes, and returns the site's origin.
async fn site(more: Router) -> Result<String> {
    let page = |body: String| {
        get(move || {
            std::future::ready(Html(format!(
                "<!doctype html><title>Bench</title><link rel=icon href=data:,>{body}"
            )))
        })
    };
    let rows: String = (0..ROWS).map(|row| format!("<tr><td><a href=/parcel/{row}>Parcel {row}</a><td>Depot {row}<td>{}.5 kg<td><button>Recall {row}</button>", row % 40)).collect();
    let pages = more
        .route("/echo", page("<h1>Echo</h1><label>Message <input id=m></label><button onclick=shown.textContent=m.value>Show</button><p id=shown>".into()))
        .route("/login", page("<form method=post action=/enter><label>Account <input name=a></label><label>Key <input name=k type=password></label><button>Enter</button></form>".into()))
        .route("/enter", post(async || ([("set-cookie", "in=1")], Redirect::to("/home"))))
        .route("/home", page("<h1>Welcome</h1>".into()))
        .route("/table", page(format!("<table><tr><th>Parcel<th>From<th>Weight<th>Action{rows}</table>")));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let origin = format!("http://{}", listener.local_addr()?);
    tokio::spawn(
        axum::serve(
            listener.tap_io(|stream| _ = stream.set_nodelay(true)),
            pages,
        )
        .into_future(),
    );
    Ok(origin)
}

/// Adds the milliseconds that `work` takes to `samples`.
async fn timed<T>(samples: &mut Vec<f64>, work: impl Future<Output = Result<T>>) -> Result<T> {
    let start = Instant::now();
    let done = work.await?;
    samples.push(start.elapsed().as_secs_f64() * 1000.0);
    Ok(done)
}

fn median(samples: &[f64]) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted.get(sorted.len() / 2).copied().unwrap_or(f64::NAN)
}

/// A memory figure of a process from `/proc`, such as `VmHWM` for its peak.
fn megabytes(process: Option<u32>, field: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.unwrap_or_default()))
        .unwrap_or_default();
    let kilobytes = status.lines().find_map(|line| {
        line.strip_prefix(field)?
            .split_whitespace()
            .nth(1)?
            .parse::<f64>()
            .ok()
    });
    kilobytes.unwrap_or(f64::NAN) * 1024.0 / 1e6
}
