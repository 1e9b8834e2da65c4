//! What a server looks like from outside MCP: its sockets, processes and files.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::{Sakshi, Value, column, eventually, json};

/// Sends one HTTP request, given without its `Content-Length`, and returns the whole response.
pub async fn exchange(address: &str, head: &str, body: &str) -> std::io::Result<String> {
    let (mut stream, mut response) = (TcpStream::connect(address).await?, Vec::new());
    let request = format!(
        "{head}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    stream.write_all(request.as_bytes()).await?;
    stream.read_to_end(&mut response).await?;
    Ok(String::from_utf8_lossy(&response).into())
}

/// Posts to `url` as another client of the proxy.
pub async fn through_proxy(proxy: &str, url: &str, body: &str) -> std::io::Result<String> {
    exchange(
        proxy,
        &format!(
            "POST {url} HTTP/1.1\r\nHost: {}",
            url.split('/').nth(2).unwrap()
        ),
        body,
    )
    .await
}

fn files_in(folder: &Path) -> BTreeMap<PathBuf, Option<blake3::Hash>> {
    let mut files = BTreeMap::new();
    for path in std::fs::read_dir(folder)
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path())
    {
        files.extend(files_in(&path));
        files.insert(
            path.clone(),
            std::fs::read(path).ok().map(|bytes| blake3::hash(&bytes)),
        );
    }
    files
}

impl Sakshi {
    /// The shared listener's address.
    pub async fn proxy(&self) -> String {
        self.call("browser_health", json!({})).await["proxy"]
            .as_str()
            .unwrap()
            .into()
    }

    /// Runs a subcommand that must exit with `status`, give a cause and a next step, and change no
    /// file. Returns what it said.
    pub async fn fails(&self, status: i32, words: &[&str]) -> String {
        let (before, output) = (files_in(&self.path("")), self.cli(words, "value").await);
        let said = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(status), "{words:?}: {said}");
        assert!(
            said.starts_with("error: ") && (said.contains("\n next: ") || said.contains("--help")),
            "{said}"
        );
        assert_eq!(files_in(&self.path("")), before, "{words:?} changed a file");
        said
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    /// Kills those of this server's browser processes whose command line is `chosen`.
    pub async fn kill_browser_processes(&self, chosen: fn(&str) -> bool) {
        self.signal_browser_processes(Signal::KILL, chosen).await;
    }

    /// Suspends or resumes the browser's main process.
    pub async fn signal_browser(&self, signal: Signal) {
        self.signal_browser_processes(signal, |line| !line.contains("--type="))
            .await;
    }

    async fn signal_browser_processes(&self, signal: Signal, chosen: fn(&str) -> bool) {
        let listed = tokio::process::Command::new("ps")
            .args(["-Aww", "-o", "pid,args"])
            .output()
            .await
            .unwrap();
        let profile = format!("--user-data-dir={}", self.path("").display());
        for line in String::from_utf8_lossy(&listed.stdout)
            .lines()
            .filter(|line| line.contains(&profile) && chosen(line))
        {
            let pid = line.split_whitespace().next().unwrap().parse().unwrap();
            kill_process(Pid::from_raw(pid).unwrap(), signal).ok();
        }
    }

    /// Stores a variable as the operator, and returns its id.
    pub async fn set_variable(&self, words: &[&str], value: &str) -> Value {
        let output = self
            .cli(&[&["env", "set", "--json"], words].concat(), value)
            .await;
        let stored: Value = serde_json::from_slice(&output.stdout)
            .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)));
        stored["id"].clone()
    }

    /// Records a journey as `admin`, with these further arguments. Returns those of its `ensure`.
    pub async fn journey(&self, login_url: &str, more: Value) -> Value {
        let mut journey = json!({
            "name": "admin",
            "login_url": login_url,
            "username_env_var_id": self.set_variable(&["USER"], "admin").await,
            "password_env_var_id": self.set_variable(&["PASS", "--secret"], super::PASSWORD).await,
        });
        journey
            .as_object_mut()
            .unwrap()
            .extend(more.as_object().unwrap().clone());
        json!({"journey_id": self.call("auth_journey_record", journey).await["journey_id"]})
    }

    /// Waits for an event of this kind of which `holds` is true.
    pub async fn event(&self, kind: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(kind, async || {
            self.log(&["--kind", kind]).await.into_iter().find(&holds)
        })
        .await
    }

    /// Asserts that the stopped server signed every event, and left no browser and none of its
    /// files.
    pub async fn assert_ended_cleanly(&self) {
        let verdict: Value = serde_json::from_str(&self.must(&["verify", "--json"]).await).unwrap();
        assert_eq!(column(&verdict["ranges"], "proof"), ["signed"], "{verdict}");
        let folder = self.path("").display().to_string();
        eventually("the browser to exit", async || {
            let listed = tokio::process::Command::new("ps")
                .args(["-Aww", "-o", "args"])
                .output()
                .await
                .unwrap();
            (!String::from_utf8_lossy(&listed.stdout).contains(&folder)).then_some(())
        })
        .await;
        let names = std::fs::read_dir(&folder)
            .unwrap()
            .map(|entry| entry.unwrap().file_name());
        let litter: Vec<_> = names
            .filter(|name| !["home", "project", "stderr"].iter().any(|own| name == own))
            .collect();
        assert!(litter.is_empty(), "left behind: {litter:?}");
    }
}
