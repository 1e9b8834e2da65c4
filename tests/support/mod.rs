//! What the tests share.

mod cases;
mod console;
mod machine;
mod office;
mod server;
mod site;

use std::time::Duration;

pub(crate) use cases::{Visit, cases, run_cases};
pub use console::Console;
pub use machine::{exchange, through_proxy};
pub use office::{Office, Users, forbidden, json_answer, office_page, record_of};
pub use serde_json::{Value, json};
pub use server::{Reply, SEND, Sakshi};
pub use site::{PASSWORD, Received, Site, challenge, html};

/// Waits until `find` has an answer. The limit only ends a test that would otherwise hang.
pub async fn eventually<T>(what: &str, mut find: impl AsyncFnMut() -> Option<T>) -> T {
    let began = std::time::Instant::now();
    while began.elapsed() < Duration::from_secs(60) {
        if let Some(found) = find().await {
            return found;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("still waiting for {what}");
}

/// One field of each item of a list.
pub fn column(list: &Value, field: &str) -> Vec<Value> {
    list.as_array()
        .unwrap_or_else(|| panic!("not a list: {list}"))
        .iter()
        .map(|item| item[field].clone())
        .collect()
}
