//! Secrets go only where they may, and show nowhere.

use base64::{Engine, prelude::BASE64_STANDARD};
use proptest::{prelude::*, strategy::ValueTree, test_runner::TestRunner};

use crate::support::*;

async fn secret(sakshi: &Sakshi, words: &[&str], value: &str) -> Value {
    let output = sakshi
        .cli(
            &[&["env", "set", "--secret", "--json"], words].concat(),
            value,
        )
        .await;
    serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)))
}

#[tokio::test]
async fn a_secret_is_typed_and_sent_only_where_the_operator_allows() {
    let (sakshi, site) = (Sakshi::start().await, Site::start().await);
    let strict = secret(
        &sakshi,
        &["STRICT", "--origin", &site.at("")],
        "only-here-1",
    )
    .await["id"]
        .clone();
    let loose = secret(&sakshi, &["LOOSE", "--any-field"], "any-field-2").await["id"].clone();
    assert!(secret(&sakshi, &["PIN"], "913").await["warning"].is_string());
    let fields = "<input aria-label=Text oninput=report(value)><input aria-label=Password type=password oninput=report(value)>";
    let inner = Site::elsewhere(
        &site.page("<input aria-label=Framed type=password oninput=report(value)>"),
    );
    let entry = sakshi
        .open(&site.page(&format!("{fields}<iframe src={inner}></iframe>")))
        .await["requests"][0]["ogma_history_id"]
        .clone();
    let fill = async |name: &str, variable: &Value| {
        sakshi
            .attempt(
                "browser_fill_input",
                json!({"element_ref": sakshi.find(name).await, "value_env_var_id": variable}),
            )
            .await
            .code
    };
    assert_eq!(
        [
            fill("Text", &strict).await,
            fill("Framed", &strict).await,
            fill("Password", &strict).await
        ],
        ["secret_not_allowed", "secret_not_allowed", ""]
    );
    site.expect(&["only-here-1"]).await;
    assert_eq!(fill("Text", &loose).await, "");
    site.expect(&["any-field-2"]).await;

    let session = sakshi.replay_session(&entry).await;
    sakshi
        .call(
            "preview_replay_send",
            json!({"session_id": session, "headers": {"X-Key": "{{STRICT}}"}}),
        )
        .await;
    sakshi
        .refuses(
            "secret_not_allowed",
            "preview_replay_send",
            json!({"session_id": session, "url": inner, "body": "{{STRICT}}"}),
        )
        .await;
    let carrying = sakshi
        .call("search_http_history", json!({"method": "POST"}))
        .await["entries"][1]["ogma_history_id"]
        .clone();
    let session = sakshi.replay_session(&carrying).await;
    sakshi
        .refuses(
            "secret_not_allowed",
            "preview_replay_send",
            json!({"session_id": session, "url": inner}),
        )
        .await;

    sakshi
        .refuses(
            "permission_denied",
            "set_env_var",
            json!({"name": "STRICT", "value": "mine"}),
        )
        .await;
    assert_eq!(
        column(
            &sakshi.call("list_env_vars", json!({})).await["variables"],
            "value"
        ),
        [Value::Null, Value::Null, Value::Null]
    );
    let name = sakshi.call("list_env_vars", json!({})).await["variables"][0]["name"].take();
    assert!(
        !sakshi
            .cli(&["env", "set", name.as_str().unwrap()], "only-here")
            .await
            .status
            .success()
    );
    let shown = sakshi.must(&["env", "list"]).await + &sakshi.transcript.lock();
    assert!(!shown.contains("only-here") && !shown.contains("any-field-2"));
}

/// A page that puts whatever is typed into its password field into every channel, in every
/// encoding.
const LEAKY: &str = r#"<input aria-label=Password type=password id=p><button onclick=leak()>Leak</button><button onclick="alert(p.value)">Alert</button><div id=o></div><script>
function leak() {
  const s = p.value, bytes = t => String.fromCharCode(...new TextEncoder().encode(t)), box = document.createElement('i');
  box.textContent = s;
  const forms = [s, encodeURIComponent(s), new URLSearchParams({s}).toString(), encodeURIComponent(encodeURIComponent(s)), JSON.stringify(s), box.innerHTML,
    [...s].map(c => `&#${c.codePointAt(0)};`).join(''), ...['', 'a:', 'ab:', 'abc:'].map(user => btoa(bytes(user + s)))];
  for (const form of forms) {
    console.error('said', form, {form});
    o.append(Object.assign(document.createElement('p'), {textContent: form, title: form}), Object.assign(document.createElement('input'), {value: form, name: form}),
      Object.assign(document.createElement('a'), {href: '/link?' + form, textContent: 'link'}));
    fetch('/echo?' + encodeURIComponent(form), {method: 'POST', body: form, headers: {'X-Leak': encodeURIComponent(form)}});
  }
  fetch('/in?' + encodeURIComponent(s), {headers: {Authorization: 'Basic ' + btoa(bytes('user:' + s))}});
  document.title = s; document.cookie = 'leak=' + encodeURIComponent(s); localStorage.leak = s; p.type = 'text';
  history.pushState(0, '', '?now=' + encodeURIComponent(s));
  Object.assign(document.createElement('a'), {href: URL.createObjectURL(new Blob([forms.join('\n')])), download: 'leak.txt'}).click();
  throw new Error(s);
}</script>"#;

#[tokio::test]
async fn a_secret_planted_in_every_channel_and_encoding_is_found_in_no_output() {
    let (mut sakshi, site) = (Sakshi::scripting().await, Site::start().await);
    site.route("/echo", |request| {
        ([("x-echo", request.query)], request.body)
    });
    let (page, mut runner, mut needles) =
        (site.page(LEAKY), TestRunner::deterministic(), Vec::new());
    let trace = sakshi.call("browser_trace_start", json!({})).await["trace_id"].clone();
    for round in 0..4 {
        // The letters survive every encoding but base64 and entities, so they show any part that
        // leaks.
        let parts = ("[K-Z]{7}", r#"[ -/:-@\[-`{-~é€😀]{2,6}"#, "[k-z]{7}")
            .prop_map(|(head, middle, tail)| [head, middle, tail]);
        let parts = parts.new_tree(&mut runner).unwrap().current();
        let value = parts.concat();
        needles.extend([
            parts[0].clone(),
            parts[2].clone(),
            parts[0]
                .chars()
                .map(|letter| format!("&#{};", letter as u32))
                .collect(),
        ]);
        needles.extend(
            (0..3).map(|shift| BASE64_STANDARD.encode(&value.as_bytes()[shift..shift + 6])),
        );
        sakshi.open(&page).await;
        let before = sakshi
            .attempt("browser_snapshot", json!({}))
            .await
            .result
            .meta
            .unwrap()["snapshot_id"]
            .clone();
        match round {
            0 => sakshi.call("browser_fill_input", json!({"selector": "#p", "value": value})).await,
            1 => sakshi.call("browser_type_text", json!({"selector": "#p", "text": value})).await,
            _ => {
                sakshi
                    .call(
                        "browser_fill_input",
                        json!({"selector": "#p", "value_env_var_id": secret(&sakshi, &["PASS"], &value).await["id"]}),
                    )
                    .await
            }
        };
        let action = sakshi.click("Leak").await["browser_action_id"].clone();
        let artifact = sakshi.call("browser_download_wait", json!({})).await["artifact_id"].clone();
        let reads = [
            ("browser_snapshot", json!({"result_detail": "full"})),
            ("browser_snapshot", json!({"previous_snapshot_id": before})),
            ("browser_get_source", json!({})),
            ("browser_get_tabs", json!({})),
            (
                "browser_execute_js",
                json!({"script": "({[p.value]: p.value})"}),
            ),
            (
                "browser_action_correlation",
                json!({"browser_action_id": action}),
            ),
            (
                "browser_console_delta",
                json!({"since_entry_id": action.as_str().unwrap()[4..].parse::<u64>().unwrap()}),
            ),
            ("browser_auth_state_capture", json!({})),
            ("artifact_read_range", json!({"artifact_id": artifact})),
        ];
        for (tool, arguments) in reads {
            sakshi.call(tool, arguments).await;
        }
        sakshi
            .refuses(
                "ambiguous_match",
                "browser_click",
                json!({"selector": "#o p"}),
            )
            .await;
        for entry in column(
            &sakshi
                .call("search_http_history", json!({"limit": 12}))
                .await["entries"],
            "entry_id",
        ) {
            sakshi
                .call("get_http_entry", json!({"entry_id": entry}))
                .await;
        }
        assert_eq!(sakshi.click("Alert").await["dialog"]["message"], "[secret]");
        sakshi
            .call("browser_handle_dialog", json!({"action": "accept"}))
            .await;
        assert!(
            site.seen("/echo")
                .iter()
                .any(|request| request.body == value),
            "the site did not get the true value"
        );

        // Neither slices nor searches can piece it together. What is searched for is the caller's
        // own text.
        let mut pieces = String::new();
        for offset in (0..30).step_by(2) {
            pieces += sakshi
                .call(
                    "artifact_read_range",
                    json!({"artifact_id": artifact, "offset": offset, "length": 2}),
                )
                .await["content"]
                .as_str()
                .unwrap();
        }
        sakshi.transcript.lock().push_str(&pieces);
        let guess = &parts[0][..5];
        assert_eq!(
            sakshi
                .call(
                    "artifact_search",
                    json!({"artifact_id": artifact, "query": guess})
                )
                .await["matches"],
            json!([])
        );
        for filter in ["body_contains", "path_contains"] {
            assert_eq!(
                sakshi
                    .call("search_http_history", json!({filter: guess}))
                    .await["total"],
                0
            );
        }
        assert!(
            sakshi
                .attempt("browser_snapshot", json!({"query": guess}))
                .await
                .text
                .contains("elements: 0")
        );
        sakshi
            .refuses(
                "timeout",
                "browser_wait_for",
                json!({"condition": "text_present", "target": guess, "timeout_ms": 0}),
            )
            .await;
    }
    let artifact = sakshi
        .call("browser_trace_export", json!({"trace_id": trace}))
        .await["artifact_id"]
        .clone();
    sakshi.stop().await;
    sakshi
        .must(&[
            "files",
            "get",
            artifact.as_str().unwrap(),
            "--out",
            "trace.json",
        ])
        .await;
    sakshi
        .must(&[
            "export",
            "har",
            "--reveal-credentials",
            "--out",
            "traffic.har",
        ])
        .await;
    sakshi.must(&["report", "--out", "report.html"]).await;
    let replies = sakshi.transcript.lock().clone();
    let mut outputs = vec![
        ("replies", replies),
        ("log", sakshi.must(&["log"]).await),
        ("log --json", sakshi.must(&["log", "--json"]).await),
    ];
    for file in [
        "trace.json",
        "traffic.har",
        "report.html",
        "stderr",
        "project/journal.redb",
    ] {
        outputs.push((
            file,
            String::from_utf8_lossy(&std::fs::read(sakshi.path(file)).unwrap()).into_owned(),
        ));
    }
    for (name, output) in &outputs {
        let leak = needles.iter().find_map(|needle| output.find(needle));
        assert_eq!(
            leak.map(
                |at| &output[output.floor_char_boundary(at.saturating_sub(200))
                    ..output.ceil_char_boundary(at + 60)]
            ),
            None,
            "in {name}"
        );
    }
}
