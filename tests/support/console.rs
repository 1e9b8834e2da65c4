//! A running `sakshi console`, and a second Sakshi as the person who looks at the viewer.

use axum::response::Html;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Child,
};

use super::{Sakshi, Site, Value, eventually, exchange, json};

pub struct Console {
    process: Child,
    /// As it was printed, with the token.
    pub url: String,
    pub address: String,
    pub token: String,
}

impl Console {
    pub async fn of(sakshi: &Sakshi) -> Self {
        Self::started_by(sakshi, &["console"]).await
    }

    /// Runs a command that prints the address of its page.
    pub async fn started_by(sakshi: &Sakshi, words: &[&str]) -> Self {
        let mut process = sakshi.command(words).spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.as_mut().unwrap()).lines();
        let url = loop {
            let line = lines.next_line().await.unwrap();
            let line = line.expect("no address was printed");
            if line.contains("/#token=") {
                break line;
            }
        };
        let (address, token) = url
            .strip_prefix("http://")
            .unwrap()
            .split_once("/#token=")
            .unwrap();
        Self {
            address: address.into(),
            token: token.into(),
            url,
            process,
        }
    }

    /// Sends a request such as `GET /verdict` as the console's own page would, and returns the
    /// whole response.
    pub async fn ask(&self, request: &str, body: &str) -> String {
        let Self { address, token, .. } = self;
        let head = format!(
            "{request} HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {token}\r\nContent-Type: application/json"
        );
        exchange(address, &head, body).await.unwrap()
    }

    /// Stops it as Ctrl-C does.
    pub async fn interrupt(mut self) -> std::process::ExitStatus {
        let pid = rustix::process::Pid::from_raw(self.process.id().unwrap() as i32).unwrap();
        rustix::process::kill_process(pid, rustix::process::Signal::INT).unwrap();
        self.process.wait().await.unwrap()
    }
}

impl Sakshi {
    /// The oldest write that waits for the operator, once there is one.
    pub async fn held_write(&self) -> Value {
        eventually("a held write", async || {
            let listed: Vec<Value> =
                serde_json::from_str(&self.must(&["approvals", "--json"]).await).unwrap();
            listed.into_iter().next()
        })
        .await
    }

    /// Gives `approve` or `deny` to that write.
    pub async fn answer_write(&self, answer: &str) {
        self.must(&[answer, self.held_write().await["id"].as_str().unwrap()])
            .await;
    }

    /// A person's own browser, at this address.
    pub async fn person_at(url: &str) -> Self {
        let person = Self::scripting().await;
        person.open(url).await;
        person
    }

    /// Writes the report with these further flags, and returns it.
    pub async fn report(&self, flags: &[&str]) -> String {
        self.must(&[&["report", "--out", "report.html"], flags].concat())
            .await;
        std::fs::read_to_string(self.path("report.html")).unwrap()
    }

    /// A person who has this report open.
    pub async fn reader_of(report: String) -> Self {
        let site = Site::start().await;
        Self::person_at(&site.route("/evidence", move |_| Html(report.clone()))).await
    }

    pub async fn type_into(&self, id: &str, value: &str) {
        let arguments = json!({"selector": format!("#{id}"), "value": value});
        self.call("browser_fill_input", arguments).await;
    }

    pub async fn click_on(&self, selector: &str) -> Value {
        self.call("browser_click", json!({"selector": selector}))
            .await
    }

    /// Searches a report's timeline, and returns the details of the first row once they hold `text`.
    pub async fn details_of(&self, query: &str, text: &str) -> String {
        self.type_into("search", query).await;
        self.press("Enter").await;
        self.sees("detail", text).await
    }

    /// The text of each element that the selector finds.
    pub async fn texts_of(&self, selector: &str) -> Vec<String> {
        let script = format!(
            "[...document.querySelectorAll({})].map(one => one.textContent)",
            json!(selector)
        );
        serde_json::from_value(self.evaluate(&script).await).unwrap()
    }

    pub async fn evaluate(&self, script: &str) -> Value {
        self.call("browser_execute_js", json!({"script": script}))
            .await["result"]
            .clone()
    }

    pub async fn press(&self, key: &str) {
        self.call("browser_press_key", json!({"key": key})).await;
    }

    /// Waits until the element with this id shows `text`, and returns all that it shows.
    pub async fn sees(&self, id: &str, text: &str) -> String {
        let script = format!(
            "(part => part.checkVisibility() ? part.innerText || part.value : '')(document.getElementById('{id}'))"
        );
        eventually(&format!("{text:?} in #{id}"), async || {
            self.evaluate(&script)
                .await
                .as_str()
                .filter(|shown| shown.contains(text))
                .map(String::from)
        })
        .await
    }
}
