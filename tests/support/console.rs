//! A running `sakshi console`, and a second Sakshi as the person who looks at the viewer.

use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Child,
};

use super::{SEND, Sakshi, Value, eventually, exchange, json};

pub struct Console {
    process: Child,
    /// As it was printed, with the token.
    pub url: String,
    pub address: String,
    pub token: String,
}

impl Console {
    pub async fn of(sakshi: &Sakshi) -> Self {
        let mut process = sakshi.command(&["console"]).spawn().unwrap();
        let printed = BufReader::new(process.stdout.as_mut().unwrap())
            .lines()
            .next_line()
            .await
            .unwrap();
        let url = printed.expect("the console printed no address");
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
    /// A person's own browser, at this address.
    pub async fn person_at(url: &str) -> Self {
        let person = Self::with(&[SEND, "--allow-scripts"]).await;
        person.open(url).await;
        person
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
            "(part => part.checkVisibility() ? part.innerText : '')(document.getElementById('{id}'))"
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
