//! The ways in which MCP clients reach a server.

use rmcp::{ServiceExt, model::CallToolRequestParams};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::support::*;

const INITIALIZE: &str = concat!(
    r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","#,
    r#""capabilities":{},"clientInfo":{"name":"test","version":"1"}}}"#,
);
const INITIALIZED: &str = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;

#[tokio::test]
async fn a_second_server_attaches_until_the_owner_goes() {
    let mut sakshi = Sakshi::with(&["--scope", "a.example", "--scope", "b.example"]).await;
    let refused = sakshi
        .cli(&["serve", SEND, "--scope", "a.example"], "")
        .await;
    let said = String::from_utf8(refused.stderr).unwrap();
    assert_eq!(refused.status.code(), Some(1));
    assert!(
        said.contains("--allow-send-requests (there not given, here given)"),
        "{said}"
    );
    assert!(
        said.contains("--scope (there a.example, b.example, here a.example)"),
        "{said}"
    );

    sakshi
        .must(&["serve", "--scope", "b.example,a.example"])
        .await;
    let mut second = sakshi
        .command(&["serve", "--scope", "b.example,a.example"])
        .spawn()
        .unwrap();
    let client =
        ().serve((second.stdout.take().unwrap(), second.stdin.take().unwrap()))
            .await
            .unwrap();
    let variable = json!({"name": "FROM_SECOND", "value": "1"})
        .as_object()
        .unwrap()
        .clone();
    client
        .call_tool(CallToolRequestParams::new("ogma_set_env_var").with_arguments(variable))
        .await
        .unwrap();
    assert_eq!(
        column(
            &sakshi.call("list_env_vars", json!({})).await["variables"],
            "name"
        ),
        ["FROM_SECOND"]
    );

    sakshi.stop().await;
    let orphan = second.wait_with_output().await.unwrap();
    assert_eq!(orphan.status.code(), Some(1));
    assert!(
        String::from_utf8(orphan.stderr)
            .unwrap()
            .contains("attached to has stopped")
    );
    sakshi.assert_ended_cleanly().await;
}

#[tokio::test]
async fn only_the_chosen_groups_are_listed_and_served() {
    let sakshi = Sakshi::with(&["--tools", "core,evidence"]).await;
    let names = column(
        &json!(sakshi.client().list_all_tools().await.unwrap()),
        "name",
    );
    let listed = ["browser_click", "browser_trace_start", "list_env_vars"];
    assert_eq!(
        listed.map(|tool| names.contains(&json!(format!("ogma_{tool}")))),
        [true, true, false]
    );
    assert!(
        sakshi
            .refuses("permission_denied", "list_env_vars", json!({}))
            .await
            .contains("--tools")
    );
}

#[tokio::test]
async fn a_wrong_name_or_id_is_answered_with_where_to_find_the_right_one() {
    let sakshi = Sakshi::start().await;
    for (code, tool, arguments, advice) in [
        (
            "invalid_argument",
            "browser_trace_notes",
            json!({}),
            "names are ogma_browser_trace_note,",
        ),
        (
            "not_found",
            "get_http_entry",
            json!({"entry_id": "http_999"}),
            "ogma_search_http_history",
        ),
        (
            "invalid_argument",
            "browser_fill_input",
            json!({"value_env_var_id": "PASSWORD"}),
            "ogma_list_env_vars",
        ),
        (
            "invalid_argument",
            "authz_matrix_test",
            json!({"entry_id": "http_1", "profile_ids": ["ctx_9"]}),
            "ogma_auth_capture_profile",
        ),
    ] {
        let said = sakshi.refuses(code, tool, arguments).await;
        assert!(said.contains(advice), "{said}");
    }
}

#[tokio::test]
async fn a_waiting_call_reports_progress_and_a_broken_line_ends_nothing() {
    let sakshi = Sakshi::new();
    let site = Site::start().await;
    let url = site.slow_route("/never", |_| std::future::pending::<()>());
    let parameters = json!({
        "name": "ogma_browser_navigate",
        "arguments": {"url": url, "timeout_ms": 60_000},
        "_meta": {"progressToken": "p"},
    });
    let call = json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": parameters});
    let mut server = sakshi.command(&["serve", SEND]).spawn().unwrap();
    let lines = format!("{INITIALIZE}\r\n{INITIALIZED}\n\n{{not json\n{call}\n");
    server
        .stdin
        .as_mut()
        .unwrap()
        .write_all(lines.as_bytes())
        .await
        .unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
    let mut beats = Vec::new();
    while beats.len() < 2 {
        let message: Value =
            serde_json::from_str(&lines.next_line().await.unwrap().unwrap()).unwrap();
        if message["method"] == "notifications/progress"
            && message["params"]["progressToken"] == "p"
        {
            beats.push(message["params"]["progress"].as_f64().unwrap());
        }
    }
    assert!(beats[0] < beats[1]);
    // A client that dies closes both pipes at once.
    drop(lines);
    assert!(server.wait().await.unwrap().success());
    sakshi.assert_ended_cleanly().await;
}

#[tokio::test]
async fn http_needs_the_token_and_its_own_host_and_origin() {
    let sakshi = Sakshi::new();
    let mut server = sakshi
        .command(&["serve", SEND, "--http", "0"])
        .spawn()
        .unwrap();
    let said = BufReader::new(server.stderr.take().unwrap())
        .lines()
        .next_line()
        .await
        .unwrap()
        .unwrap();
    let address = said
        .split_once("http://")
        .unwrap()
        .1
        .split_once("/mcp")
        .unwrap()
        .0;
    let token = std::fs::read_to_string(sakshi.path("home/http.token")).unwrap();
    assert!(
        address.starts_with("127.0.0.1:") && !said.contains(token.trim()),
        "{said}"
    );

    let post = async |headers: &[&str], body: &str| {
        let usual = "POST /mcp HTTP/1.1\r\nContent-Type: application/json\r\n\
                     Accept: application/json, text/event-stream";
        exchange(address, &[&[usual], headers].concat().join("\r\n"), body)
            .await
            .unwrap()
    };
    let host = &format!("Host: {address}");
    let bearer = &format!("Authorization: Bearer {}", token.trim());
    for (status, headers) in [
        ("401", &[host.as_str()][..]),
        ("401", &[host, &bearer[..bearer.len() - 1]]),
        ("403", &["Host: rebound.example", bearer]),
        ("403", &[host, bearer, "Origin: http://page.example"]),
        ("403", &[host, bearer, "Origin: http://127.0.0.1:1"]),
        ("403", &[host, bearer, "Origin: null"]),
        ("200", &[host, bearer, &format!("Origin: http://{address}")]),
    ] {
        assert_eq!(
            &post(headers, INITIALIZE).await[9..12],
            status,
            "{headers:?}"
        );
    }

    let opened = post(&[host, bearer], INITIALIZE).await;
    let session = opened
        .lines()
        .find(|line| line.starts_with("mcp-session-id"))
        .unwrap();
    post(&[host, bearer, session], INITIALIZED).await;
    let url = format!("http://{address}/mcp");
    let parameters = json!({"name": "ogma_browser_navigate", "arguments": {"url": url}});
    let call = json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": parameters})
        .to_string();
    assert!(
        post(&[host, session], &call)
            .await
            .starts_with("HTTP/1.1 401")
    );
    assert!(
        post(&[host, bearer, session], &call)
            .await
            .contains("own listeners")
    );
    let ended = exchange(
        address,
        &["DELETE /mcp HTTP/1.1", host, bearer, session].join("\r\n"),
        "",
    )
    .await
    .unwrap();
    assert!(ended.starts_with("HTTP/1.1 204"), "{ended}");

    let pid = rustix::process::Pid::from_raw(server.id().unwrap() as i32).unwrap();
    rustix::process::kill_process(pid, rustix::process::Signal::INT).unwrap();
    assert!(server.wait().await.unwrap().success());
    sakshi.assert_ended_cleanly().await;
}
