//! Roles, names and states agree with Chromium's own accessibility tree.

use std::{collections::BTreeSet, process::Stdio};

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::{Child, Command},
};

use crate::support::*;

const ROLES: &str = "button checkbox combobox dialog heading link listbox menu menuitem menuitemcheckbox menuitemradio \
    navigation option progressbar radio region searchbox slider spinbutton switch tab table tablist textbox tree treeitem";
const STATES: [&str; 10] = [
    "checked",
    "mixed",
    "pressed",
    "disabled",
    "expanded",
    "collapsed",
    "selected",
    "required",
    "readonly",
    "invalid",
];

type Entry = (String, String, BTreeSet<String>);

/// A browser that Sakshi has not touched, spoken to over its stdin and stdout.
struct Witness {
    process: Child,
    answers: BufReader<tokio::process::ChildStdout>,
    session: Option<Value>,
}

impl Witness {
    fn start(profile: &std::path::Path) -> Self {
        let mut process = Command::new("sh")
            .args(["-c", r#"exec "$@" 3<&0 4>&1 >/dev/null 2>&1"#, "sh"])
            .arg(sakshi_engine::find_browser(None).unwrap())
            .args([
                "--headless",
                "--no-sandbox",
                "--remote-debugging-pipe",
                "--disable-background-networking",
            ])
            .args([
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                "--no-proxy-server",
            ])
            .arg(format!("--user-data-dir={}", profile.display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        Self {
            answers: BufReader::new(process.stdout.take().unwrap()),
            process,
            session: None,
        }
    }

    async fn ask(&mut self, method: &str, params: Value) -> Value {
        let mut call = json!({"id": 1, "method": method, "params": params});
        call.as_object_mut().unwrap().extend(
            self.session
                .clone()
                .map(|session| ("sessionId".into(), session)),
        );
        self.process
            .stdin
            .as_mut()
            .unwrap()
            .write_all(format!("{call}\0").as_bytes())
            .await
            .unwrap();
        loop {
            let mut message = Vec::new();
            self.answers.read_until(0, &mut message).await.unwrap();
            message.pop();
            let mut message: Value = serde_json::from_slice(&message).unwrap();
            if message["id"] == 1 {
                return message["result"].take();
            }
        }
    }

    async fn tree(&mut self, url: &str) -> Value {
        let target = self.ask("Target.createTarget", json!({"url": url})).await["targetId"].take();
        let attached = self
            .ask(
                "Target.attachToTarget",
                json!({"targetId": target, "flatten": true}),
            )
            .await;
        self.session = Some(attached["sessionId"].clone());
        let loaded =
            json!({"expression": "document.title != '' && document.readyState == 'complete'"});
        eventually("the page", async || {
            (self.ask("Runtime.evaluate", loaded.clone()).await["result"]["value"] == true)
                .then_some(())
        })
        .await;
        self.ask("Accessibility.getFullAXTree", json!({})).await["nodes"].take()
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().trim().into()
}

fn chromiums(node: &Value) -> Entry {
    let states = node["properties"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|property| {
            match (
                text(&property["name"]),
                property["value"]["value"].to_string().trim_matches('"'),
            ) {
                (name, "true") => Some(name),
                (_, "mixed") => Some("mixed".into()),
                (name, "false") if name == "expanded" => Some("collapsed".into()),
                _ => None,
            }
        });
    (
        text(&node["role"]["value"]),
        text(&node["name"]["value"]),
        states.collect(),
    )
}

fn collect_ours(elements: &Value, found: &mut Vec<Entry>) {
    for element in elements.as_array().into_iter().flatten() {
        let states = element["states"]
            .as_array()
            .into_iter()
            .flatten()
            .map(text)
            .collect();
        found.push((text(&element["role"]), text(&element["name"]), states));
        collect_ours(&element["children"], found);
    }
}

fn comparable(mut entries: Vec<Entry>) -> BTreeSet<Entry> {
    entries.retain(|(role, ..)| ROLES.split_whitespace().any(|compared| compared == role));
    for (_, name, states) in &mut entries {
        // A native list is always shut, and a required field is not called invalid before anyone
        // has touched it.
        let unsaid = |state: &str| {
            matches!(
                (name.as_str(), state),
                ("Plan", "collapsed") | ("Pointed at", "invalid")
            )
        };
        states.retain(|state| STATES.contains(&state.as_str()) && !unsaid(state));
    }
    entries.into_iter().collect()
}

#[tokio::test]
async fn roles_names_and_states_are_chromiums() {
    let (sakshi, site) = (Sakshi::start().await, Site::start().await);
    let url = site.route("/roles", |_| {
        axum::response::Html(include_str!("pages/roles.html"))
    });
    let mut witness = Witness::start(&sakshi.path("witness"));
    let theirs = comparable(
        witness
            .tree(&url)
            .await
            .as_array()
            .unwrap()
            .iter()
            .map(chromiums)
            .collect(),
    );
    drop(witness.process.stdin.take());
    witness.process.wait().await.unwrap();

    sakshi.open(&url).await;
    let mut ours = Vec::new();
    let snapshot = sakshi
        .call(
            "browser_snapshot",
            json!({"result_detail": "full", "max_chars": 100_000}),
        )
        .await;
    collect_ours(&snapshot["elements"], &mut ours);
    let ours = comparable(ours);
    assert!(theirs.len() > 70);
    assert_eq!(
        ours.difference(&theirs).collect::<Vec<_>>(),
        theirs.difference(&ours).collect::<Vec<_>>()
    );
}
