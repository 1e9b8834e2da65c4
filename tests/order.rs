//! Calls that are sent together, several clients of one project, and processes that stop answering.

use std::{process::Stdio, sync::Arc};

use rustix::process::{Signal, kill_process};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Lines},
    net::TcpStream,
    process::{Child, ChildStdout},
    sync::Semaphore,
};

use crate::support::*;

/// A second client, which can write many calls at once.
struct Attached {
    process: Child,
    replies: Lines<BufReader<ChildStdout>>,
}

impl Attached {
    async fn to(sakshi: &Sakshi) -> Self {
        let mut command = sakshi.command(&["serve", SEND]);
        let mut process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut client = Self { process, replies };
        client.write([hello()]).await;
        client.replies.next_line().await.unwrap();
        client
            .write([json!({"method": "notifications/initialized"})])
            .await;
        client
    }

    async fn write(&mut self, messages: impl IntoIterator<Item = Value>) {
        let lines = messages.into_iter().map(|mut message| {
            message["jsonrpc"] = "2.0".into();
            format!("{message}\n")
        });
        let stdin = self.process.stdin.as_mut().unwrap();
        stdin
            .write_all(lines.collect::<String>().as_bytes())
            .await
            .unwrap();
    }

    async fn send(&mut self, calls: &[(&str, Value)]) {
        self.write(calls.iter().enumerate().map(|(id, (tool, arguments))| {
            let params = json!({"name": format!("ogma_browser_{tool}"), "arguments": arguments});
            json!({"id": id, "method": "tools/call", "params": params})
        }))
        .await;
    }

    /// Sends the calls in one write. All must succeed.
    async fn together(&mut self, calls: &[(&str, Value)]) {
        self.send(calls).await;
        for _ in calls {
            let line = self.replies.next_line().await.unwrap().unwrap();
            let reply: Value = serde_json::from_str(&line).unwrap();
            assert_ne!(reply["result"]["isError"], true, "{reply}");
        }
    }
}

fn hello() -> Value {
    let params = json!({
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "second", "version": "1"},
    });
    json!({"id": "hello", "method": "initialize", "params": params})
}

fn fill(field: &str, value: String) -> (&'static str, Value) {
    ("fill_input", json!({"selector": field, "value": value}))
}

fn click() -> (&'static str, Value) {
    ("click", json!({"selector": "button"}))
}

#[tokio::test]
async fn calls_that_are_sent_together_act_in_the_order_sent() {
    let (sakshi, site) = (Sakshi::start().await, Site::start().await);
    let form = site.page(
        "<input id=a><input id=b><button onclick=\"confirm('Sure?') && report(a.value+b.value)\">Go</button>",
    );
    let mut client = Attached::to(&sakshi).await;
    for round in 0..6 {
        let opening = ["navigate", "new_tab"][round % 2];
        let steps = json!({"steps": [
            {"tool": "fill_input", "arguments": fill("#a", "wrong".into()).1},
            {"tool": "fill_input", "arguments": fill("#b", format!("b{round}")).1},
        ]});
        client
            .together(&[
                (opening, json!({"url": form})),
                ("steps", steps),
                fill("#a", format!("a{round}")),
                click(),
                ("handle_dialog", json!({"action": "accept"})),
            ])
            .await;
        site.expect(&[&format!("a{round}b{round}")]).await;
    }
}

#[tokio::test]
async fn each_client_has_a_tab_and_an_identity_of_its_own() {
    let (sakshi, site) = (Sakshi::start().await, Site::start().await);
    let as_user = |user: &str| {
        site.page(&format!(
            "<script>document.cookie='{user}=1'</script><button onclick=report(document.cookie)>Go</button>"
        ))
    };
    sakshi.open(&as_user("alice")).await;
    let mut second = Attached::to(&sakshi).await;
    second
        .together(&[("navigate", json!({"url": as_user("bob")}))])
        .await;
    sakshi.click("Go").await;
    site.expect(&["alice=1"]).await;
    second.together(&[click()]).await;
    site.expect(&["bob=1"]).await;
    let commands = sakshi.log(&["--kind", "command"]).await;
    assert_ne!(commands[0]["client"], commands[1]["client"]);
}

#[tokio::test]
async fn a_client_that_dies_acts_no_more() {
    let (sakshi, site) = (Sakshi::start().await, Site::start().await);
    let gate = Arc::new(Semaphore::new(0));
    let held = gate.clone();
    let pay = site.slow_route("/pay", move |_| {
        let held = held.clone();
        async move { drop(held.acquire().await) }
    });
    let step = json!({"tool": "navigate", "arguments": {"url": pay}});
    let mut client = Attached::to(&sakshi).await;
    client
        .send(&[
            ("navigate", json!({"url": pay})),
            ("steps", json!({"steps": [step, step]})),
        ])
        .await;
    eventually("the first payment", async || site.seen("/pay").pop()).await;
    client.process.kill().await.unwrap();
    eventually("both commands to be cancelled", async || {
        let outcomes = sakshi.log(&["--kind", "outcome"]).await;
        (column(&json!(outcomes), "code") == ["cancelled"; 2]).then_some(())
    })
    .await;
    let mut actions = column(&json!(sakshi.log(&["--kind", "command"]).await), "id");
    actions.reverse();
    let cancelled = json!(sakshi.log(&["--kind", "cancelled"]).await);
    assert_eq!(
        column(&cancelled, "action"),
        actions,
        "the newest goes first"
    );
    gate.add_permits(9);
    sakshi.open(&site.page("Later")).await;
    assert_eq!(site.seen("/pay").len(), 1);
}

#[tokio::test]
async fn a_takeover_holds_its_own_tab_and_no_other() {
    let (sakshi, site) = (Sakshi::start().await, Site::start().await);
    let polling =
        site.page("<button>Go</button><script>setInterval(() => fetch('/theirs'), 200)</script>");
    let held = sakshi.open(&polling).await;
    sakshi
        .call("browser_human_takeover_start", json!({"reason": "A code"}))
        .await;
    for (tool, arguments) in [
        ("browser_click", click().1),
        ("browser_close_tab", json!({})),
        (
            "browser_context_close",
            json!({"context_id": held["context_id"]}),
        ),
    ] {
        sakshi
            .refuses("human_takeover_active", tool, arguments)
            .await;
    }
    let own =
        site.page("<button onclick=\"fetch('/ours').then(() => report('sent'))\">Go</button>");
    sakshi.call("browser_new_tab", json!({"url": own})).await;
    sakshi.click("Go").await;
    site.expect(&["sent"]).await;
    let ours = sakshi
        .event("request", |request| request["path"] == "/ours")
        .await;
    assert_eq!(ours["source"], "browser");
    let later = |request: &Value| request["seq"].as_u64() > ours["seq"].as_u64();
    let theirs = sakshi
        .event("request", |request| {
            request["path"] == "/theirs" && later(request)
        })
        .await;
    assert_eq!(theirs["source"], "operator");
}

#[tokio::test]
async fn a_frozen_browser_shows_in_health_and_is_replaced() {
    let (sakshi, site) = (Sakshi::start().await, Site::start().await);
    sakshi.open(&site.page("One")).await;
    sakshi.signal_browser(Signal::STOP).await;
    eventually("a true health", async || {
        (sakshi.call("browser_health", json!({})).await["status"] == "frozen").then_some(())
    })
    .await;
    let said = sakshi
        .refuses("timeout", "browser_new_tab", json!({}))
        .await;
    assert!(said.contains("frozen"), "{said}");
    assert_eq!(
        sakshi.call("browser_recover", json!({})).await["status"],
        "relaunch_required"
    );
    sakshi.open(&site.page("Two")).await;
    assert_eq!(
        sakshi.call("browser_health", json!({})).await["status"],
        "ok"
    );
}

#[tokio::test]
async fn an_export_does_not_hang_on_a_suspended_server() {
    let (sakshi, site) = (Sakshi::start().await, Site::start().await);
    sakshi.open(&site.route("/seen", |_| html(""))).await;
    kill_process(sakshi.pid(), Signal::STOP).unwrap();
    let (status, said) = sakshi.outcome(&["export", "har", "--out", "all.har"]).await;
    kill_process(sakshi.pid(), Signal::CONT).unwrap();
    assert!(status == 0 && said.contains("did not answer"), "{said}");
    assert!(
        std::fs::read_to_string(sakshi.path("all.har"))
            .unwrap()
            .contains("/seen")
    );
}

/// An HTTP client of the newest protocol, which has no sessions, or else of one with a session.
struct HttpClient {
    address: String,
    headers: String,
    meta: Value,
}

impl HttpClient {
    async fn new(address: &str, token: &str, name: Option<&str>) -> Self {
        let headers = format!(
            "POST /mcp HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {token}\r\n\
             Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"
        );
        let mut client = Self {
            address: address.into(),
            headers,
            meta: json!({}),
        };
        if let Some(name) = name {
            client.headers += "MCP-Protocol-Version: 2026-07-28\r\nMcp-Method: tools/call\r\n";
            client.meta = json!({
                "io.modelcontextprotocol/protocolVersion": "2026-07-28",
                "io.modelcontextprotocol/clientInfo": {"name": name, "version": "1"},
                "io.modelcontextprotocol/clientCapabilities": {},
            });
            return client;
        }
        let opened = answer(client.post("", hello()).await).await;
        let session = opened
            .lines()
            .find(|line| line.starts_with("mcp-session-id"))
            .unwrap();
        client.headers += &format!("{session}\r\n");
        answer(
            client
                .post("", json!({"method": "notifications/initialized"}))
                .await,
        )
        .await;
        client
    }

    async fn post(&self, header: &str, mut message: Value) -> TcpStream {
        message["jsonrpc"] = "2.0".into();
        let (headers, body) = (&self.headers, message.to_string());
        let length = body.len();
        let request =
            format!("{headers}{header}Connection: close\r\nContent-Length: {length}\r\n\r\n{body}");
        let mut connection = TcpStream::connect(&self.address).await.unwrap();
        connection.write_all(request.as_bytes()).await.unwrap();
        connection
    }

    async fn call(&self, (tool, arguments): (&str, Value)) -> TcpStream {
        let name = format!("ogma_browser_{tool}");
        let params = json!({"name": name, "arguments": arguments, "_meta": self.meta});
        let call = json!({"id": 1, "method": "tools/call", "params": params});
        self.post(&format!("Mcp-Name: {name}\r\n"), call).await
    }
}

async fn answer(mut connection: TcpStream) -> String {
    let mut text = String::new();
    connection.read_to_string(&mut text).await.unwrap();
    assert!(text.starts_with("HTTP/1.1 20"), "{text}");
    text
}

#[tokio::test]
async fn over_http_too_each_client_has_its_tab_and_a_dead_one_acts_no_more() {
    let (sakshi, site) = (Sakshi::new(), Site::start().await);
    let mut server = sakshi
        .command(&["serve", SEND, "--http", "0"])
        .spawn()
        .unwrap();
    let mut said = BufReader::new(server.stderr.take().unwrap()).lines();
    let said = said.next_line().await.unwrap().unwrap();
    let address = said.split('/').nth(2).unwrap();
    let token = std::fs::read_to_string(sakshi.path("home/http.token")).unwrap();
    let mut clients = Vec::new();
    for (number, name) in [None, None, Some("one"), Some("two")]
        .into_iter()
        .enumerate()
    {
        let client = HttpClient::new(address, token.trim(), name).await;
        let page = site.page(&format!("<button onclick=report({number})>Go</button>"));
        answer(client.call(("navigate", json!({"url": page}))).await).await;
        clients.push(client);
    }
    for (number, client) in clients.iter().enumerate() {
        answer(client.call(click()).await).await;
        site.expect(&[&number.to_string()]).await;
    }

    let endless = site.slow_route("/endless", |_| std::future::pending::<()>());
    for (number, client) in clients.iter().enumerate() {
        let connection = client
            .call(("navigate", json!({"url": format!("{endless}?{number}")})))
            .await;
        eventually("the request", async || {
            site.seen("/endless").get(number).cloned()
        })
        .await;
        drop(connection);
        eventually("a cancellation", async || {
            sakshi
                .log(&["--kind", "cancelled"])
                .await
                .get(number)
                .cloned()
        })
        .await;
    }
    kill_process(
        rustix::process::Pid::from_raw(server.id().unwrap() as i32).unwrap(),
        Signal::TERM,
    )
    .unwrap();
    server.wait().await.unwrap();
}
