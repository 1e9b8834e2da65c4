//! Many small cases on one browser, since a start costs a second.

use std::panic::AssertUnwindSafe;

use futures_util::{FutureExt, future::LocalBoxFuture};

use super::{SEND, Sakshi, Site, Value, json};

/// What a case works with: a tab and a site of its own.
pub struct Visit<'a> {
    sakshi: &'a Sakshi,
    pub site: Site,
    pub tab: Value,
}

pub type Case = for<'a> fn(&'a Visit<'a>) -> LocalBoxFuture<'a, ()>;

/// Declares a test that runs each of these functions, and names all that fail.
macro_rules! cases {
    ($test:ident: $(async fn $case:ident($visit:ident) $body:block)+) => {
        $(async fn $case($visit: &Visit<'_>) $body)+

        #[tokio::test]
        async fn $test() {
            run_cases(&[$((stringify!($case), |visit| Box::pin($case(visit)))),+]).await;
        }
    };
}
pub(crate) use cases;

/// `SAKSHI_CASE` keeps only the cases whose name holds it.
pub async fn run_cases(cases: &[(&str, Case)]) {
    let only = std::env::var("SAKSHI_CASE").unwrap_or_default();
    let flags = [SEND, "--allow-scripts"];
    let (mut sakshi, mut failed) = (Sakshi::with(&flags).await, Vec::new());
    for (name, case) in cases.iter().filter(|(name, _)| name.contains(&only)) {
        let tab = sakshi.call("browser_new_tab", json!({})).await["tab_id"].clone();
        let visit = Visit {
            sakshi: &sakshi,
            site: Site::start().await,
            tab: tab.clone(),
        };
        if AssertUnwindSafe(case(&visit)).catch_unwind().await.is_err() {
            failed.push(name);
            sakshi.restart(&flags).await;
        } else {
            sakshi
                .attempt("browser_close_tab", json!({"tab_id": tab}))
                .await;
        }
    }
    assert!(failed.is_empty(), "{failed:?}");
}

impl std::ops::Deref for Visit<'_> {
    type Target = Sakshi;

    fn deref(&self) -> &Sakshi {
        self.sakshi
    }
}

impl Visit<'_> {
    /// Opens a page with this body, and waits for its frames too.
    pub async fn show(&self, body: &str) -> Value {
        self.call(
            "browser_navigate",
            json!({"url": self.site.page(body), "wait_for_load": true}),
        )
        .await
    }

    /// A frame that holds this body, in another process.
    pub fn foreign_frame(&self, body: &str, attributes: &str) -> String {
        format!(
            "<iframe src={} {attributes}></iframe>",
            Site::elsewhere(&self.site.page(body))
        )
    }

    /// The arguments, aimed at the element with this name.
    pub async fn at(&self, name: &str, mut arguments: Value) -> Value {
        arguments["element_ref"] = self.find(name).await.into();
        arguments
    }

    /// Calls `ogma_browser_{tool}` on the element with this name.
    pub async fn on(&self, name: &str, tool: &str, arguments: Value) -> Value {
        self.call(&format!("browser_{tool}"), self.at(name, arguments).await)
            .await
    }

    /// Asserts that the page has reported nothing: a later report of its own would arrive behind
    /// it.
    pub async fn expect_nothing(&self) {
        self.script("report('nothing')").await;
        self.site.expect(&["nothing"]).await;
    }

    pub async fn script(&self, script: &str) -> Value {
        self.call("browser_execute_js", json!({"script": script}))
            .await["result"]
            .clone()
    }
}
